"""Every stage by command and in Python: on a small study, at ten times its size, and on real data."""

import shutil

import numpy as np

import bayesmclr as bm
from bayesmclr.io import write_bed
from conftest import DATA
from tests.benchmarks.harness import BAYESMCLR, in_seconds, simulated_bed, timed, timed_python

SIZES = {"1,000 x 30,000": (1000, 30_000), "10 x people": (10_000, 30_000), "10 x variants": (1000, 300_000)}
# Commands run in this order on one folder, so each does its own stage and reuses those before it.
FEATURES = {
    "qc": ("qc {geno}", "bm.quality_control(bm.read('{geno}'))"),
    "eigenmap": ("eigenmap {geno}", "bm.eigenmap(s.cohort)"),
    "match": ("match {geno}", "bm.match(s.cohort, s.ancestry)"),
    "screen": ("screen {geno}", "bm.screen(s.cohort, s.strata)"),
    "compare": (
        "compare {geno} --methods mclr,gc,pc",
        "bm.compare(s.cohort, strata=s.strata, ancestry=s.ancestry, methods=['mclr', 'gc', 'pc'])",
    ),
    "posterior": ("posterior {geno}", "bm.posterior(s.cohort, s.strata, s.scan)"),
    "finemap": ("finemap {geno}", "bm.finemap(s.cohort, s.strata, scan=s.scan)"),
    "report": ("report", "bm.report('{geno}.html', *s.results())"),
    "export": ("export --format parquet", "bm.export('{geno}.export', *s.results(), format='parquet')"),
    "kinship": ("kinship {geno} --no-qc", "bm.kinship(bm.read('{geno}'))"),
    "merge": ("qc {geno}.a {geno}.b --no-qc", "bm.merge(bm.read('{geno}.a'), bm.read('{geno}.b'))"),
}


def real_study(prefix, seed):
    """1000 Genomes genotypes, with a disease drawn from three common variants."""
    cohort, rng = bm.read(DATA / "1kg_phase1/1kg_phase1"), np.random.default_rng(seed)
    dosages = np.nan_to_num(cohort.genotypes.dosages(rng.choice(np.flatnonzero(cohort.autosomal), 50)))
    causal = dosages[np.argsort(-dosages.var(axis=1))[:3]]
    liability = causal.sum(axis=0) + rng.logistic(size=causal.shape[1])
    samples = cohort.samples.assign(status=1.0 * (liability > np.quantile(liability, 0.7)))
    write_bed(bm.Cohort(samples, cohort.variants, cohort.genotypes), prefix)


def time_features(geno, interfaces=("command", "Python")):
    cohort, out = bm.read(geno), geno.with_name("study")
    controls = (cohort.roles["role"] == "control").to_numpy()
    for ending, others in (("a", controls), ("b", ~controls)):
        write_bed(cohort.exclude_samples(others, "in the other file"), f"{geno}.{ending}")
    shutil.rmtree(out, ignore_errors=True)
    shutil.rmtree(f"{geno}.export", ignore_errors=True)
    timings = {}
    for name, (command, call) in FEATURES.items():
        arguments = [word.format(geno=geno) for word in command.split()]
        timings[name, "command"] = timed([*BAYESMCLR, *arguments, "--out", out])
        if "Python" in interfaces:
            timings[name, "Python"] = timed_python(f"s = bm.load('{out}'); {call.format(geno=geno)}")
    return timings


def run(folder, seed):
    geno, columns = folder / "geno", {}
    for label, (people, variants) in SIZES.items():
        design = {"trios": people // 10, "cases": people // 10, "controls": people * 6 // 10}
        design |= {"spacing": 2_500_000_000 // variants}
        effects = [0.9 * (1000 / people) ** 0.5] * 3
        simulated_bed(geno, **design, variants=variants, effects=effects, missing_rate=0.002, seed=seed)
        if not columns:
            time_features(geno, ["command"])  # compiles kernels and models
        columns[label] = time_features(geno)
    if DATA.is_dir():
        real_study(geno, seed)
        columns["Real"] = time_features(geno)
    for key, base in next(iter(columns.values())).items():
        row = {"Feature": ", ".join(key)}
        for label, timings in columns.items():
            growth = f" (x {timings[key].seconds / base.seconds:.1f})" * label.startswith("10 x")
            row[label] = f"{in_seconds(timings[key].seconds)}{growth}, {timings[key].megabytes:,.0f} MB"
        yield row
