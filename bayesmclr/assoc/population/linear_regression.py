"""Linear regression on covariates and one variant, with tails that allow for a skewed trait."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.population.covariate_fit import NullModel
from bayesmclr.assoc.population.logistic_regression import LEAST_INFORMATION
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.variant_loop import Columns, joined
from bayesmclr.numerics.tails import NORMAL_UP_TO, student_log_p
from bayesmclr.runtime.parallel import split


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
        frequency = self.sample.frequency(tile)
        if self.guarded and len(lanes := self._skewed(z, terms[1], squares)):
            from bayesmclr.assoc.mixed.linear_tails import TraitTails

            # A missing call carries no allele, which makes the variant rarer.
            minor = np.minimum(frequency, 1 - frequency) * people / len(x)
            tail = TraitTails(self._standardised, self.sample.ploidy).log_p(
                x.T[lanes], minor[lanes], z[lanes]
            )
            log_p[lanes] = np.maximum(log_p[lanes], tail)
        scale = self.null.residuals.std()
        return {
            "effect_allele_frequency": frequency,
            "beta": scale * score / squares,
            "standard_error": scale * error,
            "z": z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
        }

    def _skewed(self, z: Floats, x: Floats, squares: Floats) -> Ints:
        """The lanes where the first Edgeworth terms say that Student's tail is a tenth too small, or more."""
        far = np.flatnonzero(np.abs(z) > NORMAL_UP_TO)
        unit = x[:, far] / np.sqrt(squares[far], dtype=np.float32)
        squared, (skewness, kurtosis) = unit * unit, self._shape
        size = np.minimum(np.abs(z[far]), 6)
        third, fourth = skewness * (squared * unit).sum(axis=0), kurtosis * (squared * squared).sum(axis=0)
        return far[(third * size**3) ** 2 / 72 + fourth * size**4 / 24 > 0.1]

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
