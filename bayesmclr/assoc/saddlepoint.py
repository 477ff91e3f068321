"""Tail probabilities of a conditional score, from its exact cumulant function.

With log-likelihood l(t) along the variant, the score's cumulant function is K(t) = l(0) - l(t) + t l'(0).
So the likelihood kernel gives K and its derivatives, for every design that it can evaluate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.strata.design import as_floats
from bayesmclr.strata.likelihood import Evaluation, as_weights, evaluate
from bayesmclr.strata.terms import Terms

NORMAL_UP_TO = 2.0
"""Below this |z| the normal approximation is used."""
_STEEPEST = 16.0


def normal_log_p(z: Floats) -> Floats:
    """The natural log of the two-sided normal tail."""
    return np.log(2) + log_ndtr(-np.abs(z))


@dataclass(frozen=True, eq=False)
class _Cumulants:
    terms: Terms
    values: Floats
    offsets: Floats | None
    null: Evaluation

    def at(self, tilt: Floats, lanes: Ints) -> tuple[Floats, Floats, Floats]:
        """K, K' and K'' at one tilt for each of `lanes`."""
        whole = len(lanes) == self.values.shape[1]
        values = self.values if whole else self.values.take(lanes, axis=1)
        predictor = values * tilt.astype(np.float32)
        if self.offsets is not None:
            predictor += self.offsets if whole or self.offsets.shape[1] == 1 else self.offsets[:, lanes]
        tilted = evaluate(self.terms, values, as_weights(predictor))
        score = self.null.score[lanes]
        return (
            self.null.log_likelihood[lanes] - tilted.log_likelihood + tilt * score,
            score - tilted.score,
            tilted.information,
        )


def two_sided_log_p(terms: Terms, values: Array, offsets: Floats | None, observed: Floats) -> Floats:
    """log P(|score| >= observed) in each lane, by the saddlepoint approximation to each tail.

    Whole-number genotypes put the score on a lattice, and get Daniels's second continuity correction. At
    the edge of the support the probability is exact.

    Parameters
    ----------
    values
        Shape (rows, lanes).
    offsets
        Log weights under the null, of shape (rows, lanes) or (rows, 1), or None.
    observed
        Positive, of shape (lanes,).
    """
    floats = as_floats(values)
    weights = np.ones_like(floats) if offsets is None else as_weights(np.zeros_like(floats) + offsets)
    cumulants = _Cumulants(terms, floats, offsets, evaluate(terms, floats, weights))
    span, score = _lattice_span(terms, values), cumulants.null.score
    tails = []
    for side in (1, -1):
        # The nearest point of the lattice, which passes through the score, at or beyond the observed size.
        steps = np.ceil((observed - side * score) / np.maximum(span, 1) - 1e-3)
        tails.append(
            _log_tail(cumulants, side, np.where(span > 0, side * score + steps * span, observed), span)
        )
    return np.minimum(np.logaddexp(*tails), 0)


def _lattice_span(terms: Terms, values: Array) -> Floats:
    """0 for continuous values; 2 where nobody is heterozygous, as in inbred lines; otherwise 1."""
    used = values[terms.rows]
    if values.dtype.kind == "f":
        whole = ~(np.abs(used - np.rint(used)) > 0).any(axis=0)
        return whole * np.where((used == 1).any(axis=0), 1.0, 2.0)
    return np.where(((used & 1).astype(bool) & (used > 0)).any(axis=0), 1.0, 2.0)


def _log_tail(cumulants: _Cumulants, side: int, threshold: Floats, span: Floats) -> Floats:
    """log P(side * score >= threshold)."""
    target = np.maximum(threshold - span / 2, threshold / 2)
    tilt = np.minimum(target / cumulants.null.information, 3.0)
    low, high = np.zeros_like(tilt), np.full_like(tilt, np.inf)
    rate, curvature = np.empty_like(tilt), np.empty_like(tilt)
    active = np.arange(len(tilt))
    for _ in range(40):
        t = tilt[active]
        value, slope, second = cumulants.at(side * t, active)
        gap, second = target[active] - side * slope, np.maximum(second, 1e-12)
        step = gap / second
        # So close that a quadratic finishes the job: most variants need only this one pass.
        close = (np.abs(step) < 0.02) & (gap * step < 0.1)
        rate[active], curvature[active] = t * target[active] - value + close * gap * step / 2, second
        low[active], high[active] = np.where(gap > 0, t, low[active]), np.where(gap > 0, high[active], t)
        proposal = np.minimum(t + step, np.minimum(2 * t + 2, _STEEPEST))
        inside = close | ((proposal >= low[active]) & (proposal < high[active]))
        tilt[active] = np.where(inside, proposal, (low[active] + high[active]) / 2)
        if not len(active := active[~close & (low[active] < _STEEPEST)]):
            break

    root = np.sqrt(2 * np.maximum(rate, 1e-12))
    scaled = np.where(span > 0, 2 * np.sinh(tilt * span / 2) / np.maximum(span, 1), tilt) * np.sqrt(curvature)
    # Chernoff's bound holds at any tilt, and tames the approximation where the curvature vanishes.
    log_tail = np.minimum(log_ndtr(-(root + np.log(scaled / root) / root)), -rate)
    if len(near := np.flatnonzero(curvature < span**2)):
        value, slope, _ = cumulants.at(np.full(len(near), side * _STEEPEST), near)
        room = side * slope - threshold[near]
        on_edge = np.where(room > -span[near] / 2, value - _STEEPEST * threshold[near], -np.inf)
        log_tail[near] = np.where(room < span[near] / 2, on_edge, log_tail[near])
    return log_tail
