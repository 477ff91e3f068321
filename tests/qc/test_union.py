"""Every variant is tested on the people who have it."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.io import write_bed
from tests.qc.studies import lost_people, lost_variants


def everything(cohort):
    return cohort.genotypes.dosages(np.arange(len(cohort.variants)))


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 4), st.booleans())
def test_merging_equals_an_outer_join(seed, count, dosages):
    rng = np.random.default_rng(seed)
    sites = pd.DataFrame({"variant_id": [f"rs{k}" for k in range(12)], "chromosome": ["2"] * 6 + ["10"] * 6})
    sites = sites.assign(base_pair_location=100 * np.arange(1, 13), effect_allele="A", other_allele="G")
    cohorts, blocks = [], []
    for number in range(count):
        people = pd.DataFrame({"IID": [f"{number}-{k}" for k in range(rng.integers(1, 7))], "status": 1})
        values = (
            rng.integers(0, 9, (12, len(people))) / 4 if dosages else rng.integers(0, 3, (12, len(people)))
        )
        has, swap = rng.random((2, 12)) < 0.6
        has[number::count] = has[0] = True
        own = sites.assign(effect_allele=np.where(swap, "G", "A"), other_allele=np.where(swap, "A", "G"))
        stored = np.where(swap[:, None], 2 - values, values)
        cohorts.append(bm.Cohort.from_arrays(stored[has], people.assign(source=f"s{number}"), own[has]))
        blocks.append(np.where(has[:, None], values, np.nan))
    merged = bm.merge(*cohorts)
    assert merged.variants["variant_id"].tolist() == sites["variant_id"].tolist()
    counts_a = (merged.variants["effect_allele"] == "A").to_numpy()[:, None]
    expected = np.where(counts_a, np.hstack(blocks), 2 - np.hstack(blocks))
    np.testing.assert_array_equal(everything(merged), expected)
    assert np.array_equal(merged.genotypes.calls(np.arange(12)) >= 0, expected % 1 == 0)
    for row, listed in enumerate(merged.variants["missing_in"]):
        assert {*listed.split("; ")} - {""} == {f"s{k}" for k in range(count) if np.isnan(blocks[k][row, 0])}


def one_person(name, alleles, positions, **phenotype):
    sites = pd.DataFrame({"variant_id": ["rs1", "rs2", "rs3"], "chromosome": "1", "effect_allele": "A"})
    sites = sites.assign(other_allele=list(alleles), base_pair_location=positions)
    people = pd.DataFrame({"IID": [name], "source": name} | phenotype)
    return bm.Cohort.from_arrays(np.ones((3, 1)), people, sites)


@pytest.mark.parametrize(
    ("ours", "theirs", "kept"),
    [({"status": 1}, {"status": 0}, 3), ({"status": 1}, {"status": 1}, 4), ({"trait": 1}, {"trait": 2}, 4)],
)
def test_other_alleles_are_another_variant_if_it_can_be_tested(ours, theirs, kept):
    merged = bm.merge(
        one_person("a", "GGG", [10, 20, 30], **ours), one_person("b", "GCG", [10, 20, 30], **theirs)
    )
    assert merged.variants["variant_id"].is_unique
    assert len(merged.variants) == kept
    assert merged.variants["base_pair_location"].is_monotonic_increasing


def test_a_position_on_another_build_is_not_passed_off_as_the_leads():
    merged = bm.merge(one_person("a", "GGG", [10, 20, 30]), one_person("b", "GCG", [11, 21, 31]))
    assert merged.variants["base_pair_location"].tolist() == [0, 10, 20, 30]


@pytest.fixture(scope="module")
def premerged():
    """One file. Its controls lack 2,000 variants and miscall the first; its trios miscall the second."""
    study = bm.simulate(trios=100, cases=0, controls=200, variants=3000, fst=0, effects={"snp2500": 1.5})
    cohort, calls = study.cohort, everything(study.cohort)
    controls = (cohort.roles["role"] == "control").to_numpy()
    calls[1000:, controls] = np.nan
    calls[0, controls] = 1
    calls[1, :100] = np.roll(calls[1, :100], 1)
    return bm.Cohort.from_arrays(calls, cohort.samples.assign(source="all"), cohort.variants), controls


def test_an_undeclared_file_keeps_its_controls_and_its_trios_variants(premerged):
    cohort, controls = premerged
    checked = bm.quality_control(cohort)
    assert lost_people(checked) == {}
    assert lost_variants(checked) == {"snp2": "Mendel errors"}
    expected = np.delete(everything(cohort), 1, axis=0)
    expected[0, controls] = np.nan
    np.testing.assert_array_equal(everything(checked), expected)
    np.testing.assert_array_equal(everything(pickle.loads(pickle.dumps(checked))), expected)
    assert np.array_equal(checked.well_typed, ~np.isnan(expected).any(axis=1))


def test_a_variant_goes_when_nobody_is_left_to_compare(premerged):
    cohort, _ = premerged
    cases = replace(cohort, samples=cohort.samples.assign(father="", mother=""))
    lost = lost_variants(bm.quality_control(cases.exclude_samples(cohort.roles["role"] == "parent", "gone")))
    assert lost.pop("snp1") == "out of Hardy-Weinberg equilibrium"
    assert lost == {f"snp{k}": "only the affected have it" for k in range(1001, 3001)}


def test_declared_sources_and_their_gaps_survive_a_study_folder(premerged, tmp_path):
    cohort, controls = premerged
    write_bed(cohort, tmp_path / "all")
    table = cohort.samples[["IID"]][controls].assign(source="public")
    bm.run(tmp_path / "all", out=tmp_path / "study", sources=table, until="screen")
    study = bm.load(tmp_path / "study")
    assert np.array_equal(study.cohort.samples["source_declared"], controls)
    assert np.array_equal(study.cohort.samples["source"], np.where(controls, "public", "all"))
    assert "snp2500" in study.scan.hits()["variant_id"].tolist()
    write_bed(study.cohort, tmp_path / "again")
    assert np.array_equal(bm.read(tmp_path / "again").genotypes.calls([0])[0] < 0, controls)


def test_poorly_imputed_controls_are_not_relatives():
    sources = {"public": {"controls": 200, "imputed": 0.8, "panel": 20}}
    study = bm.simulate(trios=30, cases=0, controls=200, variants=6000, spacing=50_000, sources=sources)
    assert lost_people(bm.quality_control(study.cohort)) == {}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (lambda iid: {"source": iid}, "500 sources for 500 people"),
        (lambda iid: {"lab": "a", "array": "b"}, "name it source"),
        (lambda iid: {"source": ["Lab A", "lab a"] * 250}, "Spell them alike"),
        (lambda iid: {"source": "NA"}, "for none"),
    ],
)
def test_a_doubtful_table_of_sources_is_refused(premerged, columns, message):
    people = premerged[0].samples[["IID"]]
    with pytest.raises(bm.InputError, match=message):
        bm.declare_sources(premerged[0], people.assign(**columns(people["IID"])))
