"""The errors of a source that only a region shows.

Two markers in tight LD differ in few people, so a handful of miscalls can pass for an effect of their
difference. But miscalls leave a second trace. A rate d of wrong alleles moves a source's mean by up to d, and
also adds about d to its discordance: the mean square of what the marker's proxies fail to predict. So a
source that is more discordant than the people it is compared with may be off by that excess. Imputation
shows in the same way, because dosages do not have the LD of calls.

A true cause also makes some haplotypes commoner in cases. People are therefore weighed by |case - chance|
under a fit of the region's main signals, which gives cases and controls the same haplotypes.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.likelihood.chances import chances
from bayesmclr.likelihood.complete import ComparedRows
from bayesmclr.likelihood.filling import Gaps
from bayesmclr.likelihood.quadratic import Expansion, fit

PROXIES = 4
RATES = np.r_[0, 0.004 * 2.0 ** np.arange(7)]
"""The rates of error that a marker can have in a batch."""
ONE_WAY = (1.0, 0.5, 0.25)
"""The possible shares of a batch's errors that do not cancel."""
SLACK = 0.1
"""The share by which discordance can differ without any error, because the fit is not the truth."""
EVIDENCE = 5.0
"""The log likelihood ratio over the whole region at which a batch is taken to have errors."""
EFFECT_SCALE = 0.4
"""The size of a true effect, which competes with an error to explain a marker's score."""
APART = 0.3
"""The largest r2 between two main signals."""
UNEVEN = 3.0
"""The |z| from which a marker's missing calls are taken to follow status."""
LOST_ERRORS, LOST_CHANCES = np.array([0, 0.15, 0.5]), np.array([0.7, 0.2, 0.1])
"""The mean error of the values that then stand in for them, in alleles, and its prior."""


@dataclass(frozen=True, eq=False)
class _OwnParts:
    """What its proxies fail to predict of each marker.

    Attributes
    ----------
    squares
        Shape (rows, markers): that part, squared.
    score, information
        Those of that part.
    predicted
        The share of the marker's information that its proxies hold: their r2.
    """

    squares: Floats
    score: Floats
    information: Floats
    predicted: Floats

    @classmethod
    def of(cls, expansion: Expansion, weights: Floats, gaps: Gaps | None) -> "_OwnParts":
        values, gram, unit = expansion.values, expansion.gram, expansion.overfit / expansion.dispersion
        usable = np.ones(len(gram), bool)
        if gaps is not None:  # What was predicted from a marker cannot vouch for it.
            usable[gaps.wide] = False
        proxies, slopes = _best_proxies(gram, usable)
        means = (weights / weights.sum()).astype(values.dtype) @ values
        squares = _squared_residuals(values, means, proxies, slopes)
        squares /= expansion.overfit**2
        score = expansion.score - np.vecdot(slopes, expansion.score[proxies])
        whole = np.diag(gram) + 1e-6
        predicted = np.clip(np.vecdot(slopes, np.take_along_axis(gram, proxies, 1)) / whole, 0, 1)
        return cls(squares, score / unit, whole * (1 - predicted) / unit**2 + 1e-3, predicted)


def regional_variance(
    comparison: ComparedRows, values: Floats, expansion: Expansion, gaps: Gaps | None
) -> Floats:
    """The variance that errors add to the score of each column of `values`. It is zero on clean data."""
    batches, terms = _batches(comparison), comparison.terms
    if len(batches) == 1:
        return np.zeros(values.shape[1])
    residual = terms.is_case - chances(terms, _main_signals(comparison, values, expansion))[0]
    weights = np.abs(residual)
    # An offset in a batch's values moves the score by this many times as much.
    leverage = batches @ residual
    own = _OwnParts.of(expansion, weights, gaps)
    excess, noise = _excess_discordance(own.squares, _contrasts(comparison, batches, weights), weights)
    variance = np.zeros(values.shape[1])
    for batch in range(len(batches)):
        chance = _chances_of_rates(excess[batch], noise[batch], own.predicted)
        if chance is not None:
            variance += _from_discordance(chance, leverage[batch] * RATES, own)
    if gaps is not None:
        variance += _from_lost_calls(gaps.missing, batches, residual, own)
    return variance


def _main_signals(comparison: ComparedRows, values: Floats, expansion: Expansion) -> Floats:
    """The rows' log risks under the expansion's markers, less any that is in LD with a stronger one.

    A marker and its proxy, with opposite effects, would explain its errors away.
    """
    gram, fitted, kept = expansion.gram, np.flatnonzero(expansion.beta), list[int]()
    strength = expansion.score[fitted] ** 2 / (gram[fitted, fitted] + 1)
    for marker in fitted[np.argsort(-strength, kind="stable")]:
        if (gram[marker, kept] ** 2 <= APART * gram[marker, marker] * gram[kept, kept]).all():
            kept.append(marker)
    if len(kept) == len(fitted):
        return expansion.centre
    return fit(comparison, values[:, kept], np.eye(len(kept)))[1]


def _batches(comparison: ComparedRows) -> Floats:
    """Shape (batches, rows): 1 for the members of each batch, who may have been typed apart from the rest.

    A merged file hides its sources, so the trios, the cases and the controls of a source are three batches.
    """
    design = comparison.design
    source = design.cohort.samples["source"].factorize()[0][design.person[comparison.rows]]
    role = np.where(comparison.unrelated, comparison.terms.is_case, 2)
    label = 3 * source + role
    return (label == np.unique(label)[:, None]).astype(np.float32)


def _contrasts(comparison: ComparedRows, batches: Floats, weights: Floats) -> Floats:
    """Shape (batches, rows): coefficients for a batch's weighted mean less that of the rest of its sets."""
    terms = comparison.terms
    totals = np.add.reduceat(batches * weights, terms.starts[:-1], axis=1)
    share = totals / np.maximum(totals.sum(axis=0), 1e-300)
    contrasts = weights * (batches - share[:, terms.member_of])
    return contrasts / np.maximum(np.vecdot(contrasts, batches), 1e-9)[:, None]


def _excess_discordance(squares: Floats, contrasts: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Shape (batches, markers): the contrasts of `squares`, and their variance if there are no errors."""
    contrasts, average = contrasts.astype(squares.dtype), (weights / weights.sum()).astype(squares.dtype)
    usual = average @ squares
    deviations = squares - usual
    excess = contrasts @ deviations
    np.square(deviations, out=deviations)
    # Discordant people are few, so either estimate alone is often too small.
    observed = contrasts**2 @ deviations
    expected = np.outer((contrasts**2).sum(axis=1), average @ deviations)
    return excess, np.maximum(observed, expected) + (SLACK * usual) ** 2 + 1e-8


def _chances_of_rates(excess: Floats, noise: Floats, predicted: Floats) -> Floats | None:
    """Shape (markers, rates): the relative chance of each rate in one batch. None if it looks clean.

    The rates' prior is learned from all markers: errors at some make them likelier at the others.
    """
    # The poorer its proxies, the less of a marker's errors they show, and the less surely.
    mean, spread = np.outer(predicted, RATES), np.outer(1 - 2 / 3 * predicted, RATES)
    log_likelihood = _log_normal(excess[:, None] - mean, noise[:, None] + spread**2)
    best = log_likelihood.max(axis=1)
    likelihood = np.exp(log_likelihood - best[:, None])
    prior = np.where(RATES == 0, 0.9, 0.1 / (len(RATES) - 1))
    for _ in range(50):  # Expectation-maximisation
        prior *= 1 / (likelihood @ prior) @ likelihood / len(excess)
    evidence = np.sum(np.log(likelihood @ prior) + best - log_likelihood[:, 0])
    if evidence < EVIDENCE:
        return None
    # A few markers cannot show that a rate never occurs.
    return likelihood * (prior + 0.1 * (1 - prior[0]) / len(RATES))


def _from_discordance(chance: Floats, offsets: Floats, own: _OwnParts) -> Floats:
    """The expected squared offsets in one batch, whose errors would give `offsets` if all went one way.

    Those of imputation mostly cancel. The markers' own scores show which of `ONE_WAY` fits the batch.
    """
    squares, evidence = zip(
        *(_squared_offsets(chance, share * offsets, own) for share in ONE_WAY), strict=True
    )
    weights = np.exp(np.array(evidence) - max(evidence))
    return np.average(squares, axis=0, weights=weights)


def _from_lost_calls(missing: Bools, batches: Floats, residual: Floats, own: _OwnParts) -> Floats:
    """The expected squared offsets of markers whose calls are lost more often on one side.

    The calls that fail can be just the discordant ones, which LD then fills in wrongly.
    """
    lost = missing.astype(np.float32)
    # A batch that lacks the marker has lost no calls selectively.
    typed = batches @ lost < batches.sum(axis=1, keepdims=True) / 2
    imbalance = np.sum((batches * residual.astype(np.float32)) @ lost, axis=0, where=typed)
    noise = np.sum((batches * residual.astype(np.float32) ** 2) @ lost, axis=0, where=typed)
    uneven = imbalance**2 > UNEVEN**2 * noise
    chance = np.tile(LOST_CHANCES, (len(imbalance), 1))
    return _squared_offsets(chance, np.outer(imbalance * uneven, LOST_ERRORS), own)[0]


def _squared_offsets(chance: Floats, offsets: Floats, own: _OwnParts) -> tuple[Floats, float]:
    """Each marker's expected squared offset given its own score too, and the scores' log likelihood.

    A score that its proxies do not share is noise, one of the `offsets`, or the work of the region's cause.
    """
    score, information, causal = own.score[:, None], own.information[:, None], 1 / (len(chance) + 1)
    without_effect = _log_normal(score, information + offsets**2)
    with_effect = _log_normal(score, information + offsets**2 + (EFFECT_SCALE * information) ** 2)
    log_chance = np.logaddexp(without_effect + np.log1p(-causal), with_effect + np.log(causal))
    log_chance += np.log(chance + 1e-300)
    evidence = np.logaddexp.reduce(log_chance, axis=1, keepdims=True)
    return np.vecdot(np.exp(log_chance - evidence), offsets**2), float(evidence.sum())


def _log_normal(deviation: Floats, variance: Floats) -> Floats:
    return -(deviation**2 / variance + np.log(variance)) / 2


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _best_proxies(gram: Floats, usable: Bools) -> tuple[Ints, Floats]:
    """Shape (markers, PROXIES): each marker's best predictors, by forward selection, and their slopes."""
    markers = len(gram)
    proxies, slopes = np.zeros((markers, PROXIES), np.uint32), np.zeros((markers, PROXIES))
    whole = np.diag(gram).astype(np.float32)
    floor = np.float32(1e-3) * whole + np.float32(1e-6)
    factor = np.empty((PROXIES, markers), np.float32)
    for marker in range(markers):
        # Cholesky's factorisation, which keeps each candidate's variance and covariance given those chosen.
        variance, covariance = whole + floor, gram[marker].astype(np.float32)
        for step in range(PROXIES):
            covariance[marker] = 0
            best = proxies[marker, step] = np.argmax(usable * covariance * covariance / variance)
            row, root = factor[step], np.sqrt(variance[best])
            row[:] = gram[best]
            for earlier in range(step):
                share = factor[earlier, best]
                for j in range(markers):
                    row[j] -= share * factor[earlier, j]
            slopes[marker, step] = explained = covariance[best] / root
            for j in range(markers):
                row[j] /= root
                variance[j] = max(variance[j] - row[j] * row[j], floor[j])
                covariance[j] -= row[j] * explained
            row[best], covariance[best] = root, 0
        for step in range(PROXIES - 1, -1, -1):  # Back-substitution
            for later in range(step + 1, PROXIES):
                slopes[marker, step] -= factor[step, proxies[marker, later]] * slopes[marker, later]
            slopes[marker, step] /= factor[step, proxies[marker, step]]
    return proxies, slopes


@njit(nogil=True, cache=True, fastmath=True)
def _squared_residuals(values: Floats, means: Floats, proxies: Ints, slopes: Floats) -> Floats:
    """Shape (rows, markers): the square of each value less its prediction."""
    squares = np.empty(values.shape, values.dtype)
    for row in range(len(values)):
        centred = values[row] - means
        for marker in range(len(means)):
            left = centred[marker]
            for step in range(PROXIES):
                left -= slopes[marker, step] * centred[proxies[marker, step]]
            squares[row, marker] = left * left
    return squares
