"""A population sampled without regard to phenotype: founders are drawn, and pass their alleles down."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.packing import pack
from bayesmclr.pedigree import parent_positions, person_index
from bayesmclr.runtime.files import PathLike
from bayesmclr.simulation.drawing import drawn_genotypes
from bayesmclr.simulation.options import check_counts, check_size, proportions
from bayesmclr.simulation.pedigrees import COUSINS, as_samples, generations, read_pedigree, repeated, sibship
from bayesmclr.simulation.populations import (
    Structure,
    draw_alleles,
    draw_ancestry,
    draw_frequencies,
    unlinked_variants,
)
from bayesmclr.simulation.result import Simulation, truth_table


def simulate_population(
    *,
    people: int = 0,
    sibships: int = 0,
    siblings: int = 2,
    cousin_pairs: int = 0,
    pedigree: PathLike | pd.DataFrame | None = None,
    variants: int = 30_000,
    fst: float = 0.02,
    structure: Structure = "islands",
    shares: Sequence[float] = (1, 1, 1),
    ancestry: Floats | None = None,
    frequencies: tuple[float, float] = (0.1, 0.9),
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Simulate unrelated people and families at unlinked variants, with no phenotype yet.

    Founders come from Balding-Nichols populations, and a family's founders share their ancestry. Each
    child takes one of each parent's two alleles at random, so loops in a pedigree give inbreeding.

    Parameters
    ----------
    people
        Unrelated people.
    sibships, siblings
        Families of two parents and this many children.
    cousin_pairs
        Pairs of first cousins. Their ancestors are not genotyped, and are the cohort's excluded samples.
    pedigree
        A .fam file, or a data frame of ``FID``, ``IID``, ``father``, ``mother`` and perhaps ``sex``.
    fst, structure, frequencies
        As in `simulate`.
    shares
        How the families are spread over the populations.
    ancestry
        In place of `structure` and `shares`: proportions of shape (families, populations). An unrelated
        person counts as a family, and they come in the order of the options above.

    Examples
    --------
    >>> population = simulate_population(people=10, sibships=2, cousin_pairs=3, variants=100)
    >>> population.cohort.genotypes.shape
    (100, 24)
    """
    check_counts(
        people=people,
        sibships=sibships,
        siblings=siblings,
        cousin_pairs=cousin_pairs,
        variants=variants,
        seed=seed,
    )
    given = [] if pedigree is None else [read_pedigree(pedigree)]
    size = people + sibships * (2 + siblings) + cousin_pairs * len(COUSINS) + sum(map(len, given))
    check_size(size, variants)
    designs = [
        ("person", people, [("", "", "", 0, True)]),
        ("sibship", sibships, sibship(siblings if sibships else 0)),
        ("cousins", cousin_pairs, COUSINS),
    ]
    members = pd.concat([*(repeated(*design) for design in designs if design[1]), *given], ignore_index=True)
    if len(clashes := members[person_index(members).duplicated()]):
        raise InputError(
            f"The pedigree's {clashes['IID'].iloc[0]!r} is also the ID of a simulated person. Rename it."
        )
    rng = np.random.default_rng(seed)
    family, names = pd.factorize(members["FID"])
    if ancestry is None:
        ancestry = draw_ancestry(rng, len(names), proportions("shares", shares, len(shares)), structure)
    ancestry = _checked(ancestry, len(names))[family]
    ancestral, local = draw_frequencies(rng, variants, ancestry.shape[1], fst, frequencies)

    father, mother = parent_positions(members, "father"), parent_positions(members, "mother")
    founders, *descendants = generations(father, mother)
    # Alleles are dropped in columns sorted by generation, so that each step fills one slice.
    column = np.argsort(np.concatenate([founders, *descendants]))
    genotyped = members["genotyped"].to_numpy(bool)
    mixture = ancestry[founders].astype(np.float32).T

    def draw(block: Ints) -> Bytes:
        stream = np.random.default_rng([seed, int(block[0])])
        frequency = local[block].astype(np.float32) @ mixture
        calls, filled = np.empty((len(block), size), np.int8), len(founders)
        alleles = draw_alleles(stream, frequency, np.ones(len(block), np.float32), 0)
        calls[:, :filled] = alleles[0] + alleles[1]
        for children in descendants:
            paternal, maternal = (
                _gametes(stream, calls.take(column[parent[children]], axis=1)) for parent in (father, mother)
            )
            calls[:, filled : filled + len(children)] = paternal + maternal
            filled += len(children)
        return pack(calls.take(column[genotyped], axis=1) if descendants else calls)

    samples = as_samples(rng, members)
    genotypes = drawn_genotypes(draw, variants, int(genotyped.sum()), columns=size, threads=threads)
    links = samples[~genotyped].assign(reason="not genotyped")
    cohort = Cohort(samples[genotyped], unlinked_variants(variants), genotypes, links)
    return Simulation(cohort, truth_table(cohort, ancestral, 0.0), ancestry[genotyped])


def _gametes(stream: np.random.Generator, calls: Ints) -> Ints:
    """One allele from each parent. A coin decides for a heterozygote, and is rounded away otherwise."""
    coins = np.unpackbits(np.frombuffer(stream.bytes(-(-calls.size // 8)), np.uint8), count=calls.size)
    return (calls + coins.view(np.int8).reshape(calls.shape)) >> 1


def _checked(ancestry: Floats, families: int) -> Floats:
    ancestry = np.asarray(ancestry, float)
    if ancestry.ndim != 2 or len(ancestry) != families:
        raise InputError(
            f"ancestry has shape {ancestry.shape}. Give a row for each of the {families:,} families and "
            "unrelated people, and a column for each population."
        )
    if not ((ancestry >= 0).all() and np.allclose(ancestry.sum(axis=1), 1)):
        raise InputError("Each row of ancestry must hold proportions from 0 up that add up to 1.")
    return ancestry
