import numpy as np
import pytest

import bayesmclr as bm
from tests.bayes.studies import calls_of, rebuilt, study


@pytest.fixture(scope="session")
def mixed():
    """Lone trios, matched trios and n:m strata, with missing calls. The last variant is rare."""
    rng = np.random.default_rng(0)
    cohort, strata = study(rng, [0.7, -0.3, 1.0], trios=60, cases=40, frequency=[0.3, 0.5, 0.02])
    calls = calls_of(cohort)
    calls[rng.random(calls.shape) < 0.03] = np.nan
    table = strata.table.assign(stratum=strata.table["stratum"].astype(int))
    table = table[(table["stratum"] >= 15) | (table["role"] == "proband")]
    table["stratum"] = table["stratum"].where(table["stratum"] < 70, table["stratum"] - 30)
    return rebuilt(cohort, calls), bm.Strata(table.reset_index(drop=True))


@pytest.fixture(scope="session")
def screened():
    """v1 and v2 have effects; v3 has an artefact; v4 has both."""
    beta, shift = np.zeros((2, 1500))
    beta[:4], shift[:4] = [0.8, -0.7, 0, 0.6], [0, 0, 0.9, 0.9]
    cohort, strata = study(np.random.default_rng(1), beta, trios=300, cases=150, shifts=(shift, shift))
    return cohort, strata, bm.screen(cohort, strata)


@pytest.fixture(scope="session")
def fit(screened):
    return bm.posterior(*screened, variants=["v1", "v2", "v3", "v4", "v5"])
