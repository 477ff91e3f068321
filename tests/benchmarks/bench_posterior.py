"""Posteriors of many hits, against one plain `pm.sample` a hit on the same likelihood."""

import numpy as np
import pandas as pd

from tests.benchmarks.harness import Row, Timing, simulated_bed, timed_python

PLAIN_HITS = 3
PLAIN = """
import time, numpy as np, pymc as pm, arviz as az
sets, start = np.load("{folder}/sets.npy"), time.perf_counter()
for genotypes in sets:
    with pm.Model():
        beta = pm.Normal("beta", 0, 0.5)
        pm.Categorical("case", logit_p=beta * genotypes, observed=np.zeros(len(genotypes), int))
        az.summary(pm.sample(1000, tune=300, chains=4, nuts_sampler="nutpie", random_seed=0, quiet=True))
open("{folder}/seconds", "w").write(str(time.perf_counter() - start))
"""


def run(folder, seed):
    for strata, hits, effect in ((1000, 10, 0.45), (5000, 100, 0.25)):
        prefix, trios = folder / f"strata{strata}", strata // 5
        design = {"trios": trios, "cases": strata - trios, "controls": 2 * strata, "variants": 10_000}
        study = simulated_bed(prefix, **design, effects=[effect] * hits, spacing=20_000, fst=0, seed=seed)
        people = study.cohort.samples[["FID", "IID"]][: 3 * strata]
        people.assign(stratum=np.arange(3 * strata) % strata).to_csv(folder / "strata.csv", index=False)
        causal = np.flatnonzero(study.table["beta"])
        ours = timed_python(
            f"cohort = bm.read('{prefix}.bed')\n"
            f"strata = bm.Strata.from_table('{folder}/strata.csv', cohort)\n"
            f"names = {study.table['variant_id'][causal].tolist()}\n"
            "scan = bm.screen(cohort, strata)\n"
            f"bm.posterior(cohort, strata, scan, variants=names).save('{folder}/fit.tsv')",
            repeats=2,
        )
        # The peer gets the case and two controls of each stratum, and is spared the pseudo-controls.
        calls = study.cohort.genotypes.calls(causal[:PLAIN_HITS])[:, : 3 * strata]
        np.save(folder / "sets.npy", calls.reshape(-1, 3, strata).transpose(0, 2, 1).astype(float))
        plain = timed_python(PLAIN.format(folder=folder), repeats=2)
        each = float((folder / "seconds").read_text()) / PLAIN_HITS
        table = pd.read_csv(folder / "fit.tsv", sep="\t")
        remark = (
            f"{ours.seconds / hits:.2f} s a hit, with start-up and screen, against {each:.1f} s without "
            f"({PLAIN_HITS} timed, and scaled up); R-hat at most {table['r_hat'].max():.3f}, "
            f"at least {table['ess_bulk'].min():,.0f} effective draws"
        )
        theirs = Timing(each * hits, plain.megabytes)
        yield Row(f"Posteriors, {hits} hits on {strata:,} strata", ours, "pm.sample a hit", theirs, remark)
