"""The conditional-logistic likelihood and its first two derivatives, for many variants at once.

A set with values x and weights w = exp(linear predictor) contributes

    (product of w over its n cases) / (sum of that product over all subsets of size n).

The score is the cases' total x less its mean under that distribution, and the information is its
variance. Columns ("lanes") are independent problems; they are the inner loop, which the compiler vectorises.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.genotypes.rows import ABSENT_BELOW
from bayesmclr.likelihood.terms import Terms

LARGEST_PREDICTOR = 36.0
EXACT_UP_TO = 16

type _Sets = tuple[Ints, Ints, Ints, Ints, Ints]

_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A likelihood's derivatives in each lane.

    Attributes
    ----------
    by_cluster
        Shape (clusters + 1, 2, lanes): the score and information of each cluster of `Terms`.
    log_likelihood
        Shape (lanes,); only where weights were given.
    """

    by_cluster: Floats
    log_likelihood: Floats

    @property
    def score(self) -> Floats:
        """The first derivative along each lane's values."""
        return self.by_cluster[:, 0].sum(axis=0)

    @property
    def information(self) -> Floats:
        """Minus the second derivative."""
        return self.by_cluster[:, 1].sum(axis=0)

    @property
    def variance(self) -> Floats:
        """The score's variance: the model's for independent sets, and Huber-White for clusters."""
        return self.by_cluster[0, 1] + (self.by_cluster[1:, 0] ** 2).sum(axis=0)


def dispersion(robust: ArrayLike, model: ArrayLike, least: float = 1.0) -> Floats:
    """How many times over related sets repeat their evidence: the robust variance over the model's.

    A log-likelihood that is divided by this ("tempered") has the width that the families support.
    """
    return np.maximum(np.divide(robust, np.maximum(model, 1e-12)), least)


def as_weights(predictor: Floats) -> Floats:
    """Turn a linear predictor into weights, in place, within bounds that keep products finite."""
    np.clip(predictor, -LARGEST_PREDICTOR, LARGEST_PREDICTOR, out=predictor)
    return np.exp(predictor, out=predictor)


def evaluate(
    terms: Terms, values: Array, weights: Floats | None = None, *, exact_up_to: int = EXACT_UP_TO
) -> Evaluation:
    """Evaluate `terms` on a tile.

    Parameters
    ----------
    values
        Shape (rows, lanes). A row with a missing value leaves its set, in that lane.
    weights
        The same shape, or None for equal weights, which is exact and much quicker.
    exact_up_to
        With weights, a set costs its size times its smaller side. Past this many on the smaller side, a
        saddlepoint approximation takes over, whose relative error falls as the square of that side.
    """
    lanes = values.shape[1]
    totals, log_likelihood = np.zeros((terms.clusters + 1, 2, lanes)), np.zeros(lanes)
    sets = terms.rows, terms.starts, terms.chosen, terms.sign, terms.cluster
    if weights is None:
        # Narrow numbers fit more lanes in a vector, and are exact for sets up to these sizes.
        real = np.dtype(np.float32 if terms.largest <= 1024 else np.float64)
        summed = np.dtype(np.int16) if values.dtype == np.int8 and terms.largest < 8192 else real
        _add_unweighted(np.ascontiguousarray(values), sets, summed, real, totals)
    else:
        keep = values.dtype == np.int8 and weights.dtype == np.float32
        arrays = np.ascontiguousarray(values, None if keep else weights.dtype), np.ascontiguousarray(weights)
        add_weighted(*arrays, *sets, exact_up_to, totals, log_likelihood)
    return Evaluation(totals, log_likelihood)


@_kernel
def _add_unweighted(values: Array, sets: _Sets, summed: np.dtype, finished: np.dtype, totals: Floats) -> None:
    """Sampling without replacement has closed-form moments."""
    number, real = summed.type, finished.type
    rows, starts, chosen, sign, cluster = sets
    lanes, zero, floor, one = values.shape[1], number(0), number(ABSENT_BELOW), real(1)
    size, total, squares = np.zeros(lanes, number), np.zeros(lanes, number), np.zeros(lanes, number)
    picked, picked_total = np.zeros(lanes, number), np.zeros(lanes, number)
    score, information = np.zeros(lanes, real), np.zeros(lanes, real)
    for term in range(len(chosen)):
        for entry in range(starts[term], starts[term + 1]):
            row = rows[entry]
            for lane in range(lanes):
                x = number(values[row, lane])
                size[lane] += x > floor
                x = x if x > floor else zero
                total[lane] += x
                squares[lane] += x * x
            if entry == starts[term] + chosen[term] - 1:
                for lane in range(lanes):
                    picked[lane], picked_total[lane] = size[lane], total[lane]
        side = real(sign[term])
        for lane in range(lanes):
            n, k, s = real(size[lane]), real(picked[lane]), real(total[lane])
            scale = one / max(n * n * (n - one), one)
            score[lane] += side * (n * real(picked_total[lane]) - k * s) * (n * (n - one) * scale)
            information[lane] += k * (n - k) * (n * real(squares[lane]) - s * s) * scale
        for lane in range(lanes):
            size[lane] = total[lane] = squares[lane] = zero
        # Single precision loses nothing that matters over a few sets.
        if term % 16 == 15 or term + 1 == len(chosen) or cluster[term + 1] != cluster[term]:
            for lane in range(lanes):
                totals[cluster[term], 0, lane] += score[lane]
                totals[cluster[term], 1, lane] += information[lane]
                score[lane] = information[lane] = 0


@_kernel
def add_weighted(
    values: Array,
    weights: Floats,
    rows: Ints,
    starts: Ints,
    chosen: Ints,
    sign: Ints,
    cluster: Ints,
    exact_up_to: int,
    totals: Floats,
    log_likelihood: Floats,
) -> None:
    """The kernel of `evaluate`, for compiled callers. It adds to the arrays of an `Evaluation`."""
    sets = rows, starts, chosen, sign, cluster
    _add_single_choices(values, weights, sets, totals, log_likelihood)
    if (chosen > 1).any():
        _add_multiple_choices(values, weights, sets, exact_up_to, totals, log_likelihood)


@_kernel
def _add_single_choices(
    values: Array,
    weights: Floats,
    sets: _Sets,
    totals: Floats,
    log_likelihood: Floats,
) -> None:
    """Sets with one case, or one non-case: the moments are a weighted mean and variance."""
    rows, starts, chosen, sign, cluster = sets
    lanes, real = values.shape[1], weights.dtype.type
    zero, one, floor = real(0), real(1), real(ABSENT_BELOW)
    mass, total, squares = np.zeros(lanes, real), np.zeros(lanes, real), np.zeros(lanes, real)
    product = np.ones(lanes)
    for done, term in enumerate(np.flatnonzero(chosen == 1)):
        inverted = sign[term] < 0  # Choosing the non-cases is the same likelihood with weights inverted.
        for entry in range(starts[term] + 1, starts[term + 1]):
            row = rows[entry]
            for lane in range(lanes):
                x, w = real(values[row, lane]), weights[row, lane]
                w = (one / w if inverted else w) if x > floor else zero
                x = x if x > floor else zero
                mass[lane] += w
                total[lane] += w * x
                squares[lane] += w * x * x
        row, group, side = rows[starts[term]], cluster[term], real(sign[term])
        for lane in range(lanes):
            # Moments about the chosen row's value, which lose no digits as its weight comes to dominate.
            x, w = real(values[row, lane]), weights[row, lane]
            w = one / w if inverted else w
            scale = one / (w + mass[lane])
            shift = (x * mass[lane] - total[lane]) * scale
            spread = (squares[lane] - x * total[lane]) * scale + shift * (x - shift)
            totals[group, 0, lane] += side * shift if x > floor else zero
            totals[group, 1, lane] += spread if x > floor else zero
            product[lane] *= w * scale if x > floor else one
            mass[lane] = total[lane] = squares[lane] = zero
        if done % 8 == 7:
            _bank(product, log_likelihood, 1e-40)
    _bank(product, log_likelihood, 2.0)


@_kernel
def _add_multiple_choices(
    values: Array,
    weights: Floats,
    sets: _Sets,
    exact_up_to: int,
    totals: Floats,
    log_likelihood: Floats,
) -> None:
    rows, starts, chosen, sign, cluster = sets
    lanes = values.shape[1]
    largest = max([starts[term + 1] - starts[term] for term in range(len(chosen))] + [0])
    x, w = np.empty((largest, lanes)), np.empty((largest, lanes))
    subsets = np.empty((exact_up_to + 1, 3, lanes))
    moments, picked = np.empty((2, lanes)), np.empty((2, lanes))
    product = np.ones(lanes)
    for term in np.flatnonzero(chosen > 1):
        size, side, group = starts[term + 1] - starts[term], sign[term], cluster[term]
        for member in range(size):
            row = rows[starts[term] + member]
            for lane in range(lanes):
                present = values[row, lane] > ABSENT_BELOW
                x[member, lane] = values[row, lane] if present else 0.0
                w[member, lane] = weights[row, lane] if present else 0.0
            if side < 0:
                for lane in range(lanes):
                    w[member, lane] = 1 / w[member, lane] if w[member, lane] > 0 else 0.0
        for lane in range(lanes):
            picked[0, lane], picked[1, lane] = w[0, lane] > 0, x[0, lane]
        for member in range(1, chosen[term]):
            for lane in range(lanes):
                picked[0, lane] += w[member, lane] > 0
                picked[1, lane] += x[member, lane]
        if chosen[term] > exact_up_to:
            _approximate_moments(x, w, size, chosen[term], picked, moments, log_likelihood)
        else:
            _exact_moments(x, w, size, chosen[term], picked, subsets, moments, product)
        for lane in range(lanes):
            totals[group, 0, lane] += side * (picked[1, lane] - moments[0, lane])
            totals[group, 1, lane] += moments[1, lane]
        _bank(product, log_likelihood, 1e-50)
    _bank(product, log_likelihood, 2.0)


@_kernel
def _bank(product: Floats, logarithm: Floats, below: float) -> None:
    """Move a running product into its logarithm before it can underflow: a log costs many products."""
    for lane in range(len(product)):
        if product[lane] < below:
            logarithm[lane] += np.log(max(product[lane], 1e-300))
            product[lane] = 1.0


@_kernel
def _exact_moments(
    x: Floats,
    w: Floats,
    size: int,
    chosen: int,
    picked: Floats,
    subsets: Floats,
    moments: Floats,
    product: Floats,
) -> None:
    """The elementary symmetric recursion.

    ``subsets[j, m]`` sums, over the subsets of size j, their weight times their total x to the power m.
    """
    lanes = x.shape[1]
    scale = np.full(lanes, 1e-300)  # Weights that add up to `chosen` keep the sums near exp(chosen).
    for member in range(size):
        for lane in range(lanes):
            scale[lane] += w[member, lane]
    for lane in range(lanes):
        scale[lane] = chosen / scale[lane]
    for member in range(size):
        for lane in range(lanes):
            w[member, lane] *= scale[lane]
    subsets[1 : chosen + 1] = 0.0
    for member in range(size):
        for j in range(min(member + 1, chosen), 1, -1):
            for lane in range(lanes):
                value, weight = x[member, lane], w[member, lane]
                e0, e1, e2 = subsets[j - 1, 0, lane], subsets[j - 1, 1, lane], subsets[j - 1, 2, lane]
                subsets[j, 0, lane] += weight * e0
                subsets[j, 1, lane] += weight * (e1 + value * e0)
                subsets[j, 2, lane] += weight * (e2 + value * (2 * e1 + value * e0))
        for lane in range(lanes):
            value, weight = x[member, lane], w[member, lane]
            subsets[1, 0, lane] += weight
            subsets[1, 1, lane] += weight * value
            subsets[1, 2, lane] += weight * value * value
    for member in range(chosen):
        for lane in range(lanes):
            product[lane] *= w[member, lane] if w[member, lane] > 0 else 1.0
    moments[:] = 0.0
    for j in range(1, chosen + 1):  # Missing calls can leave fewer than `chosen` in a lane.
        for lane in range(lanes):
            here = picked[0, lane] == j
            scaled = 1 / subsets[j, 0, lane]
            mean = subsets[j, 1, lane] * scaled
            moments[0, lane] += mean if here else 0.0
            moments[1, lane] += subsets[j, 2, lane] * scaled - mean * mean if here else 0.0
            product[lane] *= scaled if here else 1.0


@_kernel
def _approximate_moments(
    x: Floats, w: Floats, size: int, chosen: int, picked: Floats, moments: Floats, log_likelihood: Floats
) -> None:
    """Independent draws with odds a * w, where a makes the expected count right, conditioned on the count."""
    lanes = x.shape[1]
    present, odds = np.zeros(lanes), np.zeros(lanes)
    for member in range(size):
        for lane in range(lanes):
            present[lane] += w[member, lane] > 0
            odds[lane] += w[member, lane]
    varies = (picked[0] > 0) & (picked[0] < present)
    odds = np.where(varies, picked[0] * present / ((present - picked[0]) * odds), 1.0)
    count, spread = np.empty(lanes), np.empty(lanes)
    for _ in range(60):
        count[:], spread[:] = 0.0, 0.0
        for member in range(size):
            for lane in range(lanes):
                q = 1 / (1 + odds[lane] * w[member, lane])
                count[lane] += 1 - q
                spread[lane] += q * (1 - q)
        step = np.where(varies, (picked[0] - count) / (spread + 1e-300), 0.0)
        odds *= np.exp(np.minimum(np.maximum(step, -2.0), 2.0))
        if np.abs(step).max() < 3e-3:
            break

    sums, product, logarithm = np.zeros((7, lanes)), np.ones(lanes), np.zeros(lanes)
    for member in range(size):
        for lane in range(lanes):
            value, q = x[member, lane], 1 / (1 + odds[lane] * w[member, lane])
            d, skew = q * (1 - q), q * (1 - q) * (2 * q - 1)
            product[lane] *= 1 - q if member < chosen and w[member, lane] > 0 else q
            sums[0, lane] += 1 - q
            sums[1, lane] += (1 - q) * value
            sums[2, lane] += d
            sums[3, lane] += d * value
            sums[4, lane] += d * value * value
            sums[5, lane] += skew
            sums[6, lane] += skew * value
        if member % 8 == 7:
            _bank(product, logarithm, 1e-50)
    _bank(product, logarithm, 2.0)
    for lane in range(lanes):
        moments[0, lane], moments[1, lane] = picked[1, lane], 0.0
        expected, total, d, dx, dxx, skew, skew_x = sums[:, lane]
        if varies[lane] and d > 0:
            centre = dx / d
            moments[0, lane] = (
                total + (picked[0, lane] - expected) * centre - (skew_x - skew * centre) / (2 * d)
            )
            moments[1, lane] = (dxx - dx * centre) * present[lane] / (present[lane] - 1)
            log_likelihood[lane] += logarithm[lane] + 0.5 * np.log(2 * np.pi * d)
