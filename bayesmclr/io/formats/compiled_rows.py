"""Compiled loops that turn one variant, as a library gives it, into stored rows."""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bytes, Floats, Ints
from bayesmclr.genotypes.store import DOSAGE_MISSING, DOSAGE_UNIT, HARD_CALL_DISTANCE

NO_ALLELE = -2
"""What follows the last allele of a call that has fewer than its neighbours."""
_UNKNOWN = 3
_NEAR = round(HARD_CALL_DISTANCE * DOSAGE_UNIT)


@njit(nogil=True, cache=True)
def pack_counts(counts: Bytes) -> Bytes:
    """Pack rows of counts from 0 to 2 (3 or a byte of 247 for missing), whose length is a multiple of 4."""
    words = counts.view(np.uint32)
    packed = np.empty(words.shape, np.uint8)
    for row in range(words.shape[0]):
        for byte in range(words.shape[1]):
            low, high = words[row, byte] & 0x01010101, (words[row, byte] >> 1) & 0x01010101
            codes = (low ^ high ^ 0x01010101) | (high ^ 0x01010101) << 1
            packed[row, byte] = (codes | codes >> 6 | codes >> 12 | codes >> 18) & 255
    return packed


@njit(nogil=True, cache=True)
def decode_bcf(calls: Ints) -> tuple[Ints, Bytes]:
    """The alleles (people, ploidy) and phase flags of BCF's GT: ``(allele + 1) << 1 | phased``."""
    alleles = np.empty(calls.shape, np.int32)
    for place in range(calls.size):
        value = calls.flat[place]
        alleles.flat[place] = (value >> 1) - 1 if value >= 0 else NO_ALLELE
    phased = np.empty(len(calls), np.uint8)
    second = min(1, calls.shape[1] - 1)
    for person in range(len(calls)):
        phased[person] = calls[person, second] & 1
    return alleles, phased


@njit(nogil=True, cache=True)
def encode_alleles(alleles: Ints, phased: Bytes, counted: int) -> tuple[Bytes, bool, bool, int]:
    """Count allele number `counted` in calls of shape (people, ploidy); negative is missing.

    Returns
    -------
    rows
        Three packed rows: the calls; the first haplotype; and twice the lone allele of each half call or
        haploid call. Half calls and polyploid calls are missing from the first.
    any_phased, any_lone
        Whether the second and the third row are worth keeping.
    highest
        The highest allele number met.
    """
    people, ploidy = alleles.shape
    counts = np.full((3, (people + 3) // 4 * 4), _UNKNOWN, np.uint8)
    any_phased = any_lone = False
    highest = 0
    for person in range(people):
        first = alleles[person, 0]
        second = alleles[person, 1] if ploidy > 1 else NO_ALLELE
        if ploidy > 2 and alleles[person, 2] != NO_ALLELE:
            continue
        highest = max(highest, first, second)
        one, two = np.uint8(first == counted), np.uint8(second == counted)
        if first >= 0 and second >= 0:
            has_phase = phased[person] != 0
            counts[0, person] = one + two
            counts[1, person] = one if has_phase | (one == two) else _UNKNOWN
            any_phased |= has_phase
        elif first >= 0 or second >= 0:
            any_lone = True
            counts[2, person] = 2 * (one + two)
            if second == NO_ALLELE:
                counts[0, person], counts[1, person] = 2 * one, one
    return pack_counts(counts), any_phased, any_lone, highest


@njit(nogil=True, cache=True)
def encode_dosages(dosages: Floats) -> tuple[Array, Bytes, bool, bool]:
    """Store one variant's dosages, where NaN or a negative number is missing.

    Returns the dosages in steps, the packed hard calls, whether any is fractional, and whether any is
    above 2 by more than rounding explains.
    """
    steps = np.empty(len(dosages), np.uint16)
    counts = np.full((len(dosages) + 3) // 4 * 4, _UNKNOWN, np.uint8)
    # Narrow types, and two loops with no branch, let the compiler use vector instructions.
    excess, bits = False, np.uint16(0)
    for person in range(len(dosages)):
        dosage = dosages[person]
        excess |= dosage > np.float32(2.01)
        scaled = dosage * np.float32(DOSAGE_UNIT) + np.float32(0.5)
        scaled = scaled if scaled > np.float32(0) else np.float32(0)
        scaled = scaled if scaled < np.float32(2 * DOSAGE_UNIT) else np.float32(2 * DOSAGE_UNIT)
        scaled = scaled if dosage >= np.float32(-0.01) else np.float32(DOSAGE_MISSING)
        steps[person] = np.int32(scaled)
    for person in range(len(dosages)):
        step = steps[person]
        known = step != np.uint16(DOSAGE_MISSING)
        bits = np.uint16(bits | (step if known else np.uint16(0)))
        raised = np.uint16(step + np.uint16(_NEAR))
        near = np.uint16(raised % np.uint16(DOSAGE_UNIT)) <= np.uint16(2 * _NEAR)
        counts[person] = np.uint8(raised // np.uint16(DOSAGE_UNIT)) if known & near else np.uint8(_UNKNOWN)
    return steps, pack_counts(counts.reshape(1, -1))[0], bool(bits % DOSAGE_UNIT), excess
