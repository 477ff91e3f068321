import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.qc.studies import lost_people

pytestmark = pytest.mark.realdata


def test_the_ten_repeats_are_removed(data):
    checked = bm.quality_control(bm.read(data / "hapmap2_trios/with_duplicates.bed"))
    lost = lost_people(checked)
    assert list(lost.values()) == ["duplicate"] * 10
    repeated = {name.removesuffix(".dup") for name in checked.table["IID"] if name.endswith(".dup")}
    assert {name.removesuffix(".dup") for name in lost} == repeated


def test_the_people_in_both_hapmap_and_1000_genomes_are_kept_once(data):
    hapmap, genomes = (bm.read(data / name / f"{name}.bed") for name in ("hapmap3_founders", "1kg_phase1"))
    both = set(hapmap.samples["IID"]) & set(genomes.samples["IID"])
    checked = bm.quality_control(bm.merge(hapmap, genomes))
    duplicates = checked.excluded_samples.query("reason == 'duplicate'")
    assert len(both) == len(duplicates) == 564
    assert set(duplicates["IID"]) == both
    reversed_order = bm.quality_control(bm.merge(genomes, hapmap))
    kept = [set(map(tuple, c.samples[["source", "IID"]].to_numpy())) for c in (checked, reversed_order)]
    assert kept[0] == kept[1]


@pytest.mark.parametrize("name", ["hapmap3_founders", "1kg_phase1", "hgdp_world", "hapmap3_asw_mxl_trios"])
def test_no_ancestry_is_an_outlier_and_no_true_parent_is_unlinked(data, name):
    checked = bm.quality_control(bm.read(data / name / f"{name}.bed"))
    assert set(lost_people(checked).values()) <= {"relative of someone kept"}
    assert "correction" not in checked.samples
    assert (checked.excluded_variants["reason"] != "rare").sum() <= 1


@pytest.mark.parametrize("name", ["hapmap2_trios", "hapmap3_founders", "hapmap_chrx_trios", "hgdp_europe"])
def test_sex_is_recovered(data, name):
    cohort = bm.read(data / name / f"{name}.bed")
    blinded = replace(cohort, samples=cohort.samples.assign(sex=np.int8(0)))
    assert bm.quality_control(blinded).table["sex"].tolist() == cohort.samples["sex"].tolist()


@pytest.mark.parametrize(
    "path", ["crohn_5q31/crohn_5q31", "t1d_families/t1d_families", "hla_hapmap_ceu/HAPMAP_CEU"]
)
def test_targeted_panels_stay_usable(data, path):
    cohort = bm.read(data / f"{path}.bed")
    checked = bm.quality_control(cohort)
    assert len(checked.samples) > 0.9 * len(cohort.samples)
    assert len(checked.variants) > 0.95 * len(cohort.variants)
    assert set(checked.excluded_variants["reason"]) <= {"rare"}
    assert any("relatives were not checked" in note for note in checked.notes)


@pytest.mark.peer("plink1.9")
def test_mendel_errors_equal_plinks(data, tmp_path):
    prefix = data / "hapmap2_trios/hapmap2_trios"
    command = ["plink1.9", "--bfile", prefix, "--mendel", "--out", tmp_path / "peer"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = pd.read_csv(tmp_path / "peer.lmendel", sep=r"\s+")["N"].to_numpy()
    cohort = bm.read(f"{prefix}.bed")
    father, mother = cohort.parents
    children = np.flatnonzero((father >= 0) & (mother >= 0))
    called = cohort.genotypes.calls(np.arange(len(theirs))) >= 0
    complete = (called[:, children] & called[:, father[children]] & called[:, mother[children]]).all(axis=1)
    # PLINK also counts errors against one parent where the other's call is missing.
    ours = bm.quality_control(cohort).variant_table["mendel_error_rate"].to_numpy() * len(children)
    assert theirs[complete].sum() > 50
    np.testing.assert_allclose(ours[complete], theirs[complete])
