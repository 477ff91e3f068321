"""The match command on a given eigenmap, against optmatch. Set RSCRIPT to an Rscript that has optmatch."""

import shutil

import pandas as pd

from bayesmclr.matching import Matching
from bayesmclr.strata import Strata
from tests.benchmarks.harness import BAYESMCLR, Row, simulated_bed, timed
from tests.oracles.matching import (
    has_optmatch,
    optmatch_command,
    optmatch_total,
    placed_study,
    three_clusters,
)


def run(folder, seed):
    for cases, controls, axes, plain in [
        (1000, 9000, 5, True),
        (1000, 9000, 5, False),
        (10_000, 90_000, 5, True),
        (10_000, 90_000, 5, False),
        (10_000, 90_000, 20, False),
        (10_000, 90_000, 0, False),
        (60_000, 40_000, 2, False),
    ]:
        design = {"trios": 0, "cases": cases, "controls": controls, "variants": 20, "seed": seed}
        people = simulated_bed(folder / "study", **design).cohort.samples
        cohort, ancestry = placed_study(*three_clusters(cases, controls, axes, seed))
        ancestry.table[["FID", "IID"]] = people[["FID", "IID"]]
        ancestry.save(folder / "map.tsv")

        out = folder / "out"
        command = [*BAYESMCLR, "match", folder / "study", "--eigenmap", folder / "map.tsv", "--no-qc"]
        ours = timed(
            [*command, "--out", out, *(["--caliper", "none"] if plain else [])],
            repeats=3 if cases == 1000 else 1,
            before=lambda out=out: shutil.rmtree(out, ignore_errors=True),
        )
        table = pd.read_csv(out / "strata.tsv", sep="\t")
        roles = table["IID"].str.extract("(case|control)", expand=False)
        strata = Strata(table.assign(role=roles))
        task = f"Match {cases:,} by {controls:,}, {axes} axes, {'least distance' if plain else 'default'}"
        remark = f"effective size {strata.effective_sample_size:,.0f}"
        if plain and cases == 1000 and has_optmatch():
            theirs = timed(optmatch_command(folder, cohort, ancestry))
            totals = Matching.describe(strata, ancestry).total_distance, optmatch_total(folder)
            remark += "; total distance {:,.3f}, and optmatch's {:,.3f}".format(*totals)
            yield Row(task, ours, "optmatch fullmatch", theirs, remark)
        else:
            yield Row(task, ours, remark=remark)
