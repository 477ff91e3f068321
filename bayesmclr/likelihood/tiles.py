"""Turning a few hundred variants into a tile: people and pseudo-controls in rows, variants in lanes."""

from typing import Any

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.genotypes.rows import (
    ABSENT_BELOW,
    missing_code,
)

_kernel = njit(nogil=True, cache=True, error_model="numpy")


def add_pseudo_controls(tile: Array, children: Ints, doubtful: Bools) -> Floats:
    """Replace each trio's rows (child, father, mother, spare) with (child, complement, other, other).

    The complement is father + mother - child, and the others are the remaining two genotypes that the
    parents could have passed on. With a parent missing, the child stays as an ordinary case. On a Mendel
    error all four rows are absent.

    At a variant that is `doubtful`, or where any trio has a fractional dosage, every trio gives the
    complement only, and none is an error. Child less mid-parent is unbiased over all the trios, but not over
    those that look consistent.

    Returns
    -------
    numpy.ndarray
        Shape (2, lanes): over the Mendel errors, the sum and the sum of squares of child less mid-parent.
    """
    called = _all_whole(tile, children) if tile.dtype.kind == "f" else np.ones(tile.shape[1], bool)
    return _add_pseudo_controls(tile, children, called & ~doubtful, missing_code(tile))


@_kernel
def _add_pseudo_controls(tile: Array, children: Ints, called: Bools, absent: Any) -> Floats:
    lanes, number = tile.shape[1], tile.dtype.type  # Staying in the tile's type fits most lanes in a vector.
    zero, one, two, floor = number(0), number(1), number(2), number(ABSENT_BELOW)
    excess, five = np.zeros((2, lanes)), np.empty((5, lanes), tile.dtype)
    for row in children:
        errors = False
        for lane in range(lanes):
            child, father, mother = tile[row, lane], tile[row + 1, lane], tile[row + 2, lane]
            complete = (child > floor) & (father > floor) & (mother > floor)
            most = number(min(father, one) + min(mother, one))
            least, complement = number(father + mother - most), number(father + mother - child)
            error = complete & called[lane] & is_mendel_error(child, father, mother, number)
            sound = complete & ~error
            certain = sound & called[lane]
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


@njit(inline="always")
def is_mendel_error(child: Any, father: Any, mother: Any, number: Any) -> Any:
    """Whether the child has more copies than the parents could give, or fewer. `number` is their type."""
    most = number(min(father, number(1)) + min(mother, number(1)))
    return (child > most) | (child < number(father + mother - most))


@_kernel
def _all_whole(tile: Floats, children: Ints) -> Bools:
    whole = np.ones(tile.shape[1], np.bool_)
    for child in children:
        for row in range(child, child + 3):
            for lane in range(len(whole)):
                whole[lane] &= not tile[row, lane] > np.floor(tile[row, lane])
    return whole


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
