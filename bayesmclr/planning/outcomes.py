"""Everything that one matched set can show, listed exactly."""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np
from scipy.special import logit, softmax

from bayesmclr.arrays import Floats, Ints
from bayesmclr.planning.designs import Shape

TILTS = np.outer([1, -1], np.geomspace(1e-4, 8, 56))
"""Shape (tails, tilts): where the cumulant function is tabulated."""
MOST_OUTCOMES = 6000


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A row for each multiset of genotypes; a column for each number of effect alleles in the affected.

    Attributes
    ----------
    null
        The chance of each column given the row, if the variant has no effect.
    score
        The number of effect alleles in the affected, less its null mean in the row; 0 if impossible.
    log_ways, alleles
        For each row: the log count of allele sequences that give it, and its effect alleles.
    cumulants
        Shape (3, tails, tilts, rows): the score's null cumulant function and two derivatives, at `TILTS`.
    """

    null: Floats
    score: Floats
    log_ways: Floats
    alleles: Ints
    cumulants: Floats

    def chances(self, frequency: float, beta: float) -> Floats:
        """Each cell's chance in Hardy-Weinberg equilibrium, with the affected's odds raised by exp(beta)."""
        tilted = self.null * np.exp(beta * np.arange(self.null.shape[1]))
        chances = softmax(self.log_ways + logit(frequency) * self.alleles)[:, None] * tilted
        return chances / chances.sum()

    def cumulant(self, tilt: float) -> Floats:
        """Each row's cumulant function at `tilt`."""
        return np.log((self.null * np.exp(tilt * self.score)).sum(axis=1))


def listable(shape: Shape) -> Shape:
    """`shape`, or else the largest one with few enough outcomes that comes near its proportions."""
    few, many = sorted(shape[:2])
    scaled = [(size, round(size * many / few)) for size in range(min(few, 12), 0, -1)]
    for sizes in [*scaled, (1, 61)]:
        if comb(sizes[0] + 2, 2) * comb(sizes[1] + 2, 2) <= MOST_OUTCOMES:
            break
    affected, unaffected = sorted(sizes, reverse=shape.affected > shape.unaffected)
    return Shape(affected, unaffected, shape.ploidy)


@lru_cache(maxsize=256)
def outcomes(shape: Shape) -> Outcomes:
    """The outcomes of a `listable` shape."""
    affected, unaffected = (_genotype_counts(people, shape.ploidy) for people in shape[:2])
    counts = (affected[:, None, :2] + unaffected[None, :, :2]).reshape(-1, 2).astype(int)
    pooled, row = np.unique(counts, axis=0, return_inverse=True)
    column = np.repeat(affected[:, :2] @ [1, 2], len(unaffected)).astype(int)
    most = shape.ploidy * shape.affected
    carried = np.arange(most + 1) - most / 2  # Centred, so that the steepest tilts do not overflow.
    ways = np.zeros((len(pooled), len(carried)))
    np.add.at(ways, (row, column), np.outer(affected[:, 2], unaffected[:, 2]).ravel())
    null = ways / ways.sum(axis=1, keepdims=True)
    mean = null @ carried
    mass, first, second = (np.exp(TILTS[..., None] * carried) * carried**k @ null.T for k in range(3))
    cumulants = (
        np.log(mass) - TILTS[..., None] * mean,
        first / mass - mean,
        second / mass - (first / mass) ** 2,
    )
    return Outcomes(
        null,
        (carried - mean[:, None]) * (null > 0),
        np.log(ways.sum(axis=1)),
        pooled @ [1, 2],
        np.array(cumulants),
    )


def _genotype_counts(people: int, ploidy: int) -> Floats:
    """Rows of: people with one copy, people with two, and the allele sequences that give those."""
    rows = [
        (ones, twos, comb(people, twos) * comb(people - twos, ones) * ploidy**ones)
        for twos in range(people + 1 if ploidy == 2 else 1)
        for ones in range(people - twos + 1)
    ]
    return np.array(rows, float)
