"""The linear mixed model of a quantitative trait, with the polygenic term integrated out."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from threadpoolctl import threadpool_limits
from xarray import Dataset, DataTree

from bayesmclr.arrays import Floats
from bayesmclr.assoc.mixed.variance_components import NullModel, Rotated
from bayesmclr.bayes.models.polygenic_terms import (
    heritability_columns,
    heritability_prior,
    kinship_panel,
    subjects_and_counts,
)
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.errors import InputError
from bayesmclr.kinship import kinship
from bayesmclr.kinship.eigenbasis import MOST_PEOPLE
from bayesmclr.kinship.subjects import Subjects

BREEDING_DRAWS = 400


@dataclass(frozen=True, eq=False)
class _Data:
    """The columns of `rotated` are the variants, the design, then the trait over `unit`."""

    subjects: Subjects
    counts: Floats
    rotated: Rotated
    unit: float
    null: NullModel


@lru_cache(maxsize=1)
def _data(problem: Problem) -> _Data:
    subjects, counts = subjects_and_counts(problem)
    if subjects.binary:
        raise InputError(
            "The polygenic model is for a quantitative trait. For a status, use polygenic-binary."
        )
    given, rows = subjects.kinship, subjects.kinship_rows
    if given is None and len(rows) <= MOST_PEOPLE:
        given = kinship(kinship_panel(subjects.members), threads=problem.threads)
    if given is None:
        raise InputError(
            f"Full-rank kinship is limited to {MOST_PEOPLE:,} people, and there are {len(rows):,}. Give the "
            "truncated form as grm: kinship(cohort, kinship_rank=100), or kinship --kinship-rank 100."
        )
    basis = given.eigenbasis(None if subjects.kinship is None else rows, threads=problem.threads)
    if basis.is_truncated:
        problem.note(
            f"Kinship is truncated to {len(basis.values):,} eigenvectors, which widens heritability."
        )
    design = subjects.design
    with threadpool_limits(1):
        trait = subjects.outcome - design @ (subjects.outcome @ design)
        unit = float(trait.std())
        rotated = Rotated.of(basis, np.column_stack([counts, design, trait / unit]))
        return _Data(subjects, counts, rotated, unit, NullModel.fit(basis, design, trait))


def build(problem: Problem) -> pm.Model:
    """See ``models/polygenic.md``."""
    data, variants = _data(problem), len(problem.variants)
    rotated, scale = data.rotated, problem.settings.prior["effect_scale"]
    predictors, trait = rotated.columns[:, :-1], rotated.columns[:, -1]
    precisions = np.where(np.arange(predictors.shape[1]) < variants, 1 / scale, 0)

    # The sampler's coefficients are whitened by their posterior at the null model's heritability.
    weighted = predictors.T / (data.null.heritability * rotated.values + 1 - data.null.heritability)
    covariance = np.linalg.inv(weighted @ predictors + np.diag(precisions**2))
    # The intercept is integrated out: with a centred kinship, it makes a funnel as heritability nears 1.
    constant, sampled = predictors[:, variants], np.arange(len(precisions)) != variants
    mode, root = (covariance @ weighted @ trait)[sampled], np.linalg.cholesky(covariance[sampled][:, sampled])
    predictors, precisions = predictors[:, sampled], precisions[sampled]

    with pm.Model(coords={"variant": problem.variant_ids, "coefficient": np.arange(len(mode))}) as model:
        share = heritability_prior(problem, "polygenic_share")
        log_sd, standard = pm.Flat("_log_sd"), pm.Flat("_standard", dims="coefficient")
        coefficients = pm.Data("mode", mode) + (pm.Data("root", root) * standard).sum(axis=1)
        scaled = coefficients * pm.Data("prior_precisions", precisions) * pt.exp(-log_sd)
        pm.Potential("prior", -(scaled**2).sum() / 2 - pm.Data("variants", float(variants)) * log_sd)

        variances = pt.exp(2 * log_sd) * (1 + share * (pm.Data("eigenvalues", rotated.values) - 1))
        residuals = pm.Data("trait", trait) - (pm.Data("predictors", predictors) * coefficients).sum(axis=1)
        hidden = 2 * log_sd + pt.log1p(share * (pm.Data("rest", rotated.rest) - 1))
        ones = pm.Data("constant", constant)
        information = (ones**2 / variances).sum()
        residuals -= ones * (ones * residuals / variances).sum() / information
        deviance = (pt.log(variances) + residuals**2 / variances).sum() + pt.log(information)
        pm.Potential("likelihood", -(deviance + pm.Data("hidden", float(rotated.hidden)) * hidden) / 2)

        unit = pm.Data("unit", data.unit)
        beta = pm.Deterministic(
            "beta", unit * coefficients[pm.Data("tested", np.arange(variants))], dims="variant"
        )
        sigma = pm.Deterministic("sigma", unit * pt.exp(log_sd))
        design = data.subjects.design
        adjusted = data.counts - design @ (design.T @ data.counts)
        named = (
            pm.Data("variant_covariance", adjusted.T @ adjusted / len(design)) * pt.outer(beta, beta)
        ).sum()
        pm.Deterministic("heritability", (named + share * sigma**2) / (named + sigma**2))
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Heritability, and the group ``breeding_values``."""
    data = _data(problem)
    _data.cache_clear()
    with threadpool_limits(1):
        idata["breeding_values"] = _breeding_values(data, idata, np.random.default_rng(problem.seed))
    problem.note("beta is in the trait's units per copy, and each variant is adjusted for the others.")
    columns = heritability_columns(problem, idata, "of the variance that the covariates leave")
    return Description(normal_prior(problem) * float(idata["posterior"]["sigma"].mean()), columns)


def _breeding_values(data: _Data, idata: DataTree, rng: np.random.Generator) -> Dataset:
    """Draws of each person's genetic value, the fitted variants included, about the mean of everyone's.

    Given the other parameters, the polygenic term is independent normal in the eigenbasis.
    """
    posterior = idata["posterior"].to_dataset()
    step = max(posterior.sizes["chain"] * posterior.sizes["draw"] // BREEDING_DRAWS, 1)
    shares, sds, betas = (
        np.concatenate(posterior[name].to_numpy())[::step] for name in ("polygenic_share", "sigma", "beta")
    )
    rotated, variants = data.rotated, betas.shape[1]
    counts, design, trait = np.split(rotated.columns, [variants, -1], axis=1)
    coordinates = np.empty((len(shares), len(trait)), np.float32)
    for row, share, sd, beta in zip(coordinates, shares, sds, betas, strict=True):
        weights = 1 / (1 + share * (rotated.values - 1))
        residuals = data.unit * trait[:, 0] - counts @ beta
        covariance = np.linalg.inv(design.T @ (design * weights[:, None]))
        noise = sd * np.linalg.cholesky(covariance) @ rng.standard_normal(len(covariance))
        residuals -= design @ (covariance @ (weights * residuals @ design) + noise)
        genetic = share * rotated.values * weights
        row[:] = genetic * residuals + sd * np.sqrt(genetic * (1 - share)) * rng.standard_normal(len(row))
    values = coordinates @ rotated.vectors.T + betas @ data.counts.T
    if rotated.hidden:
        noise = rng.standard_normal(values.shape)
        variances = shares * rotated.rest * (1 - shares) / (1 + shares * (rotated.rest - 1))
        values += (sds * np.sqrt(variances))[:, None] * (noise - noise @ rotated.vectors @ rotated.vectors.T)
    values -= values.mean(axis=1, keepdims=True)
    names = {name: ("person", data.subjects.members.samples[name].to_numpy(str)) for name in ("FID", "IID")}
    return Dataset({"breeding_value": (("chain", "draw", "person"), values[None].astype(np.float32))}, names)
