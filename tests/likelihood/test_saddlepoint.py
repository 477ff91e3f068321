import numpy as np
import pytest
from scipy import stats

import bayesmclr as bm
from tests.oracles.score import exact_two_sided_p, sets_at, subset_moments
from tests.studies import draw_genotypes, matched_study


def exact_p_values(cohort, strata, where):
    for genotypes in cohort.genotypes.dosages(np.flatnonzero(where)):
        sets = [(x, cases) for x, cases in sets_at(genotypes, cohort, strata) if np.ptp(x)]
        yield exact_two_sided_p(sets, sum(subset_moments(x, cases)[1] for x, cases in sets))


def ratios_to_exact(seed, shapes, variants, frequency, betas):
    """Reported over exact p-values, and the exact ones, wherever |z| > 2 and p > 1e-10."""
    effects = np.linspace(*betas, variants)[:, None]
    genotypes = draw_genotypes(np.random.default_rng(seed), shapes, variants, frequency, effects)
    cohort, strata = matched_study(shapes, genotypes)
    table = bm.screen(cohort, strata, batch_check=False).table
    in_tail = table["z"].abs() > 2
    exact = np.array(list(exact_p_values(cohort, strata, in_tail)))
    ratios = 10 ** -table["neg_log_10_p_value"][in_tail].to_numpy() / exact
    return ratios[exact > 1e-10], exact[exact > 1e-10]


@pytest.mark.parametrize(
    ("shapes", "frequency", "betas"),
    [
        ([(0, 1, 20)] * 50, 0.01, (1.5, 3.0)),
        ([(1, 0, 3), (1, 0, 0), (0, 3, 1), (0, 2, 4)] * 12, 0.2, (-2.5, 1.8)),
    ],
)
def test_tails_agree_with_exact_convolution(shapes, frequency, betas):
    ratios, exact = ratios_to_exact(1, shapes, 40, frequency, betas)
    assert exact.min() < 1e-8
    assert np.abs(ratios - 1).max() < 0.1


@pytest.mark.parametrize("untransmitted", [0, 1, 3])
def test_transmissions_have_the_binomial_tail_even_at_the_edge(untransmitted):
    child = np.array([[1] * 14 + [0] * untransmitted])
    trios = {"child": child, "father": np.ones_like(child), "mother": np.zeros_like(child)}
    row = bm.screen(*matched_study([(1, 0, 0)] * child.size, trios)).table.iloc[0]
    exact = stats.binomtest(14, child.size).pvalue
    assert 10 ** -row["neg_log_10_p_value"] == pytest.approx(exact, rel=0.05 if untransmitted else 1e-3)


@pytest.mark.parametrize("carrying_cases", [7, 12, 15])
def test_one_large_stratum_has_the_hypergeometric_tail(carrying_cases):
    calls = {
        "case": np.arange(100)[None] < carrying_cases,
        "control": np.arange(900)[None] < 15 - carrying_cases,
    }
    row = bm.screen(*matched_study([(0, 100, 900)], {who: x * 1 for who, x in calls.items()})).table.iloc[0]
    assert 10 ** -row["neg_log_10_p_value"] == pytest.approx(
        stats.hypergeom.sf(carrying_cases - 1, 1000, 15, 100), rel=0.1
    )


def test_an_overwhelming_signal_has_a_finite_log_p():
    child = np.array([[1] * 2400 + [0] * 130])
    trios = {"child": child, "father": np.ones_like(child), "mother": np.zeros_like(child)}
    row = bm.screen(*matched_study([(1, 0, 0)] * child.size, trios)).table.iloc[0]
    tail = np.logaddexp.reduce(stats.binom.logpmf(np.arange(131), child.size, 0.5)) + np.log(2)
    assert row["z"] > 45
    assert row["neg_log_10_p_value"] == pytest.approx(-tail / np.log(10), abs=0.03)
