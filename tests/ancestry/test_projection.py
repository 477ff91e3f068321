from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.ancestry import Eigenmap, basis
from bayesmclr.ancestry.outliers import NO_COORDINATES
from bayesmclr.ancestry.spectrum import Spectrum
from tests.ancestry.studies import cohort_of, populations, separation, tag_rows
from tests.oracles import ancestry as oracle


@pytest.fixture(scope="module")
def study():
    """A map of half of three populations, its cohort, and the other half's allele counts."""
    counts, _ = populations((120, 100, 80), 0.02)
    cohort = cohort_of(counts[:, ::2])
    return bm.eigenmap(cohort), cohort, counts[:, 1::2]


@pytest.fixture(params=["exact", "smoothed", "linear"])
def route(request, monkeypatch):
    """The options that lead to each way of projecting."""
    if request.param == "smoothed":
        monkeypatch.setattr(basis, "EXACT_WORK", -1)
    return {"embedding": "pca" if request.param == "linear" else "spectral"}


def test_projection_undoes_the_shrinkage_of_plain_nystrom(route):
    counts, home = populations((500, 500), 0.003, snps=6000)
    in_base = np.arange(1000) % 5 == 0
    ancestry = bm.eigenmap(cohort := cohort_of(counts[:, in_base]), dims=1, **route)
    projected = ancestry.project(cohort_of(counts[:, ~in_base])).coordinates[:, 0]
    used = counts[tag_rows(ancestry, cohort)]
    plain, own = oracle.nystrom(used[:, in_base], used[:, ~in_base])

    def ratio(outside, inside):
        return separation(outside, home[~in_base] == 0) / separation(inside, home[in_base] == 0)

    assert ratio(plain, own) < 0.75
    assert ratio(projected, ancestry.coordinates[:, 0]) == pytest.approx(1, abs=0.1)
    assert abs(np.corrcoef(projected, plain)[0, 1]) > 0.95


def test_a_saved_map_projects_alike_and_its_base_onto_itself(study, route, tmp_path):
    _, cohort, others = study
    ancestry = bm.eigenmap(cohort, **route)
    ancestry.save(tmp_path / "eigenmap.npz")
    np.testing.assert_array_equal(bm.eigenmap(cohort, onto=tmp_path).coordinates, ancestry.coordinates)
    loaded = bm.eigenmap(cohort_of(others), onto=tmp_path / "eigenmap.tsv")
    pd.testing.assert_frame_equal(loaded.table, ancestry.project(cohort_of(others)).table, check_exact=True)
    assert (loaded.table["cluster"] == ancestry.table["cluster"]).mean() > 0.98


def test_alleles_are_aligned(study):
    ancestry, _, others = study
    kind = np.arange(len(others)) % 4
    turned = cohort_of(
        np.where(kind[:, None] % 2, 2 - others, others),
        effect_allele=np.array([*"AGTC"])[kind],
        other_allele=np.array([*"GACT"])[kind],
    )
    expected = ancestry.project(cohort_of(others)).coordinates
    np.testing.assert_array_equal(ancestry.project(turned).coordinates, expected)


def test_absent_snps_do_not_shrink_the_places(route):
    counts, home = populations((400, 400), 0.005, snps=4000)
    ancestry = bm.eigenmap(cohort_of(counts[:, ::2]), **route)
    cohort = cohort_of(counts[:, 1::2])
    whole = ancestry.project(cohort).coordinates[:, 0]
    part = ancestry.project(cohort.exclude_variants(np.arange(4000) % 5 > 1, "absent")).coordinates[:, 0]
    assert separation(part, home[1::2] == 0) / separation(whole, home[1::2] == 0) == pytest.approx(1, abs=0.1)


def test_one_person_can_be_projected(study):
    ancestry, _, others = study
    expected = ancestry.project(cohort_of(others)).coordinates[:1]
    np.testing.assert_allclose(ancestry.project(cohort_of(others[:, :1])).coordinates, expected, atol=1e-5)


def test_impossible_projections_are_refused(study):
    ancestry, cohort, others = study
    with pytest.raises(bm.InputError, match="projection needs 200"):
        ancestry.project(cohort_of(others[:150]))
    with pytest.raises(bm.InputError, match="not fitted to genotypes"):
        Eigenmap.from_table(ancestry.table, cohort).project(cohort)
    with pytest.raises(bm.InputError, match="saved map has 2"):
        bm.eigenmap(cohort, onto=ancestry, dims=5)


@pytest.mark.parametrize("kind", ["fitted", "given", "unmapped"])
def test_saving_keeps_everything_in_stable_bytes(study, kind, tmp_path):
    ancestry, cohort, others = study
    if kind == "given":
        ancestry = Eigenmap.from_table(ancestry.table[3:], cohort)
    elif kind == "unmapped":
        ancestry = bm.eigenmap(cohort_of(others[:50]))
    ancestry.save(tmp_path / "first")
    loaded = Eigenmap.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (loaded.notes, loaded.mapped, repr(loaded)) == (ancestry.notes, ancestry.mapped, repr(ancestry))
    for name in ["table", "set_aside", "tag_snps"]:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(ancestry, name))


def test_files_that_are_no_maps_are_refused(study, tmp_path):
    study[0].save(path := tmp_path / "map.npz")
    for content in [path.read_bytes()[:5000], b"", b"FID IID PC1\n"]:
        path.write_bytes(content)
        with pytest.raises(bm.InputError, match="not a saved map"):
            Eigenmap.load(path)
    np.savez(path, eigenmap_format=99)
    with pytest.raises(bm.InputError, match="format 99"):
        Eigenmap.load(path)
    with pytest.raises(bm.InputError, match="no saved map"):
        Eigenmap.load(tmp_path)


def test_given_coordinates_are_used_as_they_are(study, tmp_path):
    ancestry, cohort, _ = study
    replace(ancestry, table=ancestry.table[:0:-1]).save(tmp_path / "own.tsv")
    given = Eigenmap.from_table(tmp_path / "own.tsv", cohort)
    pd.testing.assert_frame_equal(given.table, ancestry.table[1:].reset_index(drop=True))
    assert given.set_aside.to_numpy().tolist() == [["p00000", "p00000", NO_COORDINATES]]


@pytest.mark.parametrize("dims", [0, 1, 3])
def test_plots_show_everyone(study, dims):
    cohort = study[1]
    ancestry = bm.eigenmap(cohort, dims=dims)
    labels = cohort.samples[["IID", "status"]][10:]
    for colour_by in ["cluster", None, cohort, labels, np.linspace(0, 1, 150)]:
        drawn = ancestry.plot(colour_by=colour_by).collections
        assert sum(len(points.get_offsets()) for points in drawn) == (150 if dims else 0)
        plt.close()
    assert sum(len(line.get_xdata()) for line in ancestry.plot_scree().lines) == len(ancestry.eigenvalues)
    with pytest.raises(bm.InputError, match="colour_by"):
        ancestry.plot(colour_by="population")
    plt.close("all")


def test_the_gain_of_a_strong_axis_equals_its_definition():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3000, 1100)) + 0.3 * np.outer(
        rng.standard_normal(3000), np.resize([1, -1], 1100)
    )
    x -= x.mean(axis=1, keepdims=True)
    values = np.linalg.eigvalsh(kernel := x.T @ x / 3000)
    assert Spectrum.of(kernel).gains(1) == pytest.approx(np.mean(1 / (values[-1] - values[:-3])), rel=1e-3)
