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
    [[2, MISSING, 1, 0], [1, MISSING, MISSING, 0], [2, MISSING, MISSING, 0], [0, 0, 0, 0]], dtype=np.int8
).view("<u4")[:, 0]

_kernel = njit(nogil=True, cache=True, error_model="numpy")


def read_rows(genotypes: Genotypes, variants: Ints, people: Ints, reading: Ints) -> Array:
    """A tile with one row for each of `people`: int8 for hard calls and float32 for dosages.

    Rows whose `reading` is ``COMPUTED`` are left for the caller to fill.
    """
    slots = genotypes.slots[people]
    if not genotypes.has_dosages:
        return _decode(genotypes.raw_packed(variants), slots, reading, _BY_CODE)
    tile = _transpose(genotypes.raw_dosages(variants), slots)
    single = (reading == HAPLOID) | (reading == FATHERS_X)
    tile[single] = np.where(tile[single] == 1, np.nan, tile[single])
    tile[reading == HAPLOID] /= 2
    tile[reading == NO_COPY] = 0
    return tile


@_kernel
def _decode(packed: Bytes, slots: Ints, reading: Ints, by_code: Array) -> Array:
    lanes, width = packed.shape
    # One word holds 16 people, so transposing words is 16 times less work than transposing calls.
    words = np.zeros(((width + 3) // 4, lanes), np.uint32)
    whole = width // 4
    for first in range(0, lanes, 16):
        for word in range(whole):
            for lane in range(first, min(first + 16, lanes)):
                at, row = np.uint64(4 * word), np.uint64(lane)
                low = packed[row, at] | packed[row, at + np.uint64(1)] << 8
                high = packed[row, at + np.uint64(2)] | packed[row, at + np.uint64(3)] << 8
                words[word, row] = low | high << 16
    for byte in range(4 * whole, width):
        for lane in range(lanes):
            words[whole, lane] |= packed[lane, byte] << (8 * (byte & 3))

    tile = np.empty((len(slots), lanes), np.int8)
    for row in range(len(slots)):
        if reading[row] != COMPUTED:
            word, shift, table = slots[row] >> 4, np.uint32(2 * (slots[row] & 15)), by_code[reading[row]]
            two, one = np.int8(table & 255), np.int8((table >> 16) & 255)
            absent = np.int8((table >> 8) & 255)
            for lane in range(lanes):
                code = np.uint8(np.uint32(words[word, lane] >> shift) & 3)
                tile[row, lane] = (
                    two if code == 0 else absent if code == 1 else one if code == 2 else np.int8(0)
                )
    return tile


@_kernel
def _transpose(dosages: Floats, slots: Ints) -> Floats:
    lanes = len(dosages)
    tile = np.empty((len(slots), lanes), np.float32)
    for first in range(0, lanes, 16):
        for row in range(len(slots)):
            slot = np.uint64(slots[row])
            for lane in range(first, min(first + 16, lanes)):
                tile[row, np.uint64(lane)] = dosages[np.uint64(lane), slot]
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
    for row in rows:
        carried = np.float32(ploidy[row])
        for lane in range(lanes):
            x = np.float32(tile[row, lane])
            present = x > np.float32(ABSENT_BELOW)
            copies[lane] += x if present else np.float32(0)
            alleles[lane] += carried if present else np.float32(0)
    return copies.astype(np.float64) / alleles
