"""Filling in missing calls, so that all configurations are weighed on the same people.

A missing value is its prediction from markers in LD, plus the residual of another member of the same set.
The prediction stops a proxy from claiming what a poorly called causal variant explains. The borrowed
residual keeps the members of a set exchangeable: a mean would inflate the evidence wherever controls are
missing more often than cases.
"""

import numpy as np

from bayesmclr.arrays import Floats
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split

PROXIES = 12
RIDGE = 1e-3


def fill(values: Floats, terms: Terms, seed: int) -> None:
    """Replace NaN in `values`, of shape (markers, rows), in place. Rows are in the order of `terms`."""
    missing = np.isnan(values)
    called = (~missing).sum(axis=1)
    means = (np.nansum(values, axis=1) / np.maximum(called, 1)).astype(np.float32)
    centred = np.nan_to_num(values - means[:, None], copy=False)
    norms = np.maximum(np.linalg.norm(centred, axis=1), 1e-9)
    luck = np.random.default_rng(seed).random(len(terms.rows))
    for block in split(np.flatnonzero(missing.any(axis=1)), 256):
        for marker, strength in zip(block, np.abs(centred[block] @ centred.T) / norms, strict=True):
            gaps, known = np.flatnonzero(missing[marker]), np.flatnonzero(~missing[marker])
            # A proxy that is missing in the same people predicts nothing there.
            strength[missing[:, gaps[:: 1 + len(gaps) // 64]].mean(axis=1) > 0.5] = 0
            best = np.argsort(-strength, kind="stable")[:PROXIES]
            proxies = centred[best[strength[best] > 0]]
            seen = proxies[:, known].astype(float)
            gram = seen @ seen.T
            gram += np.diag(RIDGE * np.diag(gram) + 1e-6)
            fitted: Floats = np.linalg.solve(gram, seen @ centred[marker, known]) @ proxies + means[marker]
            residuals = np.r_[values[marker, known] - fitted[known], 0]
            sets = terms.member_of[gaps]
            start, end = (np.searchsorted(known, terms.starts[sets + side]) for side in (0, 1))
            donor = np.where(end > start, start + (luck[gaps] * (end - start)).astype(int), -1)
            values[marker, gaps] = fitted[gaps] + residuals[donor]
