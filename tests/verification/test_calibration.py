"""Simulation-based calibration of every model on the matched likelihood."""

import pytest

from tests.bayes.calibration import REPLICATES, assert_calibrated

COUNTS = {"hierarchical": 40, "fixed": 5, "genotype": 10, "joint": 60, "heterogeneity": 8}


@pytest.mark.parametrize("model", COUNTS)
def test_ranks_are_uniform(model):
    assert_calibrated(REPLICATES[model], COUNTS[model], seed=1)
