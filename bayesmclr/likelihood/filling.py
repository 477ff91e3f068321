"""Filling in missing calls, so that all configurations are weighed on the same people.

A missing value is its prediction from markers in LD, plus the residual of another member of the same set.
The prediction stops a proxy from claiming what a poorly called causal variant explains. The borrowed
residual keeps the members of a set exchangeable: a mean would inflate the evidence wherever controls are
missing more often than cases.

A borrowed residual says nothing about disease. Where many are borrowed, as when a whole source lacks a
marker, they would pass for evidence that it adds nothing to its proxies. `Gaps` keeps them, to be discounted.
"""

from dataclasses import dataclass

import numpy as np

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split

PROXIES = 12
WIDE_PROXIES = 40
RIDGE = 1e-3
WIDE = 0.1
"""A gap is wide if it takes more than this share of the cases, or of the others."""


@dataclass(frozen=True, eq=False)
class Gaps:
    """What was filled in.

    Attributes
    ----------
    missing
        Shape (rows, markers).
    wide
        The markers that have a wide gap.
    slopes, residuals
        Shape (wide, markers) and (rows, wide): how those were predicted, and what the prediction leaves.
    """

    missing: Bools
    wide: Ints
    slopes: Floats
    residuals: Floats

    def among(self, markers: Ints) -> "Gaps":
        """The gaps of some markers, which are in order and are numbered anew."""
        kept = np.isin(self.wide, markers)
        return Gaps(
            self.missing.take(markers, axis=1),
            np.searchsorted(markers, self.wide[kept]),
            self.slopes[kept].take(markers, axis=1),
            self.residuals.compress(kept, axis=1),
        )


def fill(values: Floats, terms: Terms, seed: int) -> Gaps:
    """Replace NaN in `values`, of shape (markers, rows), in place. Rows are in the order of `terms`."""
    missing = np.isnan(values)
    called = (~missing).sum(axis=1)
    means = (np.nansum(values, axis=1) / np.maximum(called, 1)).astype(np.float32)
    centred = np.nan_to_num(values - means[:, None], copy=False)
    norms = np.maximum(np.linalg.norm(centred, axis=1), 1e-9)
    luck = np.random.default_rng(seed).random(len(terms.rows))
    wide = (missing[:, terms.is_case].mean(axis=1) > WIDE) | (missing[:, ~terms.is_case].mean(axis=1) > WIDE)
    found = Gaps(
        missing.T,
        np.flatnonzero(wide),
        np.zeros((wide.sum(), len(values)), np.float32),
        np.zeros((len(luck), wide.sum()), np.float32),
    )
    for block in split(np.flatnonzero(missing.any(axis=1) & (called > 0)), 256):
        for marker, strength in zip(block, np.abs(centred[block] @ centred.T) / norms, strict=True):
            gaps, known = np.flatnonzero(missing[marker]), np.flatnonzero(~missing[marker])
            # A proxy that is missing in the same people predicts nothing there.
            strength[missing[:, gaps[:: 1 + len(gaps) // 64]].mean(axis=1) > 0.5] = 0
            count = np.clip(len(known) // 20, PROXIES, WIDE_PROXIES) if wide[marker] else PROXIES
            best = np.argsort(-strength, kind="stable")[:count]
            best = best[strength[best] > 0]
            slopes, deviations = _regress(centred[marker], centred[best], known)
            fitted = means[marker] + deviations
            residuals = np.r_[values[marker, known] - fitted[known], 0]
            sets = terms.member_of[gaps]
            start, end = (np.searchsorted(known, terms.starts[sets + side]) for side in (0, 1))
            donor = np.where(end > start, start + (luck[gaps] * (end - start)).astype(int), -1)
            values[marker, gaps] = fitted[gaps] + residuals[donor]
            if wide[marker]:
                place = np.searchsorted(found.wide, marker)
                found.slopes[place, best], found.residuals[:, place] = slopes, values[marker] - fitted
    values[called == 0] = 0
    return found


def _regress(centred: Floats, proxies: Floats, known: Ints) -> tuple[Floats, Floats]:
    """Ridge regression on `proxies` in the rows that are `known`: the slopes, and every row's prediction."""
    proxies = proxies - proxies[:, known].mean(axis=1, keepdims=True)
    seen = proxies[:, known].astype(float)
    gram = seen @ seen.T
    gram += np.diag(RIDGE * np.diag(gram) + 1e-6)
    slopes = np.linalg.solve(gram, seen @ centred[known])
    return slopes, slopes @ proxies
