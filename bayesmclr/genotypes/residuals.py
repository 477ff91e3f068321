"""What covariates leave unexplained of each variant in a tile."""

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.genotypes.rows import ABSENT_BELOW, allele_frequency


class Residuals:
    """Turns each variant x of a tile into ``x - columns @ projection @ (x - mean of x)``.

    `columns`, of shape (rows, k), are the covariates. `projection`, of shape (k, rows), gives the slopes of a
    regression on them. Only `rows` are used: the result is NaN in the others, and where x is absent.
    """

    def __init__(self, columns: Floats, projection: Floats, rows: Ints) -> None:
        self.rows = rows
        self.columns, self.projection = _in_fours(columns[rows]), _in_fours(projection.T[rows])

    def __call__(self, tile: Array, *, centred: bool = False) -> Floats:
        """The residuals, as float32. They keep each variant's mean, unless `centred`."""
        mean = allele_frequency(tile, self.rows, np.ones(len(tile), np.int64)).astype(np.float32)
        residuals = _residuals(tile, mean, self.rows, self.columns, self.projection)
        if centred:
            residuals -= mean
        return residuals


def _in_fours(array: Floats) -> Floats:
    """A float32 copy, padded with zeros until both sides are multiples of four."""
    return np.ascontiguousarray(np.pad(array, [(0, -size % 4) for size in array.shape]), np.float32)


@njit(nogil=True, cache=True, fastmath={"contract"})
def _residuals(values: Array, mean: Floats, rows: Ints, columns: Floats, projection: Floats) -> Floats:
    """A lane's mean stands in for absent values. Four rows or four columns a pass keep sums in registers."""
    lanes, zero, floor = values.shape[1], np.float32(0), np.float32(ABSENT_BELOW)
    slopes, four = np.zeros((columns.shape[1], lanes), np.float32), np.zeros((4, lanes), np.float32)
    for start in range(0, len(rows), 4):
        for entry in range(min(4, len(rows) - start)):
            row = rows[start + entry]
            for lane in range(lanes):
                x = np.float32(values[row, lane])
                four[entry, lane] = x - mean[lane] if x > floor else zero
        for k in range(len(slopes)):
            a, b, c, d = (
                projection[start, k],
                projection[start + 1, k],
                projection[start + 2, k],
                projection[start + 3, k],
            )
            for lane in range(lanes):
                slopes[k, lane] += (
                    a * four[0, lane] + b * four[1, lane] + c * four[2, lane] + d * four[3, lane]
                )
    residuals, line = np.empty(values.shape, np.float32), np.empty(lanes, np.float32)
    outside = np.ones(len(values), np.bool_)
    outside[rows] = False
    for row in np.flatnonzero(outside):
        residuals[row] = np.nan
    for entry, row in enumerate(rows):
        for lane in range(lanes):
            x = np.float32(values[row, lane])
            line[lane] = x if x > floor else np.float32(np.nan)
        for k in range(0, len(slopes), 4):
            a, b, c, d = (
                columns[entry, k],
                columns[entry, k + 1],
                columns[entry, k + 2],
                columns[entry, k + 3],
            )
            for lane in range(lanes):
                line[lane] -= (
                    a * slopes[k, lane]
                    + b * slopes[k + 1, lane]
                    + c * slopes[k + 2, lane]
                    + d * slopes[k + 3, lane]
                )
        for lane in range(lanes):
            residuals[row, lane] = line[lane]
    return residuals
