"""Exact genotype probabilities, and a check of observed counts against them."""

from collections import Counter
from itertools import product

import numpy as np
from scipy.stats import chisquare


def table_1(p, psi):
    """Crossett et al.'s ten family types, as (parents' counts in order, proband's count)."""
    q = 1 - p
    weights = {
        (2, 2, 2): p**4 * psi**2,
        (2, 1, 2): 2 * p**3 * q * psi**2,
        (2, 1, 1): 2 * p**3 * q * psi,
        (2, 0, 1): 2 * p**2 * q**2 * psi,
        (1, 1, 2): p**2 * q**2 * psi**2,
        (1, 1, 1): 2 * p**2 * q**2 * psi,
        (1, 1, 0): p**2 * q**2,
        (1, 0, 1): 2 * p * q**3 * psi,
        (1, 0, 0): 2 * p * q**3,
        (0, 0, 0): q**4,
    }
    total = q**2 + 2 * psi * p * q + psi**2 * p**2
    return {family: weight / total for family, weight in weights.items()}


def family_types(cohort, variants):
    calls = cohort.genotypes.calls(np.asarray(variants))
    father, mother = cohort.parents
    child = np.flatnonzero(father >= 0)
    parents = np.sort([calls[:, father[child]], calls[:, mother[child]]], axis=0)
    return rows(parents[1], parents[0], calls[:, child])


def pair_sharing(p, ibd):
    """The joint genotypes of two outbred people who share 0, 1 or 2 alleles with the chances `ibd`."""
    joint = Counter()
    for a, b, c, d in product((0, 1), repeat=4):
        chance = np.prod([p if allele else 1 - p for allele in (a, b, c, d)])
        for share, second in zip(ibd, (c + d, a + d, a + b), strict=True):
            joint[a + b, second] += chance * share
    return dict(joint)


def rows(*columns):
    return Counter(zip(*(np.ravel(column).tolist() for column in columns), strict=True))


def assert_fits(observed, expected):
    possible = [key for key, chance in expected.items() if chance > 0]
    assert set(observed) <= set(possible)
    total = sum(observed.values())
    fit = chisquare([observed[key] for key in possible], [total * expected[key] for key in possible])
    assert fit.pvalue > 1e-3
