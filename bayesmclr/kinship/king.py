"""The KING-robust estimator of kinship (Manichaikul et al. 2010), and a fast search over all pairs.

The search bets against each pair. At a variant called in both people let ``t`` be 4 for opposite
homozygotes, ``4 * cutoff - 2`` for two heterozygotes, ``2 * cutoff`` for one, and otherwise 0. A pair above
the cutoff has a negative mean ``t``. For variants drawn at random without replacement, the product of
``1 + stake * t`` then has an expectation of at most 1 (Maclaurin's inequality), so it passes ``1 / alpha``
with probability at most ``alpha`` (Markov's), whatever the LD, ancestry or missing calls. For unrelated
people it grows exponentially, and they are set aside after two or three thousand variants.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.errors import InputError
from bayesmclr.genotypes.planes import CHUNK, WORDS, count_by_person, popcount
from bayesmclr.runtime.parallel import map_blocks

MISS_PROBABILITY = 1e-5
"""A bound on the chance that the search misses a given pair that is above the cutoff."""
MAX_PAIRS = 20_000_000
_TILE, _STRIP = 256, 16 * 256


def ratio(part: Array, whole: Array | float) -> Floats:
    """`part / whole`, or NaN where `whole` is 0."""
    return part / np.where(whole, whole, np.nan)


@njit(nogil=True, cache=True)
def _compare(planes: Array, pairs: Ints) -> Ints:
    counts = np.empty((5, len(pairs)), np.int64)
    for pair in range(len(pairs)):
        shared = both = opposite = first = second = 0
        for chunk in range(len(planes)):
            left, right = planes[chunk, pairs[pair, 0]], planes[chunk, pairs[pair, 1]]
            for word in range(WORDS):
                called = (left[0, word] | left[1, word]) & (right[0, word] | right[1, word])
                shared += popcount(called)
                first += popcount(called & ~left[0, word])
                second += popcount(called & ~right[0, word])
                both += popcount(called & ~(left[0, word] | right[0, word]))
                opposite += popcount(left[0, word] & right[0, word] & (left[1, word] ^ right[1, word]))
        counts[0, pair], counts[1, pair], counts[2, pair] = shared, both, opposite
        counts[3, pair], counts[4, pair] = min(first, second), first + second
    return counts


@njit(nogil=True, cache=True)
def _survivors(planes: Array, start: int, later: int, credit: Floats, gains: Floats, target: float) -> Ints:
    """The pairs that the bet cannot set aside, of the tile of people at `start` with the strip at `later`."""
    chunks, people = planes.shape[:2]
    words = planes.reshape(chunks, people, 2 * WORDS)
    alive, wealth = np.empty(_TILE, np.uint32), np.empty(_TILE)
    gain, loss = gains
    found = []
    for two in range(later, min(later + _STRIP, people)):
        count = min(_TILE, two - start)
        for place in range(count):
            alive[place], wealth[place] = start + place, 0.0
        for chunk in range(chunks - 1):
            block, credits, kept = words[chunk], credit[chunk], 0
            right = block[two]
            for place in range(count):
                one = alive[np.uint32(place)]
                left = block[one]
                both = opposite = 0
                # A length unknown to the compiler keeps this a loop, which it vectorises.
                for word in range(len(left) // 2):
                    other = np.uint64(word + WORDS)
                    opposite += popcount(left[word] & right[word] & (left[other] ^ right[other]))
                    both += popcount(left[other] & right[other] & ~(left[word] | right[word]))
                total = wealth[np.uint32(place)] + gain * opposite + loss * both + credits[one] + credits[two]
                alive[np.uint32(kept)], wealth[np.uint32(kept)] = one, total
                kept += total < target
            count = kept
            if not count:
                break
        for place in range(count):
            found.append(np.int64(alive[place]))
            found.append(np.int64(two))
    return np.array(found).reshape(-1, 2)


class Comparison:
    """Counts for each of some pairs of people, over the variants called in both.

    Attributes
    ----------
    shared, both_heterozygous, opposite
        Variants in all; those where both are heterozygous; those where they are opposite homozygotes.
    fewer_heterozygous, all_heterozygous
        The smaller, and the sum, of the two people's counts of heterozygous calls.
    """

    def __init__(self, planes: Array, pairs: Ints) -> None:
        counts = _compare(planes, np.ascontiguousarray(pairs, dtype=np.int64))
        self.shared, self.both_heterozygous, self.opposite = counts[:3]
        self.fewer_heterozygous, self.all_heterozygous = counts[3:]

    @property
    def kinship(self) -> Floats:
        """KING-robust kinship as PLINK 2 has it; NaN if one of the two has no heterozygous call."""
        distance = 4 * self.opposite + self.all_heterozygous - 2 * self.both_heterozygous
        return 0.5 - ratio(distance, 4 * self.fewer_heterozygous)


def related_pairs(planes: Array, cutoff: float, threads: int | None) -> Ints:
    """The pairs of people, shape (pairs, 2) in ascending order, whose kinship is above `cutoff`.

    The variants of `planes` must be in random order.
    """
    chunks, people = planes.shape[:2]
    called, heterozygous = np.stack([count_by_person(chunk) for chunk in planes], axis=1)
    stake = _stake(planes, cutoff)
    gain, loss, single = np.log1p(stake * np.array([4, 4 * cutoff - 2, 2 * cutoff]))
    # Variants with one heterozygote are not counted but bounded: a missing call hides at most one.
    credit = single * (heterozygous - (CHUNK - called))
    gains = np.array([gain, loss - 2 * single])
    target = np.log(chunks / MISS_PROBABILITY)

    def search(corner: tuple[int, int]) -> Ints:
        pairs = _survivors(planes, *corner, credit, gains, target)
        return pairs[Comparison(planes, pairs).kinship > cutoff]

    corners = [(start, later) for start in range(0, people, _TILE) for later in range(start, people, _STRIP)]
    found, total = [], 0
    for pairs in map_blocks(search, corners, threads=threads, label="Finding relatives"):
        found.append(pairs)
        if (total := total + len(pairs)) > MAX_PAIRS:
            raise InputError(
                f"More than {MAX_PAIRS:,} pairs of people have a kinship above {cutoff:.3g}. "
                "Raise the kinship threshold, or give variants from across the genome."
            )
    pairs = np.concatenate(found)
    return pairs[np.lexsort(pairs.T[::-1])]


def _stake(planes: Array, cutoff: float) -> float:
    """The stake that grows fastest against unrelated people. Any stake keeps the bound on misses."""
    people = planes.shape[1]
    first = np.linspace(0, people - 1, 64).astype(int)
    sample = Comparison(planes, np.column_stack([first, (first + people // 2) % people]))
    shared = max(sample.shared.sum(), 1)
    mean = 2 * cutoff * sample.all_heterozygous.sum() / shared
    # Unrelated people of one population are opposite homozygotes half as often as both are heterozygous.
    mean_square = (8 + (4 * cutoff - 2) ** 2) * max(sample.both_heterozygous.sum(), 1) / shared
    return min(1.15 * mean / mean_square, 0.3)
