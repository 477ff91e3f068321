"""A study folder remembers its inputs and options, and loses no result."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.io import write_bed
from bayesmclr.pipeline import narrowing, steps
from bayesmclr.pipeline.memory import Request
from bayesmclr.runtime import fingerprints

COHORT = bm.simulate(trios=40, cases=40, controls=120, variants=2200, fst=0.05, effects=[2.0], seed=1).cohort
PEOPLE = COHORT.samples[["FID", "IID"]]
AGES = PEOPLE.assign(age=np.random.default_rng(0).normal(size=len(PEOPLE)))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_bed(COHORT, folder / "geno")
    AGES.to_csv(folder / "ages.csv", index=False)
    AGES.assign(age=AGES["age"] ** 2).to_csv(folder / "other.csv", index=False)
    options = {"covar": folder / "ages.csv", "min_maf": 0.15, "max_controls": 3}
    bm.run(folder / "geno", out=folder / "study", until="screen", **options)
    return folder


@pytest.fixture
def here(project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "project"))
    return tmp_path / "project"


@pytest.fixture
def type_in(here, capsys):
    def typed(line, code=0):
        found = main([*line.split(), *([] if "--out" in line else ["--out", "study"])])
        said = capsys.readouterr()
        assert found == code, said.err
        return said.out + said.err

    return typed


def redone(said):
    return [line.split()[0] for line in said.splitlines() if line.endswith(" s)")]


def remembered():
    return bm.load("study").manifest["remembered"]["options"]


def test_later_commands_keep_the_options_and_the_report(type_in, here):
    type_in("report --title Ours")
    assert redone(type_in("finemap --no-joint-effects --threads 1")) == ["Fine-mapping"]
    assert redone(type_in("finemap geno")) == []
    assert remembered().keys() == {"covar", "min_maf", "max_controls", "title", "joint_effects"}
    assert "Ours" in (page := (here / "study/report.html").read_text())
    assert "redible set" in page
    for command in ("qc", "kinship", "compare --methods mclr,armitage"):
        assert "Cohort" not in redone(type_in(command))
    assert {"screen", "finemap", "report"} <= bm.load("study").folder.stages.keys()


def test_a_change_is_explained_and_old_results_are_set_aside(type_in, here):
    (screen := here / "study/screen.tsv").chmod(0o600)
    before = screen.read_bytes()
    said = type_in("screen --max-controls 1")
    assert redone(said) == ["Strata", "Screen"]
    assert said.index("--max-controls 3 is now --max-controls 1") < said.index("Strata (")
    [shelf] = (here / "study/superseded").iterdir()
    assert (shelf / "screen.tsv").read_bytes() == before != screen.read_bytes()
    assert os.name != "posix" or (shelf / "screen.tsv").stat().st_mode & 0o777 == 0o600
    assert json.loads((shelf / "options.json").read_text())["stages"]["match"]["options"]["max_controls"] == 3
    shutil.copy("other.csv", "ages.csv")
    assert "because ages.csv has changed." in type_in("screen")
    assert "because --min-maf 0.15 is now --min-maf 0.2." in type_in("qc --min-maf 0.2")


def test_options_are_taken_back_singly_or_all_at_once(type_in):
    type_in("screen --covar none --no-batch-check --caliper none")
    assert remembered() == {"min_maf": 0.15, "max_controls": 3, "batch_check": False, "caliper": None}
    type_in("screen --batch-check --caliper default")
    assert remembered() == {"min_maf": 0.15, "max_controls": 3}
    type_in("qc --fresh")
    assert remembered() == {}


def test_an_option_that_no_longer_applies_waits(type_in, here):
    before = (here / "study/screen.tsv").read_bytes()
    assert "not used with these options: --covar" in type_in("screen --method combined")
    shutil.copy("study/strata.tsv", "mine.tsv")
    for change in ("--method mclr --design pair", "--strata mine.tsv", "--no-qc"):
        type_in(f"screen {change}")
    assert "Add --strata none" in type_in("screen --caliper 1", 2)
    type_in("screen --qc --strata none --design full")
    assert (here / "study/screen.tsv").read_bytes() == before


def test_a_conflict_with_the_screen_is_refused_and_changes_nothing(type_in, here):
    before = remembered()
    for command in ("posterior --covar other.csv", "finemap --covar none"):
        said = type_in(f"{command} --quiet", 2)
        assert "ages.csv" in said
        assert "bayesmclr screen --out study --covar" in said
    type_in("screen --condition absent --quiet", 2)
    assert remembered() == before
    log = (here / "study/bayesmclr.log").read_text()
    assert "bayesmclr screen --condition absent" in log
    assert "'absent' is not among" in log
    assert "Strata: unchanged" in log
    said = type_in("finemap --no-batch-check --no-joint-effects")
    assert redone(said) == ["Screen", "Fine-mapping"]
    assert "--batch-check is now --no-batch-check" in said


def test_moving_redoes_nothing(type_in, here, project, tmp_path, monkeypatch):
    assert redone(type_in("screen")) == []
    assert remembered()["covar"] == str(here.resolve() / "ages.csv")
    monkeypatch.chdir(tmp_path)
    moved = here.rename(tmp_path / "moved")
    assert bm.load("moved/study").cohort.genotypes.available
    assert redone(type_in("screen --out moved/study")) == []
    (moved / "study").rename("study")
    write_bed(bm.simulate(trios=3, cases=0, controls=0, variants=5).cohort, "geno")  # Not the study's.
    assert redone(type_in("screen")) == []
    moved.rename("elsewhere")
    assert "give GENO again" in type_in("screen", 2)
    assert redone(type_in("screen elsewhere/geno --covar elsewhere/ages.csv")) == []


def test_large_files_and_their_conversions_survive_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "_HASHED_UP_TO", 300)
    (first := tmp_path / "first").mkdir()
    (first / "geno.ped").write_text("".join(f"f p{n} 0 0 1 1 A G\n" for n in range(40)))
    (first / "geno.map").write_text("1 x 0 5\n")
    bm.run(first / "geno.ped", out=first / "study", until="qc", qc=False)
    second = shutil.copytree(first, tmp_path / "second", copy_function=shutil.copy)
    os.utime(second / "geno.ped", (1, 1))
    conversions = [*second.glob("study/.bayesmclr/genotypes/*")]
    for _ in range(2):
        fingerprints.ORIGINALS.clear()
        said = []
        study = bm.run(out=second / "study", until="qc", say=said.append)
        assert "Cohort: unchanged, reused" in said
        assert study.cohort.genotypes.available
        shutil.rmtree(first, ignore_errors=True)
    assert [*second.glob("study/.bayesmclr/genotypes/*")] == conversions


def test_what_python_gave_is_remembered(type_in):
    sites = AGES.assign(site=pd.Categorical(np.arange(len(AGES)) % 3))
    study = bm.run(out="study", until="screen", covar=sites, remove=["case1"], exclude=["snp7"])
    direct = bm.screen(study.cohort, study.strata, covar=sites)
    pd.testing.assert_frame_equal(study.scan.table, direct.table)
    assert redone(type_in("screen --p-values normal")) == ["Screen"]
    np.testing.assert_allclose(bm.load("study").scan.table["beta"], direct.table["beta"])
    assert "case1\texcluded\tin --remove" in (study.path / "samples.tsv").read_text()
    bm.run(out="study", until="screen", method="lmm", grm=bm.kinship(COHORT))
    assert redone(type_in("screen")) == []


@pytest.mark.parametrize("method", ["mclr", "lmm", "gc"])
def test_a_narrow_subset_changes_no_test(type_in, here, method):
    type_in(f"screen --method {method} --min-maf default")
    whole = bm.load("study").scan.table.set_index("variant_id")
    (here / "genes.txt").write_text("\n".join(whole.index[::50]))
    for options, reason in (("--chr 6,11", "not on --chr"), ("--chr none --extract genes.txt", "not in --e")):
        said = type_in(f"screen {options}")
        assert redone(said) == ["Screen"]
        assert "ancestry and kinship still use all" in said
        study = bm.load("study")
        part = study.scan.table.set_index("variant_id")
        assert 0 < len(part) == len(study.cohort.variants) < len(whole) / 5
        np.testing.assert_allclose(part["z"], whole.loc[part.index, "z"], atol=1e-4)
        variants = pd.read_csv("study/variants.tsv", sep="\t")
        assert variants["reason"].str.startswith(reason).sum() == len(whole) - len(part)
    type_in("report")
    type_in("export --format plink2")
    assert (here / "study/export/plink2.kin0").exists()
    restored = narrowing.scan_of(narrowing.padded(study.scan, study.result("qc")), study.cohort)
    pd.testing.assert_frame_equal(restored.table, study.scan.table, check_dtype=False)


@pytest.mark.parametrize("method", ["mclr", "pc"])
def test_a_narrow_subset_can_condition_on_a_variant_outside_it(type_in, method):
    study = bm.load("study")
    lead = study.scan.loci.iloc[0]
    other = study.cohort.variants.query("chromosome != @lead.chromosome")["variant_id"].iloc[0]
    type_in(f"screen --method {method} --condition {other}")
    whole = bm.load("study").scan.table.set_index("variant_id")
    assert "Check its spelling" in type_in(f"screen --chr {lead.chromosome} --condition typo", 2)
    assert "screen" in bm.load("study").folder.stages

    type_in(f"finemap --chr {lead.chromosome} --no-joint-effects")
    study = bm.load("study")
    part = study.scan.table.set_index("variant_id")
    assert {*part.index} == {other, *whole.index[whole["chromosome"] == lead.chromosome]}
    np.testing.assert_allclose(part["z"], whole.loc[part.index, "z"], atol=1e-4)
    assert study.finemap.settings.condition == (other,)
    assert redone(type_in("screen")) == []
    type_in("screen --condition none")
    assert other not in {*bm.load("study").scan.table["variant_id"]}


def test_the_same_names_in_another_form_are_no_conflict(type_in):
    first, second = bm.load("study").scan.table["variant_id"][:2]
    bm.run(out="study", until="screen", condition=first, covar_name="age,sex")
    type_in(f"finemap --condition {first} --covar-name sex,age --no-joint-effects")
    assert "cannot use" in type_in(f"finemap --condition {second}", 2)
    assert "compare" in bm.run(out="study", until="compare", methods="mclr").folder.stages


def test_a_first_table_of_covariates_is_not_silently_unused(type_in):
    type_in("screen --covar none --covar-name sex")
    assert "No column of --covar would be used" in type_in("screen --covar ages.csv", 2)
    assert "Covariate age" in type_in("screen --covar ages.csv --covar-name none")


def test_a_list_that_leaves_no_affected_person_is_blamed(here):
    controls = (name for name in PEOPLE["IID"] if name.startswith("control"))
    with pytest.raises(bm.InputError, match=r"of 120 people.*Check --keep"):
        bm.run(out="study", until="screen", keep=controls)


def test_a_finished_screen_is_remembered_though_a_later_stage_fails(type_in):
    type_in("run geno --covar ages.csv --min-maf 0.2 --variants typo --out new", 2)
    assert redone(type_in("finemap --no-joint-effects --out new")) == ["Fine-mapping"]
    assert bm.load("new").finemap.settings.covariate_names == ("age",)
    type_in("finemap --covar-name age --region 99:1-2 --joint-effects --max-signals 2 --out new", 2)
    options = bm.load("new").manifest["remembered"]["options"]
    assert {"covar", "min_maf", "covar_name"} <= options.keys()
    assert not options.keys() & {"variants", "region", "max_signals"}


def test_a_region_mapped_before_the_screen_stays_only_if_it_asked_the_same(type_in, here):
    type_in("finemap geno --covar ages.csv --region 1:1-30M --no-joint-effects --out same")
    type_in("report --out same")
    shutil.copytree("same", "other")
    type_in("screen --out same")
    assert {"finemap", "report"} <= bm.load("same").folder.stages.keys()
    type_in("screen --genotype-model dominant --out other")
    assert bm.load("other").folder.stages.keys() & {"finemap", "report"} == {"report"}
    assert any((here / "other/superseded").glob("*/finemap.tsv"))


def test_a_result_given_as_a_list_is_refused_before_anything_is_redone(type_in, here):
    assert "Give a copy" in type_in("screen --keep study/strata.tsv", 2)
    assert not (here / "study/superseded").exists()


def test_a_table_that_the_screen_did_not_use_is_no_conflict(type_in):
    type_in("screen --covar none")
    type_in("match --covar ages.csv")
    assert redone(type_in("finemap --covar none --no-joint-effects")) == ["Fine-mapping"]


def test_a_genome_wide_list_applies_everywhere(type_in, here):
    (here / "most.txt").write_text("\n".join(COHORT.variants["variant_id"].drop(range(0, 2200, 4))))
    assert redone(type_in("match --extract most.txt")) == ["Cohort", "Eigenmap", "Strata"]
    (here / "most.txt").unlink()
    assert bm.load("study").cohort.genotypes.available


def test_a_run_fine_maps_its_best_loci(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "MOST_LOCI", 1)
    monkeypatch.setattr(
        steps.Steps, "posterior", lambda self: "posterior"
    )  # It is slow, and not in question.
    cohort = bm.simulate(trios=300, cases=0, controls=0, variants=100, effects=[1.2, 1.2]).cohort
    write_bed(cohort, tmp_path / "geno")
    said, out = [], tmp_path / "study"
    study = bm.run(tmp_path / "geno", out=out, qc=False, joint_effects=False, say=said.append)
    assert study.finemap.sets["variants"].tolist() == [study.scan.loci["variant_id"].iloc[0]]
    assert any("the best 1 of 2 loci" in message for message in said)
    assert len(bm.run(out=out, until="finemap").finemap.sets) == 2
    assert len(bm.run(out=out).finemap.sets) == 2


def test_types_with_their_own_phenotype_start_afresh(type_in):
    alleles = np.random.default_rng(0).choice(["01:01", "03:01", "04:01"], (2, len(PEOPLE)))
    types = PEOPLE.assign(ill=COHORT.samples["status"], DRB1_1=alleles[0], DRB1_2=alleles[1])
    types.to_csv("types.csv", index=False)
    assert "analysed alone" in type_in("finemap --hla types.csv --pheno-name ill --no-joint-effects")
    assert remembered().keys() == {"hla", "pheno_name", "joint_effects"}
    assert redone(type_in("finemap")) == []


def test_a_model_and_a_method_displace_each_other(here):
    folder = bm.load("study").folder
    for first, then in [
        ({"method": "tdt"}, {"model": "polygenic"}),
        ({"model": "polygenic"}, {"method": "tdt"}),
        ({"model": "fixed"}, {"method": "lmm"}),
    ]:
        Request.of(folder, "report", ["geno"], first, fresh=True).remember(folder)
        assert Request.of(folder, "report", [], then).options == then
