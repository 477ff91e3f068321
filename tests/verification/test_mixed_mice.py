"""The mixed model against GEMMA, on its mouse data."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.kinship import Kinship
from tests.oracles import mixed as oracle


@pytest.mark.peer("gemma")
def test_gemmas_mouse_data(tmp_path):
    prefix = oracle.mouse_files(tmp_path)
    mice = bm.read(f"{prefix}.bed")
    for task in (["-gk", "2"], ["-k", "output/mouse.sXX.txt", "-lmm", "2"]):
        subprocess.run(
            ["gemma", "-bfile", prefix, *task, "-o", "mouse"], cwd=tmp_path, check=True, capture_output=True
        )
    matrix = pd.read_csv(tmp_path / "output/mouse.sXX.txt", sep="\t", header=None).to_numpy()
    scan = bm.screen(mice, method="lmm", grm=Kinship.from_matrix(mice.samples, matrix / 2))
    theirs = -np.log10(pd.read_csv(tmp_path / "output/mouse.assoc.txt", sep="\t", index_col="rs")["p_lrt"])
    ours = scan.table.set_index("variant_id")["neg_log_10_p_value"]
    gap = np.abs(ours[theirs.index].to_numpy() - theirs.to_numpy()).max()
    print(
        f"\n{scan}\ntop {ours.idxmax()} at {10 ** -ours.max():.2g}; {len(theirs):,} log10 p within {gap:.4f}"
    )
    assert gap < 0.005
    assert (ours.idxmax(), f"{10 ** -ours.max():.1e}") == ("mCV22965443", "7.6e-17")
    assert round(scan.facts["heritability"], 2) == 0.60
    assert round(scan.facts["heritability standard error"], 3) == 0.033
