"""Markov chains over causal configurations, under a quadratic log-likelihood ``b'beta - beta'G beta / 2``.

Effects are integrated out. Every move weighs all markers at once, given the rest of the configuration,
so a chain crosses a block of LD in one step.
"""

# The generator here is numba's own for each thread, not NumPy's global one.
# ruff: noqa: NPY002

from typing import NamedTuple

import numpy as np
from numba import njit

from bayesmclr.arrays import Floats, Ints

REMOVAL = 0.75
"""How often a move first takes a marker out. Otherwise it can only add one."""
NEGLIGIBLE = -16.0
"""Options this far below the best, in log probability, are not worth an exponential."""

_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath=True)


class Target(NamedTuple):
    """The distribution that the chains sample.

    Attributes
    ----------
    gram, score
        G and b, of shape (markers, markers) and (markers,).
    weights, log_sizes
        A configuration of k markers has the prior ``exp(log_sizes[k])`` times the product of its weights.
    scales, log_scale_prior
        The possible standard deviations of the effects, and their prior.
    """

    gram: Floats
    score: Floats
    weights: Floats
    log_sizes: Floats
    scales: Floats
    log_scale_prior: Floats


class _Scratch(NamedTuple):
    """What conditioning on some markers leaves of each other marker, level by level."""

    diagonal: Floats
    factor: Floats
    information: Floats
    score: Floats
    gain: Floats


@_kernel
def _condition(target: Target, work: _Scratch, level: int, marker: int) -> float:
    """One step of Cholesky's factorisation: add `marker` at `level`. Returns its log weight."""
    row, information, score = work.factor[level], work.information[level], work.score[level]
    root = np.sqrt(information[marker])
    z, inverse, gram = score[marker] / root, 1 / root, target.gram[marker]
    for j in range(len(row)):
        row[j] = gram[j]
    for earlier in range(level):
        other = work.factor[earlier]
        share = other[marker]
        for j in range(len(row)):
            row[j] -= share * other[j]
    new_information, new_score = work.information[level + 1], work.score[level + 1]
    for j in range(len(row)):
        row[j] *= inverse
        new_information[j] = max(information[j] - row[j] * row[j], 1e-2)
        new_score[j] = score[j] - row[j] * z
    return z * z / 2 + np.log(target.weights[marker] * inverse)


@_kernel
def _condition_on(target: Target, work: _Scratch, members: Ints, size: int, scale: float) -> None:
    information = work.information[0]
    for j in range(len(information)):
        information[j] = work.diagonal[j] + 1 / scale**2
    for level in range(size):
        _condition(target, work, level, members[level])


@_kernel
def _options(
    target: Target, work: _Scratch, members: Ints, size: int, power: float, out: Floats
) -> tuple[float, float]:
    """Fill `out` with each marker's weight for joining `members`, the evidence being raised to `power`.

    Returns their sum, and the log of the factor that they are short of.
    """
    gain, information, score = work.gain, work.information[size], work.score[size]
    for j in range(len(out)):
        inverse = 1 / np.sqrt(information[j])
        gain[j] = power / 2 * (score[j] * inverse) ** 2
        out[j] = target.weights[j] * inverse
    for level in range(size):
        gain[members[level]] = out[members[level]] = 0.0
    best = 0.0
    for j in range(len(out)):
        best = max(best, gain[j])
    total = 0.0
    for j in range(len(out)):
        out[j] *= np.exp(np.float32(gain[j] - best)) if gain[j] - best > NEGLIGIBLE else 0.0
        total += out[j]
    return max(total, 1e-300), best


@_kernel
def _pick(weights: Floats, total: float) -> int:
    left = np.random.random() * total
    for j in range(len(weights)):
        left -= weights[j]
        if left < 0:
            return j
    return int(np.argmax(weights))


@_kernel
def _extend(
    target: Target, work: _Scratch, members: Ints, size: int, held: int, scale: float, out: Floats
) -> tuple[float, float, float]:
    """Weigh leaving `members` as they are against adding any one marker.

    Each option carries the chance that `_remove` would lead from it to `members`, which makes the choice
    a Gibbs step. Returns the log of the total weight, the chance of adding, and the sum of `out`.
    """
    free = size - held
    stay = target.log_sizes[size] + (np.log(1 - REMOVAL) if free else 0.0) - held * np.log(max(size, 1))
    if size + 1 == len(target.log_sizes):
        out[:] = 0.0
        return stay, 0.0, 1.0
    total, shift = _options(target, work, members, size, 1.0, out)
    add = target.log_sizes[size + 1] + np.log(REMOVAL / (free + 1) / scale) - held * np.log(size + 1)
    add += np.log(total) + shift
    both = max(stay, add) + np.log1p(np.exp(-abs(stay - add)))
    return both, np.exp(add - both), total


@_kernel
def _take_out(members: Ints, size: int) -> int:
    at = np.random.randint(size)
    marker, members[at] = members[at], members[size - 1]
    return marker


@_kernel
def _remove(members: Ints, size: int) -> int:
    if size and np.random.random() < REMOVAL:
        _take_out(members, size)
        return size - 1
    return size


@_kernel
def _gibbs(
    target: Target, work: _Scratch, members: Ints, size: int, scale: float, out: Floats, inclusion: Floats
) -> int:
    """Add, drop or swap one marker, and add the chances of all the outcomes to `inclusion`."""
    size = _remove(members, size)
    _condition_on(target, work, members, size, scale)
    _, adding, total = _extend(target, work, members, size, 0, scale, out)
    for j in range(len(out)):
        inclusion[j] += out[j] * (adding / total)
    for level in range(size):
        inclusion[members[level]] += 1
    if np.random.random() < adding:
        members[size] = _pick(out, total)
        return size + 1
    return size


@_kernel
def _jump(target: Target, work: _Scratch, members: Ints, size: int, scale: float, outs: Floats) -> int:
    """Replace one or two markers by one or two others, which splits a merged signal or merges two.

    The first is proposed on weakened evidence and judged with every second marker summed out.
    """
    old = _take_out(members, size)
    size = _remove(members, size - 1)
    _condition_on(target, work, members, size, scale)
    proposal = outs[2]
    total, _ = _options(target, work, members, size, 0.03 ** np.random.random(), proposal)
    candidates = (old, _pick(proposal, total))
    merit, adding, totals = np.empty(2), np.empty(2), np.empty(2)
    for side in range(2):
        members[size] = marker = candidates[side]
        own = _condition(target, work, size, marker)
        rest, adding[side], totals[side] = _extend(target, work, members, size + 1, 1, scale, outs[side])
        merit[side] = own + rest - np.log(max(proposal[marker], 1e-300))
    side = 1 if np.log(np.random.random() + 1e-300) < merit[1] - merit[0] else 0
    members[size] = candidates[side]
    if np.random.random() < adding[side]:
        members[size + 1] = _pick(outs[side], totals[side])
        return size + 2
    return size + 1


@_kernel
def _factorise(target: Target, members: Ints, size: int, scale: float, lower: Floats, z: Floats) -> float:
    """Fill the Cholesky factor of the precision, and the whitened score. Returns the log evidence."""
    evidence = 0.0
    for i in range(size):
        z[i] = target.score[members[i]]
        for j in range(i + 1):
            left = target.gram[members[i], members[j]] + (1 / scale**2 if i == j else 0.0)
            for k in range(j):
                left -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = left / lower[j, j]
                z[i] -= lower[i, j] * z[j]
            else:
                lower[i, i] = np.sqrt(max(left, 1e-2))
        z[i] /= lower[i, i]
        evidence += z[i] ** 2 / 2 - np.log(lower[i, i] * scale)
    return evidence


@_kernel
def _draw_scale_and_effects(target: Target, members: Ints, size: int, beta: Floats) -> float:
    lower, z, chances = np.empty((size, size)), np.empty(size), target.log_scale_prior.copy()
    for k in range(len(chances)):
        chances[k] += _factorise(target, members, size, target.scales[k], lower, z)
    best, total = chances[0], 0.0
    for k in range(len(chances)):
        best = max(best, chances[k])
    for k in range(len(chances)):
        chances[k] = np.exp(chances[k] - best)
        total += chances[k]
    scale = target.scales[_pick(chances, total)]
    _factorise(target, members, size, scale, lower, z)
    for i in range(size - 1, -1, -1):
        beta[i] = z[i] + np.random.standard_normal()
        for j in range(i + 1, size):
            beta[i] -= lower[j, i] * beta[j]
        beta[i] /= lower[i, i]
    return scale


@_kernel
def run_chain(target: Target, draws: int, thinning: int, seed: int) -> tuple[Ints, Floats, Floats, Floats]:
    """One search, from a random marker. A fifth as many draws again are a warm-up.

    Returns
    -------
    members, beta
        Shape (draws, most signals): the markers of each draw, padded with -1, and their effects.
    scales
        Shape (draws,).
    inclusion
        Shape (markers,): Rao-Blackwellised inclusion probabilities.
    """
    np.random.seed(seed)
    markers, most = len(target.score), len(target.log_sizes) - 1
    levels = np.empty((3, most + 1, markers))
    work = _Scratch(np.empty(markers), levels[0], levels[1], levels[2], np.empty(markers))
    for j in range(markers):
        work.diagonal[j], work.score[0, j] = target.gram[j, j], target.score[j]
    kept, beta = np.full((draws, most), -1), np.zeros((draws, most))
    scales, inclusion, outs = np.empty(draws), np.zeros(markers), np.empty((3, markers))
    members, size, effects = np.full(most, np.random.randint(markers)), 1, np.empty(most)
    scale = _draw_scale_and_effects(target, members, size, effects)
    for draw in range(-(draws // 5), draws):
        if draw == 0:
            inclusion[:] = 0.0
        for _ in range(thinning):
            if size:
                size = _jump(target, work, members, size, scale, outs)
            for _ in range(3):
                size = _gibbs(target, work, members, size, scale, outs[0], inclusion)
            scale = _draw_scale_and_effects(target, members, size, effects)
        if draw >= 0:
            scales[draw] = scale
            for level in range(size):
                kept[draw, level], beta[draw, level] = members[level], effects[level]
    for j in range(markers):
        inclusion[j] /= 3 * thinning * draws
    return kept, beta, scales, inclusion
