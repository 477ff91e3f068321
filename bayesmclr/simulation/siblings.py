"""Affected sibling pairs with both parents, ascertained on the risk of both children.

Let r be a haplotype's relative risk. Risks multiply, so the two parents are independent. A parent gives both
children the same haplotype with the chance E[r^2] / (E[r^2] + E[r]^2). That haplotype is then drawn with
weight r^2, and the parent's other one with no weight. Otherwise each child's is drawn with weight r.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.simulation.pedigrees import as_samples, repeated, sibship

type Draw = Callable[[int], tuple[Ints, Floats]]
"""Given k: a haplotype for each parent, drawn with weight r^k, shape (2, ..., families); and E[r^k]."""


def sib_pair_samples(rng: np.random.Generator, families: int) -> pd.DataFrame:
    """The sample table, family by family: father, mother and two affected children."""
    samples = as_samples(rng, repeated("sibs", families, sibship(2)))
    return samples.assign(status=(samples["father"] != "").astype(float))


def sib_pair_haplotypes(stream: np.random.Generator, draw: Draw) -> Ints:
    """The two haplotypes of everyone in `sib_pair_samples`, shape (2, ..., people)."""
    (plain, _), (first, mean_risk), (second, _), (shared, mean_square) = map(draw, (0, 1, 1, 2))
    same = stream.random(plain.shape) < mean_square / (mean_square + mean_risk**2)
    elder, younger = np.where(same, shared, first), np.where(same, shared, second)
    other = np.where(same, plain, second)
    father, mother = np.stack([elder, other], axis=1)
    members = np.stack([father, mother, elder, younger], axis=-1)
    return members.reshape(*plain.shape[:-1], -1)


def unlinked_sib_pairs(stream: np.random.Generator, frequency: Floats, risk: Floats) -> Ints:
    """Calls of shape (variants, people), from each family's `frequency`, shape (variants, families)."""

    def draw(power: int) -> tuple[Array, Floats]:
        tilted = frequency * risk[:, None].astype(float) ** power
        mean = 1 - frequency + tilted
        return (stream.random((2, *frequency.shape)) < tilted / mean).astype(np.int8), mean

    return sib_pair_haplotypes(stream, draw).sum(axis=0, dtype=np.int8)
