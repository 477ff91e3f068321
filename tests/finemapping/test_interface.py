import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.annotation.regions import Region
from bayesmclr.cli import main
from bayesmclr.finemapping import FineMap
from bayesmclr.io import write_bed

QUICK = {"joint_effects": False}


@pytest.fixture(scope="module")
def study():
    return bm.simulate(trios=300, cases=0, controls=0, variants=300, effects=[1.0, 0.9])


@given(st.integers(0, 10**9), st.integers(0, 10**7))
def test_regions_read_back(start, length):
    region = Region("6", start, start + length)
    assert (
        Region.parse(str(region)) == region == Region.parse(f"chr6:{start / 1000}kb - {region.end / 1e6:f}M")
    )


def test_every_locus_of_a_screen_with_saving_and_plots(study, tmp_path):
    scan = bm.screen(study.cohort, bm.Strata.from_trios(study.cohort))
    found = bm.finemap(study.cohort, scan=scan, **QUICK)
    assert found.table.columns[:3].tolist() == ["variant_id", "pip", "credible_set"]
    assert found.sets["lead"].tolist() == scan.loci["variant_id"].tolist() and len(found.sets) == 2
    assert found.sets[["credible_set", "locus"]].to_numpy().tolist() == [[1, 1], [2, 2]]
    found.save(tmp_path / "whole.zip")
    restored = FineMap.load(tmp_path / "whole.zip")
    pd.testing.assert_frame_equal(restored.table, found.table)
    assert repr(restored) == repr(found)
    found.save(tmp_path / "table.tsv")
    with pytest.raises(bm.InputError, match="not a whole"):
        FineMap.load(tmp_path / "table.tsv")
    assert found.sets["lead"][1] in restored.plot(locus=2).get_legend().get_texts()[0].get_text()
    assert restored.plot_region().lines and restored.plot_ld().images
    plt.close("all")


def test_a_screen_without_hits_gives_an_empty_result(tmp_path):
    cohort = bm.simulate(trios=30, cases=0, controls=0, variants=50).cohort
    found = bm.finemap(cohort, scan=bm.screen(cohort, bm.Strata.from_trios(cohort)))
    assert found.table.empty and "no hit" in found.notes[0] and found.summary()["credible sets"] == "none"
    assert found.plot().texts and found._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "6-32M"}, "not of the form"),
        ({"region": "6:33M-32M"}, "after its end"),
        ({"region": "7:1-2M"}, "none on chromosome 7"),
        ({"region": "6:32.4-32.9"}, "lack its unit"),
        ({"region": "6:29.905M-29.92M"}, r"in NCBI36.*In GRCh37 it holds HLA-A.*6:30,012,970-"),
        ({"region": "6:30M-31M", "coverage": 95}, "coverage must be from"),
        ({"region": "6:30M-31M", "prior_weights": {"rs9": 2}}, "None of the 1 variants with a prior weight"),
        ({"region": "6:30M-31M", "prior_weights": {"rs1": -1}}, "not a number of 0 or more"),
        ({"region": "6:30M-31M", "haplotype_genes": ["A", "B"]}, "two or more of the typed genes"),
    ],
)
def test_bad_options_name_the_cause(study, options, message):
    variants = pd.DataFrame(
        {"variant_id": ["rs1", "HLA_A_01"], "base_pair_location": [30_001_000, 30_019_970]}
    )
    values = study.cohort.genotypes.calls(np.arange(2))
    cohort = bm.Cohort.from_arrays(values, study.cohort.samples, variants.assign(chromosome="6"))
    with pytest.raises(bm.InputError, match=message):
        bm.finemap(cohort, **options, **QUICK)


def test_the_command_writes_and_reuses_its_tables(study, tmp_path, capsys):
    write_bed(study.cohort, tmp_path / "trios")
    command = [
        "finemap",
        str(tmp_path / "trios"),
        "--out",
        str(tmp_path / "out"),
        "--no-qc",
        "--no-joint-effects",
    ]
    assert main(command) == main(command) == 0 and "Fine-mapping: unchanged" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out" / "finemap.tsv", sep="\t")
    assert table["credible_set"].count() == len(pd.read_csv(tmp_path / "out" / "finemap_sets.tsv")) == 2


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "options", "gene", "people"),
    [
        ("gap_schizophrenia_hla.tsv", [], "DQA", 271),
        ("haplo_stats_hla_demo.tsv", ["--pheno-name", "resp.cat=low"], "DQB", 219),
    ],
)
def test_types_without_snps_run_from_their_files(data, tmp_path, name, options, gene, people):
    command = ["finemap", "--hla", str(data / "hla_case_control" / name), "--out", str(tmp_path), *options]
    assert main([*command, "--no-joint-effects", "--quiet"]) == 0
    tests = pd.read_csv(tmp_path / "hla_omnibus.tsv", sep="\t").set_index("gene")
    assert tests.loc[gene, "people"] == people and tests.loc[gene, "neg_log_10_p_value"] > -np.log10(0.05)
