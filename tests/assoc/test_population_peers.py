"""The population-based methods against PLINK and EIGENSOFT."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesmclr as bm
from bayesmclr.io import write_bed
from tests.oracles.population_methods import given_map, p_values, with_trait


@pytest.fixture(scope="module")
def study():
    return bm.simulate(trios=0, cases=250, controls=550, variants=400, missing_rate=0.02, effects=[0.8, -0.6])


def plink(cohort, folder, suffix, *arguments):
    write_bed(cohort, folder / "study")
    command = ["plink1.9", "--bfile", "study", "--keep-allele-order", "--out", "peer", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return pd.read_csv(folder / f"peer.{suffix}", sep=r"\s+")


@pytest.mark.peer("plink1.9")
def test_armitage_equals_plinks(study, tmp_path):
    theirs = plink(study.cohort, tmp_path, "model", "--model", "trend-only")
    ours = bm.screen(study.cohort, method="armitage", p_values="normal")
    assert_allclose(ours.table["z"] ** 2, theirs["CHISQ"], rtol=6e-4)
    assert_allclose(p_values(ours), theirs["P"], rtol=6e-4)
    assert_allclose(
        np.exp(ours.table["beta"]), plink(study.cohort, tmp_path, "assoc", "--assoc")["OR"], rtol=6e-4
    )


@pytest.mark.peer("plink1.9")
@pytest.mark.parametrize("size", [300, 5])
def test_mantel_haenszel_equals_plinks(study, tmp_path, size):
    cohort = study.cohort
    labels = cohort.samples[["FID", "IID"]].assign(stratum=np.random.default_rng(0).permutation(800) // size)
    labels.to_csv(tmp_path / "within", sep=" ", header=False, index=False)
    theirs = plink(cohort, tmp_path, "cmh", "--mh", "--within", "within")
    ours = bm.screen(
        cohort, bm.Strata.from_table(labels, cohort), method="mantel-haenszel", p_values="normal"
    )
    assert_allclose(ours.table["z"] ** 2, theirs["CHISQ"], rtol=6e-4, atol=1e-9)
    assert_allclose(np.exp(ours.table["beta"]), theirs["OR"], rtol=6e-4)
    assert_allclose(ours.table["standard_error"], theirs["SE"], rtol=6e-4)
    assert_allclose(p_values(ours), theirs["P"], rtol=6e-4)


@pytest.mark.peer("plink1.9")
@pytest.mark.parametrize("model", ["logistic", "linear"])
def test_pc_adjustment_equals_plinks(study, tmp_path, model):
    rng = np.random.default_rng(0)
    axes = np.pad(study.ancestry[:, :2], [(0, 0), (0, 8)]) + rng.normal(0, 0.1, (800, 10))
    cohort = study.cohort
    if model == "linear":
        cohort = with_trait(cohort, cohort.samples["status"] + rng.normal(size=800))
    ancestry = given_map(cohort, axes)
    ancestry.table.drop(columns="cluster").to_csv(tmp_path / "axes", sep=" ", index=False)
    options = [
        f"--{model}",
        "hide-covar",
        *["beta"] * (model == "logistic"),
        "--ci",
        "0.95",
        "--covar",
        "axes",
    ]
    theirs = plink(cohort, tmp_path, f"assoc.{model}", *options)
    ours = bm.screen(cohort, method="pc", ancestry=ancestry).table
    assert_allclose(ours["beta"], theirs["BETA"], rtol=1e-3, atol=1e-4)
    assert_allclose(ours["standard_error"], theirs["SE"], rtol=2e-3)


def eigensoft_log(program, folder, parameters):
    # Debian puts wrapper scripts on the path under the programs' names.
    command = [shutil.which(program, path="/usr/lib/eigensoft") or program, "-p", parameters]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def eigensoft(tmp_path_factory):
    """A cohort of four islands, our PCA of it, and a folder with smartpca's."""
    shares = {"affected_shares": (4, 3, 2, 1), "control_shares": (1, 2, 3, 3)}
    cohort = bm.simulate(trios=0, cases=120, controls=180, variants=3000, fst=0.015, **shares).cohort
    folder = tmp_path_factory.mktemp("eigensoft")
    write_bed(cohort, folder / "study")
    files = "genotypename: study.bed\nsnpname: study.bim\nindivname: study.fam\n"
    outputs = "evecoutname: evec\nevaloutname: eval\nnumoutevec: 3\nnumoutlieriter: 0\nfamilynames: NO\n"
    (folder / "pca").write_text(files + outputs + "numthreads: 1\n")
    log = eigensoft_log("smartpca", folder, "pca")
    # With a status, the map would leave out the SNPs that differ most by it.
    ours = bm.eigenmap(
        with_trait(cohort, 0.0),
        embedding="pca",
        dimension_rule="tracy-widom",
        tag_method="none",
        tag_min_maf=1e-3,
        keep_long_range_ld=True,
    )
    return cohort, ours, folder, files, log


@pytest.mark.peer("smartpca")
def test_principal_components_and_tracy_widom_equal_smartpcas(eigensoft):
    _, ours, folder, _, log = eigensoft
    vectors = np.loadtxt(folder / "evec", usecols=(1, 2, 3))
    for mine, theirs in zip(ours.coordinates.T, vectors.T, strict=True):
        assert abs(np.corrcoef(mine, theirs)[0, 1]) > 0.9999
    values = np.loadtxt(folder / "eval")[:10]
    assert_allclose(ours.eigenvalues[:10] / ours.eigenvalues[0], values / values[0], rtol=1e-3)
    rows = log.split("effect. n")[1].splitlines()[1:11]
    tails = np.array([float(row.split()[4]) for row in rows])
    assert ours.dims == np.argmax(tails > 0.001) == 3


@pytest.mark.peer("smartpca", "smarteigenstrat")
def test_the_linear_form_equals_eigenstrats(eigensoft):
    cohort, _, folder, files, _ = eigensoft
    vectors = np.loadtxt(folder / "evec", usecols=(1, 2, 3))
    np.savetxt(folder / "axes", vectors, header="3\n1\n1\n1", comments="")
    (folder / "test").write_text(files + "pcaname: axes\noutputname: chisq\nnumpc: 3\nfamilynames: NO\n")
    eigensoft_log("smarteigenstrat", folder, "test")
    theirs = np.loadtxt((folder / "chisq").read_text().split("Chisq EIGENSTRAT")[1].splitlines())[:, 1]
    z = bm.screen(cohort, method="eigenstrat", ancestry=given_map(cohort, vectors)).table["z"]
    assert_allclose(z**2, theirs, rtol=2e-3, atol=2e-3)
