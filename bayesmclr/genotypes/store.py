"""One source's genotypes as they lie on disk or in memory: variants in rows, people in columns."""

import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from bayesmclr.arrays import Array, Ints
from bayesmclr.errors import InputError
from bayesmclr.genotypes.packing import MISSING, pack

DOSAGE_UNIT = 16384
"""Stored dosages are uint16, with this many steps to one copy of the allele."""
DOSAGE_MISSING = 65535
HARD_CALL_DISTANCE = 0.1
"""A dosage further than this from a whole number has no hard call (PLINK 2's default)."""


class Matrix(Protocol):
    """Anything that gives a new array of the rows asked for: an array, a file, or a reader."""

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns)."""

    def __getitem__(self, rows: Ints, /) -> Array: ...


@dataclass(frozen=True)
class FileMatrix:
    """A row-major matrix in a file, mapped only while rows are read so that memory stays bounded."""

    path: Path
    shape: tuple[int, int]
    dtype: str = "u1"
    offset: int = 0

    def __getitem__(self, rows: Ints) -> Array:
        with self.path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self.shape, self.dtype, mapped, self.offset).take(rows, axis=0)


@dataclass(frozen=True)
class LostMatrix:
    """Stands for genotypes whose files have gone or changed since a study was stored."""

    shape: tuple[int, int]
    why: str

    def __getitem__(self, rows: Ints) -> Array:
        raise InputError(self.why)


@dataclass(frozen=True, eq=False)
class Store:
    """Hard calls, with dosages and phase where the source has them.

    Attributes
    ----------
    people
        How many people each row holds.
    calls
        uint8 (variants, bytes): 2-bit codes, see `packing`.
    dosages
        uint16 (variants, people), in steps of ``1 / DOSAGE_UNIT``.
    phase
        uint8 (variants, bytes), packed like `calls`: the count (0 or 1) of the effect allele on the
        first haplotype, or missing where the phase is unknown.
    """

    people: int
    calls: Matrix
    dosages: Matrix | None = None
    phase: Matrix | None = None

    @property
    def variants(self) -> int:
        """How many rows there are."""
        return self.calls.shape[0]

    @classmethod
    def from_values(cls, values: Array) -> "Store":
        """Hold counts or dosages of shape (variants, people) in memory. NaN or a negative is missing."""
        if values.dtype.kind != "f":
            return cls(values.shape[1], pack(np.where(values < 0, MISSING, values.astype(np.int8))))
        known = values >= 0
        nearest = np.rint(np.where(known, values, 0))
        distance = np.abs(values - nearest)
        calls = np.where(known & (distance <= HARD_CALL_DISTANCE + 1e-6), nearest, MISSING).astype(np.int8)
        if not (distance[known] > 0).any():
            return cls(values.shape[1], pack(calls))
        dosages = np.where(known, np.rint(values.astype(np.float32) * DOSAGE_UNIT), DOSAGE_MISSING)
        return cls(values.shape[1], pack(calls), dosages.astype(np.uint16))
