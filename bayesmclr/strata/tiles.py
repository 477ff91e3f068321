"""Turning a few hundred variants into a tile: people and pseudo-controls in rows, variants in lanes."""

from typing import Any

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
    return _add_pseudo_controls(tile, children, missing_code(tile))


@_kernel
def _add_pseudo_controls(tile: Array, children: Ints, absent: Any) -> Floats:
    lanes, number = tile.shape[1], tile.dtype.type  # Staying in the tile's type fits most lanes in a vector.
    zero, one, two, floor = number(0), number(1), number(2), number(ABSENT_BELOW)
    slack = number(0.75)  # for dosages; it is 0 for calls
    excess, five = np.zeros((2, lanes)), np.empty((5, lanes), tile.dtype)
    for row in children:
        errors = False
        for lane in range(lanes):
            child, father, mother = tile[row, lane], tile[row + 1, lane], tile[row + 2, lane]
            complete = (child > floor) & (father > floor) & (mother > floor)
            most = number(min(father, one) + min(mother, one))
            least, complement = number(father + mother - most), number(father + mother - child)
            error = complete & ((child < number(least - slack)) | (child > number(most + slack)))
            sound = complete & ~error
            certain = sound & _is_whole(child) & _is_whole(father) & _is_whole(mother)
            # Of two heterozygous parents, a homozygous child and its complement leave two heterozygotes.
            inward = number((number(most - least) == two) & (child != one))
            five[0, lane] = absent if error else child
            five[1, lane] = complement if sound else absent
            five[2, lane] = number(least + inward) if certain else absent
            five[3, lane] = number(most - inward) if certain else absent
            five[4, lane] = number(child - complement) if error else zero
            errors |= error
        for member in range(4):
            for lane in range(lanes):
                tile[row + member, lane] = five[member, lane]
        for lane in range(lanes if errors else 0):
            excess[0, lane] += five[4, lane] / 2
            excess[1, lane] += (five[4, lane] / 2) ** 2
    return excess


@_kernel
def _is_whole(copies: Any) -> bool:
    return (copies == 0) | (copies == 1) | (copies == 2)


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


@_kernel
def recoded(tile: Array, ploidy: Ints, per_carrier: int, per_homozygote: int) -> Array:
    """So much for carrying the allele, plus so much for carrying no other. Dosages are interpolated."""
    coded, number = np.empty_like(tile), tile.dtype.type
    zero, one, floor = number(0), number(1), number(ABSENT_BELOW)
    first, second = number(per_carrier), number(per_homozygote)
    for row in range(len(tile)):
        spare, copies, target = number(ploidy[row] - 1), tile[row], coded[row]
        for lane in range(len(copies)):
            x = copies[lane]
            carrier, homozygote = x if x < one else one, number(x - spare) if x > spare else zero
            value = number(number(first * carrier) + number(second * homozygote))
            target[lane] = value if x > floor else x
    return coded
