from collections import Counter
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from bayesmclr.errors import InputError
from bayesmclr.simulation import drawing, simulate
from bayesmclr.simulation.genealogies import FOUNDERS, draw_founders
from tests.oracles.simulation import assert_fits, family_types, rows, table_1

ONE_POPULATION = {"fst": 0, "affected_shares": [1], "control_shares": [1]}


def calls_of(simulation):
    return simulation.cohort.genotypes.calls(np.arange(len(simulation.table)))


def squared_correlations(simulation):
    r2 = np.corrcoef(calls_of(simulation)) ** 2
    np.fill_diagonal(r2, 0)
    return r2


@pytest.mark.parametrize(
    ("spacing", "low", "high"), [(5000, 0.82, 0.97), (20_000, 0.35, 0.6), (60_000, 0.1, 0.27)]
)
def test_the_best_neighbour_follows_the_spacing(spacing, low, high):
    study = simulate(trios=0, cases=0, controls=1000, variants=2000, spacing=spacing, **ONE_POPULATION)
    assert low < np.median(squared_correlations(study).max(axis=1)) < high
    gaps = study.cohort.variants.groupby("chromosome")["base_pair_location"].diff().dropna()
    assert gaps.min() > 0
    assert gaps.mean() == pytest.approx(spacing, rel=0.05)


def test_ld_decays_and_regions_are_unlinked_within_a_population():
    shares = {"affected_shares": [1, 0], "control_shares": [1, 0]}
    study = simulate(trios=0, cases=0, controls=1000, variants=1500, spacing=5000, fst=0.005, **shares)
    r2, region = squared_correlations(study), study.table["region"].to_numpy()
    position = study.cohort.variants["base_pair_location"].to_numpy()
    distance, linked = position - position[:, None], region == region[:, None]
    limits = [0, 10_000, 50_000, 150_000, 500_000]
    decay = [r2[linked & (distance > a) & (distance <= b)].mean() for a, b in pairwise(limits)]
    assert (np.diff(decay) < -0.02).all()
    assert r2[~linked].mean() == pytest.approx(1 / 999, rel=0.1)


def test_founders_have_the_neutral_spectrum():
    positions = np.arange(6000) * 2_000_000
    carriers = draw_founders(np.random.default_rng(0), positions, (0, 1)).sum(axis=1)
    edges, count = [1, 2, 5, 20, 100, 500], np.arange(1, FOUNDERS)
    expected = np.bincount(np.digitize(count, edges), 1 / count) / (1 / count).sum()
    assert_fits(Counter(np.digitize(carriers, edges).tolist()), dict(enumerate(expected)))


def test_populations_differ_by_fst():
    shares = {"affected_shares": [1, 1], "control_shares": [1, 1]}
    study = simulate(trios=0, cases=0, controls=1000, variants=4000, spacing=50_000, fst=0.05, **shares)
    assert study.table["frequency"].between(0.1, 0.9).mean() > 0.99
    calls = calls_of(study)
    p, q = (calls[:, study.population == number].mean(axis=1) / 2 for number in (0, 1))
    hudson = ((p - q) ** 2 - p * (1 - p) / 999 - q * (1 - q) / 999).sum() / (p + q - 2 * p * q).sum()
    assert hudson == pytest.approx(0.05, abs=0.005)


def test_trios_follow_table_1_and_mendel_at_every_variant():
    study = simulate(
        trios=20_000, cases=0, controls=0, variants=30, spacing=5000, effects=[0.7], **ONE_POPULATION
    )
    assert_fits(family_types(study.cohort, [15]), table_1(study.table["frequency"][15], np.exp(0.7)))
    assert set(family_types(study.cohort, np.arange(30))) <= set(table_1(0.5, 1))


def test_neighbours_echo_effects_by_their_marginal_beta():
    size = {"trios": 8000, "cases": 8000, "controls": 8000, "variants": 300}
    study = simulate(
        **size, spacing=5000, effects={"snp40": 0.8, "snp45": -0.4, "snp150": 0.6}, **ONE_POPULATION
    )
    children, cases, controls, fathers, mothers = calls_of(study).reshape(300, 5, -1).mean(axis=2).T / 2
    marginal = study.table["marginal_beta"]
    assert (marginal.abs() > 0.2).sum() > 15
    assert (marginal[200:] == 0).all()
    for affected, unaffected in [(cases, controls), (children, fathers + mothers - children)]:
        variance = (1 / (affected * (1 - affected)) + 1 / (unaffected * (1 - unaffected))) / 16_000
        assert (np.abs(logit(affected) - logit(unaffected) - marginal) / np.sqrt(variance)).max() < 4


@pytest.mark.parametrize("spacing", [None, 5000])
def test_sib_pairs_match_an_exact_enumeration(spacing):
    options = {"variants": 1, "effects": [0.6], "frequencies": (0.25, 0.45), "spacing": spacing}
    study = simulate(trios=0, cases=0, controls=0, sib_pairs=30_000, **options, **ONE_POPULATION)
    p, weights = study.table["frequency"][0], Counter()
    for *alleles, a, b, c, d in product((0, 1), repeat=8):
        father, mother = alleles[:2], alleles[2:]
        elder, younger = father[a] + mother[b], father[c] + mother[d]
        prior = p ** sum(alleles) * (1 - p) ** (4 - sum(alleles))
        weights[sum(father), sum(mother), elder, younger] += prior * np.exp(0.6 * (elder + younger))
    expected = {family: weight / weights.total() for family, weight in weights.items()}
    assert_fits(rows(*calls_of(study).reshape(-1, 4).T), expected)
    assert study.cohort.samples["status"][:4].tolist() == [0, 0, 1, 1]


def test_untyped_causes_leave_everything_else_as_it_was():
    options = {
        "trios": 10,
        "cases": 5,
        "controls": 20,
        "variants": 400,
        "spacing": 5000,
        "effects": [0.5] * 4,
    }
    whole, part = simulate(**options), simulate(**options, untyped_effects=0.5)
    assert part.untyped["beta"].tolist() == [0.5, 0.5]
    kept = ~whole.table["variant_id"].isin(part.untyped["variant_id"])
    np.testing.assert_array_equal(calls_of(part), calls_of(whole)[kept])
    pd.testing.assert_frame_equal(part.table, whole.table[kept].reset_index(drop=True))


def test_threads_and_memory_change_nothing(monkeypatch):
    options = {
        "trios": 20,
        "sib_pairs": 5,
        "controls": 50,
        "variants": 450,
        "spacing": 20_000,
        "missing_rate": 0.1,
    }
    monkeypatch.setattr(drawing, "BLOCK_CELLS", 20_000)
    held = calls_of(simulate(**options, threads=1))
    monkeypatch.setattr(drawing, "MOST_BYTES_HELD", 0)
    np.testing.assert_array_equal(calls_of(simulate(**options, threads=3)), held)
    assert (calls_of(simulate(**options, seed=1)) != held).mean() > 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spacing": 5}, "spacing is 5"),
        ({"spacing": 5000.5}, "whole number"),
        ({"spacing": 500_000, "variants": 200_000}, "do not fit"),
        ({"untyped_effects": 0.5}, "only through LD"),
        ({"spacing": 5000, "frequencies": (0.9, 0.1)}, "frequencies is"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)
