"""Passes over the genotypes that count calls, by variant and by person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.planes import CHUNK, GenotypeCounter, bit_planes, count_by_person
from bayesmclr.kinship.king import ratio
from bayesmclr.qc.mendel import Trios
from bayesmclr.runtime.cluster import spread
from bayesmclr.runtime.parallel import split

_DOSAGE_CELLS = 2**22
_PLOIDY = {"autosome": (2, 2, 2), "X": (2, 1, 2), "Y": (0, 1, 0), "MT": (1, 1, 1)}


def inheritance(cohort: Cohort) -> dict[str, Ints]:
    """The variants by how they are inherited: ``autosome`` (with ``XY``), ``X``, ``Y`` and ``MT``."""
    chromosome = cohort.variants["chromosome"]
    kinds = chromosome.where(chromosome.isin(list(_PLOIDY)), "autosome")
    return {kind: rows for kind in _PLOIDY if len(rows := np.flatnonzero(kinds == kind))}


def ploidy(cohort: Cohort, kind: str) -> Ints:
    """Each person's copies of this `kind` of chromosome. Unknown sex counts as two X and no Y."""
    unknown, male, female = _PLOIDY[kind]
    sex = cohort.samples["sex"].to_numpy()
    return np.select([sex == MALE, sex == FEMALE], [male, female], unknown)


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts at some variants, within groups of people.

    Attributes
    ----------
    groups
        A row for each group: what its members share, their ``ploidy``, and their number, ``people``.
    genotypes
        Shape (variants, groups, 3): hard calls of 0, 1 and 2 copies.
    called, copies
        Shape (variants, groups): people with a usable call or dosage, and their effect alleles.
        A heterozygous call in a haploid person is not usable.
    mendel
        Shape (variants, sets of trios, 2): trios with a Mendel error, and trios called in full.
    """

    groups: pd.DataFrame
    genotypes: Ints
    called: Array
    copies: Floats
    mendel: Ints

    def calls(self, members: pd.Series | bool, usable: Bools | None = None) -> tuple[Array, Array]:
        """The calls at each variant in the chosen groups, and the calls that there could be.

        Only the groups that are `usable` at a variant count: shape (variants, groups).
        """
        chosen = (members & (self.groups["ploidy"] > 0)).to_numpy()
        called, people = self.called[:, chosen], self.groups["people"].to_numpy()[chosen]
        if usable is None or (counts := usable[:, chosen]).all():
            return called.sum(axis=1), np.full(len(called), people.sum())
        return (called * counts).sum(axis=1), counts @ people

    def minor_alleles(self, members: pd.Series | bool, usable: Bools) -> tuple[Floats, Floats]:
        """The frequency and the count of the rarer allele in the chosen groups, where they are `usable`."""
        chosen = np.asarray(members) & usable
        alleles = (self.called * chosen) @ self.groups["ploidy"].to_numpy()
        copies = (self.copies * chosen).sum(axis=1, dtype=float)
        minor = np.minimum(copies, alleles - copies)
        return ratio(minor, alleles), minor


def tally_variants(
    genotypes: Genotypes, variants: Ints, people: pd.DataFrame, trios: Sequence[Trios], threads: int | None
) -> Tally:
    """Count `variants` in one pass. People with equal rows in `people`, which has ``ploidy``, are a group."""
    grouped = people.groupby(list(people))
    groups, group = grouped.size().reset_index(name="people"), grouped.ngroup().to_numpy()
    counter = GenotypeCounter(genotypes, group, len(groups))
    sets = groups["ploidy"].to_numpy(np.int32)

    def count(block: Ints) -> tuple[Array, ...]:
        packed = genotypes.raw_packed(block)
        counts = counter(packed)
        if genotypes.has_dosages:
            called, doses = _sum_dosages(genotypes, block, group, len(groups))
        else:
            called, doses = counts.sum(axis=2, dtype=np.int32), counts[..., 1] + 2 * counts[..., 2]
        unusable = counts[..., 1] * (sets == 1)
        mendel = np.zeros((len(block), len(trios), 2), np.int32)
        for number, some in enumerate(trios):
            mendel[:, number] = some.by_variant(packed)
        return counts, called - unusable, ((doses - unusable) * (sets / 2)).astype(np.float32), mendel

    blocks = spread(count, split(variants, CHUNK), threads=threads, label="Checking variants")
    return Tally(groups, *(np.concatenate(pieces) for pieces in zip(*blocks, strict=True)))


def _sum_dosages(genotypes: Genotypes, variants: Ints, group: Ints, groups: int) -> tuple[Array, Array]:
    order = np.argsort(group, kind="stable")
    starts, by_group = np.searchsorted(group[order], np.arange(groups)), genotypes.take_people(order)
    called, sums = [], []
    for block in genotypes.blocks(variants, cells=_DOSAGE_CELLS):
        dosages = by_group.dosages(block)
        called.append(np.add.reduceat(dosages >= 0, starts, axis=1, dtype=np.int32))
        sums.append(np.add.reduceat(np.fmax(dosages, 0), starts, axis=1, dtype=float))
    return np.concatenate(called), np.concatenate(sums)


def calls_by_person(genotypes: Genotypes, variants: Ints, threads: int | None) -> Ints:
    """The number of `variants` at which each person has a call or a dosage."""

    def count_calls(block: Ints) -> Ints:
        return count_by_person(bit_planes(genotypes.raw_packed(block), genotypes.slots))[0]

    def count_dosages(block: Ints) -> Ints:
        return (genotypes.raw_dosages(block) >= 0).sum(axis=0)[genotypes.slots]

    if genotypes.has_dosages:
        count, blocks = count_dosages, genotypes.blocks(variants, cells=_DOSAGE_CELLS)
    else:
        count, blocks = count_calls, split(variants, CHUNK)
    counts = spread(count, blocks, threads=threads, label="Checking people")
    return sum(counts, np.zeros(genotypes.shape[1], int))
