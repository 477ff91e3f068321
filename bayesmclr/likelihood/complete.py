"""The people who are compared, with a complete matrix of their values at a region's markers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import ABSENT_BELOW, LANES, as_floats
from bayesmclr.likelihood.adjustment import Adjustment
from bayesmclr.likelihood.design import CONTROL, Design, Tile
from bayesmclr.likelihood.filling import fill
from bayesmclr.likelihood.kernel import evaluate
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.likelihood.sources import BATCH_LIMIT
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split
from bayesmclr.strata import Strata

MOST_MARKERS = 12_000
MOST_VALUES = 400_000_000


def most_markers(people: int) -> int:
    """The largest region for this many people: a few float32 copies of its genotypes are held at once."""
    return min(MOST_MARKERS, MOST_VALUES // people)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Sets of people and pseudo-controls, over rows that are in the order of the sets.

    Attributes
    ----------
    rows
        The row of `design` that each is.
    covariates, offset
        Shape (rows, k) and (rows,): see `Adjustment`.
    """

    design: Design
    rows: Ints
    terms: Terms
    covariates: Floats
    offset: Floats
    _table: pd.DataFrame | None

    @classmethod
    def of(cls, cohort: Cohort, strata: Strata, covariates: pd.DataFrame | None = None) -> "Comparison":
        """The comparison at `cohort`'s variants, which share one mode of inheritance."""
        inheritance, _ = next(by_inheritance(cohort, np.arange(len(cohort.variants))))
        design = Design.of(cohort, strata, inheritance, several_variants=True)
        if not len(design.terms):
            raise InputError(
                "There is nobody to compare: no affected person has both parents genotyped, or a control "
                "in the same stratum. Check the pedigree columns and the affection status."
            )
        rows, adjustment = design.terms.rows, Adjustment.fit(design, covariates)
        terms = replace(design.terms, rows=np.arange(len(rows)))
        if adjustment is None:
            return cls(design, rows, terms, np.empty((len(rows), 0)), np.zeros(len(rows)), covariates)
        everyone = cls(design, rows, terms, adjustment.columns[rows], adjustment.offset[rows], covariates)
        return everyone.among(~np.isnan(everyone.covariates[:, 0]))[0]

    def among(self, where: Bools) -> tuple["Comparison", Ints]:
        """The comparison of some rows, and the old position of each of its rows."""
        if where.all():
            return self, self.terms.rows
        sets = self.terms.member_of[where]
        terms = Terms.gather(np.flatnonzero(where), sets, self.terms.is_case[where], self.terms.cluster[sets])
        kept = terms.rows
        return replace(
            self,
            rows=self.rows[kept],
            terms=replace(terms, rows=np.arange(len(kept))),
            covariates=self.covariates[kept],
            offset=self.offset[kept],
        ), kept

    @cached_property
    def unrelated(self) -> Bools:
        """Which rows are cases and controls, as against probands and their pseudo-controls."""
        return self.design.kind[self.rows] <= CONTROL

    @cached_property
    def _batch_test(self) -> ScoreTest:
        design = self.design
        adjustment = Adjustment.fit(design, self._table, (), design.batch_terms)
        return ScoreTest(design, design.batch_terms, adjustment, inflation=design.batch_inflation)

    def batch_z(self, tile: Tile) -> Floats:
        """The screen's check of untransmitted alleles against matched controls; NaN where there is none."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return Scores.of([self._batch_test.sums(tile)]).z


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
    frequency, call_rate, failed
        For each variant. `failed` is the batch check's verdict.
    """

    comparison: Comparison
    values: Floats
    marker: Ints
    sign: Ints
    frequency: Floats
    call_rate: Floats
    failed: Bools

    @classmethod
    def of(cls, comparison: Comparison, *, batch_check: bool = True, seed: int = 0) -> "Markers":
        """Read every variant. One that fails the batch check keeps its calls in trios only."""
        design, count = comparison.design, len(comparison.design.cohort.variants)
        blocks, facts = [], []
        for lanes in split(np.arange(count), LANES):
            tile = design.tile(lanes)
            values = tile.values[comparison.rows]
            failed = batch_check & (np.abs(comparison.batch_z(tile)) > BATCH_LIMIT)
            informative = evaluate(comparison.terms, values).information > 1e-5
            facts.append((design.frequency(tile.values), failed, informative))
            blocks.append(np.ascontiguousarray(values.T))
        frequency, failed, informative = map(np.concatenate, zip(*facts, strict=True))
        by_variant = np.concatenate(blocks)
        marker, sign, first = _distinct(by_variant, informative)
        distinct = as_floats(by_variant[first])
        missing = np.isnan(distinct)
        call_rate = np.r_[1 - missing.mean(axis=1), np.nan][marker]
        if missing.any() or failed.any():
            comparison, kept = comparison.among(~missing.all(axis=0))
            distinct = distinct.take(kept, axis=1)
            distinct[np.ix_(failed[first], comparison.unrelated)] = np.nan
            fill(distinct, comparison.terms, seed)
        return cls(comparison, np.ascontiguousarray(distinct.T), marker, sign, frequency, call_rate, failed)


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
