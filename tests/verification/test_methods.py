"""Size of the population-based methods under strain. Run with ``-s`` for figures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import chdtri

import bayesmclr as bm
from tests.oracles.population_methods import ADJUSTING, CONTROLLING, given_map, p_values, with_trait


def judge(label, cohort, methods, level, least, **options):
    """Bound the share of variants with p below `level`, in units of it, within four Monte Carlo errors."""
    for method in methods:
        scan = bm.screen(cohort, method=method, **options)
        z = scan.table["z"].dropna()
        ratio, plain = (
            np.mean(p_values(scan)[z.index] < level) / level,
            np.mean(z**2 > chdtri(1, level)) / level,
        )
        print(
            f"{label:<12} {method:<21} lambda {scan.inflation:5.2f}  size at {level:g}: {ratio:4.2f} times "
            f"nominal (from z alone {plain:4.2f})"
        )
        margin = 4 / np.sqrt(level * len(z))
        assert least - margin < ratio < 1 + margin


@pytest.mark.parametrize("structure", ["islands", "admixture"])
def test_size_under_structure(structure):
    cohort = bm.simulate(trios=0, cases=500, controls=1000, variants=20_000, structure=structure).cohort
    print(f"\n{structure}: Armitage's lambda is {bm.screen(cohort, method='armitage').inflation:.2f}")
    ancestry = bm.eigenmap(cohort)
    judge(structure, cohort, ADJUSTING, 0.01, 1, ancestry=ancestry)
    judge(structure, cohort, CONTROLLING, 0.01, 0.7)


def test_size_with_few_cases_and_rare_variants():
    design = {"variants": 60_000, "fst": 0, "frequencies": (0.002, 0.02)}
    study = bm.simulate(trios=0, cases=40, controls=1960, **design)
    axes = study.ancestry[:, :2] + np.random.default_rng(0).normal(0, 0.1, (2000, 2))
    ancestry = given_map(study.cohort, axes, cluster=study.ancestry.argmax(axis=1))
    print()
    # Counts this small are discrete, so even an exact test falls short of its level.
    judge(
        "rare",
        study.cohort,
        ["armitage", "mantel-haenszel", "pc", "eigenstrat"],
        1e-3,
        0.4,
        ancestry=ancestry,
    )
    judge("rare", bm.simulate(trios=30, cases=10, controls=1960, **design).cohort, ["combined"], 1e-3, 0.6)


def test_size_with_a_skewed_trait_and_rare_variants():
    cohort = bm.simulate(
        trios=0, cases=0, controls=1000, variants=60_000, fst=0, frequencies=(0.002, 0.05)
    ).cohort
    print()
    judge(
        "log-normal",
        with_trait(cohort, np.random.default_rng(0).lognormal(size=1000)),
        ["armitage"],
        1e-3,
        0.4,
    )


def test_size_with_many_covariates():
    cohort = bm.simulate(trios=0, cases=100, controls=100, variants=40_000, fst=0).cohort
    print()
    judge(
        "20 axes",
        cohort,
        ["pc"],
        0.01,
        0.9,
        ancestry=given_map(cohort, np.random.default_rng(0).normal(size=(200, 20))),
    )


@pytest.mark.realdata
def test_size_on_hapmap_with_risk_by_population(data):
    cohort = bm.read(next((data / "hapmap3_founders").glob("*.bed")))
    labels = pd.read_csv(data / "hapmap3_founders" / "samples.tsv", sep="\t", dtype=str).set_index("IID")
    population = pd.factorize(labels["population"][cohort.samples["IID"]], sort=True)[0]
    rng = np.random.default_rng(0)
    status = rng.binomial(1, rng.uniform(0.25, 0.75, population.max() + 1)[population]).astype(float)
    cohort = replace(cohort, samples=cohort.samples.assign(status=status))
    print(f"\nHapMap 3: Armitage's lambda is {bm.screen(cohort, method='armitage').inflation:.2f}")
    judge("HapMap 3", cohort, ADJUSTING + CONTROLLING, 0.01, 0.5, ancestry=bm.eigenmap(cohort))
