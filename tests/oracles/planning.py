"""Power by brute force: the share of simulated variants that the real screen finds."""

import numpy as np

import bayesmclr as bm
from tests.studies import simulated


def dealt(trios, cases, controls):
    """The (probands, cases, controls) of each stratum, dealt out one person at a time."""
    count = min(trios + cases, controls)
    shapes = np.zeros((count + max(trios - count, 0), 3), int)
    shapes[len(shapes) - trios :, 0] = 1
    for column, people in ((1, cases), (2, controls)):
        for person in range(people if count else 0):
            shapes[person % count, column] += 1
    return shapes


def simulated_power(seed, shapes, frequency, relative_risk, alphas, replicates):
    """The strata, and the screen's power in them at each of `alphas`."""
    cohort, strata = simulated(seed, shapes, replicates, frequency=frequency, beta=np.log(relative_risk))
    evidence = bm.screen(cohort, strata).table["neg_log_10_p_value"]
    return strata, [(evidence > -np.log10(alpha)).mean() for alpha in alphas]
