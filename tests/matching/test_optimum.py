import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog
from scipy.sparse import eye, kron, vstack

from bayesmclr.matching import match
from bayesmclr.matching.distances import MapSpace, MatrixSpace
from tests.oracles.matching import (
    RSCRIPT,
    distance_matrix,
    has_optmatch,
    least_objective,
    optmatch_command,
    optmatch_total,
    placed_study,
    star_forests,
    three_clusters,
)

SOLVERS = ["networkx", "ortools"]


@st.composite
def tiny_maps(draw):
    """Up to 12 pairs. Whole coordinates make many ties."""
    affected = draw(st.integers(1, 5))
    controls, axes = draw(st.integers(1, min(6, 12 // affected))), draw(st.integers(1, 3))
    points = np.random.default_rng(draw(st.integers(0, 10**6))).uniform(0, 2.5, (affected + controls, axes))
    return np.split(points.round() if draw(st.booleans()) else points, [affected])


@settings(max_examples=60)
@given(tiny_maps(), st.sampled_from(SOLVERS))
def test_total_distance_is_the_least_of_all_full_matchings(points, solver):
    result = match(*placed_study(*points), caliper=None, solver=solver)
    assert result.total_distance == pytest.approx(least_objective(distance_matrix(*points)), abs=1e-7)
    assert result.set_aside.empty


@settings(max_examples=50)
@given(tiny_maps(), st.sampled_from(SOLVERS), st.sampled_from([0.3, 4.0]), st.sampled_from([0.1, 1.2]))
def test_size_cost_trades_distance_for_effective_size_optimally(points, solver, size_cost, slack):
    distances = distance_matrix(*points)
    options = {"caliper": distances.min() + slack, "size_cost": size_cost}
    result = match(*placed_study(*points), solver=solver, **options)
    objective = result.total_distance - size_cost * result.effective_sample_size
    assert objective == pytest.approx(least_objective(distances, **options), abs=1e-6)


@given(tiny_maps(), st.integers(1, 3), st.sampled_from([0.3, 4.0]))
def test_the_trade_allows_for_pseudo_controls(points, probands, size_cost):
    probands = min(probands, len(points[0]))
    result = match(*placed_study(*points, probands), caliper=None, size_cost=size_cost)
    apart, sharing = (
        least_objective(distance_matrix(*points), size_cost=size_cost, probands=probands, sharing=sharing)
        for sharing in (False, True)
    )
    objective = result.total_distance - size_cost * result.effective_sample_size
    assert sharing - 1e-6 <= objective <= apart + 1e-6


@given(tiny_maps(), st.integers(1, 3), st.sampled_from(SOLVERS))
def test_a_cap_keeps_the_most_people_at_the_least_distance(points, most, solver):
    distances = distance_matrix(*points)
    forests = star_forests(distances >= 0)
    forests = forests[(forests.sum(axis=2) <= most).all(axis=1)]
    people = forests.any(axis=1).sum(axis=1) + forests.any(axis=2).sum(axis=1)
    result = match(*placed_study(*points), caliper=None, max_controls=most, solver=solver)
    assert len(result.table) == people.max()
    least = (forests[people == people.max()] * distances).sum(axis=(1, 2)).min()
    assert result.total_distance == pytest.approx(least, abs=1e-7)


@pytest.mark.parametrize(("cases", "controls", "axes"), [(200, 200, 2), (60, 400, 1), (300, 100, 12)])
def test_the_shortlist_loses_nothing_against_a_linear_programme_over_all_pairs(cases, controls, axes):
    points = three_clusters(cases, controls, axes)
    covers = vstack([kron(eye(cases), np.ones((1, controls))), kron(np.ones((1, cases)), eye(controls))])
    least = linprog(distance_matrix(*points).ravel(), -covers, -np.ones(cases + controls)).fun
    for solver in SOLVERS:
        result = match(*placed_study(*points), caliper=None, solver=solver)
        assert result.solver == solver
        assert abs(result.total_distance - least) <= result.error_bound < 1e-5 * least


@pytest.mark.parametrize(("ratio", "axes", "decimals"), [(1, 2, 9), (3, 1, 9), (2, 8, 9), (2, 2, 0)])
def test_pairs_that_must_cross_between_clusters_equal_the_assignment_problem(ratio, axes, decimals):
    points = [side.round(decimals) for side in three_clusters(200, 220 * ratio, axes)]
    distances = np.repeat(distance_matrix(*points), ratio, axis=0)
    result = match(
        *placed_study(*points), design="pair", controls_per_case=ratio, caliper=None, solver="ortools"
    )
    assert result.shape_counts.to_numpy().tolist() == [[0, 1, ratio, 200]]
    assert (
        abs(result.total_distance - distances[linear_sum_assignment(distances)].sum()) <= result.error_bound
    )


def test_mending_the_flow_near_new_links_reaches_the_optimum_of_the_whole_network(monkeypatch):
    study = placed_study(*three_clusters(400, 500, 2), probands=100)
    mended = match(*study, size_cost=2, solver="ortools")
    monkeypatch.setattr("bayesmclr.matching.network.SHORTLIST", 500)
    assert mended.table.equals(match(*study, size_cost=2, solver="ortools").table)


def test_pairs_within_a_caliper_are_as_many_and_then_as_close_as_can_be():
    points = three_clusters(200, 250, 2)
    distances = distance_matrix(*points)
    chosen = distances[linear_sum_assignment(np.where(distances <= 0.7, distances, 1e4))]
    result = match(*placed_study(*points), design="pair", caliper=0.7)
    assert len(result.table) == 2 * (chosen <= 0.7).sum() < 400
    assert result.total_distance == pytest.approx(chosen[chosen <= 0.7].sum())


@pytest.mark.parametrize("options", [{}, {"max_controls": 3}, {"design": "pair"}])
def test_both_solvers_reach_one_optimum(options):
    study = placed_study(*three_clusters(80, 240, 3), probands=30)
    results = [match(*study, solver=solver, **options) for solver in SOLVERS]
    assert [result.solver for result in results] == SOLVERS
    assert results[0].table.equals(results[1].table)


def test_the_solver_follows_the_size_of_the_network():
    assert match(*placed_study(*three_clusters(50, 200, 2))).solver == "networkx"
    assert match(*placed_study(*three_clusters(1000, 9000, 2)), caliper=None).solver == "ortools"


@given(st.integers(1, 600), st.integers(1, 20), st.sampled_from([0.5, np.inf]), st.sampled_from([0, 1e6]))
def test_the_tiled_search_equals_a_scan_of_every_pair(offered, axes, reach, outlier):
    rng = np.random.default_rng(offered)
    points = rng.normal(size=(offered + 20, axes)) / axes**0.5
    points[-1] += outlier
    terms = np.arange(20), rng.normal(size=offered), rng.normal(size=20) + 1, 5, reach
    spaces = MapSpace(points), MatrixSpace(distance_matrix(points, points))
    np.testing.assert_array_equal(*(space.searcher(np.arange(offered) + 20)(*terms) for space in spaces))


@pytest.mark.peer(RSCRIPT)
@pytest.mark.parametrize(
    ("options", "call"),
    [
        ({}, "fullmatch(distances, tol = 1e-6, data = people)"),
        ({"min_controls": 2, "max_controls": 6}, "fullmatch(distances, 2, 6, tol = 1e-6, data = people)"),
    ],
)
def test_total_distance_equals_optmatch(tmp_path, options, call):
    if not has_optmatch():
        pytest.skip("optmatch is not installed")
    study = placed_study(*three_clusters(150, 600, 3))
    subprocess.run(optmatch_command(tmp_path, *study, call), check=True)
    ours = match(*study, caliper=None, **options).total_distance
    assert ours == pytest.approx(optmatch_total(tmp_path), rel=1e-6)
