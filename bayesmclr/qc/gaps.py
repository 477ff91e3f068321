"""The record, in a cohort's tables, of who has no usable calls at each variant."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools
from bayesmclr.cohort import Cohort

BATCH = "qc_batch"
"""The column of `Cohort.samples` that holds each person's batch, as QC found it."""
NOBODY_AFFECTED = "nobody affected has it"


def with_entry(variants: pd.DataFrame, column: str, where: Bools, entry: str | pd.Series) -> pd.DataFrame:
    """Add `entry`, at these variants, to a column of lists that are separated by semicolons."""
    before = variants.get(column, pd.Series("", variants.index, dtype=str)).fillna("")
    after = (before + "; " + entry).str.removeprefix("; ").str.removesuffix("; ")
    return variants.assign(**{column: before.mask(where, after)})


def names(lists: pd.Series, entry: str) -> Bools:
    """Which of such `lists` hold `entry`."""
    codes, distinct = pd.factorize(lists.fillna(""))
    return np.array([f"; {entry}; " in f"; {text}; " for text in distinct], dtype=bool)[codes]


def with_gaps(cohort: Cohort) -> Cohort:
    """The cohort with each batch's calls hidden wherever QC listed it in ``missing_in``."""
    if BATCH not in cohort.samples:
        return cohort
    genotypes, batch = cohort.genotypes, cohort.samples[BATCH]
    for name in batch.unique():
        genotypes = genotypes.hide(names(cohort.variants["missing_in"], name), (batch == name).to_numpy())
    return replace(cohort, genotypes=genotypes)
