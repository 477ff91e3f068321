"""The population-based statistics against their literal definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import bayesmclr as bm
from bayesmclr.assoc.population.genomic_control import Inflation
from bayesmclr.numerics.tails import student_log_p
from tests.oracles import population_methods as oracle
from tests.oracles.population_methods import cohort_of, given_map, p_values, with_trait

ESTIMATES = ["beta", "standard_error", "z"]


def confounded(people=600, variants=24, seed=0, missing=0.02):
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(people, 3))
    frequency = expit(rng.uniform(-2.5, 1, (variants, 1)) + rng.normal(0, 0.4, (variants, 3)) @ axes.T)
    genotypes = rng.binomial(2, frequency).astype(float)
    status = rng.binomial(1, expit(-1.5 + axes[:, 0] + 1.2 * genotypes[0] - 0.7 * genotypes[1])).astype(float)
    genotypes[rng.random(genotypes.shape) < missing] = np.nan
    return genotypes, status, axes


def with_uneven_calls(genotypes, status, axes):
    rng = np.random.default_rng(1)
    genotypes[2, (status == 0) & (rng.random(len(status)) < 0.8)] = np.nan
    genotypes[3, axes[:, 0] > 0.3] = np.nan
    genotypes[4, (status == 1) & (axes[:, 1] > 0.5)] = np.nan
    genotypes[5, rng.random(len(status)) < 0.7] = np.nan
    return genotypes, status, axes


@pytest.mark.parametrize("dosages", [False, True])
@pytest.mark.parametrize(("method", "definition"), [("pc", oracle.logistic), ("trait", oracle.linear)])
def test_regression_is_the_complete_case_fit(method, definition, dosages):
    genotypes, outcome, axes = with_uneven_calls(*confounded())
    rng = np.random.default_rng(2)
    if dosages:
        genotypes = np.clip(genotypes + rng.normal(0, 0.2, genotypes.shape), 0, 2)
    cohort = cohort_of(genotypes, status=outcome)
    if method == "trait":
        cohort = with_trait(cohort, outcome := 1e4 + 50 * (outcome + rng.normal(size=len(outcome))))
    table = bm.screen(cohort, method="pc", ancestry=given_map(cohort, axes), p_values="normal").table
    expected = np.array([definition(x, outcome, axes) for x in genotypes])
    assert_allclose(table["beta"] / expected[:, 1], expected[:, 0] / expected[:, 1], atol=3e-3)
    assert_allclose(table["standard_error"], expected[:, 1], rtol=2e-3)
    assert_allclose(table["z"], expected[:, 2], rtol=5e-3, atol=2e-3)
    assert_allclose(table["effect_allele_frequency"], np.nanmean(genotypes, axis=1) / 2, atol=1e-4)
    if method == "trait":
        freedom = (~np.isnan(genotypes)).sum(axis=1) - 5
        tail = 2 * stats.t.sf(np.abs(expected[:, 0] / expected[:, 1]), freedom)
        assert_allclose(table["neg_log_10_p_value"], -np.log10(tail), atol=0.01)


def test_eigenstrat_has_the_linear_z_and_by_default_the_logistic_p():
    genotypes, status, axes = confounded()
    cohort = cohort_of(genotypes, status=status)
    options = {"ancestry": given_map(cohort, axes)}
    linear, logistic = (bm.screen(cohort, method=name, **options) for name in ("eigenstrat", "pc"))
    z = np.array([oracle.linear(x, status, axes)[2] for x in genotypes])
    assert_allclose(linear.table["z"], z, atol=2e-3)
    assert_allclose(p_values(linear), p_values(logistic))
    assert_allclose(linear.table["beta"], logistic.table["beta"], atol=0.02)
    plain = bm.screen(cohort, method="eigenstrat", p_values="normal", **options)
    assert_allclose(p_values(plain), stats.chi2.sf(z**2, 1), rtol=0.02)


def test_separated_variants_get_finite_flagged_estimates():
    genotypes, status, axes = confounded(variants=6)
    genotypes[2:] = 0
    genotypes[2, np.flatnonzero(status == 1)[:1]] = genotypes[3, np.flatnonzero(status == 1)[:9]] = 1
    genotypes[4, np.flatnonzero(status == 0)[:12]] = 1
    cohort = cohort_of(genotypes, status=status)
    adjusted = bm.screen(cohort, method="pc", ancestry=given_map(cohort, axes)).table
    for table in (adjusted, bm.screen(cohort, method="armitage").table):
        assert table["flag"].tolist() == ["", "", *["separation"] * 3, ""]
        assert np.sign(table["beta"][2:5]).tolist() == [1, 1, -1]
        assert table.loc[5, [*ESTIMATES, "neg_log_10_p_value"]].isna().all()
    # The penalty does not reach the covariates here, which moves beta by a few hundredths of its error.
    assert_allclose(adjusted["beta"][2:5], [oracle.firth(x, status, axes) for x in genotypes[2:5]], atol=0.05)


def test_separation_within_one_population_has_a_finite_estimate():
    population = np.repeat([0.0, 1.0], 80)[:, None]
    status = np.r_[np.arange(80) % 2, np.arange(80) < 70].astype(float)
    genotypes = np.isin(np.arange(160), range(80, 100))[None].astype(float)
    cohort = cohort_of(genotypes, status=status)
    table = bm.screen(cohort, method="pc", ancestry=given_map(cohort, population)).table
    assert table["beta"][0] == pytest.approx(oracle.firth(genotypes[0], status, population), abs=0.1)


def test_x_is_left_untested_when_sex_is_the_status():
    genotypes, status, axes = confounded(variants=4)
    cohort = cohort_of(genotypes, ["1", "1", "X", "Y"], status=status, sex=2 - status)
    for method in ("armitage", "pc", "eigenstrat"):
        scan = bm.screen(cohort, method=method, ancestry=given_map(cohort, axes))
        assert scan.table["z"].notna().tolist() == [True, True, False, False]


def test_a_covariate_level_with_controls_only_is_as_if_absent():
    genotypes, status, axes = confounded()
    cohort = cohort_of(genotypes, status=status)
    apart = (status == 0) & (np.arange(len(status)) < 100)
    covar = cohort.samples[["IID"]].assign(
        site=np.where(apart, "B", "A"), age=axes[:, 0], twice=2 * axes[:, 0]
    )
    table = bm.screen(cohort, method="armitage", covar=covar).table
    expected = [oracle.logistic(x[~apart], status[~apart], axes[~apart, :1]) for x in genotypes]
    assert_allclose(table[ESTIMATES], expected, rtol=5e-3, atol=2e-3)


def test_conditioning_adjusts_for_a_variant_and_leaves_it_untested():
    genotypes, status, _ = confounded()
    scan = bm.screen(cohort_of(genotypes, status=status), method="armitage", condition="v1")
    called = ~np.isnan(genotypes[0])
    expected = [oracle.logistic(x[called], status[called], genotypes[0, called]) for x in genotypes[1:]]
    assert_allclose(scan.table[ESTIMATES][1:], expected, rtol=5e-3, atol=2e-3)
    assert np.isnan(scan.table["z"][0])
    assert f"{(~called).sum()} people lacked a call" in scan.notes[0]


@pytest.mark.parametrize("chromosome", ["X", "Y", "MT"])
def test_sex_chromosomes_count_copies_and_compare_like_with_like(chromosome):
    genotypes, status, axes = confounded(variants=6)
    rng = np.random.default_rng(3)
    sex = np.where(np.arange(len(status)) < 20, 0, 1 + rng.binomial(1, 0.3 + 0.4 * status))
    haploid = (sex == 1) | (chromosome != "X")
    copies = np.where(haploid, np.minimum(genotypes, 1), genotypes)
    cohort = cohort_of(copies * (1 + haploid), chromosome, status=status, sex=sex)
    used = {"X": sex > 0, "Y": sex == 1, "MT": sex >= 0}[chromosome]
    copies, status, male = copies[:, used], status[used], ((sex == 1) & (chromosome == "X"))[used]
    trend = bm.screen(cohort, method="armitage").table
    assert_allclose(trend["z"], [oracle.trend_z(x, status, male) for x in copies], atol=1e-4)
    adjusted = bm.screen(cohort, method="pc", ancestry=given_map(cohort, axes)).table
    expected = [oracle.logistic(x, status, np.column_stack([axes[used], male])) for x in copies]
    assert_allclose(adjusted[ESTIMATES], expected, rtol=5e-3, atol=2e-3)


@pytest.mark.parametrize(("cases", "effect"), [(300, 0.4), (200, 0.4), (200, 1.0)])
def test_many_columns_of_noise_inflate_neither_null_variants_nor_effects(cases, effect):
    rng, status = np.random.default_rng(0), (np.arange(600) < cases) * 1.0
    frequency = 1 / (1 + np.exp(0.8 - effect * status))
    genotypes = np.vstack([rng.binomial(2, frequency, (300, 600)), rng.binomial(2, 0.3, (12_000, 600))])
    cohort = cohort_of(genotypes, status=status)
    noise = cohort.samples[["IID"]].assign(**{f"c{n}": rng.normal(size=600) for n in range(80)})
    table = bm.screen(cohort, method="armitage", covar=noise).table
    causal, null = table[:300], table[300:]
    for z in (null["z"], null["beta"] / null["standard_error"]):
        assert np.mean(z**2) == pytest.approx(1, abs=0.05)
    assert causal["beta"].mean() == pytest.approx(effect, abs=4 * causal["beta"].sem())


def test_rare_variants_among_few_cases_get_near_exact_tails():
    status = (np.arange(2000) < 40).astype(float)
    genotypes = np.zeros((4, 2000), int)
    for row, (among_cases, carriers) in zip(genotypes, [(2, 5), (4, 20), (7, 40), (12, 150)], strict=True):
        row[:among_cases] = row[40 : 40 + carriers - among_cases] = 1
    cohort = cohort_of(genotypes, status=status)
    exact = np.array([oracle.exact_trend_p(x, status) for x in genotypes])
    assert_allclose(p_values(bm.screen(cohort, method="armitage")), exact, rtol=0.15)
    assert (p_values(bm.screen(cohort, method="armitage", p_values="normal")) < exact / 100).all()
    noise = given_map(cohort, np.random.default_rng(0).normal(size=(2000, 2)))
    # With covariates the score is continuous, and its tail lies within the lattice's step.
    assert_allclose(
        np.log10(p_values(bm.screen(cohort, method="pc", ancestry=noise))), np.log10(exact), atol=0.8
    )


def test_a_skewed_trait_gets_tails_near_those_of_permutation():
    rng = np.random.default_rng(0)
    trait = np.sort(rng.lognormal(size=1000))[::-1]
    genotypes = np.zeros((2, 1000))
    genotypes[0, [0, 3, 20, 100, 300, 500, 600, 700]] = genotypes[1, np.r_[:3, 10:1000:40]] = 1
    cohort = with_trait(cohort_of(genotypes), trait)
    centred = trait - trait.mean()
    resampled = [
        np.mean(np.abs(rng.choice(centred, (200_000, int(x.sum()))).sum(axis=1)) >= abs(x @ centred))
        for x in genotypes
    ]
    assert_allclose(p_values(bm.screen(cohort, method="armitage")), resampled, rtol=0.5)
    assert (
        p_values(bm.screen(cohort, method="armitage", p_values="normal")) < np.divide(resampled, 30)
    ).all()


def test_students_tail_goes_on_past_underflow():
    t = np.array([0.5, 10, 38, 39.5, 100])
    assert_allclose(student_log_p(t[:3], 5000), np.log(2 * stats.t.sf(t[:3], 5000)))
    assert_allclose(student_log_p(t, 1e12), np.log(2) + stats.norm.logsf(t), rtol=1e-6)


@pytest.mark.parametrize(("average", "trim"), [("median", 0), ("mean", 0), ("trimmed mean", 0.1)])
def test_lambda_is_unbiased_and_as_precise_as_it_claims(average, trim):
    draws = 1.7 * np.random.default_rng(0).chisquare(1, (1500, 400))
    estimates = [Inflation.of(row, average, trim) for row in draws]
    factors = np.array([estimate.factor for estimate in estimates]) / 1.7
    assert factors.mean() == pytest.approx(1, abs=0.012)
    assert factors.var() == pytest.approx(2 / estimates[0].freedom, rel=0.12)


def test_genomic_control_divides_the_trend_test():
    cohort = bm.simulate(trios=0, cases=200, controls=200, variants=300).cohort
    squares = bm.screen(cohort, method="armitage").table["z"].to_numpy() ** 2
    median, mean, trimmed = (
        bm.screen(cohort, method=name, p_values="normal") for name in ("gc", "gc-mean", "gc-trimmed")
    )
    assert_allclose(p_values(median), stats.chi2.sf(squares * stats.chi2.median(1) / np.median(squares), 1))
    assert_allclose(p_values(mean), stats.f.sf(squares / squares.mean(), 1, 300))
    expected = stats.chi2(1).expect(ub=stats.chi2.ppf(0.95, 1), conditional=True)
    assert_allclose(trimmed.table["z"] ** 2, squares * expected / np.sort(squares)[:285].mean(), rtol=1e-6)


def test_the_combined_estimate_maximises_the_joint_likelihood():
    cohort = bm.simulate(trios=80, cases=50, controls=90, variants=4, fst=0, effects=[0.8]).cohort
    table = bm.screen(cohort, method="combined").table
    for row, x in enumerate(cohort.genotypes.calls(np.arange(4)).astype(int)):
        children, cases, controls, fathers, mothers = np.split(x, np.cumsum([80, 50, 90, 80]))
        beta = oracle.combined_beta(fathers, mothers, children, cases, controls)
        assert table["beta"][row] == pytest.approx(beta, abs=1e-4)
        pairs = {"control": (fathers + mothers - children, controls), "case": (children, cases)}
        for name, (first, second) in pairs.items():
            both = np.r_[first, second]
            z = np.sqrt(len(both) - 1) * np.corrcoef(both, np.arange(len(both)) < len(first))[0, 1]
            assert table[f"{name}_pooling_z"][row] == pytest.approx(z, abs=1e-4)
    assert_allclose(table["family_z"], bm.screen(cohort, method="tdt").table["z"], atol=1e-5)
    statistic = table["control_pooling_z"] ** 2 + table["case_pooling_z"] ** 2
    assert_allclose(10 ** -table["neg_log_10_pooling_p_value"], stats.chi2.sf(statistic, 2))


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["armitage", "pc", "eigenstrat"]))
def test_the_other_allele_and_another_order_only_change_the_sign(seed, method):
    genotypes, status, axes = confounded(people=120, variants=4, seed=seed)
    cohort = cohort_of(genotypes, status=status)
    order = np.random.default_rng(seed).permutation(120)
    other = bm.Cohort.from_arrays(2 - genotypes[:, order], cohort.samples.iloc[order])
    ancestry = given_map(cohort, axes)
    first, second = (bm.screen(each, method=method, ancestry=ancestry).table for each in (cohort, other))
    assert_allclose(first[ESTIMATES] * [-1, 1, -1], second[ESTIMATES], atol=5e-3, rtol=5e-3)
    assert_allclose(first["neg_log_10_p_value"], second["neg_log_10_p_value"], atol=5e-3)
