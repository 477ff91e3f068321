"""The conditional log-likelihood as a quadratic around a good fit, and the exact value beside it.

Around no effect, as summary statistics have it, the quadratic is far out for a large effect, and markers
in LD soak up the error as false signals. Every plausible configuration predicts nearly the same risks as
the best one, so around those risks it is close for all of them.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesmclr.arrays import Floats, Ints
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood.complete import Comparison
from bayesmclr.likelihood.kernel import Evaluation, as_weights, evaluate
from bayesmclr.likelihood.terms import Terms

WORTH_FITTING = 3.0
"""The |z| down to which markers join the fit that the first quadratic is taken around."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """The log-likelihood of effects beta, up to a constant: ``score @ beta - beta @ gram @ beta / 2``.

    Attributes
    ----------
    values, offset
        The rows' log risks are ``offset + values @ beta``. The covariates' effects follow beta to their best.
    dispersion
        How much related sets repeat each other's evidence. The log-likelihood is divided by it.
    """

    terms: Terms
    values: Floats
    offset: Floats
    gram: Floats
    score: Floats
    dispersion: float

    @classmethod
    def around(cls, comparison: Comparison, values: Floats, beta: Floats, predictor: Floats) -> "Expansion":
        """Expand at the effects `beta`, whose log risks with the covariates' are `predictor`."""
        terms, covariates = comparison.terms, comparison.covariates.astype(values.dtype)
        weights = _chances(terms, predictor)[1]
        whitened, shift = _whiten(values, weights, terms.starts), np.zeros(len(values))
        if covariates.size:
            basis = _whiten(covariates, weights, terms.starts)
            inverse = np.linalg.pinv(basis.T @ basis, rcond=1e-6, hermitian=True)
            slopes = inverse @ (basis.T @ whitened)
            values, whitened = values - covariates @ slopes, whitened - basis @ slopes
            shift = covariates @ (inverse @ derivatives(terms, covariates, predictor).score)
        at = derivatives(terms, values, predictor)
        dispersion = max(1.0, float(at.variance.sum() / (at.information.sum() + 1e-9)))
        gram = whitened.T @ whitened
        used = np.flatnonzero(beta)
        score = (at.score + beta[used] @ gram[used]) / dispersion
        gram /= dispersion
        return cls(terms, values, predictor + shift - values[:, used] @ beta[used], gram, score, dispersion)

    def predictor(self, beta: Floats) -> Floats:
        """The rows' log risks at the effects `beta`."""
        return self.offset + self.values @ beta.astype(self.values.dtype)

    def exact(self, members: Ints, beta: Floats) -> Floats:
        """The exact log-likelihood of draws of shape (draws, signals), in which -1 is no marker."""
        width = max(1, int((members >= 0).sum(axis=1).max()))
        columns = np.ascontiguousarray(members[:, :width].T.clip(0), np.uint32)
        effects = np.ascontiguousarray(beta[:, :width].T, self.values.dtype)
        weights = as_weights(_combine(self.values, self.offset, columns, effects))
        return evaluate(self.terms, weights, weights).log_likelihood / self.dispersion

    def quadratic(self, members: Ints, beta: Floats) -> Floats:
        """The same by the quadratic."""
        gram = self.gram[members[:, :, None], members[:, None]]
        return np.vecdot(beta, self.score[members] - np.matvec(gram, beta) / 2)


def derivatives(terms: Terms, values: Floats, predictor: Floats) -> Evaluation:
    """The exact derivatives along each column of `values`, at the log risks `predictor`."""
    weights = np.repeat(as_weights(predictor.astype(values.dtype))[:, None], min(LANES, values.shape[1]), 1)
    blocks = [values[:, start : start + LANES] for start in range(0, values.shape[1], LANES)]
    found = [evaluate(terms, block, weights[:, : block.shape[1]]) for block in blocks]
    return Evaluation(np.concatenate([at.by_cluster for at in found], axis=2), found[0].log_likelihood[:1])


def fit(comparison: Comparison, values: Floats, precision: Floats) -> tuple[Floats, Floats, float]:
    """Maximise the exact likelihood times a normal prior with this `precision` matrix.

    Each step costs one pass for each coefficient, where an exact Hessian would cost one for each pair.

    Returns
    -------
    tuple
        The effects of `values`, the rows' log risks, and the log-likelihood without the prior.
    """
    terms, count = comparison.terms, values.shape[1]
    columns = np.hstack([values, comparison.covariates, np.zeros((len(values), 1))])
    penalty = 1e-6 * np.eye(columns.shape[1])
    penalty[:count, :count] += precision
    point, step = np.zeros((2, columns.shape[1]))
    best, predictor, likelihood = -np.inf, comparison.offset, 0.0
    for _ in range(60):
        trial = point + step
        risks = comparison.offset + columns @ trial
        at = derivatives(terms, columns, risks)
        if not (objective := at.log_likelihood[0] - trial @ penalty @ trial / 2) > best - 1e-3:
            step /= 2
            continue
        point, best, predictor, likelihood = trial, objective, risks, float(at.log_likelihood[0])
        whitened = _whiten(columns, _chances(terms, risks)[1], terms.starts)
        gradient = at.score - penalty @ point
        step = np.linalg.solve(whitened.T @ whitened + penalty, gradient)
        if step @ gradient < 1e-7:
            break
        step /= max(1.0, np.abs(columns @ step).max() / 6)
    return point[:count], predictor, likelihood


def first_expansion(comparison: Comparison, values: Floats, most: int) -> Expansion:
    """The expansion around a forward selection of at most `most` markers."""
    terms, chosen = comparison.terms, list[int]()
    spread = np.sqrt(evaluate(terms, values).information + 1)
    while True:
        effects, predictor, _ = fit(comparison, values[:, chosen], np.eye(len(chosen)))
        z = np.abs((terms.is_case - _chances(terms, predictor)[0]).astype(values.dtype) @ values) / spread
        z[chosen] = 0
        if len(chosen) == most or z.max() < WORTH_FITTING:
            break
        chosen.append(int(z.argmax()))
    beta = np.zeros(values.shape[1])
    beta[chosen] = effects
    return Expansion.around(comparison, values, beta, predictor)


def marginal_z(comparison: Comparison, values: Floats) -> Floats:
    """Each marker's score statistic given the covariates alone."""
    terms = comparison.terms
    if comparison.covariates.size:
        predictor = fit(comparison, values[:, :0], np.eye(0))[1]
        weights = _chances(terms, predictor)[1]
        basis = _whiten(comparison.covariates.astype(values.dtype), weights, terms.starts)
        slopes = np.linalg.pinv(basis, rcond=1e-4) @ _whiten(values, weights, terms.starts)
        at = derivatives(terms, values - comparison.covariates.astype(values.dtype) @ slopes, predictor)
    else:
        at = evaluate(terms, values)
    return at.score / np.sqrt(np.maximum(at.variance, 1e-5))


def _chances(terms: Terms, predictor: Floats) -> tuple[Floats, Floats]:
    """Each row's chance of being a case, and its weight in the information.

    Both are exact for a set with one case or one non-case, and close for the others.
    """
    sets, starts = terms.member_of, terms.starts[:-1]
    signed = terms.sign[sets] * predictor
    odds = np.exp(signed - np.maximum.reduceat(signed, starts)[sets])
    chance = weights = odds / np.add.reduceat(odds, starts)[sets]
    if (several := terms.chosen[sets] > 1).any():
        share, scale, size = chance, terms.chosen.astype(float), np.diff(terms.starts)[sets]
        for _ in range(30):
            drawn = 1 - 1 / (1 + scale[sets] * share)
            expected, spread = np.add.reduceat([drawn, drawn * (1 - drawn)], starts, axis=1)
            step = np.clip((terms.chosen - expected) / (spread + 1e-12), -2, 2) * (terms.chosen > 1)
            if np.abs(step).max() < 1e-6:
                break
            scale *= np.exp(step)
        chance = np.where(several, drawn, share)
        weights = np.where(several, drawn * (1 - drawn) * size / (size - 1), share)
    return np.where(terms.sign[sets] > 0, chance, 1 - chance), weights


@njit(nogil=True, cache=True, error_model="numpy")
def _whiten(values: Floats, weights: Floats, starts: Ints) -> Floats:
    """Values less their set's weighted mean, times the root of their weight."""
    whitened, mean = np.empty(values.shape, values.dtype), np.empty(values.shape[1])
    for term in range(len(starts) - 1):
        total = 1e-300
        mean[:] = 0.0
        for row in range(starts[term], starts[term + 1]):
            total += weights[row]
            for column in range(len(mean)):
                mean[column] += weights[row] * values[row, column]
        for row in range(starts[term], starts[term + 1]):
            root, share = np.sqrt(weights[row]), 1 / total
            for column in range(len(mean)):
                whitened[row, column] = root * (values[row, column] - share * mean[column])
    return whitened


@njit(nogil=True, cache=True)
def _combine(values: Floats, offset: Floats, columns: Ints, effects: Floats) -> Floats:
    """Shape (rows, draws): the log risks of each draw."""
    risks = np.empty((len(values), columns.shape[1]), values.dtype)
    for row in range(len(values)):
        out, own = risks[row], values[row]
        out[:] = offset[row]
        for signal in range(len(columns)):
            for draw in range(len(out)):
                out[draw] += effects[signal, draw] * own[columns[signal, draw]]
    return risks
