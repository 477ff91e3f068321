"""A variant's effect from each part of a study: the trios, the unrelated people, and both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from bayesmclr.assoc.matched.screen import matched_screen
from bayesmclr.errors import InputError
from bayesmclr.likelihood.analysis import Analysis, at_variants
from bayesmclr.strata import Strata


def screens_by_design(analysis: Analysis, variant_ids: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The screen's rows for these variants in each design that can estimate them, before any batch check.

    Among the unrelated, probands count as ordinary cases.
    """
    few = at_variants(analysis.cohort, analysis.cohort.variant_positions(variant_ids))
    unchecked = replace(analysis, cohort=few, settings=replace(analysis.settings, batch_check=False))
    designs = {
        "Trios only": Strata.from_trios(few),
        "Unrelated only": Strata(analysis.strata.table.replace({"role": {"proband": "case"}})),
        "Combined": analysis.strata,
    }
    tables = {}
    for label, strata in designs.items():
        with suppress(InputError):  # This part alone has nobody to compare.
            tables[label] = matched_screen(unchecked.within(strata), threads=1).table.dropna(subset="beta")
    return tables
