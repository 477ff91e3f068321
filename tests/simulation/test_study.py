import subprocess
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.simulation import drawing, simulate
from tests.oracles.simulation import assert_fits, family_types, rows, table_1


def calls_of(simulation):
    return simulation.cohort.genotypes.calls(np.arange(len(simulation.table)))


@pytest.mark.parametrize(("p", "psi"), [(0.3, 1.0), (0.2, 1.8), (0.6, 0.5)])
def test_trios_cases_and_controls_have_the_papers_probabilities(p, psi):
    study = simulate(
        trios=500,
        cases=500,
        controls=500,
        variants=300,
        fst=0,
        frequencies=(p, p),
        effects=[np.log(psi)] * 300,
    )
    assert_fits(family_types(study.cohort, np.arange(300)), table_1(p, psi))
    for role, risk in {"case": psi, "control": 1}.items():
        weights = np.array([(1 - p) ** 2, 2 * risk * p * (1 - p), (risk * p) ** 2])
        observed = rows(calls_of(study)[:, study.cohort.roles["role"] == role])
        assert_fits(observed, {(count,): chance for count, chance in enumerate(weights / weights.sum())})


@pytest.mark.parametrize(
    ("options", "checksum"),
    [
        ({}, 2238084998),
        ({"missing_rate": 0.02, "effects": [0.5, -1], "seed": 3}, 1242979946),
        ({"fst": 0, "trios": 0}, 2764619054),
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_a_seed_keeps_its_genotypes(options, checksum, threads):
    design = {"trios": 100, "cases": 50, "controls": 1000, "variants": 2000} | options
    genotypes = simulate(**design, threads=threads).cohort.genotypes
    assert zlib.crc32(genotypes.packed(np.arange(2000))) == checksum


@pytest.mark.parametrize("structure", ["islands", "admixture", "cline"])
def test_genotypes_covary_as_ancestry_and_fst_say(structure):
    study = simulate(trios=0, cases=20, controls=20, variants=40_000, fst=0.2, structure=structure)
    p = study.table["frequency"].to_numpy()[:, None]
    standard = (calls_of(study) - 2 * p) / np.sqrt(4 * p * (1 - p))
    expected = 0.2 * study.ancestry @ study.ancestry.T
    np.fill_diagonal(expected, (1 + expected.diagonal()) / 2)
    assert np.abs(standard.T @ standard / len(p) - expected).max() < 0.015
    assert (study.ancestry.max(axis=1) == 1).all() == (structure == "islands")


@pytest.mark.parametrize("structure", ["islands", "admixture"])
def test_groups_are_spread_by_their_shares(structure):
    study = simulate(trios=0, cases=4000, controls=4000, variants=1, structure=structure)
    np.testing.assert_allclose(study.ancestry[:4000].mean(axis=0), [0.6, 0.3, 0.1], atol=0.025)
    np.testing.assert_allclose(study.ancestry[4000:].mean(axis=0), [0.2, 0.3, 0.5], atol=0.025)


def test_a_large_study_is_written_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 2**17)
    design = {"trios": 100, "cases": 0, "controls": 3700, "variants": 10_000, "threads": 1}
    held = simulate(**design)
    monkeypatch.setattr(drawing, "MOST_BYTES_HELD", 0)
    tracemalloc.start()
    large = simulate(**design)
    large.cohort.genotypes.packed(np.arange(9000, 9100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 4000 / 4 / 2
    large.write(tmp_path / "large")
    held.write(tmp_path / "held")
    assert (tmp_path / "large.bed").read_bytes() == (tmp_path / "held.bed").read_bytes()


@given(st.lists(st.integers(0, 49)), st.integers(1, 60))
def test_drawn_rows_can_be_read_in_any_order(wanted, height):
    matrix = drawing.DrawnMatrix(lambda block: block[:, None].astype(np.uint8), (50, 1), height, 1)
    for _ in range(2):
        assert matrix[np.array(wanted, int)][:, 0].tolist() == wanted


def test_files_hold_the_cohort_and_the_truth(tmp_path):
    study = simulate(trios=5, cases=3, controls=6, variants=40, effects={"snp7": 0.4}, missing_rate=0.1)
    study.write(tmp_path / "a")
    again = bm.read(tmp_path / "a")
    assert (again.genotypes.calls(np.arange(40)) == calls_of(study)).all()
    assert again.roles["role"].tolist() == study.cohort.roles["role"].tolist()
    truth = pd.read_table(tmp_path / "a.truth.tsv")
    assert truth.loc[truth["beta"] != 0, ["variant_id", "beta"]].to_numpy().tolist() == [["snp7", 0.4]]
    assert (pd.read_table(tmp_path / "a.people.tsv").filter(like="ancestry") == study.ancestry).all(axis=None)
    assert len(study.plot().patches) == 6


@pytest.mark.peer("plink1.9")
def test_plink_finds_the_effect_on_the_right_allele(tmp_path):
    simulate(trios=2000, cases=0, controls=0, variants=1, effects=[0.7]).write(tmp_path / "a")
    command = ["plink1.9", "--bfile", "a", "--tdt", "--keep-allele-order", "--memory", "200"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    result = pd.read_csv(tmp_path / "plink.tdt", sep=r"\s+").iloc[0]
    assert result["A1"] == "A"
    assert abs(np.log(result["OR"]) - 0.7) < 3 * np.sqrt(1 / result["T"] + 1 / result["U"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trios": -1}, "trios must be a whole number"),
        ({"trios": 0, "cases": 0, "controls": 0}, "0 people"),
        ({"controls": 10**12}, "the limit is"),
        ({"fst": 1}, "fst must be"),
        ({"structure": "ring"}, "Choose from"),
        ({"control_shares": [1, 1]}, "control_shares has 2 values"),
        ({"affected_shares": [0, 0, 0]}, "at least one"),
        ({"frequencies": (0.6, 0.2)}, "frequencies is"),
        ({"effects": [float("nan")]}, "An effect is nan"),
        ({"effects": [1] * 11}, "11 effects"),
        ({"effects": {"rs1": 1}}, "'rs1'"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        simulate(**{"variants": 10} | options)
