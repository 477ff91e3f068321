"""Fine-mapping beside susie_rss, on markers in strong LD with odds ratios 6, 2.5 and 1.6."""

import sys
from dataclasses import replace
from shutil import rmtree

import numpy as np
import pandas as pd

from bayesmclr.io import write_bed
from tests.benchmarks.harness import BAYESMCLR, Row, timed
from tests.oracles.finemapping import (
    RSCRIPT,
    SUSIE,
    has_susie,
    linked_haplotypes,
    matched_study,
    susie,
    write_for_susie,
)

# The second call is timed, as SuSiE is timed without starting R.
SEARCH = """
import sys, time, pathlib, bayesmclr as bm
cohort = bm.read(sys.argv[1])
strata = bm.Strata.from_table(sys.argv[1] + ".strata", cohort)
for _ in range(2):
    start = time.perf_counter()
    bm.finemap(cohort, strata, "6:32M-34M", joint_effects=False)
pathlib.Path(sys.argv[1] + ".seconds").write_text(str(time.perf_counter() - start))
"""


def run(folder, seed):
    for markers, sets in [(1400, 2000), (4000, 10_000)]:
        rng, prefix = np.random.default_rng(seed), folder / f"locus{markers}"
        haplotypes = linked_haplotypes(markers, 4000, rng, founders=30, switch=0.004)
        pool = haplotypes.reshape(markers, -1, 2).sum(axis=2, dtype=np.int8)
        risks = np.log([6, 2.5, 1.6]) @ pool[rng.choice(markers, 3, replace=False)]
        places = pd.DataFrame(
            {"chromosome": "6", "base_pair_location": 32_000_000 + 300 * np.arange(markers)}
        )
        cohort, strata, people = matched_study(pool, risks, np.zeros(2000), rng, sets, variants=places)
        write_bed(cohort, prefix)
        strata.save(prefix.with_suffix(".strata"))
        size = f"{markers:,} markers, {sets:,} strata"

        ours = timed([sys.executable, "-c", SEARCH, prefix])
        search, alone, whole = (
            replace(ours, seconds=float(prefix.with_suffix(".seconds").read_text())),
            None,
            None,
        )
        if has_susie():
            write_for_susie(pool.take(people, axis=1), summary := prefix.with_suffix(".susie"))
            (script := folder / "susie.R").write_text(SUSIE)
            whole = timed([RSCRIPT, script, markers, 3 * sets, summary])
            alone = replace(whole, seconds=susie([summary], markers, 3 * sets)[0][0])
        remark = "within the process; ours starts from genotypes, SuSiE is given z and LD"
        yield Row(f"Credible sets, {size}", search, "susie_rss", alone, remark)

        out = folder / "study"
        command = [*BAYESMCLR, "finemap", prefix, "--strata", prefix.with_suffix(".strata"), "--no-qc"]
        command += ["--region", "6:32M-34M", "--out", out]
        ours = timed(command, repeats=2, before=lambda out=out: rmtree(out, ignore_errors=True))
        yield Row(f"finemap command, {size}", ours, "susie_rss", whole, "ours also samples effects in PyMC")
