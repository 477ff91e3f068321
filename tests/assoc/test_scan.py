import numpy as np
import pytest

import bayesmclr as bm
from bayesmclr.assoc.scan import hit_threshold
from tests.studies import draw_genotypes, matched_study, simulated


def test_the_hit_threshold_is_bonferronis_for_small_panels():
    assert (hit_threshold(100), hit_threshold(10**6)) == (5e-4, 1e-5)


def test_linked_neighbours_share_a_locus_and_other_hits_do_not():
    shapes = [(0, 1, 1)] * 400
    drawn = draw_genotypes(np.random.default_rng(1), shapes, 2, beta=np.array([[1.2], [0.8]]))
    cohort, strata = matched_study(shapes, {who: calls[[0, 0, 1, 0]] for who, calls in drawn.items()})
    cohort.variants["base_pair_location"] = [100, 900_000, 1000, 5_000_000]
    scan = bm.screen(cohort, strata)
    assert scan.table["locus"].tolist() == [1, 1, 3, 2]
    assert scan.loci[["variant_id", "hits", "end"]].to_numpy().tolist()[0] == ["v1", 2, 900_000]


def test_lambda_is_one_in_each_frequency_bin():
    frequency = np.repeat([0.03, 0.1, 0.4], 2000)[:, None]
    scan = bm.screen(*simulated(2, [(0, 1, 2)] * 300, 6000, frequency=frequency))
    bins = scan.inflation_by_frequency()
    assert bins["minor_allele_frequency"].tolist() == ["1-5%", "5-20%", "20-50%"]
    assert bins["lambda_mean"].tolist() == pytest.approx([1] * 3, abs=4 * np.sqrt(2 / 2000))
    assert scan.inflation == pytest.approx(1, abs=4 * 2.33 / np.sqrt(6000))


def test_plots_show_the_best_variant_however_many_they_thin():
    scan = bm.screen(*simulated(3, [(1, 0, 0)] * 40, 20_000))
    best = scan.table["neg_log_10_p_value"].max()
    for ax in (scan.plot(), scan.plot_qq()):
        points = np.concatenate([line.get_ydata() for line in ax.lines if line.get_marker() == "o"])
        assert points.max() == pytest.approx(best, abs=0.02)
        assert len(points) < len(scan.table)
