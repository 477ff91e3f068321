"""The models' likelihoods against enumeration and against the screen's kernel."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr import bayes
from bayesmclr.likelihood.curves import KNOTS, Lines, interpolate, pieces
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.kernel import evaluate
from bayesmclr.likelihood.score import ScoreTest
from tests.bayes.studies import calls_of, every_variant, rebuilt, study
from tests.oracles import bayes as oracle

GRID = np.linspace(-4, 4, 81)


def curve_values(cohort, strata, variant, grid):
    design = Design.of(cohort, strata)
    return interpolate(
        pieces(Lines.of(ScoreTest(design, design.terms, None), np.array([variant])).curves(design.terms)),
        0,
        grid,
    )


def derivatives_at_zero(cohort, strata, **options):
    with pm.Model() as model:
        beta = pt.dvector()
        bayes.add_likelihood(beta, cohort, strata, variants=every_variant(cohort), **options)
    slope = pt.grad(model["likelihood"], beta)
    both = pytensor.function([beta], [slope, pt.grad(slope.sum(), beta)], mode="FAST_COMPILE")
    return both(np.zeros(len(cohort.variants)))


@given(st.lists(st.floats(-2, 2), min_size=6, max_size=6), st.floats(KNOTS[0] + 1e-6, KNOTS[-1] - 1e-6))
def test_any_quintic_is_reproduced(coefficients, beta):
    polynomial = np.polynomial.Polynomial(coefficients)
    curve = np.array([polynomial.deriv(order)(KNOTS) for order in range(3)])
    assert interpolate(pieces(curve), 0, np.array(beta)) == pytest.approx(polynomial(beta), abs=1e-6)


@pytest.mark.parametrize("variant", range(3))
def test_curves_equal_enumeration(mixed, variant):
    expected = oracle.log_likelihood_ratio(*mixed, variant, GRID)
    np.testing.assert_allclose(curve_values(*mixed, variant, GRID), expected, atol=2e-4)


def test_dosages():
    rng = np.random.default_rng(2)
    cohort, strata = study(rng, [0.5], cases=80)
    calls = calls_of(cohort)
    cohort = rebuilt(cohort, np.clip(calls + rng.normal(0, 0.3, calls.shape), 0, 2))
    design = Design.of(cohort, strata)
    scores = ScoreTest(design, design.terms, None).scores(np.arange(1))
    expected = oracle.log_likelihood_ratio(cohort, strata, 0, scores.stretch * GRID) / scores.temper
    np.testing.assert_allclose(curve_values(cohort, strata, 0, GRID), expected, atol=2e-4)


@pytest.mark.parametrize(("cases", "controls"), [(1, 1000), (300, 2)])
def test_large_strata(cases, controls):
    cohort, strata = study(np.random.default_rng(3), [0.4], cases=cases, controls=controls)
    calls, grid = calls_of(cohort)[0].astype(int), np.linspace(-0.5, 1.2, 18)
    ways = np.zeros((cases + 1, 2 * cases + 3))
    ways[0, 0] = 1
    for copies in calls:
        ways[1:] = ways[1:] + np.roll(ways[:-1], copies, axis=1)
    totals = np.arange(ways.shape[1]) - calls[:cases].sum()
    expected = -np.log(np.exp(np.outer(grid, totals)) @ (ways[-1] / ways[-1].sum()))
    found = curve_values(cohort, bm.Strata(strata.table.assign(stratum="all")), 0, grid)
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_gradient_and_curvature_at_zero_are_the_kernels_score_and_variance(mixed):
    design = Design.of(*mixed)
    kernel = evaluate(design.terms, design.tile(np.arange(3)).values)
    slope, bend = derivatives_at_zero(*mixed)
    np.testing.assert_allclose(slope, kernel.score, rtol=1e-6)
    np.testing.assert_allclose(-bend, kernel.variance, rtol=1e-6)


def test_x_gives_the_screens_z_in_the_order_asked_for(mixed):
    cohort, strata = mixed
    calls, men = calls_of(cohort), (cohort.samples["sex"] == 1).to_numpy()
    calls[0, men] = 2 * np.floor(calls[0, men] / 2)
    cohort = rebuilt(cohort, calls, chromosome=["X", "1", "2"])
    slope, bend = derivatives_at_zero(cohort, strata, batch_check=False)
    np.testing.assert_allclose(slope / np.sqrt(-bend), bm.screen(cohort, strata).table["z"], rtol=1e-5)


def test_a_duplicated_child_adds_no_information():
    cohort, _ = study(np.random.default_rng(4), [0.3], trios=400, controls=0)
    twins = cohort.samples[:400].assign(IID=lambda table: table["IID"] + "b")
    calls = calls_of(cohort)
    doubled = bm.Cohort.from_arrays(np.hstack([calls, calls[:, :400]]), pd.concat([cohort.samples, twins]))
    np.testing.assert_allclose(
        derivatives_at_zero(doubled, None), derivatives_at_zero(cohort, None), rtol=0.1
    )
