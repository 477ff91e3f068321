"""Spellings of chromosomes and IDs, the pseudo-autosomal regions, and ploidy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesmclr.io import read, with_phenotypes
from tests.oracles.genotype_files import calls, dosages, write_vcf

NAN = np.nan
SEXES = pd.DataFrame({"IID": ["m1", "m2", "f"], "sex": ["M", "M", "F"]})


def read_bim(folder, lines, **options):
    (folder / "a.bim").write_text("\n".join(lines))
    (folder / "a.fam").write_text("f a 0 0 1 1\n")
    (folder / "a.bed").write_bytes(b"\x6c\x1b\x01" + bytes(len(lines)))
    return read(folder / "a", **options).variants


def test_chromosome_spellings(tmp_path):
    names = {"chr6": "6", "06": "6", "Chr6": "6", "NC_000006.12": "6", "23": "X", "chrx": "X", "24": "Y"}
    names |= {
        "25": "XY",
        "PAR1": "XY",
        "XY": "XY",
        "26": "MT",
        "chrM": "MT",
        "0": "0",
        "scaffold_9": "scaffold_9",
    }
    variants = read_bim(tmp_path, [f"{name} {name} 0 9e+06 A G" for name in names])
    assert variants["chromosome"].tolist() == [*names.values()]
    assert {*variants["base_pair_location"]} == {9_000_000}


def test_unplaced_variants_are_kept(tmp_path):
    assert read_bim(tmp_path, ["1 a 0 -9 A G", "0 b 0 0 A G"])["base_pair_location"].tolist() == [0, 0]


def test_numbered_chromosomes_of_other_species_are_autosomes(tmp_path):
    cow = [f"{number} v{number} 0 5000 A G" for number in (23, 26, 29)]
    assert read_bim(tmp_path, cow)["chromosome"].tolist() == ["23", "26", "29"]
    assert read_bim(tmp_path, cow[:1], build="other")["chromosome"].tolist() == ["23"]
    zebrafish = [f"25 v{number} 0 {number * 150_000} A G" for number in range(200)]
    assert {*read_bim(tmp_path, zebrafish)["chromosome"]} == {"25"}


@pytest.mark.parametrize(
    ("build", "end", "start", "named"),
    [
        ("NCBI36", 2709521, 154584237, True),
        ("GRCh37", 2699520, 154931044, False),
        ("GRCh38", 2781479, 155701383, False),
    ],
)
def test_pseudo_autosomal_bounds(tmp_path, build, end, start, named):
    lines = [f"X v{position} 0 {position} A G" for position in (end, end + 1, start - 1, start)]
    variants = read_bim(tmp_path, lines, build=build if named else None)
    assert variants["chromosome"].tolist() == ["XY", "X", "X", "XY"]


def test_vcf_header_gives_the_build(tmp_path):
    records = ["chrX 2750000 . A G GT 0/1", "chrX 155000000 . A G GT 1"]
    path = write_vcf(tmp_path / "a.vcf", "p", records, "##contig=<ID=chrX,length=156040895>\n")
    assert read(path).variants["chromosome"].tolist() == ["XY", "X"]


def test_placeholder_positions_are_not_pseudo_autosomal(tmp_path):
    assert {*read_bim(tmp_path, [f"23 v{n} 0 {n} A G" for n in range(1, 9)])["chromosome"]} == {"X"}


def test_missing_and_repeated_ids(tmp_path):
    lines = ["1 . 0 5 A G", "1 . 0 5 C G", "1 . 0 5 C G", "1 rs1 0 7 AT A", "1 rs1 0 7 0 A", "1 NA 0 9 1 3"]
    expected = ["1:5:G:A", "1:5:G:C", "1:5:G:C#2", "rs1:1:7:A:AT", "rs1:1:7:A:0", "NA"]
    assert read_bim(tmp_path, lines)["variant_id"].tolist() == expected


def test_split_and_unsplit_multiallelics_agree(tmp_path):
    whole = read(write_vcf(tmp_path / "a.vcf", "pqr", ["1 5 . A G,T GT 1/2 2/2 0/1"]))
    split = read(
        write_vcf(tmp_path / "b.vcf", "pqr", ["1 5 . A G GT 1/0 0/0 0/1", "1 5 . A T GT 0/1 1/1 0/0"])
    )
    pd.testing.assert_frame_equal(whole.variants, split.variants)
    assert calls(whole).tolist() == calls(split).tolist() == [[1, 0, 1], [1, 2, 0]]


def test_half_calls_follow_sex_and_region(tmp_path):
    records = [
        "1 5 . A G GT ./1 0/. 0/1",
        "X 100000 . A G GT 1/. 0/1 0/1",
        "X 9000000 . A G GT 1/. ./0 ./1",
        "X 9000001 . A G GT 1 1/1 0/1",
        "Y 9000000 . A G GT 1 0 .",
        "MT 50 . A G GT 1 0/. 1/.",
    ]
    unknown = read(write_vcf(tmp_path / "a.vcf", SEXES["IID"], records))
    expected = [[NAN, NAN, 1], [NAN, 1, 1], [2, 0, NAN], [2, 2, 1], [2, 0, NAN], [2, 0, 2]]
    assert_array_equal(calls(with_phenotypes(unknown, SEXES)), expected)
    assert calls(unknown)[2].tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    "cells",
    [
        "DS 0.98 0.1 1.2",
        "DS 1.96 0.2 1.2",
        "GT:DS 1:0.98 0:0.1 0/1:1.2",
        "GT:DS 1:1.96 0:0.2 0/1:1.2",
        "GT:DS 1/.:0.98 0/.:0.1 0/1:1.2",
        "GT:DS 1/1:1.96 0/0:0.2 0/1:1.2",
    ],
)
def test_male_dosages_on_either_scale(tmp_path, cells):
    records = ["X 100000 . A G DS 0.9 1 0.9", f"X 9000000 . A G {cells}"]
    cohort = read(write_vcf(tmp_path / "a.vcf", SEXES["IID"], records), pheno=SEXES)
    assert_allclose(dosages(cohort), [[0.9, 1, 0.9], [1.96, 0.2, 1.2]], atol=2e-4)
    assert calls(cohort)[1, 0] == 2


def test_sex_reaches_a_chromosome_whose_file_has_another_order(tmp_path):
    write_vcf(tmp_path / "chr1.vcf", SEXES["IID"], ["1 5 . A G GT 0|1 1|0 0|0"])
    write_vcf(tmp_path / "chrX.vcf", SEXES["IID"][::-1], ["X 9000000 . A G DS 1 0 1"])
    assert dosages(read(tmp_path / "chr*.vcf", pheno=SEXES)).tolist() == [[1, 1, 0], [2, 0, 1]]
