from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesmclr import Cohort, InputError, simulate
from bayesmclr.io import read, read_covariates, write_bed
from bayesmclr.qc.merging import merge
from tests.oracles.genotype_files import calls, counting, vcf_records, write_vcf

COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True))
ALLELES = ["effect_allele", "other_allele"]


@pytest.fixture(scope="module")
def study():
    design = {"trios": 30, "cases": 10, "controls": 80, "variants": 220, "fst": 0.0, "missing_rate": 0.02}
    cohort = simulate(**design, frequencies=(0.1, 0.2), seed=2).cohort
    pairs = np.array([[*pair] for pair in ["AG", "CT", "GT", "CA", "AT", "GC"]])[np.arange(220) % 6]
    return replace(
        cohort, variants=cohort.variants.assign(effect_allele=pairs[:, 0], other_allele=pairs[:, 1])
    )


def part(study, people, source, *, variants=slice(None), swap=False, flip=False):
    """Some of the study as somebody else would have typed it."""
    table, values = study.variants.copy(), calls(study)
    swap, flip = np.broadcast_to(swap, len(table)), np.broadcast_to(flip, len(table))
    table.loc[swap, ALLELES] = table.loc[swap, ALLELES[::-1]].to_numpy()
    table.loc[flip, ALLELES] = table.loc[flip, ALLELES].replace(COMPLEMENT)
    values = np.where(swap[:, None], 2 - values, values)[variants][:, people]
    return Cohort.from_arrays(values, study.samples.iloc[people].assign(source=source), table.iloc[variants])


def groups(study):
    controls = study.samples["IID"].str.startswith("control").to_numpy()
    return np.flatnonzero(~controls), np.flatnonzero(controls)


def assert_recovers(merged, study):
    rows, people = study.variant_positions(merged.variants["variant_id"]), study.positions(merged.samples)
    assert (len(rows), len(people)) == study.genotypes.shape
    alleles = study.variants["effect_allele"].iloc[rows]
    assert_array_equal(counting(merged, alleles), calls(study)[rows][:, people])
    assert merged.table.index.is_unique
    assert merged.variant_table.index.is_unique


def test_plink_trios_and_a_vcf_of_controls_give_the_whole_study(study, tmp_path):
    families, controls = groups(study)
    swap, flip = np.random.default_rng(0).random((2, 220)) < 0.4
    write_bed(part(study, families, "trios"), tmp_path / "trios")
    public = part(study, controls, "public", swap=swap, flip=flip)
    variants = public.variants.assign(variant_id=".", chromosome="chr" + public.variants["chromosome"])
    write_vcf(tmp_path / "public.vcf", public.samples["IID"], vcf_records(variants, calls(public)))

    merged = merge(read(tmp_path / "public.vcf", status="control"), read(tmp_path / "trios"))
    assert_recovers(merged, study)
    assert merged.samples["source"].tolist() == ["public"] * 80 + ["trios"] * 100
    assert merged.roles["role"].tolist() == study.roles["role"].iloc[study.positions(merged.samples)].tolist()
    assert merged.variants["reason"].str.contains("swapped").tolist() == swap.tolist()
    assert merged.variants["reason"].str.contains("flipped").tolist() == flip.tolist()
    assert f"{(swap & ~flip).sum()} swapped, {(flip & ~swap).sum()} flipped" in " ".join(merged.notes)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.permutations(range(3)))
def test_order_and_counted_allele_do_not_matter(study, seed, order):
    rng = np.random.default_rng(seed)
    families, controls = groups(study)
    cohorts = [
        part(
            study,
            rng.permutation(people),
            f"cohort{number}",
            variants=rng.permutation(220),
            swap=rng.random(220) < 0.5,
            flip=rng.random(220) < (0.3 if number else 0),
        )
        for number, people in enumerate([families, controls[:40], controls[40:]])
    ]
    merged = merge(*(cohorts[number] for number in order))
    assert_recovers(merged, study)
    pd.testing.assert_frame_equal(merged.variant_table, merge(*cohorts).variant_table)


def test_every_variant_has_a_fate(study):
    families, controls = groups(study)
    ours = part(study, families, "ours", variants=slice(1, None))
    theirs = part(study, controls, "theirs", variants=slice(0, -1))
    theirs.variants.loc[6, "other_allele"] = "C"
    merged = merge(ours, theirs.exclude_samples(np.arange(80) == 0, "withdrew"))
    table = merged.variant_table.set_index("variant_id")
    assert len(table) == 220
    assert table.loc[table["status"] == "excluded", "reason"].to_dict() == {"snp1": "nobody affected has it"}
    assert table.loc[table["missing_in"] == "theirs", "reason"].to_dict() == {
        "snp7": "alleles differ in theirs",
        "snp220": "absent from theirs",
    }
    assert merged.table["reason"].iloc[100] == "withdrew"


def test_the_lead_takes_ids_and_unseen_alleles_from_the_others():
    def cohort(name, variant_id, alleles, count, status=0):
        site = {"variant_id": [variant_id], "chromosome": "1", "base_pair_location": 50}
        variants = pd.DataFrame(site | dict(zip(ALLELES, alleles, strict=True)))
        people = pd.DataFrame({"IID": [name], "status": status, "source": name})
        return Cohort.from_arrays(np.array([[count]]), people, variants)

    lead, flipped = cohort("a", "1:50:G:0", "0G", 0, status=1), cohort("b", "rs1", "CT", 1)
    merged = merge(lead, flipped, cohort("c", "rs1", "AG", 2))
    assert merged.variants.iloc[0].tolist()[:5] == ["rs1", "1", 50, "A", "G"]
    assert calls(merged).tolist() == [[0, 1, 2]]
    with pytest.raises(InputError, match=r"a .* and c .* share only 0"):
        merge(lead, flipped, cohort("c", "rs1", "TG", 2))


def test_two_builds(study):
    families, controls = groups(study)
    ours, theirs = part(study, families, "ours"), part(study, controls, "theirs")
    theirs.variants["base_pair_location"] += 1000
    merged = merge(ours, theirs)
    assert_recovers(merged, study)
    assert "two genome builds" in " ".join(merged.notes)
    theirs.variants["variant_id"] = "x" + theirs.variants["variant_id"]
    theirs.variants.loc[:2, "base_pair_location"] -= 1000
    with pytest.raises(InputError, match=r"share only 3, .* different genome builds"):
        merge(ours, theirs)
    assert (merge(ours, theirs, min_overlap=0).variants["missing_in"] == "").sum() == 3


def test_each_study_may_come_one_chromosome_at_a_time(study):
    halves = [slice(0, 100), slice(100, None)]
    cohorts = [
        part(study, people, f"{name}_chr{number}", variants=half)
        for number, half in enumerate(halves)
        for name, people in zip(["trios", "public"], groups(study), strict=True)
    ]
    merged = merge(*cohorts[::-1])
    assert_recovers(merged, study)
    assert {*merged.samples["source"]} == {"trios", "public"}
    assert merge(cohorts[0]) is cohorts[0]


def test_people_with_one_id_stay_apart_with_their_families(study):
    families, _ = groups(study)
    ours, again = part(study, families, "trios"), part(study, [0, 120, 150], "trios")
    merged = merge(again, ours)
    assert merged.samples["FID"].tolist()[:4] == ["trios_2:trio1"] * 3 + ["trio1"]
    assert merged.roles["role"].tolist()[:4] == ["proband", "parent", "parent", "proband"]
    table = pd.DataFrame({"FID": ["trio1"], "IID": "trio1_child", "age": 9})
    assert read_covariates(table, merged.samples).index.tolist() == [3]
    assert read_covariates(table, merged.samples[:3]).index.tolist() == [0]


@pytest.mark.realdata
def test_hapmap_and_thousand_genomes_agree_across_builds(data):
    merged = merge(read(data / "hapmap3_founders/hapmap3_founders"), read(data / "1kg_phase1/1kg_phase1"))
    shared = np.flatnonzero(merged.variants["missing_in"] == "")
    assert (len(shared), *merged.genotypes.shape) == (14_079, 14_389, 2_049)
    assert "two genome builds" in " ".join(merged.notes)
    ids = merged.samples["IID"]
    second = np.flatnonzero(ids.duplicated())
    first = pd.Index(ids[:957]).get_indexer(ids.iloc[second])
    one, two = (merged.genotypes.take_people(people).calls(shared) for people in (first, second))
    assert len(second) == 564
    # The two platforms differ at a few calls, but a wrong allele would agree better the other way round.
    assert ((one == two).sum(axis=1) > (one == 2 - two).sum(axis=1)).all()


def test_alleles_numbered_by_each_file_s_own_frequencies_are_refused(study):
    control = (study.roles["role"] == "control").to_numpy()

    def merged(effect, other):
        coded = replace(study, variants=study.variants.assign(effect_allele=effect, other_allele=other))
        return merge(part(coded, ~control, "trios"), part(coded, control, "controls"))

    with pytest.raises(InputError, match="recode 12"):
        merged("1", "2")
    assert len(merged(["1", "2"] * 110, ["2", "1"] * 110).variants) == 220
