"""The posterior over causal configurations: independent searches, reweighted to the exact likelihood."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesmclr.arrays import Floats, Ints
from bayesmclr.finemapping.search import Target, run_chain
from bayesmclr.likelihood.complete import ComparedRows
from bayesmclr.likelihood.filling import Gaps
from bayesmclr.likelihood.quadratic import Expansion, first_expansion
from bayesmclr.likelihood.sources.discounting import discount
from bayesmclr.likelihood.sources.regional import regional_variance
from bayesmclr.runtime.parallel import map_blocks, split

SEARCHES, DRAWS = 4, 750
AGREEMENT = 0.1
"""The searches have converged when no inclusion probability has a standard error of half this."""
EFFICIENCY = 0.5
"""Below this share of effective draws, the quadratic is taken again, around the posterior mean."""
DOUBT = 0.1
"""Errors are worth a note where they add this share to the variance of a marker's score."""
SCALES = 0.1 * 2 ** (np.arange(9) / 2)


@dataclass(frozen=True)
class Prior:
    """What is assumed before the data.

    Attributes
    ----------
    any_signal
        The probability that the region holds a causal variant.
    further_signal
        Given one, each further signal multiplies the probability by this.
    scale
        The standard deviation of the effects. None learns it, from 0.1 to 1.6, under a log-normal prior
        with median 0.4.
    """

    max_signals: int = 10
    any_signal: float = 0.5
    further_signal: float = 0.8
    scale: float | None = None

    def target(self, gram: Floats, score: Floats, weights: Floats) -> Target:
        """The posterior under the quadratic. `weights` move probability between markers, not sizes."""
        most, weights = min(self.max_signals, len(weights)), weights / weights.sum()
        sizes = self.further_signal ** np.arange(most)
        log_sizes = np.log(np.r_[1 - self.any_signal, self.any_signal * sizes / sizes.sum()])
        products = np.ones(len(weights))
        for size in range(1, most + 1):  # The elementary symmetric sums of the weights.
            totals = np.cumsum(weights * products)
            log_sizes[size:] -= np.log(totals[-1])
            products = np.r_[0, totals[:-1]] / totals[-1]
        scales = SCALES if self.scale is None else np.array([float(self.scale)])
        return Target(gram, score, weights, log_sizes, scales, -(np.log(scales / 0.4) ** 2) / 1.5)


@dataclass(frozen=True, eq=False)
class Configurations:
    """Weighted draws from the posterior.

    Attributes
    ----------
    members, beta
        Shape (draws, most signals): markers, padded with -1, and their effects.
    scales, weights
        Shape (draws,). The weights add up to 1.
    inclusion
        Each marker's posterior inclusion probability.
    disagreement
        Twice the largest standard error of an inclusion probability, from the independent searches.
    doubted
        How many markers the region shows to have errors that matter.
    """

    members: Ints
    beta: Floats
    scales: Floats
    weights: Floats
    inclusion: Floats
    disagreement: float
    doubted: int = 0

    @property
    def efficiency(self) -> float:
        """Kish's effective share of the draws: 1 where the quadratic is exact."""
        return float(1 / (self.weights**2).sum() / len(self.weights))

    @property
    def converged(self) -> bool:
        """Whether the searches agree, and enough draws are effective."""
        return self.disagreement <= AGREEMENT and self.efficiency >= EFFICIENCY / 5

    @property
    def sizes(self) -> Floats:
        """The posterior probability of 0, 1, 2, ... signals."""
        return np.bincount((self.members >= 0).sum(axis=1), self.weights, self.members.shape[1] + 1)

    @property
    def mean_beta(self) -> Floats:
        """Each marker's effect, averaged over all configurations."""
        return _by_marker(self.members, self.beta * self.weights[:, None], len(self.inclusion))


def _by_marker(members: Ints, amounts: Floats, markers: int) -> Floats:
    return np.bincount(members.ravel() + 1, np.broadcast_to(amounts, members.shape).ravel(), markers + 1)[1:]


def explore(
    comparison: ComparedRows,
    values: Floats,
    weights: Floats,
    prior: Prior,
    seed: int,
    threads: int | None = None,
    *,
    bias: Floats | None = None,
    extra_variance: Floats | None = None,
    gaps: Gaps | None = None,
    seek_errors: bool = True,
) -> Configurations:
    """Sample the configurations of the markers `values`, whose prior `weights` are positive.

    Searches that disagree are run again for longer, and a poor quadratic is replaced, at most twice in all.

    Parameters
    ----------
    bias, extra_variance
        What is known of the error in each marker's score, in units of the score on `values`.
    gaps
        What was filled in, if any call was missing.
    seek_errors
        Add the errors that the region itself shows to `extra_variance`.
    """
    bias = np.zeros(len(weights)) if bias is None else bias
    extra_variance = np.zeros(len(weights)) if extra_variance is None else extra_variance
    expansion = first_expansion(comparison, values, prior.max_signals, bias, extra_variance)
    regional: Floats = np.zeros(len(weights))
    if seek_errors:
        regional = regional_variance(comparison, values, expansion, gaps)
    if regional.any():  # The first fit may have taken errors for signals, and so hidden part of them.
        expansion = first_expansion(comparison, values, prior.max_signals, bias, extra_variance + regional)
        regional = regional_variance(comparison, values, expansion, gaps)
    thinning, draws = int(np.clip(1000 // len(weights), 1, 8)), DRAWS
    draws *= 4 if len(values) < 1000 else 1  # Few people make the quadratic poorer, and draws cheap.
    for attempt in range(3):
        seeds = np.random.SeedSequence([seed, attempt]).generate_state(SEARCHES).tolist()
        gram, score, trusted = discount(expansion, bias, extra_variance + regional, gaps)
        found = _sample(trusted, prior.target(gram, score, weights), draws, thinning, seeds, threads)
        if attempt == 2 or (found.efficiency >= EFFICIENCY and found.disagreement <= AGREEMENT):
            break
        if found.efficiency < EFFICIENCY:
            beta = found.mean_beta
            expansion = Expansion.around(comparison, values, beta, expansion.predictor(beta))
        if found.disagreement > AGREEMENT:
            thinning *= 3
    return replace(found, doubted=int((regional > DOUBT * np.diag(expansion.gram)).sum()))


def _sample(
    expansion: Expansion, target: Target, draws: int, thinning: int, seeds: list[int], threads: int | None
) -> Configurations:
    def search(seed: int) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        members, beta, scales, inclusion = run_chain(target, draws, thinning, seed)
        # Draws of like size go together, since a block costs as much as its largest.
        order = np.argsort((members >= 0).sum(axis=1), kind="stable")
        members, beta, scales = members[order], beta[order], scales[order]
        exact = [expansion.exact(members[lanes], beta[lanes]) for lanes in split(np.arange(draws), 128)]
        return members, beta, scales, np.concatenate(exact) - expansion.quadratic(members, beta), inclusion

    searches = list(map_blocks(search, seeds, threads=threads))
    members, beta, scales, errors, inclusion = map(np.concatenate, zip(*searches, strict=True))
    inclusion = inclusion.reshape(len(seeds), -1)
    weights = np.exp(errors - errors.max())
    weights = np.minimum(weights, weights.mean() * np.sqrt(len(weights)))  # Ionides's truncation
    weights /= weights.sum()
    # The chains' own estimates are far less noisy than counts of draws, so the weights only correct them.
    share = partial(_by_marker, members, markers=inclusion.shape[1])
    floor = 1e-3 / len(weights)
    after, before = share(weights[:, None]), share(np.full(1, 1 / len(weights)))
    plain = inclusion.mean(axis=0).clip(0, 1)
    inside = plain * (after + floor) / (before + floor)
    outside = (1 - plain) * ((1 - after).clip(0) + floor) / ((1 - before).clip(0) + floor)
    disagreement = 2 * inclusion.std(axis=0, ddof=1).max() / np.sqrt(len(seeds))
    return Configurations(members, beta, scales, weights, inside / (inside + outside), float(disagreement))
