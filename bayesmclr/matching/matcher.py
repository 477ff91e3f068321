"""The verb `match`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import require_amount, require_choice
from bayesmclr.matching.design import UNLIMITED, Design, Links, link, ranks
from bayesmclr.matching.distances import MapSpace, MatrixSpace, Space, ibs_distances
from bayesmclr.matching.network import Linker
from bayesmclr.matching.options import check_supply, chosen_design, scales
from bayesmclr.matching.people import (
    NO_COUNTERPART,
    NO_EXACT_MATCH,
    NO_MAP,
    NO_VALUE,
    candidates,
    exact_groups,
    group_members,
    located,
    nobody_matched,
    numbered_strata,
    unlinked_reasons,
)
from bayesmclr.matching.result import Matching
from bayesmclr.matching.solvers import SOLVERS
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import thread_count

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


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
        between near neighbours. None sets no limit. Where controls are limited, a number or None
        matches as many people as possible; ``auto`` does not spoil many matches to make one more.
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
    require_choice("distance", distance, ("eigenmap", "ibs"))
    require_choice("solver", solver, ("auto", *SOLVERS))
    require_amount("caliper", caliper, "auto", None)
    require_amount("size_cost", size_cost, "auto")
    thread_count(threads)
    shape = chosen_design(design, controls_per_case, min_controls, max_controls, closest_controls)
    people = candidates(cohort, seed)
    is_control, is_proband = (people["role"].eq(role).to_numpy() for role in ("control", "proband"))
    # With no map, nothing shows that another study's controls share the affected people's ancestry.
    blind = distance == "eigenmap" and ancestry is not None and not ancestry.mapped
    blind = blind and cohort.samples["source"].nunique() > 1
    exact = [exact] if isinstance(exact, str) else [*(exact or ())]
    groups = exact_groups(cohort, exact + ["source"] * blind, covar)[people["position"]]

    reasons = np.where(groups < 0, NO_VALUE, "").astype(object)
    if not is_control.any():
        reasons[:] = NO_COUNTERPART
    elif distance == "eigenmap":
        coordinates, reasons = located(people, ancestry, reasons)
    pool = np.flatnonzero((reasons == "") & people["matchable"].to_numpy())

    links = pool[:0], pool[:0]
    lengths: Floats = np.zeros(0)
    settings: dict[str, Any] = {"distance": distance}
    if is_control[pool].all() or not is_control[pool].any():
        reasons[pool] = NO_COUNTERPART
    else:
        roles = is_control[pool], is_proband[pool]
        check_supply(shape, design, *roles)
        space: Space
        if distance == "ibs":
            space = MatrixSpace(ibs_distances(cohort, people["position"].to_numpy()[pool], threads))
        else:
            space = MapSpace(coordinates[pool], threads)
        pairs = int(min(roles[0].sum(), (~roles[0]).sum()))
        reach, cost = scales(space, caliper, size_cost, pairs)
        shape = replace(shape, size_cost=cost if design == "full" else 0.0, exhaustive=caliper != "auto")
        step = shape.step(max(min(reach, space.diameter), space.diameter / 2**20) or 1.0, pairs, len(pool))
        # A pair at exactly the caliper is within it, however its distance rounds.
        linker = Linker(space, reach + 1e-14 * space.diameter, step, solver, len(pool))
        found = _link_groups(linker, shape, groups[pool], *roles, cases_first)
        found = _trimmed(space, found, roles[1], closest_controls or UNLIMITED)
        reasons[pool] = unlinked_reasons(space, linker.reach, found, groups[pool], roles[0])
        links, lengths = (pool[found[0]], pool[found[1]]), space.between(*found)
        settings |= {
            "caliper": reach if np.isfinite(reach) else None,
            "size_cost": shape.size_cost,
            "solver": linker.solver_used,
            "error_bound": 5 * step * len(pool) if space.diameter else 0.0,
        }
    if blind:
        reasons[reasons == NO_EXACT_MATCH] = NO_MAP
    if not len(lengths) and not is_proband.any():
        raise nobody_matched(reasons[~is_control], settings.get("caliper"))
    strata, stratum = numbered_strata(people, links, reasons)
    lengths_by_stratum = pd.Series(lengths, stratum[links[0]])
    return replace(Matching.describe(strata, ancestry, lengths=lengths_by_stratum), **settings)


def _link_groups(
    linker: Linker, shape: Design, groups: Ints, is_control: Bools, is_proband: Bools, cases_first: bool
) -> Links:
    found = []
    for members in group_members(groups):
        affected, controls = members[~is_control[members]], members[is_control[members]]
        turns = [affected[~is_proband[affected]], affected[is_proband[affected]]]
        for turn in turns if cases_first else [affected]:
            found.append(link(linker, shape, turn, is_proband[turn], controls))
            controls = controls[~np.isin(controls, found[-1][1])]
    affected, controls = map(np.concatenate, zip(*found, strict=True))
    return affected, controls


def _trimmed(space: Space, links: Links, is_proband: Bools, closest: int) -> Links:
    """Keep the nearest proband of each control, and the `closest` controls of each affected person."""
    affected, controls = links
    lengths: Floats = space.between(affected, controls)
    further = is_proband[affected] & (ranks(controls, lengths, ~is_proband[affected]) > 0)
    kept = ~further & (ranks(affected, lengths) < closest)
    return affected[kept], controls[kept]
