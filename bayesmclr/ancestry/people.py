"""Who goes on a map, and the tables that say where they went."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.pedigree import assign_roles, person_index


def people_to_map(cohort: Cohort) -> tuple[Ints, Bools]:
    """The positions of the probands, cases and controls in order of ID, and which of them are unrelated.

    In a reference panel, where nobody has a status, they are the people whom the pedigree leaves unrelated.
    """
    roles = cohort.roles
    if cohort.samples["status"].isna().all():
        roles = assign_roles(cohort.samples.assign(status=0.0), cohort.excluded_samples.fillna({"status": 0}))
    order = person_index(cohort.samples).argsort()
    people = order[roles["role"].isin(["proband", "case", "control"]).to_numpy()[order]]
    return people, roles["matchable"].to_numpy()[people]


def tabulate(
    cohort: Cohort,
    people: Ints,
    reasons: Array,
    coordinates: Floats,
    clusters: Array,
    insets: Array | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The people on the map and those set aside, each in the cohort's order.

    `coordinates`, `clusters` and `insets` have a row for each of `people` whose reason is empty.
    """
    names = cohort.samples[["FID", "IID"]].iloc[people].set_axis(people)
    axes = {f"EV{axis + 1}": values for axis, values in enumerate(np.asarray(coordinates, dtype=float).T)}
    table = names[reasons == ""].assign(cluster=clusters, **axes)
    if insets is not None:
        table.insert(3, "inset", pd.array(insets, dtype="str"))
    set_aside = names.assign(reason=reasons).astype({"reason": str})[reasons != ""]
    return table.sort_index().reset_index(drop=True), set_aside.sort_index().reset_index(drop=True)
