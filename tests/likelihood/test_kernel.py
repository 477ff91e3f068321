import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesmclr.likelihood.kernel import evaluate
from bayesmclr.likelihood.terms import Terms
from tests.oracles.score import subset_moments

shapes = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5)), min_size=1, max_size=12).filter(np.any)


def sets_of(shapes):
    label = np.repeat(np.arange(len(shapes)), np.sum(shapes, axis=1))
    is_case = np.concatenate([np.repeat([True, False], shape) for shape in shapes])
    return label, is_case, Terms.gather(np.arange(len(label)), label, is_case)


@given(shapes, st.integers(0, 99), st.booleans())
def test_the_kernel_equals_enumeration_of_subsets(shapes, seed, weighted):
    rng = np.random.default_rng(seed)
    label, is_case, terms = sets_of(shapes)
    x = np.where(rng.random((len(label), 3)) < 0.2, np.nan, rng.normal(size=(len(label), 3)))
    log_weights = rng.normal(0, 2, x.shape) * weighted
    found = evaluate(terms, x, np.exp(log_weights)) if weighted else evaluate(terms, x.astype(np.float32))
    for lane in range(3):
        members = [(label == k) & ~np.isnan(x[:, lane]) for k in range(len(shapes))]
        expected = np.sum(
            [subset_moments(x[m, lane], is_case[m], log_weights[m, lane]) for m in members], axis=0
        )
        assert [found.score[lane], found.information[lane]] == pytest.approx(expected[1:], abs=2e-5)
        if weighted:
            assert found.log_likelihood[lane] == pytest.approx(expected[0], abs=1e-9)


@pytest.mark.parametrize("shape", [(12, 200), (40, 40), (250, 30)])
def test_the_approximation_for_large_sets_is_close_to_the_recursion(shape):
    rng = np.random.default_rng(1)
    label, _, terms = sets_of([shape])
    x = np.where(rng.random((len(label), 20)) < 0.05, np.nan, rng.binomial(2, 0.3, (len(label), 20)))
    weights = np.exp(rng.normal(0, 0.7, (len(label), 1)) + np.nan_to_num(x) * np.linspace(-1, 1, 20))
    exact, approximate = (evaluate(terms, x, weights, exact_up_to=limit) for limit in (300, 8))
    assert np.abs(approximate.score - exact.score).max() < 0.003 * np.sqrt(exact.information.min())
    assert approximate.information == pytest.approx(exact.information, rel=0.015)
    assert approximate.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.02)


@pytest.mark.parametrize("size", [1000, 8000, 100_000])
def test_one_rare_allele_in_a_huge_set_is_exact_whichever_allele_is_counted(size):
    x = np.tile(np.array([0, 2], np.int8), (size, 1))
    x[0] = 1
    found = evaluate(sets_of([(size // 4, size - size // 4)])[2], x)
    assert found.score == pytest.approx([0.75, -0.75])
    assert found.information == pytest.approx([0.25 * 0.75] * 2)


def test_clusters_get_the_square_of_their_summed_score():
    x = np.array([[2], [0], [1], [0], [0], [1]], np.int8)
    terms = Terms.gather(
        np.arange(6), np.repeat([0, 1, 2], 2), np.tile([True, False], 3), np.repeat([1, 1, 0], 2)
    )
    found = evaluate(terms, x)
    assert (found.score, found.information, found.variance) == (1.0, 1.5, 1.5**2 + 0.25)
