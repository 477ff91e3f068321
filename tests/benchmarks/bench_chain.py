"""From a raw .bed to results under default settings, beside PLINK 2's chain; and start-up."""

import shutil
import sys

import pandas as pd

from tests.benchmarks.harness import BAYESMCLR, Row, Timing, simulated_bed, timed, timed_plink2, timed_python


def plink_chain(prefix, out):
    filters = ["--bfile", prefix, "--mind", 0.05, "--geno", 0.05, "--maf", 0.01]
    kept = [*filters, "--keep", f"{out}.king.cutoff.in.id"]
    pruned = ["--extract", f"{out}.prune.in"]
    steps = [
        [*filters, "--indep-pairwise", 200, 50, 0.04],
        [*filters, *pruned, "--king-cutoff", 0.0884],
        [*kept, *pruned, "--pca", "approx", 10],
        [*kept, "--glm", "hide-covar", "--covar", f"{out}.eigenvec"],
    ]
    timings = [timed_plink2(*step, "--out", out) for step in steps]
    return Timing(sum(t.seconds for t in timings), max(t.megabytes for t in timings))


def run(folder, seed):
    yield Row("bayesmclr --help", timed([*BAYESMCLR, "--help"], repeats=5))
    yield Row("import bayesmclr", timed([sys.executable, "-c", "import bayesmclr"], repeats=5))
    design = ["--trios", 500, "--cases", 200, "--controls", 2000]
    yield Row("power, command", timed([*BAYESMCLR, "power", *design], repeats=2))
    yield Row("power, Python", timed_python("repr(bm.power(trios=500, cases=200, controls=2000))", repeats=2))
    out = folder / "study"

    def afresh():
        shutil.rmtree(out, ignore_errors=True)

    yield Row("demo, warm caches", timed([*BAYESMCLR, "demo", "--out", out], repeats=2, before=afresh))
    simulated_bed(
        folder / "raw",
        trios=1000,
        cases=1000,
        controls=6000,
        variants=100_000,
        spacing=25_000,
        missing_rate=0.002,
        seed=seed,
    )
    ours = timed([*BAYESMCLR, "screen", folder / "raw", "--out", out], repeats=2, before=afresh)
    inflation = (pd.read_csv(out / "screen.tsv", sep="\t", usecols=["z"])["z"] ** 2).mean()
    theirs = plink_chain(folder / "raw", folder / "plink")
    yield Row(
        ".bed to screen.tsv, 10,000 x 100,000", ours, "PLINK 2's chain", theirs, f"lambda {inflation:.3f}"
    )
