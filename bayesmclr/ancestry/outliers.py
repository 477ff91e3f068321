"""People who cannot be placed on the map, or whose ancestry nobody on the other side shares."""

import numpy as np

from bayesmclr.ancestry.options import FEWEST_SNPS
from bayesmclr.arrays import Array, Bools, Floats
from bayesmclr.genotypes.standardised import Standardised, evenly

OUTLIER = "ancestry outlier"
FEW_CALLS = "too few calls to map"
NO_COORDINATES = "no coordinates given"

LEAST_EXCESS = 0.08
"""Above a first-cousin mating's 0.0625, since inbreeding adds to the distance just as ancestry does."""
POPULATION = 10
MOST_COMPANIONS = 1000
COMPANION_SNPS = 10_000


def set_aside_reasons(
    snps: Standardised, status: Floats, outlier_sd: float | None, reach: float = 0.0
) -> tuple[Array, Floats]:
    """For each person, the reason to leave them off the map (or an empty text), and their call rate.

    A person's mean squared standardised genotype is their squared distance from the centre over all axes,
    so it also exposes a lone stranger who has too little weight to get an axis.

    Parameters
    ----------
    reach
        The largest such distance on the map that these people are projected onto. Within it, nobody is
        an outlier.
    """
    distance, call_rate = snps.norms()
    enough = call_rate * len(snps.values) >= FEWEST_SNPS / 2
    reasons = np.where(enough, "", FEW_CALLS).astype(object)
    if outlier_sd is None or not enough.any():
        return reasons, call_rate
    centre = float(np.median(distance[enough]))
    spread = 1.4826 * np.median(np.abs(distance[enough] - centre))
    # Fewer calls make a distance noisier.
    noisier = np.sqrt(np.maximum(np.median(call_rate[enough]) / np.maximum(call_rate, 1e-9), 1))
    limit = np.maximum(outlier_sd * spread * noisier, max(LEAST_EXCESS, reach + LEAST_EXCESS / 2 - centre))
    excess = np.where(enough, distance - centre, 0)
    remote = excess > limit
    if remote.any():
        reasons[remote & ~_accompanied(snps, status, excess, excess > limit / 2, call_rate)] = OUTLIER
    return reasons, call_rate


def _accompanied(
    snps: Standardised, status: Floats, excess: Floats, suspects: Bools, call_rate: Floats
) -> Bools:
    """Which suspects share half of their excess distance with people they could be compared with.

    That takes one person of the other status, or any two others if the cohort has only one status.
    A whole population stays in any case: it is for matching to find that it has no counterpart.
    """
    rows = np.flatnonzero(suspects)
    affected = status == 1
    companions = np.concatenate([evenly(rows[affected[rows] == side], MOST_COMPANIONS) for side in (0, 1)])
    snps = snps.take_variants(evenly(np.arange(len(snps.values)), COMPANION_SNPS))
    similarity = snps.take_people(rows).products(snps.take_people(companions).block)
    shared = similarity / np.outer(call_rate[rows], call_rate[companions]) > excess[rows, None] / 2
    accompanied = np.zeros(len(status), dtype=bool)
    others = (shared & (rows[:, None] != companions)).sum(axis=1)
    comparable = (shared & (affected[rows, None] != affected[companions])).any(axis=1)
    accompanied[rows] = comparable | (others >= (POPULATION - 1 if 0 < affected.sum() < len(affected) else 2))
    return accompanied
