"""Linear regression on covariates and one variant, with tails that allow for a skewed trait."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.special import log_ndtr, stdtr

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.covariate_fit import NullModel
from bayesmclr.assoc.logistic_regression import LEAST_INFORMATION
from bayesmclr.assoc.saddlepoint import NORMAL_UP_TO, normal_log_p
from bayesmclr.assoc.unrelated import Columns, Sample, joined
from bayesmclr.parallel import split

_TILTS = np.geomspace(1e-4, 300, 400)
_BINS = 24


def student_log_p(t: Floats, freedom: Floats | float) -> Floats:
    """The natural log of the two-sided tail of Student's t, even where the tail itself underflows."""
    tail = 2 * stdtr(freedom, -np.abs(t))
    wallace = normal_log_p(np.sqrt((freedom - 0.5) * np.log1p(t * t / freedom)))
    return np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), wallace)


@njit(nogil=True, cache=True, error_model="numpy")
def _split_absent(x: Floats, terms: Floats) -> Floats:
    """Write where `x` is absent, and `x` with zeros there, into `terms`. Returns its sum of squares."""
    squares = np.zeros(x.shape[1])
    for row in range(len(x)):
        absent, filled = terms[0, row], terms[1, row]
        for lane in range(x.shape[1]):
            value = x[row, lane]
            absent[lane], value = (np.float32(0), value) if value == value else (np.float32(1), np.float32(0))
            filled[lane] = value
            squares[lane] += value * value
    return squares


@dataclass(frozen=True, eq=False)
class LinearTest:
    """Least squares among the people with a call.

    With partial correlation r, and f people more than covariates (a constant included), z is r sqrt(f).

    Attributes
    ----------
    guarded
        Where the trait's skewness and kurtosis would spoil Student's tail, use the saddlepoint one.
    """

    sample: Sample
    null: NullModel
    guarded: bool

    def __call__(self, variants: Ints) -> Columns:
        """Test a block of variants."""
        return joined(map(self._test, split(variants, self.sample.lanes)))

    def _test(self, variants: Ints) -> Columns:
        tile = self.sample.tile(variants)
        x = self.null.adjusted(tile)
        count = self.null.columns.shape[1]
        terms = np.empty((2, *x.shape), np.float32)
        squares = _split_absent(x, terms)
        lost, kept = (self._multipliers @ terms).astype(float)
        gradient, cross = -lost[:count], kept[:count]
        people, variation = len(x) - lost[-1], len(x) - lost[-2]
        # The covariates' information is the identity, less what the missing calls take.
        solved = np.stack([gradient, cross])
        felt = ((cross**2).sum(axis=0) > 1e-3 * squares) | ((gradient**2).sum(axis=0) > 1e-3 * variation)
        hard = np.flatnonzero(felt | (people < 0.9 * len(x)))
        self.null.solve(solved, hard, 1 - terms[0][:, hard])
        score = kept[-3] - (cross * solved[0]).sum(axis=0)
        squares -= (cross * solved[1]).sum(axis=0)
        variation -= (gradient * solved[0]).sum(axis=0)

        freedom = people - count - 1
        squares[~(squares > LEAST_INFORMATION) | (freedom < 1) | ~(variation > 1e-6 * len(x))] = np.nan
        error = np.sqrt(np.maximum(variation - score**2 / squares, 1e-7 * variation) / freedom / squares)
        z = score * np.sqrt((freedom + 1) / (squares * variation))
        log_p = student_log_p(score / squares / error, freedom)
        if self.guarded:
            self._allow_for_skew(log_p, z, terms[1], squares)
        scale = self.null.residuals.std()
        return {
            "effect_allele_frequency": self.sample.frequency(tile),
            "beta": scale * score / squares,
            "standard_error": scale * error,
            "z": z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
        }

    def _allow_for_skew(self, log_p: Floats, z: Floats, x: Floats, squares: Floats) -> None:
        """Raise `log_p` where the first Edgeworth terms say that it is a tenth too small, or more."""
        far = np.flatnonzero(np.abs(z) > NORMAL_UP_TO)
        unit = x[:, far] / np.sqrt(squares[far], dtype=np.float32)
        squared, (skewness, kurtosis) = unit * unit, self._shape
        size = np.minimum(np.abs(z[far]), 6)
        third, fourth = skewness * (squared * unit).sum(axis=0), kurtosis * (squared * squared).sum(axis=0)
        for lane in np.flatnonzero((third * size**3) ** 2 / 72 + fourth * size**4 / 24 > 0.1):
            tail = self._resampling_log_p(unit[:, lane], abs(z[far[lane]]))
            log_p[far[lane]] = max(log_p[far[lane]], tail)

    def _resampling_log_p(self, x: Floats, size: float) -> float:
        """The saddlepoint tail of the sum of `x` times residuals drawn at random with replacement."""
        bins = ((x - x.min()) * (_BINS / np.ptp(x))).astype(np.intp)
        counts = np.bincount(bins)
        values, counts = np.bincount(bins, x)[counts > 0] / counts[counts > 0], counts[counts > 0]
        values /= np.sqrt(counts @ values**2)
        grid, table = self._cumulants
        tails = []
        for side in (values, -values):
            tilts = np.geomspace(0.05, 200, 100)
            ratio, slope, second = (np.interp(np.outer(tilts, side), grid, row) for row in table)
            squared = counts * side**2
            value, total = tilts**2 * (ratio @ squared), tilts * (slope @ squared)
            rate = np.maximum(tilts * total - value, 1e-12)
            root = np.sqrt(2 * rate)
            deviate = root + np.log(tilts * np.sqrt(np.maximum(second @ squared, 1e-300)) / root) / root
            # Chernoff's bound tames the approximation at the edge of the support.
            tails.append(np.interp(size, total, np.minimum(log_ndtr(-deviate), -rate)))
        return float(np.logaddexp(*tails))

    @cached_property
    def _standardised(self) -> Floats:
        return self.null.residuals / self.null.residuals.std()

    @cached_property
    def _multipliers(self) -> Floats:
        """Rows to multiply a tile's two terms by: (2, columns + 3, people)."""
        residuals, columns = self._standardised, self.null.columns.T
        shared = [residuals, residuals**2, np.ones(len(residuals))]
        return np.array([[*(columns * residuals), *shared], [*columns, *shared]], np.float32)

    @cached_property
    def _shape(self) -> tuple[float, float]:
        """The residuals' skewness and excess kurtosis, or zero for one that is within chance."""
        people = len(self.sample)
        skewness, kurtosis = np.mean(self._standardised**3), np.mean(self._standardised**4) - 3
        return skewness * (abs(skewness) > 2 * (6 / people) ** 0.5), kurtosis * (
            kurtosis > 2 * (24 / people) ** 0.5
        )

    @cached_property
    def _cumulants(self) -> tuple[Floats, Floats]:
        """A grid of t, and the residuals' K / t^2, K' / t and K'' there: forms that interpolate well."""
        grid, residuals = np.r_[-_TILTS[::-1], _TILTS], self._standardised
        table = np.empty((3, len(grid)))
        for place, tilt in enumerate(grid):
            top = (tilt * residuals).max()
            weights = np.exp(tilt * residuals - top)
            mean = weights @ residuals / weights.sum()
            spread = weights @ (residuals - mean) ** 2 / weights.sum()
            table[:, place] = (top + np.log(weights.mean())) / tilt**2, mean / tilt, spread
        return grid, table
