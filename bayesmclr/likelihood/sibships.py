"""Sibships with a parent missing: the reconstruction-combined test of Knapp (1999).

A missing parent is known only when the children's genotypes prove it. Treating that parent as observed
would bias the test, so the affected children's allele total is referred to its distribution given the
proof. Where there is no proof, it is referred to the permutations of the sibship's genotypes.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from math import comb

import numpy as np
from numpy.polynomial.polynomial import polypow

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.rows import missing_code


@dataclass(frozen=True, eq=False)
class Sibship:
    """Full siblings and their one genotyped parent (or -1), as positions in the cohort."""

    affected: Ints
    others: Ints
    parent: int

    @property
    def rows(self) -> int:
        """The observed allele total, then one row for each possible total."""
        return 2 * len(self.affected) + 2


def incomplete_sibships(cohort: Cohort, busy: Ints) -> list[Sibship]:
    """Sibships of two or more with an affected child and no trio, outside the families of `busy` people."""
    family = cohort.roles["family"].to_numpy()
    father, mother = cohort.parents
    samples = cohort.samples.reset_index(drop=True)
    eligible = ~np.isin(family, family[busy]) & (np.minimum(father, mother) < 0)
    children = samples[eligible & (samples["father"] != "") & (samples["mother"] != "")]
    sibships = []
    for _, siblings in children.groupby(["FID", "father", "mother"]):
        people, affected = siblings.index.to_numpy(), (siblings["status"] == 1).to_numpy()
        if len(people) > 1 and affected.any():
            sibships.append(
                Sibship(people[affected], people[~affected], max(father[people[0]], mother[people[0]]))
            )
    return sibships


@cache
def total_distribution(parent: int, counts: tuple[int, int, int], affected: int) -> Floats:
    """The null distribution of the affected children's allele total, from 0 to ``2 * affected``.

    `parent` is the known parent's genotype, or negative. `counts` are the children with 0, 1 and 2 copies.
    """
    size = sum(counts)
    probability = np.zeros(2 * affected + 1)
    if parent in (0, 2) and counts[2 - parent]:  # a Mendel error
        return probability
    proof = (parent, 1) if parent in (0, 2) else (0, 2)
    if not all(counts[genotype] for genotype in proof):
        for taken in product(*(range(count + 1) for count in counts)):
            if sum(taken) == affected:
                probability[taken[1] + 2 * taken[2]] += np.prod([*map(comb, counts, taken)])
        return probability / probability.sum()
    child = {0: [0.5, 0.5, 0.0], 2: [0.0, 0.5, 0.5]}.get(parent, [0.25, 0.5, 0.25])
    for barred in ([], [proof[0]], [proof[1]], list(proof)):  # inclusion and exclusion
        allowed = np.array(child)
        allowed[barred] = 0
        totals = polypow(allowed, affected, maxpower=None) * allowed.sum() ** (size - affected)
        probability[: len(totals)] += (-1) ** len(barred) * totals
    return probability / probability.sum()


def fill_sibship(sibship: Sibship, calls: Ints, values: Array, offsets: Floats) -> None:
    """Write a sibship's rows of a tile. `calls` has shape (variants, people)."""
    affected = calls[:, sibship.affected]
    children = np.hstack([affected, calls[:, sibship.others]])
    parent = calls[:, sibship.parent] if sibship.parent >= 0 else np.full(len(calls), -1)
    observed = np.maximum(affected, 0).sum(axis=1)
    facts = np.column_stack(
        [parent, *((children == copies).sum(axis=1) for copies in range(3)), (affected >= 0).sum(axis=1)]
    )
    kinds, kind = np.unique(facts, axis=0, return_inverse=True)
    table = np.zeros((sibship.rows - 1, len(kinds)))
    for column, (known, *counts, called) in enumerate(kinds.tolist()):
        if called:
            table[: 2 * called + 1, column] = total_distribution(known, tuple(counts), called)
    lanes = np.arange(len(calls))
    probability = np.vstack([table[observed, kind], table[:, kind]])
    probability[observed + 1, lanes] = 0
    totals = np.vstack([observed, np.broadcast_to(np.arange(len(table))[:, None], (len(table), len(calls)))])
    values[:] = np.where(probability > 0, totals, missing_code(values))
    offsets[:] = np.log(np.where(probability > 0, probability, 1))
