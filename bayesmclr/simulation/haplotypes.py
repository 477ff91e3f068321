"""Trios, cases and controls whose chromosomes are copied from real haplotypes, with their LD."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import MISSING, Genotypes
from bayesmclr.genotypes.packing import pack
from bayesmclr.io import read_person_table
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import map_blocks
from bayesmclr.simulation.drawing import drawn_genotypes
from bayesmclr.simulation.options import Effects, check_counts, check_size, effect_sizes
from bayesmclr.simulation.result import Simulation, truth_table
from bayesmclr.simulation.study import group_ancestry, study_calls, study_samples

_UNKNOWN = -32
"""An unknown allele: the sum of two alleles is negative, without overflow, if either is this."""
MOST_UNPHASED = 0.05


def simulate_from_haplotypes(
    reference: Cohort,
    *,
    trios: int = 500,
    cases: int = 200,
    controls: int = 2000,
    effects: Effects = (),
    segment_length: int = 10_000_000,
    populations: PathLike | pd.DataFrame | None = None,
    affected_shares: Sequence[float] | None = None,
    control_shares: Sequence[float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Simulate a study of a rare disease at the autosomal variants of a phased cohort.

    Chromosomes are cut into segments. Each segment of each new haplotype is a copy of a random haplotype
    of the reference, taken with weight ``exp(sum of beta * allele)`` for an affected person. Relative
    risks then multiply over alleles exactly, and LD is the reference's within a segment and nil between.

    Parameters
    ----------
    reference
        Phased genotypes. People with a genotyped parent are left out, so that no haplotype counts twice.
        A missing or unphased allele is copied as a missing call. The result holds long runs of these
        people's haplotypes: guard it like their genotypes.
    effects
        Log relative risks, for evenly spaced variants or by variant ID.
    segment_length
        In base pairs, counted from each chromosome's first variant.
    populations
        A table of ``IID`` and ``population`` for the reference. Each new person copies from one population.
    affected_shares, control_shares
        How each group is spread over the populations, in alphabetical order. By default as the reference is.

    Examples
    --------
    >>> from bayesmclr.genotypes import Store
    >>> calls, first = pack(np.array([[1, 2], [1, 0]])), pack(np.array([[1, 1], [0, 0]]))
    >>> listed = Cohort.from_arrays(np.zeros((2, 2)), pd.DataFrame({"IID": ["a", "b"]}))
    >>> phased = Genotypes.from_stores(Store(2, calls, phase=first))
    >>> reference = Cohort(listed.samples, listed.variants, phased)
    >>> study = simulate_from_haplotypes(reference, trios=5, cases=0, controls=5, effects={"v1": 0.7})
    >>> study.table["frequency"].tolist()
    [0.75, 0.25]
    """
    check_counts(trios=trios, cases=cases, controls=controls, segment_length=segment_length, seed=seed)
    if not segment_length:
        raise InputError("segment_length is 0. Give it in base pairs, such as 10000000.")
    variants = reference.variants.loc[reference.autosomal, [*VARIANT_TYPES]].reset_index(drop=True)
    check_size(3 * trios + cases + controls, len(variants))
    donors, home = _donors(reference, populations)
    source = reference.genotypes.take_people(donors).take_variants(reference.autosomal)
    beta = effect_sizes(effects, variants["variant_id"])
    frequency = _frequencies(source, threads)
    if len(idle := variants["variant_id"][(beta != 0) & ~((frequency > 0) & (frequency < 1))]):
        raise InputError(
            f"{idle.iloc[0]!r} does not vary in the reference, so it can have no effect. Name another."
        )

    rng, sizes = np.random.default_rng(seed), np.bincount(home).tolist()
    spread = (sizes if shares is None else shares for shares in (affected_shares, control_shares))
    ancestry = group_ancestry(rng, trios, cases, controls, next(spread), next(spread), len(sizes), "islands")
    pools = [np.flatnonzero(np.tile(home, 2) == number) for number in range(len(sizes))]
    is_affected = np.arange(len(ancestry)) < trios + cases
    segment, with_effect = _segments(variants, segment_length), np.flatnonzero(beta)

    @lru_cache(maxsize=8)
    def copied(number: int) -> Ints:
        """Which haplotype of the reference each new one copies in this segment: shape (2, pairs)."""
        stream = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[0, number]))
        log_risk = np.zeros(2 * len(home))
        for causal in source.blocks(with_effect[segment[with_effect] == number]):
            alleles = _haplotypes(source, causal)
            log_risk += beta[causal] @ np.where(alleles < 0, frequency[causal, None], alleles)
        choices = np.empty((2, len(ancestry)), np.intp)
        for pool, members in zip(pools, ancestry.T == 1, strict=True):
            for group, weights in [(is_affected, softmax(log_risk[pool])), (~is_affected, None)]:
                choices[:, members & group] = stream.choice(pool, (2, (members & group).sum()), p=weights)
        return choices

    def draw(block: Ints) -> Bytes:
        haplotypes = _haplotypes(source, block)
        alleles = np.empty((len(block), 2, len(ancestry)), np.int8)
        for number in np.unique(segment[block]).tolist():
            rows = segment[block] == number
            alleles[rows] = haplotypes[rows].take(copied(number), axis=1)
        return pack(study_calls(alleles.swapaxes(0, 1), trios))

    samples = study_samples(rng, trios, cases, controls)
    columns = max(len(ancestry), len(home))
    genotypes = drawn_genotypes(draw, len(variants), len(samples), columns=columns, threads=threads)
    cohort = Cohort(samples, variants, genotypes)
    return Simulation(cohort, truth_table(cohort, frequency, beta), np.vstack([ancestry, ancestry[:trios]]))


def _donors(reference: Cohort, populations: PathLike | pd.DataFrame | None) -> tuple[Ints, Ints]:
    """The people to copy from, and the number of each one's population."""
    founder = np.maximum(*reference.parents) < 0
    if populations is None:
        return np.flatnonzero(founder), np.zeros(founder.sum(), int)
    table = read_person_table(populations, reference.samples).rename(columns=str.lower)
    if "population" not in table:
        raise InputError(f"The table of populations has the columns {[*table]}. Name one 'population'.")
    labels = table["population"].reindex(reference.samples.index)
    donors = np.flatnonzero(founder & labels.notna().to_numpy())
    if not len(donors):
        raise InputError("No founder of the reference has a population in the table. Fill in that column.")
    return donors, pd.factorize(labels.iloc[donors], sort=True)[0]


def _haplotypes(source: Genotypes, variants: Ints) -> Ints:
    """Everyone's first haplotype, then everyone's second: shape (variants, 2 * people)."""
    calls = source.calls(variants)
    first = np.where(calls == 1, source.first_haplotype(variants), calls >> 1)
    known = np.tile((calls != MISSING) & (first != MISSING), 2)
    return np.where(known, np.hstack([first, calls - first]), np.int8(_UNKNOWN))


def _frequencies(source: Genotypes, threads: int | None) -> Floats:
    """The allele frequencies among the haplotypes, which must be phased."""

    def count(block: Ints) -> tuple[Floats, int, int]:
        alleles, heterozygous = _haplotypes(source, block), source.calls(block) == 1
        unphased = heterozygous & (alleles[:, : source.shape[1]] < 0)
        with np.errstate(invalid="ignore"):
            return (alleles == 1).sum(axis=1) / (alleles >= 0).sum(axis=1), unphased.sum(), heterozygous.sum()

    parts, unphased, heterozygous = zip(
        *map_blocks(count, source.blocks(cells=2**22), threads=threads), strict=True
    )
    if sum(unphased) > MOST_UNPHASED * sum(heterozygous):
        raise InputError(
            f"{sum(unphased):,} of the reference's {sum(heterozygous):,} heterozygous calls have no phase. "
            "Give phased haplotypes, as a VCF, BCF, BGEN or .pgen: a .bed holds no phase."
        )
    return np.concatenate(parts)


def _segments(variants: pd.DataFrame, length: int) -> Ints:
    position = variants["base_pair_location"]
    offset = position - position.groupby(variants["chromosome"]).transform("min")
    return offset.groupby([variants["chromosome"], offset // length], sort=False).ngroup().to_numpy()
