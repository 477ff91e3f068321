"""Tail probabilities, in logs so that they never underflow."""

import numpy as np
from scipy.special import log_ndtr

from bayesmclr.arrays import Bools, Floats

NORMAL_UP_TO = 2.0
"""Below this |z| the normal approximation is always used."""


def beyond_normal(z: Floats, variance: Floats) -> Bools:
    """Where the normal tail of a score made of allele counts can be off by more than about a twentieth.

    Such a score's skewness is at most 2 / sqrt(variance), which changes a two-sided tail by a share of
    z^6 / (18 variance).
    """
    return (np.abs(z) > NORMAL_UP_TO) & (z**6 > variance)


def normal_log_p(z: Floats) -> Floats:
    """The natural log of the two-sided normal tail."""
    return np.log(2) + log_ndtr(-np.abs(z))


def correlation_deviate(correlation: Floats, freedom: int) -> Floats:
    """The normal deviate with the tail that ``freedom r^2 / (1 - r^2)`` has under F(1, freedom).

    It is Hill's (1970) expansion, which does not underflow.

    Examples
    --------
    >>> float(np.exp(normal_log_p(correlation_deviate(np.array(0.6), 10))).round(4))
    0.0392
    """
    square, scale = -(freedom - 0.5) * np.log1p(-(correlation**2)), 48 * (freedom - 0.5) ** 2
    second = (((4 * square + 33) * square + 240) * square + 855) / (10 * (scale + 0.8 * square**2 + 100))
    return np.sqrt(square) * (1 + (square + 3 - second) / scale)
