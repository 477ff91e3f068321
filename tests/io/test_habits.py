"""Files as other programs and people leave them."""

import pickle
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesmclr import Cohort, InputError, simulate
from bayesmclr.io import read, read_cohorts, read_coordinates, with_phenotypes, write_bed
from bayesmclr.runtime.parallel import map_blocks


@pytest.fixture(scope="module")
def study():
    return simulate(trios=4, cases=2, controls=5, variants=44, missing_rate=0.05, seed=1).cohort


def written(study, prefix, **columns):
    write_bed(replace(study, samples=study.samples.assign(**columns)), prefix)
    return prefix


def test_parents_with_an_fid_of_their_own_are_no_controls(study, tmp_path):
    doubled = study.samples.assign(FID=study.samples["IID"])
    linked = read(written(study, tmp_path / "a", FID=doubled["FID"]))
    bare = written(study, tmp_path / "b", FID=doubled["FID"], father="", mother="")
    for cohort in (linked, read(bare, pheno=tmp_path / "a.fam")):
        assert cohort.roles["role"].tolist() == study.roles["role"].tolist()
        assert "12 parents and children" in cohort.notes[-1]
    assert with_phenotypes(linked, doubled[["FID", "IID", "status"]]).samples["status"].notna().all()


def test_sex_coded_zero_and_one_overrules_nothing(study):
    table = study.samples[["IID", "status"]].assign(sex=study.samples["sex"] - 1)
    cohort = with_phenotypes(study, table)
    assert cohort.samples["sex"].equals(study.samples["sex"])
    assert "sex not used" in cohort.notes[-1]


@pytest.mark.parametrize("mark", "|,;")
@pytest.mark.parametrize("separator", " \t")
def test_ids_in_a_fam_may_hold_other_tables_separators(study, tmp_path, mark, separator):
    ids = f"plate1{mark}" + study.samples["IID"]
    fam = written(study, tmp_path / "a", FID=ids, IID=ids, father="", mother="").with_suffix(".fam")
    fam.write_text(fam.read_text().replace("\t", separator))
    assert read(fam).samples["IID"].equals(ids)


def test_a_shell_s_list_of_chromosomes_is_one_cohort(study, tmp_path):
    """Only the file of chromosome 29 shows that 23 is no X."""
    for number in (23, 29):
        variants = study.variants.assign(chromosome=str(number), variant_id=".")
        write_bed(replace(study, variants=variants), tmp_path / f"cow.chr{number}")
    (cohort,) = read_cohorts(*sorted(tmp_path.glob("*.bed")))
    assert cohort.variants["chromosome"].unique().tolist() == ["23", "29"]
    assert len(read_cohorts(tmp_path / "cow.chr23", tmp_path / "cow.chr23")) == 2


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_text_that_is_not_utf8_is_refused_with_the_remedy(study, tmp_path, encoding):
    (tmp_path / "a.csv").write_text("IID,status,site\ncase1,case,Malm\u00f6\n", encoding)
    with pytest.raises(InputError, match=r"a\.csv is not UTF-8 text\. Save it as UTF-8"):
        with_phenotypes(study, tmp_path / "a.csv")


@pytest.mark.peer("plink2")
def test_a_pgen_of_hard_calls_is_read_in_place(study, tmp_path):
    prefix = written(study, tmp_path / "a")
    command = ["plink2", "--memory", "640", "--bfile", prefix, "--make-pgen", "--out", prefix]
    subprocess.run(command, check=True, capture_output=True)
    genotypes = read(f"{prefix}.pgen", cache=tmp_path / "cache").genotypes
    assert not (tmp_path / "cache").exists()
    blocks = list(np.random.default_rng(0).integers(0, 44, (50, 9)))
    for view in (genotypes, pickle.loads(pickle.dumps(genotypes))):
        for block, calls in zip(blocks, map_blocks(view.calls, blocks, threads=4), strict=True):
            assert_array_equal(calls, study.genotypes.calls(block))

    people = pd.read_csv(f"{prefix}.psam", sep="\t").rename(columns={"PHENO1": "batch"})
    people.to_csv(f"{prefix}.psam", sep="\t", index=False)
    assert "'batch' was taken as the phenotype" in read(f"{prefix}.pgen").notes[-1]

    (tmp_path / "a.pgen").write_bytes((tmp_path / "a.pgen").read_bytes()[:-3])
    with pytest.raises(InputError, match="truncated"):
        read(f"{prefix}.pgen")


def pedigree_table(study, *headings):
    table = study.samples[["IID", "father", "mother", "sex", "status"]].replace("", "0")
    return table.rename(columns=dict(zip(["father", "mother"], headings, strict=True)))


@pytest.fixture(scope="module")
def bare(study):
    """As from a VCF."""
    return replace(study, samples=study.samples.assign(FID=study.samples["IID"], father="", mother=""))


@pytest.mark.parametrize(
    "headings",
    ["faid,moid", "FATID,MATID", "sire,dam", "dad,mum", "Father's ID,Mother's ID", "ID_father,ID_mother"],
)
def test_parents_under_their_many_names(study, bare, headings):
    cohort = with_phenotypes(bare, pedigree_table(study, *headings.split(",")))
    assert cohort.roles["role"].equals(study.roles["role"])


def test_parents_under_unknown_names_are_not_passed_over(study, bare):
    with pytest.raises(InputError, match="'Vater' and 'Mutter' hold other people's IDs, in 4 rows"):
        with_phenotypes(bare, pedigree_table(study, "Vater", "Mutter"))


def test_counts_that_equal_numeric_ids_are_no_parents():
    people = pd.DataFrame({"IID": np.arange(1, 41), "status": np.arange(40) % 2})
    counts = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (40, 6))).add_prefix("count")
    cohort = with_phenotypes(Cohort.from_arrays(np.zeros((1, 40)), people[["IID"]]), people.join(counts))
    assert cohort.samples["status"].sum() == 20


def test_parents_that_pandas_wrote_as_floats(tmp_path):
    table = pd.DataFrame({"IID": [1, 2, 3], "father": [None, None, 1], "mother": [None, 0, 2]})
    table.assign(status=[0, 0, 1]).to_csv(tmp_path / "a.csv")
    cohort = with_phenotypes(Cohort.from_arrays(np.zeros((1, 3)), table[["IID"]]), tmp_path / "a.csv")
    assert cohort.roles["role"].tolist() == ["parent", "parent", "proband"]


def test_a_ped_with_a_header_has_plink_s_coding(study, bare, tmp_path):
    table = pedigree_table(study, "paternal_id", "maternal_id").assign(status=[0, *[2] * 5, *[1] * 13])
    table.to_csv(tmp_path / "a.ped", sep="\t", index=False)
    assert "5 affected, 13 unaffected, 1 of unknown" in with_phenotypes(bare, tmp_path / "a.ped").notes[-1]


def test_a_trait_replaces_the_status_in_the_fam(study):
    cohort = with_phenotypes(study, study.samples[["IID"]].assign(bmi=[-999, *np.linspace(20, 30, 18)]))
    assert cohort.samples[["status", "trait"]].count().tolist() == [0, 18]


@pytest.mark.parametrize("code", [-1, 9])
def test_a_status_with_its_own_missing_code_is_no_trait(study, code):
    with pytest.raises(InputError, match=f"'{code}' under 'T1D' does not fit"):
        with_phenotypes(study, study.samples[["IID"]].assign(T1D=np.resize([0, 1, code], 19)))


def test_a_column_that_names_cases_is_the_phenotype(study):
    table = study.samples[["IID"]].assign(age=range(19), group=np.resize(["Patient", "Control"], 19))
    assert with_phenotypes(study, table).samples["status"].sum() == 10


def test_ids_that_nearly_match_are_noted(study):
    table = study.samples[["FID", "IID", "status"]]
    cohort = with_phenotypes(study, table.assign(FID=table["FID"].replace("trio1", "other")))
    assert "the IID of 3 more under another FID" in cohort.notes[-1]
    table = pedigree_table(study, "father", "mother").assign(father="absent", mother="0")
    assert "none of the listed parents is genotyped" in with_phenotypes(study, table).notes[-1]


def test_a_table_made_from_a_vcf_names_people_fid_iid(study):
    table = pd.DataFrame({"#IID": study.samples["FID"] + "_" + study.samples["IID"], "PC1": range(19)})
    assert read_coordinates(table[::-1], study.samples)["EV1"].tolist() == [*range(19)]
