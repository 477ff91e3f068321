"""Testing only some variants, while ancestry and kinship are still judged on the whole genome."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.io import subset
from bayesmclr.io.text import first_positions
from bayesmclr.pipeline.folder import STATE, Writers
from bayesmclr.runtime.archive import read_fields, write_fields

if TYPE_CHECKING:
    from bayesmclr.assoc import Scan

LEFT_OUT = f"{STATE}/variants.zip"


def narrowed(cohort: Cohort, condition: Sequence[str] = (), **options: Any) -> Cohort:
    """The cohort with only the variants to be tested, and those that the tests `condition` on."""
    if not options:
        return cohort
    narrow = subset(cohort, **options)
    if condition:
        reasons = narrow.excluded_variants["reason"].reindex(cohort.variants.index)
        reasons.iloc[cohort.variant_positions(condition)] = None
        note = f"Kept although outside the subset, for --condition: {', '.join(condition)}."
        narrow = _without(cohort, reasons, (*narrow.notes, note))
    return narrow.with_note(
        f"Only {len(narrow.variants):,} variants are tested. The checks of people, the search for relatives, "
        f"ancestry and kinship still use all {len(cohort.variants):,}."
    )


def writers(narrow: Cohort, whole: Cohort) -> Writers:
    """What writes ``variants.tsv``, and the part of `narrow` that `restored` needs."""
    if narrow is whole:
        return {"variants.tsv": narrow.save_variants}
    left_out = narrow.excluded_variants.iloc[len(whole.excluded_variants) :]
    stored = {"reasons": left_out[["reason"]], "notes": narrow.notes}
    return {"variants.tsv": narrow.save_variants, LEFT_OUT: lambda path: write_fields(stored, path)}


def restored(whole: Cohort, folder: Path) -> Cohort:
    """The narrow cohort that `writers` stored."""
    stored = read_fields(folder / LEFT_OUT)
    return _without(whole, stored["reasons"]["reason"].reindex(whole.variants.index), stored["notes"])


def _without(whole: Cohort, reasons: pd.Series, notes: tuple[str, ...]) -> Cohort:
    """The cohort less each variant that has a reason to be left out."""
    narrow = whole.exclude_variants(reasons.notna().to_numpy(), reasons.dropna().to_numpy())
    return replace(narrow, notes=notes)


def scan_of(scan: "Scan", cohort: Cohort) -> "Scan":
    """A screen of more variants, cut down to those of `cohort`. Its hits and loci are found again."""
    rows = scan.table.iloc[first_positions(cohort.variants["variant_id"], scan.table["variant_id"])]
    columns = rows.drop(columns=[*VARIANT_TYPES, "hit", "locus"]).reset_index(drop=True)
    return replace(scan, table=scan.tabulate(cohort, dict(columns.items())))


def padded(scan: "Scan", cohort: Cohort) -> "Scan":
    """A screen of fewer variants, with an empty row for each other variant of `cohort`."""
    rows = first_positions(cohort.variants["variant_id"], scan.table["variant_id"])
    table = scan.table.reset_index(drop=True).reindex(rows).reset_index(drop=True)
    table[[*VARIANT_TYPES]] = cohort.variants[[*VARIANT_TYPES]].reset_index(drop=True)
    hit = np.append(scan.table["hit"], False)[rows]
    return replace(scan, table=table.assign(hit=hit))


def with_loci(scan: "Scan", loci: pd.Series | list[int]) -> "Scan":
    """A screen in which only these loci count as hits."""
    chosen = scan.table["locus"].isin(loci).to_numpy(bool)
    return replace(scan, table=scan.table.assign(hit=chosen, locus=scan.table["locus"].where(chosen)))
