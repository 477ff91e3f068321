"""Whom a method of screening uses, and why the others are left out."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.assoc.registry import METHODS
from bayesmclr.assoc.scan import Scan
from bayesmclr.cohort import Cohort
from bayesmclr.kinship.subjects import kin_of_the_unused
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def fates(
    cohort: Cohort, scan: Scan | None, strata: Strata | None, ancestry: "Eigenmap | None"
) -> pd.DataFrame:
    """`Cohort.table` with each person's role in `scan`. With a quantitative trait it is ``measured``."""
    people = _by_method(cohort, scan.method if scan else None, strata, ancestry)
    if scan and scan.incomplete is not None:
        rows = cohort.samples.index[cohort.positions(scan.incomplete)]
        dropped = rows[people.loc[rows, "role"].isin(["case", "control", "measured"])]
        people.loc[dropped, ["role", "reason"]] = "excluded", "lacks a covariate"
    return people


def _by_method(
    cohort: Cohort, method: str | None, strata: Strata | None, ancestry: "Eigenmap | None"
) -> pd.DataFrame:
    if method is not None and method not in METHODS:  # a screen that was made by hand
        return cohort.table
    if method is None or METHODS[method].compares == "strata":
        return cohort.table if strata is None else strata.fates(cohort)
    compares = METHODS[method].compares
    if compares == "trios":
        return Strata.from_trios(cohort).fates(cohort)
    people, samples = cohort.table, cohort.samples
    if compares == "pooled":
        return people
    if compares == "unrelated":
        from bayesmclr.assoc.population.unrelated import Sample

        mapped = ancestry if METHODS[method].needs == "eigenmap" else None
        samples = samples.iloc[Sample.of(cohort, ancestry=mapped).people]
        unused = cohort.samples.index.difference(samples.index)
        people.loc[unused, "role"] = "excluded"
        unexplained = (people.loc[unused, "reason"] == "") | people.loc[unused, "trait"].notna()
        people.loc[unused[unexplained], "reason"] = "not used by this method"
    else:
        samples = samples[~kin_of_the_unused(cohort)]
    measured = samples["trait"].notna() & (cohort.samples["status"].count() == 0)
    known = [samples["status"] == 1, samples["status"] == 0, measured]
    roles = np.select(known, ["case", "control", "measured"], "excluded")
    people.loc[samples.index, "role"] = roles
    people.loc[samples.index, "reason"] = np.where(roles == "excluded", "no phenotype", "")
    return people
