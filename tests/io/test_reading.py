import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesmclr import InputError, simulate
from bayesmclr.io import limits, read, read_cohorts, source_files, write_bed
from tests.oracles.genotype_files import calls, counting, dosages, vcf_records, write_vcf


@pytest.fixture(scope="module")
def study():
    return simulate(trios=9, cases=5, controls=11, variants=66, missing_rate=0.05, seed=1).cohort


@pytest.fixture
def prefix(study, tmp_path):
    write_bed(study, tmp_path / "study")
    return tmp_path / "study"


def plink2(*arguments):
    subprocess.run(
        ["plink2", "--threads", "1", "--memory", "640", *map(str, arguments)], check=True, capture_output=True
    )


def assert_same(cohort, study):
    columns = ["FID", "IID", "father", "mother", "sex", "status"]
    pd.testing.assert_frame_equal(cohort.samples[columns], study.samples[columns])
    pd.testing.assert_frame_equal(cohort.variants.iloc[:, :3], study.variants.iloc[:, :3])
    assert_array_equal(counting(cohort, study.variants["effect_allele"]), dosages(study))


@pytest.mark.parametrize("ending", ["", ".bed", ".bim", ".fam"])
def test_any_file_of_a_plink_set_names_it(study, prefix, ending):
    cohort = read(f"{prefix}{ending}")
    assert_same(cohort, study)
    assert cohort.notes == (
        "study: 43 people and 66 variants: 14 affected, 29 unaffected, 0 of unknown status.",
    )
    assert [file.name for file in source_files(f"{prefix}{ending}")] == [
        "study.bed",
        "study.bim",
        "study.fam",
    ]


@pytest.mark.peer("plink2")
@pytest.mark.parametrize(
    ("options", "ending", "pheno"),
    [
        ("--make-pgen", "pgen", None),
        ("--make-pgen vzs", "pgen", None),
        ("--export ped", "ped", None),
        ("--export compound-genotypes", "ped", None),
        ("--export ind-major-bed", "bed", None),
        ("--export vcf", "vcf", "study.fam"),
        ("--export vcf bgz id-paste=iid", "vcf.gz", "study.fam"),
        ("--export bcf", "bcf", "study.fam"),
        ("--export bgen-1.1", "bgen", "study.fam"),
        ("--export bgen-1.3 ref-first", "bgen", "study.fam"),
    ],
)
def test_one_study_is_the_same_in_every_format(study, prefix, options, ending, pheno):
    plink2("--bfile", prefix, *options.split(), "--out", prefix.with_name("other"))
    assert_same(read(prefix.with_name(f"other.{ending}"), pheno=pheno and prefix.with_name(pheno)), study)


@pytest.mark.peer("plink2")
def test_oxford_sample_file_gives_sex_and_status(study, prefix):
    plink2("--bfile", prefix, "--export", "bgen-1.2", "--out", prefix)
    for cohort in (read(f"{prefix}.bgen"), read(prefix, pheno=f"{prefix}.sample")):
        columns = ["FID", "IID", "sex", "status"]
        pd.testing.assert_frame_equal(cohort.samples[columns], study.samples[columns])


@pytest.mark.peer("plink2")
@pytest.mark.parametrize(
    ("options", "ending"), [("--make-pgen", "pgen"), ("--export bgen-1.2 ref-first", "bgen")]
)
def test_dosages_that_start_late_in_a_file(tmp_path, options, ending):
    records = [
        "1 5 a A G GT 0/1 ./. 1/1",
        "1 6 b A G GT:DS 0/0:0.05 0/1:0.6 1/1:.",
        "1 7 c A G GT 0/0 1/1 ./.",
    ]
    path = write_vcf(tmp_path / "a.vcf", "pqr", records)
    plink2("--vcf", path, "dosage=DS", *options.split(), "--out", tmp_path / "b")
    for cohort in (read(path), read(tmp_path / f"b.{ending}")):
        assert_allclose(dosages(cohort), [[1, np.nan, 2], [0.05, 0.6, 2], [0, 2, np.nan]], atol=2e-4)


def test_phase_is_kept_where_it_is_known(tmp_path):
    cohort = read(
        write_vcf(
            tmp_path / "a.vcf", "pqrs", ["1 4 . A G GT 0/1 0/1 0/1 0/1", "1 5 . A G,T GT 1|2 2|1 0/1 1/1"]
        )
    )
    assert cohort.genotypes.first_haplotype(np.arange(3)).clip(-1).tolist() == [
        [-1] * 4,
        [1, 0, -1, 1],
        [0, 1, 0, 0],
    ]


def test_ped_with_long_alleles(tmp_path):
    (tmp_path / "a.map").write_text("1 v1 100\n1 v2 200\n")
    (tmp_path / "a.ped").write_text("f a 0 0 1 2 A AT C C\nf b 0 0 2 1 A A C 0\nf c 0 0 2 1 AT A T C\n")
    cohort = read(tmp_path / "a")
    assert cohort.variants["effect_allele"].tolist() == ["AT", "T"]
    assert_array_equal(calls(cohort), [[1, 0, 1], [0, np.nan, 1]])


def write_chromosomes(study, folder, shuffle):
    for name in ["1", "2", "10"]:
        part = study.exclude_variants(study.variants["chromosome"] != name, "")
        order = np.random.default_rng(int(name)).permutation(43) if shuffle and name != "1" else np.arange(43)
        part = replace(part, samples=part.samples.iloc[order], genotypes=part.genotypes.take_people(order))
        write_bed(part, folder / f"study.chr{name}")
    whole = study.exclude_variants(~study.variants["chromosome"].isin(["1", "2", "10"]), "")
    return replace(whole, variants=whole.variants.reset_index(drop=True))


@pytest.mark.parametrize("shuffle", [False, True])
def test_one_file_a_chromosome(study, tmp_path, shuffle):
    whole = write_chromosomes(study, tmp_path, shuffle)
    listed = read(*(tmp_path / f"study.chr{name}" for name in (10, 2, 1)))
    for cohort in (listed, read(tmp_path / "study.chr*.bed"), read(tmp_path / "study.chr*")):
        assert_same(cohort, whole)
        assert {*cohort.samples["source"]} == {"study"}
    assert len(source_files(tmp_path / "*.bed")) == 9


def test_files_of_one_cohort_must_fit_together(study, prefix):
    write_bed(study.exclude_samples(np.arange(43) < 3, ""), prefix.with_name("fewer"))
    with pytest.raises(InputError, match=r"43 people and fewer\.bed 40, with 40 in both"):
        read(prefix, prefix.with_name("fewer"))
    with pytest.raises(InputError, match="many of the same variants"):
        read(prefix, prefix)


def test_controls_are_marked_whatever_the_table_says(study, prefix):
    vcf = write_vcf(prefix.with_name("public.vcf"), ["x", "y"], ["1 5 . A G GT 0/1 1/1"])
    table = pd.DataFrame({"IID": ["case1", "x"], "status": "case"})
    ours, public = read_cohorts(prefix, controls=[vcf], pheno=table)
    assert (
        public.samples["status"].tolist() == read(vcf, status="control").samples["status"].tolist() == [0, 0]
    )
    assert ours.samples["status"].dropna().tolist() == [1]


def test_conversion_is_private_reused_and_redone_when_the_file_changes(tmp_path, monkeypatch):
    path, cache = write_vcf(tmp_path / "a.vcf", "p", ["1 5 . A G GT 0/1"]), tmp_path / "cache"
    before = path.read_bytes()
    read(path, cache=cache)
    assert path.read_bytes() == before
    assert os.name == "nt" or [folder.stat().st_mode & 0o777 for folder in cache.iterdir()] == [0o700]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "cyvcf2", None)
        assert calls(read(path, cache=cache)).tolist() == [[1]]
        with pytest.raises(InputError, match="pip install cyvcf2"):
            read(path)
    written = path.stat()
    write_vcf(path, "p", ["1 5 . A G GT 1/1"])
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))  # the same size and time as before
    assert calls(read(path, cache=cache)).tolist() == [[2]]
    assert len([*cache.iterdir()]) == 1


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


@pytest.mark.parametrize(
    ("ending", "damage", "message"),
    [
        ("bed", lambda path: cut(path, 700), "has 700 bytes, but the 66 variants .* 43 people .* need 729"),
        ("bed", lambda path: cut(path, 0), "has 0 bytes"),
        ("bed", lambda path: path.write_text("chr1\t5\t9\n"), "is not a PLINK .bed"),
        ("bim", lambda path: path.write_text(path.read_text() + "1 x 0 5 A G\n"), "has 729 bytes.*need 740"),
        ("bim", lambda path: cut(path, -5), "line 66: 4 values, where 6"),
        ("bim", lambda path: cut(path, 0), "lists no variants"),
        ("bim", lambda path: path.write_text("1 x 0 far A G\n"), "position 'far'"),
        ("bim", lambda path: path.unlink(), r"study\.bim is missing"),
        ("fam", lambda path: cut(path, 0), "no rows"),
        ("fam", lambda path: cut(path, -7), "line 43"),
        ("fam", lambda path: path.write_text("f a 0 0 1 1\n" * 43), "'a' is listed twice"),
        ("fam", lambda path: path.write_bytes(b"\xff\xfef\0"), "not UTF-8"),
    ],
)
def test_damaged_plink_files(prefix, ending, damage, message):
    damage(prefix.with_suffix(f".{ending}"))
    with pytest.raises(InputError, match=message):
        read(prefix)


@pytest.mark.peer("plink2")
@pytest.mark.parametrize("size", [-40, 9, 0])
@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ("--make-pgen", "pgen"),
        ("--export ped", "ped"),
        ("--export bgen-1.2", "bgen"),
        ("--export bcf", "bcf"),
        ("--export vcf", "vcf"),
        ("--export vcf bgz", "vcf.gz"),
    ],
)
def test_truncated_files_leave_nothing_behind(prefix, options, ending, size, capfd):
    plink2("--bfile", prefix, *options.split(), "--out", prefix)
    cut(prefix.with_suffix(f".{ending}"), size)
    with pytest.raises(InputError, match=f"study.{ending}"):
        read(f"{prefix}.{ending}", cache=prefix.with_name("cache"))
    assert not [*prefix.parent.glob("cache/*")]
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 5 . A G DS 0.1 2.6", "is 2.6"),
        ("1 5 . A G GT 0/1", "record 1 is malformed"),
        ("1 5 . A G GT 0/1 0/2", "allele 2"),
    ],
)
def test_impossible_vcf_records(tmp_path, record, message):
    with pytest.raises(InputError, match=message):
        read(write_vcf(tmp_path / "a.vcf", "pq", [record]))


def test_empty_and_short_vcf_lines(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", "pq", ["1 5 . A G GT 0/1 1/1"])
    path.write_text(path.read_text() + "\n")
    assert calls(read(path)).tolist() == [[1, 2]]
    path.write_text(path.read_text() + "1\t7")
    with pytest.raises(InputError, match="is malformed"):
        read(path)


def test_a_sample_file_in_another_order_follows_the_bgen(tmp_path):
    from bgen import BgenWriter

    with BgenWriter(tmp_path / "a.bgen", n_samples=2, samples=["p", "q"]) as bgen:
        bgen.add_variant("v", "rs1", "1", 5, ["A", "G"], np.array([[1.0, 0, 0], [0, 0, 1.0]]))
    (tmp_path / "a.sample").write_text("ID_1 ID_2 missing status\n0 0 0 B\nf q 0 1\nf p 0 0\n")
    cohort = read(tmp_path / "a.bgen")
    assert cohort.samples[["IID", "status"]].to_numpy().tolist() == [["p", 0], ["q", 1]]
    assert calls(cohort).tolist() == [[0, 2]]


def test_paths_that_are_no_genotypes(tmp_path):
    (tmp_path / "notes.txt").touch()
    for name, message in [("absent", "no such file"), ("notes.txt", "not a genotype file"), ("", "a folder")]:
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


@pytest.mark.parametrize("what", ["people", "variants", "bytes of table", "columns"])
def test_limits(prefix, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 5)
    with pytest.raises(InputError, match=f"{what} or more, and the limit is 5"):
        read(prefix)


def test_vcf_needs_no_other_program(study, prefix):
    records = vcf_records(study.variants, study.genotypes.calls(np.arange(66)))
    path = write_vcf(prefix.with_suffix(".vcf"), study.samples["IID"], records)
    assert_same(read(path, pheno=f"{prefix}.fam"), study)


@pytest.mark.peer("plink2")
def test_a_pgen_of_hard_calls_starts_no_compiler(prefix):
    plink2("--bfile", prefix, "--make-pgen", "--out", prefix)
    code = (
        "import sys, numpy, bayesmclr; bayesmclr.read(sys.argv[1]).genotypes.raw_packed(numpy.arange(66));"
        "assert 'numba.np.arraymath' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, f"{prefix}.pgen"], check=True)
