"""Imputation: alleles predicted from typed neighbours, through a finite reference panel.

A haplotype's dosage is the allele's frequency among the panel's haplotypes that match it at the nearest typed
variants. The match is lengthened one variant at a time. Each estimate is shrunk towards the one before, so a
haplotype that the panel lacks gets the estimate of its longest match. Everyone with one haplotype gets the
same error, which therefore does not average away in a large source.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints

NEIGHBOURS = 12
SHRINKAGE = 1.0
"""The weight of the shorter match's estimate, in haplotypes."""
SWITCH_RATE = 0.02
"""The chance that phase is lost at a heterozygous call. It makes relatives' dosages disagree."""


def phased(stream: np.random.Generator, calls: Ints, true: Ints) -> Ints:
    """Haplotypes that add up to `calls`, in nearly the phase of `true`: shape (variants, 2, people)."""
    calls = np.where(calls < 0, true.sum(axis=1, dtype=np.int8), calls)
    heterozygous = calls == 1
    switches = heterozygous & (stream.random(calls.shape, dtype=np.float32) < SWITCH_RATE)
    switched = np.logical_xor.accumulate(switches, axis=0)
    first = np.where(heterozygous, true[:, 0] ^ switched, calls // 2)
    return np.stack([first, calls - first], axis=1)


def impute(
    haplotypes: Ints, panel: Ints, positions: Ints, region: Ints, typed: Bools, wanted: Bools
) -> Floats:
    """Each haplotype's dosage at the `wanted` variants, shape (wanted, 2, people).

    `haplotypes` has a row for each `typed` variant, and `panel` one for every variant.
    """
    people = haplotypes.shape[2]
    markers = np.hstack([panel[typed], haplotypes.reshape(-1, 2 * people)])
    marker_positions, marker_region = positions[typed], region[typed]
    dosages = np.empty((wanted.sum(), 2 * people), np.float32)
    for row, variant in enumerate(np.flatnonzero(wanted)):
        linked = np.flatnonzero(marker_region == region[variant])
        by_distance = np.argsort(np.abs(marker_positions[linked] - positions[variant]), kind="stable")
        dosages[row] = _predict(markers[linked[by_distance[:NEIGHBOURS]]], panel[variant])
    return dosages.reshape(-1, 2, people)


@njit(nogil=True, cache=True)
def _predict(markers: Ints, known: Ints) -> Floats:
    """The dosages of the columns of `markers` that follow the panel's, whose alleles are `known`."""
    pattern = np.zeros(markers.shape[1], np.int32)
    estimate = np.full(1, known.mean())
    for marker in markers:
        for haplotype in range(len(pattern)):
            pattern[haplotype] = 2 * pattern[haplotype] + marker[haplotype]
        carriers = np.repeat(estimate, 2) * SHRINKAGE
        matches = np.full(len(carriers), SHRINKAGE)
        for haplotype in range(len(known)):
            carriers[pattern[haplotype]] += known[haplotype]
            matches[pattern[haplotype]] += 1
        estimate = carriers / matches
    return estimate[pattern[len(known) :]]


def true_r2(dosages: Floats, genotypes: Ints) -> Floats:
    """Each row's squared correlation, or 0 if either does not vary."""
    x, y = (values - values.mean(axis=1, keepdims=True, dtype=float) for values in (dosages, genotypes))
    return _ratio((x * y).sum(axis=1) ** 2, (x * x).sum(axis=1) * (y * y).sum(axis=1))


def estimated_r2(dosages: Floats) -> Floats:
    """The quality that an imputation program reports: the variance of haplotypes' dosages over p (1 - p)."""
    frequency = dosages.mean(axis=(1, 2), dtype=float)
    return _ratio(dosages.var(axis=(1, 2), dtype=float), frequency * (1 - frequency))


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0).clip(0, 1)
