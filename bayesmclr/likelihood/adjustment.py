"""Covariates and conditioning variants in the matched likelihood.

They are fitted once, with no variant. Each variant is then tested on what they leave unexplained of it,
under the fitted weights, which is the efficient score test of conditional logistic regression.

Many columns fit some of the noise, and that test then overstates the evidence. Taking the genotype as the
random part shows by how much. The score is the sum of r x over the rows, where r is status less its fitted
chance, so its variance is var(x) times the sum of r^2. The model expects var(x) times the information that
the columns leave. The ratio of the two, `Adjustment.overfit`, is the same for every variant. It stretches
effects as much as variances, so the log-likelihood l(beta) is replaced by l(overfit * beta) / overfit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.chromosomes import by_inheritance, ploidy
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.residuals import Residuals
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.chances import chances, whiten
from bayesmclr.likelihood.design import COMPLEMENT, CONTROL, OTHER_PSEUDO_CONTROL, Design
from bayesmclr.likelihood.fitting import Regressions
from bayesmclr.likelihood.kernel import as_weights, dispersion, evaluate
from bayesmclr.likelihood.terms import Terms

_LARGEST_VALUE = 20.0
CASES_A_COLUMN, SLIGHT_OVERFIT = 50, 1.02
"""With more cases a column, or less overfitting, the test is left exactly as R's clogit has it."""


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
    overfit
        1 unless the columns are many.
    """

    columns: Floats
    coefficients: Floats
    offset: Floats
    projection: Floats
    rows: Ints
    overfit: float

    @classmethod
    def fit(cls, design: Design, terms: Terms, given: Floats, *, balance_trios: bool) -> "Adjustment | None":
        """Fit the `adjusted_columns` that are `given`. Returns None if nothing varies within a set."""
        columns = _orthonormal(given, terms, design.person)
        if not columns.shape[1]:
            return None
        offset = _balance_trios(design, columns) if balance_trios else np.zeros(len(columns))
        coefficients = _fit(terms, columns, offset)

        known = terms.among(~np.isnan(columns[terms.rows, 0]))
        chance, weights = chances(known, (columns @ coefficients + offset)[known.rows])
        whitened = whiten(columns[known.rows], weights, known.starts)
        weighted = whitened.T * np.sqrt(weights)
        slopes = np.linalg.pinv(whitened.T @ whitened, rcond=1e-9, hermitian=True) @ weighted
        projection = np.zeros(columns.shape[::-1])
        projection[:, known.rows] = slopes

        overfit = 1.0
        if CASES_A_COLUMN * columns.shape[1] > known.chosen.sum():
            # The four genotypes that parents can pass on vary two thirds as much as four people's.
            spread = np.where(known.count(design.kind == OTHER_PSEUDO_CONTROL) > 0, 2 / 3, 1)[known.member_of]
            left = chance * (1 - chance) - (slopes * weighted).sum(axis=0)
            overfit = float(dispersion(spread @ (known.is_case - chance) ** 2, spread @ left))
        return cls(
            columns,
            coefficients,
            offset,
            projection,
            np.sort(terms.rows),
            overfit if overfit > SLIGHT_OVERFIT else 1.0,
        )

    @cached_property
    def predictor(self) -> Floats:
        """Each row's fitted log weight."""
        return np.nan_to_num(self.columns) @ self.coefficients + self.offset

    @cached_property
    def refitted(self) -> tuple[Floats, Floats]:
        """The columns that are fitted again beside a variant, and their coefficients without it.

        Refitting columns that overfit would inflate a large effect. They then keep their proportions, and
        only their common scale is fitted.
        """
        if self.overfit == 1:
            return self.columns, self.coefficients
        return (self.columns @ self.coefficients)[:, None], np.ones(1)

    def beside_refitted(self, values: Floats) -> Floats:
        """Variants' values for a regression with the `refitted` columns."""
        return values if self.overfit == 1 else self.residuals(values)

    def residuals(self, values: Array) -> Floats:
        """A tile's values less their regression on the covariates. All but `rows` are absent."""
        return self._residuals(values)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(self.columns, self.projection, self.rows)


def adjusted_columns(
    design: Design, terms: Terms, covariates: pd.DataFrame | None, conditioning: Cohort
) -> pd.DataFrame:
    """Each row's covariates and its copies of the conditioning variants, with NaN for no value.

    A pseudo-control copies its proband's covariates. It has its own genotype at a conditioning variant,
    unless that is on another kind of chromosome.
    """
    parts = [pd.DataFrame(index=range(len(design.person)))]
    if covariates is not None:
        personal = covariates.to_numpy()[design.person]
        # Within a family alone, a covariate is constant, known or not.
        personal[terms.rows[terms.count(design.is_unrelated)[terms.member_of] == 0]] = 0
        parts.append(pd.DataFrame(personal, columns=covariates.columns))
    names = conditioning.variants["variant_id"]
    for inheritance, found in by_inheritance(conditioning, np.arange(len(names))):
        if inheritance == design.inheritance:
            copies = as_floats(replace(design, cohort=conditioning).tile(found).values)
        else:
            share = ploidy(inheritance, conditioning.samples["sex"].to_numpy()) / 2
            copies = np.where(share > 0, conditioning.genotypes.dosages(found) * share, 0).T[design.person]
        parts.append(pd.DataFrame(copies, columns=names.iloc[found], dtype=float))
    return pd.concat(parts, axis=1)


def _orthonormal(columns: Floats, terms: Terms, person: Ints) -> Floats:
    """A well-scaled basis of what varies within sets: collinear and matched-on covariates drop out."""
    if not (len(terms) and columns.size):
        return np.empty((len(columns), 0))
    terms = terms.among(~np.isnan(columns[terms.rows]).any(axis=1))
    if not len(rows := terms.rows):
        return np.empty((len(columns), 0))
    used = columns[rows]
    scaled = (columns - used.mean(axis=0)) / np.where(np.ptp(used, axis=0) > 0, used.std(axis=0), np.inf)
    within = whiten(scaled[rows], np.ones(len(rows)), terms.starts)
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
    terms, in_trio = design.terms, (~design.is_unrelated).astype(float)
    size = np.diff(terms.starts)
    mixed = (terms.count(design.kind == COMPLEMENT) > 0) & (terms.count(design.kind == CONTROL) > 0)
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
