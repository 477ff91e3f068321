"""Imputation: alleles predicted from typed neighbours, through a finite reference panel.

The model is Li and Stephens', as in minimac. A haplotype copies one of the panel's, with now and then a
switch to another or a mismatch. Its typed alleles give the chance that it copies each one at each place,
and its dosage is the mean of their alleles under those chances. Everyone with one haplotype gets the same
error, which therefore does not average away in a large source.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints

RECOMBINATION = 5e-7
"""The rate, for a base pair, at which the model switches to another haplotype of the panel."""
MISMATCH = 0.005
"""The model's chance that a typed allele differs from the one copied."""
PHASE_ERROR = 0.01
"""The chance that phase is lost at a heterozygous call. It makes relatives' dosages disagree."""


def phased(stream: np.random.Generator, calls: Ints, true: Ints) -> Ints:
    """Haplotypes that add up to `calls`, in nearly the phase of `true`: shape (variants, 2, people)."""
    calls = np.where(calls < 0, true.sum(axis=1, dtype=np.int8), calls)
    heterozygous = calls == 1
    switches = heterozygous & (stream.random(calls.shape, dtype=np.float32) < PHASE_ERROR)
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
    markers = haplotypes.reshape(-1, 2 * people)
    dosages = np.empty((wanted.sum(), 2 * people), np.float32)
    for number in np.unique(region[wanted]):
        here = region == number
        rows, alleles = here[wanted], panel[here & wanted]
        if not (here & typed).any():
            dosages[rows] = alleles.mean(axis=1, keepdims=True)
            continue
        # Haplotypes that are alike at the typed variants need the work only once.
        targets, target_of = _distinct(markers[here[typed]])
        states, state_of = _distinct(panel[here & typed])
        counts = np.bincount(state_of)
        mean_alleles = np.array([np.bincount(state_of, row) for row in alleles]) / counts
        places = positions[here & typed]
        between = np.interp(positions[here & wanted], places, np.arange(len(places)))
        switch = -np.expm1(-RECOMBINATION * np.diff(places, prepend=places[0]))
        predicted = _predict(targets, states, counts / counts.sum(), switch, between, mean_alleles)
        dosages[rows] = predicted[:, target_of]
    return dosages.reshape(-1, 2, people)


def _distinct(haplotypes: Ints) -> tuple[Ints, Ints]:
    """The distinct columns, and which of them each column is."""
    packed = np.ascontiguousarray(np.packbits(haplotypes, axis=0).T)
    _, first, which = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    return haplotypes.take(first, axis=1), which


@njit(nogil=True, cache=True, fastmath=True)
def _predict(
    targets: Ints, states: Ints, prior: Floats, switch: Floats, between: Floats, alleles: Floats
) -> Floats:
    """Dosages of shape (variants, targets), by the forward-backward algorithm over the typed markers.

    `between` places each variant among the markers: 2.5 is half way from marker 2 to marker 3.
    """
    markers, size = states.shape
    dosages = np.empty((len(between), targets.shape[1]))
    chance, backward = np.empty((markers, size)), np.empty(size)
    for target in range(targets.shape[1]):
        for marker in range(markers):
            previous = chance[marker - 1] if marker else prior
            allele, moved, total = targets[marker, target], switch[marker], 0.0
            for state in range(size):
                fit = 1 - MISMATCH if states[marker, state] == allele else MISMATCH
                chance[marker, state] = fit * ((1 - moved) * previous[state] + moved * prior[state])
                total += chance[marker, state]
            chance[marker] /= total
        backward[:] = 1
        for marker in range(markers - 1, -1, -1):
            allele, moved, total, mean = targets[marker, target], switch[marker], 0.0, 0.0
            for state in range(size):
                chance[marker, state] *= backward[state]
                total += chance[marker, state]
                backward[state] *= 1 - MISMATCH if states[marker, state] == allele else MISMATCH
                mean += prior[state] * backward[state]
            for state in range(size):
                chance[marker, state] /= total
                backward[state] = (1 - moved) * backward[state] / mean + moved
        for variant, place in enumerate(between):
            left, right, dosage = int(place), int(np.ceil(place)), 0.0
            for state in range(size):
                mixed = (1 - place + left) * chance[left, state] + (place - left) * chance[right, state]
                dosage += mixed * alleles[variant, state]
            dosages[variant, target] = dosage
    return dosages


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
