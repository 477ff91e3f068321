"""The general genotype model: heterozygotes and homozygotes each have their own relative risk."""

from dataclasses import replace

import numpy as np
import pymc as pm
from xarray import DataTree

from bayesmclr.arrays import Array, Floats
from bayesmclr.bayes.backend.exact import Regression, add_coefficients
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.bayes.result import summarise
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.analysis import Trusted
from bayesmclr.likelihood.design import Design


def codings(design: Design, values: Array) -> Floats:
    """Shape (rows, 2): one variant's copies, and whether they are heterozygous, from a tile of one lane."""
    return np.hstack([as_floats(values), as_floats(design.coded(values, "heterozygous"))])


def build(problem: Problem) -> pm.Model:
    """See ``models/genotype.md``."""
    prior = problem.settings.prior
    scales = np.array([prior["effect_scale"], prior["dominance_scale"]])
    found = {}
    for test, variants, trust in problem.likelihoods():
        for one in np.arange(len(variants))[:, None]:
            tile = test.design.tile(variants[one])
            part = Trusted(replace(test, coding="multiplicative"), variants[one], trust.take(one))
            regression = Regression.of(
                part, codings(test.design, tile.values), scales, prior["covariate_scale"]
            )
            if (inbreeding := test.genotype_offsets(tile, ["heterozygous"])) is not None:
                regression = replace(regression, offsets=regression.offsets + np.nan_to_num(inbreeding[:, 0]))
            found[variants[one[0]]] = regression
    # The regressions must be of one size, so those with fewer covariates get columns of zeros.
    width = max(len(each.prior_scales) for each in found.values())
    regressions = [
        each.widened(np.zeros((len(each.offsets), width - len(each.prior_scales))))
        for each in map(found.__getitem__, problem.variants)
    ]
    with pm.Model(coords={"variant": problem.variant_ids}) as model:
        coefficients = add_coefficients(regressions, problem.inflation or 1)
        pm.Deterministic("beta", coefficients[:, 0], dims="variant")
        pm.Deterministic("dominance", coefficients[:, 1], dims="variant")
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """The dominance, and the log relative risk of each genotype against no copies."""
    beta, dominance = (idata["posterior"][name].to_numpy() for name in ("beta", "dominance"))
    columns = summarise("dominance", dominance) | summarise("beta_heterozygote", beta + dominance)
    return Description(normal_prior(problem), columns | summarise("beta_homozygote", 2 * beta))
