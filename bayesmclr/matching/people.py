"""Who can be matched, who ends in which stratum, and why the rest are set aside."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.matching.design import Links
from bayesmclr.matching.distances import Space, nearest
from bayesmclr.matching.result import places
from bayesmclr.pedigree import person_index
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

OFF_MAP = "not on the eigenmap"
NO_VALUE = "no value to match exactly on"
NO_COUNTERPART = "nobody to compare with"
NO_EXACT_MATCH = "no exact match"
NO_MAP = "no ancestry map to match across cohorts"
BEYOND_CALIPER = "nobody within the caliper"
TOO_FEW_CONTROLS = "too few controls left"
SURPLUS = "surplus control"


def candidates(cohort: Cohort, seed: int) -> pd.DataFrame:
    """Probands, cases and controls in a seeded order that ignores the cohort's; labels rank them by ID."""
    roles = cohort.roles
    is_proband = roles["role"] == "proband"
    people = cohort.samples[["FID", "IID", "sex"]].assign(
        role=roles["role"],
        matchable=roles["matchable"],
        multiplex=is_proband & (is_proband.groupby(roles["family"]).transform("sum") > 1),
        position=range(len(cohort.samples)),
    )
    people = people[people["role"].isin(["proband", "case", "control"])]
    counts = people["role"].value_counts()
    if "proband" not in counts and "case" not in counts:
        raise InputError(
            f"There is no affected person among the {len(cohort.samples):,} people with usable genotypes. "
            "Check the phenotype column and its coding."
        )
    if "proband" not in counts and "control" not in counts:
        raise InputError(
            f"There is nobody to compare the {counted(counts['case'], 'case')} with: no control and no "
            "complete trio. Add controls, or check the phenotype and parent columns."
        )
    people = people.sort_values(["FID", "IID"], ignore_index=True)
    return people.iloc[np.random.default_rng(seed).permutation(len(people))]


def exact_groups(cohort: Cohort, exact: Sequence[str], covar: PathLike | pd.DataFrame | None) -> Ints:
    """For everyone in the cohort, a number shared by those who agree on `exact`, or -1 if a value lacks."""
    names = list(dict.fromkeys(exact))
    if not names:
        return np.zeros(len(cohort.samples), np.int64)
    table = cohort.samples.assign(sex=cohort.samples["sex"].replace(0, np.nan))
    columns = {name: table[name].to_numpy() for name in table}
    if covar is not None:
        from bayesmclr.io.tables.covariates import read_labels

        covariates = read_labels(covar, cohort.samples)
        columns |= {name: covariates[name].to_numpy() for name in covariates}
    if absent := [name for name in names if name not in columns]:
        raise InputError(
            f"There is no column {absent[0]!r} to match exactly on. Choose from {', '.join(columns)}, or "
            "give a covariate table that has it."
        )
    values = pd.DataFrame({name: columns[name] for name in names})
    return values.groupby(names).ngroup().fillna(-1).to_numpy(np.int64)


def located(people: pd.DataFrame, ancestry: "Eigenmap | None", reasons: Array) -> tuple[Floats, Array]:
    """The coordinates of `people`, and `reasons` with one for each person whom the map lacks."""
    if ancestry is None:
        raise InputError(
            f"Matching {counted(people['role'].eq('control').sum(), 'control')} needs an eigenmap. Pass "
            "bayesmclr.eigenmap(cohort), or use distance='ibs'."
        )
    coordinates, mapped = places(people, ancestry)
    if not mapped.any():
        raise InputError(
            f"None of the {len(people):,} people to match is among the {len(ancestry.table):,} on the "
            "eigenmap. Check its FID and IID columns."
        )
    rows = person_index(ancestry.set_aside).get_indexer(person_index(people[~mapped]))
    reasons = reasons.copy()
    reasons[~mapped] = np.array([*ancestry.set_aside["reason"], OFF_MAP], dtype=object)[rows]
    return coordinates, reasons


def group_members(groups: Ints) -> list[Ints]:
    """The people of each group but -1."""
    order = np.argsort(groups, kind="stable")[(groups < 0).sum() :]
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def unlinked_reasons(space: Space, reach: float, links: Links, groups: Ints, is_control: Bools) -> Array:
    """Why each person has no link, or else the empty string."""
    reasons = np.where(is_control, SURPLUS, TOO_FEW_CONTROLS).astype(object)
    reasons[np.r_[links]] = ""
    for members in group_members(groups):
        for side in (is_control[members], ~is_control[members]):
            unlinked, others = members[side & (reasons[members] != "")], members[~side]
            if not len(others):
                reasons[unlinked] = NO_EXACT_MATCH
            elif len(unlinked) and np.isfinite(reach):
                others = others[np.unique(space.sites[others], return_index=True)[1]]
                reasons[unlinked[nearest(space, unlinked, others, reach)[:, 0] < 0]] = BEYOND_CALIPER
    return reasons


def nobody_matched(reasons: Array, caliper: float | None) -> InputError:
    """The error for a study with no stratum, which names the restriction that cost most cases."""
    remedies = {
        NO_COUNTERPART: "No control is on the eigenmap with a value for each exact column: check both.",
        NO_MAP: "Give --eigenmap or --strata from other data, or --dims 0 if all are of one population.",
        NO_VALUE: "Fill in the exact column, or relax exact.",
        NO_EXACT_MATCH: "Relax exact: no control shares a case's values.",
        BEYOND_CALIPER: (
            "No control is like the cases on the map: they differ in ancestry, or in platform in a way that "
            "cannot be told from it. Find controls of closer ancestry. Widen the caliper from "
            f"{caliper or 0:.3g} only if you accept false positives."
        ),
        TOO_FEW_CONTROLS: "Ask for fewer controls a case, or relax the caliper or exact.",
    }
    counts = pd.Series(reasons).value_counts()
    causes = "; ".join(f"{count:,}: {reason}" for reason, count in counts.items())
    remedy = remedies.get(counts.index[0], "Use an eigenmap that holds the cases.")
    return InputError(f"No case could be matched ({causes}). {remedy}")


def numbered(people: pd.DataFrame, pool: Ints, centres: Ints) -> Ints:
    """Each person's stratum, from 1 by the ID of its centre, or 0. A proband in none stands alone.

    `centres` has an entry for each of `pool`: a position in `pool`, or -1.
    """
    centre = np.where(people["role"] == "proband", np.arange(len(people)), -1)
    centre[pool[centres >= 0]] = pool[centres[centres >= 0]]
    placed = centre >= 0
    stratum = np.zeros(len(people), np.int64)
    stratum[placed] = np.unique(people.index.to_numpy()[centre[placed]], return_inverse=True)[1] + 1
    return stratum


def tabulated(people: pd.DataFrame, reasons: Array) -> Strata:
    """The strata of `people`, of whom those in ``stratum`` 0 are set aside."""
    people = people.assign(reason=pd.array(reasons, dtype="str")).sort_index()
    table = people[people["stratum"] > 0].filter(["FID", "IID", "stratum", "role", "x_stratum"])
    set_aside = people.loc[people["stratum"] == 0, ["FID", "IID", "reason", "role"]]
    table = table.sort_values("stratum", kind="stable", ignore_index=True)
    return Strata(table, set_aside.reset_index(drop=True))
