"""Sites that a variant caller rejected in the FILTER column of a VCF or .pvar."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.oracles.genotype_files import vcf_records, write_vcf
from tests.qc.studies import lost_variants

VERDICTS = {"snp1": "PASS", "snp2": "LowQual", "snp3": "PASS;GENOTYPED", "snp4": "GENOTYPED_ONLY"}
VERDICTS |= {"snp5": "q10;s50", "snp6": "GENOTYPED"}
REJECTED = {"snp2": "failed FILTER", "snp5": "failed FILTER"}


def vcf_of(path, verdicts, *, controls=40, chromosomes=None):
    study = bm.simulate(trios=0, cases=0, controls=controls, variants=8, frequencies=(0.4, 0.6)).cohort
    if chromosomes:
        study = study.exclude_variants(~study.variants["chromosome"].isin(chromosomes), "")
    records = vcf_records(study.variants, study.genotypes.calls(np.arange(len(study.variants))))
    write_vcf(path, path.stem[0] + study.samples["IID"], records)
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    for row in rows[-len(records) :]:
        row[6] = verdicts.get(row[2], ".")
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


def test_failed_sites_leave_and_imputation_labels_are_no_failure(tmp_path):
    path = vcf_of(tmp_path / "a.vcf", VERDICTS)
    cohort = bm.read(path, status="control")
    assert "2 variants failed FILTER" in " ".join(cohort.notes)
    checked = bm.quality_control(cohort)
    assert lost_variants(checked) == REJECTED
    assert checked.variant_table["filter"].tolist() == ["", "LowQual", "", "", "q10;s50", "", "", ""]


@pytest.mark.peer("plink2")
def test_a_pvar_gives_the_same(tmp_path):
    command = ["plink2", "--threads", "1", "--memory", "640", "--make-pgen", "--out", tmp_path / "b", "--vcf"]
    subprocess.run([*command, vcf_of(tmp_path / "a.vcf", VERDICTS)], check=True, capture_output=True)
    assert lost_variants(bm.quality_control(bm.read(tmp_path / "b.pgen"))) == REJECTED


@pytest.mark.parametrize("controls", [30, 50])
def test_a_failure_counts_in_its_own_cohort(tmp_path, controls):
    one = bm.read(vcf_of(tmp_path / "a.vcf", {"snp2": "LowQual"}))
    two = bm.read(vcf_of(tmp_path / "b.vcf", {"snp5": "q10"}, controls=controls))
    clean = bm.read(vcf_of(tmp_path / "c.vcf", {}, controls=45))
    checked = bm.quality_control(bm.merge(one, two, clean))
    assert lost_variants(checked) == {}
    assert checked.variants["missing_in"].tolist() == ["", "a", "", "", "b", "", "", ""]
    assert checked.variants["reason"].iloc[1] == "failed FILTER in a"
    missing = checked.genotypes.calls([1, 4]) < 0
    assert (missing == [checked.samples["source"] == name for name in "ab"]).all()
    assert lost_variants(bm.quality_control(bm.merge(one, one))) == {"snp2": "failed FILTER"}


def test_only_some_chromosomes_have_failures(tmp_path):
    first = vcf_of(tmp_path / "a1.vcf", VERDICTS, chromosomes=["1", "2", "5"])
    second = vcf_of(tmp_path / "a2.vcf", {}, chromosomes=["7", "8"])
    for cohort in (bm.read(first, second), bm.merge(bm.read(first), bm.read(second))):
        assert lost_variants(bm.quality_control(cohort)) == REJECTED


def test_a_file_of_failures_names_the_cause(tmp_path):
    path = vcf_of(tmp_path / "a.vcf", {f"snp{number + 1}": "raw" for number in range(8)})
    with pytest.raises(bm.InputError, match=r"all 8 variants.*FILTER.*'raw'"):
        bm.quality_control(bm.read(path))


@pytest.mark.parametrize(("options", "excluded"), [([], REJECTED), (["--no-qc"], {})])
def test_the_study_folder_accounts_for_them(tmp_path, options, excluded):
    from bayesmclr.cli import main

    path = vcf_of(tmp_path / "a.vcf", VERDICTS)
    assert main(["qc", str(path), "--out", str(tmp_path / "study"), "--quiet", *options]) == 0
    table = pd.read_csv(tmp_path / "study/variants.tsv", sep="\t", index_col="variant_id")
    assert table.loc[table["status"] == "excluded", "reason"].to_dict() == excluded
    assert table["filter"].dropna().to_dict() == {"snp2": "LowQual", "snp5": "q10;s50"}
