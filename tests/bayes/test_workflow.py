import arviz as az
import numpy as np
import pytest
from scipy.special import logsumexp

import bayesmclr as bm
from bayesmclr import bayes
from tests.bayes.studies import study
from tests.oracles import bayes as oracle


@pytest.fixture(scope="module")
def dominant():
    """v1 is overdominant, and v2 multiplicative."""
    data = study(np.random.default_rng(0), [0.3, 0.6], dominance=np.array([1.0, 0]), trios=150, cases=100)
    return data, {
        model: bm.posterior(*data, variants=["v1", "v2"], model=model) for model in ("fixed", "genotype")
    }


def test_the_predictive_check_finds_dominance(dominant):
    data, fits = dominant

    def smallest_tail(model, variant):
        return bayes.predictive_check(fits[model], *data, variant).table["tail_probability"].min()

    assert smallest_tail("fixed", "v1") < 0.001
    assert min(smallest_tail("fixed", "v2"), smallest_tail("genotype", "v1")) > 0.02


def test_the_prior_predicts_more_widely(dominant):
    data, fits = dominant
    before, after = (
        bayes.predictive_check(fits["fixed"], *data, "v2", group=group) for group in ("prior", "posterior")
    )
    assert before.table["observed"].sum() == 250
    assert after.table["mean"].sum() == pytest.approx(250)
    assert np.ptp(before.table.loc[2, ["lower", "upper"]]) > 2 * np.ptp(
        after.table.loc[2, ["lower", "upper"]]
    )
    assert before.plot().get_title() == "prior predictive, v2"


def test_loo_equals_leaving_each_stratum_out(mixed):
    grid = np.linspace(-3, 3, 601)
    logs = oracle.log_likelihoods(oracle.comparison_sets(*mixed, 0), lambda copies, _: copies[0] * grid)
    whole = logs.sum(axis=0) - 2.5 * np.log1p((grid / 0.4) ** 2 / 4)
    gain = (logsumexp(whole) - logsumexp(whole - logs, axis=1) - logs[:, 300]).sum()
    fit = bm.posterior(*mixed, variants="v1", model="fixed")
    assert bayes.compare({"one": fit}, *mixed, "v1").table["gain"][0] == pytest.approx(gain, abs=0.25)
    assert 0.5 < az.loo(bayes.log_likelihood(fit, *mixed, "v1")).p < 1.5


def test_comparison_prefers_the_true_model(dominant):
    data, fits = dominant
    table = bayes.compare(fits, *data, "v1").table
    assert table["fit"].tolist() == ["genotype", "fixed"]
    assert table["behind"][1] > 2 * table["behind_se"][1]


def test_fits_of_different_data_are_not_compared(mixed):
    fits = {model: bm.posterior(*mixed, variants=["v1", "v2"], model=model) for model in ("fixed", "joint")}
    with pytest.raises(bm.InputError, match="differ in who is compared"):
        bayes.compare(fits, *mixed, "v1")


def test_a_rare_variant_is_more_sensitive_to_the_prior(mixed):
    result = bayes.prior_sensitivity(*mixed, variants=["v2", "v3"], model="fixed", factors=[3])
    wider = result.table.query("factor == 3")["shift"].to_numpy()
    assert wider[1] > abs(wider[0])
    assert "v3" in repr(result)
