from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.io import with_phenotypes, with_status, write_bed
from bayesmclr.io.subsets import is_genome_wide


@pytest.fixture(scope="module")
def cohort():
    return bm.simulate(trios=10, cases=10, controls=20, variants=440, seed=1).cohort


def small():
    people = pd.DataFrame({"FID": ["f", "f", "g", "h"], "IID": ["a", "b", "b", "007"]})
    variants = pd.DataFrame({"variant_id": ["rs1", "rs2;rs9", "rs3", "rs4"], "chromosome": [1, 2, 7, "X"]})
    return bm.Cohort.from_arrays(np.arange(16).reshape(4, 4) % 3, people, variants)


@pytest.mark.parametrize(
    "text",
    [
        "f a\nh 007\nz z\n",
        "f\ta\t0\t0\t1\t2\r\nh\t007\t0\t0\t1\t2\r\nz\tz\t0\t0\t1\t2\r\n",
        "f a\nh 007 withdrew last year\n\nz z\nf a\n",
        "#FID IID\nf a\nh 007\nz z",
        "#IID\na\n007\nz\n",
        "a\n007\nz\n",
        "IID,why\na,moved\n007,moved\nz,moved\n",
    ],
)
def test_lists_of_people_are_read_as_plink_reads_them(text, tmp_path):
    (file := tmp_path / "people.txt").write_text(text)
    kept, rest = bm.subset(small(), keep=file), bm.subset(small(), remove=file)
    assert kept.samples["IID"].tolist() == ["a", "007"]
    assert rest.samples["FID"].tolist() == ["f", "g"]
    assert rest.excluded_samples["reason"].tolist() == ["in --remove"] * 2
    assert kept.notes[0].endswith("not in the genotypes: 1.")
    np.testing.assert_array_equal(kept.genotypes.calls([0, 1]), small().genotypes.calls([0, 1])[:, [0, 3]])


@pytest.mark.parametrize(
    "text", ["rs2;rs9\nrs4\nrs5\n", "rs2;rs9 rs4\nrs5", "SNP p\nrs2;rs9 0.1\nrs4,0.2\nrs5 0.3\n"]
)
def test_lists_of_variants(text, tmp_path):
    (file := tmp_path / "variants.txt").write_text(text)
    kept = bm.subset(small(), extract=file)
    assert kept.variants["variant_id"].tolist() == ["rs2;rs9", "rs4"]
    assert kept.notes[0].endswith("not in the genotypes: 1.")
    assert bm.subset(small(), exclude=file).variants["variant_id"].tolist() == ["rs1", "rs3"]


@pytest.mark.parametrize(
    ("given", "kept"), [("1-3,X", "1 2 X"), ("chr7", "7"), (23, "X"), ([1, "x"], "1 X"), ("2 - X", "2 7 X")]
)
def test_chromosomes(given, kept):
    assert bm.subset(small(), chr=given).variants["chromosome"].tolist() == kept.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chr": "7-2"}, "Write it as"),
        ({"chr": 9}, "leaves none"),
        ({"keep": []}, "leaves none"),
        ({"remove": ["b"]}, "which IID 'b'"),
        ({"extract": "absent.txt"}, "no such file"),
    ],
)
def test_a_subset_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.subset(small(), **options)


def test_an_empty_list_removes_nobody_and_read_takes_subsets(tmp_path):
    write_bed(small(), tmp_path / "geno")
    (empty := tmp_path / "empty").write_text("# none failed\nFID IID\n")
    read = bm.read(tmp_path / "geno", keep=[("g", "b"), ("f", "a")], remove=empty, exclude=empty, chr="1-22")
    assert read.genotypes.shape == (3, 2)


@pytest.mark.parametrize("way", ["remove", "keep", "blank", "unlisted", "blank and removed"])
def test_leaving_out_probands_makes_no_controls(cohort, way):
    samples, proband = cohort.samples, cohort.roles["role"] == "proband"
    blank = replace(cohort, samples=samples.assign(status=samples["status"].mask(proband)))
    less = {
        "remove": bm.subset(cohort, remove=samples[proband]),
        "keep": bm.subset(cohort, keep=samples[~proband]),
        "blank": blank,
        "unlisted": with_phenotypes(cohort, samples.loc[~proband, ["FID", "IID", "status"]]),
        "blank and removed": bm.subset(blank, remove=samples[proband]),
    }[way]
    assert (less.roles["role"] == "control").sum() == 20
    assert (Sample.of(less).outcome == 0).sum() == 20
    given = bm.Strata.from_table(samples[["FID", "IID"]].assign(stratum=1), less)
    assert (given.table["role"] == "control").sum() == 20


def test_families_of_controls_still_give_controls(cohort):
    assert (with_status(cohort, "control").roles["role"] == "control").sum() == 20 + 30


def test_broken_trios_are_counted(cohort):
    probands = np.flatnonzero(cohort.roles["role"] == "proband")
    father, mother = cohort.parents
    gone = [*probands[:3], father[probands[0]], mother[probands[0]], father[probands[5]]]
    notes = " ".join(bm.subset(cohort, remove=cohort.samples.iloc[gone]).notes)
    assert "breaks 1 trio by leaving out a parent" in notes
    assert "breaks 2 trios by leaving out the proband" in notes


def test_only_a_long_and_even_list_stands_for_the_genome(cohort):
    names = cohort.variants["variant_id"]
    assert is_genome_wide(cohort, names[names.index % 10 > 0])
    assert not is_genome_wide(cohort, names[:280])
    assert not is_genome_wide(cohort, names[::5])
