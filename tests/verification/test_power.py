"""The planner against the real screen, over a grid of designs, frequencies and thresholds."""

import numpy as np
import pytest

import bayesmclr as bm
from tests.oracles.planning import dealt, simulated_power
from tests.studies import simulated

REPLICATES = 10_000
ALPHAS = (5e-8, 1e-5, 1e-3)
DESIGNS = {
    "300 trios": dealt(300, 0, 0),
    "200 trios, 1,000 controls": dealt(200, 0, 1000),
    "300 pairs": dealt(0, 300, 300),
    "200 cases, 2,000 controls": dealt(0, 200, 2000),
    "200 trios, 100 cases, 150 controls": dealt(200, 100, 150),
    "uneven strata": [(1, 0, 0)] * 50 + [(1, 3, 1)] * 30 + [(0, 1, 12)] * 40 + [(0, 1, 1)] * 50,
    "three large strata": [(0, 100, 100), (0, 60, 400), (0, 40, 20)],
}


@pytest.mark.parametrize(("frequency", "side"), [(0.03, 2.0), (0.2, 2.0), (0.4, 0.5)])
@pytest.mark.parametrize("design", DESIGNS)
def test_planned_power_is_within_two_points_of_simulated(design, frequency, side):
    _, strata = simulated(0, DESIGNS[design], 1)
    middling = bm.power(strata, frequency=frequency, relative_risk=side, alpha=1e-5, target_power=0.5)
    risk = middling.detectable_relative_risk
    _, found = simulated_power(1, DESIGNS[design], frequency, risk, ALPHAS, REPLICATES)
    planned = [bm.power(strata, frequency=frequency, relative_risk=risk, alpha=a).power for a in ALPHAS]
    errors = 100 * (np.array(planned) - found)
    print(
        f"\n{design}, frequency {frequency}, risk {risk:.2f}: {np.round(found, 3)}, off by {errors.round(1)}"
    )
    assert np.abs(errors).max() < 2
