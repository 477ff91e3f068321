"""Matching must remove confounding, and the default must gain information over least distance."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.oracles.matching import (
    RSCRIPT,
    has_optmatch,
    optmatch_command,
    optmatch_total,
    placed_study,
    three_clusters,
)

METHODS = {"least distance": {"caliper": None}, "caliper only": {"size_cost": 0}, "default": {}}


def measured(cohort, ancestry, methods=METHODS):
    """Lambda (the mean chi-square), effective size and share of people kept, for each method."""
    no_axes = replace(ancestry, table=ancestry.table[["FID", "IID", "cluster"]])
    # With their parents, probands would let the screen learn the confounding and allow for it.
    pooled = bm.match(cohort, no_axes).table.replace({"role": {"proband": "case"}})
    results = {"unmatched": bm.Strata(pooled)}
    results |= {name: bm.match(cohort, ancestry, solver="ortools", **methods[name]) for name in methods}
    return pd.DataFrame(
        {
            "method": name,
            "lambda": (bm.screen(cohort, strata).table["z"] ** 2).mean(),
            "effective size": strata.effective_sample_size,
            "kept": len(strata.table) / (len(strata.table) + len(strata.set_aside)),
        }
        for name, strata in results.items()
    ).set_index("method")


def check(figures, title):
    print(f"\n{title}\n{figures.round(3)}")
    assert figures.loc["unmatched", "lambda"] > 1.3
    assert figures.loc["default", "kept"] >= 0.7
    assert figures.loc["default", "effective size"] > figures.loc["least distance", "effective size"]
    assert 0.97 <= figures.loc["default", "lambda"] <= 1.03


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["hapmap3_founders", "1kg_phase1"])
def test_real_populations(data, name):
    cohort = bm.read(data / name / f"{name}.bed")
    labels = pd.read_csv(data / name / "samples.tsv", sep="\t", dtype=str).set_index("IID")["population"]
    population, names = pd.factorize(labels[cohort.samples["IID"]])
    cohort = replace(cohort, samples=cohort.samples.assign(father="", mother="", status=np.nan))
    unseen = np.arange(len(cohort.variants)) % 4 == 0
    ancestry = bm.eigenmap(cohort.exclude_variants(unseen, "held out"))
    cohort = cohort.exclude_variants(~unseen, "used for the map")

    rng, draws = np.random.default_rng(0), []
    for _ in range(20):
        risk = rng.permutation(np.linspace(0.15, 0.75, len(names)))[population]
        samples = cohort.samples.assign(status=(rng.random(len(risk)) < risk).astype(float))
        draws.append(measured(replace(cohort, samples=samples), ancestry))
    figures = pd.concat(draws).groupby("method", sort=False)
    check(figures.mean().assign(**{"lambda's SE": figures["lambda"].sem()}), f"{name}, {ancestry.dims} axes")


@pytest.mark.parametrize(("trios", "cases"), [(0, 700), (500, 200)])
@pytest.mark.parametrize("structure", ["islands", "cline", "admixture"])
def test_simulated_populations(structure, trios, cases):
    cohort = bm.simulate(trios=trios, cases=cases, variants=40_000, structure=structure, seed=1).cohort
    unseen = np.arange(40_000) % 4 > 0
    ancestry = bm.eigenmap(cohort.exclude_variants(unseen, "held out"), tag_method="none")
    figures = measured(cohort.exclude_variants(~unseen, "used for the map"), ancestry)
    check(figures, f"{structure}, {trios} trios, {cases} cases, 2,000 controls, {ancestry.dims} axes")


@pytest.mark.peer(RSCRIPT)
def test_total_distance_equals_optmatch_on_a_large_problem(tmp_path):
    if not has_optmatch():
        pytest.skip("optmatch is not installed")
    study = placed_study(*three_clusters(600, 3000, 5))
    subprocess.run(
        optmatch_command(tmp_path, *study, "fullmatch(distances, tol = 1e-6, data = people)"), check=True
    )
    ours, theirs = bm.match(*study, caliper=None).total_distance, optmatch_total(tmp_path)
    print(f"\nTotal distance {ours:.6f}; optmatch {theirs:.6f}")
    assert ours == pytest.approx(theirs, rel=1e-7)
