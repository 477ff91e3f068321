"""Logistic regression on covariates and one variant, for a tile of variants at once.

The covariates are orthonormal under the null fit, and a variant barely changes that. So Newton's method
takes their information as the identity, and a step costs three thin matrix products. It computes the exact
matrix only for the variants where the difference would show.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.special import expit

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.assoc.population.allele_tables import Tables
from bayesmclr.assoc.population.covariate_fit import NullModel
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.variant_loop import Columns, joined
from bayesmclr.likelihood.saddlepoint import two_sided_log_p
from bayesmclr.likelihood.terms import Terms
from bayesmclr.numerics.tails import beyond_normal, normal_log_p
from bayesmclr.runtime.parallel import split

LEAST_INFORMATION = 1e-4
_CELLS_IN_CACHE = 2**16


@dataclass(frozen=True, eq=False)
class _Derivatives:
    """The log-likelihood's derivatives in each lane, with the covariates profiled out.

    Attributes
    ----------
    skew
        The derivative of `information` along the variant.
    weight
        The summed variance of the status of the people with a call.
    step, slope
        Shape (columns, lanes): the covariates' Newton step, and the variant's regression on them.
    gain
        Twice the log-likelihood that `step` would add.
    """

    score: Floats
    information: Floats
    skew: Floats
    weight: Floats
    step: Floats
    slope: Floats
    gain: Floats

    def put(self, lanes: Ints, new: "_Derivatives") -> None:
        """Overwrite some lanes."""
        for array, values in zip(vars(self).values(), vars(new).values(), strict=True):
            array[..., lanes] = values


_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})


@_kernel
def _exp(x: np.float32) -> np.float32:
    """The 32nd power of a Taylor series: within 3e-4 up to |x| = 8, and unlike ``np.exp`` it vectorises."""
    one, h = np.float32(1), max(x * np.float32(1 / 32), np.float32(-1.5))
    power = one + h * (one + h * (np.float32(1 / 2) + h * (np.float32(1 / 6) + h * np.float32(1 / 24))))
    for _ in range(5):
        power *= power
    return power


@_kernel
def _accumulate(x: Floats, status: Floats, odds_against: Floats, beta: Floats, terms: Floats) -> Floats:
    """Sum the variant's derivatives.

    `terms` brings the covariates' change to the log odds in its first layer, and takes away the residuals
    there and the weighted values in its second.
    """
    lanes = x.shape[1]
    score, information = np.zeros(lanes, np.float32), np.zeros(lanes, np.float32)
    skew, weight = np.zeros(lanes, np.float32), np.zeros(lanes, np.float32)
    zero, one = np.float32(0), np.float32(1)
    for row in range(len(x)):
        y, against = status[row], odds_against[row]
        residuals, weighted = terms[0, row], terms[1, row]
        for lane in range(lanes):
            value = x[row, lane]
            risk = one / (one + against * _exp(-residuals[lane] - beta[lane] * value))
            risk, value = (risk, value) if value == value else (y, zero)
            variance = risk * (one - risk)
            residuals[lane], weighted[lane] = y - risk, variance * value
            score[lane] += (y - risk) * value
            information[lane] += variance * value * value
            skew[lane] += variance * value * value * value * (one - risk - risk)
            weight[lane] += variance
    return np.stack((score, information, skew, weight))


@dataclass(frozen=True, eq=False)
class LogisticTest:
    """The score test, and the maximum-likelihood estimate, among the people with a call.

    Attributes
    ----------
    guarded
        Allow for the fitting of covariates in p, and use saddlepoint tails.
    one_step_up_to
        An estimate this small is left at one Newton step from zero.
    """

    sample: Sample
    null: NullModel
    guarded: bool
    one_step_up_to: float = 0.0

    def __call__(self, variants: Ints) -> Columns:
        """Test a block of variants."""
        return joined(map(self._test, split(variants, self.sample.lanes)))

    def _test(self, variants: Ints) -> Columns:
        tile = self.sample.tile(variants)
        x = self.null.adjusted(tile)
        shift, at = self._refit(x)
        z = at.score / np.sqrt(at.information)
        log_p = normal_log_p(z / self._overfit if self.guarded or self.sample.has_many_covariates else z)
        if self.guarded and len(far := np.flatnonzero(beyond_normal(z / self._overfit, at.information))):
            columns = self.null.columns
            values = x[:, far] - columns @ at.slope[:, far].astype(np.float32)
            offsets = self.null.predictor[:, None] + columns @ (shift + at.step)[:, far]
            log_p[far] = two_sided_log_p(self._terms, values, offsets, np.abs(at.score[far]) / self._overfit)
        crude = Tables.of(self._terms, tile, self.sample.ploidy).estimates(float(self.sample.outcome.mean()))
        estimates = self._estimate(x, shift, at, crude["separated"])
        if self.sample.has_many_covariates:
            # The estimate is about the score over the information, so it is too large by the same ratio.
            z /= self._overfit
            estimates["beta"] /= self._overfit**2
            estimates["standard_error"] /= self._overfit
        return estimates | {
            "effect_allele_frequency": self.sample.frequency(tile),
            "z": z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
        }

    def _refit(self, x: Floats) -> tuple[Floats, _Derivatives]:
        """Refit the covariates wherever missing calls move them. Returns the change in coefficients."""
        shift, beta = np.zeros((self.null.columns.shape[1], x.shape[1])), np.zeros(x.shape[1])
        at = self._derivatives(x, shift, beta)
        for iteration in range(15):
            if not len(moved := np.flatnonzero(at.gain > 1e-4 * at.weight)):
                break
            shift[:, moved] += self._damped(at.step[:, moved])
            at.put(
                moved, self._derivatives(x.take(moved, axis=1), shift[:, moved], beta[moved], iteration > 0)
            )
        at.information[~(at.information > LEAST_INFORMATION) | (at.gain > 1e-4 * at.weight)] = np.nan
        return shift, at

    def _estimate(self, x: Floats, start: Floats, at: _Derivatives, separated: Bools) -> Columns:
        """Maximum likelihood, or Firth's penalised estimate where the maximum is at infinity.

        Most such variants are known beforehand to be `separated`, from their table of alleles.
        """
        estimate, error = at.score / at.information, at.information**-0.5
        beta, shift, firth = np.zeros_like(estimate), start.copy(), separated & np.isfinite(estimate)
        active = np.flatnonzero(firth | (np.abs(estimate) >= self.one_step_up_to))
        step = np.where(firth, (at.score + at.skew / (2 * at.information)) / (1.5 * at.information), estimate)
        fallback = np.clip(step, -4, 4), error.copy()
        for iteration in range(60):
            if not len(active):
                break
            limit = 2 * 0.95**iteration  # A shrinking limit ends any oscillation.
            taken = np.clip(step[active], -limit, limit)
            beta[active] += taken
            shift[:, active] += self._damped(at.step[:, active] - at.slope[:, active] * taken)
            # Towards infinity the information vanishes; at a finite maximum a large effect rests on some.
            endless = active[(np.abs(beta[active]) > 4) & ~(at.information[active] > 0.02) & ~firth[active]]
            beta[endless], shift[:, endless], firth[endless] = np.sign(beta[endless]), start[:, endless], True
            values = x if len(active) == len(beta) else x.take(active, axis=1)
            at.put(active, self._derivatives(values, shift[:, active], beta[active], exact=iteration > 20))
            information = np.maximum(at.information, 1e-12)
            # Firth's penalty adds between none and one times the information to the curvature.
            step = (at.score + firth * at.skew / (2 * information)) / (information * (1 + firth / 2))
            estimate[active], error[active] = (beta + step)[active], information[active] ** -0.5
            active = active[~((np.abs(step[active]) < 2e-3) & (at.gain[active] < 1e-2))]
        # Where the covariates share in the separation, even the penalised fit can have no maximum.
        estimate[active], error[active], firth[active] = fallback[0][active], fallback[1][active], True
        return {"beta": estimate, "standard_error": error, "separated": firth}

    def _damped(self, step: Floats) -> Floats:
        """No step changes the log odds by more than 1, in root mean square."""
        return step / np.maximum(1, np.linalg.norm(step, axis=0) / np.sqrt(self._weight))

    def _derivatives(self, x: Floats, shift: Floats, beta: Floats, exact: bool = False) -> _Derivatives:
        columns, lanes = self.null.columns, x.shape[1]
        size = min(_CELLS_IN_CACHE // lanes, len(x))
        terms = np.empty((2, size, lanes), np.float32)
        sums, products = np.zeros((4, lanes)), np.zeros((2, *shift.shape))
        shift, beta = shift.astype(np.float32), beta.astype(np.float32)
        for first in range(0, len(x), size):
            rows = slice(first, first + size)
            used = terms[:, : len(x[rows])]
            np.matmul(columns[rows], shift, out=used[0])
            sums += _accumulate(x[rows], self._status[rows], self._odds_against[rows], beta, terms)
            products += columns[rows].T @ used
        score, information, skew, weight = sums
        gradient, cross = products
        felt: Bools = (np.vecdot(cross.T, cross.T) > 0.02 * information) | (
            abs(weight / self._weight - 1) > 0.1
        )
        solved = products.copy()
        if len(hard := np.flatnonzero(exact | felt)):
            predictor = x[:, hard] * beta[hard] + columns @ shift[:, hard]
            risk = expit(predictor + self.null.predictor[:, None].astype(np.float32))
            variance = np.fmax(risk * (1 - risk), 0)
            self.null.solve(solved, hard, variance)
            left = x[:, hard] - columns @ solved[1][:, hard].astype(np.float32)
            skew[hard] = np.nansum(variance * (1 - 2 * risk) * left * left * left, axis=0)
        step, slope = solved
        return _Derivatives(
            score - (cross * step).sum(axis=0),
            information - (cross * slope).sum(axis=0),
            skew,
            weight,
            step,
            slope,
            (gradient * step).sum(axis=0),
        )

    @cached_property
    def _overfit(self) -> float:
        """How much too large z is, because fitting shrinks the variant's residuals and not the score.

        Its square is the sum of the squared null residuals, over what the model expects of that sum once the
        covariates are projected out. It is the same for all variants.
        """
        weights = self.null.weights
        leverage = weights * (self.null.columns**2).sum(axis=1)
        return max(1.0, float((self.null.residuals**2).sum() / (weights * (1 - leverage)).sum()) ** 0.5)

    @cached_property
    def _terms(self) -> Terms:
        rows = np.arange(len(self.sample))
        return Terms.gather(rows, np.zeros_like(rows), self.sample.outcome == 1)

    @cached_property
    def _weight(self) -> float:
        return float(self.null.weights.sum())

    @cached_property
    def _status(self) -> Floats:
        return self.sample.outcome.astype(np.float32)

    @cached_property
    def _odds_against(self) -> Floats:
        return np.exp(-np.clip(self.null.predictor, -30, 30)).astype(np.float32)
