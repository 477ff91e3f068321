"""Trios whose missing calls depend on the genotype, as when imputed dosages are turned into calls.

A heterozygote's call is the one most often lost. Complete trios are then those in which a heterozygous
parent kept the rarer allele, so it looks under-transmitted. Relatives give this away: those of a person with
no call carry the rarer allele too often.

Children and parents lose calls alike, so all called children against all called parents is still a fair
test. Putting the mean in each gap gives that test, and the variant then counts as dosages do.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.genotypes.rows import ABSENT_BELOW, allele_frequency, as_floats

TELLING = 4.0
"""The z beyond which gaps depend on the genotype. Random ones pass it at under one variant in 10,000."""

# Row j weighs the child, father and mother to give twice what the other two say of member j.
_PREDICTS = np.array([[0, 1, 1], [2, 0, -1], [2, -1, 0]])
_VARIANCE = np.array([2, 3, 3])  # of each prediction, over that of a genotype


def fill_telling_gaps(tile: Array, children: Ints, ploidy: Ints) -> Array:
    """The tile, with trios' gaps filled where they depend on the genotype. It then holds floats.

    A trio's rows are child, father and mother, from each of `children`. On X, sons and daughters differ in
    `ploidy`, and each have their own means.
    """
    excess, variance, fills = np.zeros(tile.shape[1]), np.ones(tile.shape[1]), []
    for copies in np.unique(ploidy[children]):
        first = children[ploidy[children] == copies]
        gaps, predicted = _sum_gaps(tile, first)
        if not gaps.any():
            continue
        each = np.ones(len(tile), np.int64)
        means = np.nan_to_num([allele_frequency(tile, first + member, each) for member in range(3)])
        frequency = means[2] / 2
        excess += np.sign(0.5 - frequency) * (predicted - gaps * (_PREDICTS @ means)).sum(axis=0)
        variance += 2 * frequency * (1 - frequency) * (_VARIANCE @ gaps) + 3
        fills.append((first, means))
    if not len(lanes := np.flatnonzero(excess > TELLING * np.sqrt(variance))):
        return tile

    tile = as_floats(tile)
    for first, means in fills:
        where = np.add.outer(first, np.arange(3))[..., None], lanes
        trios = tile[where]
        # A trio with no call at all was not typed here.
        lost = np.isnan(trios) & ~np.isnan(trios).all(axis=1, keepdims=True)
        tile[where] = np.where(lost, means[:, lanes], trios)
    return tile


@njit(nogil=True, cache=True)
def _sum_gaps(tile: Array, children: Ints) -> Floats:
    """Shape (2, 3, lanes): how often each member alone has no call, and the sum of `_PREDICTS` there."""
    lanes, number = tile.shape[1], tile.dtype.type
    zero, floor = number(0), number(ABSENT_BELOW)
    totals, gaps, predicted = (
        np.zeros((2, 3, lanes)),
        np.zeros((3, lanes), number),
        np.zeros((3, lanes), number),
    )
    for start in range(0, len(children), 30):  # So few trios can be summed in a byte.
        for row in children[start : start + 30]:
            for member, (first, second) in enumerate(((1, 2), (0, 2), (0, 1))):
                own, one, other = tile[row + member], tile[row + first], tile[row + second]
                count, total = gaps[member], predicted[member]
                for lane in range(lanes):
                    x, y = one[lane], other[lane]
                    gap = ~(own[lane] > floor) & (x > floor) & (y > floor)
                    prediction = number(x + y) if member == 0 else number(x + x - y)
                    count[lane] += gap
                    total[lane] += prediction if gap else zero
        for member in range(3):
            for lane in range(lanes):
                totals[0, member, lane] += gaps[member, lane]
                totals[1, member, lane] += predicted[member, lane]
        gaps[:], predicted[:] = zero, zero
    return totals
