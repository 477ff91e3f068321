"""Simulation-based calibration of the polygenic models, and heritability in GEMMA's mouse data."""

import pytest

import bayesmclr as bm
from tests.bayes.calibration import assert_calibrated
from tests.bayes.polygenic_studies import binary, matched, quantitative
from tests.oracles.mixed import mouse_files


@pytest.mark.parametrize("replicate", [quantitative, binary, matched])
def test_ranks_are_uniform(replicate):
    assert_calibrated(replicate, 60, seed=1)


def test_the_mices_heritability(tmp_path):
    mice = bm.read(f"{mouse_files(tmp_path)}.bed")
    fit = bm.posterior(mice, model="polygenic", grm=bm.kinship(mice), variants=[])
    draws = fit.idata["posterior"]["heritability"].to_numpy()
    print(f"\nheritability {draws.mean():.3f} ({draws.std():.3f})")
    assert draws.mean() == pytest.approx(0.60, abs=0.01)
    assert draws.std() == pytest.approx(0.033, abs=0.003)
