"""Several variants in one regression, each adjusted for the others."""

import numpy as np
import pymc as pm
from xarray import DataTree

from bayesmclr.arrays import Floats
from bayesmclr.bayes.backend.exact import Regression, add_coefficients
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.errors import InputError
from bayesmclr.likelihood.analysis import Trusted

MOST_VARIANTS = 30


def shared_likelihood(problem: Problem) -> tuple[Trusted, Floats]:
    """The one likelihood that all the variants share, and their values in it, of shape (rows, variants)."""
    part, *others = problem.likelihoods()
    test, variants, _ = part
    if others:
        raise InputError(
            f"These variants are partly {test.design.inheritance} and partly "
            f"{others[0][0].design.inheritance}, which are compared in different sets. Fit each kind on its "
            "own."
        )
    values = test.values(test.design.tile(variants))
    people = test.terms.rows[test.design.is_person[test.terms.rows]]
    if (lost := np.isnan(values[people]).any(axis=1).mean()) > 0:
        problem.note(
            f"{lost:.1%} of people lack a call at one of the variants, and are left out of the joint fit."
        )
    return part, values


def build(problem: Problem) -> pm.Model:
    """See ``models/joint.md``."""
    if len(problem.variants) > MOST_VARIANTS:
        raise InputError(
            f"The joint model takes up to {MOST_VARIANTS} variants, not {len(problem.variants):,}. "
            "Name fewer, or lower max_hits."
        )
    part, values = shared_likelihood(problem)
    prior = problem.settings.prior
    scales = np.full(len(problem.variants), prior["effect_scale"])
    with pm.Model(coords={"variant": problem.variant_ids}) as model:
        regression = Regression.of(part, values, scales, prior["covariate_scale"])
        coefficients = add_coefficients([regression], problem.inflation or 1)
        pm.Deterministic("beta", coefficients[0, pm.Data("tested", np.arange(len(scales)))], dims="variant")
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Draws of the normal prior."""
    return Description(normal_prior(problem))
