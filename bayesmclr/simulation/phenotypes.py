"""Quantitative, liability and logistic phenotypes for simulated or real genotypes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.runtime.parallel import map_blocks
from bayesmclr.simulation.options import Effects, check_counts, check_fractions, effect_sizes
from bayesmclr.simulation.result import Simulation

LOGISTIC_VARIANCE = np.pi**2 / 3
_STREAM = 1
"""Keeps the phenotype's random numbers apart from those of genotypes with the same seed."""


def with_phenotype(
    source: Simulation | Cohort,
    *,
    effects: Effects = (),
    heritability: float = 0.0,
    polygenes: int = 1000,
    population_effects: Sequence[float] = (),
    prevalence: float | None = None,
    link: Literal["logistic", "liability"] = "logistic",
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Give everyone a new phenotype that depends on their genotypes.

    Each person's score is the sum of beta times their centred allele counts, plus their population's
    effect. A trait is the score plus normal noise of variance ``1 - heritability``. A disease has
    probability ``expit(alpha + score)``, with alpha set to give the `prevalence`.

    Parameters
    ----------
    source
        A simulated population, or any cohort. A missing call counts as the mean.
    effects
        Betas in units of the trait, or log odds ratios: for evenly spaced variants, or by variant ID.
    heritability, polygenes
        This many random variants (or all, if fewer) get normal effects on their standardised genotypes,
        scaled so that they explain exactly that share of the variance of polygenes and noise together.
        For the logistic link the noise has variance pi^2 / 3.
    population_effects
        One for each population: an environmental effect, weighted by each person's ancestry.
    prevalence
        The share affected. None gives a quantitative trait.
    link
        ``liability`` makes those with the highest traits affected, in place of the logistic model.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate_population
    >>> population = simulate_population(people=200, variants=500)
    >>> disease = with_phenotype(population, heritability=0.5, prevalence=0.1, link="liability")
    >>> int(disease.cohort.samples["status"].sum())
    20
    """
    simulation = Simulation.of(source)
    cohort, populations = simulation.cohort, simulation.ancestry.shape[1]
    check_counts(polygenes=polygenes, seed=seed)
    check_fractions(heritability=heritability)
    require_choice("link", link, ("logistic", "liability"))
    if prevalence is None and link == "liability":
        raise InputError("The liability link makes a disease, so it needs a prevalence, such as 0.1.")
    if prevalence is not None and not 0 < prevalence < 1:
        raise InputError(f"prevalence must be between 0 and 1, not {prevalence!r}.")
    shifts = np.asarray(population_effects, float) if len(population_effects) else np.zeros(populations)
    if shifts.shape != (populations,) or not np.isfinite(shifts).all():
        raise InputError(
            f"population_effects is {shifts.tolist()}. Give one number a population: {populations} here."
        )
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_STREAM]))
    logistic = prevalence is not None and link == "logistic"

    beta = effect_sizes(effects, cohort.variants["variant_id"])
    genetic, _ = _score(cohort, beta, False, threads)
    small: Floats = np.zeros(len(beta))
    if heritability:
        variance = heritability * (LOGISTIC_VARIANCE / (1 - heritability) if logistic else 1)
        polygenic, small = _polygenic(rng, cohort, polygenes, variance, threads)
        genetic, beta = genetic + polygenic, beta + small
    score = genetic + simulation.ancestry @ shifts

    trait = score + rng.normal(0, np.sqrt(1 - heritability), len(score))
    if prevalence is None:
        samples = cohort.samples.assign(status=np.nan, trait=trait)
    else:
        if logistic:
            affected = rng.random(len(score)) < expit(score + _intercept(score, prevalence))
        else:
            affected = trait > np.quantile(trait, 1 - prevalence)
        samples = cohort.samples.assign(status=affected.astype(float), trait=np.nan)
    table = simulation.table.assign(beta=beta)
    return Simulation(replace(cohort, samples=samples), table, simulation.ancestry, genetic, small)


def _score(cohort: Cohort, weights: Floats, standardised: bool, threads: int | None) -> tuple[Floats, Floats]:
    """Each person's weighted sum of centred genotypes, and the weights per allele."""

    def add(block: Ints) -> tuple[Floats, Floats]:
        dosages = cohort.genotypes.dosages(block)
        called = np.maximum((dosages >= 0).sum(axis=1, keepdims=True, dtype=np.float32), 1)
        centred = np.nan_to_num(dosages - np.nansum(dosages, axis=1, keepdims=True) / called, copy=False)
        per_allele = weights[block]
        if standardised:
            spread = centred.std(axis=1)
            per_allele = np.divide(per_allele, spread, out=np.zeros(len(block)), where=spread > 1e-6)
        return per_allele.astype(np.float32) @ centred, per_allele

    total, beta = np.zeros(len(cohort.samples)), np.zeros(len(weights))
    blocks = cohort.genotypes.blocks(np.flatnonzero(weights), cells=2**22)
    for block, (part, per_allele) in zip(blocks, map_blocks(add, blocks, threads=threads), strict=True):
        total += part
        beta[block] = per_allele
    return total, beta


def _polygenic(
    rng: np.random.Generator, cohort: Cohort, polygenes: int, variance: float, threads: int | None
) -> tuple[Floats, Floats]:
    """A polygenic score of this variance, and every variant's beta in it."""
    autosomal = np.flatnonzero(cohort.autosomal)
    chosen = rng.choice(autosomal, min(polygenes, len(autosomal)), replace=False)
    weights = np.zeros(len(cohort.variants))
    weights[chosen] = rng.normal(size=len(chosen))
    score, beta = _score(cohort, weights, True, threads)
    if not score.std():
        raise InputError(
            f"None of the {len(chosen):,} polygenes varies, so nothing is heritable. "
            "Ask for more polygenes or more people."
        )
    scale = np.sqrt(variance) / score.std()
    return score * scale, beta * scale


def _intercept(score: Floats, prevalence: float) -> float:
    from scipy.optimize import brentq

    bounds = logit(prevalence) - score.max() - 1, logit(prevalence) - score.min() + 1
    return brentq(lambda alpha: expit(alpha + score).mean() - prevalence, *bounds)
