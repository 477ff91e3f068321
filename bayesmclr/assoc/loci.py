"""Clumping hits into loci."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort

REACH = 1_000_000
LINKED_R2 = 0.1
_PEOPLE = 4000


def clump(cohort: Cohort, table: pd.DataFrame) -> pd.Series:
    """Number the loci, best first. Each lead takes the other hits within 1 Mb that have r2 >= 0.1 with it.

    `table` is a screen, in the order of the cohort's variants. Variants that are no hit get NA.
    """
    hits = table.reset_index(drop=True)[table["hit"].to_numpy()]
    locus = np.zeros(len(table), np.int64)
    people = cohort.samples.reset_index(drop=True).sort_values(["FID", "IID"]).index.to_numpy()
    genotypes = cohort.genotypes.take_people(np.sort(people[:: -(-len(people) // _PEOPLE)]))
    place = pd.factorize(hits["chromosome"])[0] * 2**40 + hits["base_pair_location"].to_numpy()
    by_place, rows = np.argsort(place), hits.index.to_numpy()
    starts, ends = (np.searchsorted(place[by_place], place + shift) for shift in (-REACH, REACH + 1))
    number = 0
    for lead in np.lexsort((hits["variant_id"].to_numpy(str), -hits["neg_log_10_p_value"].to_numpy())):
        if locus[rows[lead]]:
            continue
        locus[rows[lead]] = number = number + 1
        near: Ints = rows[by_place[starts[lead] : ends[lead]]]
        for block in genotypes.blocks(near[locus[near] == 0]):
            dosages = unit_rows(genotypes.dosages(np.r_[rows[lead], block]))
            locus[block[(dosages[1:] @ dosages[0]) ** 2 >= LINKED_R2]] = number
    return pd.Series(pd.arrays.IntegerArray(locus, locus == 0), index=table.index)


def unit_rows(dosages: Floats) -> Floats:
    """Rows centred and of unit length, with 0 for no call, so that their products are correlations."""
    called = np.maximum((~np.isnan(dosages)).sum(axis=1, keepdims=True), 1)
    centred = np.nan_to_num(dosages - np.nansum(dosages, axis=1, keepdims=True) / called)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
