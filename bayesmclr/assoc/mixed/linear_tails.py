"""P-values for a linear model of a phenotype that is not normal.

A linear model takes all residuals to be normal with one variance. A binary trait's variance follows the risk,
and with few cases, or a long-tailed trait, the score of a rare variant is far from normal.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import expit, log_ndtr

from bayesmclr.arrays import Floats
from bayesmclr.kinship.subjects import Subjects
from bayesmclr.numerics.regression import Fit, orthonormal_design

MOST_AXES = 20
_BINS = 256


@njit(nogil=True, cache=True)
def _saddlepoint(weights: Floats, risks: Floats, copies: Floats, threshold: float) -> float:
    """The normal deviate whose tail is that of the sum of weight * (Binomial(copies, risk) - its mean)."""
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
    root = np.sqrt(2 * max(rate, 1e-12))
    # Chernoff's bound is exact at the edge of the support, where the curvature vanishes.
    chernoff = np.sqrt(max(root**2 - np.log(2 * np.pi * root**2), 0.0))
    return max(root + np.log(max(tilt * np.sqrt(curvature), 1e-300) / root) / root, chernoff)


@njit(nogil=True, cache=True)
def _both_tails(weights: Floats, risks: Floats, trials: float, z: Floats) -> Floats:
    """Shape (2, variants): the deviates of a sum that lies `z` standard deviations above or below its mean.

    Terms that lie close together in weight are pooled, keeping their variance, which bounds the cost.
    """
    deviates = np.empty((2, len(z)))
    for variant in range(len(z)):
        weight, risk = weights[variant % len(weights)], risks[variant % len(risks)]
        per_bin = (_BINS - 1) / 2 / np.abs(weight).max()
        sums = np.zeros((_BINS, 4))
        for person in range(len(weight)):
            own, variance = sums[int(weight[person] * per_bin + _BINS / 2)], risk[person] * (1 - risk[person])
            own[0] += risk[person]
            own[1] += variance
            own[2] += variance * weight[person] ** 2
            own[3] += weight[person]
        sums = sums[sums[:, 2] > 0]
        pooled_risk = 1 - sums[:, 1] / sums[:, 0]
        pooled = np.sign(sums[:, 3]) * np.sqrt(sums[:, 2] / sums[:, 1])
        threshold = z[variant] * np.sqrt(trials * sums[:, 2].sum())
        for side in range(2):
            deviates[side, variant] = _saddlepoint(
                pooled * (1 - 2 * side), pooled_risk, trials * sums[:, 0] / pooled_risk, threshold
            )
    return deviates


def _log_p(weights: Floats, risks: Floats, trials: float, z: Floats) -> Floats:
    deviates = _both_tails(weights.astype(np.float32), risks.astype(float), trials, np.abs(z))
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
        status, covariates = subjects.phenotype, subjects.design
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
        return _log_p(self._weights(counts), self.risks[None], 1.0, z)

    def _weights(self, counts: Floats) -> Floats:
        return counts - (counts @ self.design) @ self.design.T


@dataclass(frozen=True, eq=False)
class TraitTails:
    """The score as a weighted sum of independent alleles: the trait is fixed, and genotypes are random."""

    residuals: Floats

    @classmethod
    def if_needed(cls, residuals: Floats) -> "TraitTails | None":
        """None unless the residuals have a skewness beyond 0.75 or an excess kurtosis above 2."""
        standard = (residuals - residuals.mean()) / residuals.std()
        return cls(standard) if abs(np.mean(standard**3)) > 0.75 or np.mean(standard**4) > 5 else None

    def inflation(self, counts: Floats) -> Floats | float:
        """The variance needs no correction."""
        return 1.0

    def log_p(self, counts: Floats, frequencies: Floats, z: Floats) -> Floats:
        """The log of the two-sided tail beyond `z`."""
        minor = np.maximum(np.minimum(frequencies, 1 - frequencies), 1e-7)
        return _log_p(self.residuals[None], np.repeat(minor[:, None], len(self.residuals), axis=1), 2.0, z)
