"""Null calibration of the methods that allow for kinship, and the precision of heritability."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import ndtri

import bayesmclr as bm
from bayesmclr.kinship import predicted_inflation
from bayesmclr.simulation import simulate_population, with_phenotype

METHODS = ("lmm", "lmm-score", "grammar", "mcp")
VARIANTS = 40_000
RARE = {"frequencies": (0.01, 0.05), "fst": 0}


def families(**options):
    return simulate_population(
        **{"people": 100, "sibships": 100, "siblings": 3, "variants": VARIANTS} | options
    )


def long_tailed():
    study = with_phenotype(simulate_population(people=600, variants=VARIANTS, **RARE), seed=1)
    samples = study.cohort.samples.assign(trait=np.exp(study.cohort.samples["trait"]))
    return replace(study, cohort=replace(study.cohort, samples=samples))


STUDIES = {
    "trait in families": lambda: with_phenotype(
        families(), heritability=0.5, polygenes=200, population_effects=(-0.5, 0, 0.5)
    ),
    "risk differs by population": lambda: with_phenotype(
        families(fst=0.1), prevalence=0.2, population_effects=(-2, 0, 1.5)
    ),
    "15 cases, rare variants": lambda: with_phenotype(
        simulate_population(people=600, variants=VARIANTS, **RARE), prevalence=0.025, link="liability"
    ),
    "log-normal trait, rare variants": long_tailed,
    "trios": lambda: bm.simulate(trios=200, cases=0, controls=0, variants=VARIANTS),
    "trios, cases and controls": lambda: bm.simulate(trios=100, cases=50, controls=300, variants=VARIANTS),
}


@cache
def study_of(name):
    return STUDIES[name]()


def null_rates(study, **options):
    """The mean of z squared, and the rejection rates at 0.01 and 0.001 over their nominal values."""
    table = bm.screen(study.cohort, **options).table[study.table["beta"] == 0].dropna(subset="z")
    return (table["z"] ** 2).mean(), *((table["neg_log_10_p_value"] > k).mean() * 10**k for k in (2, 3))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", STUDIES)
def test_null_variants_are_rejected_at_the_nominal_rate(name, method):
    inflation, in_100, in_1000 = null_rates(study_of(name), method=method)
    print(f"\n{name}, {method}: lambda {inflation:.3f}; size over nominal {in_100:.2f} and {in_1000:.2f}")
    assert abs(inflation - 1) < 0.05
    # Four standard errors of 400 and of 40 expected rejections.
    assert abs(in_100 - 1) < 0.2
    assert abs(in_1000 - 1) < 0.64


@pytest.mark.parametrize("name", ["15 cases, rare variants", "log-normal trait, rare variants"])
def test_normal_theory_alone_fails(name):
    _, in_100, in_1000 = null_rates(
        study_of(name), method="lmm", p_values="normal", leave_chromosome_out=False
    )
    print(f"\n{name}, normal p-values: size over nominal {in_100:.2f} and {in_1000:.2f}")
    assert in_1000 > 2


def test_mcp_with_the_pedigree():
    study = with_phenotype(families(fst=0), heritability=0.6, polygenes=200)
    inflation, in_100, in_1000 = null_rates(study, method="mcp", kinship_estimator="pedigree")
    print(
        f"\nmcp with the pedigree: lambda {inflation:.3f}; size over nominal {in_100:.2f} and {in_1000:.2f}"
    )
    assert abs(inflation - 1) < 0.03
    assert abs(in_100 - 1) < 0.2


def test_the_truncated_form_allows_for_structure():
    study = with_phenotype(simulate_population(people=1000, variants=VARIANTS), population_effects=(-1, 0, 1))
    inflation, in_100, in_1000 = null_rates(study, method="lmm", kinship_rank=20)
    print(f"\nrank 20: lambda {inflation:.3f}; size over nominal {in_100:.2f} and {in_1000:.2f}")
    assert abs(inflation - 1) < 0.05
    assert abs(in_100 - 1) < 0.2


def test_kinship_predicts_the_trend_tests_lambda():
    cohort = bm.simulate(trios=0, cases=300, controls=300, variants=VARIANTS, fst=0.01).cohort
    half = np.arange(VARIANTS) % 2 == 0
    predicted = predicted_inflation(cohort.exclude_variants(half, "tested"))
    observed = (
        bm.screen(cohort.exclude_variants(~half, "kinship"), method="armitage").table["z"] ** 2
    ).mean()
    print(f"\nlambda predicted {predicted:.3f}, observed on other variants {observed:.3f}")
    assert predicted > 1.5
    assert observed == pytest.approx(predicted, rel=4 * np.sqrt(8 / VARIANTS))


def test_heritability_intervals_cover():
    cohort = families(variants=2000).cohort
    kinship, few = bm.kinship(cohort), cohort.exclude_variants(np.arange(2000) > 0, "spare")
    basis, rng, found = kinship.eigenbasis(), np.random.default_rng(0), []
    for _ in range(200):
        trait = basis.factor @ rng.standard_normal(600) / basis.spread**0.5 + rng.standard_normal(600)
        facts = bm.screen(
            replace(few, samples=few.samples.assign(trait=trait)), method="grammar", grm=kinship
        ).facts
        found.append((facts["heritability"], facts["heritability standard error"]))
    estimates, errors = np.transpose(found)
    covered = np.mean(np.abs(estimates - 0.5) < ndtri(0.975) * errors)
    print(f"\nheritability 0.5: mean {estimates.mean():.3f}, 95% intervals cover {covered:.1%}")
    assert abs(estimates.mean() - 0.5) < 4 * estimates.std() / 200**0.5
    assert covered > 0.89
