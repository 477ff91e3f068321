"""What the population-based methods do as a whole: calibration, whom they use, and what they refuse."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.assoc import Comparison
from bayesmclr.assoc.population.null_snps import NullSnps
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.registry import METHODS
from tests.oracles.population_methods import (
    ADJUSTING,
    CONTROLLING,
    cohort_of,
    given_map,
    p_values,
    with_trait,
)

VARIANTS = 3000


@pytest.fixture(scope="module")
def study():
    return bm.simulate(
        trios=100, cases=150, controls=400, variants=VARIANTS, missing_rate=0.01, effects=[1.0]
    )


@pytest.fixture(scope="module")
def ancestry(study):
    return bm.eigenmap(study.cohort)


def assert_calibrated(p):
    for level in (0.05, 0.01):
        assert np.mean(p < level) == pytest.approx(level, abs=3.5 * np.sqrt(level / len(p)))


@pytest.mark.parametrize("method", ADJUSTING + CONTROLLING)
def test_confounding_is_removed_and_the_effect_is_found(study, ancestry, method):
    scan = bm.screen(study.cohort, method=method, ancestry=ancestry)
    assert_calibrated(np.delete(p_values(scan), 1500))
    assert scan.table["neg_log_10_p_value"].idxmax() == 1500
    assert scan.table["beta"][1500] == pytest.approx(1, abs=0.4)
    assert scan.method == method
    assert set(json.loads(json.dumps(scan.facts))) < set(scan.summary())
    if method in ADJUSTING:
        assert scan.inflation < 1.25


@pytest.mark.parametrize("method", ["armitage", "combined"])
def test_the_pooled_tests_are_calibrated_only_without_structure(study, method):
    plain = bm.screen(
        bm.simulate(trios=100, cases=100, controls=200, variants=VARIANTS, fst=0).cohort, method=method
    )
    confounded = bm.screen(study.cohort, method=method)
    assert_calibrated(p_values(plain))
    assert confounded.inflation > 2
    if method == "combined":
        assert_calibrated(10 ** -plain.table["neg_log_10_pooling_p_value"])
        assert (plain.facts["may be pooled"], confounded.facts["may be pooled"]) == ("yes", "no")


def test_samples_that_may_not_be_pooled_are_held_to_the_trios(study):
    default, forced = (bm.screen(study.cohort, method="combined", batch_check=on) for on in (True, False))
    assert np.mean(p_values(default) < 0.01) < 0.01 + 3.5 * np.sqrt(0.01 / VARIANTS)
    assert np.mean(p_values(forced) < 0.01) > 0.05


def test_pooling_tests_hold_their_level_without_random_mating():
    """Both samples mix two distant islands equally: mates are alike, and heterozygotes are too few."""
    even = {"affected_shares": (1, 1), "control_shares": (1, 1)}
    cohort = bm.simulate(trios=400, cases=200, controls=400, variants=20_000, fst=0.2, **even).cohort
    scan = bm.screen(cohort, method="combined")
    assert scan.facts["may be pooled"] == "yes"
    # The variance counts the gap between the islands, which equal mixes cancel, so both tests err low.
    sizes = [np.mean(scan.table[f"neg_log_10_{test}p_value"] > -np.log10(0.05)) for test in ("pooling_", "")]
    print(f"Rejected at 0.05: pooling {sizes[0]:.3f}, association {sizes[1]:.3f}")
    assert all(0.025 < size < 0.05 + 3.5 * np.sqrt(0.05 / 20_000) for size in sizes)


def test_a_few_artefacts_do_not_forbid_pooling():
    cohort = bm.simulate(trios=200, cases=0, controls=600, variants=1000, fst=0).cohort
    calls = cohort.genotypes.calls(np.arange(1000)).copy()
    calls[:3, 200:800] = 2
    scan = bm.screen(bm.Cohort.from_arrays(calls, cohort.samples), method="combined")
    assert scan.facts["may be pooled"] == "yes" and not scan.table["hit"].any()


def test_an_artefact_in_controls_fails_the_test_of_pooling():
    cohort = bm.simulate(trios=200, cases=0, controls=600, variants=3, fst=0, frequencies=(0.3, 0.4)).cohort
    calls = cohort.genotypes.calls(np.arange(3)).copy()
    calls[1, 200:400] = 2
    cohort = bm.Cohort.from_arrays(calls, cohort.samples)
    assert bm.screen(cohort, method="combined", batch_check=False).table["hit"].tolist() == [
        False,
        True,
        False,
    ]
    checked = bm.screen(cohort, method="combined").table
    assert not checked["hit"].any()
    assert checked["flag"].tolist() == ["", "pooling", ""]


@pytest.mark.parametrize("method", ["admixture", "stepwise", "shrinkage", "pc", "gc"])
def test_a_confounded_trait_is_calibrated(method):
    study = bm.simulate(trios=0, cases=0, controls=300, variants=2000, fst=0.03)
    trait = 2 * study.ancestry[:, 0] + np.random.default_rng(0).normal(size=300)
    assert_calibrated(p_values(bm.screen(with_trait(study.cohort, trait), method=method)))


def test_a_spectral_map_of_admixed_people_leaves_no_confounding():
    design = {"cases": 400, "controls": 700, "variants": 4000, "fst": 0.25, "structure": "admixture"}
    z = bm.screen(bm.simulate(trios=0, **design).cohort, method="pc").table["z"]
    assert (z**2).mean() == pytest.approx(1, abs=3 * np.sqrt(2 / 4000))


def test_admixture_proportions_are_near_the_truth():
    study = bm.simulate(trios=0, cases=200, controls=200, variants=4000, fst=0.1, structure="admixture")
    people = bm.screen(study.cohort, method="admixture").people
    found, truth = people[["Q1", "Q2", "Q3"]].to_numpy(), study.ancestry[study.cohort.positions(people)]
    order = np.corrcoef(truth.T, found.T)[:3, 3:].argmax(axis=1)
    assert np.sqrt(np.mean((found[:, order] - truth) ** 2)) < 0.06
    assert found.min() >= 0
    assert np.allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("chromosomes", [22, 1])
def test_no_variant_is_adjusted_for_a_null_snp_of_its_own_segment(study, ancestry, chromosomes):
    cohort = study.cohort
    if chromosomes == 1:
        cohort = replace(cohort, variants=cohort.variants.assign(chromosome="1"))
    snps = NullSnps.choose(Sample.of(cohort, ancestry=ancestry), ancestry, 60, None)
    segments = list(snps.segments())
    assert sorted(np.concatenate([variants for variants, _ in segments])) == list(range(VARIANTS))
    for variants, allowed in segments:
        assert np.isin(snps.positions, variants).tolist() == (~allowed).tolist()
        assert allowed.sum() > 50


def test_stepwise_keeps_what_backward_elimination_by_refitting_keeps():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 12)) + rng.normal(size=(300, 1))
    trait = values[:, :4] @ [0.3, 0.2, -0.2, 0.1] + rng.normal(size=300)
    sample = Sample.of(with_trait(cohort_of(np.zeros((12, 300))), trait))

    def misfit(columns):
        return np.linalg.lstsq(np.column_stack([np.ones(300), values[:, columns]]), trait)[1][0]

    kept = list(range(12))
    variance = misfit(kept) / (300 - 13)
    while (
        misfit(fewer := min(([j for j in kept if j != k] for k in kept), key=misfit))
        < misfit(kept) + 2 * variance
    ):
        kept = fewer
    assert (
        np.flatnonzero(NullSnps(sample, values, np.arange(12)).stepwise(np.ones(12, bool))).tolist() == kept
    )


def test_parents_sit_out_and_probands_count_as_cases(study):
    founders = study.cohort.samples.iloc[:650].assign(father="", mother="")
    alone = bm.Cohort.from_arrays(study.cohort.genotypes.calls(np.arange(VARIANTS))[:, :650], founders)
    scan = bm.screen(study.cohort, method="armitage")
    assert np.allclose(scan.table["z"], bm.screen(alone, method="armitage").table["z"])
    assert "200 relatives sat out" in scan.notes[0]


def test_results_do_not_depend_on_threads():
    cohort = bm.simulate(trios=0, cases=40, controls=60, variants=9000, missing_rate=0.01).cohort
    ancestry = given_map(cohort, np.random.default_rng(0).normal(size=(100, 2)))
    one, three = (bm.screen(cohort, method="pc", ancestry=ancestry, threads=count) for count in (1, 3))
    pd.testing.assert_frame_equal(one.table, three.table, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "armitage", "genotype_model": "dominant"}, "does not use genotype_model"),
        ({"method": "gc", "gc_trim": 0.1}, "choose: gc-trimmed"),
        ({"method": "pc", "grm": "prefix"}, "does not use grm"),
        ({"method": "mantel-haenszel", "condition": "snp1"}, "does not use condition"),
        ({"method": "gc-trimmed", "gc_trim": 5}, "from 0 to 0.5"),
        ({"method": "stepwise", "null_snps": 0}, "from 1 to 500"),
        ({"method": "stratification-score", "score_strata": 1}, "2 or more"),
        ({"method": "stratification-score", "score_strata": 1000}, "cannot fill"),
        ({"method": "trend"}, "Choose from: mclr"),
    ],
)
def test_bad_options_are_refused(study, ancestry, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.screen(study.cohort, ancestry=ancestry, **options)


def test_data_that_a_method_cannot_use_are_refused():
    trios = bm.simulate(trios=30, cases=0, controls=0, variants=10).cohort
    few = bm.simulate(trios=0, cases=30, controls=30, variants=10).cohort
    status = few.samples[["IID"]].assign(source=few.samples["status"])
    noise = np.random.default_rng(0).normal(size=(60, 25))
    for cohort, options, message in [
        (trios, {"method": "armitage"}, "30 cases and 0 controls"),
        (trios, {"method": "combined"}, "needs trios and unrelated"),
        (few, {"method": "combined"}, "has 0 trios"),
        (few, {"method": "gc"}, "needs 20 or more"),
        (few, {"method": "pc"}, "ancestry, which is unknown"),
        (few, {"method": "armitage", "covar": status}, "perfectly"),
        (few, {"method": "mantel-haenszel", "ancestry": given_map(few, noise)}, "no clusters"),
        (with_trait(few, noise[:, 0]), {"method": "pc", "ancestry": given_map(few, noise[:, 1:])}, "too few"),
        (with_trait(few, noise[:, 0]), {"method": "mantel-haenszel"}, "needs affection status"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            bm.screen(cohort, **options)


def test_every_option_of_every_method_belongs_to_screen():
    for method in METHODS.values():
        assert set(method.options) <= {"strata", *bm.screen.__kwdefaults__}
        assert callable(method.load())


def test_a_comparison_holds_each_methods_screen(study, ancestry):
    strata = bm.match(study.cohort, ancestry)
    comparison = bm.compare(study.cohort, strata, ancestry=ancestry)
    assert comparison.methods == [*comparison.summary()] == ["armitage", "gc", "pc", "mclr", "tdt"]
    matched = bm.screen(study.cohort, strata)
    row = comparison.table.set_index("method").loc["mclr"]
    assert (row["lambda"], row["hits"], row["top_variant"]) == (
        matched.inflation,
        len(matched.hits()),
        "snp1501",
    )
    assert comparison.variants["mclr"].equals(matched.table["neg_log_10_p_value"])
    assert comparison.top_hits()["variant_id"].iloc[0] == "snp1501"
    panels = comparison.plot().child_axes
    assert [panel.get_title().split()[0] for panel in panels] == comparison.methods
    assert len(comparison.plot_hits(count=2).texts) == 5 * len(comparison.top_hits(2))
    with pytest.raises(bm.InputError, match="different method"):
        Comparison.of([matched, matched])
    with pytest.raises(bm.InputError, match="needs strata"):
        bm.compare(study.cohort, methods=["pc", "mclr"])
    with pytest.raises(bm.InputError, match="takes no covariates"):
        bm.compare(study.cohort, methods=["pc", "combined"], covar=pd.DataFrame())
