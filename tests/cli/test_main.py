import inspect
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.cli import main
from bayesmclr.cli.parser import build_parser
from bayesmclr.io import write_bed
from bayesmclr.pipeline.defaults import default_of
from bayesmclr.pipeline.options import OPTIONS
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.simulation import simulate_population, with_phenotype


def command(*arguments):
    return main([str(argument) for argument in arguments])


def test_the_demo_finds_its_effects_and_reaches_a_report(tmp_path, capsys):
    assert command("demo", "--out", tmp_path) == 0
    said = capsys.readouterr()
    assert "Found 5 of the 5 simulated effects. Caught 5 of the 5 artefacts. False loci: 0." in said.out
    assert "solver: networkx" in said.out and "credible sets: 5" in said.out
    assert not said.err
    assert "snp2001" in (tmp_path / "report.html").read_text()
    columns = "variant_id effect_allele beta_mean beta_sd beta_lower beta_upper r_hat ess_bulk"
    assert (tmp_path / "posterior.tsv").read_text().split()[:8] == columns.split()
    assert "beta" in bm.load(tmp_path).posterior.idata.posterior


@pytest.mark.realdata
def test_real_trios_run_to_a_report(data, tmp_path):
    assert command("run", data / "crohn_5q31" / "crohn_5q31", "--no-qc", "--out", tmp_path) == 0
    screen = pd.read_csv(tmp_path / "screen.tsv", sep="\t", index_col="variant_id")
    assert screen["z"].abs().idxmax() == "IGR2063b_1"
    assert screen.loc["IGR2063b_1", "z"] ** 2 == pytest.approx(20.16, abs=0.005)
    (tmp_path / "report.html").unlink()
    assert command("report", "--out", tmp_path) == 0
    assert "IGR2063b_1" in (tmp_path / "report.html").read_text()


def with_status(value):
    def spoil(prefix, cohort):
        write_bed(replace(cohort, samples=cohort.samples.assign(status=value)), prefix)

    return spoil


def truncated(prefix, cohort):
    bed = prefix.with_suffix(".bed")
    bed.write_bytes(bed.read_bytes()[:-5])


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda prefix, cohort: prefix.with_suffix(".bed").unlink(), [], "no such file"),
        (lambda prefix, cohort: prefix.with_suffix(".bim").unlink(), [], "geno.bim is missing"),
        (truncated, [], "bytes"),
        (with_status(0), [], "No affected person"),
        (with_status(1), [], "Nobody to compare with"),
        (None, ["--strata", "absent.tsv"], "absent.tsv: no such file"),
        (None, ["--caliper", "wide"], "--caliper"),
        (None, ["--method", "magic"], "Choose from"),
        (None, ["--threads", "0"], "1 or more"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, capsys, spoil, options, cause):
    cohort = bm.simulate(trios=0, cases=10, controls=10, variants=20).cohort
    write_bed(cohort, tmp_path / "geno")
    if spoil:
        spoil(tmp_path / "geno", cohort)
    assert command("run", tmp_path / "geno", "--out", tmp_path / "study", *options) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert message.count("\n") == 1
    assert not (tmp_path / "study").exists()


def test_every_option_reaches_a_keyword_of_its_stage():
    handled_by_the_pipeline = {"qc", "pool_size", "eigenmap", "strata"}
    for option in OPTIONS:
        for stage in {*option.stages.split()} & STAGES.keys():
            keywords = inspect.signature(STAGES[stage].verb).parameters
            assert option.name in {*keywords, *handled_by_the_pipeline}, (
                option.name,
                stage,
            )


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from bayesmclr.cli.parser import build_parser; build_parser()", ["numpy"]),
        (
            "import bayesmclr as bm; [getattr(bm, name) for name in bm.__all__]",
            ["pymc", "arviz", "matplotlib"],
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "bayesmclr" in loaded
    assert not {*absent} & {*loaded}


def test_kinship_comparisons_and_exports_land_in_the_folder_and_go_when_stale(tmp_path):
    geno, out = tmp_path / "geno", tmp_path / "study"
    write_bed(bm.simulate(trios=0, cases=60, controls=90, variants=1500, effects=[2.0]).cohort, geno)
    assert command("kinship", geno, "--no-qc", "--out", out) == 0
    assert (out / "kinship.grm.bin").stat().st_size == 4 * 150 * 151 // 2
    assert command("compare", geno, "--no-qc", "--out", out, "--methods", "mclr,armitage") == 0
    assert bm.load(out).result("compare").methods == ["mclr", "armitage"]
    assert command("screen", geno, "--no-qc", "--out", out, "--method", "lmm", "--grm", out / "kinship") == 0
    assert command("export", "--out", out, "--format", "locuszoom") == 0
    assert len(exported := list((out / "export").iterdir())) == 1
    assert command("screen", "--method", "mclr", "--out", out) == 0
    assert len([*out.glob(f"superseded/*/export/{exported[0].name}")]) == 1
    assert not exported[0].exists()


@pytest.mark.parametrize(
    ("name", "flag"), [("screen", "--kinship-rank"), ("run", "--kinship-estimator"), ("compare", "--grm")]
)
def test_a_command_takes_the_options_that_its_stage_shares_with_another(name, flag):
    assert flag[2:].replace("-", "_") in build_parser().parse_args(
        [name, "geno", "--out", "study", flag, "5"]
    )


def test_a_quantitative_trait_runs_to_a_report_with_no_relative_risk(tmp_path):
    population = simulate_population(sibships=40, variants=1500)
    write_bed(with_phenotype(population, heritability=0.3, effects=[1.5]).cohort, tmp_path / "geno")
    assert command("run", tmp_path / "geno", "--model", "polygenic", "--out", tmp_path / "study") == 0
    study, page = bm.load(tmp_path / "study"), (tmp_path / "study" / "report.html").read_text()
    assert (study.scan.method, len(study.cohort.samples)) == ("lmm", 160)
    assert "heritability_mean" in study.posterior.table
    assert "changes the trait by" in page
    assert "elative risk" not in page


def test_help_shows_the_defaults_of_the_verbs(capsys):
    with pytest.raises(SystemExit):
        command("run", "--help")
    said = " ".join(capsys.readouterr().out.split())
    assert f"least minor allele frequency (default {bm.quality_control.__kwdefaults__['min_maf']})" in said
    for option in OPTIONS:
        defaults = STAGES[option.home].verb.__kwdefaults__ if option.home in STAGES else {}
        if isinstance(defaults.get(option.name), str | int | float):
            assert default_of(option) == defaults[option.name], option.name
