"""Tail probabilities, in logs so that they never underflow."""

import numpy as np
from scipy.special import log_ndtr, stdtr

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


def student_log_p(t: Floats, freedom: Floats | float) -> Floats:
    """The natural log of the two-sided tail of Student's t, even where the tail itself underflows."""
    tail = 2 * stdtr(freedom, -np.abs(t))
    wallace = normal_log_p(np.sqrt((freedom - 0.5) * np.log1p(t * t / freedom)))
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), wallace)


def saddlepoint_deviate(
    rate: Floats, tilt: Floats, curvature: Floats, span: Floats | float = 0.0, least_root: float = 0.0
) -> Floats:
    """The normal deviate with the upper tail that a score has at s: Barndorff-Nielsen's ``w + log(v/w) / w``.

    With K the score's cumulant function and t the `tilt` at which K'(t) = s, the `rate` is ``t s - K(t)``
    and the `curvature` is K''(t). Then ``w = sqrt(2 rate)`` and ``v = t sqrt(curvature)``.

    A score that moves in whole steps of `span` gets Daniels's second continuity correction. Near the mean
    the formula is unstable, so a caller who goes there can divide by no less than `least_root`.
    """
    root = np.sqrt(2 * np.maximum(rate, 1e-12))
    corrected_tilt = np.where(span > 0, 2 * np.sinh(tilt * span / 2) / np.maximum(span, 1), tilt)
    scaled = np.maximum(corrected_tilt * np.sqrt(np.maximum(curvature, 0)), 1e-300)
    return root + np.log(scaled / root) / np.maximum(root, least_root)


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
