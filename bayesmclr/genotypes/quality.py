"""How well a source knows its genotypes at a variant."""

import numpy as np

from bayesmclr.arrays import Floats


def imputation_quality(calls: Floats, total: Floats, squares: Floats, doubt: Floats) -> Floats:
    """The share of the genotypes' variance that the dosages carry: R2, from 0 to 1.

    The arguments are sums over the people with a dosage d: of 1, d, d^2, and f (1 - f), where f is the
    fractional part of d. That last is the least variance that a genotype can have around its dosage. So hard
    calls give exactly 1, whatever the population structure.

    Examples
    --------
    >>> d = np.array([0.1, 0.9, 1.1, 1.9])
    >>> float(imputation_quality(4, d.sum(), d @ d, (d % 1) @ (1 - d % 1)).round(2))
    0.82
    """
    known = np.maximum(squares - total**2 / np.maximum(calls, 1), 0)
    return np.where(doubt > 0, known / np.maximum(known + doubt, 1e-30), 1.0)
