"""Joining cohorts of the same people end to end, as when each chromosome has its own file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes import DOSAGE_MISSING, DOSAGE_UNIT, Genotypes, Store
from bayesmclr.genotypes.packing import pack
from bayesmclr.io.ploidy import follow_sex
from bayesmclr.io.text import occurs_in
from bayesmclr.io.variants import unique_ids


@dataclass(frozen=True, eq=False)
class _ViewLayer:
    """Stands for a `FileMatrix`, so that a view with its people in another order can serve as a store."""

    view: Genotypes
    name: Literal["calls", "dosages", "phase"]

    @property
    def shape(self) -> tuple[int, int]:
        return self.view.shape

    def __getitem__(self, rows: Ints) -> Array:
        if self.name == "dosages":
            return np.nan_to_num(self.view.dosages(rows) * DOSAGE_UNIT, nan=DOSAGE_MISSING).astype(np.uint16)
        return self.view.packed(rows) if self.name == "calls" else pack(self.view.first_haplotype(rows))

    def store_for(self, sex: Ints) -> Store:
        return _as_store(follow_sex(self.view, sex))


def _as_store(view: Genotypes) -> Store:
    layers: list[Any] = [
        _ViewLayer(view, "calls"),
        _ViewLayer(view, "dosages") if view.has_dosages else None,
        _ViewLayer(view, "phase") if view.has_phase else None,
    ]
    return Store(view.shape[1], *layers)


def _end_to_end(views: Sequence[Genotypes]) -> Genotypes:
    stores: list[Store] = []
    rows, swapped = [], []
    for view in views:
        panel = view.panels[0]
        as_stored = np.array_equal(view.slots, np.arange(panel.stores[0].people))
        if len(view.panels) > 1 or view.gaps or not as_stored:
            panel = Genotypes.from_stores(_as_store(view)).panels[0]
        rows.append(panel.rows + sum(store.variants for store in stores))
        swapped.append(panel.swapped)
        stores += panel.stores
    return Genotypes.from_stores(*stores).take_variants(np.concatenate(rows), swap=np.concatenate(swapped))


def same_people(first: Cohort, second: Cohort) -> bool:
    """Whether two cohorts list the same FID and IID pairs, in any order."""
    return len(first.samples) == len(second.samples) and bool((first.positions(second.samples) >= 0).all())


def share_variants(first: Cohort, second: Cohort) -> bool:
    """Whether over 5% of the smaller cohort's variants are in the other too, by ID or by place."""
    small, large = sorted([first.variants, second.variants], key=len)
    chromosomes = {*small["chromosome"].unique()} & {*large["chromosome"].unique()}
    if not chromosomes:
        return False
    placed = large.loc[large["base_pair_location"] > 0, "base_pair_location"]
    known = small["base_pair_location"].isin(placed) | occurs_in(small["variant_id"], large["variant_id"])
    return bool((known & small["chromosome"].isin(chromosomes)).mean() > 0.05)


def _genome_order(cohort: Cohort) -> tuple[str, int, str]:
    first = cohort.variants.iloc[0]
    name = first["chromosome"]
    return name.zfill(9) if name.isdecimal() else name, first["base_pair_location"], first["variant_id"]


def _common_name(names: list[str]) -> str:
    """``study.chr1`` and ``study.chr2`` give ``study``."""
    letters = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    start = "".join(column[0] for column in letters)
    if len(set(names)) > 1:
        start = start.rstrip("0123456789").removesuffix("chr").rstrip("._- ")
    return start or names[0]


def concatenate(cohorts: Sequence[Cohort]) -> Cohort:
    """The variants of cohorts with the `same_people`, in the order of the genome.

    The first chromosome's cohort gives the order of the people. Where it lacks a person's sex, parents or
    phenotype, the others give it.
    """
    if len(cohorts) == 1:
        return cohorts[0]
    first, *_ = cohorts = sorted(cohorts, key=_genome_order)
    samples, views, kept, dropped, start = first.samples, [], [], [], 0
    for cohort in cohorts:
        order = cohort.positions(first.samples)
        views.append(cohort.genotypes.take_people(order))
        theirs = cohort.samples.iloc[order].set_axis(samples.index)
        samples = samples.mask(
            samples.isna() | samples.eq("") | samples.eq(0) & (samples.columns == "sex"), theirs
        )
        kept.append(cohort.variants.set_axis(cohort.variants.index + start))
        dropped.append(cohort.excluded_variants.set_axis(cohort.excluded_variants.index + start))
        start += label_count(cohort.variants, cohort.excluded_variants)
    variants = pd.concat(kept).fillna({"reason": "", "filter": "", "missing_in": ""})
    sources = [cohort.samples["source"] for cohort in cohorts]
    if all(source.nunique() == 1 for source in sources):
        samples = samples.assign(source=_common_name([source.iloc[0] for source in sources]))
    return replace(
        first,
        samples=samples,
        variants=variants.assign(variant_id=unique_ids(variants)),
        genotypes=follow_sex(_end_to_end(views), samples["sex"].to_numpy()),
        excluded_variants=pd.concat(dropped),
        notes=tuple(dict.fromkeys(note for cohort in cohorts for note in cohort.notes)),
    )


def label_count(kept: pd.DataFrame, excluded: pd.DataFrame) -> int:
    """One more than the highest index label of a cohort's people, or of its variants."""
    return int(max(table.index.to_numpy(np.int64).max(initial=-1) for table in (kept, excluded))) + 1
