"""Balding-Nichols populations: allele frequencies, people's ancestry, and alleles drawn from both."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.cohort import VARIANT_TYPES
from bayesmclr.errors import InputError, require_choice
from bayesmclr.simulation.options import check_fractions

type Structure = Literal["islands", "admixture", "cline"]


def draw_ancestry(rng: np.random.Generator, people: int, shares: Floats, structure: Structure) -> Floats:
    """Each person's proportions of ancestry, shape (people, populations)."""
    require_choice("structure", structure, get_args(Structure.__value__))
    if structure == "admixture":
        return rng.dirichlet(shares * len(shares), people)
    home = rng.choice(len(shares), people, p=shares)
    if structure == "islands":
        return np.eye(len(shares))[home]
    place = (home + rng.random(people)) / len(shares) * (len(shares) - 1)
    return np.clip(1 - np.abs(place[:, None] - np.arange(len(shares))), 0, None)


def check_frequencies(fst: float, limits: tuple[float, float]) -> None:
    """Refuse an impossible divergence, or range of ancestral frequencies."""
    check_fractions(fst=fst)
    if not (len(limits) == 2 and 0 <= limits[0] <= limits[1] <= 1 and limits[1] > 0 and limits[0] < 1):
        raise InputError(
            f"frequencies is {limits}. Give the least and the greatest, between 0 and 1, such as 0.1 and 0.9."
        )


def draw_frequencies(
    rng: np.random.Generator, variants: int, populations: int, fst: float, limits: tuple[float, float]
) -> tuple[Floats, Floats]:
    """Ancestral frequencies p, and each population's from ``Beta(p (1 - F) / F, (1 - p) (1 - F) / F)``."""
    check_frequencies(fst, limits)
    ancestral = rng.uniform(*limits, variants)
    local = np.repeat(ancestral[:, None], populations, axis=1)
    if fst > 0:
        local = rng.beta(local * (1 - fst) / fst, (1 - local) * (1 - fst) / fst)
    return ancestral, local


def draw_alleles(stream: np.random.Generator, frequency: Floats, risk: Floats, affected: int) -> Ints:
    """Two alleles for each of `frequency` (float32, variants by people): int8, with a new first axis.

    The odds of the first `affected` people's alleles are multiplied by each variant's `risk`.
    """
    words = stream.bit_generator.random_raw(frequency.size).view(np.uint32)
    return _compare(words.reshape(2, *frequency.shape), frequency, risk, affected)


@njit(nogil=True, cache=True, error_model="numpy")
def _compare(words: Array, frequency: Array, risk: Array, affected: int) -> Ints:
    alleles = np.empty(words.shape, np.int8)
    bound = np.empty(frequency.shape[1], np.float32)
    one, steps = np.float32(1), np.float32(2**24)
    for variant in range(len(frequency)):
        row, factor = frequency[variant], risk[variant]
        for person in range(len(row)):
            bound[person] = row[person] * steps
        for person in range(affected):
            tilted = row[person] * factor
            bound[person] = tilted / (one - row[person] + tilted) * steps
        for copy in range(2):
            source, target = words[copy, variant], alleles[copy, variant]
            for person in range(len(row)):
                target[person] = np.float32(np.int32(source[person] >> 8)) < bound[person]
    return alleles


def unlinked_variants(count: int) -> pd.DataFrame:
    """A variant table with `count` SNPs, evenly spread over 22 autosomes."""
    number = np.arange(count)
    per_chromosome = -(-count // 22)
    columns = {
        "variant_id": "snp" + pd.Series(number + 1).astype(str),
        "chromosome": number // per_chromosome + 1,
        "base_pair_location": (number % per_chromosome + 1) * (120_000_000 // (per_chromosome + 1)),
        "effect_allele": "A",
        "other_allele": "G",
    }
    return pd.DataFrame(columns).astype(VARIANT_TYPES)
