"""Kinship without one chromosome at a time, so that a variant is not adjusted for itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.kinship.eigenbasis import SERIAL_UP_TO, Eigenbasis, decompose
from bayesmclr.kinship.moments import Deviations, Sums
from bayesmclr.runtime.parallel import thread_count

MOST_FOLDS = 40


def kinship_variants(cohort: Cohort) -> Ints:
    """The variants that kinship is estimated from: autosomal, and typed well in every source."""
    return np.flatnonzero(cohort.autosomal & cohort.well_typed)


def chromosome_folds(cohort: Cohort) -> list[Ints]:
    """The `kinship_variants` of each autosome. Over `MOST_FOLDS` contigs are pooled into that many groups.

    One that holds over 60% of the variants is not listed: the rest would measure kinship poorly.
    """
    variants = kinship_variants(cohort)
    fold = pd.factorize(cohort.variants["chromosome"].iloc[variants], sort=True)[0]
    if len(sizes := np.bincount(fold)) > MOST_FOLDS:
        fold = ((np.cumsum(sizes) - sizes) * MOST_FOLDS // len(variants))[fold]
    folds = [variants[fold == number] for number in np.unique(fold)]
    return [members for members in folds if len(members) <= 0.6 * len(variants)]


def without_each(deviations: Deviations, total: Sums, folds: list[Ints]) -> Iterator[Eigenbasis]:
    """For each fold, the full eigenbasis of the variants in `total` but not in the fold."""
    at_once = thread_count(deviations.threads) if len(total.products) <= SERIAL_UP_TO else 1
    for start in range(0, len(folds), at_once):
        matrices = [_less(total, deviations.sums(fold)) for fold in folds[start : start + at_once]]
        yield from decompose(matrices, deviations.threads)


def truncated_without_each(
    deviations: Deviations, whole: Eigenbasis, variants: Ints, folds: list[Ints]
) -> Iterator[Eigenbasis]:
    """The same for a truncated basis: Nystrom's approximation, on the span of the `whole` vectors."""
    total = deviations.sums(variants, whole.vectors)
    for fold in folds:
        product = _less(total, deviations.sums(fold, whole.vectors))
        (small,) = decompose([whole.vectors.T @ product])
        factor = product @ small.vectors / np.sqrt(small.values + 1e-5 * small.values[0])
        yield Eigenbasis.of_factor(factor, 0.0).with_trace(whole.trace)


def _less(total: Sums, part: Sums) -> Floats:
    """The kinship, or its product with vectors, from the variants of `total` that are not in `part`."""
    return (total.products - part.products) / np.float32(max(total.weight - part.weight, 1e-6))
