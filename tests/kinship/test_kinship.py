import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmclr as bm
from bayesmclr.io import write_bed
from bayesmclr.kinship import Kinship, moments, predicted_inflation
from tests.oracles.mixed import correlation_kinship, counts_of, pedigree_kinship


@pytest.fixture(scope="module")
def cohort():
    return bm.simulate(trios=15, cases=20, controls=36, variants=2500, fst=0.1).cohort


@pytest.fixture(scope="module")
def gappy():
    return bm.simulate(trios=15, cases=20, controls=36, variants=2500, missing_rate=0.03).cohort


@st.composite
def pedigrees(draw):
    parents = []
    for person in range(draw(st.integers(2, 12))):
        father, mother = (draw(st.sampled_from([None, *range(person)])) for _ in range(2))
        parents.append((father, None if mother == father else mother))
    return parents, draw(st.permutations(range(len(parents))))


@given(pedigrees())
def test_pedigree_kinship_is_the_recursion_in_any_order_and_through_excluded_people(drawn):
    parents, order = drawn
    names = [["" if parent is None else f"p{parent}" for parent in couple] for couple in parents]
    samples = pd.DataFrame(names, columns=["father", "mother"]).rename("p{}".format).reset_index(names="IID")
    cohort = bm.Cohort.from_arrays(np.ones((1, len(order))), samples.assign(FID="f").iloc[order])
    found = bm.kinship(cohort.exclude_samples(np.arange(len(order)) == 0, "x"), kinship_estimator="pedigree")
    assert found.matrix == pytest.approx(pedigree_kinship(parents)[np.ix_(order[1:], order[1:])], abs=1e-6)


def test_the_child_of_siblings_whose_parents_are_not_listed_is_inbred():
    samples = pd.DataFrame({"FID": "f", "IID": [*"abc"], "father": [*"xxa"], "mother": [*"yyb"]})
    found = bm.kinship(bm.Cohort.from_arrays(np.ones((1, 3)), samples), kinship_estimator="pedigree")
    assert found.table["inbreeding"].tolist() == pytest.approx([0, 0, 0.25])


def test_estimators_are_their_definitions(cohort):
    x = counts_of(cohort)
    deviations = x - x.mean(axis=1, keepdims=True)
    expected = {
        "correlation": correlation_kinship(x),
        "centred": deviations.T @ deviations / (x.mean(axis=1) * (2 - x.mean(axis=1))).sum(),
        "ibs": np.array([1 - np.abs(x - x[:, [person]]).mean(axis=0) / 2 for person in range(x.shape[1])]),
        "allele-sharing": (x - 1).T @ (x - 1) / (2 * len(x)) + 0.5,
    }
    for name, matrix in expected.items():
        assert bm.kinship(cohort, kinship_estimator=name).matrix == pytest.approx(matrix, abs=2e-6), name


def test_dosages_count_and_sex_chromosomes_do_not(cohort):
    dosages = 0.25 + 0.75 * counts_of(cohort)
    variants = cohort.variants.assign(chromosome=np.where(np.arange(2500) < 2000, "1", "X"))
    found = bm.kinship(bm.Cohort.from_arrays(dosages, cohort.samples, variants))
    assert found.matrix == pytest.approx(correlation_kinship(dosages[:2000]), abs=2e-6)


@pytest.mark.parametrize("shrink", [1, 0.9], ids=["calls", "dosages"])
def test_tiles_and_threads_change_nothing(gappy, monkeypatch, shrink):
    cohort = bm.Cohort.from_arrays(shrink * gappy.genotypes.dosages(np.arange(2499)), gappy.samples)
    whole = bm.kinship(cohort).matrix
    monkeypatch.setattr(moments, "TILE", 30)
    one, three = (bm.kinship(cohort, threads=threads).matrix for threads in (1, 3))
    assert np.array_equal(one, three)
    assert one == pytest.approx(whole, abs=3e-6)


def test_iterated_frequencies_are_the_founders_and_a_fixed_point(cohort):
    x = counts_of(cohort)
    founders = x[:, cohort.samples["father"] == ""].mean(axis=1) / 2
    found = bm.kinship(cohort, kinship_frequencies="iterated").matrix.astype(float)
    varies = (founders > 0) & (founders < 1)
    assert found == pytest.approx(correlation_kinship(x[varies], founders[varies]), abs=1e-5)
    weights = np.linalg.solve(found + 1e-6 * np.eye(len(found)), np.ones(len(found)))
    assert x @ weights / weights.sum() / 2 == pytest.approx(founders, abs=1e-3)


@pytest.mark.peer("plink1.9")
def test_plink_agrees_with_missing_calls(gappy, tmp_path):
    write_bed(gappy, prefix := tmp_path / "study")
    for task in (["--distance", "ibs", "square", "flat-missing"], ["--make-grm-bin"]):
        command = ["plink1.9", "--bfile", prefix, "--nonfounders", *task, "--memory", "200", "--out", prefix]
        subprocess.run(command, check=True, capture_output=True)
    assert bm.kinship(gappy, kinship_estimator="ibs").matrix == pytest.approx(
        np.loadtxt(f"{prefix}.mibs"), abs=1e-6
    )
    assert bm.kinship(gappy).matrix == pytest.approx(Kinship.load(prefix).matrix, abs=1e-3)


def test_the_truncated_form_has_the_leading_eigenpairs_and_the_trace():
    cohort = bm.simulate(trios=0, cases=50, controls=100, variants=2000, fst=0.1, missing_rate=0.03).cohort
    full, short = bm.kinship(cohort), bm.kinship(cohort, kinship_rank=2)
    values, vectors = np.linalg.eigh(full.matrix.astype(float))
    basis = short.eigenbasis()
    assert short.matrix is None
    assert basis.values == pytest.approx(values[:-3:-1], rel=1e-4)
    assert np.abs(basis.vectors.T @ vectors[:, :-3:-1]) == pytest.approx(np.eye(2), abs=1e-3)
    assert basis.rest == pytest.approx(values[:-2].mean(), rel=1e-4)
    some, rows = short.eigenbasis(np.arange(100)), slice(100)
    assert some.factor @ some.factor.T == pytest.approx(basis.factor[rows] @ basis.factor[rows].T, abs=1e-5)


def test_files_keep_the_matrix_and_the_eigenbasis(gappy, tmp_path, monkeypatch):
    found = bm.kinship(gappy)
    basis = found.eigenbasis()
    assert found.eigenbasis() is basis
    found.save(tmp_path / "k")
    found.save(tmp_path / "k.npz")
    assert np.array_equal(np.fromfile(tmp_path / "k.grm.bin", "<f4"), 2 * found.matrix[np.tril_indices(101)])
    assert np.fromfile(tmp_path / "k.grm.N.bin", "<f4").mean() == pytest.approx(2500 * 0.97**2, rel=0.01)
    assert Kinship.load(tmp_path / "k.grm.bin").matrix == pytest.approx(found.matrix, abs=1e-7)
    monkeypatch.delattr(Kinship, "_decompose")
    again = Kinship.load(tmp_path / "k.npz")
    assert np.array_equal(again.eigenbasis().vectors, basis.vectors)
    assert again.summary() == found.summary()
    assert again.plot().get_ylabel() == "Pairs"
    assert again.truncated(5).plot().get_ylabel() == "Eigenvalue"


def test_bad_files_are_refused(cohort, tmp_path):
    bm.kinship(cohort).save(prefix := tmp_path / "k")
    whole = (values := tmp_path / "k.grm.bin").read_bytes()
    (tmp_path / "k.npz").write_bytes(whole)
    for contents, source, message in [
        (whole, tmp_path / "absent", "no such file"),
        (whole, tmp_path / "k.npz", "not a saved kinship"),
        (whole[:-4], prefix, "20,600 bytes.*need 20,604"),
        (whole[:-4] + np.float32("nan").tobytes(), prefix, "not numbers"),
    ]:
        values.write_bytes(contents)
        with pytest.raises(bm.InputError, match=message):
            Kinship.load(source)


def test_too_many_people_are_refused_with_the_remedy():
    people = pd.DataFrame({"IID": np.arange(20_001).astype(str), "status": np.arange(20_001) % 2})
    cohort = bm.Cohort.from_arrays(np.zeros((1, 20_001), np.int8), people)
    for attempt in (lambda: bm.kinship(cohort), lambda: bm.screen(cohort, method="lmm")):
        with pytest.raises(bm.InputError, match=r"limited to 20,000 people.*kinship_rank"):
            attempt()


@pytest.mark.parametrize(
    "options",
    [
        {"kinship_rank": 0},
        {"kinship_estimator": "king"},
        {"kinship_estimator": "ibs", "kinship_frequencies": "iterated"},
    ],
)
def test_bad_options_are_refused(cohort, options):
    with pytest.raises(bm.InputError):
        bm.kinship(cohort, **options)


def test_predicted_lambda_is_the_papers_ratio(cohort):
    y = cohort.samples["status"].to_numpy()
    n1, n0, matrix = y.sum(), (1 - y).sum(), correlation_kinship(counts_of(cohort))
    terms = n0 / n1 * np.outer(y, y) + n1 / n0 * np.outer(1 - y, 1 - y) - (y[:, None] - y) ** 2
    expected = (terms * matrix).sum() / (np.trace(matrix) - matrix.sum() / len(y))
    assert predicted_inflation(cohort) == pytest.approx(expected, rel=1e-4)
    shifted = Kinship.from_matrix(cohort.samples, matrix + 0.3)
    assert predicted_inflation(cohort, grm=shifted) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rank", [None, 5])
def test_too_many_people_for_identity_by_state_names_a_remedy_that_works(rank):
    cohort = bm.simulate(trios=0, cases=0, controls=20_001, variants=2).cohort
    with pytest.raises(bm.InputError, match=r"20,000 people.*kinship_estimator='correlation'.*kinship_rank"):
        bm.kinship(cohort, kinship_estimator="ibs", kinship_rank=rank)
