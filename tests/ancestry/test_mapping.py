import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.ancestry.outliers import FEW_CALLS, OUTLIER
from bayesmclr.ancestry.spectrum import graph_spectrum
from bayesmclr.cohort import Cohort
from tests.ancestry.studies import cohort_of, populations, separation, tag_rows, with_ld
from tests.oracles import ancestry as oracle


@pytest.mark.parametrize("sizes", [(40, 30, 20), (200, 150, 100)])
def test_spectral_map_equals_its_definition(sizes):
    counts, home = populations(sizes, 0.01)
    ancestry = bm.eigenmap(cohort := cohort_of(counts))
    used = counts[tag_rows(ancestry, cohort)]
    expected = oracle.spectral_coordinates(used, 2)
    signs = np.sign((expected * ancestry.coordinates).sum(axis=0))
    np.testing.assert_allclose(ancestry.coordinates, expected * signs, atol=2e-3)
    np.testing.assert_allclose(ancestry.eigenvalues[:10], oracle.spectral(used)[0][:10], atol=1e-4)
    assert np.mean(ancestry.table["cluster"] == home + 1) > 0.97


def test_pca_equals_the_singular_vectors():
    counts, _ = populations((40, 30, 20), 0.02)
    ancestry = bm.eigenmap(cohort := cohort_of(counts), embedding="pca", dimension_rule="tracy-widom")
    used = counts[tag_rows(ancestry, cohort)]
    vectors, singular, _ = np.linalg.svd(oracle.standardised(used), full_matrices=False)
    assert ancestry.dims == 2
    np.testing.assert_allclose(ancestry.eigenvalues[:5], singular[:5] ** 2 / len(used), rtol=1e-4)
    assert abs(np.corrcoef(vectors[:, 0], ancestry.coordinates[:, 0])[0, 1]) > 0.9999


@pytest.mark.parametrize("rule", ["eigengap", "tracy-widom"])
@pytest.mark.parametrize("people", [12, 40, 500])
def test_one_population_has_no_axes(rule, people):
    ancestry = bm.eigenmap(cohort_of(populations([people], 0.01)[0]), dimension_rule=rule)
    assert ancestry.mapped and ancestry.set_aside.empty
    assert list(ancestry.table) == ["FID", "IID", "cluster"]
    assert ancestry.coordinates.shape == (people, 0)


def test_a_disconnected_graph_keeps_every_axis():
    counts, home = populations([110] * 5, 0.3)
    x = oracle.standardised(counts[counts.std(axis=1) > 0]).astype(np.float32)
    np.testing.assert_allclose(graph_spectrum(x @ x.T)[0].values[:4], 1, atol=1e-3)
    assert (bm.eigenmap(cohort_of(counts)).table["cluster"] == home + 1).all()


def test_clusters_are_split_until_homogeneous():
    counts, home = populations((60, 50, 40, 30), 0.03)
    assert (bm.eigenmap(cohort_of(counts), dims=1).table["cluster"] == home + 1).mean() > 0.95


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([None, 50]), st.booleans())
def test_order_alleles_and_threads_do_not_matter(seed, base_size, placed):
    rng = np.random.default_rng(seed)
    counts = with_ld(populations((40, 40), 0.08, snps=600, seed=seed)[0], 2).astype(float)
    counts[rng.random(counts.shape) < 0.01] = np.nan
    cohort = cohort_of(counts, **({} if placed else {"chromosome": "0", "base_pair_location": 0}))
    rows, people = rng.permutation(len(counts)), rng.permutation(80)
    swapped = np.where(rng.random((len(counts), 1)) < 0.5, 2 - counts, counts)
    other = Cohort.from_arrays(
        swapped[rows][:, people], cohort.samples.iloc[people], cohort.variants.iloc[rows]
    )
    first = bm.eigenmap(cohort, base_size=base_size, threads=1)
    second = bm.eigenmap(other, base_size=base_size, threads=3).table.sort_values("IID", ignore_index=True)
    assert first.dims
    pd.testing.assert_frame_equal(first.table, second, check_exact=True)


def test_parents_are_left_out_and_further_probands_projected():
    cohort = bm.simulate(trios=30, cases=10, controls=80, variants=2000, fst=0.05).cohort
    counts = cohort.genotypes.calls(np.arange(2000))
    twin = cohort.samples.iloc[[0]].assign(IID="twin")
    both = Cohort.from_arrays(np.c_[counts, counts[:, 0]], pd.concat([cohort.samples, twin]), cohort.variants)
    ancestry = bm.eigenmap(both)
    assert len(ancestry.table) == 121 and len(ancestry.basis.vectors) == 120
    np.testing.assert_array_equal(ancestry.coordinates[0], ancestry.coordinates[-1])


def test_a_panel_without_status_maps_its_founders():
    cohort = bm.simulate(trios=20, cases=0, controls=60, variants=2000, fst=0.05).cohort
    panel = Cohort(cohort.samples.assign(status=np.nan), cohort.variants, cohort.genotypes)
    ancestry = bm.eigenmap(panel)
    assert ancestry.dims == 2 and len(ancestry.table) == 100
    assert not ancestry.table["IID"].str.endswith("child").any()


@pytest.mark.parametrize("shared", [1.0, 0.5, 0.14])
def test_undeclared_relatives_make_no_axes(shared):
    counts, _ = populations([200], 0.01, snps=12_000)
    pairs = 40 if shared > 0.2 else 1
    same = np.random.default_rng(1).random(len(counts)) < shared
    counts[same, :pairs] = counts[same, -pairs:]
    ancestry = bm.eigenmap(cohort_of(counts))
    assert ancestry.dims == 0 and len(ancestry.table) == 200


@pytest.mark.parametrize("embedding", ["spectral", "pca"])
@pytest.mark.parametrize("share_of_snps", [0.3, 1.0])
def test_calls_missing_in_cases_make_no_axis(embedding, share_of_snps):
    counts, _ = populations([300], 0.01)
    lost = np.random.default_rng(1).random(counts.shape) < 0.3
    lost[:, ::2] = lost[int(share_of_snps * len(counts)) :] = False
    if share_of_snps < 1:
        lost |= (counts == 2) & lost.any(axis=0) & lost.any(axis=1, keepdims=True)
    ancestry = bm.eigenmap(cohort_of(np.where(lost, -1, counts)), embedding=embedding)
    assert ancestry.mapped and ancestry.dims == 0 and ancestry.set_aside.empty


@pytest.mark.parametrize("base", ["all", "controls"])
def test_missing_calls_do_not_pull_cases_inwards(base):
    counts, home = populations((300, 300), 0.005)
    case = np.arange(600) % 2 == 1
    lost = (np.random.default_rng(1).random(counts.shape) < 0.4) & case
    axis = bm.eigenmap(cohort_of(np.where(lost, -1, counts)), base=base).coordinates[:, 0]
    ratio = separation(axis[case], home[case] == 0) / separation(axis[~case], home[~case] == 0)
    assert ratio == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("placed", [True, False])
@pytest.mark.parametrize("frequencies", [(0.2, 0.7), (0.4, 0.5)])
def test_a_long_associated_haplotype_makes_no_axis(frequencies, placed):
    counts, _ = populations([300], 0.01)
    rng = np.random.default_rng(1)
    counts[1000:1300] = with_ld(rng.binomial(2, np.tile(frequencies, 150))[None], 300)
    if placed:
        cohort = cohort_of(counts)
    else:
        cohort = cohort_of(rng.permutation(counts), chromosome="0", base_pair_location=0)
    assert bm.eigenmap(cohort).dims == 0


def test_strangers_are_set_aside_but_a_small_population_stays():
    counts, _ = populations((300, 1, 6, 3), (0.01, 0.25, 0.25, 0.25))
    counts[60:, 0] = -1
    status = np.r_[np.arange(307) % 2, 1, 1, 1]
    ancestry = bm.eigenmap(cohort := cohort_of(counts, status))
    expected = {"p00000": FEW_CALLS} | dict.fromkeys(["p00300", "p00307", "p00308", "p00309"], OUTLIER)
    assert dict(ancestry.set_aside[["IID", "reason"]].to_numpy()) == expected
    assert ancestry.table["cluster"].value_counts().tolist() == [299, 6]
    assert bm.eigenmap(cohort, outlier_sd=None).set_aside["reason"].tolist() == [FEW_CALLS]


def test_a_balanced_base_takes_small_populations_whole():
    counts, home = populations((500, 60, 20), 0.05)
    ancestry = bm.eigenmap(cohort_of(counts), base_size=120)
    assert np.bincount(ancestry.basis.clusters)[1:].tolist() == [50, 50, 20]
    assert pd.crosstab(home, ancestry.table["cluster"]).gt(0).sum().tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("people", "snps", "variants"),
    [(50, 100, {}), (5, 1000, {}), (50, 1000, {"chromosome": "X"})],
)
def test_too_little_data_is_not_mapped(people, snps, variants):
    ancestry = bm.eigenmap(cohort_of(populations([people], 0.01, snps)[0], **variants), dims=2)
    assert not ancestry.mapped and ancestry.coordinates.shape == (people, 0)
    assert "not mapped" in ancestry.notes[0]


def test_one_region_is_not_mapped():
    counts = with_ld(populations([200], 0.01, snps=300)[0], 5)
    assert bm.eigenmap(cohort_of(counts)).mapped
    assert "one region" in bm.eigenmap(cohort_of(counts, base_pair_location=np.arange(1500) * 900)).notes[0]


@pytest.mark.parametrize(
    "option",
    [{"dims": -1}, {"dims": 1.5}, {"dims": 29}, {"embedding": "umap"}, {"tag_r2": 0}, {"base_size": 10**6}],
)
def test_bad_options_are_named(option):
    with pytest.raises(bm.InputError, match=next(iter(option))):
        bm.eigenmap(cohort_of(populations([30], 0.01, 500)[0]), **option)


@pytest.mark.realdata
def test_european_isolates_get_their_own_clusters(data):
    table = bm.eigenmap(bm.read(data / "hgdp_europe/hgdp_europe.bed")).table
    table = table.merge(pd.read_csv(data / "hgdp_europe/samples.tsv", sep="\t", dtype=str))
    assert len(table) == 156
    for name in ["Adygei", "French_Basque", "Russian", "Sardinian"]:
        members = table["population"] == name
        assert (members == (table["cluster"] == table.loc[members, "cluster"].iloc[0])).all()


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "mapped"),
    [
        ("crohn_5q31", False),
        ("t1d_families", False),
        ("hla_1kg", False),
        ("hgdp_world", True),
        ("hapmap3_asw_mxl_trios", True),
    ],
)
def test_real_sets_are_mapped_if_genome_wide(data, name, mapped):
    ancestry = bm.eigenmap(bm.read(data / name / f"{name}.bed"))
    assert ancestry.mapped == mapped == (ancestry.dims > 0)


def test_a_whole_population_of_one_status_stays_on_the_map():
    counts, _ = populations((300, 12), (0.01, 0.25))
    ancestry = bm.eigenmap(cohort_of(counts, np.r_[np.arange(300) % 2, np.ones(12)]))
    assert ancestry.table["cluster"].value_counts().tolist() == [300, 12]
