"""Kinship from a pedigree, inbreeding included."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.chromosomes import FEMALE, MALE, Inheritance, ploidy
from bayesmclr.cohort import Cohort
from bayesmclr.pedigree import lineages, person_index


def descent_factor(cohort: Cohort, inheritance: Inheritance = "autosomal") -> Any:
    """A sparse Z, of shape (people, pedigree members), such that the kinship matrix is ``Z @ Z.T``.

    A genome is the mean of the parents' plus an independent Mendelian deviation. Z holds each ancestor's
    share in a person times the spread of that ancestor's deviation. Founders are unrelated and outbred.
    Parents who were excluded or never genotyped still link their descendants. A single copy, such
    as a man's X, comes from one parent alone.
    """
    from scipy import sparse

    everyone = pd.concat([cohort.samples, cohort.excluded_samples])
    everyone = everyone[~person_index(everyone).duplicated()]
    lineages(everyone)  # Refuses a loop.
    father, mother = _parents(everyone)
    size = len(father)
    sex = np.pad(everyone["sex"].to_numpy(), (0, size - len(everyone)))
    sex[father[father >= 0]], sex[mother[mother >= 0]] = MALE, FEMALE
    single = ploidy(inheritance, sex) == 1
    (mother if inheritance == "Y" else father)[single] = -1
    copies = np.where(single, 1, 2)
    fathers, mothers = (
        sparse.csr_array(
            (np.ones((parent >= 0).sum()), (np.flatnonzero(parent >= 0), parent[parent >= 0])), (size, size)
        )
        for parent in (father, mother)
    )
    step = sparse.diags_array(1 / copies) @ (fathers + mothers)
    shares = ancestors = sparse.eye_array(size, format="csr")
    generations = 1
    while (ancestors := step @ ancestors).nnz:
        shares, generations = shares + ancestors, generations + 1

    in_both_parents = (fathers @ shares).multiply(mothers @ shares)
    inbreeding = np.zeros(size)
    for _ in range(generations):
        self_kinship = (1 + inbreeding) / copies
        variance = (1 - step @ self_kinship) / copies
        inbreeding = in_both_parents @ variance
    return (shares[: len(cohort.samples)] @ sparse.diags_array(np.sqrt(variance))).tocsr()


def _parents(everyone: pd.DataFrame) -> tuple[Ints, Ints]:
    """Each member's father and mother, or -1. Parents without a row of their own come last, as founders."""
    listed = [everyone[everyone[column] != ""] for column in ("father", "mother")]
    keys = [person_index(listed[0], "father"), person_index(listed[1], "mother")]
    members = person_index(everyone).append(keys).unique()
    parents = np.full((2, len(members)), -1)
    for row, children, names in zip(parents, listed, keys, strict=True):
        row[members.get_indexer(person_index(children))] = members.get_indexer(names)
    return parents[0], parents[1]


def founder_weights(factor: Any) -> Floats:
    """``K^-1 1 / (1' K^-1 1)``: the weights of the best linear unbiased estimate of a founder frequency."""
    from scipy.sparse.linalg import spsolve

    weights = spsolve((factor @ factor.T).tocsc(), np.ones(factor.shape[0]))
    return weights / weights.sum()
