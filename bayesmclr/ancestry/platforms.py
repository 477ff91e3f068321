"""Telling an axis of ancestry from an axis made by a genotyping platform, and removing the latter.

Give each variant a z score for its trend along an axis. Without structure its variance is 1, and an axis
raises that by an *excess*. Drift raises it in two ways that a platform does not:

- It moves every variant, so even the quieter half of them show the excess. A platform spoils only some.
- It moves haplotypes, so two variants with LD r have ``E[z z'] = r (1 + excess)``. A platform's errors at
  the two are unrelated, and leave ``E[z z'] = r``.

Each fact bounds the part of the excess that can be ancestry. An axis goes only if a bound shows that part to
be negligible. Neither needs to know the sources, or anyone's status.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesmclr.ancestry.basis import Basis, fit_basis
from bayesmclr.ancestry.options import Options
from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.standardised import Standardised, evenly

MOST_PLATFORMS = 4
TESTED_SNPS = 6000
LEAST_LD = 0.3
LEAST_ON_MAP = 0.1
"""A direction of which the map shows a smaller share of the variance does no harm."""
SURE = 3.0
"""The bounds are this many standard errors wide."""


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Variants that may be in LD with a tag SNP: the row of that tag, and their genotypes."""

    tags: Ints
    genotypes: Genotypes


def fit_without_platforms(
    genotypes: Genotypes, others: int, options: Options, known: Floats, neighbours: Neighbours | None = None
) -> tuple[Basis, Bools]:
    """`fit_basis`, repeated until no axis is a platform. `known` are the platforms found so far."""
    basis, stayed = fit_basis(genotypes, others, options, known)
    while basis.dims and basis.platforms.shape[1] < MOST_PLATFORMS:
        beside = neighbours and replace(neighbours, genotypes=neighbours.genotypes.take_people(stayed))
        trend = _platform_trend(basis, beside, options.threads)
        if trend is None:
            break
        base = basis.base(options.threads)
        loadings = np.concatenate([base.block(rows) @ trend for rows in base.genotypes.blocks()])
        basis, stayed = fit_basis(genotypes, others, options, np.c_[basis.platforms, loadings])
    return basis, stayed


def _platform_trend(basis: Basis, neighbours: Neighbours | None, threads: int | None) -> Floats | None:
    """A value for each base member that follows a platform and no ancestry, if there is one."""
    base, axes = basis.base(threads), basis.components
    rows = evenly(np.arange(len(base.values)), TESTED_SNPS)
    loadings, residuals = _regressed(base.block(rows), axes)

    # An axis leans towards the noise of the variants that made it. In the spiked covariance model, with g
    # people a variant, a spike s has the eigenvalue (1 + s)(1 + g / s), and g / (s + g) of a loading is that.
    ratio = max(len(axes) / len(base.values), basis.noise**2 * len(axes))
    above = np.maximum(basis.strengths.astype(float) - ratio, 2 * ratio**0.5)
    spikes = (above + np.sqrt(np.maximum(above**2 - 4 * ratio, 0))) / 2
    overfit = loadings * (ratio / (spikes + ratio))
    scores = loadings - overfit
    # A map cannot show an excess below the root of g, so half of that is lost in any case.
    negligible = min(ratio**0.5 / 2, 0.3)

    def matters(trends: Floats) -> Bools:
        on_map = np.linalg.qr(basis.vectors)[0].T @ trends
        return (on_map**2).sum(axis=0) > LEAST_ON_MAP

    # An eigenvector can mix a platform with ancestry, so each test first finds its own purest directions.
    directions = _sparsest_directions(scores)
    trends = (axes @ directions).astype(np.float32)
    spreads = np.sqrt(residuals**2 @ trends**2)
    for which in np.flatnonzero(matters(trends)):
        # A variant that barely varies among the people on an axis says nothing about it.
        varies = spreads[:, which] > 0.7
        if _spares_most_variants(scores[varies] @ directions[:, which] / spreads[varies, which], negligible):
            return trends[:, which]

    if neighbours is None:
        return None
    pairs = np.flatnonzero(np.isin(neighbours.tags, rows))
    pairs = evenly(pairs, TESTED_SNPS)
    if not len(pairs):
        return None
    tags = np.searchsorted(rows, neighbours.tags[pairs])
    beside = Standardised.of(neighbours.genotypes.take_variants(pairs), threads).block(np.arange(len(pairs)))
    echoes, left = _regressed(beside, axes)
    own_sd, left_sd = residuals[tags].std(axis=1), np.maximum(left.std(axis=1), 1e-6)
    ld = np.einsum("ij,ij->i", residuals[tags], left) / len(axes) / np.maximum(own_sd, 1e-6) / left_sd
    linked = (np.abs(ld) > LEAST_LD) & (own_sd > 0.7) & (left_sd > 0.7)
    if linked.sum() < 100:
        return None
    ld, tags, own_sd = ld[linked], tags[linked], own_sd[linked, None]
    echoes = echoes[linked] / left_sd[linked, None] - ld[:, None] * overfit[tags] / own_sd
    direction = _direction_without_echo(scores[tags] / own_sd, echoes, ld, negligible)
    if direction is None or not matters(axes @ direction[:, None])[0]:
        return None
    return (axes @ direction).astype(np.float32)


def _regressed(block: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Each variant's loadings on the orthonormal `axes`, and what they leave of it."""
    loadings = block @ axes
    block -= loadings @ axes.T
    return loadings.astype(float), block


def _sparsest_directions(scores: Floats) -> Floats:
    """Unit combinations of the axes whose scores are least Gaussian: FastICA, started from each axis."""
    spreads = scores.std(axis=0)
    white = scores / spreads
    directions = np.eye(scores.shape[1])
    for _ in range(12):
        squashed = np.tanh(white @ directions)
        directions = white.T @ squashed / len(white) - (1 - squashed**2).mean(axis=0) * directions
        directions /= np.linalg.norm(directions, axis=0)
    directions /= spreads[:, None]
    return directions / np.linalg.norm(directions, axis=0)


def _spares_most_variants(z: Floats, negligible: float) -> bool:
    """Whether z is a mixture of two normals of which the quieter has no excess to speak of."""
    if len(z) < 100:
        return False
    excess = float(np.mean(z**2)) - 1
    if excess <= negligible or np.median(z**2) / 0.4549 - 1 > 0.7 * excess:
        return False
    counts, edges = np.histogram(np.sqrt(np.abs(z)), 60)
    squares = ((edges[1:] + edges[:-1]) / 2) ** 4
    quiet = np.r_[np.linspace(0, negligible, 4), np.geomspace(negligible, excess, 16)[1:-1], excess / 2]
    share = np.geomspace(0.01, 0.6, 24)[:, None, None]
    low = 1 + quiet[:, None]
    high = low + (1 + excess - low) / share
    density = (1 - share) * np.exp(-squares / (2 * low)) / low**0.5 + share * np.exp(
        -squares / (2 * high)
    ) / high**0.5
    fit = (np.log(density + 1e-300) @ counts).max(axis=0)
    plausible = quiet[fit > fit.max() - SURE**2 / 2]
    return bool(plausible.min() <= negligible and plausible.max() < excess / 2)


def _direction_without_echo(scores: Floats, echoes: Floats, ld: Floats, negligible: float) -> Floats | None:
    """The unit combination of axes whose excess is least echoed by LD, if that echo is negligible."""
    spreads = scores.std(axis=0)
    echoed = (scores * ld[:, None]).T @ echoes / (ld @ ld) / np.outer(spreads, spreads)
    direction = np.linalg.eigh(echoed + echoed.T)[1][:, 0] / spreads
    direction /= np.linalg.norm(direction)
    z, echo = scores @ direction, echoes @ direction
    slope = ld @ (z * echo) / (ld @ ld)
    margin = SURE * np.linalg.norm(ld * (z * echo - slope * ld)) / (ld @ ld)
    ancestry, excess = slope - 1, np.mean(z**2) - 1
    return direction if ancestry - margin <= negligible and ancestry + margin < excess / 2 else None
