"""Parent of origin: does an allele's effect depend on which parent passed it on?"""

import numpy as np

from bayesmclr.arrays import Array, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.numerics.tails import normal_log_p


def parent_of_origin(cohort: Cohort, probands: Ints, variants: Ints) -> dict[str, Array]:
    """Compare fathers' with mothers' transmissions, in trios where just one parent is heterozygous.

    This is a Mantel-Haenszel test over the other parent's genotype, so a main effect, dominance and a
    maternal effect all cancel. ``origin_z`` is positive where fathers transmit the effect allele more
    often. The p-value has a continuity correction, and the variance is empirical if there are siblings.
    """
    fathers, mothers = (parent[probands] for parent in cohort.parents)
    people = cohort.genotypes.take_people(np.r_[probands, fathers, mothers])
    child, father, mother = np.split(people.calls(variants), 3, axis=1)
    residuals = np.zeros(child.shape, np.float32)
    variance = np.zeros(len(variants))
    for other in (0, 2):
        consistent = (child == other) | (child == 1)
        paternal = consistent & (father == 1) & (mother == other)
        used = paternal | (consistent & (mother == 1) & (father == other))
        transmitted = used & (child == 1 + other // 2)
        n = np.maximum(used.sum(axis=1), 2)
        share, rate = paternal.sum(axis=1) / n, transmitted.sum(axis=1) / n
        residuals += used * (paternal - share[:, None]) * (transmitted - rate[:, None])
        variance += (used.sum(axis=1) > 1) * n * n / (n - 1) * share * (1 - share) * rate * (1 - rate)
    family = cohort.roles["family"].to_numpy()[probands]
    if len(np.unique(family)) < len(family):
        order = np.argsort(family)
        by_family = np.add.reduceat(
            residuals[:, order], np.unique(family[order], return_index=True)[1], axis=1
        )
        variance = np.maximum(variance, (by_family**2).sum(axis=1))
    score = residuals.sum(axis=1, dtype=float)
    deviation = np.sqrt(np.where((variance > 0) & cohort.autosomal[variants], variance, np.nan))
    log_p = normal_log_p(np.maximum(np.abs(score) - 0.5, 0) / deviation)
    return {"origin_z": score / deviation, "neg_log_10_origin_p_value": np.abs(log_p) / np.log(10)}
