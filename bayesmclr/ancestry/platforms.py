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
from bayesmclr.ancestry.tag_snps import MEDIAN_CHI_SQUARE
from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.standardised import Standardised, evenly

MOST_PLATFORMS = 4
TESTED_SNPS = 6000
FEWEST_TESTED = 100
LEAST_LD = 0.3
LEAST_SPREAD = 0.7
"""A variant whose standardised genotypes vary less among the people on an axis says little about it."""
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


@dataclass(frozen=True, eq=False)
class _Evidence:
    """Some tag SNPs' trends along the base's principal components.

    Attributes
    ----------
    scores, overfit
        Shape (rows, components). Their sum is the loading, and `scores` is what it would be if the variant
        had had no say in the component.
    residuals
        What the components leave of the genotypes, shape (rows, people).
    negligible
        The excess of real ancestry that may be lost with a platform.
    """

    rows: Ints
    scores: Floats
    overfit: Floats
    residuals: Floats
    negligible: float

    @classmethod
    def of(cls, basis: Basis, threads: int | None) -> "_Evidence":
        people, snps = len(basis.components), len(basis.values)
        rows = evenly(np.arange(snps), TESTED_SNPS)
        loadings, residuals = _regressed(basis.base(threads).block(rows), basis.components)
        # In the spiked covariance model with g people a variant, a spike s has the eigenvalue
        # (1 + s)(1 + g / s), and a share g / (s + g) of a loading is the variant's own noise.
        ratio = max(people / snps, basis.noise**2 * people)
        above = np.maximum(basis.strengths.astype(float) - ratio, 2 * ratio**0.5)
        spikes = (above + np.sqrt(np.maximum(above**2 - 4 * ratio, 0))) / 2
        overfit = loadings * (ratio / (spikes + ratio))
        # No map can show an excess below the root of g.
        return cls(rows, loadings - overfit, overfit, residuals, min(ratio**0.5 / 2, 0.3))


def _platform_trend(basis: Basis, neighbours: Neighbours | None, threads: int | None) -> Floats | None:
    """A value for each base member that follows a platform and no ancestry, if there is one.

    An eigenvector can mix a platform with ancestry, so each test first seeks its own purest combination.
    """
    evidence = _Evidence.of(basis, threads)
    directions = _sparsest_directions(evidence.scores)
    trends = (basis.components @ directions).astype(np.float32)
    spreads = np.sqrt(evidence.residuals**2 @ trends**2)
    for direction, trend, spread in zip(directions.T, trends.T, spreads.T, strict=True):
        varies = spread > LEAST_SPREAD
        z = evidence.scores[varies] @ direction / spread[varies]
        if _on_map(trend, basis) and _spares_most_variants(z, evidence.negligible):
            return trend
    if neighbours is not None:
        scores, echoes, ld = _linked_pairs(evidence, neighbours, basis.components, threads)
        if (unechoed := _direction_without_echo(scores, echoes, ld, evidence.negligible)) is not None:
            trend = (basis.components @ unechoed).astype(np.float32)
            return trend if _on_map(trend, basis) else None
    return None


def _on_map(trend: Floats, basis: Basis) -> bool:
    return bool(((trend @ basis.vectors) ** 2).sum() > LEAST_ON_MAP)


def _linked_pairs(
    evidence: _Evidence, neighbours: Neighbours, axes: Floats, threads: int | None
) -> tuple[Floats, Floats, Floats]:
    """For tags in LD with a neighbour: their z on each axis, the neighbour's, and the LD net of the axes."""
    pairs = evenly(np.flatnonzero(np.isin(neighbours.tags, evidence.rows)), TESTED_SNPS)
    if len(pairs) < FEWEST_TESTED:
        return evidence.scores[:0], evidence.scores[:0], np.empty(0)
    tags = np.searchsorted(evidence.rows, neighbours.tags[pairs])
    beside = Standardised.of(neighbours.genotypes.take_variants(pairs), threads)
    loadings, theirs = _regressed(beside.block(np.arange(len(pairs))), axes)
    ours = evidence.residuals[tags]

    def covariance(first: Floats, second: Floats) -> Floats:
        return np.einsum("ij,ij->i", first, second)[:, None] / len(axes)

    our_sd, their_sd = (np.sqrt(covariance(each, each) + 1e-12) for each in (ours, theirs))
    ld = covariance(ours, theirs) / our_sd / their_sd
    # The tag's noise, towards which the axes lean, is partly its neighbour's too.
    echoes = loadings / their_sd - ld * evidence.overfit[tags] / our_sd
    linked = ((np.abs(ld) > LEAST_LD) & (np.minimum(our_sd, their_sd) > LEAST_SPREAD))[:, 0]
    return (evidence.scores[tags] / our_sd)[linked], echoes[linked], ld[linked, 0]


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
    if len(z) < FEWEST_TESTED:
        return False
    excess = float(np.mean(z**2)) - 1
    if excess <= negligible or np.median(z**2) / MEDIAN_CHI_SQUARE - 1 > 0.7 * excess:
        return False
    # The likelihood is tabulated over the quiet variants' excess and the share of loud ones.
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
    if len(ld) < FEWEST_TESTED:
        return None
    spreads = scores.std(axis=0)
    echoed = (scores * ld[:, None]).T @ echoes / (ld @ ld) / np.outer(spreads, spreads)
    direction = np.linalg.eigh(echoed + echoed.T)[1][:, 0] / spreads
    direction /= np.linalg.norm(direction)
    z, echo = scores @ direction, echoes @ direction
    slope = ld @ (z * echo) / (ld @ ld)
    margin = SURE * np.linalg.norm(ld * (z * echo - slope * ld)) / (ld @ ld)
    ancestry, excess = slope - 1, np.mean(z**2) - 1
    return direction if ancestry - margin <= negligible and ancestry + margin < 0.75 * excess else None
