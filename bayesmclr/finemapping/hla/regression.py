"""Likelihood-ratio tests and estimates for blocks of columns, on the people who have them all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaincc, gammaln

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.likelihood.complete import ComparedRows
from bayesmclr.likelihood.quadratic import Expansion, fit

FEWEST_COPIES = 10
"""A rarer allele is pooled with the other rare ones of its test."""
WEAK_PRIOR = 2.0
"""The standard deviation that keeps an estimate finite when only cases, or only controls, are carriers."""


@dataclass(frozen=True)
class Test:
    """A likelihood-ratio test, divided by the dispersion where sets are related."""

    people: int
    df: int
    chi_square: float

    @property
    def neg_log_10_p_value(self) -> float:
        """Finite however large the statistic."""
        a, x = self.df / 2, self.chi_square / 2
        if not self.df:
            return np.nan
        if (tail := gammaincc(a, x)) > 1e-300:
            return abs(float(np.log10(tail)))
        return float(x - (a - 1) * np.log(x) + gammaln(a) + np.log1p(-(a - 1) / x)) / np.log(10)

    @property
    def columns(self) -> dict[str, float]:
        """Its part of a table's row."""
        return vars(self) | {"neg_log_10_p_value": self.neg_log_10_p_value}


class Baseline:
    """A model to test against: the covariates, and any columns that are `given` (NaN where unknown)."""

    def __init__(self, comparison: ComparedRows, given: Floats | None = None) -> None:
        self.comparison = comparison
        self.given = np.empty((len(comparison.rows), 0)) if given is None else given
        self._known = ~np.isnan(self.given).any(axis=1)
        self._fits: dict[bytes, Fitted] = {}

    def plus(self, columns: Floats) -> "Baseline":
        """The model with `columns` too."""
        return Baseline(self.comparison, np.hstack([self.given, columns]))

    def among(self, where: Bools) -> "Fitted":
        """The model fitted to these rows."""
        where = where & self._known
        if (key := where.tobytes()) not in self._fits:
            if len(self._fits) > 16:
                self._fits.clear()
            comparison, kept = self.comparison.among(where)
            covariates = np.hstack([comparison.covariates, self.given[kept]])
            self._fits[key] = Fitted(replace(comparison, covariates=covariates), kept)
        return self._fits[key]

    def test(self, columns: Floats) -> Test:
        """Test `columns`, with as many degrees of freedom as they add."""
        fitted = self.among(~np.isnan(columns).any(axis=1))
        if not (len(fitted.kept) and columns.size):
            return Test(0, 0, 0.0)
        comparison, values = fitted.at_best, np.ascontiguousarray(columns[fitted.kept], float)
        expansion = Expansion.around(comparison, values, np.zeros(values.shape[1]), comparison.offset)
        information, axes = np.linalg.eigh(expansion.gram)
        useful = information > 1e-3
        if not useful.any():
            return Test(fitted.people, 0, 0.0)
        basis = expansion.values @ (axes[:, useful] / np.sqrt(information[useful]))
        gain = fit(comparison, basis, 1e-8 * np.eye(useful.sum()))[2] - fitted.best[2]
        return Test(fitted.people, int(useful.sum()), max(2 * gain, 0) / expansion.dispersion)

    def estimate(self, columns: Floats) -> tuple[Floats, Floats]:
        """The joint effects of `columns` and their standard errors, under the `WEAK_PRIOR`."""
        fitted = self.among(~np.isnan(columns).any(axis=1))
        precision = np.eye(columns.shape[1]) / WEAK_PRIOR**2
        beta, expansion = fitted.expansion(columns, precision)
        return beta, np.sqrt(np.diag(np.linalg.inv(expansion.gram + precision)))


@dataclass(frozen=True, eq=False)
class Fitted:
    """A baseline on some rows, which are `kept` of its comparison's."""

    comparison: ComparedRows
    kept: Ints

    @cached_property
    def best(self) -> tuple[Floats, Floats, float]:
        """See `expansion.fit`."""
        return fit(self.comparison, np.empty((len(self.kept), 0)), np.eye(0))

    @property
    def at_best(self) -> ComparedRows:
        """The comparison with the baseline's fit as its offset, from which larger fits start."""
        return replace(self.comparison, offset=self.best[1])

    @cached_property
    def people(self) -> int:
        """How many cases, probands and controls are compared."""
        return len(np.unique(self.comparison.design.person[self.comparison.rows]))

    def expansion(self, columns: Floats, precision: Floats) -> tuple[Floats, Expansion]:
        """The mode of the effects of `columns` under a normal prior, and the quadratic around it."""
        values = np.ascontiguousarray(columns[self.kept], float)
        beta, predictor, _ = fit(self.at_best, values, precision)
        return beta, Expansion.around(self.comparison, values, beta, predictor)


def contrasts(counts: Floats) -> tuple[Floats, Ints]:
    """Columns for an omnibus test of `counts`, whose rows add up to at most 2.

    The commonest is the reference. The rare ones, with the copies that no column accounts for, make one last
    column, or join the reference if they are rare even together.

    Returns
    -------
    tuple
        The columns, and the positions in `counts` of the reference and of those that have their own.
    """
    known = ~np.isnan(counts).any(axis=1)
    totals = counts[known].sum(axis=0)
    common = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals >= FEWEST_COPIES)]
    rest = np.where(known, 2 - counts[:, common].sum(axis=1), np.nan)
    columns = np.column_stack([counts[:, common[1:]], rest])
    columns[~known] = np.nan
    return columns[:, : max(len(common) - (np.nansum(rest) < FEWEST_COPIES), 0)], common
