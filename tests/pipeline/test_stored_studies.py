"""A folder of each released format version must open whole, for ever. Add one when the version changes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.ancestry import Eigenmap
from bayesmclr.cli import main
from bayesmclr.io import write_bed

RELEASED = [1, 2]


@pytest.mark.parametrize("version", RELEASED)
def test_a_stored_study_opens_whole(version, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"study-version-{version}.zip"), tmp_path)
    study = bm.load(tmp_path)
    assert len(study.results()) == 8
    files = {"screen": "z", "eigenmap": "EV1", "posterior": "beta_mean", "finemap": "pip"}
    for stage, column in files.items():
        written = pd.read_csv(tmp_path / f"{stage}.tsv", sep="\t")[column]
        np.testing.assert_allclose(study.result(stage).table[column], written, rtol=1e-5)
    assert len(study.cohort.table) == len(pd.read_csv(tmp_path / "samples.tsv", sep="\t"))
    assert "beta" in study.posterior.idata.posterior
    # The stored study was this simulation.
    cohort = bm.simulate(trios=20, cases=20, controls=40, variants=400, fst=0.2, effects=[3.0]).cohort
    assert Eigenmap.load(tmp_path).project(cohort).dims == study.ancestry.dims > 0
    assert main(["report", "--out", str(tmp_path), "--quiet"]) == 0


def test_a_version_1_study_continues_with_its_options(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("study-version-1.zip"), tmp_path / "study")
    monkeypatch.chdir(tmp_path)
    cohort = bm.simulate(trios=20, cases=20, controls=40, variants=400, fst=0.2, effects=[3.0]).cohort
    write_bed(cohort, "geno")
    before, said = (tmp_path / "study/posterior.tsv").read_bytes(), []
    study = bm.run(out="study", until="screen", say=said.append)
    assert study.manifest["format_version"] == 2
    assert study.manifest["remembered"]["options"] == {
        "qc": False,
        "methods": ["mclr", "armitage"],
        "variants": ["snp201"],
        "draws": 150,
        "region": "11:1-200M",
        "joint_effects": False,
    }
    assert any("an earlier release made it" in message for message in said)
    assert [path.read_bytes() for path in tmp_path.glob("study/superseded/*/posterior.tsv")] == [before]
