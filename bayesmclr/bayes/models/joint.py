"""Several variants in one regression, each adjusted for the others."""

import numpy as np
import pymc as pm
from xarray import DataTree

from bayesmclr.arrays import Floats
from bayesmclr.bayes.backend.exact import Regression, add_coefficients
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.adjustment import Adjustment
from bayesmclr.likelihood.design import CASE, CONTROL, PROBAND, Design

MOST_VARIANTS = 30


def shared_design(problem: Problem) -> tuple[Design, Adjustment | None, Floats]:
    """The one design that all the variants share, and their counts in it, of shape (rows, variants)."""
    (design, adjustment, variants), *others = problem.designs(guarded=True, several_variants=True)
    if others:
        raise InputError(
            f"These variants are partly {design.inheritance} and partly {others[0][0].inheritance}, which "
            "are compared in different sets. Fit each kind on its own."
        )
    values = as_floats(design.tile(variants).values)
    people = design.terms.rows[np.isin(design.kind[design.terms.rows], (CASE, CONTROL, PROBAND))]
    if (lost := np.isnan(values[people]).any(axis=1).mean()) > 0:
        problem.note(
            f"{lost:.1%} of people lack a call at one of the variants, and are left out of the joint fit."
        )
    return design, adjustment, values


def build(problem: Problem) -> pm.Model:
    """See ``models/joint.md``."""
    if len(problem.variants) > MOST_VARIANTS:
        raise InputError(
            f"The joint model takes up to {MOST_VARIANTS} variants, not {len(problem.variants):,}. "
            "Name fewer, or lower max_hits."
        )
    design, adjustment, values = shared_design(problem)
    prior = problem.settings.prior
    scales = np.full(len(problem.variants), prior["effect_scale"])
    with pm.Model(coords={"variant": problem.variant_ids}) as model:
        regression = Regression.of(design, adjustment, values, scales, prior["covariate_scale"])
        coefficients = add_coefficients([regression], problem.inflation or 1)
        pm.Deterministic("beta", coefficients[0, pm.Data("tested", np.arange(len(scales)))], dims="variant")
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Draws of the normal prior."""
    return Description(normal_prior(problem))
