"""Files as other programs and people leave them."""

import pickle
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bayesmclr import InputError, simulate
from bayesmclr.io import read, read_cohorts, with_phenotypes, write_bed
from bayesmclr.parallel import map_blocks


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
