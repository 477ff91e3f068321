"""The linear mixed model without a variant, in the eigenbasis of kinship.

The phenotype has covariance ``s^2 (exp(t) K + I)``, with K scaled to unit variance, so that t is the log odds
of heritability. In the eigenbasis that matrix is diagonal, and a likelihood costs time linear in people.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmclr.arrays import Floats
from bayesmclr.errors import InputError
from bayesmclr.kinship import Eigenbasis

WIDEST = 11.5
"""The search covers t from minus this to this: variance ratios from 1e-5 to 1e5."""


@dataclass(frozen=True, eq=False)
class Rotated:
    """The design and the phenotype in coordinates in which kinship is diagonal.

    Attributes
    ----------
    vectors, values
        The eigenbasis. A truncated one is completed by what the design and phenotype add to it.
    rest
        The eigenvalue of all the directions that remain, in which the data are zero.
    columns
        Shape (vectors, design columns + 1): the coordinates of the design, then of the phenotype.
    """

    vectors: Floats
    values: Floats
    rest: float
    columns: Floats

    @classmethod
    def of(cls, basis: Eigenbasis, columns: Floats) -> "Rotated":
        """Rotate `columns`, of shape (people, design columns + 1)."""
        if not (spread := basis.spread) > 1e-3 * basis.trace / len(columns):
            raise InputError("The kinship is the same for all pairs of people. Check how it was made.")
        vectors, values = basis.vectors, basis.values
        if basis.is_truncated:
            added = np.linalg.qr(np.hstack([vectors, columns])).Q[:, len(values) :]
            vectors = np.hstack([vectors, added], dtype=np.float32)
            values = np.append(values, np.full(added.shape[1], basis.rest))
        coordinates = vectors.T @ columns.astype(np.float32)
        return cls(vectors, values / spread, basis.rest / spread, coordinates.astype(float))

    @property
    def hidden(self) -> int:
        """How many directions have no vector."""
        return len(self.vectors) - len(self.values)

    @property
    def freedom(self) -> int:
        """People less design columns."""
        return len(self.vectors) - self.columns.shape[1] + 1

    def weights(self, log_odds: float) -> tuple[Floats, float]:
        """The inverse variances of the coordinates, and of the hidden directions."""
        return 1 / (np.exp(log_odds) * self.values + 1), 1 / (np.exp(log_odds) * self.rest + 1)

    def root(self, weights: Floats) -> Floats:
        """The Cholesky factor of the columns' weighted cross-products. Its last entry is ``sqrt(y' P y)``."""
        return np.linalg.cholesky(self.columns.T @ (self.columns * weights[:, None]))

    def loadings(self, weights: Floats) -> Floats:
        """What a variant's coordinates are multiplied by to give its projections on the whitened columns."""
        return (self.columns * weights[:, None]) @ np.linalg.inv(self.root(weights)).T

    def log_likelihood(self, log_odds: float, *, restricted: bool = True) -> float:
        """The log-likelihood, up to a constant, at the best scale and fixed effects.

        The unrestricted one is that of the centred kinship, so that a constant added to K changes nothing.
        """
        weights, other = self.weights(log_odds)
        logs = np.log(self.root(weights).diagonal())
        whitening = (np.log(weights).sum() + self.hidden * np.log(other)) / 2
        if restricted:
            return float(whitening - logs[:-1].sum() - self.freedom * logs[-1])
        return float(whitening - logs[0] - len(self.vectors) * logs[-1])


def best_log_odds(log_likelihood: Callable[[float], float]) -> float:
    """The highest point on a grid over the whole range, refined on ever finer grids. A flat curve gives 0."""
    grid = np.linspace(-WIDEST, WIDEST, 24)
    for _ in range(7):
        best = grid[np.argmax([log_likelihood(point) - 1e-5 * point for point in grid])]
        grid = best + np.ptp(grid) / (len(grid) - 1) * np.linspace(-0.75, 0.75, 7)
        grid = grid[np.abs(grid) <= WIDEST]
    return float(best)


@dataclass(frozen=True, eq=False)
class NullModel:
    """The restricted maximum-likelihood fit."""

    data: Rotated
    log_odds: float

    @classmethod
    def fit(cls, basis: Eigenbasis, design: Floats, phenotype: Floats) -> "NullModel":
        """Estimate heritability, given an orthonormal `design`."""
        data = Rotated.of(basis, np.column_stack([design, phenotype - design @ (phenotype @ design)]))
        return cls(data, best_log_odds(data.log_likelihood))

    @cached_property
    def weights(self) -> Floats:
        """The inverse variance of each coordinate."""
        return self.data.weights(self.log_odds)[0]

    @cached_property
    def loadings(self) -> Floats:
        """See `Rotated.loadings`. The last column is ``P y / sqrt(y' P y)``."""
        return self.data.loadings(self.weights)

    @property
    def size(self) -> float:
        """``sqrt(y' P y)``."""
        return float(self.data.root(self.weights)[-1, -1])

    @property
    def heritability(self) -> float:
        """The share of the variance left by the covariates that is polygenic."""
        return 0.0 if self.log_odds <= -WIDEST else float(1 / (1 + np.exp(-self.log_odds)))

    @property
    def standard_error(self) -> float:
        """The standard error of `heritability`, from the likelihood's curvature.

        Near a bound it is from the average information, and if there is no information it is infinite.
        """
        if 0.01 < (share := self.heritability) < 0.99:
            around = share + np.array([-0.002, 0, 0.002])
            heights = [self.data.log_likelihood(point) for point in np.log(around / (1 - around))]
            if (curvature := -np.diff(heights, 2)[0] / 0.002**2) > 1e-3:
                return float(curvature**-0.5)
        spread = self.data.values * self.loadings[:, -1]
        whole = spread**2 @ self.weights
        if (unexplained := whole - np.sum((spread @ self.loadings) ** 2)) < 1e-9 * whole:
            return np.inf
        return float(np.sqrt(2 / (self.data.freedom * unexplained)) / (1 + np.exp(self.log_odds)) ** 2)

    @property
    def residuals(self) -> Floats:
        """``P y``: each person's phenotype less its fixed part and its BLUP."""
        return self.data.vectors @ (self.loadings[:, -1] * self.size).astype(np.float32)

    @property
    def information(self) -> float:
        """``trace(P K)``: the expected ``x' P x`` of a variant of unit variance."""
        data, (weights, other) = self.data, self.data.weights(self.log_odds)
        explained = np.sum(self.loadings[:, :-1] ** 2, axis=1)
        return float(data.values @ (weights - explained) + data.hidden * data.rest * other)

    @property
    def inflation(self) -> float:
        """The mean squared score of variants whose covariance is K. It is 1 unless heritability is 0 or 1."""
        return float(self.data.freedom * self.data.values @ self.loadings[:, -1] ** 2 / self.information)
