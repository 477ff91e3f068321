"""The review's two simulation designs: admixture (Figures 5 and 6), and three islands (Figures 7 to 9)."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from bayesmclr.ancestry import Eigenmap
from bayesmclr.cohort import Cohort
from bayesmclr.kinship import Kinship, kinship
from bayesmclr.matching import match
from bayesmclr.reproductions.analyses import DEFAULT, given_map, log_p, unlinked_map, with_affected
from bayesmclr.reproductions.settings import MINOR_FREQUENCIES, Settings
from bayesmclr.runtime.parallel import progress
from bayesmclr.simulation import Simulation, ascertain, simulate_population, with_phenotype

METHODS = ("GC", "PC10", "MM", "MCP", DEFAULT)
FST, CAUSAL, ODDS_RATIO, PREVALENCE = 0.1, 20, 1.18, 0.18


def admixed_study(settings: Settings, replicate: int) -> tuple[Simulation, Eigenmap]:
    """300 people of one island and 700 who mix two others, with their first two principal components."""
    seed, threads = settings.seed_of(15, replicate), settings.threads
    rng = np.random.default_rng(settings.seed_of(16, replicate))
    share = rng.random(700)
    ancestry = np.vstack([np.tile([1, 0, 0], (300, 1)), np.column_stack([0 * share, share, 1 - share])])
    affected = np.r_[np.arange(300) < 100, rng.random(700) < 0.3 + 0.5 * share]
    study = simulate_population(
        people=1000,
        ancestry=ancestry,
        variants=2000,
        fst=0.01,
        frequencies=MINOR_FREQUENCIES,
        seed=seed,
        threads=threads,
    )
    cohort = with_affected(study.cohort, affected)
    components = unlinked_map(
        cohort, embedding="pca", dims=2, tag_min_maf=0.01, outlier_sd=None, seed=seed, threads=threads
    )
    return replace(study, cohort=cohort), components


def island_sizes(settings: Settings) -> tuple[int, int, int]:
    """How many studies, cases in each (and as many controls), and SNPs."""
    return settings.pick(quick=(3, 400, 3000), standard=(12, 1000, 10_000), paper=(500, 1000, 10_000))


def islands_in_words(settings: Settings) -> str:
    """The `Reproduction.source` of `island_results`."""
    studies, cases, variants = island_sizes(settings)
    return (
        f"Simulated: {studies} studies of {cases:,} cases and as many controls from three islands at "
        f"Fst {FST}, with {variants:,} SNPs of which {CAUSAL} are causal (paper: 500 studies, 1,000 cases, "
        "10,000 SNPs)."
    )


@lru_cache(maxsize=1)
def island_results(settings: Settings, biased: bool) -> pd.DataFrame:
    """The -log10 p of each of `METHODS`, by ``study``, ``kinship`` (true or estimated) and ``causal``."""
    studies, threads, tables = island_sizes(settings)[0], settings.threads, []
    with progress("Simulated studies", studies, "study") as bar:
        for number in range(studies):
            study = _island_study(settings, biased, settings.seed_of(17, biased, number))
            cohort, causal = study.cohort, study.table["beta"].to_numpy() != 0
            estimated = kinship(cohort, threads=threads)
            axes = given_map(cohort, estimated.eigenbasis(threads=threads).vectors[:, :10])
            islands = given_map(cohort, study.ancestry[:, 1:])
            control = log_p(cohort, method="gc", p_values="normal", threads=threads)
            for name, (grm, components, ancestry) in {
                "true": (_true_kinship(study), islands, islands),
                "estimated": (estimated, axes, unlinked_map(cohort, seed=settings.seed, threads=threads)),
            }.items():
                results = {"GC": control} | _adjusted(cohort, grm, components, ancestry, threads)
                tables.append(
                    pd.DataFrame(results, dtype="f4").assign(study=number, kinship=name, causal=causal)
                )
            bar.update()
    return pd.concat(tables, ignore_index=True).fillna(0)


def _island_study(settings: Settings, biased: bool, seed: int) -> Simulation:
    _, cases, variants = island_sizes(settings)
    population = simulate_population(
        people=6 * cases,
        ancestry=np.eye(3).repeat(2 * cases, axis=0),
        variants=variants,
        fst=FST,
        frequencies=MINOR_FREQUENCIES,
        seed=seed,
        threads=settings.threads,
    )
    population = with_phenotype(
        population,
        effects=[np.log(ODDS_RATIO)] * CAUSAL,
        prevalence=PREVALENCE,
        seed=seed,
        threads=settings.threads,
    )
    # The population is expected to have only 8% more cases than are wanted, so now and then it has too few.
    available = int(population.cohort.samples["status"].sum())
    shares = (50, 50, 900) if biased else None
    return ascertain(
        population, cases=min(cases, available), controls=cases, control_shares=shares, seed=seed
    )


def _true_kinship(study: Simulation) -> Kinship:
    """F for two people of one island, 0 across islands, and (1 + F) / 2 for oneself."""
    matrix = FST * study.ancestry @ study.ancestry.T
    np.fill_diagonal(matrix, (1 + FST) / 2)
    return Kinship.from_matrix(study.cohort.samples, matrix)


def _adjusted(
    cohort: Cohort, grm: Kinship, components: Eigenmap, ancestry: Eigenmap, threads: int | None
) -> dict[str, pd.Series]:
    as_published = {"p_values": "normal", "threads": threads}
    return {
        "PC10": log_p(cohort, None, method="eigenstrat", ancestry=components, **as_published),
        "MM": log_p(cohort, None, method="lmm", grm=grm, **as_published),
        "MCP": log_p(cohort, None, method="mcp", grm=grm, **as_published),
        DEFAULT: log_p(cohort, match(cohort, ancestry, threads=threads), threads=threads),
    }
