import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bayesmclr as bm
from bayesmclr.genotypes import MISSING
from bayesmclr.simulation import ascertain, simulate, simulate_population, with_errors, with_phenotype
from tests.oracles.simulation import assert_fits, rows


@pytest.fixture(scope="module")
def population():
    return simulate_population(people=40_000, variants=60, fst=0.05, frequencies=(0.3, 0.7))


def calls_of(simulation):
    return simulation.cohort.genotypes.calls(np.arange(len(simulation.table)))


def test_a_trait_is_its_true_betas_plus_noise(population):
    traits = with_phenotype(
        population, effects={"snp3": 0.5}, heritability=0.4, polygenes=30, population_effects=[0, 1, -1]
    )
    calls = calls_of(traits)
    genetic = traits.table["beta"].to_numpy() @ (calls - calls.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(traits.genetic_value, genetic, atol=1e-4)
    assert np.var(genetic - 0.5 * calls[2]) == pytest.approx(0.4, abs=1e-4)
    noise = traits.cohort.samples["trait"] - genetic - traits.ancestry @ [0, 1, -1]
    assert noise.var() == pytest.approx(0.6, abs=0.013)
    assert abs(np.corrcoef(noise, genetic)[0, 1]) < 0.015
    assert population.cohort.samples["trait"].isna().all()


def test_the_logistic_model_has_its_odds_ratio_and_prevalence(population):
    status = with_phenotype(population, effects={"snp1": 0.6}, prevalence=0.18).cohort.samples["status"]
    assert status.mean() == pytest.approx(0.18, abs=0.006)
    np.testing.assert_allclose(np.diff(logit(status.groupby(calls_of(population)[0]).mean())), 0.6, atol=0.11)


def test_heritability_of_a_disease_is_on_the_scale_of_its_liability(population):
    options = {"heritability": 0.5, "prevalence": 0.1}
    assert with_phenotype(population, **options).genetic_value.var() == pytest.approx(np.pi**2 / 3, rel=1e-4)
    disease = with_phenotype(population, link="liability", **options)
    affected = disease.cohort.samples["status"] == 1
    assert affected.sum() == 4000
    # The breeder's equation: the top tenth of a normal lies 1.755 above its mean.
    assert disease.genetic_value[affected].mean() == pytest.approx(0.5 * 1.755, abs=0.04)


def test_a_real_cohort_with_missing_calls_can_be_given_a_phenotype():
    cohort = bm.Cohort.from_arrays(np.array([[0, 2, np.nan]]), pd.DataFrame({"IID": [*"abc"]}))
    assert with_phenotype(cohort, effects=[2.0]).genetic_value.tolist() == [-2, 2, 0]


def test_biased_ascertainment_meets_its_quotas_and_keeps_peoples_genotypes(population):
    disease = with_phenotype(population, prevalence=0.2)
    study = ascertain(disease, cases=1000, controls=1000, control_shares=[50, 50, 900])
    status = study.cohort.samples["status"]
    assert np.bincount(study.population[status == 0]).tolist() == [50, 50, 900]
    assert np.bincount(study.population[status == 1]) == pytest.approx([333] * 3, abs=50)
    assert (calls_of(study) == calls_of(disease)[:, disease.cohort.positions(study.cohort.samples)]).all()
    with pytest.raises(bm.InputError, match="9,000 cases are wanted"):
        ascertain(disease, cases=9000)


def test_families_are_sampled_whole_by_their_affected_children():
    disease = with_phenotype(simulate_population(people=200, sibships=400, variants=2), prevalence=0.4)
    samples = ascertain(disease, families=30, affected_children=2).cohort.samples
    assert samples["FID"].value_counts().tolist() == [4] * 30
    assert (samples.loc[samples["father"] != "", "status"] == 1).all()


def test_errors_follow_the_exact_law_in_each_batch():
    true = simulate(trios=0, cases=500, controls=500, variants=400, missing_rate=0.05)
    noisy = with_errors(true, error_rate=0.05, control_error_rate=0.2, missing_rate=0.1)
    before, after = calls_of(true), calls_of(noisy)
    assert (after[before == MISSING] == MISSING).all()
    for people, e in [(slice(500), 0.05), (slice(500, None), 0.2)]:
        kept, one, both = (1 - e) ** 2, e * (1 - e), e**2
        for count, law in enumerate([(kept, 2 * one, both), (one, kept + both, one), (both, 2 * one, kept)]):
            expected = {(read,): 0.9 * chance for read, chance in enumerate(law)} | {(MISSING,): 0.1}
            assert_fits(rows(after[:, people][before[:, people] == count]), expected)


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        (with_phenotype, {"heritability": 1.2}, "heritability must be"),
        (with_phenotype, {"prevalence": 0}, "prevalence must be"),
        (with_phenotype, {"link": "liability"}, "needs a prevalence"),
        (with_phenotype, {"population_effects": [1]}, "3 here"),
        (with_phenotype, {"heritability": 0.5, "polygenes": 0}, "nothing is heritable"),
        (ascertain, {"cases": 1}, "Nobody has an affection status"),
        (with_errors, {"error_rate": -0.1}, "error_rate must be"),
    ],
)
def test_bad_options_are_refused(population, verb, options, message):
    with pytest.raises(bm.InputError, match=message):
        verb(population, **options)


def test_the_summary_tells_polygenes_from_effects():
    people = simulate_population(people=200, variants=50)
    disease = with_phenotype(people, effects=[0.5, 0.3], heritability=0.3, polygenes=50, prevalence=0.3)
    for simulation in (disease, ascertain(disease, cases=5), with_errors(disease, error_rate=0.01)):
        assert simulation.summary()["effects"] == "2 variants"
        assert simulation.summary()["polygenes"] == "50 variants"
    assert "polygenes" not in with_phenotype(disease, effects=[0.5]).summary()
