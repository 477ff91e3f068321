"""Logistic regression with a polygenic term on the leading eigenvectors of kinship."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from threadpoolctl import threadpool_limits
from xarray import DataTree

from bayesmclr.bayes.models.polygenic_terms import (
    KINSHIP_VARIANTS,
    Approximation,
    chosen_rank,
    heritability_columns,
    kinship_panel,
    subjects_and_counts,
    unit_variance,
)
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.errors import InputError
from bayesmclr.kinship import kinship
from bayesmclr.numerics.regression import Fit


def build(problem: Problem) -> pm.Model:
    """See ``models/polygenic-binary.md``."""
    subjects, counts = subjects_and_counts(problem)
    if not subjects.binary:
        raise InputError(
            "The polygenic-binary model is for a status. For a quantitative trait, use polygenic."
        )
    people, prior = len(counts), problem.settings.prior
    rank = chosen_rank(problem, people)
    if subjects.kinship is None:
        panel = kinship_panel(subjects.members, KINSHIP_VARIANTS)
        basis = kinship(panel, kinship_rank=rank, seed=problem.seed, threads=problem.threads).eigenbasis()
    else:
        basis = subjects.kinship.eigenbasis(subjects.kinship_rows, threads=problem.threads)
    axes = unit_variance(basis.vectors[:, :rank] * np.sqrt(basis.values[:rank]))
    predictors = np.hstack([counts, subjects.design * people**0.5, axes])
    scales = np.repeat(
        [prior["effect_scale"], prior["intercept_scale"], prior["covariate_scale"], 1.0],
        [counts.shape[1], 1, subjects.design.shape[1] - 1, axes.shape[1]],
    )
    with threadpool_limits(1):
        mode = Fit.of(predictors, subjects.outcome, True, scales**-2.0)
    covariance = np.linalg.inv(mode.information + np.diag(scales**-2.0))
    approximation = Approximation(mode.coefficients, covariance, scales, len(scales) - axes.shape[1])
    with pm.Model(coords={"variant": problem.variant_ids}) as model:
        coefficients = approximation.add_coefficients(problem)
        against = pm.Data("signed_predictors", predictors * (1 - 2 * subjects.outcome[:, None]))
        pm.Potential("likelihood", -pt.softplus(pt.dot(against, coefficients)).sum())
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Heritability on the logistic scale."""
    scale = f"as the share of this sample's liability that {len(model.coords['axis'])} eigenvectors carry"
    problem.note("beta is a log odds ratio, and each variant is adjusted for the others.")
    return Description(normal_prior(problem), heritability_columns(problem, idata, scale))
