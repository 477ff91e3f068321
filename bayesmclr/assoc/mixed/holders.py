"""Who has each variant, for the models that count a missing call as the mean.

That is harmless for scattered gaps. But where a whole batch lacks a variant, the rest have another share of
cases and another heritability, so the null model is fitted again on them alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.analysed import allele_counts
from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import SMALLEST_BATCH
from bayesmclr.errors import InputError
from bayesmclr.genotypes.coverage import LACKING, call_rates
from bayesmclr.kinship.king import ratio
from bayesmclr.kinship.subjects import Subjects
from bayesmclr.results import counted

MOST_REFITS = 16
"""Each costs an eigendecomposition, so only the commonest patterns of lacking batches get one."""
_TOLERATED = 0.1


@dataclass(frozen=True, eq=False)
class Holders:
    """Which of the subjects each variant is tested on.

    Attributes
    ----------
    complete
        The variants that are tested on everyone.
    partial
        For each pattern of lacking batches: the subjects who remain, and the variants.
    """

    complete: Bools
    partial: list[tuple[Bools, Ints]]
    notes: list[str]

    @classmethod
    def of(cls, subjects: Subjects) -> "Holders":
        """Count the calls of each batch, and of its affected and unaffected people apart."""
        batch = pd.factorize(subjects.cohort.batches.iloc[subjects.people])[0]
        status = subjects.outcome.astype(int) if subjects.binary else np.zeros(len(subjects), int)
        cells = 2 * (batch.max() + 1)
        sizes = np.bincount(2 * batch + status, minlength=cells).reshape(-1, 2)
        rates = call_rates(subjects.members.genotypes, 2 * batch + status)
        calls = np.pad(rates, [(0, 0), (0, cells - rates.shape[1])]).reshape(len(rates), -1, 2) * sizes

        # Women have no calls on Y, so there a batch lacks only what it has no call of.
        on_y = (subjects.cohort.variants["chromosome"] == "Y").to_numpy()
        fewest = np.where(on_y[:, None], 0.5, LACKING * sizes.sum(axis=1))
        lacks = (calls.sum(axis=2) < fewest) & (sizes.sum(axis=1) >= SMALLEST_BATCH)
        lacks[lacks.all(axis=1)] = False
        uneven = ~on_y & _uneven(np.einsum("vbs,vb->vs", calls, ~lacks), ~lacks @ sizes)

        rows = np.flatnonzero(lacks.any(axis=1) & ~uneven)
        patterns, pattern, counts = np.unique(lacks[rows], axis=0, return_inverse=True, return_counts=True)
        candidates = [(~patterns[k][batch], rows[pattern == k]) for k in np.argsort(-counts, kind="stable")]
        partial = [part for part in candidates if not subjects.take(part[0]).obstacle()][:MOST_REFITS]
        complete = ~lacks.any(axis=1) & ~uneven
        notes = []
        if refitted := sum(len(variants) for _, variants in partial):
            notes.append(
                f"For {counted(refitted, 'variant')} that a source lacks, the model was fitted again on the "
                "other people."
            )
        if left := int((~complete).sum()) - refitted:
            notes.append(
                f"Missing calls left {counted(left, 'variant')} with no fair comparison, and no test."
            )
        return cls(complete, partial, notes)

    def parts(self, subjects: Subjects) -> Iterator[tuple[Subjects, Ints]]:
        """The people and variants of each further model: X, Y and MT, and what some batches lack."""
        cohort = subjects.cohort
        everyone = np.ones(len(subjects), dtype=bool), np.flatnonzero(self.complete & ~cohort.autosomal)
        for people, rows in [everyone, *self.partial]:
            for inheritance, variants in by_inheritance(cohort, rows):
                if not (carriers := subjects.take(people).carriers(inheritance)).obstacle():
                    yield carriers, variants


def _uneven(calls: Floats, sizes: Ints) -> Bools:
    """Where many calls are missing, and status has another variance among the rest than the model assumes.

    Both arguments have shape (variants, 2): the unaffected, and the affected.
    """

    def variance(counts: Array) -> Array:
        return ratio(counts.prod(axis=1), counts.sum(axis=1) ** 2)

    many_missing = calls.sum(axis=1) < (1 - _TOLERATED / 2) * sizes.sum(axis=1)
    return many_missing & (np.abs(variance(calls) - variance(sizes)) > _TOLERATED * variance(sizes))


def with_calls_at(subjects: Subjects, condition: Sequence[str]) -> Subjects:
    """The subjects, less the batches that lack a variant of `condition`: a mean adjusts for nothing."""
    if not len(condition):
        return subjects
    cohort = subjects.cohort
    variants, everyone = cohort.variant_positions(condition), np.arange(len(cohort.samples))
    called = pd.DataFrame(np.isfinite(allele_counts(cohort, variants, everyone, filled=False)))
    batches = called.groupby(cohort.batches.to_numpy())
    lacking = ~batches.transform("any").all(axis=1).to_numpy()
    subjects = subjects.without({"a conditioning variant": lacking})
    if obstacle := subjects.obstacle():
        raise InputError(obstacle)
    return subjects
