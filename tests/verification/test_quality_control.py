"""What default QC wrongly removes, and what it catches. Run with -s to see the figures."""

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.kinship.king import related_pairs
from bayesmclr.kinship.panel import Panel
from tests.qc.studies import Study, lost_people, lost_variants


def test_the_search_misses_no_pair_just_above_the_cutoff():
    rng = np.random.default_rng(0)
    variants, couples = 16_000, 500
    alleles = rng.random((2, variants, 2 * couples), np.float32) < rng.uniform(0.05, 0.95, (variants, 1))
    shared = int(0.38 * variants)
    alleles[0, :shared, couples:] = alleles[0, :shared, :couples]
    cohort = bm.Cohort.from_arrays(alleles.sum(axis=0), pd.DataFrame({"IID": range(2 * couples)}))
    trials = misses = 0
    for seed in range(100):
        panel = Panel.read(cohort, np.arange(variants), seed=seed)
        kinship = panel.compare(np.arange(couples), np.arange(couples) + couples).kinship
        close = np.flatnonzero((kinship > 0.0884) & (kinship < 0.1))
        trials += len(close)
        misses += (~np.isin(close, related_pairs(panel.planes, 0.0884, None)[:, 0])).sum()
    print(f"\nPairs with kinship 0.0884 to 0.1: {misses} missed in {trials:,} searches")
    assert trials > 20_000
    assert misses <= 2


@pytest.mark.parametrize("structure", ["islands", "admixture", "cline"])
@pytest.mark.parametrize("fst", [0.01, 0.1])
def test_clean_structured_studies_keep_their_people_and_signals(structure, fst):
    study = bm.simulate(
        variants=10_000,
        fst=fst,
        structure=structure,
        control_shares=(0.9, 0.08, 0.02),
        effects=np.log([2, 5, 10, 0.2] * 25),
        missing_rate=0.01,
    )
    checked = bm.quality_control(study.cohort, min_maf=None)
    signals = set(study.table.query("beta != 0")["variant_id"]) & set(lost_variants(checked))
    print(
        f"\n{structure}, Fst {fst}: lost {len(lost_people(checked))} of 3,700 people, "
        f"{len(lost_variants(checked))} of 10,000 variants, {len(signals)} of 100 signals"
    )
    assert not lost_people(checked)
    assert not signals
    assert len(lost_variants(checked)) <= 10


@pytest.mark.parametrize(("fst", "caught_from"), [(0, 0.3), (0.005, 0.3), (0.02, 0.6)])
def test_lost_heterozygotes_are_caught(fst, caught_from):
    cohort = bm.simulate(trios=0, cases=0, controls=2000, variants=10_000, fst=fst).cohort
    rng, calls = np.random.default_rng(0), cohort.genotypes.calls(np.arange(10_000))
    shares = np.repeat([0.3, 0.6], 40)
    miscalled = (calls[:80] == 1) & (rng.random((80, 2000)) < shares[:, None])
    calls[:80][miscalled] = rng.choice([0, 2], miscalled.sum())
    checked = bm.quality_control(bm.Cohort.from_arrays(calls, cohort.samples, cohort.variants))
    caught = pd.Series(np.isin(np.arange(80), checked.excluded_variants.index)).groupby(shares).mean()
    print(f"\nFst {fst}: share of variants caught, by share of heterozygotes miscalled: {caught.to_dict()}")
    assert caught[caught_from] >= 0.9


def test_contamination_is_caught():
    study = Study(20_000)
    study.crowd("control", 500)
    shares = np.repeat([0.03, 0.06, 0.1], 10)
    for number, share in enumerate(shares):
        calls = study.add(f"mixed{number}")
        calls[study.rng.random(20_000) < share] = 1
    lost = lost_people(bm.quality_control(study.cohort()))
    caught = pd.Series([f"mixed{number}" in lost for number in range(30)]).groupby(shares).mean()
    print(f"\nShare of people caught, by share of homozygotes called heterozygous: {caught.to_dict()}")
    assert caught[0.1] == 1
    assert all(name.startswith("mixed") for name in lost)
