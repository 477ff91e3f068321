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
from bayesmclr.likelihood.chances import chances, whiten
from bayesmclr.likelihood.complete import ComparedRows
from bayesmclr.likelihood.fitting import Regressions
from bayesmclr.likelihood.kernel import EXACT_UP_TO, Evaluation, as_weights, dispersion, evaluate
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
    beta, centre
        The effects and the rows' log risks where the quadratic is taken.
    dispersion
        How much related sets and overfitting overstate the evidence. The log-likelihood is divided by it.
    overfit
        The factor by which `values` were scaled: see `Adjustment`.
    """

    terms: Terms
    values: Floats
    offset: Floats
    beta: Floats
    centre: Floats
    gram: Floats
    score: Floats
    dispersion: float
    overfit: float

    @classmethod
    def around(cls, comparison: ComparedRows, values: Floats, beta: Floats, predictor: Floats) -> "Expansion":
        """Expand at the effects `beta`, whose log risks with the covariates' are `predictor`."""
        terms, covariates = comparison.terms, comparison.covariates.astype(values.dtype)
        values = values * comparison.overfit if comparison.overfit > 1 else values
        weights = chances(terms, predictor)[1]
        whitened, shift = whiten(values, weights, terms.starts), np.zeros(len(values))
        if covariates.size:
            basis = whiten(covariates, weights, terms.starts)
            inverse = np.linalg.pinv(basis.T @ basis, rcond=1e-6, hermitian=True)
            slopes = inverse @ (basis.T @ whitened)
            values, whitened = values - covariates @ slopes, whitened - basis @ slopes
            shift = covariates @ (inverse @ derivatives(terms, covariates, predictor).score)
        at = derivatives(terms, values, predictor)
        tempering = float(dispersion(at.variance.sum(), at.information.sum())) * comparison.overfit
        gram = whitened.T @ whitened
        used = np.flatnonzero(beta)
        score = (at.score + beta[used] @ gram[used]) / tempering
        gram /= tempering
        offset = predictor + shift - values[:, used] @ beta[used]
        return cls(terms, values, offset, beta, predictor, gram, score, tempering, comparison.overfit)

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


def fit(comparison: ComparedRows, values: Floats, precision: Floats) -> tuple[Floats, Floats, float]:
    """Maximise the exact likelihood times a normal prior with this `precision` matrix.

    Returns
    -------
    tuple
        The effects of `values`, the rows' log risks, and the log-likelihood without the prior.
    """
    count = values.shape[1]
    columns = np.hstack([values * comparison.overfit, comparison.covariates, np.zeros((len(values), 1))])
    # Newton's steps are bounded in each coefficient, so the columns are brought to one scale.
    scale = np.maximum(np.abs(columns).max(axis=0, initial=0), 1e-6) / 2
    penalty = 1e-6 * np.eye(len(scale))
    penalty[:count, :count] += precision * comparison.overfit
    regression = Regressions(
        comparison.terms,
        (columns / scale)[:, None],
        comparison.offset[:, None],
        exact_up_to=EXACT_UP_TO,
        precision=penalty / np.outer(scale, scale),
        pairs_up_to=0,
    )
    best = regression.maximise(np.zeros((1, len(scale))), tolerance=1e-5)
    point = best.coefficients[0] / scale
    likelihood = best.objective[0] + point @ penalty @ point / 2
    return point[:count], comparison.offset + columns @ point, float(likelihood)


def first_expansion(
    comparison: ComparedRows,
    values: Floats,
    most: int,
    bias: Floats | float = 0.0,
    extra_variance: Floats | float = 0.0,
) -> Expansion:
    """The expansion around a forward selection of at most `most` markers, which allows for known errors."""
    terms, chosen = comparison.terms, list[int]()
    spread = np.sqrt(evaluate(terms, values).information + extra_variance + 1)
    while True:
        effects, predictor, _ = fit(comparison, values[:, chosen], np.eye(len(chosen)))
        score = (terms.is_case - chances(terms, predictor)[0]).astype(values.dtype) @ values
        z = np.abs(score - bias) / spread
        z[chosen] = 0
        if len(chosen) == most or z.max() < WORTH_FITTING:
            break
        chosen.append(int(z.argmax()))
    beta = np.zeros(values.shape[1])
    beta[chosen] = effects
    return Expansion.around(comparison, values, beta, predictor)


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
