"""P-values for a linear model of a phenotype that is not normal.

A linear model takes all residuals to be normal with one variance. A binary trait's variance follows the risk,
and with few cases, or a long-tailed trait, the score of a rare variant is far from normal.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import expit, log_ndtr

from bayesmclr.arrays import Floats, Ints
from bayesmclr.kinship.subjects import Subjects
from bayesmclr.numerics.regression import Fit, orthonormal_design
from bayesmclr.numerics.tails import saddlepoint_deviate

MOST_AXES = 20
_BINS = 256


@njit(nogil=True, cache=True)
def _saddlepoint(weights: Floats, risks: Floats, copies: Floats, threshold: float) -> Floats:
    """The rate, tilt and curvature at `threshold` of the sum of weight * (Binomial(copies, risk) - mean)."""
    variance = np.sum(copies * weights**2 * risks * (1 - risks))
    tilt, low, high = min(threshold / variance, 2 / np.abs(weights).max()), 0.0, np.inf
    rate = curvature = 0.0
    for _ in range(60):
        value = slope = curvature = 0.0
        for term in range(len(weights)):
            weight, risk = weights[term], risks[term]
            shift = max(tilt * weight, 0.0)
            event, other = risk * np.exp(tilt * weight - shift), (1 - risk) * np.exp(-shift)
            tilted = event / (event + other)
            value += copies[term] * (np.log(event + other) + shift - tilt * weight * risk)
            slope += copies[term] * weight * (tilted - risk)
            curvature += copies[term] * weight**2 * tilted * (1 - tilted)
        rate, step = tilt * threshold - value, (threshold - slope) / max(curvature, 1e-300)
        if abs(step) < 1e-4 * tilt:
            break
        low, high = (tilt, high) if step > 0 else (low, tilt)
        tilt = min(tilt + step, 2 * tilt) if low < tilt + step < high else (low + high) / 2
    return np.array([rate, tilt, curvature])


@njit(nogil=True, cache=True)
def _both_tails(weights: Floats, risks: Floats, trials: Floats, z: Floats) -> Floats:
    """Shape (2, variants, 3): the saddlepoints of a sum at `z` standard deviations above and below its mean.

    Terms that lie close together in weight are pooled, keeping their variance, which bounds the cost.
    """
    points = np.empty((2, len(z), 3))
    for variant in range(len(z)):
        weight, risk = weights[variant % len(weights)], risks[variant % len(risks)]
        per_bin = (_BINS - 1) / 2 / np.abs(weight).max()
        sums = np.zeros((_BINS, 4))
        for person in range(len(weight)):
            own, events = sums[int(weight[person] * per_bin + _BINS / 2)], trials[person] * risk[person]
            variance = events * (1 - risk[person])
            own[0] += events
            own[1] += variance
            own[2] += variance * weight[person] ** 2
            own[3] += trials[person] * weight[person]
        sums = sums[sums[:, 2] > 0]
        pooled_risk = 1 - sums[:, 1] / sums[:, 0]
        pooled = np.sign(sums[:, 3]) * np.sqrt(sums[:, 2] / sums[:, 1])
        threshold = z[variant] * np.sqrt(sums[:, 2].sum())
        for side in range(2):
            points[side, variant] = _saddlepoint(
                pooled * (1 - 2 * side), pooled_risk, sums[:, 0] / pooled_risk, threshold
            )
    return points


def _log_p(weights: Floats, risks: Floats, trials: Ints, z: Floats) -> Floats:
    points = _both_tails(weights.astype(np.float32), risks.astype(float), trials.astype(float), np.abs(z))
    rate, tilt, curvature = np.moveaxis(points, -1, 0)
    # Chernoff's bound, as a deviate, is exact at the edge of the support, where the curvature vanishes.
    square = 2 * np.maximum(rate, 1e-12)
    chernoff = np.sqrt(np.maximum(square - np.log(2 * np.pi * square), 0))
    deviates = np.maximum(saddlepoint_deviate(rate, tilt, curvature), chernoff)
    return np.minimum(np.logaddexp(*log_ndtr(-deviates)), 0)


@dataclass(frozen=True, eq=False)
class BinaryTails:
    """The score as a weighted sum of independent events: genotypes are fixed, and status is random.

    Attributes
    ----------
    design
        Orthonormal: the covariates and the leading eigenvectors of kinship.
    risks
        From logistic regression on the covariates and on those eigenvectors that predict status.
    """

    design: Floats
    risks: Floats

    @classmethod
    def of(cls, subjects: Subjects, vectors: Floats) -> "BinaryTails":
        """Fit the risks, given the eigenvectors of kinship."""
        status, covariates = subjects.outcome, subjects.design
        axes = vectors[:, : min(MOST_AXES, len(status) // 50)].astype(float)
        residuals = status - covariates @ (status @ covariates)
        telling = np.abs(residuals @ axes) > 3 * residuals.std()
        design = orthonormal_design(np.hstack([covariates[:, 1:], axes[:, telling]]))
        # A weak ridge, on all but the intercept, keeps separation from doing harm.
        fit = Fit.of(design, status, True, (np.arange(design.shape[1]) > 0) / len(status))
        risks = np.clip(expit(fit.predictor), 1e-6, 1 - 1e-6)
        return cls(orthonormal_design(np.hstack([covariates[:, 1:], axes])).astype(np.float32), risks)

    def inflation(self, counts: Floats) -> Floats | float:
        """Each score's variance, over the one that equal risks would give."""
        if np.ptp(self.risks) < 1e-9:
            return 1.0
        variances = self.risks * (1 - self.risks)
        squares = np.square(self._weights(counts)) + np.float32(1e-20)
        return squares @ (variances / variances.mean()).astype(np.float32) / squares.sum(axis=1)

    def log_p(self, counts: Floats, frequencies: Floats, z: Floats) -> Floats:
        """The log of the two-sided tail beyond `z`."""
        return _log_p(self._weights(counts), self.risks[None], np.ones(len(self.risks), int), z)

    def _weights(self, counts: Floats) -> Floats:
        return counts - (counts @ self.design) @ self.design.T


@dataclass(frozen=True, eq=False)
class TraitTails:
    """The score as a weighted sum of independent alleles: the trait is fixed, and genotypes are random."""

    residuals: Floats
    ploidy: Ints

    @classmethod
    def if_needed(cls, residuals: Floats, ploidy: Ints) -> "TraitTails | None":
        """None unless the residuals have a skewness beyond 0.75 or an excess kurtosis above 2."""
        standard = (residuals - residuals.mean()) / residuals.std()
        return cls(standard, ploidy) if abs(np.mean(standard**3)) > 0.75 or np.mean(standard**4) > 5 else None

    def inflation(self, counts: Floats) -> Floats | float:
        """The variance needs no correction."""
        return 1.0

    def log_p(self, counts: Floats, frequencies: Floats, z: Floats) -> Floats:
        """The log of the two-sided tail beyond `z`."""
        minor = np.maximum(np.minimum(frequencies, 1 - frequencies), 1e-7)
        risks = np.repeat(minor[:, None], len(self.residuals), axis=1)
        return _log_p(self.residuals[None], risks, self.ploidy, z)
