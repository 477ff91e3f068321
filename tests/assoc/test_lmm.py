from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import null_space

import bayesmclr as bm
from bayesmclr.assoc.mixed.linear_tails import BinaryTails
from bayesmclr.kinship import Kinship
from bayesmclr.numerics.tails import correlation_deviate, normal_log_p
from bayesmclr.simulation import simulate_population, with_phenotype
from tests.oracles import mixed as oracle

METHODS = ("lmm", "lmm-score", "grammar", "mcp")
CHECKED = [0, 1, 2, 700]


@pytest.fixture(scope="module")
def cohort():
    population = simulate_population(people=20, sibships=20, siblings=3, variants=1200)
    return with_phenotype(population, heritability=0.5, effects={"snp1": 1.2}, seed=3).cohort


@pytest.fixture(scope="module")
def covar(cohort):
    return cohort.samples[["FID", "IID"]].assign(age=np.random.default_rng(0).normal(50, 9, 120))


@pytest.fixture(scope="module")
def dense(cohort, covar):
    counts = oracle.counts_of(cohort)
    return counts, np.column_stack([np.ones(120), covar["age"]]), cohort.samples["trait"].to_numpy()


def with_samples(cohort, **columns):
    return replace(cohort, samples=cohort.samples.assign(**columns))


def test_likelihood_ratios_heritability_and_blups_are_the_dense_ones(cohort, covar, dense):
    counts, design, y = dense
    scan = bm.screen(cohort, method="lmm", grm=bm.kinship(cohort), covar=covar)
    matrix = oracle.centred(oracle.correlation_kinship(counts))
    null = oracle.fit(matrix, design, y, False)[1]
    for variant in CHECKED:
        share, height = oracle.fit(matrix, np.column_stack([design, counts[variant]]), y, False)
        weights = oracle.projection(oracle.covariance_at(share, matrix), design) @ counts[variant]
        row = scan.table.iloc[variant]
        assert row["neg_log_10_p_value"] == pytest.approx(
            -np.log10(stats.chi2.sf(2 * (height - null), 1)), abs=2e-3
        )
        assert row["beta"] == pytest.approx(weights @ y / (weights @ counts[variant]), abs=3e-3)
    share = oracle.fit(matrix, design, y, True)[0]
    assert 0.1 < share < 0.9
    assert scan.facts["heritability"] == pytest.approx(share, abs=1e-3)
    blups = share * matrix @ oracle.projection(oracle.covariance_at(share, matrix), design) @ y
    assert scan.people["blup"].to_numpy() == pytest.approx(blups, abs=3e-3)


def test_the_default_leaves_the_chromosome_out_and_tests_the_contrasts(cohort, covar, dense):
    counts, design, y = dense
    table = bm.screen(cohort, method="lmm", covar=covar).table
    contrasts = null_space(design.T)
    for variant in CHECKED:
        others = cohort.variants["chromosome"] != cohort.variants["chromosome"].iloc[variant]
        matrix = contrasts.T @ oracle.correlation_kinship(counts[others]) @ contrasts
        x = (counts[variant] @ contrasts)[:, None]
        null, full = (oracle.fit(2 * matrix, columns, y @ contrasts, False)[1] for columns in (x[:, :0], x))
        expected = -np.log10(stats.chi2.sf(2 * (full - null), 1))
        assert table["neg_log_10_p_value"][variant] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("rank", [None, 10])
def test_the_score_test_and_grammar_are_the_dense_ones(cohort, covar, dense, rank):
    counts, design, y = dense
    kinship = bm.kinship(cohort, kinship_rank=rank)
    basis = kinship.eigenbasis()
    matrix = oracle.centred(basis.factor.astype(float) @ basis.factor.T + basis.rest * np.eye(120))
    score, grammar = (bm.screen(cohort, method=name, grm=kinship, covar=covar) for name in METHODS[1:3])
    share = oracle.fit(matrix, design, y, True)[0]
    inverse, plain = (oracle.projection(oracle.covariance_at(h, matrix), design) for h in (share, 0))
    scores, variance = counts @ inverse @ y, y @ inverse @ y / 118
    z = scores / np.sqrt(variance * np.sum(counts @ inverse * counts, axis=1))
    assert score.table["z"].to_numpy() == pytest.approx(z, abs=3e-3)
    p = stats.f.sf(117 * z**2 / (118 - z**2), 1, 117)
    assert score.table["neg_log_10_p_value"].to_numpy() == pytest.approx(-np.log10(p), abs=5e-3)
    gamma = np.trace(inverse @ matrix) / np.trace(plain @ matrix)
    z = scores / np.sqrt(variance * gamma * np.sum(counts @ plain * counts, axis=1))
    assert grammar.table["z"].to_numpy() == pytest.approx(z, abs=3e-3)


@pytest.mark.parametrize("estimator", ["correlation", "pedigree"])
def test_mcp_is_the_papers_statistic(cohort, dense, estimator):
    counts, _, y = dense
    if estimator == "pedigree":
        inverse = oracle.projection(bm.kinship(cohort, kinship_estimator=estimator).matrix, np.ones((120, 1)))
    else:
        inverse = np.linalg.pinv(oracle.correlation_kinship(counts), rcond=1e-9)
    square = (counts @ inverse @ y) ** 2 / (y @ inverse @ y * np.sum(counts @ inverse * counts, axis=1))
    table = bm.screen(cohort, method="mcp", kinship_estimator=estimator, p_values="normal").table
    expected = -np.log10(stats.f.sf(118 * square / (1 - square), 1, 118))
    assert table["neg_log_10_p_value"].to_numpy() == pytest.approx(expected, abs=2e-3)


def test_a_discordant_twin_with_one_error_makes_no_hit(cohort, dense):
    counts = dense[0].copy()
    counts[:, 1] = counts[:, 0]
    counts[500, :2] = 0, 2
    twins = bm.Cohort.from_arrays(counts, cohort.samples, cohort.variants)
    twins = with_samples(twins, trait=np.r_[2, -2, dense[2][2:]])
    assert abs(bm.screen(twins, method="mcp").table["z"][500]) < 4


@given(st.floats(0.01, 0.9), st.integers(8, 300))
def test_the_deviate_has_the_f_tail(correlation, freedom):
    exact = stats.f.logsf(freedom * correlation**2 / (1 - correlation**2), 1, freedom)
    assert normal_log_p(correlation_deviate(np.array(correlation), freedom)) == pytest.approx(exact, rel=1e-3)


def test_the_saddlepoint_is_near_the_exact_tail():
    weights, risks = np.repeat(np.arange(1, 21), 5), np.tile([0.005, 0.01, 0.02, 0.03, 0.05], 20)
    exact = np.ones(1)
    for weight, risk in zip(weights, risks, strict=True):
        exact = np.convolve(exact, np.r_[1 - risk, np.zeros(weight - 1), risk])
    totals = np.array([80, 130, 190])
    z = (totals - 0.5 - weights @ risks) / np.sqrt(weights**2 @ (risks * (1 - risks)))
    found = BinaryTails(np.empty((100, 0)), risks).log_p(np.tile(weights, (3, 1)), None, z)
    assert np.exp(found) == pytest.approx([exact[total:].sum() for total in totals], rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_a_binary_traits_beta_is_a_log_odds_ratio(method):
    study = bm.simulate(trios=0, cases=60, controls=340, variants=300, fst=0, effects=[0.6] * 300)
    unrelated = Kinship.from_matrix(study.cohort.samples, np.eye(400) / 2)
    table = bm.screen(study.cohort, method=method, grm=unrelated).table
    assert table["beta"].mean() == pytest.approx(0.6, abs=0.06)
    assert 0.9 < np.mean(np.abs(table["beta"] - 0.6) < 1.96 * table["standard_error"]) < 0.99


def test_people_are_joined_by_id_and_those_without_a_trait_get_a_blup(cohort):
    kinship, order = bm.kinship(cohort), np.random.default_rng(0).permutation(120)
    shuffled = Kinship.from_matrix(cohort.samples.iloc[order], kinship.matrix[np.ix_(order, order)])
    some = with_samples(cohort, trait=cohort.samples["trait"].mask(np.arange(120) == 119))
    first, second = (bm.screen(some, method="lmm", grm=grm) for grm in (kinship, shuffled))
    assert second.table["z"].to_numpy() == pytest.approx(first.table["z"].to_numpy(), abs=1e-3)
    assert not second.people["analysed"][119]
    assert second.people["blup"][119] == pytest.approx(first.people["blup"][119], abs=1e-3)
    assert abs(second.people["blup"][119]) > 0.01
    fewer = bm.screen(
        cohort, method="lmm", grm=Kinship.from_matrix(cohort.samples[5:], kinship.matrix[5:, 5:])
    )
    assert "5 people lacked kinship" in fewer.notes[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
def test_untestable_variants_are_missing_and_threads_change_nothing(cohort, dense, method):
    counts = dense[0].copy()
    counts[5], counts[6], counts[7, :9] = 0, np.nan, np.nan
    variants = cohort.variants.assign(chromosome=np.repeat(["1", "2", "3", "X"], [400, 400, 300, 100]))
    status = bm.Cohort.from_arrays(counts, cohort.samples.assign(status=(dense[2] > 1) * 1), variants)
    one, three = (bm.screen(status, method=method, condition="snp1", threads=n).table for n in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)
    for column in ("beta", "standard_error", "z", "neg_log_10_p_value"):
        assert np.flatnonzero(~np.isfinite(one[column])).tolist() == [0, 5, 6]


def test_fallbacks_are_noted(cohort):
    few = bm.screen(cohort.exclude_variants(np.arange(1200) > 50, "x"), method="lmm")
    assert few.facts["kinship"] == "pedigree"
    assert "too few" in few.notes[0]
    unmapped = bm.screen(replace(cohort, variants=cohort.variants.assign(chromosome="0")), method="lmm")
    assert "could not be left out" in unmapped.notes[0]
    assert unmapped.table["z"].equals(bm.screen(cohort, method="lmm", leave_chromosome_out=False).table["z"])


def test_bad_input_is_refused(cohort, covar):
    kinship = bm.kinship(cohort)
    for changed, options, message in [
        ({"trait": np.nan}, {}, "None of the 120"),
        ({"trait": 1.5}, {}, "nothing to compare"),
        (
            {},
            {"covar": covar.assign(rest=cohort.samples["trait"] - covar["age"])},
            "predict the phenotype exactly",
        ),
        ({"IID": [f"x{n}" for n in range(120)]}, {"grm": kinship}, "does not fit the genotypes"),
        ({}, {"grm": kinship, "kinship_rank": 5}, "used as given"),
        ({}, {"grm": Kinship.from_matrix(cohort.samples, np.ones((120, 120)))}, "same for all pairs"),
        ({}, {"grm": kinship.truncated(5), "method": "mcp"}, "full rank"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            bm.screen(with_samples(cohort, **changed), **{"method": "lmm"} | options)


@pytest.mark.parametrize(
    ("method", "remedy"), [("lmm", "kinship_rank=100"), ("mcp", "lmm with kinship_rank")]
)
def test_too_many_people_are_refused_with_a_remedy_that_works(method, remedy):
    cohort = bm.simulate(trios=0, cases=1, controls=20_000, variants=2).cohort
    with pytest.raises(bm.InputError, match=f"limited to 20,000 people.*{remedy}"):
        bm.screen(cohort, method=method)


@pytest.mark.parametrize("method", ["lmm", "mcp"])
def test_the_parents_of_probands_who_are_left_out_do_not_become_controls(method):
    everyone = bm.simulate(trios=40, cases=60, controls=60, variants=1200, fst=0.001, seed=1).cohort
    role, names = everyone.roles["role"], everyone.samples["IID"]
    without_probands, without_families = (
        bm.screen(bm.subset(everyone, remove=names[role.isin(left_out)].tolist()), method=method)
        for left_out in (["proband"], ["proband", "parent"])
    )
    assert np.allclose(without_probands.table["z"], without_families.table["z"], atol=1e-4, equal_nan=True)
    assert any("80 people lacked the affected relative" in note for note in without_probands.notes)
