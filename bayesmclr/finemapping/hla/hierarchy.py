"""Allele effects that borrow from the allele group and from shared residues.

The effects of a gene's alleles are normal, with covariance ``a^2 I + g^2 (same group) + r^2 (residue
similarity)``. The three scales are summed out over a grid, under the quadratic around the posterior mean.
"""

from itertools import product

import numpy as np
from scipy.special import ndtr, softmax

from bayesmclr.arrays import Floats
from bayesmclr.finemapping.hla.names import group_of
from bayesmclr.finemapping.hla.regression import Baseline
from bayesmclr.likelihood.quadratic import Expansion

SCALES = (0.03, 0.1, 0.25, 0.55, 1.2)
"""The values of each scale, which are equally likely beforehand."""


def hierarchical_effects(
    baseline: Baseline, counts: Floats, alleles: list[str], residues: Floats
) -> dict[str, Floats]:
    """The posterior of each allele's log relative risk against the average allele of the unaffected.

    Parameters
    ----------
    counts, residues
        Shapes (rows, alleles) and (rows, residues). Which allele has which residue is read off the two.
    """
    # Copies that no allele accounts for get an effect of their own.
    counts = np.column_stack([counts, 2 - counts.sum(axis=1)])
    fitted = baseline.among(~np.isnan(counts).any(axis=1))
    if not len(fitted.kept):
        return {f"beta_{part}": np.full(len(alleles), np.nan) for part in ("mean", "sd", "lower", "upper")}
    groups = np.array([*map(group_of, alleles), ""])
    parts: list[Floats] = [np.eye(len(groups))]
    if len({*groups}) < len(groups):
        parts.append((groups[:, None] == groups).astype(float))
    if residues.size:
        parts.append(_similarity(counts[fitted.kept], residues[fitted.kept]))
    priors: list[Floats] = [
        np.tensordot(np.square(scales), parts, 1) for scales in product(SCALES, repeat=len(parts))
    ]

    unaffected = counts[fitted.kept][~fitted.comparison.terms.is_case].mean(axis=0)
    against_average = (np.eye(len(groups)) - unaffected / unaffected.sum())[:-1]
    expansion = fitted.expansion(counts, np.linalg.inv(0.3 * sum(parts)))[1]
    weights, means, _ = _posteriors(expansion, priors, against_average)
    values, beta = np.ascontiguousarray(counts[fitted.kept]), weights @ means
    expansion = Expansion.around(fitted.comparison, values, beta, expansion.predictor(beta))
    weights, means, variances = _posteriors(expansion, priors, against_average)
    means = means @ against_average.T
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    lower, upper = (
        _quantile(weights, means, np.sqrt(variances), mean, sd, share) for share in (0.025, 0.975)
    )
    return {"beta_mean": mean, "beta_sd": sd, "beta_lower": lower, "beta_upper": upper}


def _similarity(counts: Floats, residues: Floats) -> Floats:
    """Inner products of the alleles' centred residues, scaled to an average variance of 1."""
    residues = np.where(np.isnan(residues), 0, residues - np.nansum(residues, axis=0) / len(residues))
    carried = np.linalg.solve(counts.T @ counts + 1e-3 * np.eye(counts.shape[1]), counts.T @ residues)
    products = carried @ carried.T
    return products / max(np.diag(products).mean(), 1e-9)


def _posteriors(
    expansion: Expansion, priors: list[Floats], contrast: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each prior covariance: its weight, the mean effects, and the variances of `contrast`."""
    found = []
    for prior in priors:
        shrinkage = np.eye(len(prior)) + prior @ expansion.gram
        covariance = np.linalg.solve(shrinkage, prior)
        mean = covariance @ expansion.score
        evidence = (mean @ expansion.score - np.linalg.slogdet(shrinkage)[1]) / 2
        found.append((evidence, mean, np.vecdot(contrast @ covariance, contrast).clip(1e-12)))
    evidences, means, variances = map(np.array, zip(*found, strict=True))
    return softmax(evidences), means, variances


def _quantile(weights: Floats, means: Floats, sds: Floats, mean: Floats, sd: Floats, share: float) -> Floats:
    """Of a mixture of normals, by bisection."""
    point, step = mean, 4 * sd
    for _ in range(20):
        point, step = point + step * np.sign(share - weights @ ndtr((point - means) / sds)), step / 2
    return point
