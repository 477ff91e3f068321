"""Each model's draws against quadrature on the enumerated likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, ndtr

import bayesmclr as bm
from bayesmclr.bayes.settings import Settings
from tests.bayes import calibration
from tests.bayes.studies import calls_of, every_variant, linked_pair, rebuilt, study
from tests.oracles import bayes as oracle

GRID = np.linspace(-5, 5, 4001)
STATED = {"level_spread": 1e-3, "shape_spread": 1e-3}


def assert_agrees(draws, mean, sd):
    """Within four Monte Carlo errors of 1,600 effective draws."""
    assert float(draws.mean()) == pytest.approx(mean, abs=0.1 * sd)
    assert float(draws.std()) == pytest.approx(sd, rel=0.1)


def plane(cohort, strata, variants, predictor, scales, **options):
    axes = np.reshape(np.meshgrid(*[np.linspace(-2.5, 2.5, 51)] * 2), (2, -1))
    sets = oracle.comparison_sets(cohort, strata, variants, **options)
    logs = oracle.log_likelihoods(sets, lambda genotypes, person: predictor(genotypes, person) @ axes).sum(
        axis=0
    )
    logs += oracle.normal_log_density(axes, np.array(scales)[:, None]).sum(axis=0)
    return [oracle.moments(axis, logs) for axis in axes]


@pytest.mark.parametrize("variant", range(3))
def test_hierarchical_under_its_stated_prior(mixed, variant):
    fit = bm.posterior(*mixed, variants=f"v{variant + 1}", priors=STATED, batch_check=False, draws=2000)
    prior, row = Settings.load("hierarchical").prior, fit.table.iloc[0]
    slab = logsumexp(
        oracle.normal_log_density(GRID[:, None], np.array(prior["scales"])), b=prior["weights"], axis=1
    )
    logs = oracle.log_likelihood_ratio(*mixed, variant, GRID) + slab + np.log(GRID[1] - GRID[0])
    share = sum(prior["weights"])
    assert row["log_10_bayes_factor"] == pytest.approx(
        (logsumexp(logs) - np.log(share)) / np.log(10), abs=1e-3
    )
    logs[2000] = np.logaddexp(logs[2000], np.log(1 - share))
    assert_agrees(fit.idata["posterior"]["beta"], *oracle.moments(GRID, logs))
    mass = np.exp(logs - logsumexp(logs))
    assert row["false_sign_rate"] == pytest.approx(
        min(mass[GRID <= 0].sum(), mass[GRID >= 0].sum()), rel=0.03
    )
    assert row["association_probability"] == pytest.approx(mass[np.abs(GRID) > 0.05].sum(), abs=0.005)


def test_fixed(mixed):
    fit = bm.posterior(*mixed, variants=every_variant(mixed[0]), model="fixed", draws=2000)
    for variant in range(3):
        logs = oracle.log_likelihood_ratio(*mixed, variant, GRID) - 2.5 * np.log1p((GRID / 0.4) ** 2 / 4)
        mean, sd = oracle.moments(GRID, logs)
        assert_agrees(fit.idata["posterior"]["beta"][..., variant], mean, sd)
        bounds = np.interp([0.025, 0.975], np.cumsum(np.exp(logs - logsumexp(logs))), GRID)
        np.testing.assert_allclose(
            fit.table[["beta_lower", "beta_upper"]].iloc[variant], bounds, atol=0.25 * sd
        )


def test_genotype(mixed):
    draws = bm.posterior(*mixed, variants=["v2", "v1"], model="genotype").idata["posterior"].to_dataset()
    for variant in range(2):
        expected = plane(*mixed, variant, lambda copies, _: np.r_[copies, copies == 1], [0.75, 0.5])
        for name, moments in zip(("beta", "dominance"), expected, strict=True):
            assert_agrees(draws[name].sel(variant=f"v{variant + 1}"), *moments)


def test_joint_separates_linked_variants():
    cohort, strata = linked_pair(np.random.default_rng(0), [0.8, 0], trios=80, cases=60)
    draws = bm.posterior(cohort, strata, variants=["v1", "v2"], model="joint").idata["posterior"]["beta"]
    for variant, moments in enumerate(
        plane(cohort, strata, [0, 1], lambda copies, _: copies, [0.75] * 2, four=False)
    ):
        assert_agrees(draws[..., variant], *moments)


@pytest.mark.parametrize("model", ["fixed", "joint"])
def test_a_confounding_covariate(model):
    rng = np.random.default_rng(5)
    cohort, strata = study(rng, [1.0], cases=200)
    exposure = (rng.normal(0.5 * calls_of(cohort)[0] + 0.8 * cohort.samples["status"])).round(1)
    covar = cohort.samples[["FID", "IID"]].assign(exposure=exposure)
    priors = {"effect_scale": 0.75} | ({"degrees_of_freedom": 1e4} if model == "fixed" else {})
    fit = bm.posterior(cohort, strata, variants="v1", model=model, covar=covar, priors=priors)
    expected, _ = plane(
        cohort, strata, 0, lambda copies, person: np.r_[copies, exposure[person]], [0.75, 2.5]
    )
    assert_agrees(fit.idata["posterior"]["beta"], *expected)


def test_heterogeneity_between_trios_and_unrelated_cases():
    cohort, strata = study(np.random.default_rng(6), [0.9], case_beta=0.1, trios=150, cases=150)
    fit = bm.posterior(cohort, strata, variants="v1", model="heterogeneity", draws=2000)
    grid = np.linspace(-3, 3, 301)
    in_trios = strata.table["stratum"].astype(int) < 150
    curves = [
        oracle.log_likelihood_ratio(cohort, bm.Strata(strata.table[part]), 0, grid)
        for part in (in_trios, ~in_trios)
    ]
    deviates = np.linspace(-2.5, 4.5, 50)
    spread = 0.1 * np.exp(deviates)
    kernel = np.exp(-((np.subtract.outer(grid, grid)[..., None] / spread) ** 2) / 2) / spread
    logs = sum(np.log(np.tensordot(np.exp(curve - curve.max()), kernel, 1) + 1e-300) for curve in curves)
    logs += oracle.normal_log_density(grid, 0.75)[:, None] - deviates**2 / 2
    draws = fit.idata["posterior"]
    assert_agrees(draws["beta"], *oracle.moments(grid[:, None], logs))
    assert_agrees(np.log(draws["between_sd"]), *oracle.moments(np.log(spread), logs))
    assert fit.row("v1")["difference_lower"] > 0
    assert [label.get_text() for label in fit.plot_groups("v1").get_yticklabels()] == [
        "trios (A)",
        "unrelated (A)",
    ]


def test_groups_from_a_table_split_the_strata_that_mix_them(mixed):
    cohort, strata = mixed
    sites = cohort.samples[["FID", "IID"]].assign(
        site=np.where(np.arange(len(cohort.samples)) < 60, "a", "b")
    )
    by_site, by_design = (
        bm.posterior(cohort, strata, variants="v1", model="heterogeneity", heterogeneity_by=by)
        for by in (sites, "design")
    )
    pd.testing.assert_series_equal(by_site.table["difference_mean"], by_design.table["difference_mean"])
    with pytest.raises(bm.InputError, match="fall in 1 group"):
        bm.posterior(cohort, strata, variants="v1", model="heterogeneity", heterogeneity_by="source")


@pytest.mark.parametrize("model", calibration.REPLICATES)
def test_monomorphic_and_separated_variants(mixed, model):
    cohort, strata = mixed
    calls = np.zeros((2, len(cohort.samples)))
    calls[1, 60:70] = 1
    options = {"cohort": rebuilt(cohort, calls), "strata": strata, "variants": ["v1", "v2"], "model": model}
    # Ten of the cases and none of the probands are carriers, which the checks take for an artefact.
    checked, table = (bm.posterior(**options, batch_check=check).table for check in (True, False))
    assert checked["beta_lower"][1] <= 0
    assert table["sound"].all() and checked["sound"].all()
    assert abs(table["beta_mean"][0]) < 0.1
    assert 0.3 < table["beta_mean"][1] < 5


@pytest.mark.parametrize(
    ("model", "replicates"),
    [("hierarchical", 2), ("fixed", 1), ("genotype", 1), ("joint", 5), ("heterogeneity", 1)],
)
def test_calibration_in_brief(model, replicates):
    calibration.assert_calibrated(calibration.REPLICATES[model], replicates)


@pytest.mark.parametrize(("shift", "width"), [(0.5, 1), (0, 1.3), (0, 0.7)])
def test_calibration_detects_a_wrong_posterior(shift, width):
    errors = np.random.default_rng(0).standard_normal(300)
    assert (
        max(calibration.departures(ndtr(errors)))
        < 1
        < max(calibration.departures(ndtr(shift + width * errors)))
    )
