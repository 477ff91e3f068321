"""The conditional likelihood seen as a weighted least-squares problem, row by row.

If row i has the chance p_i of being a case, the score along values x is the sum of (case_i - p_i) x_i. The
information is the sum of w_i (x_i - m)^2, where m is the set's mean of x under the weights w. In a set with
one case, or one non-case, w is the chance of being that one, and this is exact. Other sets are taken as
independent draws that expect the right number of cases, with w = p (1 - p), which is close.
"""

import numpy as np
from numba import njit

from bayesmclr.arrays import Floats, Ints
from bayesmclr.likelihood.terms import Terms


def chances(terms: Terms, predictor: Floats) -> tuple[Floats, Floats]:
    """Each entry's chance of being a case, and its weight. `predictor` holds the entries' log risks."""
    sets, starts = terms.member_of, terms.starts[:-1]
    signed = terms.sign[sets] * predictor
    odds = np.exp(signed - np.maximum.reduceat(signed, starts)[sets])
    chance = weights = odds / np.add.reduceat(odds, starts)[sets]
    if (several := terms.chosen[sets] > 1).any():
        share, scale, size = chance, terms.chosen.astype(float), np.diff(terms.starts)[sets]
        for _ in range(30):  # Find the factor on the odds at which each set expects its number of cases.
            drawn = 1 - 1 / (1 + scale[sets] * share)
            expected, spread = np.add.reduceat([drawn, drawn * (1 - drawn)], starts, axis=1)
            step = np.clip((terms.chosen - expected) / (spread + 1e-12), -2, 2) * (terms.chosen > 1)
            if np.abs(step).max() < 1e-6:
                break
            scale *= np.exp(step)
        chance = np.where(several, drawn, share)
        weights = np.where(several, drawn * (1 - drawn) * size / (size - 1), share)
    return np.where(terms.sign[sets] > 0, chance, 1 - chance), weights


@njit(nogil=True, cache=True, error_model="numpy")
def whiten(values: Floats, weights: Floats, starts: Ints) -> Floats:
    """Z, such that Z'Z is the information: entries less their set's mean, times their weight's root."""
    whitened, mean = np.empty(values.shape, values.dtype), np.empty(values.shape[1])
    for term in range(len(starts) - 1):
        total = 1e-300
        mean[:] = 0.0
        for row in range(starts[term], starts[term + 1]):
            total += weights[row]
            for column in range(len(mean)):
                mean[column] += weights[row] * values[row, column]
        for row in range(starts[term], starts[term + 1]):
            root, share = np.sqrt(weights[row]), 1 / total
            for column in range(len(mean)):
                whitened[row, column] = root * (values[row, column] - share * mean[column])
    return whitened
