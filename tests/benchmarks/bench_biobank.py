"""Whole studies of 100,000 people by 200,000 variants, a 5 GB file."""

import json

import pandas as pd
from distributed import LocalCluster

from tests.benchmarks.harness import BAYESMCLR, Row, simulated_bed, timed


def study_row(task, geno, out):
    timing = timed([*BAYESMCLR, "run", geno, "--out", out])
    stages = json.loads((out / "manifest.json").read_text())["stages"]
    seconds = ", ".join(
        f"{name} {stage['seconds']:.0f} s" for name, stage in stages.items() if stage["seconds"]
    )
    screen = pd.read_csv(out / "screen.tsv", sep="\t")
    return Row(task, timing, remark=f"{seconds}; lambda {(screen['z'][~screen['hit']] ** 2).mean():.3f}")


def run(folder, seed):
    geno, out = folder / "biobank", folder / "study"
    design = {"trios": 5000, "cases": 10_000, "controls": 75_000, "effects": [0.15] * 10}
    simulated_bed(geno, **design, variants=200_000, missing_rate=0.002, seed=seed)
    yield study_row("5,000 trios, 10,000 cases, 75,000 controls", geno, out)

    local = (out / "screen.tsv").read_bytes()
    (out / "screen.tsv").unlink()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        timing = timed([*BAYESMCLR, "screen", geno, "--out", out, "--scheduler", cluster.scheduler_address])
    same = "the same bytes" if (out / "screen.tsv").read_bytes() == local else "DIFFERENT bytes"
    yield Row("Its screen on two new Dask workers", timing, remark=f"{same}; memory is the caller's")

    counting = timed([*BAYESMCLR, "qc", geno, "--max-kinship", "none", "--out", folder / "counts"])
    yield Row("Its QC without the search for relatives", counting)

    fam = pd.read_csv(geno.with_suffix(".fam"), sep=r"\s+", header=None, dtype=str)
    affected = fam.index[fam[5] == "2"]
    fam.loc[affected.difference(affected[::15]), 5] = "1"
    fam.to_csv(geno.with_suffix(".fam"), sep="\t", header=False, index=False)
    yield study_row("The same people, only 1,000 of them affected", geno, folder / "pool")
