import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.finemapping.configurations import Prior, explore
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.complete import ComparedRows, Markers
from bayesmclr.likelihood.quadratic import Expansion, first_expansion
from bayesmclr.likelihood.sources.discounting import discount
from bayesmclr.likelihood.sources.regional import regional_variance
from tests.oracles.faulty_regions import faulty_region, fine_map


def markers_of(cohort, strata):
    everything = np.ones(len(cohort.variants), bool)
    return Markers.of(ComparedRows.of(Analysis.of(cohort, strata)), everything, ~everything)


def one_stratum(cohort):
    return bm.Strata.from_table(cohort.samples[["FID", "IID"]].assign(stratum="all"), cohort)


def only_the_cause(result, cause):
    table = result.table
    return (
        len(result.sets) == 1
        and table["credible_set"].notna()[cause]
        and table["pip"].drop(cause).max() < 0.9
    )


@given(st.integers(0, 10**6))
def test_discounting_equals_the_formula(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(40, 6)) + rng.normal(size=(40, 1))
    residual, bias, beta = rng.normal(size=40), rng.normal(size=6), rng.normal(size=6)
    variance = rng.choice([0, 0, 5, 300, np.inf], 6)
    overfit, dispersion = 1.2, 1.5
    gram, score = values.T @ values / dispersion, residual @ values / dispersion
    expansion = Expansion(None, values, 0, None, None, gram, score, dispersion, overfit)
    found_gram, found_score, trusted = discount(expansion, bias, variance, None)

    unit = overfit / dispersion
    believed = np.linalg.solve(gram + np.diag(unit**2 * variance.clip(max=1e9)), gram)
    np.testing.assert_allclose(found_gram, gram @ believed, atol=0.05)
    np.testing.assert_allclose(found_score, (score - unit * bias) @ believed, atol=0.02)
    np.testing.assert_allclose(trusted.predictor(beta), values @ believed @ beta, atol=0.02)
    np.testing.assert_allclose(trusted.gram, trusted.values.T @ trusted.values / dispersion, atol=0.05)
    np.testing.assert_allclose(trusted.score, residual @ trusted.values / dispersion, atol=1e-9)


@pytest.mark.parametrize("effects", [{}, {12: np.log(6), 45: np.log(2)}])
def test_clean_data_are_not_discounted(linked, effects):
    markers = markers_of(*linked(60, effects, sets=1500)[:2])
    expansion = first_expansion(markers.comparison, markers.values, 10)
    assert not regional_variance(markers.comparison, markers.values, expansion, None).any()


def test_known_errors_remove_a_false_signal(linked):
    cohort, strata, _ = linked(20, {3: 0.9}, sets=600)
    markers = markers_of(cohort, strata)
    comparison, values = markers.comparison, markers.values
    is_case = comparison.terms.is_case
    values[:, 15] = np.random.default_rng(0).binomial(2, np.where(is_case, 0.5, 0.35))
    offset = np.where(np.arange(20) == 15, 600 * 2 / 3 * 0.3, 0)

    def inclusion(**errors):
        return explore(comparison, values, np.ones(20), Prior(), 0, **errors).inclusion[[3, 15]]

    assert inclusion().min() > 0.9
    for cause, artefact in inclusion(bias=offset), inclusion(extra_variance=100 * offset**2):
        assert cause > 0.9 and artefact < 0.2


@pytest.mark.parametrize("rate", [0.04, 0.3])
@pytest.mark.parametrize("status", [0, 1])
@pytest.mark.parametrize("small_strata", [False, True])
def test_a_miscalled_twin_of_a_marker_makes_no_signal(linked, with_genotypes, rate, status, small_strata):
    cohort, strata, x = linked(30, {5: 0.5}, sets=2000)
    values, faulty = x.reshape(30, -1).copy(), (cohort.samples["status"] == status).to_numpy()
    values[21] = values[20]
    values[21, faulty] -= np.random.default_rng(0).binomial(values[21, faulty], rate)
    cohort = with_genotypes(values, cohort.samples)
    assert only_the_cause(fine_map(cohort, strata if small_strata else one_stratum(cohort)), 5)


@pytest.mark.parametrize("status", [0, 1])
def test_a_cause_that_one_side_lacks_is_found_through_its_neighbours(linked, with_genotypes, status):
    cohort, _, x = linked(30, {5: 0.7}, sets=1500)
    values = x.reshape(30, -1).astype(float)
    values[np.ix_([5, 20], cohort.samples["status"] == status)] = np.nan
    cohort = with_genotypes(values, cohort.samples)
    result = fine_map(cohort, one_stratum(cohort))
    assert only_the_cause(result, 5) and result.table["flag"][5] == "poorly_called"


@pytest.mark.parametrize(
    ("fault", "trios", "seed"), [("shifts", 500, 4), ("hard calls", 500, 6), ("absent", 0, 1)]
)
def test_a_hidden_source_leaves_only_the_cause(fault, trios, seed):
    cohort, strata, cause = faulty_region(fault, "controls", trios, seed)
    result = fine_map(cohort, strata)
    assert only_the_cause(result, cause)
    if fault == "shifts":
        assert any("count for less" in note for note in result.notes)
