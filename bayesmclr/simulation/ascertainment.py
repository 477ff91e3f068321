"""Choosing a study from a population by phenotype, fairly or with a bias towards some ancestries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Ints
from bayesmclr.errors import InputError
from bayesmclr.io.text import occurs_in
from bayesmclr.simulation.options import check_counts, proportions
from bayesmclr.simulation.result import Simulation

_STREAM = 2


def ascertain(
    population: Simulation,
    *,
    cases: int = 0,
    controls: int = 0,
    families: int = 0,
    affected_children: int = 1,
    affected_shares: Sequence[float] | None = None,
    control_shares: Sequence[float] | None = None,
    seed: int = 0,
) -> Simulation:
    """Sample families, cases and controls, without replacement, from a population that has a disease.

    Parameters
    ----------
    cases, controls
        Affected and unaffected people from outside the chosen families. They may be each other's relatives.
    families, affected_children
        Whole families in which at least this many people with both parents genotyped are affected.
    affected_shares, control_shares
        Quotas: how the affected and the controls are spread over the populations, each person counting
        where they have most ancestry. None takes them as they come, which is unbiased.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate_population, with_phenotype
    >>> population = with_phenotype(simulate_population(people=900, variants=50), prevalence=0.2)
    >>> study = ascertain(population, cases=100, controls=100, control_shares=[1, 1, 18])
    >>> np.bincount(study.population[study.cohort.samples["status"] == 0]).tolist()
    [5, 5, 90]
    """
    check_counts(
        cases=cases, controls=controls, families=families, affected_children=affected_children, seed=seed
    )
    cohort = population.cohort
    status, family = cohort.samples["status"].to_numpy(), pd.factorize(cohort.samples["FID"])[0]
    if np.isnan(status).all():
        raise InputError("Nobody has an affection status to be sampled by. Give the phenotype a prevalence.")
    if not cases + controls + families:
        raise InputError("That samples nobody. Ask for cases, controls or families.")
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_STREAM]))

    def sample(what: str, count: int, eligible: Bools) -> Ints:
        name = "control_shares" if what == "controls" else "affected_shares"
        shares = control_shares if what == "controls" else affected_shares
        pools = {"the population": (count, eligible)}
        if shares is not None:
            limits = np.rint(np.cumsum(proportions(name, shares, population.ancestry.shape[1])) * count)
            pools = {
                f"population {number + 1}": (quota, eligible & (population.population == number))
                for number, quota in enumerate(np.diff(limits, prepend=0).astype(int).tolist())
            }
        for where, (quota, pool) in pools.items():
            if pool.sum() < quota:
                raise InputError(
                    f"{quota:,} {what} are wanted from {where}, which has {pool.sum():,}. "
                    "Simulate a larger population, or ask for fewer."
                )
        return np.concatenate(
            [rng.choice(np.flatnonzero(pool), quota, replace=False) for quota, pool in pools.values()]
        )

    is_proband = (status == 1) & (np.minimum(*cohort.parents) >= 0)
    first_member = ~pd.Series(family).duplicated().to_numpy()
    qualifies = np.bincount(family, is_proband)[family] >= affected_children
    chosen = np.isin(family, family[sample("families", families, first_member & qualifies)])
    outside = ~chosen
    chosen[sample("cases", cases, outside & (status == 1))] = True
    chosen[sample("controls", controls, outside & (status == 0))] = True

    # Relatives who were not sampled stay as links of the pedigree, with nothing known about them.
    unseen = pd.concat([cohort.samples[~chosen], cohort.excluded_samples])
    links = unseen[occurs_in(unseen["FID"], cohort.samples["FID"][chosen])]
    study = replace(
        cohort,
        samples=cohort.samples[chosen],
        genotypes=cohort.genotypes.take_people(chosen),
        excluded_samples=links.assign(status=np.nan, reason="not genotyped"),
    )
    genetic = None if population.genetic_value is None else population.genetic_value[chosen]
    ancestry = population.ancestry[chosen]
    return replace(population, cohort=study, ancestry=ancestry, genetic_value=genetic, genome=None)
