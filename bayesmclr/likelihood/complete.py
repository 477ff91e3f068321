"""The people who are compared, with a complete matrix of their values at a region's markers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.genotypes.rows import ABSENT_BELOW, LANES, as_floats
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.contrasts import Contrasts
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.filling import Gaps, fill
from bayesmclr.likelihood.kernel import evaluate
from bayesmclr.likelihood.score import NO_INFORMATION
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split

MOST_MARKERS = 12_000
MOST_VALUES = 400_000_000


def most_markers(people: int) -> int:
    """The largest region for this many people: a few float32 copies of its genotypes are held at once."""
    return min(MOST_MARKERS, MOST_VALUES // people)


@dataclass(frozen=True, eq=False)
class ComparedRows:
    """Sets of people and pseudo-controls, over rows that are in the order of the sets.

    Attributes
    ----------
    rows
        The row of the design that each is.
    covariates, offset
        Shape (rows, k) and (rows,): see `Adjustment`.
    """

    contrasts: Contrasts
    rows: Ints
    terms: Terms
    covariates: Floats
    offset: Floats

    @classmethod
    def of(cls, analysis: Analysis) -> "ComparedRows":
        """The rows at the analysis's variants, which share one mode of inheritance."""
        inheritance, _ = next(by_inheritance(analysis.cohort, np.arange(len(analysis.cohort.variants))))
        contrasts = analysis.contrasts(inheritance, several_variants=True)
        contrasts.design.require_comparison()
        terms, adjustment = contrasts.design.terms, contrasts.pooled[0].adjustment
        if adjustment is None:
            size = len(terms.rows)
            return cls(contrasts, terms.rows, terms.compacted(), np.empty((size, 0)), np.zeros(size))
        terms = terms.among(~np.isnan(adjustment.columns[terms.rows, 0]))
        rows = terms.rows
        return cls(contrasts, rows, terms.compacted(), adjustment.columns[rows], adjustment.offset[rows])

    @property
    def design(self) -> Design:
        """The design that the rows come from."""
        return self.contrasts.design

    @property
    def overfit(self) -> float:
        """See `Adjustment`."""
        return self.contrasts.pooled[0].overfit

    @cached_property
    def unrelated(self) -> Bools:
        """Which rows are cases and controls, as against probands and their pseudo-controls."""
        return self.design.is_unrelated[self.rows]

    def among(self, where: Bools) -> tuple["ComparedRows", Ints]:
        """Some of the rows, and the old position of each."""
        if where.all():
            return self, self.terms.rows
        terms = self.terms.among(where)
        kept = terms.rows
        fewer = ComparedRows(
            self.contrasts, self.rows[kept], terms.compacted(), self.covariates[kept], self.offset[kept]
        )
        return fewer, kept


@dataclass(frozen=True, eq=False)
class Markers:
    """A region's distinct, informative markers.

    Attributes
    ----------
    values
        Shape (rows, markers), float32, with no missing value.
    marker, sign
        For each variant: its column of `values` (-1 if it carries no information), and -1 where it counts
        the other allele. Exactly collinear variants share a column.
    call_rate
        For each variant.
    gaps
        What was filled in. None if no call was missing.
    """

    comparison: ComparedRows
    values: Floats
    marker: Ints
    sign: Ints
    call_rate: Floats
    gaps: Gaps | None

    @classmethod
    def of(cls, comparison: ComparedRows, tested: Bools, failed: Bools, seed: int = 0) -> "Markers":
        """Read the variants that are `tested`, or that only one side of the comparison has.

        One that `failed` in a source keeps only trios' calls.
        """
        design, coding = comparison.design, comparison.contrasts.pooled[0].coding
        blocks, informative = [], tested.copy()
        for lanes in split(np.arange(len(tested)), LANES):
            values = design.coded(design.tile(lanes).values, coding)[comparison.rows]
            informative[lanes] &= evaluate(comparison.terms, values).information > NO_INFORMATION
            informative[lanes] |= _one_sided(values, comparison.terms.is_case)
            blocks.append(np.ascontiguousarray(values.T))
        by_variant = np.concatenate(blocks)
        marker, sign, first = _distinct(by_variant, informative)
        distinct = as_floats(by_variant[first])
        missing = np.isnan(distinct)
        call_rate = np.r_[1 - missing.mean(axis=1), np.nan][marker]
        gaps = None
        if missing.any() or failed.any():
            comparison, kept = comparison.among(~missing.all(axis=0))
            distinct = distinct.take(kept, axis=1)
            distinct[np.ix_(failed[first], comparison.unrelated)] = np.nan
            gaps = fill(distinct, comparison.terms, seed)
        return cls(comparison, np.ascontiguousarray(distinct.T), marker, sign, call_rate, gaps)


def _one_sided(values: Array, is_case: Bools) -> Bools:
    """Which variants vary, but are called in cases alone or in no case. LD can still show one as a cause."""
    called = values > ABSENT_BELOW
    one_sided = called[is_case].any(axis=0) != called[~is_case].any(axis=0)
    if one_sided.any():
        one_sided &= values.max(axis=0, where=called, initial=0) > values.min(axis=0, where=called, initial=2)
    return one_sided


def _distinct(by_variant: Array, informative: Bools) -> tuple[Ints, Ints, Ints]:
    """Each variant's group of exactly collinear ones, its sign within it, and each group's first variant."""
    marker, sign, first = np.full(len(by_variant), -1), np.ones(len(by_variant), int), list[int]()
    seen: dict[bytes, tuple[int, int]] = {}
    for variant in np.flatnonzero(informative).tolist():
        values = by_variant[variant]
        if (key := values.tobytes()) not in seen:
            seen[np.where(values > ABSENT_BELOW, 2 - values, values).tobytes()] = len(first), -1
            seen[key] = len(first), 1
            first.append(variant)
        marker[variant], sign[variant] = seen[key]
    return marker, sign, np.array(first, int)
