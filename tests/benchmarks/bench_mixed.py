"""Kinship against PLINK 2, the mixed model against GEMMA, and the polygenic model against a dense one."""

import shutil
import time
from contextlib import chdir

import numpy as np
import pandas as pd

import bayesmclr as bm
from bayesmclr.io import write_bed
from bayesmclr.simulation import simulate_population, with_phenotype
from tests.benchmarks.harness import BAYESMCLR, Row, Timing, simulated_bed, timed, timed_plink2
from tests.oracles.mixed import GEMMA_EXAMPLES, centred, mouse_files


def command(folder, *arguments, repeats=2):
    def forget():
        shutil.rmtree(folder / "study", ignore_errors=True)

    return timed(
        [*BAYESMCLR, *arguments, "--no-qc", "--out", folder / "study"], repeats=repeats, before=forget
    )


def kinship_row(folder, seed):
    simulated_bed(prefix := folder / "many", trios=0, cases=0, controls=10_000, variants=20_000, seed=seed)
    theirs = timed_plink2("--bfile", prefix, "--make-rel", "--out", folder / "peer")
    ours = command(folder, "kinship", prefix)
    return Row("Kinship, 10,000 people x 20,000 SNPs", ours, "plink2 --make-rel", theirs)


def screen_rows(folder, seed, people, variants, other_methods):
    population = simulate_population(sibships=people // 5, siblings=3, variants=variants, seed=seed)
    cohort = with_phenotype(population, heritability=0.5, seed=seed).cohort
    write_bed(cohort, prefix := folder / "families")
    (kinship := bm.kinship(cohort)).save(prefix)
    np.savetxt(f"{prefix}.txt", 2 * kinship.matrix, fmt="%.7g")
    shape = f"{people:,} people x {variants:,} SNPs"
    with chdir(folder):
        theirs = timed(["gemma", "-bfile", prefix, "-k", f"{prefix}.txt", "-lmm", "2", "-o", "peer"])
    ours = command(folder, "screen", prefix, "--method", "lmm", "--grm", prefix)
    found = pd.read_csv(folder / "study/screen.tsv", sep="\t", index_col="variant_id")["neg_log_10_p_value"]
    expected = pd.read_csv(folder / "output/peer.assoc.txt", sep="\t", index_col="rs")["p_lrt"]
    remark = f"log10 p within {(found + np.log10(expected)).abs().max():.3f}"
    yield Row(f"lmm, given kinship, {shape}", ours, "gemma -lmm 2", theirs, remark)
    for method in other_methods:
        yield Row(
            f"{method}, own kinship, {shape}",
            command(folder, "screen", prefix, "--method", method, repeats=1),
        )


def polygenic_row(folder, seed):
    """Both are compiled before they are timed. The dense model is too slow for more than a short run."""
    import arviz as az
    import nutpie
    import pymc as pm

    mice = bm.read(f"{mouse_files(folder)}.bed")
    kinship = bm.kinship(mice)
    bm.posterior(mice, model="polygenic", grm=bm.kinship(mice), variants=[], seed=seed)
    start = time.perf_counter()
    fit = bm.posterior(mice, model="polygenic", grm=kinship, variants=[], seed=seed)
    ours = time.perf_counter() - start
    known = mice.samples["trait"].notna().to_numpy()
    matrix = centred(kinship.matrix[known][:, known].astype(float))
    with pm.Model() as dense:
        share, sigma = pm.Beta("heritability", 1, 1), pm.HalfNormal("sigma", 2)
        covariance = sigma**2 * (share * matrix + (1 - share) * np.eye(len(matrix)))
        mean = pm.Normal("mean", 0, 5) * np.ones(len(matrix))
        pm.MvNormal("trait", mean, covariance, observed=mice.samples["trait"][known].to_numpy())
    compiled, start = nutpie.compile_pymc_model(dense), time.perf_counter()
    trace = nutpie.sample(compiled, draws=40, tune=20, chains=1, seed=seed, progress_bar=False)
    theirs = time.perf_counter() - start
    rates = [
        float(az.ess(idata["posterior"]["heritability"].to_numpy(), method="bulk")) / seconds
        for idata, seconds in [(fit.idata, ours), (trace, theirs)]
    ]
    remark = f"{rates[0]:,.0f} against {rates[1]:.2f} effective draws a second; the peer's run is short"
    times = [Timing(1000 / rate, np.nan) for rate in rates]
    return Row("1,000 effective draws of heritability, 1,410 mice", times[0], "dense PyMC", times[1], remark)


def run(folder, seed):
    yield kinship_row(folder, seed)
    yield from screen_rows(folder, seed, 4000, 15_000, ())
    yield from screen_rows(folder, seed, 400, 300_000, ("lmm", "lmm-score", "grammar", "mcp"))
    if GEMMA_EXAMPLES.is_dir():
        yield polygenic_row(folder, seed)
