"""Founder haplotypes with LD, from genealogies that change along a chromosome.

Founders are numbered from 0. At any place, founder j copies one of the j before it, chosen at random. That
makes a tree with the shape of the coalescent's. A variant is a mutation in one founder, which all who copy
from it inherit. It falls on founder j with weight 1 / j, which gives the neutral spectrum: the density of a
frequency x goes as 1 / x. Along the chromosome, founder j changes whom it copies at the rate rho / j, as in
Li and Stephens' model. So near variants share most of a tree, and far ones little.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Bytes, Floats, Ints

FOUNDERS = 2000
RHO = 1.2e-4
"""The mean rate of change for a base pair."""
HOTSPOT_SPACING = 5000
"""Recombination is uneven: most of it falls in about one place in this many base pairs."""


def draw_founders(stream: np.random.Generator, positions: Ints, limits: tuple[float, float]) -> Bytes:
    """Alleles of shape (variants, `FOUNDERS`), with each variant's frequency within `limits`."""
    gaps = np.diff(positions, prepend=positions[0])
    genetic_map = np.cumsum(stream.gamma(gaps / HOTSPOT_SPACING, RHO * HOTSPOT_SPACING))
    return _mutate_trees(stream, genetic_map, limits[0] * FOUNDERS, limits[1] * FOUNDERS)


@njit(nogil=True, cache=True)
def _mutate_trees(stream: np.random.Generator, genetic_map: Floats, fewest: float, most: float) -> Bytes:
    alleles = np.zeros((len(genetic_map), FOUNDERS), np.uint8)
    copied = np.zeros(FOUNDERS, np.int64)
    next_change = np.full(FOUNDERS, -1.0)
    for variant, place in enumerate(genetic_map):
        carriers = np.ones(FOUNDERS, np.int64)
        for founder in range(FOUNDERS - 1, 0, -1):
            if next_change[founder] < place:
                copied[founder] = int(stream.random() * founder)
                next_change[founder] = place + stream.standard_exponential() * founder
            carriers[copied[founder]] += carriers[founder]
        origin = _mutated_founder(stream, carriers, fewest, most)
        row = alleles[variant]
        row[origin] = 1
        for founder in range(origin + 1, FOUNDERS):
            row[founder] = row[copied[founder]]
    return alleles


@njit(nogil=True, cache=True)
def _mutated_founder(stream: np.random.Generator, carriers: Ints, fewest: float, most: float) -> int:
    """A founder whose mutation would have `fewest` to `most` carriers, or else the nearest to that."""
    chosen, least_miss, total = 1, np.inf, 0.0
    for founder in range(1, FOUNDERS):
        miss = max(fewest - carriers[founder], carriers[founder] - most, 0.0)
        if miss < least_miss:
            least_miss, total = miss, 0.0
        if miss == least_miss:
            # Replacing the choice with this chance leaves each candidate chosen by its weight.
            total += 1 / founder
            if stream.random() * total <= 1 / founder:
                chosen = founder
    return chosen
