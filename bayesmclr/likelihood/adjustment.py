"""Covariates and conditioning variants in the matched likelihood.

They are fitted once, with no variant. Each variant is then tested on what they leave unexplained of it,
under the fitted weights, which is the efficient score test of conditional logistic regression.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.genotypes.residuals import Residuals
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.design import COMPLEMENT, CONTROL, PROBAND, Design
from bayesmclr.likelihood.fitting import Regressions
from bayesmclr.likelihood.kernel import as_weights, evaluate
from bayesmclr.likelihood.terms import Terms

_LARGEST_VALUE = 20.0


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The fit without any tested variant. All arrays have one row for each row of the design.

    Attributes
    ----------
    columns
        Shape (rows, k): covariates, centred and made orthogonal within sets. NaN where a row lacks a value.
    coefficients
        Their fitted log odds ratios.
    offset
        A fixed part of the linear predictor: see `_balance_trios`.
    projection
        Shape (k, rows): gives the coefficients of a variant's weighted regression on `columns`.
    rows
        The rows of the sets that were fitted.
    """

    columns: Floats
    coefficients: Floats
    offset: Floats
    projection: Floats
    rows: Ints

    @classmethod
    def fit(
        cls,
        design: Design,
        covariates: pd.DataFrame | None,
        condition: Sequence[int] | Ints = (),
        terms: Terms | None = None,
    ) -> "Adjustment | None":
        """Fit `covariates` (see `covariate_matrix`) and the variants at the positions `condition`.

        `terms` are the design's main ones by default. Returns None if nothing varies within a set.
        Conditioning needs a design for `several_variants`.
        """
        terms = design.terms if terms is None else terms
        table = np.empty((len(design.cohort.samples), 0)) if covariates is None else covariates.to_numpy()
        personal = table[design.person]
        # Within a family alone, a covariate is constant, known or not.
        compared = np.bincount(terms.member_of, design.kind[terms.rows] <= CONTROL) > 0
        personal[terms.rows[~compared[terms.member_of]]] = 0
        columns = np.hstack([personal, *_variant_columns(design, np.array(condition, int))])
        columns = _orthonormal(columns, terms, design.person)
        if not columns.shape[1]:
            return None
        balance = personal.size and terms is design.terms
        offset = _balance_trios(design, columns) if balance else np.zeros(len(columns))
        coefficients = _fit(terms, columns, offset)
        predictor = np.nan_to_num(columns) @ coefficients + offset
        return cls(columns, coefficients, offset, _projection(terms, columns, predictor), np.sort(terms.rows))

    @cached_property
    def predictor(self) -> Floats:
        """Each row's fitted log weight."""
        return np.nan_to_num(self.columns) @ self.coefficients + self.offset

    def residuals(self, values: Array) -> Floats:
        """A tile's values less their regression on the covariates. All but `rows` are absent."""
        return self._residuals(values)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(self.columns, self.projection, self.rows)


def _variant_columns(design: Design, variants: Ints) -> list[Floats]:
    """On another kind of chromosome, a pseudo-control takes its proband's genotype like any covariate."""
    return [
        as_floats(design.tile(found).values)
        if inheritance == design.inheritance
        else design.cohort.genotypes.dosages(found).T[design.person]
        for inheritance, found in by_inheritance(design.cohort, variants)
    ]


def _centred(terms: Terms, columns: Floats, weights: Floats) -> Floats:
    """Each entry of `terms` less the weighted mean of its set."""
    entries = np.nan_to_num(columns[terms.rows])
    totals = np.add.reduceat(entries * weights[:, None], terms.starts[:-1])
    means = totals / np.maximum(np.add.reduceat(weights, terms.starts[:-1]), 1e-300)[:, None]
    return entries - means[terms.member_of]


def _orthonormal(columns: Floats, terms: Terms, person: Ints) -> Floats:
    """A well-scaled basis of what varies within sets: collinear and matched-on covariates drop out."""
    if not (len(terms) and columns.size):
        return np.empty((len(columns), 0))
    known = ~np.isnan(columns).any(axis=1)
    if not known[terms.rows].any():
        return np.empty((len(columns), 0))
    used = columns[terms.rows[known[terms.rows]]]
    scaled = (columns - used.mean(axis=0)) / np.where(np.ptp(used, axis=0) > 0, used.std(axis=0), np.inf)
    rows = terms.rows[known[terms.rows]]
    within = _centred(terms, scaled, known[terms.rows].astype(float))[known[terms.rows]]
    variances, axes = np.linalg.eigh(within.T @ within / len(within))
    axes = axes[:, variances > 1e-9] / np.sqrt(variances[variances > 1e-9])
    # The kernel bounds values and weights. So a set's mean, which cancels, goes, and outliers are reined in.
    axes /= np.maximum(np.abs(within @ axes).max(axis=0) / _LARGEST_VALUE, 1)
    means = np.zeros((person.max() + 1, scaled.shape[1]))
    means[person] = np.nan_to_num(scaled)
    means[person[rows]] = scaled[rows] - within
    return (scaled - means[person]) @ axes


def _fit(terms: Terms, columns: Floats, offset: Floats) -> Floats:
    regression = Regressions(terms, columns[:, None, :], offset[:, None], tested=0)
    return regression.maximise(np.zeros((1, columns.shape[1]))).coefficients[0]


def _balance_trios(design: Design, columns: Floats) -> Floats:
    """One log weight for all probands and their pseudo-controls that keeps the test calibrated.

    A pseudo-control copies its proband's covariates but is never a case, so with a strong covariate the
    plain likelihood misjudges the variance of a variant's score. The offset restores the identity "squared
    score equals information" for a variant that is independent between rows. It is zero when covariates
    have no effect.
    """
    terms, kind = design.terms, design.kind[design.terms.rows]
    in_trio = (design.kind >= PROBAND).astype(float)
    size = np.diff(terms.starts)
    mixed = (np.bincount(terms.member_of, kind == COMPLEMENT) > 0) & (
        np.bincount(terms.member_of, kind == CONTROL) > 0
    )
    entries = (mixed & (size <= 64))[terms.member_of]  # one pseudo-control matters little in a larger set
    if not entries.any():
        return 0 * in_trio
    label = np.unique(terms.member_of[entries], return_inverse=True)[1]
    sets = Terms.gather(terms.rows[entries], label, terms.is_case[entries], label + 1)
    indicators = np.zeros((len(columns), sets.place.max() + 1))
    indicators[sets.rows, sets.place] = 1
    indicators[np.isnan(columns).any(axis=1)] = np.nan

    def excess(offset: float) -> float:
        predictor = np.nan_to_num(columns) @ _fit(terms, columns, offset * in_trio) + offset * in_trio
        at = evaluate(
            sets, indicators, as_weights(np.repeat(predictor[:, None], indicators.shape[1], axis=1))
        )
        return float((at.variance - at.information).sum())

    if not excess(-4) > 0 > excess(4):  # The covariates all but separate probands from controls.
        return 0 * in_trio
    from scipy.optimize import brentq

    return brentq(excess, -4, 4, xtol=1e-3) * in_trio


def _projection(terms: Terms, columns: Floats, predictor: Floats) -> Floats:
    """Weighted least squares within sets, with each row's variance of being a case as its weight.

    Exact for sets with one case or one non-case. For others the weights are close, and the error that
    this leaves in a test's variance is of second order.
    """
    sets = terms.member_of
    signed = np.where(np.isnan(columns[terms.rows, 0]), -700, terms.sign[sets] * predictor[terms.rows])
    odds = np.exp(signed - np.maximum.reduceat(signed, terms.starts[:-1])[sets])
    share = odds / np.bincount(sets, odds)[sets]
    chosen = np.add.reduceat(
        ~np.isnan(columns[terms.rows, 0]) & (terms.place < terms.chosen[sets]), terms.starts[:-1], dtype=float
    )
    weights = share * (chosen[sets] > 0)
    if (several := chosen[sets] > 1).any():
        scale = chosen.copy()
        for _ in range(50):  # the factor on the odds at which a set expects its number of cases
            scale *= np.maximum(chosen, 1e-9) / np.maximum(
                np.bincount(sets, 1 - 1 / (1 + scale[sets] * share)), 1e-9
            )
        case = 1 - 1 / (1 + scale[sets] * share)
        size = np.diff(terms.starts)[sets]
        weights = np.where(several, case * (1 - case) * size / (size - 1), weights)
    centred = _centred(terms, columns, weights)
    weighted = centred.T * weights
    projection = np.zeros(columns.shape[::-1])
    projection[:, terms.rows] = np.linalg.pinv(weighted @ centred, rcond=1e-9, hermitian=True) @ weighted
    return projection
