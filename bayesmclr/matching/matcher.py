"""The verb `match`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.chromosomes import MALE
from bayesmclr.cohort import Cohort
from bayesmclr.errors import require_amount, require_choice
from bayesmclr.matching.distances import MapSpace, MatrixSpace, Space, ibs_distances
from bayesmclr.matching.options import check_supply, chosen_design, inset_calipers, scales
from bayesmclr.matching.people import (
    NO_COUNTERPART,
    NO_EXACT_MATCH,
    NO_MAP,
    NO_VALUE,
    candidates,
    exact_groups,
    located,
    nobody_matched,
    numbered,
    tabulated,
)
from bayesmclr.matching.plans import Optimising, Plan, Pooling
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

    On a map with no axis, everyone shares one stratum, unless the design limits its size. If the cohort has
    X or Y variants, a second matching of like sex gives the column ``x_stratum``.

    Parameters
    ----------
    ancestry
        The eigenmap. Trios alone and IBS distance need none.
    caliper
        The longest distance from an affected person to a control of the stratum. ``auto`` is the larger
        of 0.2 times the root of the map's total variance, and the 95th percentile of the distances
        between near neighbours; each inset of the map also has its own. None sets no
        limit. Where controls are limited, a number or None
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
    if blind:
        exact.append("source")
    groups = exact_groups(cohort, exact, covar)[people["position"]]

    reasons = np.where(groups < 0, NO_VALUE, "").astype(object)
    if not is_control.any():
        reasons[:] = NO_COUNTERPART
    elif distance == "eigenmap":
        coordinates, reasons = located(people, ancestry, reasons)
    pool = np.flatnonzero((reasons == "") & people["matchable"].to_numpy())

    plan: Plan
    if is_control[pool].all() or not is_control[pool].any():
        reasons[pool], pool = NO_COUNTERPART, pool[:0]
        plan = Pooling(people.iloc[pool])
    elif distance == "eigenmap" and not (
        coordinates.shape[1] or shape.restricted or closest_controls or cases_first
    ):
        plan = Pooling(people.iloc[pool])
    else:
        check_supply(shape, design, is_control[pool], is_proband[pool])
        space: Space
        if distance == "ibs":
            space = MatrixSpace(ibs_distances(cohort, people["position"].to_numpy()[pool], threads))
        else:
            space = MapSpace(coordinates[pool], threads)
        pairs = int(min(is_control[pool].sum(), (~is_control[pool]).sum()))
        reach, cost = scales(space, caliper, size_cost, pairs)
        if (
            caliper == "auto"
            and distance == "eigenmap"
            and ancestry is not None
            and "inset" in ancestry.table
        ):
            insets = people.iloc[pool].merge(ancestry.table, on=["FID", "IID"], how="left")["inset"]
            space = MapSpace(
                coordinates[pool], threads, inset_calipers(coordinates[pool], insets, is_control[pool])
            )
        shape = replace(shape, size_cost=cost if design == "full" else 0.0, exhaustive=caliper != "auto")
        plan = Optimising(people.iloc[pool], space, shape, reach, solver, cases_first, closest_controls)

    found = plan.arrange(groups[pool])
    reasons[pool] = found.reasons
    if blind:
        reasons[reasons == NO_EXACT_MATCH] = NO_MAP
    if (found.centres < 0).all() and not is_proband.any():
        raise nobody_matched(reasons[~is_control], found.settings.get("caliper"))
    people["stratum"] = numbered(people, pool, found.centres)
    if cohort.variants["chromosome"].isin(["X", "Y"]).any():
        people["x_stratum"] = _of_like_sex(people, pool, groups[pool], plan)
    lengths = None
    if found.lengths is not None:
        lengths = found.lengths.set_axis(people["stratum"].to_numpy()[pool[found.lengths.index]])
    matching = Matching.describe(tabulated(people, reasons), ancestry, lengths=lengths)
    return replace(matching, distance=distance, **found.settings)


def _of_like_sex(people: pd.DataFrame, pool: Ints, groups: Ints, plan: Plan) -> pd.Series:
    """Each person's stratum on X and Y, from a second matching that is also exact on sex.

    It takes only the people whom the first matching kept, so that X is tested on nobody who is set aside.
    """
    sex = people["sex"].to_numpy()
    taken = (people["stratum"].to_numpy()[pool] > 0) & (sex[pool] != 0)
    like_sex = np.where(taken, 2 * groups + (sex[pool] == MALE), -1)
    centres = plan.arrange(like_sex, quickly=True).centres
    stratum = pd.Series(numbered(people, pool, centres), people.index, dtype="Int64")
    return stratum.where((stratum > 0) & (sex != 0))
