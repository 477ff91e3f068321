"""The account of a merge: a reason for each variant, and notes with the counts."""

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.io.concatenation import label_count
from bayesmclr.io.text import occurs_in
from bayesmclr.qc.alleles import ABSENT, AMBIGUOUS, FATES, MISMATCHED, REPEATED, SAME, Alignment
from bayesmclr.results import counted


def cohort_name(cohort: Cohort) -> str:
    """What messages call a cohort: its sources."""
    return "+".join(cohort.samples["source"].unique())


def _phrases(fates: pd.Categorical, name: str) -> pd.Series:
    wording = {fate: f"{fate} in {name}" for fate in FATES} | {
        SAME: "",
        ABSENT: f"absent from {name}",
        AMBIGUOUS: f"ambiguous strand (A/T or C/G) in {name}",
        REPEATED: "duplicate of another variant at the same site",
    }
    return pd.Series(pd.array([*wording.values()], dtype="str").take(fates.codes))


def variant_reasons(variants: pd.DataFrame, others: list[Cohort], alignments: list[Alignment]) -> pd.Series:
    """For a kept variant, its swaps and flips. For a dropped one, only what dropped it."""
    kept = np.logical_and.reduce([alignment.rows >= 0 for alignment in alignments])
    reasons = variants.get("reason", pd.Series("", variants.index)).where(kept, "")
    for other, alignment in zip(others, alignments, strict=True):
        phrases = _phrases(alignment.fate, cohort_name(other)).set_axis(variants.index)
        reasons = (reasons + "; " + phrases.where(kept | (alignment.rows < 0), "")).str.strip("; ")
    return reasons


def unshared_variants(
    variants: pd.DataFrame, lead: Cohort, others: list[Cohort], alignments: list[Alignment]
) -> list[pd.DataFrame]:
    """The other cohorts' variants that no row of the lead stands for, each ID once, with new labels."""
    listed = pd.concat([variants["variant_id"], lead.excluded_variants["variant_id"]])
    tables, start = [], label_count(variants, lead.excluded_variants)
    for other, alignment in zip(others, alignments, strict=True):
        alone = alignment.other_fate.isin([ABSENT, MISMATCHED, REPEATED])
        reasons = _phrases(alignment.other_fate[alone], cohort_name(lead)).array
        table = pd.concat([other.variants[alone].assign(reason=reasons), other.excluded_variants])
        table = table[~occurs_in(table["variant_id"], listed)]
        tables.append(table.set_axis(start + np.arange(len(table))))
        listed, start = pd.concat([listed, table["variant_id"]]), start + len(table)
    return tables


def alignment_notes(lead: Cohort, other: Cohort, alignment: Alignment) -> list[str]:
    """How many variants met each fate, and what was concluded about builds and strands."""
    counts, ours, theirs = alignment.fate.value_counts(), cohort_name(lead), cohort_name(other)
    matched = ", ".join(f"{counts[fate]:,} {fate}" for fate in FATES[:4])
    kept, extra = int((alignment.rows >= 0).sum()), (alignment.other_fate == ABSENT).sum()
    notes = [
        f"{theirs} against {ours}: {counted(kept, 'variant')} matched ({matched}). Dropped: "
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
