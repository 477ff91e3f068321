"""Trios, cases and controls from Balding-Nichols populations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import SAMPLE_TYPES, Cohort
from bayesmclr.genotypes import MISSING
from bayesmclr.genotypes.packing import pack
from bayesmclr.simulation.drawing import drawn_genotypes
from bayesmclr.simulation.options import (
    Effects,
    check_counts,
    check_fractions,
    check_size,
    effect_sizes,
    proportions,
)
from bayesmclr.simulation.populations import (
    Structure,
    draw_alleles,
    draw_ancestry,
    draw_frequencies,
    unlinked_variants,
)
from bayesmclr.simulation.result import Simulation, truth_table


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
    effects: Effects = (),
    frequencies: tuple[float, float] = (0.1, 0.9),
    missing_rate: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Simulate a study of a rare disease, with unlinked variants on 22 autosomes.

    An affected person's alleles are drawn with odds multiplied by ``exp(beta)``. Controls' alleles and
    parents' untransmitted alleles are drawn at the population's frequency. That gives the trio
    probabilities of Table 1 in Crossett et al. (2010).

    Past two billion genotypes none are held: they are drawn whenever they are read. Write such a study
    once with `Simulation.write`, and analyse the files.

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
        Log relative risks: a sequence for evenly spaced variants, or a mapping from ``snp1``, ``snp2``...
    frequencies
        The range of the uniformly drawn ancestral allele frequencies.

    Examples
    --------
    >>> study = simulate(trios=10, cases=5, controls=20, variants=100, effects=[0.5])
    >>> study.cohort.genotypes.shape
    (100, 55)
    """
    check_counts(trios=trios, cases=cases, controls=controls, variants=variants, seed=seed)
    check_size(3 * trios + cases + controls, variants)
    check_fractions(missing_rate=missing_rate)
    rng = np.random.default_rng(seed)
    populations = len(affected_shares)
    ancestry = group_ancestry(
        rng, trios, cases, controls, affected_shares, control_shares, populations, structure
    )
    mixture = ancestry.astype(np.float32).T
    ancestral, local = draw_frequencies(rng, variants, populations, fst, frequencies)
    table = unlinked_variants(variants)
    beta = effect_sizes(effects, table["variant_id"])

    def draw(block: Ints) -> Bytes:
        stream = np.random.default_rng([seed, int(block[0])])
        frequency, risk = local[block].astype(np.float32) @ mixture, np.exp(beta[block], dtype=np.float32)
        calls = study_calls(draw_alleles(stream, frequency, risk, trios + cases), trios)
        if missing_rate:
            calls[stream.random(calls.shape, dtype=np.float32) < missing_rate] = MISSING
        return pack(calls)

    samples = study_samples(rng, trios, cases, controls)
    genotypes = drawn_genotypes(draw, variants, len(samples), columns=len(ancestry), threads=threads)
    cohort = Cohort(samples, table, genotypes)
    return Simulation(cohort, truth_table(cohort, ancestral, beta), np.vstack([ancestry, ancestry[:trios]]))


def group_ancestry(
    rng: np.random.Generator,
    trios: int,
    cases: int,
    controls: int,
    affected_shares: Sequence[float],
    control_shares: Sequence[float],
    populations: int,
    structure: Structure,
) -> Floats:
    """A row for each pair of alleles to draw: probands, cases, controls, then each trio's untransmitted."""
    affected, unaffected = (
        draw_ancestry(rng, people, proportions(name, shares, populations), structure)
        for name, people, shares in [
            ("affected_shares", trios + cases, affected_shares),
            ("control_shares", controls, control_shares),
        ]
    )
    return np.vstack([affected, unaffected, affected[:trios]])


def study_calls(alleles: Ints, trios: int) -> Ints:
    """The calls of `study_samples`, from alleles of shape (2, variants, rows of `group_ancestry`)."""
    people = alleles.shape[2] - trios
    calls = np.empty((alleles.shape[1], people + 2 * trios), np.int8)
    np.add(alleles[0, :, :people], alleles[1, :, :people], out=calls[:, :people])
    calls[:, people : people + trios], calls[:, people + trios :] = (
        alleles[:, :, :trios] + alleles[:, :, people:]
    )
    return calls


def study_samples(rng: np.random.Generator, trios: int, cases: int, controls: int) -> pd.DataFrame:
    """The sample table: probands, cases, controls, fathers, mothers."""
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
