"""Who counts as analysed, and how many is too many."""

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.io import write_bed
from bayesmclr.report.results import Results


@pytest.mark.parametrize("method", ["mclr", "pc", "lmm"])
def test_people_who_lack_a_covariate_are_not_counted_as_analysed(method, tmp_path):
    cohort = bm.simulate(trios=0, cases=60, controls=140, variants=1500, fst=0.05).cohort
    write_bed(cohort, tmp_path / "geno")
    covar = cohort.samples[["FID", "IID"]].assign(age=np.random.default_rng(0).normal(size=200))
    covar[10:].to_csv(tmp_path / "covar.csv", index=False)
    options = {"method": method, "covar": tmp_path / "covar.csv", "qc": False}
    bm.run(tmp_path / "geno", out=tmp_path / "study", until="screen", **options)
    samples = pd.read_csv(tmp_path / "study/samples.tsv", sep="\t")
    assert set(samples["role"][:10]) == {"excluded"}
    assert set(np.flatnonzero(samples["reason"] == "lacks a covariate")) <= set(range(10))
    study = bm.load(tmp_path / "study")
    roles = Results.of(study.results()).roles
    assert roles == samples["role"].value_counts().drop("excluded").to_dict()
    assert 45 <= roles["case"] <= 50


@pytest.mark.parametrize("options", [{"until": "kinship"}, {"until": "screen", "method": "lmm"}])
def test_too_many_people_for_a_whole_kinship_are_refused_before_qc(options, tmp_path):
    write_bed(bm.simulate(trios=0, cases=1000, controls=40_000, variants=4).cohort, tmp_path / "geno")
    with pytest.raises(bm.InputError, match=r"there are 41,000.*--kinship-rank"):
        bm.run(tmp_path / "geno", out=tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


def test_samples_are_rewritten_after_a_stored_screen_has_gone_and_old_phenotypes_go(tmp_path):
    cohort = bm.simulate(trios=30, cases=0, controls=0, variants=50).cohort
    write_bed(cohort, tmp_path / "geno")
    out, pheno = tmp_path / "study", cohort.samples[["FID", "IID", "status"]]
    for rows in (pheno[::-1], pheno):
        bm.run(tmp_path / "geno", out=out, until="screen", pheno=rows)
    assert len([*out.glob(".bayesmclr/given-*")]) == 1
    for name in (".bayesmclr/screen.zip", "samples.tsv"):
        (out / name).unlink()
    bm.run(tmp_path / "geno", out=out, until="qc", pheno=pheno)
    assert len(pd.read_csv(out / "samples.tsv", sep="\t")) == 90
