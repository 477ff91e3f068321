"""The tests and thresholds behind the filters."""

from typing import Literal

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.kinship.king import ratio

type CallRate = float | Literal["auto"] | None

LOWEST_CALL_RATE, _USUAL_CALL_RATE = 0.5, 0.95
_INBREEDING_ALLOWANCE = 0.05


def call_rate_floor(option: CallRate, rates: Floats, genome_wide: bool) -> float:
    """The threshold that `option` stands for. On a targeted panel ``auto`` follows the panel's own rates."""
    if option != "auto":
        return option or 0.0
    if genome_wide or not np.isfinite(rates).any():
        return _USUAL_CALL_RATE
    lower, upper = np.nanquantile(rates, [0.25, 0.75])
    return float(np.clip(lower - 3 * (upper - lower), LOWEST_CALL_RATE, _USUAL_CALL_RATE))


def clearly_above(events: Array, trials: Array | int, rate: float) -> Bools:
    """Where so many `events` have a binomial probability below 1% at this `rate`."""
    from scipy.special import betainc

    return (events > 0) & (betainc(np.maximum(events, 1), trials - events + 1, rate) < 0.01)


def _likelihood_ratio_p(observed: Array, expected: Array) -> Floats:
    """The G test on one degree of freedom, over the cells in the last axis."""
    from scipy.special import erfc, rel_entr

    return erfc(np.sqrt(np.maximum(rel_entr(observed, expected).sum(axis=-1), 0)))


def inbreeding(counts: Ints) -> tuple[Floats, Floats]:
    """F, the shortage of heterozygotes, and the minor allele frequency, from counts (variants, 3)."""
    called = counts.sum(axis=1)
    minor = ratio(counts[:, 1] + 2 * np.minimum(counts[:, 0], counts[:, 2]), 2 * called)
    return 1 - ratio(counts[:, 1], 2 * minor * (1 - minor) * called), minor


def structure_allowance(counts: Ints, level: float) -> float:
    """The largest F that subpopulations could give a variant, at significance `level`.

    With two subpopulations, the worst case, a variant's F is the genome's mean F times a chi-square on
    one degree of freedom (Lewontin and Krakauer 1973).
    """
    from scipy.special import chdtri

    shortage, minor = inbreeding(counts)
    if not len(common := shortage[minor > 0.05]):
        return _INBREEDING_ALLOWANCE
    # Clipping keeps failed assays from passing for structure. A small sample's F is biased by -1 / 2n.
    mean = np.clip(common, *np.quantile(common, [0.05, 0.95])).mean() + 0.5 / np.max(counts.sum(axis=1))
    return float(np.clip(mean * chdtri(1, level), _INBREEDING_ALLOWANCE, 1))


def hardy_weinberg_p(counts: Ints, most_inbred: float, *, test_excess: bool) -> Floats:
    """Test genotype `counts`, shape (variants, 3), against the nearest F that is allowed.

    That is from -0.05 (or from -1, unless `test_excess`) to `most_inbred`. Inside that range p is 1.
    """
    shortage, minor = inbreeding(counts)
    allowed = np.clip(shortage, -_INBREEDING_ALLOWANCE if test_excess else -1, most_inbred)
    heterozygous = 2 * minor * (1 - minor) * (1 - allowed)
    shares = np.column_stack([minor - heterozygous / 2, heterozygous, 1 - minor - heterozygous / 2])
    rare, common = np.minimum(counts[:, 0], counts[:, 2]), np.maximum(counts[:, 0], counts[:, 2])
    expected = np.maximum(shares, 1e-12) * counts.sum(axis=1, keepdims=True)
    p = _likelihood_ratio_p(np.column_stack([rare, counts[:, 1], common]), expected)
    return np.where(np.abs(shortage - allowed) > 0, p, 1.0)


def two_rates_p(first: Array, first_trials: Array | int, second: Array, second_trials: Array | int) -> Floats:
    """The G test that two binomial counts have the same rate."""
    pooled = ratio(first + second, first_trials + second_trials)
    observed = np.column_stack([first, first_trials - first, second, second_trials - second])
    rates = [pooled, 1 - pooled]
    expected = np.column_stack([trials * rate for trials in (first_trials, second_trials) for rate in rates])
    return _likelihood_ratio_p(observed, expected)
