"""Eigenvectors of the similarity graph and of the PCA kernel, and how many of them are more than noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesmclr.arrays import Floats

MOST_DIMENSIONS = 30
TRACY_WIDOM_CRITICAL = 3.2724
"""The upper 0.1% point of the Tracy-Widom distribution."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A symmetric matrix with its leading eigenvalues, largest first, and unit eigenvectors in columns."""

    matrix: Floats
    values: Floats
    vectors: Floats

    @classmethod
    def of(cls, matrix: Floats, least: int = 0) -> "Spectrum":
        """Find the eigenpairs that the dimension rules look at, or `least` if that is more."""
        size = len(matrix)
        count = min(max(_searched(size), least) + 1, size)
        if size <= max(400, 4 * count):
            values, vectors = np.linalg.eigh(matrix)
        else:
            from scipy.linalg import get_blas_funcs
            from scipy.sparse.linalg import LinearOperator, eigsh

            start = np.random.default_rng(0).standard_normal(size).astype(matrix.dtype)
            # The products are limited by memory traffic, which reading one triangle halves.
            times = partial(get_blas_funcs("symv", [matrix]), 1.0, np.asfortranarray(matrix.T))
            operator = LinearOperator(matrix.shape, times, dtype=matrix.dtype)
            values, vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-4)
        order = np.argsort(-values)[:count]
        vectors = vectors[:, order]
        # An eigenvector's sign is arbitrary: put its longer tail on the positive side.
        return cls(matrix, values[order], np.where((vectors**3).sum(axis=0) < 0, -vectors, vectors))

    def gains(self, count: int) -> Floats:
        """What replaces ``1 / eigenvalue`` in Nystrom's formula so that projections do not shrink.

        Someone in the base pulls the eigenvectors towards their own noise, and a newcomer does not. By
        the Schur complement, the entry that a newcomer would get on joining the base is their row times
        the eigenvector, times their diagonal element of the noise's resolvent. That element is close to
        the mean of ``1 / (eigenvalue - noise eigenvalue)``.
        """
        mean, variance = self.noise(count)
        above = self.values[:count] - np.float32(mean)
        reach = max(self.values[count] - mean, mean) if len(self.values) > count else np.inf
        # Far above the noise, two of its moments give that mean to a thousandth, without its whole spectrum.
        if len(self.matrix) > 1000 and (above > 10 * reach).all():
            return (1 + np.float32(variance) / above**2) / above
        from scipy.linalg import eigvalsh

        # The first few noise eigenvalues are skipped, since a surplus axis lies arbitrarily close to them.
        noise = eigvalsh(self.matrix, check_finite=False)[: max(1, len(self.matrix) - count - 2)]
        return np.mean(1 / np.maximum(self.values[:count, None] - noise, 1e-6), axis=1)

    def noise(self, count: int) -> tuple[float, float]:
        """The mean and variance of the eigenvalues after the first `count`, the trivial zero aside."""
        leading = self.values[:count].astype(float)
        rest = len(self.matrix) - 1 - count
        mean = (np.trace(self.matrix, dtype=float) - leading.sum()) / rest
        squares = np.einsum("ij,ij->i", self.matrix, self.matrix).sum(dtype=float) - leading @ leading
        return mean, max(squares / rest - mean**2, 1e-12)


def _searched(people: int) -> int:
    return min(MOST_DIMENSIONS, people // 4)


def edge_weights(similarity: Floats) -> Floats:
    """The graph's weights: the root of each similarity, or zero where it is negative."""
    return np.sqrt(np.maximum(similarity, 0))


def graph_spectrum(kernel: Floats, least: int = 0) -> tuple[Spectrum, Floats]:
    """The spectrum of ``D^-1/2 W D^-1/2`` without its trivial eigenvector, and the degrees."""
    matrix = edge_weights(kernel)
    degrees = np.maximum(matrix.sum(axis=1), 1e-12)
    # The trivial vector is subtracted, not skipped: in a disconnected graph its eigenvalue is not unique.
    matrix -= np.outer(degrees, degrees / degrees.sum())
    matrix *= np.outer(degrees**-0.5, degrees**-0.5)
    return Spectrum.of(matrix, least), degrees


def eigengap_dimensions(graph: Spectrum, snps: int) -> int:
    """The place of the last gap in the graph's eigenvalues that is too wide for one population."""
    people = len(graph.matrix)
    gaps = -np.diff(graph.values[: _searched(people) + 1])
    wide = np.flatnonzero(gaps > 1.25 * (2.7 / people + 2.3 / snps))
    return int(wide[-1]) + 1 if len(wide) else 0


def tracy_widom_dimensions(components: Spectrum) -> int:
    """How many principal components pass the sequential test of Patterson et al. (2006) at 0.001."""
    searched = _searched(len(components.matrix))
    for count in range(searched):
        rest = len(components.matrix) - 1 - count
        mean, variance = components.noise(count)
        snps = max((rest + 2) * mean**2 / variance, 2)  # The effective number, which allows for LD.
        roots = np.sqrt([snps - 1, rest])
        centre, spread = roots.sum() ** 2 / snps, roots.sum() / snps * (1 / roots).sum() ** (1 / 3)
        if components.values[count] < mean * (centre + TRACY_WIDOM_CRITICAL * spread):
            return count
    return searched
