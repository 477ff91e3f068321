"""Conditional maximum likelihood for many small regressions at once.

The likelihood kernel gives derivatives along one direction a lane. A gradient and Hessian in p
coefficients are therefore p (p + 1) / 2 lanes: each predictor, and the sum of each pair. With many
coefficients the Hessian comes from least squares instead (see `chances`), which leaves the maximum exact.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood.chances import chances, whiten
from bayesmclr.likelihood.kernel import as_weights, dispersion, evaluate
from bayesmclr.likelihood.terms import Terms

CHI_SQUARE_95 = 3.841458820694124
FEWEST_CLUSTERS = 10
"""On fewer informative clusters a sandwich can be near zero, so the model's variance is its floor."""


@dataclass(frozen=True, eq=False)
class Fits:
    """The state of each regression. The first axis of every array is the regression.

    Attributes
    ----------
    objective
        The log-likelihood, with the regressions' prior or Firth's penalty if they have one.
    robust_information
        The variance of the gradient: the model's for independent sets, Huber-White for related ones.
    """

    coefficients: Floats
    objective: Floats
    gradient: Floats
    information: Floats
    robust_information: Floats

    def take(self, which: Ints | Bools) -> "Fits":
        """Some of the regressions."""
        return Fits(*(array[which] for array in vars(self).values()))

    def put(self, which: Ints | Bools, new: "Fits") -> None:
        """Overwrite some of the regressions."""
        for array, values in zip(vars(self).values(), vars(new).values(), strict=True):
            array[which] = values

    @property
    def covariance(self) -> Floats:
        """The model's covariance of the coefficients."""
        return _inverse(self.information)

    @property
    def robust_covariance(self) -> Floats:
        """The sandwich, which equals `covariance` when no sets are related."""
        return self.covariance @ self.robust_information @ self.covariance


def _inverse(information: Floats) -> Floats:
    return np.linalg.inv(information + 1e-9 * np.eye(information.shape[-1]))


@dataclass(frozen=True, eq=False)
class Regressions:
    """Independent conditional-logistic regressions on the same sets.

    Attributes
    ----------
    predictors
        Shape (rows, regressions, p), with NaN for absent rows. Its dtype sets the precision.
    offsets
        Shape (rows, regressions) or (rows, 1).
    tested
        How many of the leading predictors are of interest. The rest are covariates.
    firth
        Add half the log determinant of the information on the tested coefficients.
    exact_up_to
        See `kernel.evaluate`.
    precision
        Shape (p, p): that of a normal prior, whose log joins the objective.
    pairs_up_to
        The most coefficients that get the exact Hessian.
    """

    terms: Terms
    predictors: Floats
    offsets: Floats
    tested: int = 1
    firth: bool = False
    exact_up_to: int = 64
    precision: Floats | None = None
    pairs_up_to: int = 16

    def take(self, which: Ints | Bools) -> "Regressions":
        """Some of the regressions."""
        offsets = self.offsets if self.offsets.shape[1] == 1 else self.offsets[:, which]
        return replace(self, predictors=self.predictors[:, which], offsets=offsets)

    def at(self, coefficients: Floats) -> Fits:
        """The objective and its derivatives at `coefficients`, of shape (regressions, p)."""
        fits = self._likelihood_at(coefficients)
        if self.precision is not None:
            pull = coefficients @ self.precision
            fits.objective[:] -= np.vecdot(pull, coefficients) / 2
            fits.gradient[:] -= pull
            fits.information[:] += self.precision
        if not self.firth:
            return fits
        step, penalty = 0.02, self._penalty(fits)
        for j, shift in enumerate(step * np.eye(coefficients.shape[1])[: self.tested]):
            above, below = (
                self._penalty(self._likelihood_at(coefficients + side * shift)) for side in (1, -1)
            )
            fits.gradient[:, j] += (above - below) / (2 * step)
            curvature = np.maximum((2 * penalty - above - below) / step**2, 0)
            fits.information[:, j, j] += curvature
            fits.robust_information[:, j, j] += curvature
        return replace(fits, objective=fits.objective + penalty)

    def _penalty(self, fits: Fits) -> Floats:
        return -0.5 * np.linalg.slogdet(fits.covariance[:, : self.tested, : self.tested])[1]

    def _likelihood_at(self, coefficients: Floats) -> Fits:
        rows, count, p = self.predictors.shape
        paired = p <= max(self.pairs_up_to, 1)
        first, second = np.triu_indices(p if paired else 0, 1)
        linear = np.einsum("rnp,np->rn", self.predictors, coefficients.astype(self.predictors.dtype))
        linear += self.offsets
        absent = np.isnan(linear)
        weights = as_weights(linear)
        sums, objective = [], np.empty(count)
        directions = np.hstack([np.eye(p), np.eye(p)[:, first] + np.eye(p)[:, second]]).astype(linear.dtype)
        for start in range(0, directions.shape[1], LANES):
            chunk = directions[:, start : start + LANES]
            if p == 1:
                values, repeated = self.predictors[:, :, 0], weights
            else:
                values = (self.predictors.reshape(-1, p) @ chunk).reshape(rows, count, -1)
                values[absent] = np.nan
                values, repeated = values.reshape(rows, -1), np.repeat(weights, chunk.shape[1], axis=1)
            evaluation = evaluate(self.terms, values, repeated, exact_up_to=self.exact_up_to)
            sums.append(evaluation.by_cluster.reshape(-1, 2, count, chunk.shape[1]))
            objective[:] = evaluation.log_likelihood[:: chunk.shape[1]]
        by_cluster = np.concatenate(sums, axis=-1)

        def matrix(variances: Floats) -> Floats:
            full = variances[:, :p, None] * np.eye(p)
            between = (variances[:, p:] - variances[:, first] - variances[:, second]) / 2
            full[:, first, second] = full[:, second, first] = between
            return full

        if paired:
            independent, information = matrix(by_cluster[0, 1]), matrix(by_cluster[:, 1].sum(axis=0))
        else:
            found = [self._least_squares(weights[:, k], self.predictors[:, k]) for k in range(count)]
            independent, information = np.stack(found, axis=1)
        scores = by_cluster[:, 0, :, :p]
        robust = independent + np.einsum("cni,cnj->nij", scores[1:], scores[1:])
        few = information[:, 0, 0] ** 2 < FEWEST_CLUSTERS * (by_cluster[1:, 1, :, 0] ** 2).sum(axis=0)
        floored = few & (robust[:, 0, 0] < information[:, 0, 0])
        robust[floored] = information[floored]
        return Fits(coefficients.copy(), objective, scores.sum(axis=0), information, robust)

    def _least_squares(self, weights: Floats, predictors: Floats) -> Floats:
        """One regression's information: of the independent sets, and of all. Absent rows weigh NaN."""
        terms = self.terms.among(~np.isnan(weights[self.terms.rows]))
        if not len(terms):
            return np.zeros((2, predictors.shape[1], predictors.shape[1]))
        whitened = whiten(
            predictors[terms.rows], chances(terms, np.log(weights[terms.rows]))[1], terms.starts
        )
        related, information = whitened[terms.cluster[terms.member_of] > 0], whitened.T @ whitened
        return np.array([information - related.T @ related, information])

    def maximise(self, start: Floats, *, fixed: int = 0, tolerance: float = 1e-10) -> Fits:
        """Newton's method from `start`, holding the first `fixed` coefficients.

        It stops when a step would gain less than `tolerance`; that last step is taken without a new pass.
        """
        fits = self.at(start)
        active, damping = np.arange(len(start)), np.ones(len(start))
        for _ in range(40):
            now = fits.take(active)
            step = np.zeros_like(now.coefficients)
            step[:, fixed:] = np.matvec(_inverse(now.information[:, fixed:, fixed:]), now.gradient[:, fixed:])
            gain = np.vecdot(step, now.gradient) / 2
            done = ~(gain > tolerance) | (damping[active] < 1e-3)
            last = done & (gain <= tolerance) & (np.abs(step).max(axis=1) < 0.1)
            fits.coefficients[active[last]] += step[last]
            fits.objective[active[last]] += gain[last]
            fits.gradient[active[last]] -= np.matvec(now.information[last], step[last])
            if done.all():
                break
            active, now, step = active[~done], now.take(~done), step[~done]
            step *= (damping[active] / np.maximum(1, np.abs(step).max(axis=1) / 2))[:, None]
            trial = (self if len(active) == len(start) else self.take(active)).at(now.coefficients + step)
            better = (trial.objective > now.objective - 1e-3) & np.isfinite(trial.information).all(
                axis=(1, 2)
            )
            fits.put(active[better], trial.take(better))
            damping[active] = np.where(better, 1, damping[active] / 4)
        return fits


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates of the tested coefficients, each of shape (regressions, tested) or (regressions,)."""

    beta: Floats
    standard_error: Floats
    separated: Bools
    likelihood_ratio: Floats
    lower: Floats
    upper: Floats


def estimate(
    regressions: Regressions,
    start: Floats,
    *,
    profile: bool,
    stretch: Floats | float = 1.0,
    temper: Floats | float = 1.0,
    tolerance: float = 1e-10,
) -> Estimates:
    """Maximum likelihood, or Firth's penalised estimate where the maximum is at infinity.

    With `profile`, also the likelihood-ratio statistic and the 95% profile interval of the first coefficient.
    Where sets are related, both use the likelihood tempered by their `dispersion`. For `stretch` and
    `temper`, one of each a regression, see `Scores`.
    """
    tested = regressions.tested
    fits = regressions.maximise(start, tolerance=tolerance)
    variances = np.diagonal(fits.covariance, axis1=1, axis2=2)[:, :tested]
    # Towards infinity the information vanishes; at a finite maximum a large effect rests on some of it.
    separated = ((np.abs(fits.coefficients[:, :tested]) > 4) & (variances > 50)).any(axis=1)
    ratio, bounds = np.full(len(start), np.nan), np.full((2, len(start)), np.nan)
    null = start * (np.arange(start.shape[1]) >= tested)
    if profile:
        ratio = 2 * (fits.objective - regressions.maximise(null, fixed=tested).objective)
    penalised = replace(regressions.take(separated), firth=True)
    if separated.any():
        fits.put(separated, penalised.maximise(null[separated], tolerance=max(tolerance, 1e-8)))
    robust = np.diagonal(fits.robust_covariance, axis1=1, axis2=2)[:, :tested]
    if profile:
        tempering = dispersion(robust[:, 0], fits.covariance[:, 0, 0], least=0) * temper
        ratio = np.maximum(ratio, 0) / tempering
        for which, group in ((~separated, regressions.take(~separated)), (separated, penalised)):
            for bound, side in zip(bounds, (-1, 1), strict=True) if which.any() else ():
                bound[which] = _profile_bound(
                    group, fits.take(which), side, tempering[which] * CHI_SQUARE_95 / 2
                )
    beta = fits.coefficients[:, :tested].T / stretch
    error = np.sqrt(robust.T * temper) / stretch
    return Estimates(beta.T, error.T, separated, ratio, *(bounds / stretch))


def _profile_bound(regressions: Regressions, best: Fits, side: int, drop: Floats) -> Floats:
    """Where the profile of the first coefficient has fallen by `drop`: Newton's method from Wald's bound."""
    covariance = best.covariance
    path = covariance[:, 0] / covariance[:, :1, 0]
    point = best.coefficients + path * (side * np.sqrt(2 * drop * covariance[:, 0, 0]))[:, None]
    active = np.arange(len(point))
    for _ in range(30):
        at = regressions.take(active).maximise(point[active], fixed=1, tolerance=1e-3)
        step = np.clip((best.objective[active] - drop[active] - at.objective) / at.gradient[:, 0], -2, 2)
        point[active] = at.coefficients + path[active] * step[:, None]
        if not len(active := active[np.abs(step) > 2e-3 * np.sqrt(covariance[active, 0, 0])]):
            break
    return point[:, 0]
