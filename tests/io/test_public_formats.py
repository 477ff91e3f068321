"""Other projects' test files, each against its published answer or a literal reading."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesmclr import InputError
from bayesmclr.io import read
from tests.oracles.genotype_files import calls, counting, dosages, read_vcf

pytestmark = pytest.mark.realdata


def sites(cohort):
    columns = cohort.variants[["base_pair_location", "effect_allele", "other_allele"]]
    return [*columns.itertuples(index=False, name=None)]


@pytest.mark.parametrize("name", ["small", "smallmode0", "some_missing"])
def test_bed_equals_bed_reader(data, name):
    from bed_reader import open_bed

    path = data / f"formats/bed/{name}.bed"
    assert_array_equal(calls(read(path)), open_bed(path).read().T)


def test_every_vcf_of_the_specification(data):
    paths = sorted((data / "formats/vcf").rglob("*.vcf"))
    assert len(paths) == 78
    for path in paths:
        expected_sites, expected = read_vcf(path)
        if not expected_sites:
            with pytest.raises(InputError, match=r"holds no (people|variants)"):
                read(path)
            continue
        cohort = read(path)
        assert sites(cohort) == expected_sites, path
        assert_array_equal(calls(cohort), expected, str(path))
        assert cohort.variants["variant_id"].is_unique


def test_bcf_equals_its_vcf(data):
    binary, text = (read(data / f"formats/vcf/simple.{ending}") for ending in ("bcf", "vcf"))
    pd.testing.assert_frame_equal(binary.variants, text.variants)
    assert_array_equal(calls(binary), calls(text))


@pytest.mark.parametrize(
    ("name", "tolerance"),
    {"32bits": 1e-4, "16bits": 2e-4, "16bits.zstd": 2e-4, "v11": 2e-4, "8bits": 0.01, "3bits": 0.3}.items(),
)
def test_bgen_equals_its_gen(data, name, tolerance):
    gen = pd.read_csv(data / "formats/bgen/example.gen", sep=" ", header=None).set_index(2)
    cohort = read(data / f"formats/bgen/example.{name}.bgen")
    gen = gen.loc[cohort.variants["variant_id"]]
    chances = gen.loc[:, 6:].to_numpy(float).reshape(199, 500, 3)
    expected = np.where(chances.sum(axis=2) > 0, chances @ [0, 1, 2], np.nan)
    assert_allclose(dosages(cohort), expected, atol=tolerance)
    assert cohort.variants["effect_allele"].tolist() == gen[5].tolist()
    assert cohort.samples["IID"].iloc[-1] == "sample_500"


def test_bgen_of_mixed_ploidy_and_many_alleles(data):
    expected_sites, expected = read_vcf(data / "formats/bgen/complex.vcf")
    cohort = read(data / "formats/bgen/complex.bgen")
    assert sites(cohort) == expected_sites
    assert_array_equal(dosages(cohort), expected)
    assert_array_equal(dosages(read(data / "formats/bgen/complex.vcf")), expected)


def test_bgen_haplotypes(data):
    haplotypes = np.loadtxt(data / "formats/bgen/haplotypes.haps", usecols=range(6, 14))
    cohort = read(data / "formats/bgen/haplotypes.bgen")
    assert_array_equal(cohort.genotypes.first_haplotype(np.arange(4)), haplotypes[:, ::2])
    assert_array_equal(calls(cohort), haplotypes[:, ::2] + haplotypes[:, 1::2])


@pytest.mark.parametrize("name", ["formats/ped/sample", "crohn_5q31/crohn_5q31"])
def test_ped_equals_its_bed(data, name):
    text, binary = read(data / f"{name}.ped"), read(data / f"{name}.bed")
    pd.testing.assert_frame_equal(text.samples, binary.samples)
    assert_array_equal(counting(text, binary.variants["effect_allele"]), dosages(binary))


def test_toy_ped(data):
    cohort = read(data / "formats/ped/toy")
    assert sites(cohort) == [(1000, "0", "C"), (1001, "G", "A")]
    assert_array_equal(calls(cohort), [[np.nan, 0], [0, 1]])


def test_pgen_equals_plinks_own_export(data):
    cohort = read(data / "formats/pgen/all_ploidy")
    raw = pd.read_csv(
        pa.input_stream(data / "formats/pgen/plink2_test.raw.want.zst"),
        sep="\t",
        dtype={"PAT": str, "MAT": str},
    )
    # The export counts REF, and we have a row for each ALT.
    records = cohort.variants["variant_id"].str.split(":").str[0].to_numpy()
    alts = pd.DataFrame(calls(cohort)).groupby(records, sort=False).sum(min_count=1)
    assert raw["IID"].tolist() == cohort.samples["IID"].tolist()
    assert_array_equal(2 - alts.to_numpy(), raw.iloc[:, 6:].to_numpy().T)
    assert {*cohort.variants["chromosome"]} >= {"XY", "X", "Y", "MT"}


def test_pgen_equals_its_vcf_with_phase(data):
    pgen = read(data / "formats/pgen/chr21_phase3_start")
    vcf = read(data / "formats/pgen/1kg_phase3_chr21_start.vcf.gz")
    assert_array_equal(calls(vcf), read_vcf(data / "formats/pgen/1kg_phase3_chr21_start.vcf.gz")[1])
    rows = pd.Index(sites(vcf)).get_indexer(sites(pgen))
    shared = np.flatnonzero(rows >= 0)
    assert len(shared) == 482  # the VCF lacks the three multi-allelic records
    assert_array_equal(calls(pgen)[shared], calls(vcf)[rows[shared]])
    first = pgen.genotypes.first_haplotype(shared)
    assert_array_equal(first, vcf.genotypes.first_haplotype(rows[shared]))
    assert {*np.unique(first)} == {0, 1}


def test_thousand_genomes_males_are_called_on_x(data):
    cohort = read(data / "1kg_phase3_subset/1kg_phase3_subset.vcf.gz")
    on_x = cohort.genotypes.calls(np.flatnonzero(cohort.variants["chromosome"] == "X"))
    assert (on_x >= 0).mean() > 0.999
    assert 0.4 < (on_x != 1).all(axis=0).mean() < 0.6
