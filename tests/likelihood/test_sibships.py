from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from bayesmclr.likelihood.sibships import total_distribution
from tests.oracles.score import possible_children
from tests.studies import assert_mean_square_is_one, draw_alleles


@pytest.mark.parametrize("known", [-1, 0, 1, 2])
@pytest.mark.parametrize(("children", "affected"), [(2, 1), (2, 2), (3, 1), (4, 2)])
def test_the_score_has_mean_zero_whatever_the_missing_parents_are(known, children, affected):
    for father, mother in product([known] if known >= 0 else range(3), range(3)):
        score, excess = 0.0, 0.0
        for sibship, ways in Counter(product(possible_children(father, mother), repeat=children)).items():
            probability = total_distribution(known, tuple(map(sibship.count, range(3))), affected)
            totals = np.arange(len(probability))
            deviation = sum(sibship[:affected]) - probability @ totals
            score += ways * deviation
            excess += ways * (deviation**2 - probability @ (totals - probability @ totals) ** 2)
        assert (score, excess) == pytest.approx((0, 0), abs=1e-9)


def sibships_with_one_parent(seed, families, variants, beta=0.0):
    """Two affected children and one unaffected; fathers are not genotyped. Frequencies differ by family."""
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(0.1, 0.6, (variants, families))
    father, mother = (np.add(*draw_alleles(rng, frequency, frequency.shape)) for _ in range(2))
    children = []
    for effect in (beta, beta, 0):
        chance = [
            parent * np.exp(effect) / (2 - parent + parent * np.exp(effect)) for parent in (father, mother)
        ]
        children.append(sum(rng.random(frequency.shape) < each for each in chance))
    people = pd.DataFrame(
        {
            "FID": np.tile(np.arange(families), 4),
            "IID": np.repeat(["a", "b", "c", "mother"], families),
            "father": np.repeat(["father"] * 3 + [""], families),
            "mother": np.repeat(["mother"] * 3 + [""], families),
            "status": np.repeat([1, 1, 0, 0], families),
        }
    )
    return bm.Cohort.from_arrays(np.hstack([*children, mother]), people)


def test_reconstruction_holds_its_size_and_recovers_an_effect():
    null = bm.screen(sibships_with_one_parent(1, 150, 3000), method="tdt", reconstruct_parents=True).table
    assert_mean_square_is_one(null["z"])
    assert abs(null["z"].mean()) < 4 / np.sqrt(3000)
    real = bm.screen(sibships_with_one_parent(2, 300, 200, 0.5), reconstruct_parents=True).table
    assert abs(real["beta"].mean() - 0.5) < 0.01 + 4 * real["beta"].sem()


def test_without_the_option_such_families_have_nobody_to_compare():
    with pytest.raises(bm.InputError, match="nobody to compare"):
        bm.screen(sibships_with_one_parent(1, 5, 3))
