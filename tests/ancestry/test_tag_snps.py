import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.ancestry.thinning import independent_tags
from bayesmclr.genotypes.standardised import Standardised
from tests.ancestry.studies import cohort_of, populations, tag_rows, with_ld


@given(st.integers(0, 1000), st.sampled_from(["hclust", "prune"]))
def test_no_two_tags_exceed_the_limit(seed, method):
    rng = np.random.default_rng(seed)
    r2 = np.corrcoef(rng.standard_normal((30, 8))) ** 2
    tags = independent_tags(r2, 0.3, method)
    assert len(tags) and np.triu(r2[np.ix_(tags, tags)], 1).max() <= 0.3


def test_hclust_takes_the_centre_and_pruning_the_first():
    r2 = np.array([[1, 0.8, 0.5, 0], [0.8, 1, 0.8, 0], [0.5, 0.8, 1, 0], [0, 0, 0, 1]])
    assert independent_tags(r2, 0.3, "hclust").tolist() == [1, 3]
    assert independent_tags(r2, 0.3, "prune").tolist() == [0, 3]


@pytest.mark.parametrize("method", ["hclust", "prune"])
def test_each_block_of_ld_gives_one_tag(method):
    cohort = cohort_of(with_ld(populations([300], 0.01, snps=500)[0], 7))
    per_block = np.bincount(tag_rows(bm.eigenmap(cohort, tag_method=method), cohort) // 7, minlength=500)
    assert per_block.max() == 1 and per_block.mean() > 0.98


def test_snps_correlated_only_by_ancestry_are_kept():
    counts, home = populations((200, 200), 0.2)
    difference = np.abs(counts[:, home == 0].mean(axis=1) - counts[:, home == 1].mean(axis=1)) / 2
    informative = np.flatnonzero(difference > 0.5)
    assert np.median(np.corrcoef(counts[informative]) ** 2) > 0.2
    cohort = cohort_of(counts)
    assert np.isin(informative, tag_rows(bm.eigenmap(cohort), cohort)).mean() > 0.95


@pytest.mark.parametrize("keep", [False, True])
def test_the_mhc_is_left_out_unless_asked_for(keep):
    counts, _ = populations([40], 0.01, snps=1000)
    cohort = cohort_of(counts, chromosome="6", base_pair_location=np.arange(1000) * 170_000)
    positions = bm.eigenmap(cohort, keep_long_range_ld=keep).tag_snps["base_pair_location"]
    assert positions.between(28e6, 34e6).any() == keep


@given(st.integers(0, 1000), st.integers(2, 11))
def test_the_packed_kernel_equals_the_dense_one(seed, people):
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 1, 2, np.nan], (60, people + 3), p=[0.3, 0.3, 0.3, 0.1])
    chosen = rng.permutation(people + 3)[:people]
    kernel = Standardised.of(cohort_of(counts).genotypes.take_people(chosen)).kernel()
    called = ~np.isnan(counts[:, chosen])
    frequency = np.nansum(counts[:, chosen], axis=1) / np.maximum(2 * called.sum(axis=1), 1)
    spread = np.sqrt(np.maximum(2 * frequency * (1 - frequency), 1e-9))
    x = np.nan_to_num((counts[:, chosen].T - 2 * frequency) / spread)
    expected = x @ x.T / 60 / np.outer(called.mean(axis=0), called.mean(axis=0))
    np.fill_diagonal(expected, (x**2).sum(axis=1) / called.sum(axis=0))
    np.testing.assert_allclose(kernel, expected, atol=1e-5)
