from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.finemapping.hla.alignment import read_alignments
from bayesmclr.finemapping.hla.markers import allele_counts, subset, with_hla
from bayesmclr.finemapping.hla.names import describe_markers, standard_name
from tests.oracles.finemapping import protein_alignment

TYPES = [("04:01", "07:01"), ("04:04", "04:04"), ("15:01", "04:01"), (None, None)]
EXPECTED = {"04:01": [1, 0, 1], "04:04": [0, 2, 0], "07:01": [1, 0, 0], "15:01": [0, 0, 1]}
PEOPLE = pd.DataFrame({"FID": "f", "IID": [*"abcd"]})


def counts(cohort, gene="DRB1", fields=2, hla=None):
    cohort = with_hla(cohort, hla, None, 2, None)[0]
    return allele_counts(cohort, describe_markers(cohort.variants), gene, fields)


def assert_expected(found):
    assert found.iloc[:, :3].T.to_dict("list") == EXPECTED and found[3].isna().all()


def lines(row, spell=lambda name: name, untyped="0"):
    return "".join(
        row.format(iid, *(spell(name) if name else untyped for name in pair)) + "\n"
        for iid, pair in zip("abcd", TYPES, strict=True)
    )


HPED = "f {} 0 0 1 2" + " 0" * 14 + " {} {}"
TABLES = {
    "types.hped": lines(HPED, lambda name: f"DRB1*{name}:01G"),
    "old.ped": lines(HPED + " 0 0", lambda name: name.replace(":", "")),
    "hibag.tsv": "sample.id\tDRB1.1\tDRB1.2\n" + lines("{}\t{}\t{}", untyped="NA"),
    "sheet.csv": "Sample ID,HLA-DRB1_1,HLA-DRB1_2\n" + lines("{},{},{}", lambda name: f"HLA-DRB1*{name}", ""),
    "same.txt": "IID DRB1 DRB1\n" + lines("{} {} {}", lambda name: name.lstrip("0")),
    "pred_DRB1.txt": "sample.id allele1 allele2 prob\n"
    + lines("{} {} {} 0.9").replace("d 0 0 0.9", "d 04:01 04:01 0.3"),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_gives_the_same_counts(tmp_path, name):
    (path := tmp_path / name).write_text(TABLES[name])
    assert_expected(counts(bm.read_hla(path)))
    snps = bm.Cohort.from_arrays(np.zeros((1, 4)), PEOPLE[::-1])
    assert_expected(counts(snps, hla=path).iloc[:, ::-1].set_axis(range(4), axis=1))


@pytest.mark.parametrize(
    ("spell", "present", "absent"),
    [
        (lambda name: "HLA_DRB1_" + name.replace(":", ""), "P", "A"),
        (lambda name: f"HLA_DRB1*{name}", "T", "A"),
        (lambda name: f"HLA_DRB1*{name}:01G", "p", "a"),
        (lambda name: f"HLA-DRB1*{name}", "P_0401", "A"),
    ],
)
def test_every_marker_convention_in_either_order(spell, present, absent):
    values, swapped = np.c_[[*EXPECTED.values()], np.full(4, np.nan)], np.array([True, False, False, True])
    values[swapped] = 2 - values[swapped]
    variants = pd.DataFrame({"variant_id": [*map(spell, EXPECTED)]})
    variants["effect_allele"] = np.where(swapped, absent, present)
    variants["other_allele"] = np.where(swapped, present, absent)
    cohort = bm.Cohort.from_arrays(values, PEOPLE, variants)
    assert_expected(counts(cohort))
    assert counts(cohort, fields=1).loc["04"].tolist()[:3] == [1, 2, 1]


def test_residue_markers_are_told_apart():
    ids = [
        "AA_DRB1_11_32660115_SPG",
        "AA_B_97_31324201_exon3_V",
        "AA_A_-15_30018338_exon1",
        "rs1",
        "HLA_A_x1",
    ]
    facts = describe_markers(pd.DataFrame({"variant_id": ids, "effect_allele": "A"}))
    assert facts["position"].tolist()[:3] == [11, 97, -15] and facts["residue"].tolist()[:2] == ["SPG", "V"]
    # At a site named without a residue, A is alanine.
    assert facts["counts_absence"].tolist() == [True, True, False, False, False]
    assert facts["malformed"].tolist() == [False, False, False, False, True]


def test_names():
    names = [("15101", "B"), ("10401", "DPB1"), ("040101", "DRB1"), ("2411N", "A"), ("01:01:01:02N", "A")]
    assert [standard_name(*name) for name in names] == ["15:101", "104:01", "04:01", "24:11N", "01:01N"]


def test_mixed_resolution_null_alleles_and_half_calls():
    table = pd.DataFrame(
        {"A.1": ["24", "24:02", "24:11N", "01:01"], "A.2": ["01:01", "01:01", "24:02", None]}
    )
    cohort = bm.read_hla(table)
    np.testing.assert_equal(counts(cohort, "A").loc["24:02"].to_numpy(), [np.nan, 1, 1, np.nan])
    np.testing.assert_equal(counts(cohort, "A").loc["24:11N"].to_numpy(), [np.nan, 0, 1, np.nan])
    np.testing.assert_equal(counts(cohort, "A", 1).loc["24"].to_numpy(), [1, 1, 2, np.nan])
    assert with_hla(cohort, None, None, 1, None)[0].variants["variant_id"].tolist() == [
        "HLA_A*01",
        "HLA_A*24",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IID A.1 A.2\na 01:01 02:01\nb 01:01 02-01\n", "line 3: '02-01' is no allele name"),
        ("IID A.1 A.2\na A*01:01 B*08:01\n", "is of B, but stands in a column of A"),
        ("IID A.1 A.2\na 01:01 02:01/02:09\n", "lists several alleles"),
        ("IID A.1 B.1 B.2\na 01:01 07:02 08:01\n", "has 1 for A"),
        ("f a 0 0 1 2 0101 0201\n", "8 columns and no header"),
        ("sample.id allele1 allele2\na 01:01 02:01\n", "which one gene"),
        ("IID A.1 A.2\nz 01:01 02:01\n", "types.txt: none of its 1 IDs"),
        ("A.1 A.2\n01:01 02:01\n", "no column of IDs"),
        ("IID A.1 A.2\na 01:01 02:01\na 01:01 03:01\n", "types.txt, line 3: 'a' is listed again"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, text, message):
    (path := tmp_path / "types.txt").write_text(text)
    with pytest.raises(bm.InputError, match=message):
        counts(bm.Cohort.from_arrays(np.zeros((1, 4)), PEOPLE), hla=path)


PROTEINS = {
    "DRB1*01:01:01": "MKV.LAGDTRPRFLW..QLKFECHFFNGTERVRLLERCIYNQEES",
    "DRB1*04:01:01": "******GDTRPRFLE..QVKHECHFFNGTERVRFLDRYFYHQEE*",
    "DRB1*04:01:02": "MRV.LAGDTRPRFLE..QVKHECHFFNGTERVRFLDRYFYHQEEY",
    "DRB1*04:04": "MKVALAGDTRPRFLEAAQVKHECHF.NGTERVRFLDRYFYHQEEY",
    "DRB1*07:01": "MKV.LAGDTQPRFLW..QGKYKCHFFNGTERVQFLERLFYNQEEF",
    "DRB1*07:10N": "MKV.LAGDTQX",
    "DRB3*01:01": "MKV.LAGDTRPRFLE..LRKSECHFFNGTERVRYLDRYFHNQEEF",
}


def test_alignment_numbering_and_derived_residues(tmp_path):
    (tmp_path / "DRB_prot.txt").write_text(protein_alignment(PROTEINS, leader=6))
    proteins = read_alignments(tmp_path, ["DRB1"])["DRB1"]
    assert proteins.columns.tolist() == [*range(-5, 0), *range(1, 38)]
    assert proteins[11].to_dict() == {"01:01": "L", "04:01": "V", "04:04": "V", "07:01": "G", "07:10N": "x"}
    assert proteins.loc["04:01", [-4, 1, 37]].tolist() == ["R", "G", "Y"] and proteins.loc["04:04", 18] == "x"

    (path := tmp_path / "types.hped").write_text(TABLES["types.hped"])
    cohort, notes = with_hla(bm.read_hla(path), None, tmp_path / "DRB_prot.txt", 2, None)
    at_13 = cohort.variants["variant_id"].str.startswith("AA_DRB1_13_").to_numpy()
    assert cohort.variants["variant_id"][at_13].tolist() == ["AA_DRB1_13_Y"]
    np.testing.assert_equal(cohort.genotypes.dosages(np.flatnonzero(at_13))[0], [1, 0, np.nan, np.nan])
    assert "first: 15:01" in notes[0]
    with pytest.raises(bm.InputError, match="not an IPD-IMGT/HLA protein alignment"):
        read_alignments(path, ["DRB1"])


@pytest.mark.realdata
def test_the_four_encodings_of_hapmap_give_the_same_answer(data):
    folder = data / "hla_hapmap_ceu"
    snps = bm.read(folder / "HAPMAP_CEU.bed")
    tables = ["HAPMAP_CEU_HLA.Ggroup.hped", "HAPMAP_CEU_HLA_new.ped", "hibag/HLA_Type_Table.tsv"]
    cohorts = [
        *(bm.read_hla(folder / name) for name in tables),
        bm.read(folder / "HAPMAP_CEU_hg19_REF.bgl.vcf.gz"),
    ]
    typed = [counts(cohort, "A").set_axis(cohort.samples["IID"], axis=1).dropna(axis=1) for cohort in cohorts]
    shared = sorted({*typed[0]}.intersection(*typed))
    status = (typed[0].loc["02:01", shared] > 0) ^ (np.arange(len(shared)) % 7 == 0)
    results = []
    for cohort in cohorts:
        facts = describe_markers(cohort.variants)
        cohort = subset(cohort, np.flatnonzero((facts["gene"] == "A") & facts["allele"].notna()))
        samples = cohort.samples.assign(father="", mother="", status=cohort.samples["IID"].map(status * 1.0))
        results.append(
            bm.finemap(replace(cohort, samples=samples.assign(FID=samples["IID"])), joint_effects=False)
        )
    print(len(shared), "people")
    pips = [r.table.set_index(r.table["variant_id"].str[6:])["pip"].loc[lambda pip: pip > 0] for r in results]
    for other, pip in zip(results[1:], pips[1:], strict=True):
        for name in ("hla_alleles", "hla_omnibus", "hla_stepwise"):
            pd.testing.assert_frame_equal(getattr(other, name), getattr(results[0], name), atol=1e-4)
        pd.testing.assert_series_equal(pip, pips[0])
    assert results[0].sets["lead"].iloc[0] == "HLA_A*02:01"

    children = snps.samples.assign(status=np.where(snps.samples["father"] != "", 1, np.nan))
    tests = [
        bm.finemap(
            replace(snps, samples=children), region="6:30M-30.05M", hla=folder / name, joint_effects=False
        )
        .hla_omnibus.set_index("gene")
        .loc[["DQA1"]]
        for name in tables[:2]
    ]
    pd.testing.assert_frame_equal(*tests)
