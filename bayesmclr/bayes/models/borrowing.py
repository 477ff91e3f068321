"""The likelihood of an effect if the controls' genotypes carry an artefact.

The pooled likelihood is the product of two parts: transmissions within trios, which no artefact in the
controls can touch, and the comparisons with controls. An artefact shifts what the second part estimates. That
part is taken as Gaussian and the shift is integrated out, which is exact in the limit that matters: a gross
artefact leaves the transmissions' own likelihood.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesmclr.arrays import Floats
from bayesmclr.likelihood.curves import KNOTS, Lines, interpolate, peak, pieces
from bayesmclr.likelihood.design import COMPLEMENT, CONTROL, Design


def borrows(design: Design) -> bool:
    """Whether trios and controls are both in the likelihood, so that one can vouch for the other."""
    return design.compares(CONTROL) and design.compares(COMPLEMENT)


def _counts(design: Design) -> tuple[Floats, Floats, Floats]:
    """The affected people, complements and controls in each set."""
    terms, kinds = design.terms, design.kind[design.terms.rows]
    counted = (terms.is_case, kinds == COMPLEMENT, kinds == CONTROL)
    affected, complements, controls = (np.bincount(terms.member_of, among) for among in counted)
    return affected, complements, controls


def _information(design: Design) -> Floats:
    """Each set's information, in units of a genotype's variance."""
    affected, complements, controls = _counts(design)
    return affected * (complements + controls) / (affected + complements + controls)


def family_share(design: Design) -> float:
    """The share of the pooled information that transmissions alone carry."""
    return float(len(design.family_terms) / 2 / _information(design).sum())


def batch_error_ratio(design: Design) -> float:
    """The standard error of the batch check's log odds ratio, over that of an effect."""
    _, complements, controls = _counts(design)
    batch = complements * controls / (complements + controls)
    return float(np.sqrt(_information(design).sum() / max(batch.sum(), 1e-9)))


def artefact_curves(
    design: Design, lines: Lines, pooled: Floats, prior: Mapping[str, Any], inflation: float
) -> Floats:
    """Curves like `pooled`, of shape (variants, 3, knots) and on the same scale, given an artefact."""
    terms = design.terms
    affected, complements, controls = _counts(design)
    transmissions = design.family_terms.among(np.isin(design.family_terms.rows, terms.rows))
    family = lines.curves(transmissions) / inflation
    anchor, _ = peak(pooled)

    # Two comparisons with controls: in sets that hold a trio, and in sets that do not.
    whole, within = _local(pooled, anchor), _local(family, anchor)
    unrelated = lines.at(terms.among((complements == 0)[terms.member_of]), anchor)
    tempering = whole[2] / np.minimum(-lines.at(terms, anchor).information, -1e-12)
    score = np.stack([whole[1] - within[1], np.zeros(len(anchor))], axis=1)
    information = np.stack([within[2] - whole[2], np.zeros(len(anchor))], axis=1)
    score += np.outer(tempering * unrelated.score, [-1, 1])
    information += np.outer(tempering * unrelated.information, [-1, 1])

    mixed = (complements > 0) & (controls > 0)
    size, share = affected + complements + controls, _information(design)
    borrowed = (share - complements / 2)[mixed].sum()
    information[:, 0] = np.maximum(information[:, 0], -whole[2] * borrowed / share.sum() / 4)
    # A pair of proband and complement carries only half of the effect, but all of the artefact.
    leverage = (affected * controls / size)[mixed].sum() / borrowed if borrowed > 0 else 0.0
    shared = leverage * prior["artefact_correlation"]
    shape = np.array([[leverage**2, shared], [shared, 1]])

    scales, weights = np.array(prior["artefact_scales"]), np.array(prior["artefact_weights"])
    rest = _shifted(score, information, KNOTS - anchor[:, None], shape * scales[:, None, None] ** 2, weights)
    rest[:, 0] += (whole[0] - within[0])[:, None]
    return family + rest


def _local(curves: Floats, beta: Floats) -> Floats:
    """Shape (3, variants): each curve's value and two derivatives at its `beta`."""
    step = 1e-3
    near = interpolate(
        pieces(curves), np.arange(len(beta))[:, None], beta[:, None] + np.array([-step, 0, step])
    )
    return np.array([[0, 1, 0], [-0.5 / step, 0, 0.5 / step], np.array([1, -2, 1]) / step**2]) @ near.T


def _shifted(
    score: Floats, information: Floats, distance: Floats, spreads: Floats, weights: Floats
) -> Floats:
    """The sum of two parabolas in `distance`, when their arguments are shifted by a mixture of normals.

    `score` and `information` have shape (variants, 2), and `spreads` holds a 2 by 2 covariance a component.
    """
    damping = np.eye(2) + information[:, None, :, None] * spreads
    kept = np.linalg.inv(damping)
    kept_score = np.matvec(kept, score[:, None])
    slope, bend = (
        kept_score.sum(axis=2)[..., None],
        np.matvec(kept, information[:, None]).sum(axis=2)[..., None],
    )
    height = np.vecdot(np.vecmat(score[:, None], spreads), kept_score) / 2 - np.linalg.slogdet(damping)[1] / 2
    x = distance[:, None]
    logs = (height + np.log(weights / weights.sum()))[..., None] + slope * x - bend * x**2 / 2
    value = logsumexp(logs, axis=1)
    share, slopes = np.exp(logs - value[:, None]), slope - bend * x
    mean_slope = (share * slopes).sum(axis=1)
    return np.stack([value, mean_slope, (share * (slopes**2 - bend)).sum(axis=1) - mean_slope**2], axis=1)
