"""PLINK's 2-bit codes: four people a byte, lowest bits first.

Code 0 is two copies of the effect allele, 1 is a missing call, 2 is one copy and 3 is none.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bytes, Ints

MISSING = -127
"""A missing call in an integer array. In a floating-point array it is NaN."""

ALL_MISSING = 0b01010101

_CODES = (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3
_FOUR_CALLS = np.array([2, MISSING, 1, 0], dtype=np.int8)[_CODES].view(np.uint32).ravel()


def byte_width(people: int) -> int:
    """The bytes that one variant takes."""
    return -(-people // 4)


@njit(nogil=True, cache=True)
def _look_up(packed: Bytes, table: Array) -> Array:
    words = np.empty(packed.shape, table.dtype)
    for variant in range(packed.shape[0]):
        for byte in range(packed.shape[1]):
            words[variant, byte] = table[packed[variant, byte]]
    return words


def unpack(packed: Bytes) -> Ints:
    """Allele counts, int8 of shape (variants, 4 * bytes), padding included."""
    return _look_up(packed, _FOUR_CALLS).view(np.int8)


def pack(calls: Ints) -> Bytes:
    """Pack allele counts of shape (variants, people). Any negative count is a missing call."""
    variants, people = calls.shape
    counts = np.full((variants, 4 * byte_width(people)), MISSING, np.int8)
    counts[:, :people] = calls
    counts |= -(counts < 0).view(np.int8)  # Whatever is missing now ends in the bits 11.
    words = counts.view("<u4")
    words &= 0x03030303
    words *= 0x01041040  # gathers the four counts in the top byte
    words >>= 24
    fours: Array = words.astype(np.uint8)
    return ~(fours ^ (fours >> 1 & 0b01010101))


def swap_alleles(packed: Bytes) -> Bytes:
    """The same calls, counting the other allele: codes 0 and 3 trade places."""
    homozygous = ~(packed ^ packed >> 1) & np.uint8(0b01010101)
    return packed ^ homozygous * np.uint8(3)


@njit(nogil=True, cache=True)
def repack(packed: Bytes, slots: Ints) -> Bytes:
    """Pack the people at `slots` side by side, in that order. The padding reads as missing."""
    kept = np.full((packed.shape[0], (len(slots) + 3) // 4), ALL_MISSING, np.uint8)
    # Whole bytes are copied wherever four neighbours stay together.
    source = np.full(kept.shape[1], -1)
    for byte in range(len(slots) // 4):
        four = slots[4 * byte : 4 * byte + 4]
        if four[1] == four[0] + 1 and four[2] == four[0] + 2 and four[3] == four[0] + 3:
            source[byte] = four[0]
    for variant in range(packed.shape[0]):
        row = packed[variant]
        for byte in range(kept.shape[1]):
            first = source[byte]
            if first >= 0:
                pair = row[first >> 2] | (row[(first + 3) >> 2] << 8)
                kept[variant, byte] = (pair >> (2 * (first & 3))) & 255
                continue
            value = ALL_MISSING
            for person in range(4 * byte, min(4 * byte + 4, len(slots))):
                code = (row[slots[person] >> 2] >> (2 * (slots[person] & 3))) & 3
                value ^= (code ^ 1) << (2 * (person & 3))
            kept[variant, byte] = value
    return kept
