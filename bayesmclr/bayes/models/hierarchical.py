"""The default model: a scale mixture of normals for the effects, with weights learned from the whole screen.

A variant is in one state: a scale of effect (the first is none), with or without an artefact. A borderline
hit's posterior has a peak in several states, and NUTS would not cross between them. So each variant has one
standard variable, which each state maps to where its own posterior lies. The states are summed out of the
density and one is drawn afterwards. The change of variables is exact, however well or badly a state's map
fits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logsumexp
from xarray import DataTree

from bayesmclr.arrays import Floats, Ints
from bayesmclr.bayes.models.artefacts import with_and_without_artefact
from bayesmclr.bayes.models.background import Background
from bayesmclr.bayes.models.effect_groups import effect_groups
from bayesmclr.bayes.problem import LANES, Problem
from bayesmclr.bayes.registry import PRIOR_DRAWS, Description
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.errors import InputError
from bayesmclr.likelihood.curves import interpolate, peak, pieces
from bayesmclr.runtime.parallel import split

SIZEABLE = 0.2
"""Artefacts are a priori a small fraction of the effects whose scale is at least this."""


@dataclass(frozen=True, eq=False)
class States:
    """Each variant's posterior within each state, by quadrature.

    Attributes
    ----------
    scale
        Shape (states,). The first half have no artefact.
    curve, centre, width, log_evidence
        Shape (variants, states): the likelihood's number in the table; the mean and standard deviation of
        the effect over the scale; and the log marginal likelihood against no effect and no artefact.
    effect, mass
        Shape (variants, states, nodes): the quadrature's nodes and their probabilities.
    """

    scale: Floats
    curve: Ints
    centre: Floats
    width: Floats
    log_evidence: Floats
    effect: Floats
    mass: Floats

    @classmethod
    def of(cls, table: Floats, variants: int, scales: Floats) -> "States":
        """`table` holds the `pieces` of two curves a variant: without an artefact, and with one."""
        scale = np.tile(scales, 2)
        curve = 2 * np.arange(variants)[:, None] + np.repeat([0, 1], len(scales))
        centre, width = np.zeros(curve.shape), np.ones(curve.shape)
        grid = np.linspace(-8, 8, 128)
        for _ in range(4):  # Each pass zooms in on what the last one found.
            nodes, step = centre[..., None] + width[..., None] * grid, width * (grid[1] - grid[0])
            logs = interpolate(table, curve[..., None], nodes * scale[:, None]) - nodes**2 / 2
            total = logsumexp(logs, axis=2)
            mass = np.exp(logs - total[..., None])
            centre = np.vecdot(mass, nodes)
            width = np.maximum(np.sqrt(np.vecdot(mass, (nodes - centre[..., None]) ** 2)), step / 2)
        log_evidence = total + np.log(step / np.sqrt(2 * np.pi))
        return cls(scale, curve, centre, width, log_evidence, nodes * scale[:, None], mass)


def build(problem: Problem) -> pm.Model:
    """See ``models/hierarchical.md``."""
    prior = problem.settings.prior
    if (np.diff(prior["scales"]) <= 0).any() or sum(prior["weights"]) >= 1:
        raise InputError(
            "scales must increase, and weights must add up to less than 1: the rest is no effect."
        )
    scales = np.r_[0, prior["scales"]]
    groups, names = effect_groups(problem)
    background = Background.of(problem, scales, groups)
    curves = _curves(problem, background.inflation)
    exposed = (curves[:, 0] != curves[:, 1]).any(axis=(1, 2))
    table = pieces(curves)
    states = States.of(table, len(curves), scales)
    if exposed.any():
        problem.note("Each source counts as far as the checks bear it out: see artefact_probability.")

    coords = {"variant": problem.variant_ids, "effect_group": names, "scale": scales}
    with pm.Model(coords=coords, check_bounds=False) as model:
        log_weights = _log_weights(prior, len(names))
        weights = pm.Deterministic("weights", pt.exp(log_weights), dims=("effect_group", "scale"))
        sizeable = np.outer(np.bincount(groups) / len(groups), scales >= min(SIZEABLE, scales[-1]))
        expected = pt.log(
            (weights * pm.Data("sizeable", sizeable)).sum() * pm.Data("ratio", prior["artefact_ratio"])
        )
        log_odds = expected + pm.StudentT(
            "artefact_excess", nu=3, sigma=pm.Data("spread", prior["artefact_spread"])
        )
        rate = pm.Deterministic("artefact_rate", pt.sigmoid(log_odds))

        fit = (
            pm.Data("effect_fit", background.effect_fit)
            * weights[pm.Data("bin_group", background.effect_group)]
        )
        pm.Potential(
            "screen", (pm.Data("effect_count", background.effect_count) * pt.log(fit.sum(axis=1))).sum()
        )
        batch = pm.Data("artefact_fit", background.artefact_fit)
        count = pm.Data("artefact_count", background.artefact_count * exposed.any())
        pm.Potential("batch_checks", (count * pt.log(batch[:, 0] * (1 - rate) + batch[:, 1] * rate)).sum())

        group = pm.Data("group", groups[problem.variants], dims="variant")
        own = weights[group]
        chance = rate * pm.Data("exposed", exposed.astype(float), dims="variant")[:, None]
        shares = pt.concatenate([own * (1 - chance), own * chance], axis=1)
        _effects(shares, table, states)
        # The variants being fitted teach the prior as all others do. Were they to teach the rate of artefacts
        # too, hits that few trios can check would raise it, unopposed by the variants that are no hits.
        plain = states.log_evidence[:, : len(scales)]
        fit = own * pm.Data("plain_evidence", np.exp(plain - plain.max(axis=1, keepdims=True)))
        teaching = pm.Data("teaching", _teaching(problem, background.independence))
        pm.Potential("fitted", (teaching * pt.log(fit.sum(axis=1))).sum())
        pm.Data("standard_error", 1 / np.sqrt(peak(curves[:, 0])[1] + 1e-12), dims="variant")
    return model


def _curves(problem: Problem, inflation: float) -> Floats:
    """Shape (variants, 2, 3, knots). The two are the same where no artefact is allowed for."""
    jobs, blocks = list[Callable[[], Floats]](), []
    for inheritance, variants in by_inheritance(problem.cohort, problem.variants):
        contrasts = problem.analysis.contrasts(inheritance).fitted()
        problem.describe(contrasts.pooled[0])
        for block in split(variants, LANES):
            jobs.append(
                partial(with_and_without_artefact, contrasts, block, problem.settings.prior, inflation)
            )
            blocks.append(block)
    return problem.gathered(jobs, blocks)


def _teaching(problem: Problem, independence: float) -> Floats:
    """The weight of each variant's evidence about the prior: none if the screen flagged it."""
    if problem.scan is None or "flag" not in problem.scan.table:
        return np.full(len(problem.variants), independence)
    flags = problem.scan.table["flag"].iloc[problem.variants].fillna("")
    return independence * flags.isin(["", "separation"]).to_numpy()


def stick_prior(prior: dict[str, Any], groups: int) -> tuple[Floats, Floats]:
    """The mean and covariance of the sticks, group after group.

    Stick k is the log odds of scale k against all smaller scales and no effect.
    """
    weights = np.array(prior["weights"])
    smaller = 1 - np.cumsum(weights[::-1])[::-1]
    apart = np.abs(np.subtract.outer(*[np.arange(len(weights))] * 2))
    shape = prior["level_spread"] ** 2 + prior["shape_spread"] ** 2 * prior["shape_correlation"] ** apart
    between = 1 + np.eye(groups) * prior["group_spread"] ** 2 * (groups > 1)
    return np.tile(np.log(weights / smaller), groups), np.kron(between, shape)


def _log_weights(prior: dict[str, Any], groups: int) -> Any:
    """Shape (groups, scales). The data fix the large scales' sticks, whatever the small ones do."""
    mean, covariance = stick_prior(prior, groups)
    model = pm.modelcontext(None)
    model.add_coord("stick", np.arange(len(mean)))
    offset = pm.Normal("_sticks", dims="stick")
    # Dividing out the standard normal leaves a multivariate one, centred as informative data need it.
    whitened = (pm.Data("whitening", np.linalg.inv(np.linalg.cholesky(covariance))) * offset).sum(axis=1)
    pm.Potential("sticks", ((offset**2).sum() - (whitened**2).sum()) / 2)
    sticks = (pm.Data("stick_mean", mean) + offset)[
        pm.Data("stick_of", np.arange(len(mean)).reshape(groups, -1))
    ]
    passed = -pt.softplus(sticks)
    left = passed.sum(axis=1, keepdims=True)
    return pt.concatenate([left, left - pt.cumsum(passed, axis=1) + passed + sticks], axis=1)


def _effects(shares: Any, table: Floats, states: States) -> None:
    """Add the variants' exact likelihoods and ``beta``, given each state's prior probability."""
    standard = pm.Normal("_standard", dims="variant")[:, None]
    best = states.log_evidence.max(axis=1, keepdims=True)
    width = pm.Data("width", states.width)
    scaled = pm.Data("centre", states.centre) + width * standard
    effect = scaled * pm.Data("state_scale", states.scale)
    likelihood = interpolate(pm.Data("curves", table), pm.Data("curve", states.curve), effect, pt)
    height = pm.Data("height", np.log(states.width) - best)
    density = shares * pt.exp(likelihood + height + (standard**2 - scaled**2) / 2)
    total = density.sum(axis=1)
    # Dividing by the evidence leaves each effect's posterior given the prior, and teaches the prior nothing.
    evidence = (shares * pm.Data("evidence", np.exp(states.log_evidence - best))).sum(axis=1)
    pm.Potential("likelihood", pt.log(total / evidence).sum())

    choice = total * (1 + pt.erf(pm.Normal("_choice", dims="variant") / np.sqrt(2))) / 2
    reached = pt.cumsum(density, axis=1)
    chosen = (reached >= choice[:, None]) & (reached - density < choice[:, None])
    pm.Deterministic("beta", (effect * chosen).sum(axis=1), dims="variant")


def describe(problem: Problem, model: pm.Model, idata: DataTree) -> Description:
    """Probabilities come from each state's quadrature, averaged over the draws, and so resolve far tails."""
    prior, data = problem.settings.prior, {held.name: held.get_value() for held in model.data_vars}
    scales, variants = np.r_[0, prior["scales"]], len(problem.variants)
    states = States.of(data["curves"], variants, scales)
    draws = idata["posterior"].to_dataset().stack(sample=("chain", "draw")).transpose("sample", ...)
    draws = draws.isel(sample=slice(None, None, max(1, draws.sizes["sample"] // 500)))
    own = draws["weights"].to_numpy()[:, data["group"]]
    chance = draws["artefact_rate"].to_numpy()[:, None, None] * data["exposed"][:, None]
    shares = np.concatenate([own * (1 - chance), own * chance], axis=2)
    joint = shares * data["evidence"]
    state = (joint / joint.sum(axis=2, keepdims=True)).mean(axis=0)

    def probability(region: Floats) -> Floats:
        return np.vecdot(state, np.vecdot(states.mass, region))

    step = np.maximum(states.effect[..., 1:2] - states.effect[..., :1], 1e-300)
    above, below = (
        np.clip(side * states.effect / step + 0.5, 0, 1) * (states.effect != 0) for side in (1, -1)
    )
    negligible = np.minimum(prior["negligible"], 2 * data["standard_error"])[:, None, None]
    stated = np.array(prior["weights"]) / np.sum(prior["weights"])
    by_scale = np.stack(np.split(states.log_evidence, 2, axis=1))
    rate = chance.mean(axis=0)
    by_scale = logsumexp(by_scale, axis=0, b=np.stack([1 - rate, rate]))
    columns = {
        "association_probability": probability(
            np.clip((np.abs(states.effect) - negligible) / step + 0.5, 0, 1)
        ),
        "false_sign_rate": np.minimum(probability(1 - above), probability(1 - below)),
        "log_10_bayes_factor": (logsumexp(by_scale[:, 1:], axis=1, b=stated) - by_scale[:, 0]) / np.log(10),
        "artefact_probability": np.where(data["exposed"], state[:, len(scales) :].sum(axis=1), np.nan),
    }
    rng, mean = np.random.default_rng(problem.seed), own.mean(axis=0)
    return Description(
        _mixture_draws(rng, scales, mean), columns, _mixture_draws(rng, scales[1:], mean[:, 1:])
    )


def _mixture_draws(rng: np.random.Generator, scales: Floats, weights: Floats) -> Floats:
    """Shape (draws, variants), from weights of shape (variants, scales)."""
    reached = weights.cumsum(axis=1)
    picked = (reached < reached[:, -1:] * rng.random((PRIOR_DRAWS, len(weights), 1))).sum(axis=2)
    return scales[picked] * rng.standard_normal(picked.shape)
