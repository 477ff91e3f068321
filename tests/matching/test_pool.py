import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.io import write_bed
from bayesmclr.matching import pool
from bayesmclr.matching.pool import NOT_NEEDED


def study(cases, controls, *, fst=0.05, variants=3000, seed=0):
    """So many cases and controls from each of three populations, and everyone's population."""
    rng = np.random.default_rng(seed)
    population = np.repeat([0, 1, 2, 0, 1, 2], [*cases, *controls])
    shape = (1 - fst) / fst
    ancestral = rng.uniform(0.2, 0.8, (variants, 1))
    frequency = rng.beta(shape * ancestral, shape * (1 - ancestral), (variants, 3))
    names = [f"p{k}" for k in range(len(population))]
    samples = pd.DataFrame({"FID": names, "IID": names, "status": 1.0 * (np.arange(len(names)) < sum(cases))})
    cohort = bm.simulate(trios=0, cases=1, controls=1, variants=variants).cohort
    calls = rng.binomial(2, frequency[:, population]).astype(np.int8)
    return bm.Cohort.from_arrays(calls, samples, cohort.variants), population


def kept_controls(chosen, population):
    return np.bincount(population[chosen.samples.index[chosen.samples["status"] == 0]], minlength=3)


def test_a_scarce_ancestry_keeps_all_its_controls_and_an_absent_one_few():
    cohort, population = study([30, 30, 0], [600, 40, 600])
    chosen = bm.choose_controls(cohort, pool_size=300)
    common, scarce, absent = kept_controls(chosen, population)
    assert scarce >= 38 and absent <= 25 and common + scarce + absent == 300
    assert (chosen.samples["status"] == 1).sum() == 60
    assert set(chosen.excluded_samples["reason"]) == {NOT_NEEDED}


def test_turns_equal_their_literal_definition():
    rng = np.random.default_rng(1)
    affected, controls = rng.normal(size=(7, 2)), rng.normal(size=(60, 2))
    distances = np.linalg.norm(controls[:, None] - affected, axis=2)
    queues = [[*np.flatnonzero(distances.argmin(axis=1) == k)] for k in range(7)]
    queues = [sorted(queue, key=lambda control: distances[control].min()) for queue in queues]
    expected = []
    while any(queues):
        expected += sorted((queue.pop(0) for queue in queues if queue), key=lambda c: distances[c].min())
    assert pool._in_turn(affected, controls, np.arange(60)).tolist() == expected


@pytest.mark.parametrize("fst", [1e-9, 0.05])
def test_the_choice_does_not_depend_on_the_order_of_people(fst):
    cohort, _ = study([20, 10, 0], [200, 100, 100], fst=fst)
    order = np.random.default_rng(2).permutation(len(cohort.samples))
    shuffled = bm.Cohort(cohort.samples.iloc[order], cohort.variants, cohort.genotypes.take_people(order))
    first, second = ({*bm.choose_controls(c, pool_size=90).samples["IID"]} for c in (cohort, shuffled))
    assert first == second and len(first) == 120


def test_a_small_source_is_kept_whole():
    cohort, _ = study([30, 0, 0], [400, 0, 50])
    own = (cohort.samples.index < 30) | (cohort.samples.index >= 430)
    samples = cohort.samples.assign(source=np.where(own, "own", "public"))
    chosen = bm.choose_controls(bm.Cohort(samples, cohort.variants, cohort.genotypes), pool_size=100)
    assert chosen.samples["source"].value_counts().to_dict() == {"own": 80, "public": 100}


def test_everyone_stays_in_an_ordinary_study_or_without_a_map():
    cohort, _ = study([5, 0, 0], [400, 0, 0], variants=50)
    assert bm.choose_controls(cohort) is cohort
    assert bm.choose_controls(cohort, pool_size=100) is cohort


@pytest.mark.parametrize("size", [0, 2.5, -1, "many"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(bm.InputError, match="pool_size must be"):
        bm.choose_controls(study([5, 0, 0], [5, 0, 0], variants=10)[0], pool_size=size)


def test_a_study_cuts_its_pool_by_default_and_stays_calibrated(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "SMALLEST_POOL", 100)
    monkeypatch.setattr(pool, "CONTROLS_AN_AFFECTED", 4)
    write_bed(study([100, 30, 0], [400, 600, 500], variants=8000)[0], tmp_path / "geno")
    command = ["screen", f"{tmp_path}/geno", "--out", f"{tmp_path}/study", "--quiet"]
    for options, dropped in ([], 1500 - 4 * 130), (["--pool-size", "none"], 0):
        assert main(command + options) == 0
        samples, screen = (pd.read_csv(tmp_path / f"study/{n}.tsv", sep="\t") for n in ("samples", "screen"))
        assert (samples["reason"] == NOT_NEEDED).sum() == dropped
        assert (screen["z"] ** 2).mean() == pytest.approx(1, abs=3.5 * np.sqrt(2 / 8000))


@pytest.mark.parametrize(
    ("option", "rows", "kept"), [("covar", 200, 600), ("covar", 640, 160), ("eigenmap", 200, 600)]
)
def test_a_pool_stays_whole_where_only_some_controls_have_the_data(option, rows, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "SMALLEST_POOL", 100)
    monkeypatch.setattr(pool, "CONTROLS_AN_AFFECTED", 4)
    cohort, _ = study([40, 0, 0], [600, 0, 0])
    write_bed(cohort, tmp_path / "geno")
    table = cohort.samples[["FID", "IID"]].assign(EV1=np.random.default_rng(0).normal(size=640))[:rows]
    found = bm.run(tmp_path / "geno", out=tmp_path / "study", until="qc", **{option: table}).cohort
    assert 640 - (found.excluded_samples["reason"] == NOT_NEEDED).sum() == 40 + kept


def test_a_design_that_wants_many_controls_gets_them(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "SMALLEST_POOL", 100)
    write_bed(study([10, 0, 0], [600, 0, 0])[0], tmp_path / "geno")
    options = {"design": "pair", "controls_per_case": 30}
    assert (
        len(bm.run(tmp_path / "geno", out=tmp_path / "study", until="match", **options).strata.table) == 310
    )
