"""Small studies built from explicit genotypes, for tests of the matched screen."""

import numpy as np
import pandas as pd

import bayesmclr as bm


def matched_study(shapes, genotypes, *, chromosome="1", sex=None):
    """A cohort and its strata.

    `shapes` has one (probands, cases, controls) for each stratum. `genotypes` maps ``child``, ``father``,
    ``mother``, ``case`` and ``control`` to arrays of shape (variants, people), in stratum order.
    """
    shapes = np.asarray(shapes)
    stratum = [np.repeat(np.arange(len(shapes)), shapes[:, column]) for column in range(3)]
    trios, cases, controls = map(len, stratum)
    family = [f"t{number}" for number in range(trios)]
    singles = [f"u{number}" for number in range(cases + controls)]
    founders = [""] * (cases + controls + 2 * trios)
    own_sex = np.resize([1, 2] if sex is None else sex, trios + cases + controls)
    samples = pd.DataFrame(
        {
            "FID": family + singles + family + family,
            "IID": ["child"] * trios + singles + ["father"] * trios + ["mother"] * trios,
            "father": ["father"] * trios + founders,
            "mother": ["mother"] * trios + founders,
            "sex": np.r_[own_sex, np.repeat([1, 2], trios)],
            "status": np.repeat([1, 0], [trios + cases, controls + 2 * trios]),
        }
    )
    values = np.hstack(
        [genotypes[who] for who in ("child", "case", "control", "father", "mother") if who in genotypes]
    )
    position = 2_000_000 * np.arange(1, len(values) + 1)
    cohort = bm.Cohort.from_arrays(
        values, samples, pd.DataFrame({"chromosome": chromosome, "base_pair_location": position})
    )
    table = samples.loc[: trios + cases + controls - 1, ["FID", "IID"]].assign(
        stratum=np.concatenate(stratum)
    )
    return cohort, bm.Strata.from_table(table, cohort)


def tilted(frequency, log_odds):
    """An allele frequency after its odds are multiplied by exp(`log_odds`)."""
    return frequency * np.exp(log_odds) / (1 - frequency + frequency * np.exp(log_odds))


def draw_alleles(rng, frequency, shape):
    """Two independent alleles for each of `shape` = (variants, people)."""
    return (rng.random((2, *shape), dtype=np.float32) < frequency).view(np.int8)


def draw_genotypes(rng, shapes, variants, frequency=0.3, beta=0.0, artefact=0.0):
    """Genotypes for `matched_study` from one population, with a multiplicative effect on a rare disease."""
    trios, cases, controls = np.sum(shapes, axis=0)
    passed = draw_alleles(rng, tilted(frequency, beta), (variants, trios))
    father, mother = passed + draw_alleles(rng, frequency, (variants, trios))
    return {
        "child": np.add(*passed),
        "father": father,
        "mother": mother,
        "case": np.add(*draw_alleles(rng, tilted(frequency, beta), (variants, cases))),
        "control": np.add(*draw_alleles(rng, tilted(frequency, artefact), (variants, controls))),
    }


def simulated(seed, shapes, variants, **model):
    """`matched_study` on `draw_genotypes`."""
    return matched_study(shapes, draw_genotypes(np.random.default_rng(seed), shapes, variants, **model))


def spoiled(rng, genotypes, missing=0.0, wrong=0.0):
    """The same genotypes with some calls missing and some replaced at random."""
    result = {}
    for who, calls in genotypes.items():
        calls = np.where(rng.random(calls.shape) < wrong, rng.integers(0, 3, calls.shape), calls)
        result[who] = np.where(rng.random(calls.shape) < missing, -1, calls).astype(np.int8)
    return result


def assert_mean_square_is_one(z):
    """Lambda lies within four standard errors of 1, for independent null variants."""
    z = np.asarray(z)[np.isfinite(z)]
    assert abs(np.mean(z**2) - 1) < 4 * np.sqrt(2 / len(z)), np.mean(z**2)
