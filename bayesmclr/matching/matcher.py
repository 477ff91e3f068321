"""The verb `match`: who can be matched, under which restrictions, and why the rest cannot."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.files import PathLike
from bayesmclr.matching.design import UNLIMITED, Design, Links, link, ranks
from bayesmclr.matching.distances import (
    MapSpace,
    MatrixSpace,
    Space,
    ibs_distances,
    nearest,
    neighbour_distances,
)
from bayesmclr.matching.network import Linker
from bayesmclr.matching.result import Matching, places
from bayesmclr.matching.solvers import SOLVERS
from bayesmclr.parallel import thread_count
from bayesmclr.results import counted
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

OFF_MAP = "not on the eigenmap"
NO_VALUE = "no value to match exactly on"
NO_COUNTERPART = "nobody to compare with"
NO_EXACT_MATCH = "no exact match"
BEYOND_CALIPER = "nobody within the caliper"
TOO_FEW_CONTROLS = "too few controls left"
SURPLUS = "surplus control"


def match(
    cohort: Cohort,
    ancestry: "Eigenmap | None" = None,
    *,
    caliper: float | Literal["auto"] | None = "auto",
    design: Literal["full", "pair"] = "full",
    controls_per_case: int = 1,
    min_controls: int | None = None,
    max_controls: int | None = None,
    closest_controls: int | None = None,
    exact: str | Sequence[str] = (),
    covar: PathLike | pd.DataFrame | None = None,
    distance: Literal["eigenmap", "ibs"] = "eigenmap",
    cases_first: bool = False,
    size_cost: float | Literal["auto"] = "auto",
    solver: Literal["auto", "networkx", "ortools"] = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> Matching:
    """Match probands and cases to controls of like ancestry.

    Each stratum is one affected person with controls, or one control with affected people. The strata
    minimise the total distance between their affected people and their controls, less `size_cost` times
    the effective sample size. A stratum holds at most one proband; a proband with no control stands alone.

    Parameters
    ----------
    ancestry
        The eigenmap. Trios alone and IBS distance need none.
    caliper
        The longest distance from an affected person to a control of the stratum. ``auto`` is the larger
        of 0.2 times the root of the map's total variance, and the 95th percentile of the distances
        between nearest neighbours. None sets no limit.
    design
        ``full`` uses everyone who has a counterpart within the caliper. ``pair`` gives each affected
        person exactly `controls_per_case` controls.
    min_controls, max_controls
        The least and most controls for each affected person in a full matching. With a minimum, no
        control is shared.
    closest_controls
        After matching, keep only this many controls in each stratum: the closest.
    exact
        Columns on which a stratum must agree, from ``cohort.samples`` (``sex``, ``source``) or `covar`.
    distance
        Euclidean on the ``eigenmap``, or ``ibs``: one less identity by state, for up to 10,000 people.
    cases_first
        Match the cases, and then the probands to the controls left, as Crossett et al. (2010) do.
    size_cost
        The distance that one more person of effective sample size is worth. ``auto`` scales it to the
        map, and is 0 with no caliper, which then gives the plain optimum.
    solver
        ``auto`` takes networkx where that is quick, and OR-Tools otherwise.
    seed
        Decides between people at the same place.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=20, controls=80, variants=500, fst=0).cohort
    >>> pairs = match(cohort, distance="ibs", design="pair", controls_per_case=2, caliper=None)
    >>> pairs.shape_counts.to_numpy().tolist()
    [[0, 1, 2, 20]]
    """
    _check_choice("distance", distance, ("eigenmap", "ibs"))
    _check_choice("solver", solver, ("auto", *SOLVERS))
    _check_amount("caliper", caliper, ("auto", None))
    _check_amount("size_cost", size_cost, ("auto",))
    thread_count(threads)
    shape = _design(design, controls_per_case, min_controls, max_controls, closest_controls)
    people = _candidates(cohort, seed)
    is_control, is_proband = (people["role"].eq(role).to_numpy() for role in ("control", "proband"))
    groups = _exact_groups(cohort, exact, covar)[people["position"]]

    reasons = np.where(groups < 0, NO_VALUE, "").astype(object)
    if not is_control.any():
        reasons[:] = NO_COUNTERPART
    elif distance == "eigenmap":
        if ancestry is None:
            raise InputError(
                f"Matching {counted(is_control.sum(), 'control')} needs an eigenmap. Pass "
                "bayesmclr.eigenmap(cohort), or use distance='ibs'."
            )
        coordinates, mapped = places(people, ancestry)
        if not mapped.any():
            raise InputError(
                f"None of the {len(people):,} people to match is among the {len(ancestry.table):,} on the "
                "eigenmap. Check its FID and IID columns."
            )
        reasons[~mapped] = OFF_MAP
    pool = np.flatnonzero((reasons == "") & people["matchable"].to_numpy())

    links, lengths = (pool[:0], pool[:0]), np.zeros(0)
    settings: dict[str, Any] = {"distance": distance}
    if is_control[pool].all() or not is_control[pool].any():
        reasons[pool] = NO_COUNTERPART
    else:
        roles = is_control[pool], is_proband[pool]
        _check_supply(shape, design, *roles)
        space: Space
        if distance == "ibs":
            space = MatrixSpace(ibs_distances(cohort, people["position"].to_numpy()[pool], threads))
        else:
            space = MapSpace(coordinates[pool], threads)
        reach, cost = _scales(space, caliper, size_cost, *roles)
        shape = replace(shape, size_cost=cost if design == "full" else 0.0)
        pairs = int(min(roles[0].sum(), (~roles[0]).sum()))
        step = shape.step(min(reach, space.diameter), pairs, len(pool))
        linker = Linker(space, reach, step, solver, len(pool))
        found = _link_groups(linker, shape, groups[pool], *roles, cases_first)
        found = _trimmed(space, found, roles[1], closest_controls or UNLIMITED)
        reasons[pool] = _reasons(space, reach, found, groups[pool], roles[0])
        links, lengths = (pool[found[0]], pool[found[1]]), space.between(*found)
        settings |= {
            "caliper": reach if np.isfinite(reach) else None,
            "size_cost": shape.size_cost,
            "solver": " and ".join(sorted(linker.solvers_used)) or None,
            "error_bound": 4 * step * len(pool) if space.diameter else 0.0,
        }
    if not len(lengths) and not is_proband.any():
        raise _nobody_matched(reasons[~is_control], settings.get("caliper"))
    strata, stratum = _strata(people, links, reasons)
    lengths_by_stratum = pd.Series(lengths, stratum[links[0]])
    return replace(Matching.describe(strata, ancestry, lengths=lengths_by_stratum), **settings)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(choices)}, not {value!r}.")


def _check_amount(name: str, value: Any, words: tuple[str | None, ...]) -> None:
    if value not in words and not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise InputError(f"{name} must be {', '.join(map(str, words))} or a number from 0 up, not {value!r}.")


def _design(design: str, ratio: int, least: int | None, most: int | None, closest: int | None) -> Design:
    _check_choice("design", design, ("full", "pair"))
    limits = {"min_controls": least, "max_controls": most, "closest_controls": closest}
    for name, value in (limits | {"controls_per_case": ratio}).items():
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise InputError(f"{name} must be a whole number from 1 up, not {value!r}.")
    for name, value in limits.items():
        if value and least and value < least:
            raise InputError(f"min_controls is {least}, but {name} is {value}. Relax one of them.")
    if design == "pair":
        if least or (most or ratio) != ratio:
            raise InputError(
                f"The pair design gives each case exactly {counted(ratio, 'control')}. Set controls_per_case "
                "instead of min_controls and max_controls, or use the full design."
            )
        return Design(ratio, ratio, 1)
    if ratio != 1:
        raise InputError(
            f"controls_per_case={ratio} belongs to the pair design. Choose that, or set min_controls and "
            "max_controls."
        )
    return Design(least or 1, min(most or UNLIMITED, UNLIMITED), 1 if least else UNLIMITED)


def _candidates(cohort: Cohort, seed: int) -> pd.DataFrame:
    """Probands, cases and controls in a seeded order that ignores the cohort's; labels rank them by ID."""
    people = cohort.samples[["FID", "IID"]].assign(
        role=cohort.roles["role"], matchable=cohort.roles["matchable"], position=range(len(cohort.samples))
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


def _exact_groups(cohort: Cohort, exact: str | Sequence[str], covar: PathLike | pd.DataFrame | None) -> Ints:
    """For everyone in the cohort, a number shared by those who agree on `exact`, or -1 if a value lacks."""
    names = [exact] if isinstance(exact, str) else list(dict.fromkeys(exact or ()))
    if not names:
        return np.zeros(len(cohort.samples), np.int64)
    table = cohort.samples.assign(sex=cohort.samples["sex"].replace(0, np.nan))
    columns = {name: table[name].to_numpy() for name in table}
    if covar is not None:
        from bayesmclr.io import read_covariates

        covariates = read_covariates(covar, cohort.samples).reindex(table.index)
        columns |= {name: covariates[name].to_numpy() for name in covariates}
    if absent := [name for name in names if name not in columns]:
        raise InputError(
            f"There is no column {absent[0]!r} to match exactly on. Choose from {', '.join(columns)}, or "
            "give a covariate table that has it."
        )
    values = pd.DataFrame({name: columns[name] for name in names})
    return values.groupby(names).ngroup().fillna(-1).to_numpy(np.int64)


def _check_supply(shape: Design, design: str, is_control: Bools, is_proband: Bools) -> None:
    cases, controls = (~is_control & ~is_proband).sum(), is_control.sum()
    if shape.max_cases == 1 and controls < (needed := max(cases, 1) * shape.min_controls):
        option = "controls_per_case" if design == "pair" else "min_controls"
        remedy = "Use the full design" if design == "pair" else "Leave min_controls out"
        raise InputError(
            f"Giving each case {counted(shape.min_controls, 'control')} of its own takes {needed:,}, but "
            f"there are {controls:,}. "
            + (f"Lower {option} to {controls // max(cases, 1)}." if controls >= cases else f"{remedy}.")
        )


def _scales(
    space: Space, caliper: float | str | None, size_cost: float | str, is_control: Bools, is_proband: Bools
) -> tuple[float, float]:
    """The caliper and the size cost, in units of distance."""
    reach = np.inf if caliper is None or isinstance(caliper, str) else float(caliper)
    if not space.diameter:
        return reach, 1.0
    cost = 0.0 if isinstance(size_cost, str) else float(size_cost)
    if caliper == "auto":
        reach = max(0.2 * space.spread, float(np.quantile(neighbour_distances(space), 0.95)))
    if size_cost == "auto" and caliper is not None:
        cost = 2 * space.spread / min(is_control.sum(), (~is_control).sum()) ** 0.5
    return reach, float(cost)


def _link_groups(
    linker: Linker, shape: Design, groups: Ints, is_control: Bools, is_proband: Bools, cases_first: bool
) -> Links:
    found = []
    for members in _members(groups):
        affected, controls = members[~is_control[members]], members[is_control[members]]
        turns = [affected[~is_proband[affected]], affected[is_proband[affected]]]
        for turn in turns if cases_first else [affected]:
            found.append(link(linker, shape, turn, is_proband[turn], controls))
            controls = controls[~np.isin(controls, found[-1][1])]
    affected, controls = map(np.concatenate, zip(*found, strict=True))
    return affected, controls


def _members(groups: Ints) -> list[Ints]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def _trimmed(space: Space, links: Links, is_proband: Bools, closest: int) -> Links:
    """Keep the nearest proband of each control, and the `closest` controls of each affected person."""
    affected, controls = links
    lengths: Floats = space.between(affected, controls)
    further = is_proband[affected] & (ranks(controls, lengths, ~is_proband[affected]) > 0)
    kept = ~further & (ranks(affected, lengths) < closest)
    return affected[kept], controls[kept]


def _reasons(space: Space, reach: float, links: Links, groups: Ints, is_control: Bools) -> np.ndarray:
    """Why each person has no link, or else the empty string."""
    reasons = np.where(is_control, SURPLUS, TOO_FEW_CONTROLS).astype(object)
    reasons[np.r_[links]] = ""
    for members in _members(groups):
        for side in (is_control[members], ~is_control[members]):
            unlinked, others = members[side & (reasons[members] != "")], members[~side]
            if not len(others):
                reasons[unlinked] = NO_EXACT_MATCH
            elif len(unlinked) and np.isfinite(reach):
                others = others[np.unique(space.sites[others], return_index=True)[1]]
                reasons[unlinked[nearest(space, unlinked, others, reach) < 0]] = BEYOND_CALIPER
    return reasons


def _nobody_matched(reasons: np.ndarray, caliper: float | None) -> InputError:
    remedies = {
        OFF_MAP: "Use an eigenmap that holds the cases.",
        NO_COUNTERPART: "No control is on the eigenmap with a value for each exact column: check both.",
        NO_VALUE: "Fill in the exact column, or relax exact.",
        NO_EXACT_MATCH: "Relax exact: no control shares a case's values.",
        BEYOND_CALIPER: f"Widen the caliper from {caliper or 0:.3g}, or find controls of closer ancestry.",
        TOO_FEW_CONTROLS: "Ask for fewer controls a case, or relax the caliper or exact.",
    }
    counts = pd.Series(reasons).value_counts()
    causes = "; ".join(f"{count:,}: {reason}" for reason, count in counts.items())
    return InputError(f"No case could be matched ({causes}). {remedies[counts.index[0]]}")


def _strata(people: pd.DataFrame, links: Links, reasons: np.ndarray) -> tuple[Strata, Ints]:
    """The strata, numbered by the ID of their centres, and each person's number."""
    affected, controls = links
    centre = np.where(people["role"] == "proband", np.arange(len(people)), -1)
    shared = np.bincount(controls, minlength=len(people))[controls] > 1
    centre[affected] = centre[controls] = np.where(shared, controls, affected)
    placed = centre >= 0
    stratum = np.zeros(len(people), np.int64)
    stratum[placed] = np.unique(people.index.to_numpy()[centre[placed]], return_inverse=True)[1] + 1
    people = people.assign(stratum=stratum, reason=pd.array(reasons, dtype="str")).sort_index()
    table = people.loc[people["stratum"] > 0, ["FID", "IID", "stratum", "role"]]
    set_aside = people.loc[people["stratum"] == 0, ["FID", "IID", "reason", "role"]]
    table = table.sort_values("stratum", kind="stable", ignore_index=True)
    return Strata(table, set_aside.reset_index(drop=True)), stratum
