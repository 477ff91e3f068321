"""The chance that the screen's saddlepoint p-value passes a threshold.

The screen rejects when the score passes a critical value, which depends on the genotypes that each set
happens to hold. That value is found for the expected genotypes, and moved to first order for the others.
The score's margin over it is then a sum over sets, whose first three moments are exact.
"""

from collections import defaultdict
from fractions import Fraction
from math import lcm, log, nan

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp, softmax

from bayesmclr.arrays import Floats
from bayesmclr.numerics.tails import saddlepoint_deviate
from bayesmclr.planning.designs import Sets, Shape
from bayesmclr.planning.outcomes import TILTS, listable, outcomes

LARGEST_RELATIVE_RISK = 100


def rejection_rate(sets: Sets, frequency: float, beta: float, alpha: float) -> float:
    """The power of the two-sided test at level `alpha`, for a log relative risk `beta`."""
    if not sets:
        return 0.0
    if beta < 0:
        frequency, beta = 1 - frequency, -beta
    counts: dict[Shape, float] = defaultdict(float)
    for shape, number in sets.items():
        stand_in = listable(shape)
        counts[stand_in] += number * shape.effective_size / stand_in.effective_size
    parts = [(n, outcomes(shape), outcomes(shape).chances(frequency, beta)) for shape, n in counts.items()]
    expected = sum(count * (listed.cumulants @ chances.sum(axis=1)) for count, listed, chances in parts)
    if not (boundary := _boundary(np.asarray(expected), _overshoot(sets), alpha)):
        return 0.0

    critical, tilts, shares = boundary
    moments = np.zeros(3)
    for count, listed, chances in parts:
        # A tail's log falls by its tilt for a unit of score, and rises with the cumulant function.
        shift = shares @ [listed.cumulant(tilt) for tilt in tilts] / (shares @ np.abs(tilts))
        margin = listed.score - (shift - chances.sum(axis=1) @ shift)[:, None]
        mean = np.vdot(chances, margin)
        moments += count * np.array([mean, *(np.vdot(chances, (margin - mean) ** k) for k in (2, 3))])
    mean, spread, skew = moments[0], moments[1] ** 0.5, moments[2] / moments[1] ** 1.5
    wrong_side = ndtr(-(critical + mean) / spread)
    return min(float(_upper_tail((critical - mean) / spread, skew) + wrong_side), 1.0)


def detectable_beta(sets: Sets, frequency: float, sign: float, alpha: float, target: float) -> float:
    """The effect of this `sign` nearest to zero that has power `target`, or NaN if there is none."""
    from scipy.optimize import brentq

    def excess(beta: float) -> float:
        return rejection_rate(sets, frequency, beta, alpha) - target

    weaker = 0.0
    for beta in np.copysign(np.geomspace(0.1, log(LARGEST_RELATIVE_RISK), 7), sign):
        if excess(beta) >= 0:
            return brentq(excess, weaker, beta, xtol=1e-6)
        weaker = beta
    return nan


def _boundary(cumulants: Floats, overshoot: float, alpha: float) -> tuple[float, Floats, Floats] | None:
    """The score whose two tails add to `alpha`, with each tail's tilt and share; None if there is none."""
    value, slope, curvature = cumulants
    deviates = saddlepoint_deviate(TILTS * slope - value, np.abs(TILTS), curvature, span=1, least_root=1)
    # Tails are interpolated as normal deviates, which are nearly linear in the score.
    deviates = np.maximum.accumulate(deviates, axis=1)
    scores = np.abs(slope) + 0.5 - [[0], [overshoot]]

    def log_tails(score: Floats | float) -> Floats:
        near, far = (np.interp(score, *curve, right=np.inf) for curve in zip(scores, deviates, strict=True))
        return log_ndtr(-np.array([near, far]))

    both = -ndtri_exp(np.minimum(np.logaddexp(*log_tails(scores[0])), -1e-9))
    if both[-1] < -ndtri(alpha):
        return None
    critical = float(np.interp(-ndtri(alpha), both, scores[0]))
    tilts = np.array([np.interp(critical, *curve) for curve in zip(scores, TILTS, strict=True)])
    return critical, tilts, softmax(log_tails(critical))


def _overshoot(sets: Sets) -> float:
    """How far beyond minus the score the next point of its lattice lies, on average."""
    offsets = lcm(*(Fraction(2 * n, n + m).denominator for n, m, _ in sets))
    return (1 - 1 / offsets) / 2


def _upper_tail(z: float, skew: float) -> float:
    """Of a standardised gamma variable, by Wilson and Hilferty's cube root."""
    root = np.cbrt(1 + skew * z / 2)
    return ndtr(-3 * z / (root**2 + root + 1) - skew / 6)
