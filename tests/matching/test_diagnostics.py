import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from bayesmclr.matching import Matching, match
from bayesmclr.plots.matching import MOST_DRAWN
from bayesmclr.strata import Strata
from tests.oracles.matching import placed_study, three_clusters


def test_a_users_own_strata_are_described_by_the_definitions():
    places = np.array([0.0, 2, 10, 1, 5, 13])
    _, ancestry = placed_study(places[:3, None], places[3:, None])
    roles = ["case", "case", "proband", "control", "control", "control"]
    described = Matching.describe(Strata(ancestry.table.assign(stratum=list("xxyxxy"), role=roles)), ancestry)
    assert described.distances.to_numpy().tolist() == [["x", 4, 2.5, 5.0], ["y", 1, 3.0, 3.0]]
    assert described.total_distance == 13
    # Weights nm / (n + m) are 1 and 2/3, and the pseudo-control lies at 10.
    after = (1 * (1 - 3) + 2 / 3 * (10 - 11.5)) / (1 + 2 / 3)
    expected = np.array([[4 - 19 / 3, after]]) / places.std()
    np.testing.assert_allclose(described.balance[["before", "after"]], expected)


def test_a_matching_agrees_with_its_own_description_and_holds_only_storable_fields():
    cohort, ancestry = placed_study(*three_clusters(60, 200, 3), probands=20)
    result = match(cohort, ancestry)
    described = Matching.describe(result, ancestry)
    pd.testing.assert_frame_equal(described.distances, result.distances)
    assert result.balance["after"].abs().max() < 0.1 * result.balance["before"].abs().max()
    json.dumps({name: value for name, value in vars(result).items() if not isinstance(value, pd.DataFrame)})
    assert "nobody within the caliper" in repr(result)


@pytest.mark.parametrize(("axes", "controls"), [(0, 40), (1, 40), (3, 40), (2, 0)])
def test_plots_draw_with_any_number_of_axes(axes, controls):
    result = match(*placed_study(*three_clusters(20, controls, axes), probands=5))
    figure, grid = plt.subplots(2, 2)
    plots = (result.plot, result.plot_balance, result.plot_distances, result.plot_shapes)
    assert all(plot(ax) is ax and ax.get_title() for plot, ax in zip(plots, grid.flat, strict=True))
    if axes:
        assert len(grid[0, 0].collections[0].get_segments()) == result.distances["pairs"].sum()
    plt.close(figure)


def test_a_large_study_is_drawn_in_part():
    ax = match(*placed_study(*three_clusters(1000, 7000, 2)), caliper=None).plot()
    assert sum(len(points.get_offsets()) for points in ax.collections[1:]) == MOST_DRAWN
    assert "of 8,000 people" in ax.get_title()
    plt.close(ax.figure)
