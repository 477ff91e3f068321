"""Tail probabilities of a conditional score, from its exact cumulant function.

With log-likelihood l(t) along the variant, the score's cumulant function is K(t) = l(0) - l(t) + t l'(0).
So the likelihood kernel gives K and its derivatives, for every design that it can evaluate.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import log_ndtr

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.genotypes.rows import ABSENT_BELOW
from bayesmclr.likelihood.kernel import Evaluation, as_weights, evaluate
from bayesmclr.likelihood.terms import Terms
from bayesmclr.numerics.tails import saddlepoint_deviate

_STEEPEST = 16.0


@dataclass(frozen=True, eq=False)
class _Cumulants:
    terms: Terms
    values: Array
    offsets: Floats | None
    null: Evaluation

    def at(self, tilt: Floats, lanes: Ints) -> tuple[Floats, Floats, Floats]:
        """K, K' and K'' at one tilt for each of `lanes`."""
        whole = len(lanes) == self.values.shape[1]
        values = self.values if whole else self.values.take(lanes, axis=1)
        offsets = (
            self.offsets if self.offsets is None or self.offsets.shape[1] == 1 else self.offsets[:, lanes]
        )
        tilted = evaluate(self.terms, values, _tilted_weights(values, offsets, tilt))
        score = self.null.score[lanes]
        return (
            self.null.log_likelihood[lanes] - tilted.log_likelihood + tilt * score,
            score - tilted.score,
            tilted.information,
        )


def _tilted_weights(values: Array, offsets: Floats | None, tilt: Floats) -> Floats:
    if offsets is None and values.dtype == np.int8:
        return _powers(values, np.exp(tilt).astype(np.float32))
    predictor = values * tilt.astype(np.float32)
    if offsets is not None:
        predictor += offsets
    return as_weights(predictor)


@njit(nogil=True, cache=True)
def _powers(calls: Ints, base: Floats) -> Floats:
    """exp(tilt * call) for calls of 0, 1 or 2, without an exponential each."""
    weights, one = np.empty(calls.shape, np.float32), np.float32(1)
    for row in range(calls.shape[0]):
        for lane in range(calls.shape[1]):
            call, factor = calls[row, lane], base[lane]
            weights[row, lane] = (factor if call > 0 else one) * (factor if call > 1 else one)
    return weights


def two_sided_log_p(terms: Terms, values: Array, offsets: Floats | None, observed: Floats) -> Floats:
    """log P(|score| >= observed) in each lane, by the saddlepoint approximation to each tail.

    Whole-number genotypes put the score on a lattice, and get Daniels's second continuity correction. At
    the edge of the support the probability is exact.

    Parameters
    ----------
    values
        Shape (rows, lanes).
    offsets
        Log weights under the null, of shape (rows, lanes) or (rows, 1), or None.
    observed
        Positive, of shape (lanes,).
    """
    null = evaluate(terms, values, _tilted_weights(values, offsets, np.zeros(len(observed))))
    cumulants, span, score = (
        _Cumulants(terms, values, offsets, null),
        _lattice_span(values, terms.rows),
        null.score,
    )
    tails = []
    for side in (1, -1):
        # The nearest point of the lattice, which passes through the score, at or beyond the observed size.
        steps = np.ceil((observed - side * score) / np.maximum(span, 1) - 1e-3)
        tails.append(
            _log_tail(cumulants, side, np.where(span > 0, side * score + steps * span, observed), span)
        )
    return np.minimum(np.logaddexp(*tails), 0)


@njit(nogil=True, cache=True)
def _lattice_span(values: Array, rows: Ints) -> Floats:
    """0 for continuous values; 2 where nobody is heterozygous, as in inbred lines; otherwise 1."""
    span = np.full(values.shape[1], 2.0)
    for lane in range(len(span)):
        for row in rows:
            x = values[row, lane]
            if x > ABSENT_BELOW and x % 2:
                span[lane] = 1.0 if x % 1 == 0 else 0.0
                if span[lane] == 0 or values.itemsize == 1:
                    break
    return span


def _log_tail(cumulants: _Cumulants, side: int, threshold: Floats, span: Floats) -> Floats:
    """log P(side * score >= threshold)."""
    target = np.maximum(threshold - span / 2, threshold / 2)
    tilt = np.minimum(target / cumulants.null.information, 3.0)
    low, high = np.zeros_like(tilt), np.full_like(tilt, np.inf)
    rate, curvature = np.empty_like(tilt), np.empty_like(tilt)
    active = np.arange(len(tilt))
    for _ in range(40):
        t = tilt[active]
        value, slope, second = cumulants.at(side * t, active)
        gap, second = target[active] - side * slope, np.maximum(second, 1e-12)
        step = gap / second
        # So close that a quadratic finishes the job: most variants need only this one pass.
        close = (np.abs(step) < 0.02) & (gap * step < 0.1)
        rate[active], curvature[active] = t * target[active] - value + close * gap * step / 2, second
        low[active], high[active] = np.where(gap > 0, t, low[active]), np.where(gap > 0, high[active], t)
        proposal = np.minimum(t + step, np.minimum(2 * t + 2, _STEEPEST))
        inside = close | ((proposal >= low[active]) & (proposal < high[active]))
        tilt[active] = np.where(inside, proposal, (low[active] + high[active]) / 2)
        if not len(active := active[~close & (low[active] < _STEEPEST)]):
            break

    # Chernoff's bound holds at any tilt, and tames the approximation where the curvature vanishes.
    log_tail = np.minimum(log_ndtr(-saddlepoint_deviate(rate, tilt, curvature, span)), -rate)
    if len(near := np.flatnonzero(curvature < span**2)):
        value, slope, _ = cumulants.at(np.full(len(near), side * _STEEPEST), near)
        room = side * slope - threshold[near]
        on_edge = np.where(room > -span[near] / 2, value - _STEEPEST * threshold[near], -np.inf)
        log_tail[near] = np.where(room < span[near] / 2, on_edge, log_tail[near])
    return log_tail
