"""Credible sets on real MHC genotypes with simulated disease, beside SuSiE, and with faulty sources.

About twenty minutes.
"""

import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.oracles.faulty_regions import faulty_region, fine_map
from tests.oracles.finemapping import has_susie, mhc_regions, mhc_study, susie, write_for_susie

pytestmark = pytest.mark.realdata
REPLICATES = 34
"""In each of three regions."""
ROWS = {"strong": [6, 2.5, 1.6], "weak": [1.5, 1.4, 1.3], "null": []}


def studies(data, row):
    for number, region in enumerate(mhc_regions(data).values()):
        for replicate in range(REPLICATES):
            yield mhc_study(*region, ROWS[row], [list(ROWS).index(row), number, replicate])


@cache
def ours(data, row):
    """For each study: the causal variants, the result and its CPU time."""
    runs = []
    for cohort, strata, causal, _ in studies(data, row):
        start = time.process_time()
        found = bm.finemap(cohort, strata, "6:1-100M", joint_effects=False, hla_analyses=False, threads=1)
        runs.append((causal, found, time.process_time() - start))
    return runs


def sets_of(found, min_purity=0):
    numbers = found.sets.loc[found.sets["purity"] >= min_purity, "credible_set"]
    return [np.flatnonzero(found.table["credible_set"].fillna(0) == number) for number in numbers]


def score(label, outcomes):
    """The shares of sets that hold a causal variant, and of causal variants that are in a set."""
    right = [np.isin(causal, members).any() for causal, sets in outcomes for members in sets]
    found = [any(variant in members for members in sets) for causal, sets in outcomes for variant in causal]
    sizes = [len(members) for _, sets in outcomes for members in sets]
    print(
        f"\n{label}: {sum(right)} of {len(right)} sets right ({np.mean(right):.1%}), {np.mean(found):.1%} "
        f"found; size median {np.median(sizes):.0f}, mean {np.mean(sizes):.0f}"
    )
    return np.mean(right), np.mean(found)


@pytest.mark.parametrize(("row", "right", "found"), [("strong", 0.93, 0.85), ("weak", 0.90, 0.53)])
def test_sets_hold_causal_variants(data, row, right, found):
    runs = ours(data, row)
    score(f"{row}, purity 0.5 or more", [(causal, sets_of(result, 0.5)) for causal, result, _ in runs])
    shares = score(row, [(causal, sets_of(result)) for causal, result, _ in runs])
    loci = pd.concat([result.loci for _, result, _ in runs])
    print(f"converged {loci['converged'].mean():.1%}, median CPU {np.median([run[2] for run in runs]):.2f} s")
    assert shares[0] >= right and shares[1] >= found


def test_inclusion_probabilities_are_calibrated(data):
    runs = ours(data, "strong") + ours(data, "weak")
    pip = np.concatenate([result.table["pip"] for _, result, _ in runs])
    causal = np.concatenate([np.isin(result.table.index, truth) for truth, result, _ in runs])
    table = pd.DataFrame({"pip": pip, "causal": causal}).groupby(np.minimum(pip * 10, 9).astype(int))
    table = table.mean().assign(variants=table.size())
    print(f"\n{table.round(4)}")
    error = np.sqrt(table["pip"] * (1 - table["pip"]) / table["variants"])
    assert (np.abs(table["causal"] - table["pip"]) < 3 * error)[1:].all()
    # The prior allows more than the three signals that are simulated, and spreads them over the first decile.
    assert table["causal"][0] < table["pip"][0] < 0.005


def test_null_regions_rarely_give_a_set(data):
    with_set = [len(result.sets) > 0 for _, result, _ in ours(data, "null")]
    print(f"\n{sum(with_set)} of {len(with_set)} null regions gave a set")
    assert np.mean(with_set) < 0.05


@pytest.mark.parametrize("row", ["strong", "weak"])
def test_beside_susie(data, row):
    if not has_susie():
        pytest.skip("susieR is not installed")
    with TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(3 * REPLICATES)]
        for path, (*_, genotypes) in zip(paths, studies(data, row), strict=True):
            write_for_susie(genotypes, path)
        seconds, sets = zip(*susie(paths, 1400, 6000), strict=True)
    runs = ours(data, row)
    theirs = score(f"{row}, susie_rss", [(run[0], found) for run, found in zip(runs, sets, strict=True)])
    print(f"median CPU {np.median(seconds):.2f} s")
    mine = score(row, [(causal, sets_of(result)) for causal, result, _ in runs])
    assert mine[0] > theirs[0] and mine[1] >= theirs[1]


FAULTY = [
    ("simulated", "none", "controls", 500),
    ("simulated", "miscalls", "controls", 500),
    ("simulated", "miscalls", "cases", 0),
    ("simulated", "shifts", "controls", 0),
    ("simulated", "dosages", "controls", 500),
    ("simulated", "dosages", "cases", 0),
    ("simulated", "hard calls", "controls", 500),
    ("simulated", "absent", "controls", 0),
    ("real", "none", "controls", 500),
    ("real", "miscalls", "controls", 0),
    ("real", "shifts", "cases", 500),
    ("real", "absent", "cases", 500),
]


@pytest.mark.parametrize(("linkage", "fault", "side", "trios"), FAULTY)
def test_sets_survive_a_faulty_source(data, linkage, fault, side, trios):
    reference = data / "1kg_chr20_dense" / "reference.vcf.gz" if linkage == "real" else None
    outcomes, false = [], 0
    for seed in range(1000, 1025):
        cohort, strata, cause = faulty_region(fault, side, trios, seed, reference)
        result = fine_map(cohort, strata)
        outcomes.append(([cause], sets_of(result)))
        false += (result.table["pip"].drop(cause) > 0.9).sum()
    right, found = score(f"{linkage} LD, {fault} in {side}, {trios} trios", outcomes)
    print(f"{false} other variants have a pip above 0.9")
    # With 25 regions, a true 95% falls to 84% once in thirty times.
    assert right > 0.84 and found >= 0.8 and false <= 1
