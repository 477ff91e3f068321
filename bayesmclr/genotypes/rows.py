"""Reading a tile: people in rows and a few hundred variants in lanes, each person with their own ploidy."""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bytes, Floats, Ints
from bayesmclr.genotypes import MISSING, Genotypes

_kernel = njit(nogil=True, cache=True, error_model="numpy")

ABSENT_BELOW = -100
"""Both codes for a missing value, `MISSING` and NaN, fail the test ``value > ABSENT_BELOW``."""

LANES = 256
# How a stored genotype is read. A man's X is stored as 0 or 2, and a heterozygous call there is an error.
DIPLOID, HAPLOID, FATHERS_X, NO_COPY, COMPUTED = range(5)
_BY_CODE = np.array(
    [[2, MISSING, 1, 0], [1, MISSING, MISSING, 0], [2, MISSING, MISSING, 0], [0, MISSING, MISSING, 0]],
    np.int8,
)


def read_rows(genotypes: Genotypes, variants: Ints, people: Ints, reading: Ints) -> Array:
    """A tile with one row for each of `people`: int8 for hard calls and float32 for dosages.

    Rows whose `reading` is ``COMPUTED`` are left for the caller to fill.
    """
    slots = genotypes.slots[people]
    if not genotypes.has_dosages:
        return _decode(_transposed_words(genotypes.raw_packed(variants)), slots, reading, _BY_CODE)
    tile = _transpose(genotypes.raw_dosages(variants), slots)
    single = (reading != DIPLOID) & (reading != COMPUTED)
    tile[single] = np.where(tile[single] == 1, np.nan, tile[single])
    tile[reading == HAPLOID] /= 2
    tile[reading == NO_COPY] *= 0
    return tile


def _transposed_words(packed: Bytes) -> Array:
    """One word holds 16 people, so transposing words is 16 times less work than transposing calls."""
    padded = np.empty((len(packed), -(-packed.shape[1] // 4) * 4), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return np.ascontiguousarray(padded.view("<u4").T)


@_kernel
def _decode(words: Array, slots: Ints, reading: Ints, by_code: Array) -> Array:
    lanes = words.shape[1]
    packed = np.empty((4 * len(words), lanes), np.uint8)  # A vector holds four times more bytes than words.
    for byte in range(len(packed)):
        shift = np.uint32(8 * (byte & 3))
        for lane in range(lanes):
            packed[byte, lane] = np.uint32(words[byte >> 2, lane] >> shift)
    tile = np.empty((len(slots), lanes), np.int8)
    for row in np.flatnonzero(reading != COMPUTED):
        byte, low_bit = slots[row] >> 2, np.uint8(1 << (2 * (slots[row] & 3)))
        high_bit = np.uint8(low_bit << 1)
        two, absent, one, none = by_code[reading[row]]
        for lane in range(lanes):
            low, high = (
                np.uint8(packed[byte, lane] & low_bit) != 0,
                np.uint8(packed[byte, lane] & high_bit) != 0,
            )
            if_high, if_not = none if low else one, absent if low else two
            tile[row, lane] = if_high if high else if_not
    return tile


@_kernel
def _transpose(block: Floats, columns: Ints) -> Floats:
    lanes = len(block)
    tile = np.empty((len(columns), lanes), block.dtype)
    for first in range(0, len(columns), 8):  # Eight rows are written together, which the cache can hold.
        for lane in range(lanes):
            for row in range(first, min(first + 8, len(columns))):
                tile[np.uint64(row), lane] = block[lane, np.uint64(columns[np.uint64(row)])]
    return tile


def missing_code(tile: Array) -> np.generic:
    """The value that marks an absent row in this tile."""
    return tile.dtype.type(np.nan if tile.dtype.kind == "f" else MISSING)


@_kernel
def allele_frequency(tile: Array, rows: Ints, ploidy: Ints) -> Floats:
    """The effect allele's frequency among `rows`, in each lane."""
    lanes, number = tile.shape[1], tile.dtype.type
    zero, floor = number(0), number(ABSENT_BELOW)
    totals, (copies, alleles) = np.zeros((2, lanes)), np.zeros((2, lanes), tile.dtype)
    for first in range(0, len(rows), 60):  # So few rows can be summed in a byte.
        for row in rows[first : first + 60]:
            held = number(ploidy[row])
            for lane in range(lanes):
                x = tile[row, lane]
                copies[lane] += x if x > floor else zero
                alleles[lane] += held if x > floor else zero
        for lane in range(lanes):
            totals[0, lane] += copies[lane]
            totals[1, lane] += alleles[lane]
            copies[lane] = alleles[lane] = zero
    return totals[0] / totals[1]


def as_floats(values: Array) -> Floats:
    """A float32 copy of a tile's values, with NaN for absent rows."""
    floats = values.astype(np.float32)
    if values.dtype.kind != "f":
        np.copyto(floats, np.nan, where=values < ABSENT_BELOW)
    return floats
