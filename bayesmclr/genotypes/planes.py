"""Genotypes as bit planes, on which 64 comparisons take one instruction.

A person has two planes: *homozygous*, and *other*, set where they carry the other allele. A heterozygote
has only the second, and a missing call has neither.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic

from bayesmclr.arrays import Array, Bytes, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.runtime.cluster import spread
from bayesmclr.runtime.parallel import map_blocks, split

WORDS = 16
CHUNK = 64 * WORDS
"""The variants that are transposed, and compared, at a time."""

_LOW_BITS = np.uint64(0x5555555555555555)


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The set bits of a 64-bit word, as LLVM's ``ctpop``, which it can vectorise. For use in kernels."""
    from numba import int64

    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@njit(nogil=True, cache=True)
def _trade_bits(upper: Array, lower: Array, shift: np.uint64, mask: np.uint64) -> None:
    for word in range(len(upper)):
        moved = ((upper[word] >> shift) ^ lower[word]) & mask
        lower[word] ^= moved
        upper[word] ^= moved << shift


@njit(nogil=True, cache=True)
def _copy(source: Bytes, target: Bytes) -> None:
    for byte in range(len(source)):
        target[byte] = source[byte]


@njit(nogil=True, cache=True)
def bit_planes(packed: Bytes, slots: Ints) -> Array:
    """The planes, shape (people, 2, `WORDS`), of up to `CHUNK` packed variants. The padding is missing."""
    planes = np.zeros((len(slots), 2, WORDS), np.uint64)
    tile = np.empty((64, (packed.shape[1] + 7) // 8), np.uint64)
    for word in range((len(packed) + 63) // 64):
        for row in range(64):
            if 64 * word + row < len(packed):
                _copy(packed[64 * word + row], tile[row].view(np.uint8))
            else:
                tile[row] = _LOW_BITS
        # Each column of the tile is a 64 x 64 matrix of bits: transpose it by trading ever smaller corners.
        step, mask = 32, np.uint64(0xFFFFFFFF)
        while step:
            for row in range(64):
                if not row & step:
                    _trade_bits(tile[row], tile[row + step], np.uint64(step), mask)
            step >>= 1
            mask ^= mask << np.uint64(step)
        for person, slot in enumerate(slots):
            low, high = tile[2 * (slot & 31), slot >> 5], tile[2 * (slot & 31) + 1, slot >> 5]
            planes[person, 0, word] = ~(low ^ high)
            planes[person, 1, word] = high
    return planes


def read_planes(genotypes: Genotypes, variants: Ints, threads: int | None) -> Array:
    """Everyone's planes at `variants`, in that order: shape (chunks, people, 2, `WORDS`)."""
    chunks = split(variants, CHUNK)
    planes = np.empty((len(chunks), genotypes.shape[1], 2, WORDS), np.uint64)

    def read(chunk: int) -> None:
        planes[chunk] = bit_planes(genotypes.raw_packed(chunks[chunk]), genotypes.slots)

    list(map_blocks(read, range(len(chunks)), threads=threads, label="Reading variants"))
    return planes


@njit(nogil=True, cache=True)
def count_by_person(planes: Array) -> Ints:
    """Each person's calls and heterozygous calls in one chunk: shape (2, people)."""
    counts = np.empty((2, len(planes)), np.int64)
    for person in range(len(planes)):
        called = heterozygous = 0
        for word in range(WORDS):
            called += popcount(planes[person, 0, word] | planes[person, 1, word])
            heterozygous += popcount(planes[person, 1, word] & ~planes[person, 0, word])
        counts[0, person], counts[1, person] = called, heterozygous
    return counts


@njit(nogil=True, cache=True)
def _count_by_variant(packed: Bytes, masks: Array, spans: Ints) -> Ints:
    counts = np.empty((len(packed), len(masks), 3), np.int32)
    row = np.zeros(masks.shape[1], np.uint64)
    for variant in range(len(packed)):
        _copy(packed[variant], row.view(np.uint8))
        for group in range(len(masks)):
            start, stop, size = spans[group]
            codes, members = row[start:stop], masks[group, start:stop]
            lows = highs = both = 0
            for word in range(len(codes)):
                low, high = codes[word] & members[word], codes[word] >> np.uint64(1) & members[word]
                lows += popcount(low)
                highs += popcount(high)
                both += popcount(low & high)
            counts[variant, group, 0] = both
            counts[variant, group, 1] = highs - both
            counts[variant, group, 2] = size - lows - highs + both
    return counts


class GenotypeCounter:
    """Counts, at each variant, the people of each group who have 0, 1 and 2 copies.

    `groups` gives each person's group, from 0 to `count` - 1.
    """

    def __init__(self, genotypes: Genotypes, groups: Ints, count: int) -> None:
        stored = genotypes.raw_packed(np.arange(0)).shape[1]
        self.masks = np.zeros((count, -(-stored // 8)), np.uint64)
        words, places = np.divmod(genotypes.slots, 32)
        np.bitwise_or.at(self.masks, (groups, words), np.uint64(1) << (2 * places).astype(np.uint64))
        # A group is often one source, so only the words between its first and last member are read.
        self.spans = np.zeros((count, 3), np.int64)
        for group in np.unique(groups):
            held = words[groups == group]
            self.spans[group] = held.min(), held.max() + 1, len(held)

    def __call__(self, packed: Bytes) -> Ints:
        """The counts, shape (variants, groups, 3), in a block from `Genotypes.raw_packed`."""
        return _count_by_variant(packed, self.masks, self.spans)


def count_in_groups(genotypes: Genotypes, variants: Ints, groups: Ints, threads: int | None) -> Ints:
    """How many people of each group have 0, 1 and 2 copies: shape (variants, groups, 3)."""
    counter = GenotypeCounter(genotypes, groups, groups.max(initial=0) + 1)

    def count(block: Ints) -> Ints:
        return counter(genotypes.raw_packed(block))

    blocks = genotypes.blocks(variants)
    return np.concatenate([*spread(count, blocks, threads=threads, label="Counting alleles")])


def count_genotypes(genotypes: Genotypes, variants: Ints, threads: int | None) -> Ints:
    """How many people have 0, 1 and 2 copies at each of `variants`: shape (variants, 3)."""
    return count_in_groups(genotypes, variants, np.zeros(genotypes.shape[1], int), threads)[:, 0]
