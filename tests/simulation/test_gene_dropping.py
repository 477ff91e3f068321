import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.simulation import simulate_population
from tests.oracles.simulation import assert_fits, family_types, pair_sharing, rows, table_1

ONE_FREQUENCY = {"fst": 0, "frequencies": (0.3, 0.3), "variants": 400}
# Children come before their parents; d's parents are full siblings; x is not listed; e has one parent.
LOOPED = "f d b c 0 -9\nf b a x 1 -9\nf c a x 2 -9\nf a 0 0 1 -9\nf e d 0 2 -9\n"


@pytest.mark.parametrize(
    ("design", "first", "second", "ibd"),
    [
        ({"sibships": 300}, "child1", "child2", (0.25, 0.5, 0.25)),
        ({"sibships": 300}, "mother", "child2", (0, 1, 0)),
        ({"sibships": 300}, "father", "mother", (1, 0, 0)),
        ({"cousin_pairs": 300}, "cousin1", "cousin2", (0.75, 0.25, 0)),
    ],
)
def test_relatives_have_the_exact_joint_genotypes(design, first, second, ibd):
    cohort = simulate_population(people=7, **design, **ONE_FREQUENCY).cohort
    calls, names = cohort.genotypes.calls(np.arange(400)), cohort.samples["IID"].str
    observed = rows(calls[:, names.endswith(first)], calls[:, names.endswith(second)])
    assert_fits(observed, pair_sharing(0.3, ibd))


def test_trios_without_an_effect_follow_mendel():
    cohort = simulate_population(sibships=300, siblings=1, **ONE_FREQUENCY).cohort
    assert_fits(family_types(cohort, np.arange(400)), table_1(0.3, 1))


def test_a_looped_pedigree_gives_its_kinship_and_inbreeding(tmp_path):
    (tmp_path / "family.fam").write_text(LOOPED)
    cohort = simulate_population(
        pedigree=tmp_path / "family.fam", **ONE_FREQUENCY | {"variants": 10**5}
    ).cohort
    assert cohort.samples["IID"].tolist() == [*"dbcae"]
    standard = (cohort.genotypes.calls(np.arange(10**5)) - 0.6) / np.sqrt(4 * 0.3 * 0.7)
    sixteenths = [[10, 6, 6, 4, 5], [6, 8, 4, 4, 3], [6, 4, 8, 4, 3], [4, 4, 4, 8, 2], [5, 3, 3, 2, 8]]
    np.testing.assert_allclose(standard.T @ standard / 10**5, np.divide(sixteenths, 16), atol=0.008)
    exact = bm.kinship(cohort, kinship_estimator="pedigree").matrix
    np.testing.assert_allclose(exact, np.divide(sixteenths, 16), atol=1e-6)


def test_given_ancestry_goes_to_whole_families():
    population = simulate_population(people=1, cousin_pairs=1, ancestry=[[1, 0], [0.25, 0.75]], variants=5)
    assert population.ancestry.tolist() == [[1, 0], [0.25, 0.75], [0.25, 0.75]]
    assert population.people["genotyped"].tolist() == [True] * 3 + [False] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "0 people"),
        ({"people": 2, "ancestry": np.eye(3)}, "a row for each of the 2"),
        ({"people": 2, "ancestry": np.ones((2, 2))}, "add up to 1"),
        ({"pedigree": pd.DataFrame({"IID": ["a"]})}, "no column FID"),
        (
            {"pedigree": pd.DataFrame({"FID": "f", "IID": [*"ab"], "father": [*"ba"], "mother": "m"})},
            "has a loop",
        ),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        simulate_population(variants=5, **options)
