import json
import shutil

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.io import write_bed
from bayesmclr.pipeline import stages
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.runtime.fingerprints import describe


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    cohort = bm.simulate(
        trios=60, cases=40, controls=200, variants=2500, fst=0.05, effects=[1.5], seed=1
    ).cohort
    write_bed(cohort, folder / "geno")
    return folder


@pytest.fixture
def geno(source, tmp_path):
    return shutil.copytree(source, tmp_path / "input") / "geno"


def redone(geno, out, until="screen", **options):
    """The titles of the stages that a run computed."""
    said = []
    bm.run(geno, out=out, until=until, say=said.append, **options)
    return [message.split()[0] for message in said if " s)" in message.split("\n")[0]]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


def test_a_study_holds_what_the_verbs_give_and_reopens_whole(geno, tmp_path):
    bm.run(geno, out=tmp_path / "study", until="screen")
    cohort = bm.quality_control(bm.read(geno))
    strata = bm.match(cohort, bm.eigenmap(cohort))
    study = bm.load(tmp_path / "study")
    pd.testing.assert_frame_equal(study.scan.table, bm.screen(cohort, strata).table)
    pd.testing.assert_frame_equal(bm.screen(study.cohort, study.strata).table, study.scan.table)
    assert study.strata.summary() == strata.summary()
    assert "lambda" in repr(study)


def test_the_files_have_the_documented_columns(geno, tmp_path):
    bm.run(geno, out=tmp_path, until="screen", seed=3)
    expected = {
        "samples.tsv": "FID IID role reason",
        "variants.tsv": "variant_id status reason",
        "eigenmap.tsv": "FID IID cluster EV1 EV2",
        "strata.tsv": "FID IID stratum",
        "screen.tsv": "variant_id chromosome base_pair_location effect_allele other_allele "
        "effect_allele_frequency beta standard_error z neg_log_10_p_value hit family_z batch_z",
    }
    for name, columns in expected.items():
        lines = [line.split("\t") for line in (tmp_path / name).read_text().splitlines()]
        assert lines[0][: len(columns.split())] == columns.split()
        assert all(len(line) == len(lines[0]) and all(line) for line in lines)
    samples, strata = (pd.read_csv(tmp_path / name, sep="\t") for name in ("samples.tsv", "strata.tsv"))
    assert len(samples) == 420
    assert {*samples.query("role in ['proband', 'case', 'control']")["IID"]} == {*strata["IID"]}
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["seed"]) == (2, 3)


def test_only_what_depends_on_a_change_is_redone(geno, tmp_path):
    out = tmp_path / "study"
    assert redone(geno, out) == ["Cohort", "Eigenmap", "Strata", "Screen"]
    assert redone(geno, out, threads=1, caliper="auto", method="mclr") == []
    assert redone(geno, out, genotype_model="dominant") == ["Screen"]
    assert redone(geno, out, "match", max_controls=1) == ["Strata"]
    assert not (out / "screen.tsv").exists()
    assert (pd.read_csv(out / "samples.tsv", sep="\t")["role"] == "control").sum() <= 100
    fam = geno.with_suffix(".fam")
    fam.write_text(fam.read_text().replace("case1\t", "renamed\t"))
    assert redone(geno, out, "qc") == ["Cohort"]
    assert {path.name for path in out.iterdir()} == {
        ".bayesmclr",
        "bayesmclr.log",
        "superseded",
        "manifest.json",
        "samples.tsv",
        "variants.tsv",
    }


def test_changed_covariates_redo_the_screen(geno, tmp_path):
    people = bm.read(geno).samples[["FID", "IID"]]
    for seed, expected in ((0, 4), (0, 0), (1, 1)):
        people.assign(age=np.random.default_rng(seed).normal(size=len(people))).to_csv(
            tmp_path / "covar.csv", index=False
        )
        assert len(redone(geno, tmp_path / "study", covar=tmp_path / "covar.csv")) == expected


def test_a_studys_own_files_can_be_its_inputs(geno, tmp_path):
    out = tmp_path / "study"
    z = bm.run(geno, out=out, until="screen").scan.table["z"]
    for option, name in (("eigenmap", "eigenmap.tsv"), ("strata", "strata.tsv")):
        before = (out / name).read_bytes()
        again = bm.run(geno, out=out, until="screen", **{option: out / name})
        assert (out / name).read_bytes() == before
        np.testing.assert_allclose(again.scan.table["z"], z, atol=1e-5)


def test_a_file_that_the_package_did_not_write_is_never_overwritten(geno, tmp_path):
    (tmp_path / "screen.tsv").write_text("mine")
    with pytest.raises(bm.InputError, match="did not write it"):
        bm.run(geno, out=tmp_path, until="screen")
    assert contents(tmp_path) == {"screen.tsv": b"mine"}


def test_an_edited_result_is_kept_aside_and_not_reused(geno, tmp_path):
    bm.run(geno, out=tmp_path, until="screen")
    before = contents(tmp_path)
    (tmp_path / "strata.tsv").write_text("my edits")
    assert redone(geno, tmp_path) == ["Strata"]
    assert contents(tmp_path) == before | {"strata.edited.tsv": b"my edits"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_run_stopped_while_writing_resumes_to_the_same_result(geno, tmp_path, monkeypatch, failure):
    bm.run(geno, out=tmp_path / "whole", until="screen")
    bm.run(geno, out=tmp_path / "stopped", until="screen", max_controls=1)
    before = contents(tmp_path / "stopped")

    def stop(*arguments):
        raise failure

    with monkeypatch.context() as patch, pytest.raises(failure):
        patch.setattr(stages, "write_fields", stop)
        bm.run(geno, out=tmp_path / "stopped", until="screen", fresh=True)
    assert contents(tmp_path / "stopped") == before
    assert redone(geno, tmp_path / "stopped", fresh=True) == ["Strata", "Screen"]
    assert contents(tmp_path / "stopped") == contents(tmp_path / "whole")


def test_a_second_run_on_one_folder_is_refused(geno, tmp_path):
    with StudyFolder(tmp_path).locked(), pytest.raises(bm.InputError, match="Another run"):
        bm.run(geno, out=tmp_path, until="qc")


def test_a_moved_study_opens_without_its_genotypes(geno, tmp_path):
    table = bm.run(geno, out=tmp_path / "study", until="screen").scan.table
    geno.with_suffix(".bed").unlink()
    study = bm.load((tmp_path / "study").rename(tmp_path / "moved"))
    pd.testing.assert_frame_equal(study.scan.table, table)
    assert len(study.cohort.samples) == 420
    with pytest.raises(bm.InputError, match="gone or changed"):
        bm.screen(study.cohort, study.strata)


def test_phenotypes_can_be_a_data_frame(geno, tmp_path):
    pheno = bm.read(geno).samples[["FID", "IID"]].assign(status="control")
    pheno.loc[100:149, "status"] = "case"
    bm.run(geno, out=tmp_path / "study", until="qc", qc=False, pheno=pheno)
    cohort = bm.load(tmp_path / "study").cohort
    assert cohort.samples["status"].sum() == 50
    assert cohort.genotypes.available


def test_a_later_format_and_a_misspelt_option_are_named(geno, tmp_path):
    with pytest.raises(bm.InputError, match="Did you mean 'caliper'"):
        bm.run(geno, out=tmp_path, calliper=1)
    (tmp_path / "manifest.json").write_text('{"format": "bayesmclr study", "format_version": 99}')
    with pytest.raises(bm.InputError, match="Upgrade"):
        bm.load(tmp_path)


def test_edits_that_served_as_an_input_survive_the_next_run(geno, tmp_path):
    redone(geno, tmp_path, "match", qc=False)
    strata = tmp_path / "strata.tsv"
    strata.write_text(edited := "".join(strata.read_text().splitlines(keepends=True)[:-5]))
    assert redone(geno, tmp_path, "match", qc=False, strata=strata) == ["Strata"]
    assert redone(geno, tmp_path, "match", qc=False, strata=strata) == []
    redone(geno, tmp_path, "match", strata=None)
    assert (tmp_path / "strata.edited.tsv").read_text() == edited


@pytest.mark.parametrize(
    ("option", "name"), [("onto", ""), ("covar", "eigenmap.tsv"), ("covar", "samples.tsv")]
)
def test_an_input_is_not_left_to_pass_for_a_new_result(geno, tmp_path, option, name):
    redone(geno, tmp_path, "eigenmap", qc=False)
    with pytest.raises(bm.InputError, match="is an input of this run"):
        redone(geno, tmp_path, qc=False, seed=1, **{option: tmp_path / name})


def test_a_damaged_result_is_named(geno, tmp_path):
    redone(geno, tmp_path, "qc", qc=False)
    (tmp_path / ".bayesmclr" / "qc.zip").write_text("")
    with pytest.raises(bm.InputError, match="has gone or changed"):
        bm.load(tmp_path).results()


@pytest.mark.parametrize(
    "options", [{"qc": False, "min_maf": 0.1}, {"strata": "s", "caliper": 1}, {"eigenmap": "e", "dims": 2}]
)
def test_options_of_a_stage_that_is_replaced_are_refused(geno, tmp_path, options):
    with pytest.raises(bm.InputError, match="has no effect with"):
        redone(geno, tmp_path, **options)


def test_an_option_that_no_stage_took_is_named_and_none_is_no_file(geno, tmp_path):
    said = []
    bm.run(
        geno, out=tmp_path, until="screen", say=said.append, qc=False, method="tdt", caliper=1, strata=None
    )
    assert said[-1].endswith("takes it: --caliper")


def test_every_part_of_an_object_given_from_python_decides_reuse():
    weights = pd.Series(np.ones(500))
    assert describe(weights) == describe(weights.copy()) != describe(weights.mask(weights.index == 250, 2))
    table = pd.DataFrame({"IID": ["a"]})
    assert describe(bm.Strata(table)) == describe(bm.Strata(table)) != describe(bm.Strata(table, table))


def test_a_map_with_no_axis_can_be_given_back(geno, tmp_path):
    first = bm.run(geno, out=tmp_path / "first", until="match", dims=0)
    again = bm.run(geno, out=tmp_path / "again", until="match", eigenmap=tmp_path / "first" / "eigenmap.tsv")
    pd.testing.assert_frame_equal(again.strata.table, first.strata.table)
