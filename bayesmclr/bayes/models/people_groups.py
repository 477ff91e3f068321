"""Groups of affected people whose effects may differ, and strata that each belong to one group."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.result import GROUPINGS
from bayesmclr.errors import InputError
from bayesmclr.io import read_person_table
from bayesmclr.likelihood.score import ScoreTest
from bayesmclr.results import counted
from bayesmclr.strata import Strata

MOST_GROUPS = 30


def grouped(problem: Problem) -> tuple[Problem, Ints, list[str]]:
    """`problem` with strata of one group each; the group of each of the cohort's people; the groups' names.

    A stratum takes the group of most of its affected people. Of the others, a proband stands alone, and an
    unrelated case is left out. Ancestry belongs to the stratum, so under ``cluster`` everyone stays.
    """
    table = problem.analysis.strata.table.reset_index(drop=True)
    person = problem.cohort.positions(table)
    table = table.assign(stratum=pd.factorize(table["stratum"])[0], group=_labels(problem, table, person))
    affected, proband = table["role"] != "control", table["role"] == "proband"
    # A tie goes to the unrelated cases, since a proband loses least by standing alone.
    votes = table[affected].assign(votes=1 - proband / 1e6).groupby(["stratum", "group"])["votes"].sum()
    winner = votes.sort_values(ascending=False, kind="stable").reset_index().drop_duplicates("stratum")
    own = table["stratum"].map(winner.set_index("stratum")["group"])
    if _keyword(problem) == "cluster":
        table["group"] = own
    stray = affected & (table["group"] != own)
    left_out = stray & (~proband | table["group"].isna())
    table["stratum"] = table["stratum"].mask(stray, -1 - table.index.to_series())
    if left_out.any():
        problem.note(
            f"{counted(left_out.sum(), 'affected person', 'affected people')} had no group, or shared a "
            "stratum with more of another group, and did not count."
        )
    codes, names = pd.factorize(table["group"].where(affected & ~left_out), sort=True)
    if not 2 <= len(names) <= MOST_GROUPS:
        raise InputError(
            f"The affected people fall in {counted(len(names), 'group')}, and the heterogeneity model needs "
            f"2 to {MOST_GROUPS}. Choose another heterogeneity_by: design, source, cluster or a table."
        )
    group = np.full(len(problem.cohort.samples), -1)
    group[person] = codes
    strata = Strata(table.loc[~left_out, ["FID", "IID", "stratum", "role"]])
    return (
        replace(problem, analysis=replace(problem.analysis.within(strata), reconstructs=False)),
        group,
        names.tolist(),
    )


def group_of_entries(test: ScoreTest, group: Ints) -> Ints:
    """The group of the set of each entry of the test's terms."""
    terms = test.terms
    of_cases = np.where(terms.is_case, group[test.design.person[terms.rows]], -1)
    return np.maximum.reduceat(of_cases, terms.starts[:-1])[terms.member_of]


def _keyword(problem: Problem) -> str | None:
    source = problem.heterogeneity_by
    return source if isinstance(source, str) and source in GROUPINGS else None


def _labels(problem: Problem, table: pd.DataFrame, person: Ints) -> pd.Series:
    samples, keyword = problem.cohort.samples, _keyword(problem)
    if keyword == "design":
        return table["role"].map({"proband": "trios", "case": "unrelated"})
    if keyword == "source":
        return samples["source"].iloc[person].reset_index(drop=True)
    if keyword == "cluster":
        if problem.ancestry is None:
            raise InputError("Heterogeneity by cluster needs the eigenmap, as ancestry=.")
        clusters = problem.ancestry.table[["FID", "IID", "cluster"]].astype(str)
        return table[["FID", "IID"]].merge(clusters, how="left")["cluster"]
    given = read_person_table(problem.heterogeneity_by, samples)
    if given.shape[1] != 1:
        raise InputError(f"The table of groups needs one column beside the IDs, and has {given.shape[1]}.")
    return given.iloc[:, 0].reindex(samples.index[person]).reset_index(drop=True)
