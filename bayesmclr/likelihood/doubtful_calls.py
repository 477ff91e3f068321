"""Variants whose hard calls would bias transmissions, as when they were made from imputed dosages.

A heterozygote's call is the one most often lost or wrong. The trios that are complete and consistent are then
those in which a heterozygous parent kept the rarer allele, so it looks under-transmitted.

Children and parents are miscalled alike, so all children against all parents is still a fair test. To get it,
each gap is filled with the mean, no trio is dropped, and the calls count as dosages do.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.genotypes.rows import ABSENT_BELOW, allele_frequency, as_floats
from bayesmclr.likelihood.tiles import is_mendel_error

TELLING, TELLING_WITH_ERRORS = 4.0, 1.5
"""The z beyond which gaps depend on the genotype. It takes less where there is a Mendel error too."""
FEWEST_GAPS, GAPPED_SHARE = 15, 0.25
"""Fewer gaps are left alone. With gaps in this share of the trios, no other sign is needed."""
SAMPLE, WARY_AFTER = 1024, 4
"""Weaker signs count once that many of a sample of this size are plainly doubtful."""
MANY_COPIES = 6
"""The net copies of an allele in Mendel errors that are more than a few stray miscalls."""

# Row j weighs the child, father and mother to give twice what the other two say of member j.
_PREDICTS = np.array([[0, 1, 1], [2, 0, -1], [2, -1, 0]])
_VARIANCE = np.array([2, 3, 3])  # of each prediction, over that of a genotype


@dataclass(frozen=True, eq=False)
class Mender:
    """Finds and mends the doubtful variants of some trios.

    Attributes
    ----------
    groups
        The first row of each trio, whose rows are child, father and mother. On X, sons and daughters are
        apart.
    ploidy
        Each group's children's.
    siblings
        The mean number of trios that share a trio's parents, and so repeat its evidence.
    wary
        Many of the study's variants are plainly doubtful, so weaker signs count too.
    """

    groups: list[Ints]
    ploidy: Ints
    siblings: float
    wary: bool = False

    @classmethod
    def of(cls, children: Ints, ploidy: Ints, mothers: Ints, sample: Iterable[Array]) -> "Mender":
        """For the trios that start at the rows `children`, given a `sample` of tiles along the genome."""
        kinds = np.unique(ploidy)
        siblings = float(np.mean(np.bincount(mothers)[mothers]))
        plain = cls([children[ploidy == copies] for copies in kinds], kinds, siblings)
        signs = [plain._signs(tile) for tile in sample]
        return replace(
            plain, wary=sum(int((each.telling | each.shifted).sum()) for each in signs) >= WARY_AFTER
        )

    def __call__(self, tile: Array) -> tuple[Array, Bools]:
        """The tile with its trios' gaps filled at the doubtful variants, and which those are.

        If any variant is doubtful, the tile comes back as floats.
        """
        signs = self._signs(tile)
        doubtful, means = signs.telling | (self.wary & (signs.shifted | signs.suggestive)), signs.means
        if not doubtful.any():
            return tile, doubtful
        tile, lanes = as_floats(tile), np.flatnonzero(doubtful)
        for rows, ploidy, mean in zip(self.groups, self.ploidy, means, strict=True):
            # Children and parents must share one frequency, or its error would count as transmission.
            copies = np.array([2, 2, 2] if ploidy == 2 else [1, 0, 2])
            expected = np.outer(copies, mean[:, lanes].sum(axis=0) / copies.sum())
            where = np.add.outer(rows, np.arange(3))[..., None], lanes
            trios = tile[where]
            # A trio with no call at all was not typed here.
            lost = np.isnan(trios) & ~np.isnan(trios).all(axis=1, keepdims=True)
            tile[where] = np.where(lost, expected, trios)
        return tile, doubtful

    def _signs(self, tile: Array) -> "_Signs":
        """Whether gaps or Mendel errors could bias the score."""
        flaws = np.array([_sum_flaws(tile, rows) for rows in self.groups])
        gaps, predicted = flaws[:, :3], flaws[:, 3:6]
        errors, twice_excess = flaws[:, 6:].sum(axis=0)
        count = gaps.sum(axis=(0, 1))
        if count.max() < FEWEST_GAPS and np.abs(twice_excess).max() / 2 < MANY_COPIES:
            none = np.zeros(tile.shape[1], bool)
            return _Signs(none, none, none, flaws)
        each, trios = np.ones(len(tile), np.int64), sum(map(len, self.groups))
        means = np.nan_to_num(
            [[allele_frequency(tile, rows + j, each) for j in range(3)] for rows in self.groups]
        )
        frequency = means[:, 2].mean(axis=0) / 2
        variance = 2 * frequency * (1 - frequency)

        # The relatives of a person with no call carry the rarer allele too often.
        surplus = np.sign(0.5 - frequency) * (predicted - gaps * (_PREDICTS @ means)).sum(axis=(0, 1))
        by_chance = variance * (_VARIANCE @ gaps).sum(axis=0) + 4  # The 4 is for a rare allele's skew.
        z = surplus / np.sqrt(self.siblings * by_chance)
        suggestive = ((errors > 0) & (z > TELLING_WITH_ERRORS)) | (count >= GAPPED_SHARE * trios)

        score_deviation = np.sqrt(trios * variance / 2)
        shifted = np.abs(twice_excess) / 2 >= np.maximum(self.siblings * MANY_COPIES, score_deviation / 4)
        enough = count >= FEWEST_GAPS
        return _Signs(enough & (z > TELLING), shifted, enough & suggestive, means)


class _Signs(NamedTuple):
    """Where gaps plainly depend on the genotype, where Mendel errors shift the score, and where gaps may."""

    telling: Bools
    shifted: Bools
    suggestive: Bools
    means: Floats


@njit(nogil=True, cache=True)
def _sum_flaws(tile: Array, children: Ints) -> Floats:
    """Eight sums over the trios, in each lane.

    The first three count where each member alone has no call, and the next three sum `_PREDICTS` there. The
    last two count Mendel errors, and sum twice their child less mid-parent.
    """
    lanes, number = tile.shape[1], tile.dtype.type
    zero, floor = number(0), number(ABSENT_BELOW)
    totals, sums = np.zeros((8, lanes)), np.zeros((8, lanes), number)
    errors, excess = sums[6], sums[7]
    for start in range(0, len(children), 30):  # So few trios can be summed in a byte.
        for row in children[start : start + 30]:
            whole = True
            for lane in range(lanes):
                child, father, mother = tile[row, lane], tile[row + 1, lane], tile[row + 2, lane]
                complete = (child > floor) & (father > floor) & (mother > floor)
                error = complete & is_mendel_error(child, father, mother, number)
                errors[lane] += error
                excess[lane] += number(child + child - father - mother) if error else zero
                whole &= complete
            if whole:
                continue
            for member, (first, second) in enumerate(((1, 2), (0, 2), (0, 1))):
                own, one, other = tile[row + member], tile[row + first], tile[row + second]
                gaps, predicted = sums[member], sums[3 + member]
                for lane in range(lanes):
                    x, y = one[lane], other[lane]
                    gap = ~(own[lane] > floor) & (x > floor) & (y > floor)
                    prediction = number(x + y) if member == 0 else number(x + x - y)
                    gaps[lane] += gap
                    predicted[lane] += prediction if gap else zero
        for part in range(8):
            for lane in range(lanes):
                totals[part, lane] += sums[part, lane]
                sums[part, lane] = zero
    return totals
