"""A polygenic term inside the matched conditional likelihood."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from scipy import sparse
from threadpoolctl import threadpool_limits
from xarray import DataTree

from bayesmclr.arrays import Floats, Ints
from bayesmclr.bayes.backend.exact import Regression, add_exact_likelihood
from bayesmclr.bayes.models.joint import shared_likelihood
from bayesmclr.bayes.models.polygenic_terms import (
    KINSHIP_VARIANTS,
    Approximation,
    chosen_rank,
    heritability_columns,
    kinship_panel,
    require_few_variants,
    unit_variance,
)
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.errors import InputError
from bayesmclr.kinship import Eigenbasis, Kinship
from bayesmclr.kinship.moments import Deviations
from bayesmclr.likelihood.analysis import Trusted
from bayesmclr.likelihood.design import COMPLEMENT, Design
from bayesmclr.likelihood.sources.trust import Trust


def build(problem: Problem) -> pm.Model:
    """See ``models/polygenic-matched.md``."""
    if len(problem.variants):
        part, counts = shared_likelihood(problem)
    else:
        test = problem.analysis.contrasts(several_variants=True).pooled[0]
        test.design.require_comparison()
        part = Trusted(test, problem.variants, Trust.complete(0, cleared=True))
        counts = np.empty((len(test.design.person), 0))
    design = replace(part.test.design, terms=part.test.terms)
    require_few_variants(problem, len(design.terms.rows))
    prior = problem.settings.prior
    with threadpool_limits(1):
        axes = coordinates(problem, design)
        # Columns are the variants and the covariates, then the axes.
        fixed = Regression.of(
            part,
            counts,
            np.full(counts.shape[1], prior["effect_scale"]),
            prior["covariate_scale"],
        )
        regression = replace(fixed.widened(axes), tested=len(fixed.prior_scales) + axes.shape[1])
        scales = regression.prior_scales
        mode, root, power = regression.laplace()
    with pm.Model(coords={"variant": problem.variant_ids}) as model:
        coefficients = Approximation(mode, root @ root.T, scales, len(fixed.prior_scales)).add_coefficients(
            problem
        )
        add_exact_likelihood([regression], coefficients[None], [power / (problem.inflation or 1)])
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Heritability on the logistic scale."""
    scale = f"as the share of logistic liability that {len(model.coords['axis'])} eigenvectors carry"
    problem.note("Each variant is adjusted for the others.")
    return Description(normal_prior(problem), heritability_columns(problem, idata, scale))


def coordinates(problem: Problem, design: Design) -> Floats:
    """Each row's place on the leading eigenvectors of the kinship of the rows that are compared.

    A complement's genome is father + mother - child, so its kinship with anyone follows linearly. It takes
    part in the eigenvectors like its proband, which keeps the members of a set exchangeable.
    """
    rows = np.sort(design.terms.rows)
    genomes, times = _kinship_operator(problem, _genomes(design, rows))
    basis = Eigenbasis.leading(
        lambda vectors: genomes @ times((genomes.T @ vectors).astype(np.float32)),
        np.zeros(len(rows)),
        chosen_rank(problem, len(rows)),
        problem.seed,
    )
    axes = np.zeros((len(design.person), len(basis.values)))
    axes[rows] = unit_variance(basis.factor)
    return axes


def _genomes(design: Design, rows: Ints) -> Any:
    """Sparse, of shape (rows, people): each row's genome as a sum of people's."""
    person, (father, mother) = design.person[rows], design.cohort.parents
    pseudo = np.flatnonzero(is_pseudo := design.kind[rows] == COMPLEMENT)
    signs = np.r_[np.where(is_pseudo, -1.0, 1.0), np.ones(2 * len(pseudo))]
    places = (
        np.r_[np.arange(len(rows)), pseudo, pseudo],
        np.r_[person, father[person[pseudo]], mother[person[pseudo]]],
    )
    return sparse.csc_array((signs, places), (len(rows), len(father)))


def _kinship_operator(problem: Problem, genomes: Any) -> tuple[Any, Callable[[Floats], Floats]]:
    """`genomes` over the people who have kinship, and a function that multiplies by that kinship."""
    used = np.diff(genomes.indptr) > 0
    cohort, genomes = problem.cohort.exclude_samples(~used, "not compared"), genomes[:, used]
    if problem.grm is None:
        deviations = Deviations(kinship_panel(cohort, KINSHIP_VARIANTS).genotypes, threads=problem.threads)
        variants = np.arange(deviations.genotypes.shape[0])
        return genomes, lambda vectors: deviations.sums(variants, vectors).products / len(variants)
    given = Kinship.load(problem.grm)
    if lacking := int(((places := given.positions(cohort.samples)) < 0).sum()):
        raise InputError(
            f"The kinship (grm) lacks {lacking:,} of the {len(places):,} people needed, who include the "
            "probands' parents. Compute it for everyone, or leave grm out."
        )
    if given.matrix is None:
        factor = given.eigenbasis().factor[places]
        return genomes, lambda vectors: factor @ (factor.T @ vectors)
    return genomes, given.matrix[places].take(places, axis=1).dot
