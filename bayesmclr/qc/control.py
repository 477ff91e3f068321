"""Quality control: which people and variants enter the analysis."""

from typing import Literal

import numpy as np

from bayesmclr.cohort import Cohort


def quality_control(
    cohort: Cohort,
    *,
    min_maf: float | None = 0.01,
    relatives: Literal["remove", "keep"] = "remove",
    threads: int | None = None,
) -> Cohort:
    """Exclude rare variants."""
    if min_maf is None:
        return cohort
    rare = []
    for block in cohort.genotypes.blocks():
        calls = cohort.genotypes.calls(block)
        alleles = 2 * (calls >= 0).sum(axis=1)
        copies = calls.clip(0).sum(axis=1)
        rare.append(np.minimum(copies, alleles - copies) < min_maf * alleles)
    return cohort.exclude_variants(np.concatenate(rare), "rare")
