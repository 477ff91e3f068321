"""Effects that vary between groups: trios and unrelated cases, source cohorts, or ancestry clusters.

Given the spread between groups, the effects are nearly Gaussian. The sampler's variables are standardised by
that approximation, which removes the funnel whether the groups' data are weak or strong. The density stays
exact.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from xarray import DataTree

from bayesmclr.arrays import Floats
from bayesmclr.bayes.models.people_groups import group_of_entries, grouped
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import Description, normal_prior
from bayesmclr.bayes.result import summarise
from bayesmclr.likelihood.analysis import Trusted
from bayesmclr.likelihood.curves import KNOTS, Lines, interpolate, peak, pieces
from bayesmclr.likelihood.sources.trust import tilted


def build(problem: Problem) -> pm.Model:
    """See ``models/heterogeneity.md``."""
    problem, group, names = grouped(problem)

    def tabulate(part: Trusted) -> Floats:
        test, variants, trust = part
        lines, entries = Lines.of(test, variants), group_of_entries(test, group)
        untilted = replace(trust, tilt=0 * trust.tilt)
        curves = np.array([untilted.curves(lines, test.terms.among(entries == k)) for k in range(len(names))])
        # Each group takes the share of the bias that it has of the information.
        information = -curves[:, :, 2, len(KNOTS) // 2]
        tilts = information / (information.sum(axis=0) + 1e-12) * trust.tilt / trust.temper
        return np.stack(
            [tilted(own, tilt, np.ones_like(tilt)) for own, tilt in zip(curves, tilts, strict=True)], axis=1
        )

    curves = problem.each_block(tabulate) / (problem.inflation or 1)
    estimates, informations = peak(curves)
    prior = {key: float(value) for key, value in problem.settings.prior.items()}
    with pm.Model(coords={"variant": problem.variant_ids, "group": names}) as model:
        estimate, information = pm.Data("estimate", estimates), pm.Data("information", informations)
        scale = pm.Data("effect_scale", prior["effect_scale"])
        median, spread = (
            pm.Data("median", prior["between_median"]),
            pm.Data("spread", prior["between_spread"]),
        )
        between = pm.LogNormal("between_sd", pt.log(median), spread, dims="variant")[:, None]
        kept = 1 / (1 + information * between**2)

        precision = (information * kept).sum(axis=1) + scale**-2
        first = pm.Normal("_mean", dims="variant")
        beta = (information * kept * estimate).sum(axis=1) / precision + first / pt.sqrt(precision)
        second = pm.Normal("_departure", dims=("variant", "group"))
        departure = between * information * kept * (estimate - beta[:, None]) + second * pt.sqrt(kept)
        own = beta[:, None] + between * departure

        squares = (first**2 - (beta / scale) ** 2).sum() + (second**2 - departure**2).sum()
        pm.Potential("prior", (squares + pt.log(kept).sum() - pt.log(precision).sum()) / 2)
        number = pm.Data("curve", np.arange(estimates.size).reshape(estimates.shape))
        pm.Potential("likelihood", interpolate(pm.Data("curves", pieces(curves)), number, own, pt).sum())
        pm.Deterministic("beta", beta, dims="variant")
        pm.Deterministic("group_beta", own, dims=("variant", "group"))
    return model


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """The spread between groups, each group's effect, and with two groups their difference."""
    draws = idata["posterior"]
    names, effects = draws["group"].to_numpy(), np.moveaxis(draws["group_beta"].to_numpy(), 3, 0)
    columns = summarise("between_sd", draws["between_sd"].to_numpy())
    for name, effect in zip(names, effects, strict=True):
        columns |= summarise(f"beta_in_{name}", effect)
    if len(names) == 2:
        columns |= summarise("difference", effects[0] - effects[1])
    return Description(normal_prior(problem), columns)
