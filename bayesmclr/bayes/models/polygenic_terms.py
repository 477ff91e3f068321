"""What the polygenic models share: their data, a polygenic term on a truncated basis, and their summary."""

from dataclasses import dataclass
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from xarray import DataTree

from bayesmclr.analysed import allele_counts, with_conditioning, with_sex
from bayesmclr.arrays import Array, Floats
from bayesmclr.assoc.mixed.linear_scan import FEWEST_VARIANTS
from bayesmclr.bayes.backend.sampling import EFFECTIVE_DRAWS_ABOVE, R_HAT_BELOW
from bayesmclr.bayes.problem import Problem
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship.eigenbasis import MOST_RANK
from bayesmclr.kinship.subjects import Subjects

MOST_VARIANTS = 200
KINSHIP_VARIANTS = 50_000
"""A truncated basis is estimated from at most this many variants, evenly spaced."""
LOGISTIC_VARIANCE = np.pi**2 / 3


def subjects_and_counts(problem: Problem) -> tuple[Subjects, Floats]:
    """Everyone with a phenotype, and their centred allele counts, of shape (people, variants)."""
    analysis = problem.analysis
    covariates = with_conditioning(analysis.cohort, analysis.covariates, analysis.settings.condition)
    covariates = with_sex(analysis.cohort, covariates, problem.variants)
    subjects = Subjects.of(problem.cohort, covariates, problem.grm)
    for note in subjects.notes:
        problem.note(note)
    require_few_variants(problem, len(subjects))
    counts = allele_counts(problem.cohort, problem.variants, subjects.people, filled=True)
    return subjects, counts - counts.mean(axis=0)


def require_few_variants(problem: Problem, people: int) -> None:
    """Refuse more variants than one regression can hold."""
    if len(problem.variants) > (most := min(MOST_VARIANTS, people // 4)):
        raise InputError(
            f"A polygenic model fits its variants together, up to {most} here, and {len(problem.variants):,} "
            "were chosen. Name fewer, or lower max_hits."
        )


def kinship_panel(cohort: Cohort, most: int | None = None) -> Cohort:
    """The cohort at its autosomal variants, or at `most` of them."""
    variants = np.flatnonzero(cohort.autosomal)
    if len(variants) < FEWEST_VARIANTS:
        raise InputError(
            f"{len(variants):,} autosomal variants are too few to estimate kinship, which takes "
            f"{FEWEST_VARIANTS:,}. Give one as grm, such as kinship(cohort, kinship_estimator='pedigree')."
        )
    spare = np.ones(len(cohort.variants), dtype=bool)
    spare[variants[:: -(-len(variants) // (most or len(variants)))]] = False
    return cohort.exclude_variants(spare, "not used for kinship")


def chosen_rank(problem: Problem, people: int) -> int:
    """The setting ``rank``, or a quarter of the `people` if that is less."""
    if (rank := problem.settings.prior["rank"]) != int(rank) or rank > MOST_RANK:
        raise InputError(f"rank must be a whole number from 1 to {MOST_RANK:,}, not {rank}.")
    return min(int(rank), max(people // 4, 1))


def unit_variance(coordinates: Floats) -> Floats:
    """Centre and scale coordinates so that standard normal coefficients give people a variance of 1."""
    centred = coordinates - coordinates.mean(axis=0, dtype=float)
    if not (variance := np.sum(centred**2) / len(centred)) > 1e-12:
        raise InputError("The kinship is the same for all pairs of people. Check how it was made.")
    return centred / np.sqrt(variance)


def heritability_prior(problem: Problem, name: str) -> Any:
    """A beta-distributed variable, from the settings."""
    shapes = (
        pm.Data(key, float(problem.settings.prior[key])) for key in ("heritability_a", "heritability_b")
    )
    return pm.Beta(name, *shapes)


@dataclass(frozen=True)
class Approximation:
    """A normal approximation to the posterior of fixed effects, then the coefficients of a basis.

    It is found with independent normal priors of standard deviations `scales`, and only guides the sampler.
    """

    mode: Floats
    covariance: Floats
    scales: Floats
    fixed: int

    def add_coefficients(self, problem: Problem) -> Any:
        """Add ``heritability``, ``polygenic_sd`` and ``beta`` to the current model; return all coefficients.

        The data pin some directions of the basis and say nothing of others, so neither a centred nor a
        non-centred form mixes. The sampler's variables are instead standardised by each direction's
        approximate posterior given ``polygenic_sd``. The change of variables is exact.
        """
        head, tail = slice(self.fixed), slice(self.fixed, None)
        precision = np.linalg.inv(self.covariance[tail, tail])
        information, rotation = np.linalg.eigh(precision - np.diag(self.scales[tail] ** -2.0))
        slopes = self.covariance[head, tail] @ precision
        root = np.linalg.cholesky(self.covariance[head, head] - slopes @ self.covariance[tail, head])
        mixing = np.block([[root, slopes @ rotation], [np.zeros_like(slopes.T), rotation]])
        centre = np.r_[self.mode[head] - slopes @ self.mode[tail], np.zeros(len(rotation))]

        model = pm.modelcontext(None)
        model.add_coords({"fixed": np.arange(self.fixed), "axis": np.arange(len(rotation))})
        share = heritability_prior(problem, "heritability")
        variance = LOGISTIC_VARIANCE * share / (1 - share)
        pm.Deterministic("polygenic_sd", pt.sqrt(variance))
        fixed, standard = pm.Flat("_fixed", dims="fixed"), pm.Flat("_standard", dims="axis")
        shrinkage = 1 / (1 + variance * pm.Data("information", np.maximum(information, 0)))
        score = pm.Data("score", rotation.T @ precision @ self.mode[tail])
        unit = pt.sqrt(variance) * shrinkage * score + pt.sqrt(shrinkage) * standard
        parts = pt.concatenate([fixed, pt.sqrt(variance) * unit])
        coefficients = pm.Data("centre", centre) + (pm.Data("mixing", mixing) * parts).sum(axis=1)
        scaled = coefficients * pm.Data(
            "fixed_precisions", np.r_[1 / self.scales[head], 0 * self.scales[tail]]
        )
        pm.Potential("prior", (pt.log(shrinkage).sum() - (unit**2).sum() - (scaled**2).sum()) / 2)
        pm.Deterministic(
            "beta", coefficients[pm.Data("tested", np.arange(len(problem.variants)))], dims="variant"
        )
        return coefficients


def heritability_columns(problem: Problem, idata: DataTree, scale: str) -> dict[str, Array]:
    """Note the posterior of heritability, and return it as columns. `scale` says what it is a share of."""
    draws = idata["posterior"]["heritability"].to_numpy()
    sound = not idata["sample_stats"]["diverging"].any()
    sound = sound and az.rhat(draws) < R_HAT_BELOW and az.ess(draws, method="bulk") > EFFECTIVE_DRAWS_ABOVE
    lower, upper = np.quantile(draws, [0.025, 0.975])
    interval = f"95% interval {lower:.3f} to {upper:.3f}" if sound else "sampling FAILED, so no interval"
    problem.note(
        f"Heritability is {draws.mean():.3f} (standard deviation {draws.std():.3f}; {interval}), {scale}."
    )
    parts = {"mean": draws.mean(), "sd": draws.std(), "lower": lower, "upper": upper}
    return {f"heritability_{part}": np.full(len(problem.variants), value) for part, value in parts.items()}
