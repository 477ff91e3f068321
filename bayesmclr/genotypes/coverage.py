"""Which variants each batch of people has, and which every batch knows well.

A batch is a set of people who may have been typed together: see `Cohort.batches`.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.planes import count_in_groups
from bayesmclr.genotypes.quality import imputation_quality

TYPED, WELL_IMPUTED = 0.9999, 0.8
"""The least imputation quality of a variant that counts as typed, and of one that is imputed well."""
_NEARLY_TYPED, _PLENTY = 0.95, 10_000
LACKING = 0.5
"""A batch lacks a variant at which it has under this share of its usual call rate."""
_PROBES = 2048


@njit(nogil=True, cache=True)
def _dosage_sums(dosages: Floats, slots: Ints, batch: Ints, batches: int) -> Floats:
    """The four sums that `imputation_quality` takes: shape (4, variants, batches)."""
    sums = np.zeros((4, len(dosages), batches))
    for variant in range(len(dosages)):
        for person in range(len(slots)):
            dosage = np.float64(dosages[variant, slots[person]])
            if dosage >= 0:
                fraction = dosage - np.floor(dosage)
                sums[0, variant, batch[person]] += 1
                sums[1, variant, batch[person]] += dosage
                sums[2, variant, batch[person]] += dosage * dosage
                sums[3, variant, batch[person]] += fraction * (1 - fraction)
    return sums


def _measure(genotypes: Genotypes, variants: Ints, batch: Ints) -> tuple[Floats, Floats, Floats]:
    """Call rates, shape (variants, batches); each variant's least quality; and its allele frequency."""
    sizes = np.bincount(batch)
    if genotypes.has_dosages:
        blocks = genotypes.blocks(variants, cells=2**22)
        sums = [
            _dosage_sums(genotypes.raw_dosages(rows), genotypes.slots, batch, len(sizes)) for rows in blocks
        ]
        calls, copies, squares, doubt = np.concatenate(sums, axis=1)
        quality = imputation_quality(calls, copies, squares, doubt).min(axis=1)
    else:
        counts = count_in_groups(genotypes, variants, batch, threads=1)
        calls, copies, quality = counts.sum(axis=2), counts @ [0, 1, 2], np.ones(len(variants))
    return calls / np.maximum(sizes, 1), quality, copies.sum(axis=1) / np.maximum(2 * calls.sum(axis=1), 1)


def call_rates(genotypes: Genotypes, batch: Ints) -> Floats:
    """The share of each `batch` that has a call or a dosage: shape (variants, batches)."""
    return _measure(genotypes, np.arange(genotypes.shape[0]), batch)[0]


def relative_call_rates(rates: Floats) -> Floats:
    """Call rates, shape (variants, batches), over that of the best tenth of the variants that a batch has."""
    usual = [np.quantile(own[own > 0], 0.9) if own.any() else 1 for own in rates.T]
    return rates / np.array(usual)


def well_typed(
    genotypes: Genotypes, batch: Ints, autosomal: Bools, *, one_source: bool
) -> tuple[Bools, Bools]:
    """Which variants every `batch` called in nine tenths of its usual number, and typed or imputed well.

    An imputation error is shared by everyone with the same haplotype, and so looks like ancestry or
    kinship. Imputed variants are therefore taken, best first, only if too few common ones are typed.

    The second answer is for comparing two people, where chance matters more than a slight bias. It goes on
    to 10,000 common variants, as long as their quality is 0.95.
    """
    everything = np.ones(len(autosomal), dtype=bool)
    if not (autosomal.any() and len(batch)):
        return everything, everything
    if one_source and not genotypes.has_dosages:
        # A file that was merged from several arrays shows it in any sample of its variants.
        rows = np.flatnonzero(autosomal)
        rates, _, _ = _measure(genotypes, rows[:: 1 + len(rows) // _PROBES], batch)
        lacking = relative_call_rates(rates) < LACKING
        if (lacking.any(axis=1) == lacking.all(axis=1)).all():
            return everything, everything
    rates, quality, frequency = _measure(genotypes, np.arange(len(autosomal)), batch)
    good = (relative_call_rates(rates) >= 0.9).all(axis=1) & (quality >= WELL_IMPUTED)
    best_first = np.sort(quality[good & autosomal & (np.abs(frequency - 0.5) < 0.45)])[::-1]
    enough = int(np.clip(len(best_first) // 10, 1000, _PLENTY))
    if len(best_first) <= enough:
        chosen = everything if one_source and not good.any() else good
        return chosen, chosen
    least = min(best_first[enough], TYPED)
    least_for_pairs = min(least, max(best_first[:_PLENTY][-1], _NEARLY_TYPED))
    return good & (quality >= least), good & (quality >= least_for_pairs)
