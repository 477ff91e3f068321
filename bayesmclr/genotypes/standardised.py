"""Centred and scaled genotypes, and their inner products, computed block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Bytes, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.planes import count_genotypes
from bayesmclr.runtime.parallel import map_blocks, split

MISSING_CODE = 1
_CENTRED_COUNTS = np.array([1.0, 0.0, 0.0, -1.0])  # Copies minus one, by 2-bit code.


@njit(nogil=True, cache=True)
def _decode(packed: Bytes, slots: Ints, values: Floats) -> Floats:
    block = np.empty((len(packed), len(slots)), np.float32)
    for variant in range(len(packed)):
        row, value, target = packed[variant], values[variant], block[variant]
        for person, slot in enumerate(slots):
            target[person] = value[(row[slot >> np.uint32(2)] >> (2 * (slot & 3))) & 3]
    return block


@njit(nogil=True, cache=True)
def _squares_and_gaps(packed: Bytes, values: Floats) -> Floats:
    """For every stored person: the sum of their squared values, and their number of missing calls."""
    sums = np.zeros((2, 4, packed.shape[1]), np.float32)
    for variant in range(len(packed)):
        row = packed[variant]
        two, _, one, none = values[variant] ** 2
        for quarter in range(4):
            squares, gaps = sums[0, quarter], sums[1, quarter]
            for byte in range(len(row)):
                code = np.uint8(row[byte] >> (2 * quarter)) & np.uint8(3)
                squares[byte] += two * (code == 0) + one * (code == 2) + none * (code == 3)
                gaps[byte] += np.float32(code == MISSING_CODE)
    return sums.transpose(0, 2, 1).copy().reshape(2, -1)


def centred_means(counts: Ints) -> Floats:
    """The mean number of copies, minus one, from `count_genotypes`. The other allele negates it exactly."""
    return (counts[..., 2] - counts[..., 0]) / np.maximum(counts.sum(axis=-1), 1)


def frequencies(genotypes: Genotypes, variants: Ints, threads: int | None) -> Floats:
    """The effect allele's frequency at each of `variants`."""
    return (centred_means(count_genotypes(genotypes, variants, threads)) + 1) / 2


def standard_values(counts: Ints) -> Floats:
    """``(copies - 2p) / sqrt(2p(1 - p))`` for each code, shape (variants, 4).

    It is zero for a missing call, and at a variant that does not vary.
    """
    means = centred_means(counts)[:, None]
    variances = (1 - means**2) / 2
    values = (_CENTRED_COUNTS - means) / np.sqrt(np.where(variances > 0, variances, np.inf))
    values[:, MISSING_CODE] = 0
    return values.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Standardised:
    """The matrix X of the paper, transposed: variants in rows. It is never held whole.

    Attributes
    ----------
    values
        What each 2-bit code stands for, from `standard_values`.
    """

    genotypes: Genotypes
    values: Floats
    threads: int | None = None

    @classmethod
    def of(cls, genotypes: Genotypes, threads: int | None = None) -> "Standardised":
        """Standardise by these people's own allele frequencies."""
        counts = count_genotypes(genotypes, np.arange(genotypes.shape[0]), threads)
        return cls(genotypes, standard_values(counts), threads)

    def take_people(self, people: Ints | Bools) -> "Standardised":
        """These people, on the same scale."""
        return replace(self, genotypes=self.genotypes.take_people(people))

    def take_variants(self, variants: Ints) -> "Standardised":
        """These variants, on the same scale."""
        return replace(self, genotypes=self.genotypes.take_variants(variants), values=self.values[variants])

    def block(self, rows: Ints) -> Floats:
        """float32 values of shape (rows, people)."""
        slots = self.genotypes.slots.astype(np.uint32)
        return _decode(self.genotypes.raw_packed(rows), slots, self.values[rows])

    def norms(self) -> tuple[Floats, Floats]:
        """Each person's mean squared value over their calls, and their call rate."""
        squares, gaps = self._sum(
            lambda rows: _squares_and_gaps(self.genotypes.raw_packed(rows), self.values[rows]), 512
        )[:, self.genotypes.slots]
        called = len(self.values) - gaps
        return squares / np.maximum(called, 1), called / len(self.values)

    def kernel(self) -> Floats:
        """The mean product of every two people's values, scaled up for their missing calls."""

        def gram(rows: Ints) -> Floats:
            block = self.block(rows)
            return block.T @ block

        own, call_rate = self.norms()
        kernel = self._sum(gram, 2048, "Comparing people")
        scale = 1 / np.maximum(call_rate * np.float32(len(self.values) ** 0.5), 1)
        kernel *= np.outer(scale, scale)
        np.fill_diagonal(kernel, own)
        return kernel

    def products(self, other: Callable[[Ints], Floats]) -> Floats:
        """The mean over variants of each person's value times each column of ``other(rows)``."""
        size = max(256, min(2048, 2**23 // self.genotypes.shape[1]))
        return self._sum(lambda rows: self.block(rows).T @ other(rows), size, "Projecting") / len(self.values)

    def _sum(self, work: Callable[[Ints], Floats], size: int, label: str | None = None) -> Floats:
        blocks = split(np.arange(len(self.values)), size)
        parts: Iterator[Floats] = map_blocks(work, blocks, threads=self.threads, label=label)
        total = next(parts)
        for part in parts:
            total += part
        return total


def evenly(rows: Ints, most: int) -> Ints:
    """At most `most` of `rows`, evenly spaced."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]
