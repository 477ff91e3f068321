"""Turning a few hundred variants into a tile: people and pseudo-controls in rows, variants in lanes."""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bytes, Floats, Ints
from bayesmclr.genotypes import MISSING, Genotypes
from bayesmclr.strata.likelihood import ABSENT_BELOW

LANES = 256

# How a stored genotype is read. A man's X is stored as 0 or 2, and a heterozygous call there is an error.
DIPLOID, HAPLOID, FATHERS_X, NO_COPY, COMPUTED = range(5)
_BY_CODE = np.array(
    [[2, MISSING, 1, 0], [1, MISSING, MISSING, 0], [2, MISSING, MISSING, 0], [0, MISSING, MISSING, 0]],
    np.int8,
)

_kernel = njit(nogil=True, cache=True, error_model="numpy")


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


def add_pseudo_controls(tile: Array, children: Ints) -> Floats:
    """Replace each trio's rows (child, father, mother, spare) with (child, complement, other, other).

    The complement is father + mother - child, and the others are the remaining two genotypes that the
    parents could have passed on. With a parent missing, the child stays as an ordinary case. On a Mendel
    error all four rows are absent. Uncertain dosages give only the complement.

    Returns
    -------
    numpy.ndarray
        Shape (2, lanes): over the Mendel errors, the sum and the sum of squares of child less mid-parent.
    """
    return _add_pseudo_controls(tile, children, np.float32(missing_code(tile)))


@_kernel
def _add_pseudo_controls(tile: Array, children: Ints, absent: np.float32) -> Floats:
    lanes = tile.shape[1]
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    excess, excess_squared = np.zeros(lanes, np.float32), np.zeros(lanes, np.float32)
    four = np.empty((4, lanes), np.float32)
    for row in children:
        for lane in range(lanes):
            child = np.float32(tile[row, lane])
            father, mother = np.float32(tile[row + 1, lane]), np.float32(tile[row + 2, lane])
            complete = child + father + mother > np.float32(ABSENT_BELOW)
            middle = half * (father + mother)
            shift = child - middle
            reach = one - half * (abs(father - one) + abs(mother - one))  # half a copy a heterozygous parent
            error = complete & (abs(shift) > reach + np.float32(0.75))
            sound = complete & ~error
            certain = (
                sound & (np.rint(child) == child) & (np.rint(father) == father) & (np.rint(mother) == mother)
            )
            other_shift = half if reach == half else reach - abs(shift)
            four[0, lane] = absent if error else child
            four[1, lane] = middle - shift if sound else absent
            four[2, lane] = middle - other_shift if certain else absent
            four[3, lane] = middle + other_shift if certain else absent
            excess[lane] += shift if error else zero
            excess_squared[lane] += shift * shift if error else zero
        for member in range(4):
            for lane in range(lanes):
                tile[row + member, lane] = four[member, lane]
    return np.stack((excess, excess_squared)).astype(np.float64)


@_kernel
def allele_frequency(tile: Array, rows: Ints, ploidy: Ints) -> Floats:
    """The effect allele's frequency among `rows`, in each lane."""
    lanes = tile.shape[1]
    copies, alleles = np.zeros(lanes, np.float32), np.zeros(lanes, np.float32)
    for entry in range(0, len(rows), 2):  # Two rows a pass halve the traffic to the sums.
        first, second = rows[entry], rows[min(entry + 1, len(rows) - 1)]
        held, also_held = np.float32(ploidy[first]), np.float32(ploidy[second])
        floor = np.float32(ABSENT_BELOW if entry + 1 < len(rows) else np.inf)
        for lane in range(lanes):
            x, y = np.float32(tile[first, lane]), np.float32(tile[second, lane])
            has_x, has_y = x > np.float32(ABSENT_BELOW), y > floor
            copies[lane] += (x if has_x else np.float32(0)) + (y if has_y else np.float32(0))
            alleles[lane] += (held if has_x else np.float32(0)) + (also_held if has_y else np.float32(0))
    return copies.astype(np.float64) / alleles
