"""Size and estimates where genotypes are imputed, called from dosages, or inbred."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.likelihood.curves import Lines, peak
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.score import ScoreTest
from tests.studies import (
    assert_mean_square_is_one,
    draw_alleles,
    draw_genotypes,
    matched_study,
    spoiled,
    tilted,
)

LONE_TRIOS = [(1, 0, 0)] * 300


def imputed(seed, shapes, variants, r2, *, beta=0.0, frequency=0.25, on_x=False, called=None):
    """Calibrated dosages whose errors are independent between people. `r2` is (trios, cases, controls)."""
    rng = np.random.default_rng(seed)
    trios, cases, controls = np.sum(shapes, axis=0)
    sex = rng.integers(1, 3, trios + cases + controls)
    son, male_case, male_control = np.split((sex == 1) & on_x, [trios, trios + cases])

    def dosage(alleles, quality, haploid):
        if quality < 1:
            doubt = 1 / quality - 1
            alleles = rng.beta(doubt * frequency + alleles, doubt * (1 - frequency) + 1 - alleles)
        copies = np.where(haploid, 2.0 * alleles[1], alleles.sum(axis=0))
        return (
            copies
            if called is None
            else np.where(abs(copies - copies.round()) <= called, copies.round(), np.nan)
        )

    risk = tilted(frequency, beta)
    passed, kept = draw_alleles(rng, risk, (variants, trios)), draw_alleles(rng, frequency, (variants, trios))
    genotypes = {
        "child": dosage(passed, r2[0], son),
        "father": dosage(np.array([kept[0], np.where(son, kept[0], passed[0])]), r2[0], on_x),
        "mother": dosage(np.array([kept[1], passed[1]]), r2[0], False),
        "case": dosage(draw_alleles(rng, risk, (variants, cases)), r2[1], male_case),
        "control": dosage(draw_alleles(rng, frequency, (variants, controls)), r2[2], male_control),
    }
    return matched_study(shapes, genotypes, chromosome="X" if on_x else "1", sex=sex)


def assert_null_is_calibrated(table):
    assert abs(table["z"].mean()) < 4 / np.sqrt(len(table))
    assert_mean_square_is_one(table["z"])
    assert_mean_square_is_one(table["beta"] / table["standard_error"])
    assert abs((table["neg_log_10_p_value"] > 1).mean() - 0.1) < 4 * 0.3 / np.sqrt(len(table))


def assert_unbiased(estimates, beta):
    assert abs(estimates.mean() - beta) < 0.03 * beta + 4 * estimates.std() / np.sqrt(len(estimates))


@pytest.mark.parametrize(
    ("shapes", "r2", "options"),
    [
        pytest.param(LONE_TRIOS, (0.6, 1, 1), {}, id="trios"),
        pytest.param(LONE_TRIOS, (0.7, 1, 1), {"on_x": True}, id="trios on X"),
        pytest.param([(1, 0, 3)] * 150, (0.6, 1, 1), {}, id="trios with typed controls"),
        pytest.param([(0, 1, 5)] * 120, (1, 1, 0.5), {}, id="imputed controls"),
        pytest.param([(0, 120, 600)], (1, 1, 0.5), {}, id="one stratum"),
        pytest.param([(0, 120, 600)], (1, 0.5, 1), {}, id="imputed cases"),
        pytest.param(LONE_TRIOS, (0.85, 1, 1), {"called": 0.1}, id="calls with gaps"),
    ],
)
def test_imputed_genotypes_are_calibrated_and_unbiased(shapes, r2, options):
    assert_null_is_calibrated(bm.screen(*imputed(1, shapes, 1200, r2, **options)).table)
    assert_unbiased(bm.screen(*imputed(2, shapes, 300, r2, beta=0.3, **options)).table["beta"], 0.3)


def test_best_guess_calls_are_calibrated():
    study = imputed(1, LONE_TRIOS * 2, 1200, (0.6, 1, 1), called=0.5, frequency=0.1)
    assert_null_is_calibrated(bm.screen(*study).table)


@pytest.mark.parametrize(("shapes", "r2"), [(LONE_TRIOS * 3, (0.8, 1, 1)), ([(0, 600, 600)], (1, 1, 0.6))])
@pytest.mark.parametrize("model", ["recessive", "general"])
def test_unequal_spread_does_not_pass_for_dominance(shapes, r2, model):
    table = bm.screen(*imputed(10, shapes, 400, r2), genotype_model=model).table
    assert (table["neg_log_10_p_value"] > 2).sum() <= 12


def test_curves_peak_at_the_true_effect_and_are_as_wide_as_its_error():
    design = Design.of(*imputed(3, LONE_TRIOS, 250, (0.6, 1, 1), beta=0.4))
    lines = Lines.of(ScoreTest(design, design.terms, None), np.arange(250))
    mode, information = peak(lines.curves(design.terms))
    assert_unbiased(mode, 0.4)
    assert_mean_square_is_one((mode - 0.4) * np.sqrt(information))


def test_imputed_siblings_are_calibrated_and_unbiased():
    """Each family's two affected children are independent given the parents, as with no linkage."""
    rng, families = np.random.default_rng(4), 150
    template = bm.simulate(trios=0, sib_pairs=families, cases=0, controls=0, variants=5).cohort
    father, mother = template.parents
    children = np.flatnonzero(father >= 0)

    def screened(variants, beta):
        alleles = draw_alleles(rng, 0.3, (variants, len(father)))
        for side, parent in enumerate((father, mother)):
            first, second = alleles[:, :, parent[children]]
            odds = np.exp(beta * (first - second))
            alleles[side][:, children] = np.where(rng.random(odds.shape) < odds / (1 + odds), first, second)
        dosages = rng.beta(0.15 + alleles, 1.35 - alleles).sum(axis=0)
        places = {"chromosome": "1", "base_pair_location": 2_000_000 * np.arange(1, variants + 1)}
        return bm.screen(bm.Cohort.from_arrays(dosages, template.samples, pd.DataFrame(places))).table

    assert_null_is_calibrated(screened(1000, 0))
    assert_unbiased(screened(300, 0.3)["beta"], 0.3)


def test_controls_who_lack_a_variant_do_not_count_in_its_spread():
    cohort, strata = imputed(5, [(1, 0, 4)] * 100, 20, (0.6, 1, 1))
    dosages = cohort.genotypes.dosages(np.arange(20))
    dosages[:, cohort.roles["role"] == "control"] = np.nan
    lacking = bm.Cohort.from_arrays(dosages, cohort.samples, cohort.variants)
    matched, alone = (bm.screen(lacking, one).table for one in (strata, bm.Strata.from_trios(lacking)))
    for column in ("z", "beta", "standard_error"):
        np.testing.assert_allclose(matched[column], alone[column], atol=1e-3)


def test_calls_that_are_missing_at_random_are_left_as_they_are():
    rng = np.random.default_rng(6)
    genotypes = draw_genotypes(rng, LONE_TRIOS, 1000, rng.uniform(0.01, 0.5, (1000, 1)))
    study = matched_study(LONE_TRIOS, spoiled(rng, genotypes, missing=0.02))
    np.testing.assert_array_equal(bm.screen(*study).table["z"], bm.screen(study[0], method="tdt").table["z"])


def inbred(seed, shapes, variants, risk_of_homozygotes=1.0):
    """Affected people have F = 1/8, and controls none. The first 200 variants have the recessive effect."""
    rng = np.random.default_rng(seed)
    trios, cases, controls = np.sum(shapes, axis=0)
    p = rng.uniform(0.15, 0.5, (variants, 1))
    father, mother = draw_alleles(rng, p, (variants, trios)), draw_alleles(rng, p, (variants, trios))
    mother[0] = np.where(rng.random((variants, trios)) < 0.5, father[0], mother[0])
    passed = [np.where(rng.random((variants, trios)) < 0.5, *parent) for parent in (father, mother)]
    shared = p * (1 - p) / 8
    risk = np.where(np.arange(variants)[:, None] < 200, risk_of_homozygotes, 1)
    bounds = np.cumsum([(1 - p) ** 2 + shared, 2 * (p * (1 - p) - shared), (p**2 + shared) * risk], axis=0)
    genotypes = {
        "child": np.add(*passed),
        "father": father.sum(axis=0),
        "mother": mother.sum(axis=0),
        "case": (rng.random((variants, cases)) * bounds[2] > bounds[:2]).sum(axis=0),
        "control": np.add(*draw_alleles(rng, p, (variants, controls))),
    }
    cohort, strata = matched_study(shapes, genotypes)
    chromosomes = (1 + np.arange(variants) % 22).astype(str)
    return replace(cohort, variants=cohort.variants.assign(chromosome=chromosomes)), strata


@pytest.mark.parametrize("shapes", [[(100, 150, 750)], [(1, 0, 3), (0, 1, 3), (1, 0, 0)] * 120])
def test_inbred_cases_are_calibrated_in_every_model(shapes):
    study = inbred(7, shapes, 1500)
    for model in ("recessive", "dominant"):
        assert_null_is_calibrated(bm.screen(*study, genotype_model=model).table)
    dominance = bm.screen(*study, genotype_model="general").table["dominance_z"]
    assert abs(dominance.mean()) < 4 / np.sqrt(1500)
    assert_mean_square_is_one(dominance)


def test_a_recessive_effect_is_estimated_among_inbred_cases():
    study = inbred(8, [(0, 1, 2)] * 300, 4000, risk_of_homozygotes=np.exp(0.5))
    assert_unbiased(bm.screen(*study, genotype_model="recessive").table["beta"][:200], 0.5)


def test_lambda_of_the_general_model_sees_dominance():
    """On one chromosome, an excess of homozygotes cannot be told from real effects, and so it stays."""
    cohort, strata = inbred(9, [(0, 1, 2)] * 300, 1000)
    region = replace(cohort, variants=cohort.variants.assign(chromosome="1"))
    assert bm.screen(region, strata, genotype_model="general").inflation > 2
    assert bm.screen(cohort, strata, genotype_model="general").inflation == pytest.approx(1, abs=0.25)
