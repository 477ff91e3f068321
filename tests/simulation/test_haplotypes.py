from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.genotypes import MISSING, Genotypes, Store
from bayesmclr.genotypes.packing import pack
from bayesmclr.simulation import drawing, simulate_from_haplotypes
from tests.oracles.simulation import assert_fits, family_types, rows, table_1

# Variants by haplotypes; haplotypes k and k + 3 are one person's.
PANEL = np.array([[1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0], [1, 0, 0, 0, 1, 1]], np.int8)


def phased(haplotypes=PANEL, positions=(100, 200, 300), lose=None, **people):
    first, second = np.hsplit(haplotypes, 2)
    calls = first + second
    if lose:
        calls[lose] = MISSING
    samples = pd.DataFrame({"FID": "f", "IID": [*"abc"]} | people)
    listed = bm.Cohort.from_arrays(
        calls, samples, pd.DataFrame({"chromosome": "1", "base_pair_location": positions})
    )
    return bm.Cohort(
        listed.samples, listed.variants, Genotypes.from_stores(Store(3, pack(calls), phase=pack(first)))
    )


@pytest.mark.parametrize("role", ["case", "control"])
def test_joint_genotypes_are_pairs_of_haplotypes_weighted_by_their_risk(role, monkeypatch):
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 1)  # A segment must hold together across blocks.
    study = simulate_from_haplotypes(
        phased(), trios=0, cases=20_000, controls=20_000, effects={"v1": 0.8, "v3": -0.5}
    )
    weights = np.exp([0.8, 0, -0.5] @ PANEL * (role == "case"))
    expected = {}
    for one, other in product(range(6), repeat=2):
        key = tuple((PANEL[:, one] + PANEL[:, other]).tolist())
        expected[key] = expected.get(key, 0) + weights[one] * weights[other] / weights.sum() ** 2
    calls = study.cohort.genotypes.calls(np.arange(3))[:, study.cohort.samples["IID"].str.startswith(role)]
    assert_fits(rows(*calls), expected)


def test_trios_have_the_papers_probabilities():
    study = simulate_from_haplotypes(phased(), trios=20_000, cases=0, controls=0, effects={"v1": np.log(2)})
    assert_fits(family_types(study.cohort, [0]), table_1(1 / 3, 2))


def test_ld_holds_within_a_segment_and_ends_between():
    reference = phased(PANEL[[0, 0, 0]], (100, 200, 5000))
    study = simulate_from_haplotypes(reference, trios=0, cases=0, controls=5000, segment_length=1000)
    correlation = np.corrcoef(study.cohort.genotypes.calls(np.arange(3)))[0]
    np.testing.assert_allclose(correlation, [1, 1, 0], atol=0.045)


def test_people_copy_from_their_own_population():
    labels = pd.DataFrame({"IID": [*"abc"], "population": ["west", "west", "east"]})
    study = simulate_from_haplotypes(
        phased(), trios=0, cases=500, controls=500, populations=labels, affected_shares=[1, 0]
    )
    calls = study.cohort.genotypes.calls(np.arange(1))[0]
    assert (study.population[:500] == 0).all()
    assert (study.population[500:] == 1).mean() == pytest.approx(2 / 3, abs=0.06)
    assert not calls[study.population == 0].any()
    assert calls[study.population == 1].mean() == pytest.approx(1, abs=0.12)


def test_children_are_not_copied_and_missing_alleles_stay_missing():
    reference = phased(lose=(1, 0), father=["", "", "a"], mother=["", "", "b"])
    study = simulate_from_haplotypes(reference, trios=0, cases=0, controls=2000)
    assert study.table["frequency"].tolist() == [0.5, 0.5, 0.5]
    missing = (study.cohort.genotypes.calls(np.arange(3)) == MISSING).mean(axis=1)
    np.testing.assert_allclose(missing, [0, 0.75, 0], atol=0.03)


def test_unphased_genotypes_and_idle_effects_are_refused():
    with pytest.raises(bm.InputError, match="have no phase"):
        simulate_from_haplotypes(bm.simulate(trios=0, cases=0, controls=20, variants=20).cohort)
    with pytest.raises(bm.InputError, match="'v2' does not vary"):
        simulate_from_haplotypes(phased(PANEL * np.int8([[1], [0], [1]])), effects={"v2": 1})


@pytest.mark.realdata
def test_real_haplotypes_keep_their_ld(data):
    reference = bm.read(data / "hla_hapmap_ceu" / "HAPMAP_CEU_hg19_REF.bgl.vcf.gz")
    study = simulate_from_haplotypes(reference, trios=0, cases=0, controls=2000)
    pair = reference.variant_positions(["HLA_DRB1_04", "HLA_DQB1_03:02"])
    first = reference.genotypes.first_haplotype(pair)
    real = np.corrcoef(np.hstack([first, reference.genotypes.calls(pair) - first]))[0, 1]
    assert real > 0.5
    assert np.corrcoef(study.cohort.genotypes.calls(pair))[0, 1] == pytest.approx(real, abs=0.04)
