import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import chi2

import bayesmclr as bm
from tests.oracles.score import sets_at, subset_moments
from tests.studies import matched_study, simulated


def literal_likelihood(cohort, strata, variant):
    sets = list(sets_at(cohort.genotypes.dosages(np.array([variant]))[0], cohort, strata))
    return lambda beta: np.sum([subset_moments(x, cases, beta * np.array(x)) for x, cases in sets], axis=0)


def test_a_hit_gets_the_maximum_the_likelihood_ratio_and_the_profile_interval():
    cohort, strata = simulated(
        1, [(1, 0, 0), (1, 0, 2), (0, 2, 2), (0, 3, 1)] * 10, 1, frequency=0.15, beta=np.log(6)
    )
    row = bm.screen(cohort, strata).table.iloc[0]
    likelihood = literal_likelihood(cohort, strata, 0)
    best = brentq(lambda beta: likelihood(beta)[1], 0, 5)
    top, _, information = likelihood(best)
    assert (row["beta"], row["standard_error"]) == pytest.approx((best, information**-0.5), abs=1e-4)
    for bound in ("beta_lower", "beta_upper"):
        assert 2 * (top - likelihood(row[bound])[0]) == pytest.approx(3.8415, abs=2e-3)
    assert row["neg_log_10_lrt_p_value"] == pytest.approx(-np.log10(chi2.sf(2 * (top - likelihood(0)[0]), 1)))


def test_large_estimates_are_refined_even_where_they_are_no_hit():
    cohort, strata = simulated(2, [(0, 1, 12)] * 12, 400, frequency=0.05, beta=0.8)
    table = bm.screen(cohort, strata).table
    chosen = table[~table["hit"] & (table["beta"] > 0.5) & (table["flag"] == "")][:6]
    assert len(chosen) == 6
    for variant, row in chosen.iterrows():
        likelihood = literal_likelihood(cohort, strata, variant)
        assert row["beta"] == pytest.approx(brentq(lambda beta, at=likelihood: at(beta)[1], 0, 6), abs=0.01)


@pytest.mark.parametrize("transmissions", [1, 3, 12])
def test_separated_transmissions_get_firths_estimate_and_a_flag(transmissions):
    ones = np.ones((1, transmissions), int)
    row = bm.screen(
        *matched_study([(1, 0, 0)] * transmissions, {"child": ones, "father": ones, "mother": 0 * ones})
    ).table.iloc[0]
    assert row["flag"] == "separation"
    assert row["beta"] == pytest.approx(np.log((transmissions + 0.5) / 0.5), abs=0.01)
    assert 0 < row["standard_error"] < 2


def test_firths_interval_is_the_profile_of_the_penalised_likelihood():
    calls = {"case": np.array([[1] * 9 + [0] * 3]), "control": np.zeros((1, 36), int)}
    cohort, strata = matched_study([(0, 1, 3)] * 12, calls)
    row = bm.screen(cohort, strata).table.iloc[0]
    likelihood = literal_likelihood(cohort, strata, 0)

    def penalised(beta):
        return likelihood(beta)[0] + 0.5 * np.log(likelihood(beta)[2])

    best = minimize_scalar(lambda beta: -penalised(beta), bounds=(0, 10))
    assert row["beta"] == pytest.approx(best.x, abs=1e-3)
    for bound in ("beta_lower", "beta_upper"):
        assert 2 * (-best.fun - penalised(row[bound])) == pytest.approx(3.8415, abs=5e-3)
