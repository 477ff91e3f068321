import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.finemapping.configurations import SCALES, Configurations
from bayesmclr.finemapping.sets import credible_sets
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.complete import ComparedRows, Markers
from bayesmclr.likelihood.quadratic import first_expansion
from tests.oracles.finemapping import enumerate_configurations, linked_haplotypes, log_likelihood

EVERYWHERE = "6:1-100M"


def mapped(cohort, strata=None, **options):
    return bm.finemap(cohort, strata, EVERYWHERE, joint_effects=False, **options)


def members(result):
    return sorted(sorted(names.split(",")) for names in result.sets["variants"])


def sizes_prior(most):
    return np.r_[0.5, 0.5 * 0.8 ** np.arange(most) / (0.8 ** np.arange(most)).sum()]


@pytest.mark.parametrize("effects", [{}, {1: 0.4, 5: 0.35}, {2: 1.8, 4: 0.5}])
def test_search_equals_enumeration_with_quadrature(linked, effects):
    cohort, strata, x = linked(8, effects, sets=150, seed=3)
    weights = np.array([1, 1, 0.2, 3, 1, 1, 2, 1])
    given = dict(zip(cohort.variants["variant_id"], weights, strict=True))
    # The enumeration takes every call at its word.
    found = mapped(cohort, strata, max_signals=3, effect_scale=0.6, prior_weights=given, batch_check=False)
    pip, sizes = enumerate_configurations(x, sizes_prior(3), [0.6], [1], weights)
    print("largest difference", np.abs(found.table["pip"] - pip).max())
    assert np.abs(found.table["pip"] - pip).max() < 0.015
    assert np.abs(found.signals["probability"] - sizes).max() < 0.02


def test_learned_scale_equals_enumeration(linked):
    cohort, strata, x = linked(6, {1: 0.9, 4: 0.4}, sets=120, seed=5)
    prior = np.exp(-(np.log(SCALES / 0.4) ** 2) / 1.5)
    pip, _ = enumerate_configurations(x, sizes_prior(2), SCALES, prior / prior.sum())
    found = mapped(cohort, strata, max_signals=2)
    print("largest difference", np.abs(found.table["pip"] - pip).max())
    assert np.abs(found.table["pip"] - pip).max() < 0.015


def test_draws_are_weighed_on_the_literal_likelihood(linked):
    cohort, strata, x = linked(6, {2: 1.5}, sets=100)
    markers = Markers.of(ComparedRows.of(Analysis.of(cohort, strata)), np.ones(6, bool), np.zeros(6, bool))
    beta = np.array([[1.4, -0.3], [0.5, 0.0]])
    found = first_expansion(markers.comparison, markers.values, 3).exact(np.array([[2, 4], [0, -1]]), beta)
    expected = [log_likelihood(1.4 * x[2] - 0.3 * x[4]), log_likelihood(0.5 * x[0])]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_large_effect_leaves_no_false_signal_and_its_effects_are_sampled(linked):
    cohort, strata, _ = linked(60, {12: np.log(6), 45: np.log(2)}, sets=1500)
    found = bm.finemap(cohort, strata, EVERYWHERE)
    assert members(found) == [["v13"], ["v46"]]
    effects = found.effects.set_index("variant_id").loc[["v13", "v46"]]
    assert (np.abs(effects["beta_mean"] - np.log([6, 2])) < 3 * effects["beta_sd"]).all()
    assert (effects["beta_sd"] < 0.1).all() and found.loci["converged"].all()
    assert found.loci["effect_scale"].iloc[0] > 0.6


def test_collinear_markers_share_by_weight_and_zero_weight_excludes(linked):
    def copies(pool):
        pool[4], pool[9] = pool[3], 2 - pool[3]
        return pool

    cohort, strata, _ = linked(10, {3: 1.2}, edit=copies)
    equal = mapped(cohort, strata)
    assert members(equal) == [["v10", "v4", "v5"]]
    np.testing.assert_allclose(equal.table["pip"][[3, 4, 9]], 1 / 3, atol=0.005)
    assert equal.table["z"][3] == -equal.table["z"][9] > 5
    weighted = mapped(cohort, strata, prior_weights={"v4": 3, "v10": 0})
    np.testing.assert_allclose(weighted.table["pip"][[3, 4, 9]], [0.75, 0.25, 0], atol=0.005)
    assert members(weighted) == [["v4", "v5"]]


def test_no_signal_gives_no_set_and_says_so(linked):
    found = mapped(*linked(40, {})[:2])
    assert found.sets.empty and found.table["credible_set"].isna().all()
    assert found.summary()["credible sets"] == "none" and "no credible set" in found.notes[0]


def test_threads_do_not_change_the_result(linked):
    cohort, strata, _ = linked(30, {5: 0.5})
    pd.testing.assert_frame_equal(
        mapped(cohort, strata, threads=1).table, mapped(cohort, strata, threads=2).table
    )


@pytest.mark.parametrize("noise", ["missing", "dosages"])
def test_a_poorly_called_causal_variant_gains_no_false_partner(linked, with_genotypes, noise):
    cohort, strata, x = linked(40, {20: np.log(5)}, sets=1000, seed=1)
    rng, values = np.random.default_rng(0), x.reshape(40, -1).astype(float)
    if noise == "missing":
        values[rng.random(values.shape) < np.where(np.arange(40) == 20, 0.1, 0.02)[:, None]] = np.nan
    else:
        values = (values + rng.normal(0, 0.05, values.shape)).clip(0, 2)
    assert members(mapped(with_genotypes(values, cohort.samples), strata)) == [["v21"]]


def test_calls_missing_in_controls_only_do_not_inflate_the_evidence(with_genotypes):
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"IID": np.arange(2000).astype(str), "status": np.tile([1, 0, 0, 0, 0], 400)})
    values = rng.binomial(2, 0.3, (400, 2000)).astype(float)
    values[(rng.random(values.shape) < 0.15) & (samples["status"] == 0).to_numpy()] = np.nan
    cohort = with_genotypes(values, samples)
    strata = bm.Strata.from_table(samples[["IID"]].assign(stratum=np.arange(2000) // 5), cohort)
    found = mapped(cohort, strata)
    assert 0.8 < (found.table["z"] ** 2).mean() < 1.2 and found.sets.empty


def test_trios_alone_and_an_artefact_in_borrowed_controls(families, with_genotypes):
    rng = np.random.default_rng(2)
    haplotypes = linked_haplotypes(30, 3000, rng, switch=0.2)
    haplotypes[22] = rng.random(3000) < 0.4
    pairs, samples, labels = families(0.9 * haplotypes[5], 600, 3, rng)
    values, control = haplotypes[:, pairs].sum(axis=2), (samples["status"] == 0).to_numpy()
    assert members(mapped(with_genotypes(values[:, ~control], samples[~control]))) == [["v6"]]

    # The causal variant fails the check too, but the trios still carry it.
    for marker in (5, 22):
        values[marker, control & (rng.random(len(control)) < 0.4)] = 0
    cohort = with_genotypes(values, samples)
    strata = bm.Strata.from_table(labels, cohort)
    assert ["v23"] in members(mapped(cohort, strata, batch_check=False))
    checked = mapped(cohort, strata)
    assert members(checked) == [["v6"]] and checked.table["pip"][22] < 0.2
    assert checked.table["flag"][[5, 22]].tolist() == ["batch", "batch"]


def test_a_covariate_removes_the_signal_that_it_confounds(linked):
    cohort, strata, x = linked(30, {4: 1.0, 25: 0.8}, sets=800)
    covar = cohort.samples[["IID"]].assign(exposure=x[4].ravel())
    assert members(mapped(cohort, strata)) == [["v26"], ["v5"]]
    assert members(mapped(cohort, strata, covar=covar)) == [["v26"]]


def test_sets_with_several_cases(linked):
    cohort, strata, _ = linked(30, {4: 1.6, 25: 0.7}, sets=600)
    for size in (12, 900):
        merged = bm.Strata(strata.table.assign(stratum=(np.arange(1800) // size).astype(str)))
        found = mapped(cohort, merged)
        assert members(found) == [["v26"], ["v5"]] and found.loci["efficiency"].iloc[0] > 0.8


def test_twins_do_not_count_twice(families, with_genotypes):
    rng = np.random.default_rng(4)
    haplotypes = linked_haplotypes(12, 3000, rng)
    pairs, samples, _ = families(0.45 * haplotypes[5], 300, 0, rng)
    values = haplotypes[:, pairs].sum(axis=2)
    twins = pd.concat([samples, samples[:300].assign(IID=samples["IID"][:300] + "b")])
    once = mapped(with_genotypes(values, samples)).table["pip"]
    twice = mapped(with_genotypes(np.hstack([values, values[:, :300]]), twins)).table["pip"]
    assert 0.2 < once.max() < 0.95 and np.abs(once - twice).max() < 0.08


@given(st.integers(0, 10**6), st.sampled_from([0.6, 0.95]))
def test_sets_are_disjoint_and_have_the_coverage_that_they_state(seed, coverage):
    rng = np.random.default_rng(seed)
    draws = np.array([rng.choice(12, 3, replace=False, p=np.arange(1, 13) ** 2 / 650) for _ in range(60)])
    draws[rng.random(draws.shape) < 0.1] = -1
    weights = rng.dirichlet(np.ones(60))
    inclusion = np.array([weights[(draws == k).any(axis=1)].sum() for k in range(12)])
    found = Configurations(draws, draws, weights, weights, inclusion, 0)
    values = linked_haplotypes(12, 200, rng).T.astype(float)
    sets = credible_sets(found, values, coverage, 0)
    everyone = [marker for credible in sets for marker in credible.members]
    assert len(everyone) == len({*everyone})
    for credible in sets:
        held = weights[np.isin(draws, credible.members).any(axis=1)].sum()
        assert held + 1e-9 >= credible.coverage >= coverage - 1e-9
