import itertools
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.planes import GenotypeCounter
from bayesmclr.kinship import find_relatives, king
from bayesmclr.kinship.panel import PANEL_SIZE, Panel
from tests.oracles.quality import king_robust


def cohort_of(calls):
    return bm.Cohort.from_arrays(calls, pd.DataFrame({"IID": [str(k) for k in range(calls.shape[1])]}))


@given(st.integers(1, 1200), st.integers(2, 70), st.integers(0, 99))
def test_counts_equal_the_definition(variants, people, seed):
    rng = np.random.default_rng(seed)
    calls = rng.integers(-1, 3, (variants, people))
    kept = np.r_[True, rng.random(people - 1) < 0.8]
    cohort, calls = cohort_of(calls).exclude_samples(~kept, "left out"), calls[:, kept]
    first, second = rng.integers(kept.sum(), size=(2, 10))
    found = Panel.read(cohort, np.arange(variants)).compare(first, second)
    ours = np.column_stack([found.shared, found.both_heterozygous, found.opposite, found.kinship])
    expected = [king_robust(calls[:, one], calls[:, two]) for one, two in zip(first, second, strict=True)]
    np.testing.assert_allclose(ours, expected, atol=1e-12)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 99))
def test_genotypes_are_counted_by_group_across_sources(left, right, seed):
    rng = np.random.default_rng(seed)
    calls = rng.integers(-1, 3, (5, left + right))
    sources = [Genotypes.from_stores(Store.from_values(part)) for part in np.hsplit(calls, [left])]
    genotypes, groups = Genotypes.side_by_side(sources), rng.integers(4, size=left + right)
    counts = GenotypeCounter(genotypes, groups, 4)(genotypes.raw_packed(np.arange(5)))
    for group, copies in itertools.product(range(4), range(3)):
        assert (counts[:, group, copies] == (calls[:, groups == group] == copies).sum(axis=1)).all()


@pytest.mark.parametrize(("missing", "cutoff"), [(0, 0.0884), (0.15, 0.0884), (0.02, 0.177), (0.02, 0.0)])
def test_the_search_equals_comparing_everyone_in_full(missing, cutoff):
    rng = np.random.default_rng(1)
    alleles = rng.random((2, 9000, 300)) < rng.uniform(0.05, 0.95, (9000, 1))
    # Half of the people share one stretch of a haplotype with someone else, so kinships straddle the cutoff.
    for person, share in enumerate(np.linspace(0.25, 0.85, 150)):
        alleles[0, : int(9000 * share), 299 - person] = alleles[0, : int(9000 * share), person]
    calls = np.where(rng.random((9000, 300)) < missing, -1, alleles.sum(axis=0))
    cohort = cohort_of(calls)
    first, second = np.triu_indices(300, 1)
    related = Panel.read(cohort, np.arange(9000)).compare(first, second).kinship > cutoff
    table = find_relatives(cohort, min_kinship=cutoff, threads=2).table
    assert related.sum() > 20
    assert table["IID2"].astype(int).tolist() == first[related].tolist()
    assert table["IID1"].astype(int).tolist() == second[related].tolist()


def test_pairs_are_found_across_the_edges_of_tiles():
    calls = np.random.default_rng(0).integers(3, size=(1100, 4400), dtype=np.int8)
    pairs = [(0, 4095), (1, 4096), (255, 256), (257, 4352), (4398, 4399)]
    for one, two in pairs:
        calls[:, two] = calls[:, one]
    table = find_relatives(cohort_of(calls), min_kinship=0.354).table
    assert list(zip(table["IID2"].astype(int), table["IID1"].astype(int), strict=True)) == pairs


def test_a_large_file_is_thinned_to_common_variants():
    cohort = bm.simulate(trios=3, cases=0, controls=40, variants=50_000, frequencies=(0.01, 0.5)).cohort
    relatives = find_relatives(cohort)
    assert relatives.summary() == {"variants": f"{PANEL_SIZE:,}", "first-degree": "6 pairs"}
    assert relatives.plot().collections[0].get_offsets().shape == (6, 2)


def test_refusals(monkeypatch):
    clones = cohort_of(np.ones((10, 10), int))
    with pytest.raises(bm.InputError, match="min_kinship"):
        find_relatives(clones, min_kinship=0.5)
    with pytest.raises(bm.InputError, match="autosomal"):
        find_relatives(clones.exclude_variants(np.ones(10, bool), "left out"))
    monkeypatch.setattr(king, "MAX_PAIRS", 40)
    with pytest.raises(bm.InputError, match="More than 40 pairs"):
        find_relatives(clones)


@pytest.mark.realdata
@pytest.mark.peer("plink2")
@pytest.mark.parametrize(
    "path",
    ["hapmap3_asw_mxl_trios/hapmap3_asw_mxl_trios", "hapmap2_trios/with_duplicates", "1kg_phase1/1kg_phase1"],
)
def test_the_table_equals_plinks(data, tmp_path, path):
    options = ["--make-king-table", "--king-table-filter", "0.0884", "--out", tmp_path / "peer"]
    subprocess.run(["plink2", "--bfile", data / path, *options], check=True, capture_output=True)
    find_relatives(bm.read(data / f"{path}.bed")).save(tmp_path / "ours.kin0")
    ours, theirs = (
        pd.read_csv(tmp_path / f"{name}.kin0", sep="\t").sort_values(["IID1", "IID2"], ignore_index=True)
        for name in ("ours", "peer")
    )
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5)


@pytest.mark.realdata
def test_the_hidden_first_degree_pairs_are_found(data):
    table = find_relatives(bm.read(data / "hapmap3_asw_mxl_trios/hapmap3_asw_mxl_trios.bed")).table
    hidden = table.query("FID1 != FID2")["KINSHIP"]
    # A fourteenth pair, at 0.178, lies on the border with the second degree.
    assert ((hidden > 0.18).sum(), (hidden > 0.177).sum()) == (13, 14)
