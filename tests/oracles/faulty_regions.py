"""A region with one known cause, in a merged file that hides the faults of its sources."""

from functools import cache

import numpy as np

import bayesmclr as bm
from bayesmclr.simulation import simulate_from_haplotypes, with_sources

MARKERS, AFFECTED, CONTROLS = 200, 1500, 4500
FAULTS = {
    "none": {},
    "miscalls": {},
    "shifts": {"shifted": 0.1},
    "dosages": {"imputed": 0.7},
    "hard calls": {"imputed": 0.7, "hard_calls": True},
    "absent": {"absent": 0.5},
}


@cache
def common_variants(path):
    cohort = bm.read(path)
    frequency = cohort.genotypes.calls(np.arange(len(cohort.variants))).mean(axis=1) / 2
    return cohort.exclude_variants(np.abs(frequency - 0.5) > 0.45, "rare")


def faulty_region(fault, side, trios, seed, reference=None, risk=1.5):
    """The cohort, a stratum for each population, and the cause's position.

    The `side`, ``cases`` or ``controls``, has the `fault`. LD is simulated, or that of the `reference` file.
    """
    rng = np.random.default_rng(seed)
    cause = int(rng.integers(MARKERS))
    sizes = {"trios": trios, "cases": AFFECTED - trios, "controls": CONTROLS}
    shared = sizes | {"seed": seed, "threads": 1}
    sources = {"apart": {side: sizes[side], **FAULTS[fault]}}
    if reference is None:
        effects = {f"snp{cause + 1}": np.log(risk)}
        genome = {"variants": MARKERS, "spacing": 2000, "frequencies": (0.05, 0.95)}
        study = bm.simulate(effects=effects, sources=sources, **genome, **shared)
        population = study.people["population"].astype(str).to_numpy()
    else:
        panel = common_variants(reference)
        place = np.arange(len(panel.variants)) - rng.integers(len(panel.variants) - MARKERS)
        panel = panel.exclude_variants((place < 0) | (place >= MARKERS), "elsewhere")
        effects = {panel.variants["variant_id"].iloc[cause]: np.log(risk)}
        study = simulate_from_haplotypes(panel, effects=effects, **shared)
        study, population = with_sources(study, sources=sources, seed=seed, threads=1), "all"

    samples = study.cohort.samples
    values = study.cohort.genotypes.dosages(np.arange(MARKERS))
    if fault == "miscalls":
        for marker in rng.choice(MARKERS, MARKERS // 10, replace=False):
            lose_minor_alleles(values[marker], (samples["source"] == "apart").to_numpy(), 0.03, rng)
    cohort = bm.Cohort.from_arrays(values, samples.assign(source="merged"), study.cohort.variants)
    table = samples[["FID", "IID"]].assign(stratum=population)
    compared = cohort.roles["role"].isin(["proband", "case", "control"]).to_numpy()
    return cohort, bm.Strata.from_table(table[compared], cohort), cause


def lose_minor_alleles(calls, people, rate, rng):
    """Misread a share of some people's minor alleles, in place."""
    if calls.mean() > 1:
        calls[people] += rng.binomial(2 - calls[people].astype(int), rate)
    else:
        calls[people] -= rng.binomial(calls[people].astype(int), rate)


def fine_map(cohort, strata, **options):
    region = f"{cohort.variants['chromosome'].iloc[0]}:1-240M"
    return bm.finemap(cohort, strata, region, joint_effects=False, threads=1, **options)
