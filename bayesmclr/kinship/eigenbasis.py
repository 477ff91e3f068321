"""The eigenvectors of a kinship matrix: all of them, or only the leading ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from bayesmclr.arrays import Floats
from bayesmclr.errors import InputError
from bayesmclr.runtime.parallel import map_blocks, thread_count

MOST_PEOPLE = 20_000
"""The most people for whom a whole kinship matrix is built or decomposed."""
MOST_RANK = 2000
SERIAL_UP_TO = 3000
"""Up to this size a decomposition runs on one thread, so that even its rounding is reproducible."""
_PASSES = 6


def require_full_rank_size(people: int) -> None:
    """Refuse a people-by-people matrix past `MOST_PEOPLE`."""
    if people > MOST_PEOPLE:
        raise InputError(
            f"Full-rank kinship is limited to {MOST_PEOPLE:,} people, and there are {people:,}. Use the "
            "truncated form, with leading eigenvectors only: kinship_rank=100 (--kinship-rank 100)."
        )


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    """A kinship matrix as ``vectors @ diag(values - rest) @ vectors.T + rest * I``.

    Attributes
    ----------
    values
        Shape (rank,), largest first, none negative.
    vectors
        float32, shape (people, rank), with orthonormal columns.
    rest
        The mean of the eigenvalues that were left out.
    """

    values: Floats
    vectors: Floats
    rest: float = 0.0

    @classmethod
    def leading(
        cls, times: Callable[[Floats], Floats], diagonal: Floats, rank: int, seed: int
    ) -> "Eigenbasis":
        """The first `rank` eigenpairs of the matrix that `times` multiplies by, by subspace iteration."""
        people = len(diagonal)
        product: Floats = np.random.default_rng(seed).standard_normal((people, min(rank + 20, people)))
        for _ in range(_PASSES):
            span = np.linalg.qr(product).Q.astype(np.float32)
            product = times(span)
        (small,) = decompose([span.T @ product])
        return cls(small.values[:rank], span @ small.vectors[:, :rank]).with_trace(float(diagonal.sum()))

    @classmethod
    def of_factor(cls, factor: Floats, rest: float) -> "Eigenbasis":
        """The eigenbasis of ``factor @ factor.T + rest * I``."""
        vectors, roots, _ = np.linalg.svd(factor, full_matrices=False)
        return cls(roots.astype(float) ** 2 + rest, vectors.astype(np.float32), rest)

    @property
    def is_truncated(self) -> bool:
        """Whether there are fewer vectors than people."""
        return len(self.values) < len(self.vectors)

    @property
    def trace(self) -> float:
        """The sum of all eigenvalues."""
        return float(self.values.sum() + self.rest * (len(self.vectors) - len(self.values)))

    @property
    def factor(self) -> Floats:
        """F, of shape (people, rank), such that the matrix is ``F @ F.T + rest * I``."""
        return self.vectors * np.sqrt(np.maximum(self.values - self.rest, 0), dtype=np.float32)

    @property
    def spread(self) -> float:
        """The expected variance, about their mean, of values whose covariance is this matrix."""
        total = self.vectors.sum(axis=0, dtype=float) ** 2 @ (self.values - self.rest) / len(self.vectors)
        return float(self.trace - total - self.rest) / len(self.vectors)

    def with_trace(self, trace: float) -> "Eigenbasis":
        """The same vectors, with what they leave of `trace` spread evenly over all other directions."""
        others = len(self.vectors) - len(self.values)
        rest = max(float(trace - self.values.sum()), 0.0) / others if others else 0.0
        return Eigenbasis(self.values, self.vectors, rest)

    def truncated(self, rank: int) -> "Eigenbasis":
        """The first `rank` eigenpairs."""
        return Eigenbasis(self.values[:rank], self.vectors[:, :rank]).with_trace(self.trace)


def decompose(matrices: Sequence[Floats], threads: int | None = None) -> list[Eigenbasis]:
    """Eigenbases of symmetric matrices. Negative eigenvalues, from rounding or missing calls, become 0."""
    from scipy.linalg import eigh

    def one(matrix: Floats) -> Eigenbasis:
        # NumPy's own eigh would work in double precision, at twice the cost.
        values, vectors = eigh(matrix.astype(np.float32, copy=False).T, driver="evd", check_finite=False)
        return Eigenbasis(np.maximum(values[::-1], 0).astype(float), np.asfortranarray(vectors[:, ::-1]))

    if len(matrices[0]) <= SERIAL_UP_TO:
        return list(map_blocks(one, matrices, threads=threads))
    with threadpool_limits(thread_count(threads)):
        return [one(matrix) for matrix in matrices]
