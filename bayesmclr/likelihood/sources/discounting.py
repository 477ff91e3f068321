"""The quadratic log-likelihood that is left when some markers' scores cannot be taken at their word.

With score s and information G, sound data have s ~ N(G beta, G). Errors make that N(G beta + bias, G + W),
whose log-likelihood is again a quadratic: its gram is G (G + W)^-1 G, and its score G (G + W)^-1 (s - bias).
A marker with a huge W is then like one that nobody typed. It can still be the cause, on its neighbours' word.
"""

from dataclasses import replace

import numpy as np

from bayesmclr.arrays import Bools, Floats
from bayesmclr.likelihood.chances import chances, whiten
from bayesmclr.likelihood.filling import Gaps
from bayesmclr.likelihood.quadratic import Expansion, derivatives

RIDGE = 1e-4
"""A share of each marker's information. It keeps collinear markers solvable in single precision."""
LEAST_KNOWN = 1e-4
LARGEST_VARIANCE = 1e11


def discount(
    expansion: Expansion, bias: Floats, variance: Floats, gaps: Gaps | None
) -> tuple[Floats, Floats, Expansion]:
    """Allow for errors in the scores, whose `bias` and `variance` are in units of the markers' values.

    Returns
    -------
    gram, score
        The quadratic that allows for the errors.
    trusted
        The expansion in the part of each marker that is still believed. Its exact likelihood shows the
        curvature that the quadratic misses. The rest of a doubted marker would only add noise to that.
    """
    wide = np.empty(0, int) if gaps is None else gaps.wide
    doubted = variance > 0
    doubted[wide] = True
    variance = variance[doubted].clip(max=LARGEST_VARIANCE)
    extra = np.diag(variance)
    if gaps is not None and len(wide):
        # A prediction inherits the errors of the markers that it was made from.
        place = np.searchsorted(np.flatnonzero(doubted), wide)
        inherited = np.eye(len(variance))
        inherited[place] += gaps.slopes[:, doubted]
        extra = inherited * variance @ inherited.T
        shift, covariance = _errors_of_filling(gaps, expansion)
        extra[np.ix_(place, place)] += covariance * expansion.dispersion
        bias = bias.astype(float)
        bias[wide] += gaps.slopes @ bias + shift
    unit = expansion.overfit / expansion.dispersion
    score = (expansion.score - unit * bias).astype(expansion.score.dtype)
    if not doubted.any():
        return expansion.gram, score, expansion
    return _with_extra_variance(expansion, score, doubted, unit**2 * extra)


def _with_extra_variance(
    expansion: Expansion, score: Floats, doubted: Bools, extra: Floats
) -> tuple[Floats, Floats, Expansion]:
    """`discount`, where W is `extra` among the `doubted` markers and zero elsewhere.

    Only a doubted marker's own part changes: what the sound markers cannot predict of it. If that part has
    the information C, the share (C + W)^-1 C of it is believed.
    """
    gram, values = expansion.gram, expansion.values
    sound, block = ~doubted, np.ix_(doubted, doubted)
    ridge = RIDGE * np.diag(gram).astype(float) + 1e-9
    own = np.zeros((len(gram), doubted.sum()))  # The own parts are `values @ own`.
    own[doubted] = np.eye(doubted.sum())
    own[sound] = -np.linalg.solve(
        gram[np.ix_(sound, sound)] + np.diag(ridge[sound]), gram[np.ix_(sound, doubted)]
    )
    information = gram[doubted] @ own
    believed = np.linalg.solve(information + extra + np.diag(ridge[doubted]), information)
    dropped = own - own @ believed

    def without_dropped(by_marker: Floats) -> Floats:
        left = by_marker.copy()
        left[..., doubted] -= by_marker @ dropped.astype(by_marker.dtype)
        return left

    discounted, trusted_gram = gram.copy(), gram.copy()
    discounted[block] += information @ believed - information
    trusted_gram[block] += believed.T @ information @ believed - information
    trusted = replace(
        expansion, values=without_dropped(values), gram=trusted_gram, score=without_dropped(expansion.score)
    )
    return discounted, without_dropped(score), trusted


def _errors_of_filling(gaps: Gaps, expansion: Expansion) -> tuple[Floats, Floats]:
    """The bias and the covariance that leave a marker's residual only the evidence of the people who have it.

    If they hold a share f of its information H, their score over f estimates the score of complete data, with
    an error of variance (1 / f - 1) H. Markers in LD share their residuals, and so their errors.
    """
    terms, centre = expansion.terms, expansion.centre
    everyone = derivatives(terms, gaps.residuals, centre)
    called = derivatives(
        terms, np.where(gaps.missing.take(gaps.wide, axis=1), np.nan, gaps.residuals), centre
    )
    share = np.clip(called.information / (everyone.information + 1e-9), LEAST_KNOWN, 1)
    whitened = whiten(gaps.residuals, chances(terms, centre)[1], terms.starts) * np.sqrt(1 / share - 1)
    return everyone.score - called.score / share, whitened.T @ whitened
