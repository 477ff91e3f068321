"""The account of a merge: a reason for each variant, and notes with the counts."""

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.qc.alleles import ABSENT, AMBIGUOUS, FATES, MISMATCHED, REPEATED, SAME, Alignment
from bayesmclr.qc.gaps import with_entry
from bayesmclr.results import counted

DUPLICATE_SITE = "duplicate of another variant at the same site"


def cohort_name(cohort: Cohort) -> str:
    """What messages call a cohort: its sources."""
    return "+".join(cohort.samples["source"].unique())


def _phrases(fates: pd.Categorical, name: str) -> pd.Series:
    wording = {fate: f"{fate} in {name}" for fate in FATES} | {
        SAME: "",
        ABSENT: f"absent from {name}",
        AMBIGUOUS: f"ambiguous strand (A/T or C/G) in {name}",
        REPEATED: DUPLICATE_SITE,
    }
    return pd.Series(pd.array([*wording.values()], dtype="str").take(fates.codes))


def with_fates(
    variants: pd.DataFrame, ranked: list[Cohort], home: int, alignments: dict[int, Alignment]
) -> pd.DataFrame:
    """The variants of cohort `home`, with the swaps, flips and gaps of the others, and who lacks each."""
    for rank, other in enumerate(ranked):
        if rank == home:
            continue
        lacks = np.ones(len(variants), dtype=bool)
        phrases: pd.Series | str = f"absent from {cohort_name(other)}"
        if rank in alignments:
            lacks = alignments[rank].rows < 0
            phrases = _phrases(alignments[rank].fate, cohort_name(other)).set_axis(variants.index)
        variants = with_entry(variants, "reason", np.ones(len(variants), dtype=bool), phrases)
        variants = with_entry(variants, "missing_in", lacks, "; ".join(other.samples["source"].unique()))
    return variants


def alignment_notes(lead: Cohort, other: Cohort, alignment: Alignment) -> list[str]:
    """How many variants met each fate, and what was concluded about builds and strands."""
    counts, ours, theirs = alignment.fate.value_counts(), cohort_name(lead), cohort_name(other)
    matched = ", ".join(f"{counts[fate]:,} {fate}" for fate in FATES[:4])
    kept, extra = int((alignment.rows >= 0).sum()), (alignment.other_fate == ABSENT).sum()
    notes = [
        f"{theirs} against {ours}: {counted(kept, 'variant')} matched ({matched}). Not matched: "
        f"{counts[MISMATCHED]:,} with different alleles, {counts[AMBIGUOUS]:,} A/T or C/G of ambiguous "
        f"strand, {counts[REPEATED]:,} duplicates, {counts[ABSENT]:,} only in {ours} and {extra:,} only "
        f"in {theirs}."
    ]
    if alignment.two_builds:
        notes.append(
            f"{theirs} and {ours} put the same IDs at different positions, so they are on two genome builds. "
            f"Variants were joined by ID and alleles, and have the positions of {ours}."
        )
    if alignment.shared_strand:
        notes.append(f"{theirs} and {ours} share a strand, so their A/T and C/G SNPs were kept.")
    return notes
