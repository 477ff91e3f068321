"""Trios, sibling pairs, cases and controls from Balding-Nichols populations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import SAMPLE_TYPES, VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import MISSING
from bayesmclr.genotypes.packing import pack
from bayesmclr.simulation.drawing import drawn_genotypes
from bayesmclr.simulation.genome import Genome, founder_alleles, linked_variants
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
    check_frequencies,
    draw_alleles,
    draw_ancestry,
    draw_frequencies,
    unlinked_variants,
)
from bayesmclr.simulation.result import Simulation, truth_table
from bayesmclr.simulation.siblings import sib_pair_samples, unlinked_sib_pairs
from bayesmclr.simulation.source_options import Sources
from bayesmclr.simulation.sources import with_sources

_SIBLING_STREAM = 6


def simulate(
    *,
    trios: int = 500,
    sib_pairs: int = 0,
    cases: int = 200,
    controls: int = 2000,
    variants: int = 30_000,
    spacing: int | None = None,
    fst: float = 0.02,
    structure: Structure = "islands",
    affected_shares: Sequence[float] = (0.6, 0.3, 0.1),
    control_shares: Sequence[float] = (0.2, 0.3, 0.5),
    effects: Effects = (),
    untyped_effects: float = 0.0,
    frequencies: tuple[float, float] = (0.1, 0.9),
    missing_rate: float = 0.0,
    sources: Sources | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Simulate a study of a rare disease, with variants on 22 autosomes.

    An affected person's alleles are drawn with odds multiplied by ``exp(beta)``. Controls' alleles and
    parents' untransmitted alleles are drawn at the population's frequency. That gives the trio
    probabilities of Table 1 in Crossett et al. (2010).

    Past two billion genotypes none are held: they are drawn whenever they are read. Write such a study
    once with `Simulation.write`, and analyse the files.

    Parameters
    ----------
    sib_pairs
        Families of two affected children and both parents.
    spacing
        The mean distance between variants, in base pairs, which puts them in LD. By default: no LD.
    fst
        Divergence of each population from their common ancestor.
    structure
        ``islands``: everyone is from one population. ``admixture``: Dirichlet proportions around the
        shares. ``cline``: a place on a line through the populations, drawn by the shares.
    affected_shares, control_shares
        How each group is spread over the populations. Unequal shares confound a pooled test.
    effects
        Log relative risks: a sequence for evenly spaced variants, or a mapping from ``snp1``, ``snp2``...
    untyped_effects
        With LD: the share of the causal variants that are left out of the genotypes.
    frequencies
        The range of the ancestral allele frequencies: uniform, or with LD the neutral spectrum.
    sources
        People who are typed apart, and their faults, such as ``{"public": {"controls": 1500, "miscalls":
        40}}``. See `bayesmclr.simulation.with_sources`.

    Examples
    --------
    >>> study = simulate(trios=10, cases=5, controls=20, variants=100, effects=[0.5])
    >>> study.cohort.genotypes.shape
    (100, 55)
    """
    check_counts(
        trios=trios, sib_pairs=sib_pairs, cases=cases, controls=controls, variants=variants, seed=seed
    )
    check_size(3 * trios + 4 * sib_pairs + cases + controls, variants)
    check_fractions(missing_rate=missing_rate)
    check_frequencies(fst, frequencies)
    if untyped_effects != 1:
        check_fractions(untyped_effects=untyped_effects)
    if untyped_effects and spacing is None:
        raise InputError("An untyped effect shows only through LD. Give a spacing, such as 5000.")
    rng = np.random.default_rng(seed)
    populations = len(affected_shares)
    ancestry = group_ancestry(
        rng, trios, cases, controls, affected_shares, control_shares, populations, structure
    )
    # Siblings have a stream of their own, so that adding them leaves everyone else's ancestry and sex.
    sib_rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_SIBLING_STREAM]))
    shares = proportions("affected_shares", affected_shares, populations)
    sib_ancestry = draw_ancestry(sib_rng, sib_pairs, shares, structure)

    if spacing is None:
        table, genome = unlinked_variants(variants), None
        beta = effect_sizes(effects, table["variant_id"])
        ancestral, local = draw_frequencies(rng, variants, populations, fst, frequencies)
        mixture = ancestry.astype(np.float32).T
    else:
        check_counts(spacing=spacing)
        table = linked_variants(variants, spacing, seed)
        beta = effect_sizes(effects, table["variant_id"])
        founders = founder_alleles(table, frequencies, seed, threads)
        affected, unaffected, _ = np.split(ancestry, [trios + cases, trios + cases + controls])
        genome = Genome(founders, beta, fst, trios, affected, unaffected, sib_ancestry, seed)
        ancestral = genome.frequencies()

    def unlinked_calls(stream: np.random.Generator, block: Ints) -> Ints:
        frequency, risk = local[block].astype(np.float32) @ mixture, np.exp(beta[block], dtype=np.float32)
        calls = study_calls(draw_alleles(stream, frequency, risk, trios + cases), trios)
        if sib_pairs:
            calls = np.hstack([calls, unlinked_sib_pairs(stream, local[block] @ sib_ancestry.T, risk)])
        return calls

    def draw(block: Ints) -> Bytes:
        stream = np.random.default_rng([seed, int(block[0])])
        if genome is None:
            calls = unlinked_calls(stream, block)
        else:
            calls = genome.haplotypes(block).sum(axis=1, dtype=np.int8)
        if missing_rate:
            calls[stream.random(calls.shape, dtype=np.float32) < missing_rate] = MISSING
        return pack(calls)

    samples = study_samples(rng, trios, cases, controls)
    if sib_pairs:
        samples = pd.concat([samples, sib_pair_samples(sib_rng, sib_pairs)], ignore_index=True)
    columns, unit = len(ancestry) + 4 * sib_pairs, genome.region_size if genome else 1
    genotypes = drawn_genotypes(draw, variants, len(samples), columns=columns, threads=threads, unit=unit)
    cohort = Cohort(samples, table[[*VARIANT_TYPES]], genotypes)
    truth = truth_table(cohort, ancestral, beta)
    if genome is not None:
        truth = truth.assign(marginal_beta=genome.marginal_effects(shares), region=table["region"] + 1)
    everyone = np.vstack([ancestry, ancestry[:trios], sib_ancestry.repeat(4, axis=0)])
    study = Simulation(cohort, truth, everyone, genome=genome)
    if untyped_effects:
        causal = np.flatnonzero(beta)
        study = _without(study, rng.choice(causal, round(untyped_effects * len(causal)), replace=False))
    return with_sources(study, sources=sources or {}, seed=seed, threads=threads)


def _without(study: Simulation, untyped: Ints) -> Simulation:
    """The study with these variants in nobody's genotypes. Their truth moves to `Simulation.untyped`."""
    cohort, typed = study.cohort, ~study.table.index.isin(untyped)
    check_size(len(cohort.samples), int(typed.sum()))
    variants = cohort.variants[typed].reset_index(drop=True)
    return replace(
        study,
        cohort=replace(cohort, variants=variants, genotypes=cohort.genotypes.take_variants(typed)),
        table=study.table[typed].reset_index(drop=True),
        untyped=study.table.join(cohort.variants[["chromosome", "base_pair_location"]])[~typed],
    )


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
