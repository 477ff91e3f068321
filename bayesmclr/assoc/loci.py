"""Clumping hits into loci."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.linkage import unit_rows

REACH = 1_000_000
LINKED_R2 = 0.1
_PEOPLE, _CELLS = 4000, 2**25
"""LD is measured in a sample of people, which is smaller where a run of hits is very long."""


def clump(cohort: Cohort, table: pd.DataFrame) -> pd.Series:
    """Number the loci, best first. Each lead takes the other hits within 1 Mb that have r2 >= 0.1 with it.

    `table` is a screen, in the order of the cohort's variants. Variants that are no hit get NA.
    """
    hits = table.reset_index(drop=True)[table["hit"].to_numpy()]
    locus = np.zeros(len(table), np.int64)
    if len(hits):
        people = cohort.samples.reset_index(drop=True).sort_values(["FID", "IID"]).index.to_numpy()
        hits = hits.sort_values(["neg_log_10_p_value", "variant_id"], ascending=[False, True])
        place = pd.factorize(hits["chromosome"])[0] * 2**40 + hits["base_pair_location"].to_numpy()
        by_place, lead = np.argsort(place), np.arange(len(hits))
        for run in np.split(by_place, np.flatnonzero(np.diff(place[by_place]) > REACH) + 1):
            if len(run) > 1:
                enough = int(np.clip(_CELLS // len(run), 200, _PEOPLE))
                genotypes = cohort.genotypes.take_people(np.sort(people[:: -(-len(people) // enough)]))
                blocks = genotypes.blocks(hits.index.to_numpy()[run])
                rows = np.vstack([unit_rows(genotypes.dosages(block)).astype(np.float32) for block in blocks])
                lead[run] = run[_leads(rows, place[run], np.argsort(run))]
        locus[hits.index] = np.unique(lead, return_inverse=True)[1] + 1
    return pd.Series(pd.arrays.IntegerArray(locus, locus == 0), index=table.index)


def _leads(rows: Floats, place: Ints, best_first: Ints) -> Ints:
    """The lead of each hit in a run of neighbours, which are in order of `place`."""
    lead = np.full(len(rows), -1)
    starts, ends = (np.searchsorted(place, place + shift) for shift in (-REACH, REACH + 1))
    for hit in best_first:
        if lead[hit] < 0:
            near = slice(starts[hit], ends[hit])
            lead[near][(lead[near] < 0) & ((rows[near] @ rows[hit]) ** 2 >= LINKED_R2)] = lead[hit] = hit
    return lead
