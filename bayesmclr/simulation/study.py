"""Trios, cases and controls from Balding-Nichols populations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.cohort import FEMALE, MALE, SAMPLE_TYPES, VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import MISSING, Genotypes, Store
from bayesmclr.genotypes.packing import pack
from bayesmclr.parallel import map_blocks, split
from bayesmclr.results import Result, counted

type Structure = Literal["islands", "admixture", "cline"]


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """A simulated cohort and its truth.

    Attributes
    ----------
    table
        Each variant's ``variant_id``, ``effect_allele``, ancestral ``frequency`` and true ``beta``.
    ancestry
        Shape (people, populations): each person's ancestry proportions.
    """

    cohort: Cohort
    table: pd.DataFrame
    ancestry: Floats

    def summary(self) -> dict[str, str]:
        """The cohort's counts, and how many variants have an effect."""
        return self.cohort.summary() | {"effects": counted(int((self.table["beta"] != 0).sum()), "variant")}


def simulate(
    *,
    trios: int = 500,
    cases: int = 200,
    controls: int = 2000,
    variants: int = 30_000,
    fst: float = 0.02,
    structure: Structure = "islands",
    affected_shares: Sequence[float] = (0.6, 0.3, 0.1),
    control_shares: Sequence[float] = (0.2, 0.3, 0.5),
    effects: Sequence[float] = (),
    frequencies: tuple[float, float] = (0.1, 0.9),
    missing_rate: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Simulate a study of a rare disease, with unlinked variants on 22 autosomes.

    An affected person's alleles are drawn with odds multiplied by ``exp(beta)``. Controls' alleles and
    parents' untransmitted alleles are drawn at the population's frequency. That gives the trio
    probabilities of Table 1 in Crossett et al. (2010).

    Parameters
    ----------
    fst
        Divergence of each population from their common ancestor.
    structure
        ``islands``: everyone is from one population. ``admixture``: Dirichlet proportions around the
        shares. ``cline``: a place on a line through the populations, drawn by the shares.
    affected_shares, control_shares
        How each group is spread over the populations. Unequal shares confound a pooled test.
    effects
        Log relative risks, given to evenly spaced variants.
    frequencies
        The range of the uniformly drawn ancestral allele frequencies.

    Examples
    --------
    >>> study = simulate(trios=10, cases=5, controls=20, variants=100, effects=[0.5])
    >>> study.cohort.genotypes.shape
    (100, 55)
    """
    if len(affected_shares) != len(control_shares) or len(effects) > variants:
        raise InputError("Give one share a population in both groups, and no more effects than variants.")
    rng = np.random.default_rng(seed)
    affected = trios + cases
    ancestry = np.vstack(
        [
            _ancestry(rng, affected, affected_shares, structure),
            _ancestry(rng, controls, control_shares, structure),
        ]
    )
    # The columns drawn are probands, cases, controls, then each trio's untransmitted alleles.
    mixture = np.vstack([ancestry, ancestry[:trios]]).astype(np.float32).T
    ancestral = rng.uniform(*frequencies, variants)
    local = np.repeat(ancestral[:, None], len(mixture), axis=1)
    if fst > 0:
        local = rng.beta(local * (1 - fst) / fst, (1 - local) * (1 - fst) / fst)
    beta = np.zeros(variants)
    beta[((np.arange(len(effects)) + 0.5) * variants / max(len(effects), 1)).astype(int)] = effects
    people = len(ancestry)

    def draw(block: Ints) -> Bytes:
        stream = np.random.default_rng([seed, int(block[0])])
        frequency = local[block].astype(np.float32) @ mixture
        tilted = frequency[:, :affected] * np.exp(beta[block, None], dtype=np.float32)
        frequency[:, :affected] = tilted / (1 - frequency[:, :affected] + tilted)
        alleles = (stream.random((2, *frequency.shape), dtype=np.float32) < frequency).view(np.int8)
        fathers, mothers = alleles[:, :, :trios] + alleles[:, :, people:]
        calls = np.hstack([alleles[0, :, :people] + alleles[1, :, :people], fathers, mothers])
        if missing_rate:
            calls[stream.random(calls.shape, dtype=np.float32) < missing_rate] = MISSING
        return pack(calls)

    blocks = split(np.arange(variants), max(1, 2**21 // mixture.shape[1]))
    packed = np.vstack(list(map_blocks(draw, blocks, threads=threads, label="Simulating")))
    samples = _samples(rng, trios, cases, controls)
    cohort = Cohort(samples, _variants(variants), Genotypes.from_stores(Store(len(samples), packed)))
    truth = cohort.variants[["variant_id", "effect_allele"]].assign(frequency=ancestral, beta=beta)
    return Simulation(cohort, truth, np.vstack([ancestry, ancestry[:trios], ancestry[:trios]]))


def _ancestry(rng: np.random.Generator, people: int, shares: Sequence[float], structure: Structure) -> Floats:
    weights = np.asarray(shares) / np.sum(shares)
    if structure == "admixture":
        return rng.dirichlet(weights * len(weights), people)
    home = rng.choice(len(weights), people, p=weights)
    if structure == "islands":
        return np.eye(len(weights))[home]
    place = (home + rng.random(people)) / len(weights) * (len(weights) - 1)
    return np.clip(1 - np.abs(place[:, None] - np.arange(len(weights))), 0, None)


def _samples(rng: np.random.Generator, trios: int, cases: int, controls: int) -> pd.DataFrame:
    families = [f"trio{number + 1}" for number in range(trios)]
    singles = [f"case{n + 1}" for n in range(cases)] + [f"control{n + 1}" for n in range(controls)]
    children, fathers, mothers = (
        [f"{name}_{who}" for name in families] for who in ("child", "father", "mother")
    )
    founders = [""] * (len(singles) + 2 * trios)
    columns = {
        "FID": families + singles + families + families,
        "IID": children + singles + fathers + mothers,
        "father": fathers + founders,
        "mother": mothers + founders,
        "sex": np.r_[rng.choice([MALE, FEMALE], trios + len(singles)), np.repeat([MALE, FEMALE], trios)],
        "status": np.repeat([1, 0], [trios + cases, controls + 2 * trios]),
        "trait": np.nan,
        "source": "simulated",
    }
    return pd.DataFrame(columns).astype(SAMPLE_TYPES)


def _variants(count: int) -> pd.DataFrame:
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
