"""The likelihood of an effect, without and with a gross offset in one of the sources.

The checks and the echo give a normal estimate of such an offset (see `likelihood.sources`). Under a normal
prior it can be integrated out. That tilts and tempers the variant's curve, and weighs it by how well it
explains the checks. A very large offset leaves just the comparisons that do not depend on that source.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesmclr.arrays import Floats, Ints
from bayesmclr.likelihood.contrasts import Contrasts
from bayesmclr.likelihood.curves import Lines, interpolate, peak, pieces
from bayesmclr.likelihood.sources.trust import NO_CHECK, tilted

RULED_OUT = 30.0
"""The log of the odds against no artefact, where the screen has distrusted a source."""


def with_and_without_artefact(
    contrasts: Contrasts, variants: Ints, prior: Mapping[str, Any], inflation: float
) -> Floats:
    """Shape (variants, 2, 3, knots). The two are the same where nothing could show an artefact."""
    test, found = contrasts.pooled[0], contrasts.score(variants)[0]
    judge, lines = found.judge, Lines.of(test, variants)
    if judge is None or not judge.sources or not contrasts.settings.batch_check:
        plain = found.trust.curves(lines, test.terms) / inflation
        return np.stack([plain, plain], axis=1)

    enrichment = judge.found.enrichment
    pooled = replace(lines, values=lines.values * enrichment).curves(test.terms)
    variance = np.nan_to_num(found.pooled.variance, nan=1.0)
    for_each_unit = np.nan_to_num(found.pooled.slope) / variance * enrichment

    def given(bias: Floats, temper: Floats) -> Floats:
        """The curve of a score with this bias and variance, as a density: its peak falls as it widens."""
        curves = tilted(pooled, bias * for_each_unit, temper * inflation)
        height = interpolate(pieces(curves), np.arange(len(curves)), peak(curves)[0])
        curves[:, 0] -= (height + np.log(temper) / 2)[:, None]
        return curves

    with np.errstate(invalid="ignore", divide="ignore"):
        bias, temper = judge.correction()
    bias, temper, evidence = np.nan_to_num(bias), np.nan_to_num(temper, nan=1.0), judge.by_all
    weights = np.array(prior["artefact_weights"]) / np.sum(prior["artefact_weights"])
    shifted = []
    for source in range(len(judge.sources)):
        pull, precision, leverage = (
            evidence.pull[source],
            evidence.precision[source],
            evidence.leverage[source],
        )
        for scale, weight in zip(prior["artefact_scales"], weights, strict=True):
            before = (scale * judge.found.spread) ** 2
            after = before / (1 + before * precision)
            curves = given(bias + leverage * pull * after, temper + leverage**2 * after / variance)
            share = max(weight / len(judge.sources), 1e-300)
            curves[:, 0] += (np.log(share) + (pull**2 * after - np.log1p(before * precision)) / 2)[:, None]
            shifted.append(curves)

    plain = given(bias, temper)
    checked = (evidence.precision > NO_CHECK).any(axis=0)
    curves = np.stack([plain, np.where(checked[:, None, None], _mixture(np.array(shifted)), plain)], axis=1)
    if (alone := found.trust.from_family).any():
        family = contrasts.family[0]
        curves[alone] = Lines.of(family, variants[alone]).curves(family.terms)[:, None] / inflation
    distrusted = found.trust.distrusted
    curves[distrusted, 0] = curves[distrusted, 1] - [[RULED_OUT], [0], [0]]
    return curves


def _mixture(curves: Floats) -> Floats:
    """The log of the sum of the likelihoods along the first axis, with its two derivatives."""
    logs, slopes, bends = np.moveaxis(curves, 2, 0)
    value = logsumexp(logs, axis=0)
    share = np.exp(logs - value)
    slope = (share * slopes).sum(axis=0)
    return np.stack([value, slope, (share * (slopes**2 + bends)).sum(axis=0) - slope**2], axis=1)
