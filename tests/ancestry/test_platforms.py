from dataclasses import replace

import numpy as np
import pytest

import bayesmclr as bm
from bayesmclr.ancestry import basis

SOME_VARIANTS = {"variants": 8000}, {"shifted": 0.3, "shift_sd": 0.3}
ALL_VARIANTS_IN_LD = {"variants": 20_000, "spacing": 10_000}, {"shifted": 1, "shift_sd": 0.25}


def merged_study(genome, fault, **populations):
    """One file, which does not say that the controls were typed apart."""
    sources = {"public": {"controls": 400, **fault}}
    study = bm.simulate(trios=0, cases=200, controls=400, sources=sources, **genome, **populations)
    return replace(study.cohort, samples=study.cohort.samples.assign(source="merged")), study


@pytest.mark.parametrize(("fst", "dims"), [(0, 0), (0.02, 2)])
@pytest.mark.parametrize("design", [SOME_VARIANTS, ALL_VARIANTS_IN_LD])
def test_a_platform_axis_is_dropped_and_ancestry_stays(design, fst, dims):
    cohort, study = merged_study(*design, fst=fst)
    ancestry = bm.eigenmap(cohort)
    assert ancestry.dims == dims and "drops 1 axis" in " ".join(ancestry.notes)
    table = bm.match(cohort, ancestry).table
    assert (table["role"] == "case").sum() >= 190
    if dims:
        home = study.ancestry.argmax(axis=1)[cohort.positions(table)]
        assert table.assign(home=home).groupby("stratum")["home"].nunique().max() == 1


@pytest.mark.parametrize("design", [SOME_VARIANTS, ALL_VARIANTS_IN_LD])
def test_a_platform_does_not_hide_a_real_difference_between_cases_and_controls(design):
    cohort, _ = merged_study(*design, fst=0.01, affected_shares=(1, 0), control_shares=(0, 1))
    ancestry = bm.eigenmap(cohort)
    assert "nearly separates" in " ".join(ancestry.notes)
    with pytest.raises(bm.InputError, match="cannot be told"):
        bm.match(cohort, ancestry)


@pytest.mark.parametrize("exact_work", [basis.EXACT_WORK, 0])
def test_projected_people_lose_the_platform_too(exact_work, monkeypatch):
    monkeypatch.setattr(basis, "EXACT_WORK", exact_work)
    cohort, study = merged_study(*SOME_VARIANTS, fst=0.02)
    ancestry = bm.eigenmap(cohort, base_size=400)
    assert ancestry.dims == 2 and ancestry.basis.platforms.shape[1] == 1
    points, case = ancestry.coordinates, cohort.samples["status"].to_numpy() == 1
    alike = study.ancestry.argmax(axis=1) == 1
    shift = points[alike & case].mean(axis=0) - points[alike & ~case].mean(axis=0)
    assert np.linalg.norm(shift) < 0.1 * np.sqrt(points.var(axis=0).sum())


def test_the_map_can_be_coloured_by_source():
    sources = {"public": {"controls": 40}}
    cohort = bm.simulate(trios=0, cases=30, controls=60, variants=2000, fst=0.05, sources=sources).cohort
    legend = bm.eigenmap(cohort).plot(colour_by=cohort, column="source").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["public", "simulated"]
