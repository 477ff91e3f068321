"""Tests of a block of variants in the linear mixed model: score, likelihood ratio and GRAMMAR."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesmclr.arrays import Floats
from bayesmclr.assoc.mixed.variance_components import WIDEST, NullModel, Rotated, best_log_odds

COLLINEAR = 1e-4
"""A variant is not tested if the covariates leave less than this share of its variance."""
_NODE_SPACING, _NODES_A_PIECE = 0.75, 8


@dataclass(frozen=True, eq=False)
class Fits:
    """A linear model's results at each variant of a block; NaN where there is nothing to test.

    Attributes
    ----------
    correlation
        With the phenotype, after whitening and given the covariates.
    deviance
        Twice the log-likelihood ratio, if the test is by that.
    """

    beta: Floats
    standard_error: Floats
    correlation: Floats
    deviance: Floats | None = None

    @classmethod
    def of(cls, correlation: Floats, scale: Floats, freedom: int, deviance: Floats | None = None) -> "Fits":
        """From the correlation and the `scale`: the phenotype's whitened length over the variant's."""
        error = scale * np.sqrt((1 - correlation**2) / (freedom - 1))
        return cls(correlation * scale, error, correlation, deviance)


type Test = Callable[[Floats], Fits]
"""Takes centred allele counts of shape (variants, people)."""


def correlate(total: Floats, projections: Floats) -> tuple[Floats, Floats]:
    """The partial correlation and ``sqrt(x' P x)``, from ``x' W x`` and the products of x with loadings."""
    left = total - np.einsum("...c,...c->...", projections[..., :-1], projections[..., :-1]).astype(float)
    length = np.sqrt(np.where(left > COLLINEAR * total, left, np.nan))
    return np.clip(projections[..., -1] / length, -1 + 1e-7, 1 - 1e-7), length


class _Regressions:
    """Weighted least squares of the phenotype on each variant, at several heritabilities at once."""

    def __init__(self, data: Rotated, log_odds: Floats) -> None:
        weights, others = zip(*map(data.weights, log_odds), strict=True)
        self.data = data
        self.weights, self.others = np.column_stack(weights).astype(np.float32), np.array(others)
        self.loadings = np.hstack([data.loadings(each) for each in weights], dtype=np.float32)
        self.sizes = np.array([data.root(each)[-1, -1] for each in weights])

    def __call__(self, counts: Floats) -> tuple[Floats, Floats]:
        """The correlation and scale of `Fits.of`, each of shape (variants, heritabilities)."""
        rotated = counts @ self.data.vectors
        projections = (rotated @ self.loadings).reshape(len(counts), len(self.sizes), -1)
        total = np.square(rotated, out=rotated) @ self.weights
        if self.data.hidden:
            total += np.outer(np.einsum("vi,vi->v", counts, counts) - rotated.sum(axis=1), self.others)
        correlation, length = correlate(total, projections)
        return correlation, self.sizes / length


def score_test(null: NullModel) -> Test:
    """Generalised least squares, with heritability held at its null estimate."""
    regressions = _Regressions(null.data, np.array([null.log_odds]))

    def test(counts: Floats) -> Fits:
        correlation, scale = regressions(counts)
        return Fits.of(correlation[:, 0], scale[:, 0], null.data.freedom)

    return test


def likelihood_ratio_test(null: NullModel, *, restricted: bool) -> Test:
    """The likelihood ratio, with heritability estimated again at every variant.

    A variant adds ``-n/2 log(1 - r^2)`` to the null log-likelihood. That gain is smooth in t, so matrix
    products give it at some thirty nodes, and it is interpolated onto a fine grid where the null is exact.
    """
    data, log_likelihood = null.data, partial(null.data.log_likelihood, restricted=restricted)
    best = best_log_odds(log_likelihood)
    steps = np.arange(-2 * WIDEST // _NODE_SPACING, 2 * WIDEST // _NODE_SPACING + 2) * _NODE_SPACING
    nodes = (null.log_odds + steps)[np.abs(null.log_odds + steps) < WIDEST + _NODE_SPACING]
    at_null = int(np.abs(nodes - null.log_odds).argmin())
    near = best + np.sinh(np.linspace(-4, 4, 65)) / 16
    grid = np.unique(np.clip(np.r_[near, np.linspace(-WIDEST, WIDEST, 93)], -WIDEST, WIDEST).round(6))
    onto_grid = _interpolation(nodes, grid)
    loss = np.array([log_likelihood(point) for point in grid]) - log_likelihood(best)
    regressions = _Regressions(data, nodes)
    size = data.freedom if restricted else len(data.vectors)

    def test(counts: Floats) -> Fits:
        correlations, scales = regressions(counts)
        profile = np.nan_to_num(-size / 2 * np.log1p(-(correlations**2))) @ onto_grid + loss
        peak = profile.argmax(axis=1)
        correlation, log_scale = (
            np.einsum("vg,vg->v", np.nan_to_num(values), onto_grid.T[peak])
            for values in (correlations, np.log(scales))
        )
        score = correlations[:, at_null]
        untested = score * 0
        refitted = Fits.of(np.clip(correlation, -1, 1) + untested, np.exp(log_scale), data.freedom)
        return Fits(
            refitted.beta, refitted.standard_error, score, 2 * _summit(grid, profile, peak) + untested
        )

    return test


def _interpolation(nodes: Floats, points: Floats) -> Floats:
    """Shape (nodes, points): Lagrange's weights on the nodes nearest to each point."""
    weights = np.zeros((len(nodes), len(points)))
    first = np.clip(np.searchsorted(nodes, points) - _NODES_A_PIECE // 2, 0, len(nodes) - _NODES_A_PIECE)
    for own in range(_NODES_A_PIECE):
        others = nodes[first + np.delete(np.arange(_NODES_A_PIECE), own)[:, None]]
        weights[first + own, np.arange(len(points))] = np.prod(
            (points - others) / (nodes[first + own] - others), 0
        )
    return weights


def _summit(grid: Floats, profile: Floats, peak: Floats) -> Floats:
    """The top of the parabola through each row's highest point and its neighbours."""
    middle = np.clip(peak, 1, len(grid) - 2).astype(int)
    left, centre, right = (profile[np.arange(len(profile)), middle + step] for step in (-1, 0, 1))
    before, after = grid[middle] - grid[middle - 1], grid[middle + 1] - grid[middle]
    rise, fall = (centre - left) / before, (centre - right) / after
    slope, bend = (rise * after - fall * before) / (before + after), (rise + fall) / (before + after)
    inside = centre + slope**2 / (4 * np.maximum(bend, 1e-9))
    return np.maximum(np.where(middle == peak, inside, np.maximum(left, right)), 0)


def grammar_test(null: NullModel, design: Floats) -> Test:
    """Least squares of the null model's residuals on the variant, with no rotation.

    Plain GRAMMAR is conservative. As in GRAMMAR-Gamma (Svishcheva et al. 2012), ``x' x`` is therefore
    scaled by the expected ratio of ``x' P x`` to it.
    """
    ratio = null.information / NullModel(null.data, -np.inf).information
    loadings = np.column_stack([design, null.residuals / (null.size * ratio**0.5)]).astype(np.float32)
    size = null.size / ratio**0.5

    def test(counts: Floats) -> Fits:
        correlation, length = correlate(np.einsum("vi,vi->v", counts, counts), counts @ loadings)
        return Fits.of(correlation, size / length, null.data.freedom)

    return test
