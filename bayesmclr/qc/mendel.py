"""Counting Mendel errors, by trio and by variant."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bools, Bytes, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.planes import CHUNK, WORDS, bit_planes, popcount


@njit(nogil=True, cache=True)
def _mark(counts: Ints, start: int, bits: np.uint64) -> None:
    while bits:
        rest = bits & (bits - np.uint64(1))
        counts[start + popcount((bits ^ rest) - np.uint64(1))] += 1
        bits = rest


@njit(nogil=True, cache=True)
def _count_errors(planes: Array, members: Ints, haploid: Bools, variants: int) -> tuple[Ints, Ints]:
    """Errors and complete calls in one chunk: shape (2, trios), and shape (2, `variants`)."""
    by_trio, by_variant = np.zeros((2, len(members)), np.int32), np.zeros((2, CHUNK), np.int32)
    errors, gaps = by_variant[0], by_variant[1]
    for trio in range(len(members)):
        child, father, mother = planes[members[trio, 0]], planes[members[trio, 1]], planes[members[trio, 2]]
        for word in range(min(WORDS, (variants + 63) // 64)):
            complete = ~np.uint64(0)
            for place in range(3):
                person = planes[members[trio, place]]
                complete &= person[0, word] if haploid[trio, place] else person[0, word] | person[1, word]
            against_father = father[0, word] & (father[1, word] ^ child[1, word])
            against_mother = mother[0, word] & (mother[1, word] ^ child[1, word])
            parents_alike = father[0, word] & mother[0, word] & ~(father[1, word] ^ mother[1, word])
            homozygous = child[0, word]
            wrong = complete & (homozygous & (against_father | against_mother) | ~homozygous & parents_alike)
            by_trio[0, trio] += popcount(wrong)
            by_trio[1, trio] += popcount(complete)
            _mark(errors, 64 * word, wrong)
            _mark(gaps, 64 * word, ~complete)
    for variant in range(variants):
        gaps[variant] = len(members) - gaps[variant]
    return by_trio, by_variant[:, :variants]


@dataclass(frozen=True, eq=False)
class Trios:
    """Every child with both parents genotyped, affected or not, on one kind of chromosome.

    Attributes
    ----------
    members
        Shape (trios, 3): the positions of child, father and mother. Where only one parent passes the
        chromosome on, that parent is in both columns.
    haploid
        Shape (trios, 3): who has a single copy.
    slots
        Shape (trios, 3): their columns in the stored genotypes.
    """

    members: Ints
    haploid: Bools
    slots: Ints

    @classmethod
    def of(cls, cohort: Cohort, kind: str, ploidy: Ints) -> "Trios":
        """The trios that can be checked on an ``autosome``, ``X``, ``Y`` or ``MT``, given each `ploidy`."""
        father, mother = cohort.parents
        sex = cohort.samples["sex"].to_numpy()
        usable = (father >= 0) & (mother >= 0)
        if kind == "X":
            usable &= (sex != 0) & (sex[mother] != MALE) & (sex[father] != FEMALE)
            father = np.where(sex == MALE, mother, father)
        elif kind == "Y":
            usable &= (sex == MALE) & (sex[father] == MALE)
            mother = father
        elif kind == "MT":
            father = mother
        members = np.column_stack([np.arange(len(sex)), father, mother])[usable]
        return cls(members, ploidy[members] == 1, cohort.genotypes.slots[members])

    def __len__(self) -> int:
        return len(self.members)

    def take(self, chosen: Bools) -> "Trios":
        """Some of the trios."""
        return Trios(self.members[chosen], self.haploid[chosen], self.slots[chosen])

    def by_variant(self, packed: Bytes) -> Ints:
        """Errors and complete trios, shape (variants, 2), in one chunk from `Genotypes.raw_packed`."""
        places = np.arange(self.slots.size).reshape(-1, 3)
        return _count_errors(bit_planes(packed, self.slots.ravel()), places, self.haploid, len(packed))[1].T

    def by_trio(self, planes: Array) -> Ints:
        """Errors and complete variants, shape (2, trios), in the planes of the whole cohort."""
        counts = (_count_errors(chunk, self.members, self.haploid, CHUNK)[0] for chunk in planes)
        return sum(counts, np.zeros((2, len(self)), int))
