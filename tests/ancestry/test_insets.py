import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.ancestry import Eigenmap
from tests.ancestry.studies import cohort_of, separation


@pytest.fixture(scope="module")
def world():
    """Three continents of 140 people. The first holds two populations, 0 and 1, at Fst 0.006."""
    rng = np.random.default_rng(0)

    def drifted(frequency, fst):
        return rng.beta(frequency * (1 / fst - 1), (1 - frequency) * (1 / fst - 1)).clip(0.01, 0.99)

    ancestral = rng.uniform(0.2, 0.8, 8000)
    first, second, third = (drifted(ancestral, 0.15) for _ in range(3))
    home = np.repeat([0, 1, 2, 3], [70, 70, 140, 140])
    frequencies = np.c_[drifted(first, 0.006), drifted(first, 0.006), second, third]
    return rng.binomial(2, frequencies[:, home]).astype(np.int8), home


def test_cases_with_no_like_controls_are_refused_whatever_else_is_in_the_pool(world):
    counts, home = world
    cohort = cohort_of(counts, (home == 0).astype(float))
    assert len(bm.match(cohort, bm.eigenmap(cohort, dims=2)).table) >= 130
    ancestry = bm.eigenmap(cohort)
    assert ancestry.table["inset"].tolist() == ["A"] * 140 + ["none"] * 280
    with pytest.raises(bm.InputError, match="No control is like the cases"):
        bm.match(cohort, ancestry)


def test_an_ordinary_study_is_matched_within_populations_and_keeps_everyone(world):
    counts, home = world
    cohort = cohort_of(counts)
    table = bm.match(cohort, bm.eigenmap(cohort)).table
    assert len(table) >= 0.99 * len(home)
    assert pd.Series(home[cohort.positions(table)]).groupby(table["stratum"]).nunique().max() == 1


def test_insets_are_saved_and_take_newcomers(world, tmp_path):
    counts, home = world
    new = np.arange(len(home)) % 5 == 0
    fitted = bm.eigenmap(base := cohort_of(counts[:, ~new]))
    fitted.save(tmp_path / "map.npz")
    fitted.save(tmp_path / "map.tsv")
    assert Eigenmap.from_table(tmp_path / "map.tsv", base).table["inset"].equals(fitted.table["inset"])

    projected = Eigenmap.load(tmp_path / "map.npz").project(cohort_of(counts[:, new]))
    assert (projected.table["inset"] == "A").tolist() == (home[new] < 2).tolist()
    apart = [
        separation(ancestry.coordinates[homes < 2, 2], homes[homes < 2] == 0)
        for ancestry, homes in ((fitted, home[~new]), (projected, home[new]))
    ]
    assert apart[1] == pytest.approx(apart[0], rel=0.2)


def test_a_map_of_format_1_opens_and_projects(world, tmp_path):
    counts, _ = world
    fitted = bm.eigenmap(cohort_of(counts[:, ::2]), dims=2)
    fitted.save(tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as arrays:
        old = {name: arrays[name] for name in arrays if name != "basis.platforms"}
    np.savez(tmp_path / "old.npz", **old | {"eigenmap_format": 1})
    others = cohort_of(counts[:, 1::2])
    assert bm.eigenmap(others, onto=tmp_path / "old.npz").table.equals(fitted.project(others).table)


@pytest.mark.parametrize("structure", ["cline", "admixture"])
def test_insets_cost_a_continuum_few_cases(structure):
    cohort = bm.simulate(trios=0, cases=150, controls=350, variants=5000, fst=0.1, structure=structure).cohort
    ancestry = bm.eigenmap(cohort)
    kept = [
        bm.match(cohort, each).shapes()["cases"].sum()
        for each in (ancestry, bm.eigenmap(cohort, dims=ancestry.basis.dims))
    ]
    assert kept[0] >= 0.97 * kept[1]
