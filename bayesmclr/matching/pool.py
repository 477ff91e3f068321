"""Cutting a huge pool of controls down to those that matching could use."""

from typing import Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_amount

NOT_NEEDED = "not needed from the control pool"
CONTROLS_AN_AFFECTED = 25
"""So many give 25/26 of the information that endless controls would."""
SMALLEST_POOL = 20_000


def choose_controls(
    cohort: Cohort, *, pool_size: float | Literal["auto"] | None = "auto", threads: int | None = None
) -> Cohort:
    """Keep, of a huge pool of controls, those nearest in ancestry to the affected. Call it before QC.

    The pool is the controls of every source that has more than `pool_size`. On a quick map, each queues
    behind the nearest affected person, closest first, and the queues are served in turn. So people of a
    scarce ancestry keep all of their controls.

    Parameters
    ----------
    pool_size
        How many to keep. ``auto`` is 25 for each affected person and at least 20,000, and leaves alone a
        pool that is not twice as large as that. None keeps everyone.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=30, controls=400, variants=2000).cohort
    >>> len(choose_controls(cohort, pool_size=100).samples)
    130
    """
    require_amount("pool_size", pool_size, "auto", None)
    if pool_size is None:
        return cohort
    pool, size = in_pool(cohort, pool_size)
    if not pool.any():
        return cohort

    from bayesmclr.ancestry import eigenmap

    ancestry = eigenmap(cohort, embedding="pca", max_tags=20_000, base_size=2500, threads=threads)
    placed, affected = cohort.positions(ancestry.table), (cohort.samples["status"] == 1).to_numpy()
    if not (ancestry.mapped and affected[placed].any()):
        return cohort
    candidates = placed[pool[placed]]
    # IDs are hashed to break ties, since their own order follows plates and recruitment.
    luck = pd.util.hash_pandas_object(cohort.samples[["FID", "IID"]].iloc[candidates], index=False).to_numpy()
    order = _in_turn(ancestry.coordinates[affected[placed]], ancestry.coordinates[pool[placed]], luck)
    kept = candidates[order[:size]]
    surplus = pool.copy()
    surplus[kept] = False
    return cohort.exclude_samples(surplus, NOT_NEEDED).with_note(
        f"Of a pool of {pool.sum():,} controls, the {len(kept):,} nearest in ancestry to the affected were "
        "kept. See pool_size."
    )


def in_pool(cohort: Cohort, pool_size: float | Literal["auto"]) -> tuple[Bools, int]:
    """Who is in a pool that is large enough to cut, and how many of them to keep."""
    role = cohort.roles["role"]
    affected, control = role.isin(["proband", "case"]).sum(), (role == "control").to_numpy()
    size = max(CONTROLS_AN_AFFECTED * affected, SMALLEST_POOL) if pool_size == "auto" else pool_size
    if size < 1 or size % 1:
        raise InputError(f"pool_size must be a whole number of 1 or more, or auto or None, not {size}.")
    source = pd.factorize(cohort.samples["source"])[0]
    pool = control & (np.bincount(source, control)[source] > size)
    return pool & (affected > 0) & (pool.sum() > size * (2 if pool_size == "auto" else 1)), int(size)


def _in_turn(affected: Floats, controls: Floats, luck: Ints) -> Ints:
    """The order in which controls are taken: each affected person's closest, then each one's second."""
    if not affected.shape[1]:
        return np.argsort(luck)
    from scipy.spatial import KDTree

    distance, nearest = KDTree(affected).query(controls)
    order = np.lexsort((luck, distance))
    turn = pd.Series(order).groupby(nearest[order]).cumcount().to_numpy()
    return order[np.argsort(turn, kind="stable")]
