"""Each variant on its own, under a stated prior: the plainest model, and the one to extend."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from xarray import DataTree

from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import PRIOR_DRAWS, Description
from bayesmclr.likelihood.curves import Lines, interpolate, pieces


def add_curves(problem: Problem, beta: pt.TensorVariable) -> None:
    """Add the variants' conditional log-likelihood at `beta`, one effect a variant, to the current model."""
    curves = problem.each_block(
        lambda part: part.trust.curves(Lines.of(part.test, part.variants), part.test.terms)
    )
    table = pm.Data("curves", pieces(curves / (problem.inflation or 1)))
    pm.Potential("likelihood", interpolate(table, pm.Data("curve", np.arange(len(curves))), beta, pt).sum())


def build(problem: Problem) -> pm.Model:
    """See ``models/fixed.md``."""
    with pm.Model(coords={"variant": problem.variant_ids}) as model:
        nu, sigma = (
            pm.Data(key, float(problem.settings.prior[key])) for key in ("degrees_of_freedom", "effect_scale")
        )
        add_curves(problem, pm.StudentT("beta", nu=nu, sigma=sigma, dims="variant"))
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Draws of the Student t."""
    prior, shape = problem.settings.prior, (PRIOR_DRAWS, len(problem.variants))
    rng = np.random.default_rng(problem.seed)
    return Description(prior["effect_scale"] * rng.standard_t(prior["degrees_of_freedom"], shape))
