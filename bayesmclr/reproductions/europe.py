"""The European samples of the mCLR paper's maps: real where the user has them, and otherwise simulated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io import read, read_person_table
from bayesmclr.qc import merge
from bayesmclr.reproductions.settings import PAPER_SNPS, Settings
from bayesmclr.simulation import simulate_population

ISOLATES = {"Sardinian": 28, "French_Basque": 24, "Russian": 25, "Adygei": 17}
MAINLAND = {"French": 28, "North_Italian": 12, "Orcadian": 15, "Tuscan": 7}
MAJOR = {"CEU": 85, "GBR": 89, "IBS": 14, "TSI": 98}
"""The 1000 Genomes populations that stand in for POPRES. It has no Finns, so they are left out."""

_NORTHERN_SHARE = {"CEU": 0.65, "GBR": 0.65, "Orcadian": 0.6, "IBS": 0.4, "TSI": 0.35, "Tuscan": 0.4}


@dataclass(frozen=True, eq=False)
class Europe:
    """A cohort, each person's population, and a sentence on where both came from."""

    cohort: Cohort
    population: pd.Series
    source: str


def hgdp(settings: Settings) -> Europe:
    """The eight European populations of the HGDP."""
    if (path := settings.real("hgdp")) is None:
        return _simulated(ISOLATES | MAINLAND, settings)
    cohort = _labelled(path, ISOLATES | MAINLAND)
    source = (
        f"Real: the paper's own {len(cohort.samples)} HGDP Europeans (Li et al. 2008), at "
        f"{len(cohort.variants):,} SNPs."
    )
    return Europe(cohort, cohort.samples["population"], source)


def hgdp_and_major(settings: Settings) -> Europe:
    """The same with a sample of large populations, as POPRES is."""
    isolated, major = settings.real("hgdp"), settings.real("1kg")
    if isolated is None or major is None:
        return _simulated(ISOLATES | MAINLAND | MAJOR, settings)
    parts = _labelled(isolated, ISOLATES | MAINLAND), _labelled(major, MAJOR)
    shared = [
        part.exclude_variants(~part.variants["variant_id"].isin(other.variants["variant_id"]), "not shared")
        for part, other in (parts, parts[::-1])
    ]
    cohort = merge(*shared, threads=settings.threads)
    labels = pd.concat(part.samples for part in parts).set_index("IID")["population"]
    source = (
        f"Real: {len(parts[0].samples)} HGDP Europeans (Li et al. 2008) and, in place of POPRES, "
        f"{len(parts[1].samples)} people of {', '.join(MAJOR)} (1000 Genomes 2012), at the "
        f"{len(cohort.variants):,} SNPs that they share."
    )
    return Europe(cohort, cohort.samples["IID"].map(labels), source)


def _labelled(path: Path, populations: dict[str, int]) -> Cohort:
    """The people of these populations, by the ``samples.tsv`` beside the genotypes."""
    cohort, listing = read(path, status="control"), path.with_name("samples.tsv")
    labels = read_person_table(listing, cohort.samples).reindex(cohort.samples.index).get("population")
    if labels is None or not labels.isin([*populations]).any():
        raise InputError(f"{listing} needs a column 'population' that holds {', '.join(populations)}.")
    kept = labels.isin([*populations]).to_numpy()
    samples = cohort.samples.assign(population=labels)[kept].reset_index(drop=True)
    return Cohort(samples, cohort.variants, cohort.genotypes.take_people(kept))


def _simulated(sizes: dict[str, int], settings: Settings) -> Europe:
    """Mainland people mix a northern and a southern source. Each isolate has a source of its own too."""
    population = pd.Series(np.repeat([*sizes], [*sizes.values()]))
    own = 0.7 * (population.to_numpy()[:, None] == np.array([*ISOLATES], object))
    north = population.map(_NORTHERN_SHARE).fillna(0.5).to_numpy()
    ancestry = np.column_stack([own, np.column_stack([north, 1 - north]) * (1 - own.sum(axis=1))[:, None]])
    variants = settings.pick(quick=6000, paper=PAPER_SNPS)
    simulation = simulate_population(
        people=len(population),
        ancestry=ancestry,
        variants=variants,
        fst=0.03,
        seed=settings.seed_of(2),
        threads=settings.threads,
    )
    source = (
        f"Simulated: {len(population)} people at {variants:,} SNPs, in four isolates and a north-south "
        "gradient that bear the real populations' names. That tests the method, not the paper's data."
    )
    return Europe(simulation.cohort, population, source)
