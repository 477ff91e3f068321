import numpy as np
import pandas as pd
import pytest

import bayesmclr as bm
from tests.oracles.finemapping import linked_haplotypes, matched_study


def placed(markers):
    return pd.DataFrame({"chromosome": "6", "base_pair_location": 32_400_000 + 1000 * np.arange(markers)})


@pytest.fixture
def linked():
    """Makes 1:2 sets at markers in strong LD: the cohort, its strata, and (markers, sets, members)."""

    def make(markers, effects, sets=500, seed=0, edit=lambda pool: pool):
        rng = np.random.default_rng(seed)
        pool = edit(linked_haplotypes(markers, 4000, rng).reshape(markers, -1, 2).sum(axis=2))
        risks = np.array([*effects.values()]) @ pool[[*effects]]
        cohort, strata, people = matched_study(
            pool, risks, np.zeros(2000), rng, sets, variants=placed(markers)
        )
        return cohort, strata, pool[:, people]

    return make


@pytest.fixture
def families():
    """Makes trios from a pool of haplotypes, each matched to controls.

    Returns haplotype numbers of shape (people, 2), the people and the strata's table. Risk multiplies over
    a child's haplotypes, and by `interaction` of the two.
    """

    def make(log_risks, trios, controls, rng, interaction=lambda one, two: 0):
        parents = rng.integers(len(log_risks), size=(40 * trios, 2, 2))
        children = parents[:, :, 0]
        risk = np.exp(log_risks[children].sum(axis=1) + interaction(*children.T))
        chosen = rng.choice(len(risk), trios, p=risk / risk.sum())
        unrelated = rng.integers(len(log_risks), size=(trios * controls, 2))
        pairs = np.vstack([children[chosen], parents[chosen, 0], parents[chosen, 1], unrelated])
        number = np.r_[np.tile(np.arange(trios), 3), np.arange(trios * controls) + trios]
        kind = np.repeat([*"kfmu"], [trios] * 3 + [trios * controls])
        samples = pd.DataFrame({"FID": number.astype(str), "IID": np.char.add(kind, number.astype(str))})
        samples["father"] = ("f" + samples["FID"]).where(kind == "k", "")
        samples["mother"] = ("m" + samples["FID"]).where(kind == "k", "")
        samples["sex"] = np.where(kind == "f", 1, 2)
        samples["status"] = np.select([kind == "k", kind == "u"], [1, 0], np.nan)
        return pairs, samples, samples[["FID", "IID"]].assign(stratum=number % trios)[np.isin(kind, [*"ku"])]

    return make


@pytest.fixture
def with_genotypes():
    return lambda values, samples: bm.Cohort.from_arrays(values, samples, placed(len(values)))
