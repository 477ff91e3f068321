import hashlib
import json
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.io import write_bed
from tests.report.pages import HOSTILE


def run(*command, cwd=None):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def kinship(study):
    return bm.kinship(study.cohort)


@pytest.fixture(scope="module")
def folder(study, kinship, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    written = bm.export(folder, *study.all, kinship, build="GRCh38")
    assert sorted(written.table["path"]) == sorted(map(str, folder.iterdir()))
    return folder


@pytest.fixture(scope="module")
def awkward(study):
    """A screen, out of order, whose first rows are each a trouble to summary statistics."""
    table = study.scan.table.copy()
    table.loc[:5, "chromosome"] = ["MT", "XY", "X", "Y", "0", "scaffold"]
    table.loc[:2, "variant_id"] = ["rs12", "=cmd()", "rs1;rs2"]
    table.loc[6, "effect_allele"], table.loc[7, "beta"] = "<DEL>", np.nan
    table.loc[8:9, "neg_log_10_p_value"] = [0.0, 450.0]
    return replace(study.scan, table=table)


def test_gwas_ssf_holds_what_it_can_and_accounts_for_the_rest(awkward, tmp_path):
    written = bm.export(tmp_path / "t.tsv", awkward, format="GWAS-SSF")
    table = pd.read_csv(tmp_path / "t.tsv", sep="\t", keep_default_na=False)
    assert " ".join(table.columns[:8]) == (
        "chromosome base_pair_location effect_allele other_allele beta standard_error "
        "effect_allele_frequency neg_log_10_p_value"
    )
    assert table[["chromosome", "rsid", "marker_name"]].tail(4).to_numpy().tolist() == [
        [23, "#NA", "'=cmd()"], [23, "#NA", "rs1;rs2"], [24, "#NA", "snp4"], [25, "rs12", "rs12"]
    ]  # fmt: skip
    assert table.set_index(["chromosome", "base_pair_location"]).index.is_monotonic_increasing
    assert table["beta"][:-4].to_numpy() == pytest.approx(awkward.table["beta"][8:].to_numpy())
    assert [note.split()[1] for note in written.notes] == ["1", "2", "1", "The"]
    lines = (tmp_path / "t.tsv-meta.yaml").read_text().splitlines()[1:]
    metadata = {key: json.loads(value) for key, value in (line.split(": ", 1) for line in lines)}
    assert metadata["data_file_md5sum"] == hashlib.md5((tmp_path / "t.tsv").read_bytes()).hexdigest()
    assert (metadata["data_file_name"], metadata["genome_assembly"]) == ("t.tsv", "NR")


@pytest.mark.peer("gwas-ssf")
def test_the_catalogs_validator_accepts_it(awkward, tmp_path):
    bm.export(tmp_path, awkward, format="gwas-ssf", build="GRCh37")
    assert "Data table is valid" in run("gwas-ssf", "validate", "--min-rows", 2000, tmp_path / "gwas-ssf.tsv")


def test_locuszoom_gives_the_effect_of_alt(awkward, tmp_path):
    bm.export(tmp_path, awkward, format="locuszoom")
    table = pd.read_csv(tmp_path / "locuszoom.tsv", sep="\t", dtype={"chrom": str})
    assert " ".join(table) == "chrom pos ref alt neg_log_pvalue beta stderr_beta alt_allele_freq"
    assert table["chrom"].tail(4).tolist() == ["X", "X", "Y", "MT"] and table.notna().all(axis=None)
    ours = awkward.table.loc[8, ["other_allele", "effect_allele", "beta", "effect_allele_frequency"]]
    assert table.loc[0, ["ref", "alt", "beta", "alt_allele_freq"]].tolist() == pytest.approx(ours.tolist())


@pytest.mark.peer("Rscript")
@pytest.mark.parametrize("options", [{}, {"pseudo_controls": "all", "genotype_model": "dominant"}])
def test_clogit_reproduces_our_estimates(study, tmp_path, options):
    """With missing calls, trios that stand alone, and one variant on X."""
    rows = study.cohort.variant_positions(study.causal)
    variants = study.cohort.variants.iloc[rows].assign(chromosome=["1", "2", "X"])
    genotypes = study.cohort.genotypes.dosages(rows)
    male = (study.cohort.samples["sex"] == 1).to_numpy()
    genotypes[2, male & (genotypes[2] == 1)] = 2
    cohort = bm.Cohort.from_arrays(genotypes, study.cohort.samples, variants)
    strata = bm.Strata.from_table(
        study.strata.table[["FID", "IID", "stratum"]].iloc[::-1].iloc[40:-40], cohort
    )
    scan = bm.screen(cohort, strata, batch_check=False, **options)
    assert scan.table["hit"].all()
    provenance = {"stages": {"screen": {"options": options}}}
    bm.export(tmp_path, cohort, strata, scan, format="clogit", variants=study.causal, provenance=provenance)
    script = """library(survival); long <- read.delim("clogit.tsv", quote = "")
        for (id in unique(long$variant_id)) {
            fit <- clogit(case ~ genotype + strata(stratum), long, subset = variant_id == id)
            cat(sprintf("%.10f", c(coef(fit), sqrt(vcov(fit)), sqrt(fit$score))), "\\n") }"""
    theirs = np.loadtxt(run("Rscript", "-e", script, cwd=tmp_path).splitlines())
    ours = scan.table[["beta", "standard_error"]].assign(z=scan.table["z"].abs())
    assert theirs == pytest.approx(ours.to_numpy(), rel=1e-5)


def test_eigenvectors_have_unit_length_and_give_back_the_map(study, folder):
    vectors = pd.read_csv(folder / "plink2.eigenvec", sep="\t").set_index(["#FID", "IID"]).to_numpy()
    assert np.linalg.norm(vectors, axis=0) == pytest.approx(1)
    assert vectors * np.loadtxt(folder / "plink2.eigenval") ** 0.5 == pytest.approx(
        study.ancestry.coordinates
    )


@pytest.mark.peer("plink2")
def test_plink2_reads_its_files(study, folder, tmp_path):
    write_bed(study.cohort, tmp_path / "g")
    bim = pd.read_csv(tmp_path / "g.bim", sep="\t", header=None).replace(HOSTILE, "plain")
    bim.to_csv(tmp_path / "g.bim", sep="\t", header=False, index=False)
    log = run(
        "plink2", "--bfile", "g", "--keep", folder / "plink2.id", "--extract", folder / "plink2.snplist",
        "--covar", folder / "plink2.eigenvec", "--write-covar", "--threads", 1, "--memory", 700,
        "--make-king-table", "--king-table-subset", folder / "plink2.kin0", cwd=tmp_path,
    )  # fmt: skip
    assert "--keep: 793 samples remaining" in log and "--extract: 2999 variants remaining" in log
    assert f"{study.ancestry.dims} covariates loaded" in log
    ours, theirs = (pd.read_csv(home / "plink2.kin0", sep="\t") for home in (folder, tmp_path))
    assert list(ours) == list(theirs) and len(ours) == 293
    assert ours["KINSHIP"].to_numpy() == pytest.approx(theirs["KINSHIP"].to_numpy(), abs=2e-3)


@pytest.mark.peer("plink1.9")
def test_plink_reads_the_gcta_matrix(kinship, folder, tmp_path):
    run("plink1.9", "--grm-bin", folder / "gcta", "--rel-cutoff", 0.35, "--memory", 700, cwd=tmp_path)
    kept = (
        kinship.table["IID"].isin(pd.read_csv(tmp_path / "plink.grm.id", sep="\t", header=None)[1]).to_numpy()
    )
    assert kept.sum() == len(kept) - 150
    assert np.triu(2 * kinship.matrix[kept][:, kept], 1).max() < 0.35


@pytest.mark.peer("gemma")
def test_gemma_reads_its_files_and_agrees_with_our_mixed_model(tmp_path):
    cohort = bm.simulate(trios=40, cases=0, controls=60, variants=400, fst=0.1).cohort
    rng = np.random.default_rng(1)
    trait = rng.normal(0, 0.1, 400) @ cohort.genotypes.dosages(np.arange(400)) + rng.normal(size=180)
    cohort = replace(cohort, samples=cohort.samples.assign(status=np.nan, trait=trait))
    order = rng.permutation(180)
    kinship = bm.kinship(
        replace(cohort, samples=cohort.samples.iloc[order], genotypes=cohort.genotypes.take_people(order))
    )
    bm.export(tmp_path, cohort, kinship, format="gemma")
    run("gemma", "-bfile", "gemma", "-k", "gemma.kinship.txt", "-lmm", 2, cwd=tmp_path)
    theirs = pd.read_csv(tmp_path / "output" / "result.assoc.txt", sep="\t")
    ours = bm.screen(cohort, method="lmm", grm=kinship).table.set_index("variant_id").loc[theirs["rs"]]
    assert ours["neg_log_10_p_value"].to_numpy() == pytest.approx(
        -np.log10(theirs["p_lrt"].to_numpy()), abs=0.02
    )


def test_parquet_keeps_every_value(study, folder):
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "screen.parquet"), study.scan.table)
    assert len(pd.read_parquet(folder / "samples.parquet")) == 800


def test_the_long_table_holds_the_leads_by_default(study, folder):
    long = pd.read_csv(folder / "clogit.tsv", sep="\t")
    assert set(long["variant_id"]) == set(study.causal)
    assert (long["case"] == long["member"].isin(["case", "proband"])).all()


def test_what_cannot_be_written_is_refused_before_anything_is(study, tmp_path):
    coded = replace(study.scan, table=study.scan.table.assign(effect_allele="1"))
    for name, results, options, message in [
        ("out", [study.scan], {"format": "vcf"}, "Choose from"),
        ("out", [study.scan], {"format": ["parquet", "gcta"]}, "needs a kinship"),
        ("out", [coded], {"format": "gwas-ssf"}, "3,000 variants with alleles that are not"),
        ("out", [study.scan], {"build": "hg0"}, "build cannot be"),
        ("out", study.all, {"format": "clogit", "variants": "rs0"}, "not among"),
        ("out.tsv", [study.scan], {}, "not a folder"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            bm.export(tmp_path / name, *results, **options)
    assert not list(tmp_path.iterdir())


def test_the_plot_gives_each_files_rows(study, tmp_path):
    ax = bm.export(tmp_path, study.scan, format="locuszoom").plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["locuszoom.tsv"]
    assert ax.patches[0].get_width() == len(pd.read_table(tmp_path / "locuszoom.tsv"))
