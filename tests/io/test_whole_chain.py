"""From files to the screen, through QC, the eigenmap and matching, however the study is written down."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesmclr as bm
from bayesmclr.io import read_cohorts, write_bed
from tests.oracles.genotype_files import vcf_records, write_vcf

COMPLEMENT = {"A": "T", "G": "C"}


@pytest.fixture(scope="module")
def study():
    """With missing calls, X, and a control typed twice, so that QC has something to decide."""
    design = {"trios": 30, "cases": 20, "controls": 100, "variants": 1500, "fst": 0.1}
    simulated = bm.simulate(**design, effects=[2], frequencies=(0.2, 0.6), missing_rate=0.01, seed=3).cohort
    samples, variants = simulated.samples, simulated.variants.copy()
    calls = simulated.genotypes.calls(np.arange(len(variants))).copy()
    first, second = np.flatnonzero(simulated.roles["role"] == "control")[:2]
    calls[:, second] = calls[:, first]
    x = np.arange(len(variants) - 30, len(variants))
    variants.loc[x, ["chromosome", "base_pair_location"]] = pd.DataFrame(
        {"chromosome": "X", "base_pair_location": 10**7 + 10**4 * x}, x
    )
    rng, male = np.random.default_rng(3), (samples["sex"] == 1).to_numpy()
    maternal, paternal = rng.integers(0, 2, (2, len(x), len(samples)))
    father, mother = simulated.parents
    child = father >= 0
    maternal[:, child], paternal[:, child] = paternal[:, mother[child]], maternal[:, father[child]]
    calls[x] = maternal + np.where(male, maternal, paternal)
    return bm.Cohort.from_arrays(calls, samples, variants)


def chain(*paths, **options):
    """Who is compared with whom, and each variant's statistics for the allele A (or T), by position."""
    cohort = bm.quality_control(bm.merge(*read_cohorts(*paths, **options)), threads=1)
    strata = bm.match(cohort, bm.eigenmap(cohort, threads=1), threads=1)
    table = bm.screen(cohort, strata, threads=1).table
    sign = np.where(table["effect_allele"].isin(["A", "T"]), 1, -1)
    table = table.assign(z=sign * table["z"], beta=sign * table["beta"])
    table = table.set_index(["chromosome", "base_pair_location"]).sort_index()
    groups = {frozenset(people) for _, people in strata.table.groupby("stratum")["IID"]}
    return groups, table[["z", "beta", "standard_error", "neg_log_10_p_value"]]


def assert_same(found, expected):
    assert found[0] == expected[0]
    assert found[1].index.equals(expected[1].index)
    assert_allclose(found[1], expected[1], rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def prefix(study, tmp_path_factory):
    write_bed(study, prefix := tmp_path_factory.mktemp("chain") / "study")
    return prefix


@pytest.fixture(scope="module")
def expected(prefix):
    groups, table = chain(prefix)
    assert len({"control1", "control2"} & set().union(*groups)) == 1
    assert table["z"].max() > 4
    assert table.loc["X", "z"].count() == 30
    return groups, table


def part(study, people, variants, swap=False):
    """These people and variants in this order, counting the other allele where `swap` holds."""
    table = study.variants.iloc[variants]
    effect, other = table["effect_allele"], table["other_allele"]
    table = table.assign(
        effect_allele=np.where(swap, other, effect), other_allele=np.where(swap, effect, other)
    )
    genotypes = study.genotypes.take_people(people).take_variants(variants, swap=swap)
    return replace(study, samples=study.samples.iloc[people], variants=table, genotypes=genotypes)


@pytest.mark.peer("plink2")
@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ("--make-pgen", "pgen"),
        ("--export ped", "ped"),
        ("--export vcf bgz --output-chr chrM", "vcf.gz"),
        ("--export bcf id-paste=iid", "bcf"),
        ("--export bgen-1.2 --output-chr 26", "bgen"),
    ],
)
def test_every_format_gives_the_same_screen(prefix, expected, tmp_path, options, ending):
    command = f"plink2 --threads 1 --memory 640 {options}".split()
    subprocess.run([*command, "--bfile", prefix, "--out", tmp_path / "a"], check=True, capture_output=True)
    pheno = None if ending in ("pgen", "ped") else f"{prefix}.fam"
    assert_same(chain(tmp_path / f"a.{ending}", pheno=pheno), expected)


def test_plink_trios_with_a_vcf_of_controls_give_the_same_screen(study, expected, tmp_path):
    control, variants = (study.roles["role"] == "control").to_numpy(), np.arange(len(study.variants))
    write_bed(part(study, ~control, variants), tmp_path / "trios")
    swap, flip = np.random.default_rng(0).random((2, len(variants))) < 0.3
    controls = part(study, control, variants, swap)
    table = controls.variants.assign(variant_id=".", chromosome="chr" + controls.variants["chromosome"])
    for column in ("effect_allele", "other_allele"):
        table[column] = table[column].mask(flip, table[column].map(COMPLEMENT))
    records = vcf_records(table, controls.genotypes.calls(variants))
    vcf = write_vcf(tmp_path / "controls.vcf", controls.samples["IID"], records)
    sexes = controls.samples[["IID", "sex"]]
    assert_same(chain(tmp_path / "trios", controls=[vcf], pheno=sexes), expected)


@settings(max_examples=4)
@given(st.integers(0, 2**32))
def test_order_and_counted_allele_do_not_matter(study, expected, tmp_path_factory, seed):
    rng, folder, paths = np.random.default_rng(seed), tmp_path_factory.mktemp("shuffled"), []
    control = (study.roles["role"] == "control").to_numpy()
    early = study.variants["chromosome"].str.len().to_numpy() == 1
    for name, people in {"trios": ~control, "controls": control}.items():
        for number, chosen in enumerate([early, ~early]):
            rows, columns = (rng.permutation(np.flatnonzero(mask)) for mask in (chosen, people))
            paths.append(folder / f"{name}{number}")
            write_bed(part(study, columns, rows, rng.random(len(rows)) < 0.5), paths[-1])
    assert_same(chain(*rng.permutation(paths)), expected)
