"""Linkage disequilibrium: correlations between variants."""

import numpy as np

from bayesmclr.arrays import Floats


def unit_rows(dosages: Floats) -> Floats:
    """Rows centred and of unit length, with 0 for no call, so that their products are correlations."""
    called = np.maximum((~np.isnan(dosages)).sum(axis=1, keepdims=True), 1)
    centred = np.nan_to_num(dosages - np.nansum(dosages, axis=1, keepdims=True) / called)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
