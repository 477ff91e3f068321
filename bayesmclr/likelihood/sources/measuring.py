"""The score and the checks at many variants, as one normal vector whose mean is linear in the offsets."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.genotypes.quality import imputation_quality
from bayesmclr.genotypes.rows import ABSENT_BELOW
from bayesmclr.likelihood.design import COMPLEMENT, CONTROL, Tile
from bayesmclr.likelihood.score import Scores
from bayesmclr.likelihood.sources.layout import Layout

_kernel = njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})
FEWEST_TO_SEE = 100
PRIOR_PEOPLE = 50
"""A cell's variance is drawn towards everyone's as if by this many more people."""


@dataclass(frozen=True, eq=False)
class Conditional:
    """What remains once the checks are known. The last axis of every array is the variant.

    Attributes
    ----------
    score, variance
        The score less the bias that the checks predict, and its variance.
    leverage
        Shape (sources, variants): how far a further unit offset would move that score.
    pull, precision
        The same shape. The checks estimate such an offset as pull / precision, with variance 1 / precision.
    log_density
        Of the checks.
    """

    score: Floats
    variance: Floats
    leverage: Floats
    pull: Floats
    precision: Floats
    log_density: Floats


@dataclass(frozen=True, eq=False)
class Measurements:
    """The statistics of `Pattern` at some variants. The last axis of every array is the variant.

    Attributes
    ----------
    statistics, covariance, loads
        The score and the checks; their covariance with no offset; and their means for a unit offset.
    doubt
        Shape (sources, variants): one less the imputation quality.
    spread
        The variance of a genotype within sets.
    spread_without
        Shape (sources, variants): the same among the people outside each source.
    has_controls
        Whether any control has the variant.
    """

    statistics: Floats
    covariance: Floats
    loads: Floats
    doubt: Floats
    spread: Floats
    spread_without: Floats
    enrichment: Floats
    has_controls: Bools

    @classmethod
    def of(cls, layout: Layout, sums: Floats, scores: Scores) -> "Measurements":
        """From the `cell_sums` and the score test at the same variants."""
        centred, calls, within = sums[:3]
        sizes = layout.cells["size"].to_numpy()[:, None]
        present = calls > sizes / 4
        count, width = calls.shape[1], layout.width + 1
        statistics, covariance = np.zeros((width, count)), np.zeros((width, width, count))
        loads, spread, enrichment = np.zeros((width, len(layout.sources), count)), *np.ones((2, count))
        relative = _relative_variances(layout, sums)
        outside, spread_without = ~layout.membership, np.ones((len(layout.sources), count))
        for variants in _alike(present):
            pattern = layout.pattern(present[:, variants[0]])
            called = relative[:, variants] * calls[:, variants] / sizes
            spread[variants] = within[:, variants].sum(axis=0) / np.maximum(pattern.freedom @ called, 1e-9)
            freedom = np.maximum((outside * pattern.freedom) @ called, 1e-9)
            spread_without[:, variants] = outside @ within[:, variants] / freedom
            statistics[1:, variants] = pattern.checks @ centred[:, variants]
            covariance[..., variants] = pattern.covariance @ (called * spread[variants])
            loads[..., variants], enrichment[variants] = pattern.loads[..., None], pattern.enrichment

        # The score's own variance is known better: it allows for relatives, and for covariates that overfit.
        variance = np.nan_to_num(scores.variance)
        ratio = np.sqrt(np.minimum(variance / np.maximum(covariance[0, 0], 1e-12), 1))
        covariance[0] *= ratio
        covariance[:, 0] *= ratio
        statistics[0], covariance[0, 0] = scores.score, variance
        has_controls = present[(layout.cells["kind"] == CONTROL).to_numpy()].any(axis=0)
        return cls(
            statistics,
            covariance,
            loads,
            doubt_of(layout, sums),
            spread,
            spread_without,
            enrichment,
            has_controls,
        )

    @classmethod
    def joined(cls, parts: list["Measurements"]) -> "Measurements":
        """The variants of several, end to end."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in fields))

    def take(self, variants: Ints | Bools) -> "Measurements":
        """Some of the variants."""
        return Measurements(*(array[..., variants] for array in vars(self).values()))

    def given_checks(self, offset_variances: Floats) -> Conditional:
        """Condition on the checks, if each source's offset is normal with these variances."""
        covariance = self.covariance.copy()
        for source in np.flatnonzero(offset_variances.any(axis=1)):
            load = self.loads[:, source]
            covariance += load[:, None] * load * offset_variances[source]
        values, loads = self.statistics.copy(), self.loads.copy()
        pull, precision = np.zeros((2, *loads.shape[1:]))
        log_density = np.zeros(values.shape[1])
        # Take the checks in turn, and remove from the other statistics what each one predicts of them.
        for check in range(len(values) - 1, 0, -1):
            known = covariance[check, check] > 1e-9
            variance = np.where(known, covariance[check, check], 1)
            pull += known * loads[check] * values[check] / variance
            precision += known * loads[check] ** 2 / variance
            log_density -= known * (values[check] ** 2 / variance + np.log(variance)) / 2
            slopes = known * covariance[:check, check] / variance
            values[:check] -= slopes * values[check]
            loads[:check] -= slopes[:, None] * loads[check]
            covariance[:check, :check] -= slopes[:, None] * covariance[check, :check]
        return Conditional(values[0], covariance[0, 0], loads[0], pull, precision, log_density)


def cell_sums(layout: Layout, tile: Tile) -> Floats:
    """Shape (sums, cells, lanes), from the values that the layout's test has in a tile.

    The sums are of each value less its set's mean, of the calls, and of those differences squared. For
    dosages, those of `dosage_sums` follow.
    """
    terms, tested, copies = layout.terms, layout.test.arrays(tile)[0], tile.values
    narrow = tested.dtype == np.int8 and terms.largest < 8192 and len(terms.rows) < 2**15
    summed = np.dtype(np.int16 if narrow else np.float32)
    sums = _centred_sums(
        np.ascontiguousarray(tested), terms.rows, terms.starts, layout.cell, len(layout.cells), summed
    )
    if not layout.test.design.cohort.genotypes.has_dosages:
        return sums
    return np.concatenate([sums, dosage_sums(layout, copies)])


def dosage_sums(layout: Layout, dosages: Floats) -> Floats:
    """Shape (4, cells, lanes): the arguments of `imputation_quality`."""
    return _dosage_sums(np.ascontiguousarray(dosages), layout.terms.rows, layout.cell, len(layout.cells))


def doubt_of(layout: Layout, sums: Floats) -> Floats:
    """One less each source's imputation quality, from `cell_sums` or `dosage_sums`."""
    if len(sums) < 4:
        return np.zeros((len(layout.sources), sums.shape[2]))
    people = layout.membership & (layout.cells["kind"] != COMPLEMENT).to_numpy()
    calls, total, squares, doubt = people @ sums[-4:]
    # An allele that the reference panel lacks is imputed in nobody, which is the worst quality of all.
    unseen = layout.holds_dosages[:, None] & (calls >= FEWEST_TO_SEE) & ((total == 0) | (total == 2 * calls))
    return np.where(unseen, 1, 1 - imputation_quality(calls, total, squares, doubt))


def _relative_variances(layout: Layout, sums: Floats) -> Floats:
    """Each cell's variance, where that of diploid people as a whole is 1. Imputation makes them differ."""
    half = layout.cells["ploidy"].to_numpy()[:, None] / 2
    if len(sums) < 4:
        return np.broadcast_to(half, sums.shape[1:])
    calls, total, squares, _ = sums[-4:]
    deviations = np.maximum(squares - total**2 / np.maximum(calls, 1), 0)
    overall = np.maximum(deviations.sum(axis=0) / np.maximum((calls * half).sum(axis=0), 1), 1e-9)
    return (deviations / overall + PRIOR_PEOPLE * half) / (calls + PRIOR_PEOPLE)


def _alike(present: Bools) -> list[Ints]:
    """Groups of variants that the same cells have."""
    if present.all():
        return [np.arange(present.shape[1])]
    kinds = np.unique(np.packbits(present, axis=0), axis=1, return_inverse=True)[1]
    return [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]


@_kernel
def _centred_sums(
    values: Array, rows: Ints, starts: Ints, cell: Ints, cells: int, summed: np.dtype
) -> Floats:
    """Totals have the type `summed`. A narrow one fits more lanes in a vector."""
    number, lanes = summed.type, values.shape[1]
    zero, floor = number(0), number(ABSENT_BELOW)
    sums, calls = np.zeros((3, cells, lanes), np.float32), np.zeros((cells, lanes), number)
    total, size, mean = np.zeros(lanes, number), np.zeros(lanes, number), np.empty(lanes, np.float32)
    for term in range(len(starts) - 1):
        for entry in range(starts[term], starts[term + 1]):
            row, called = values[rows[entry]], calls[cell[entry]]
            for lane in range(lanes):
                x = number(row[lane])
                total[lane] += x if x > floor else zero
                size[lane] += x > floor
                called[lane] += x > floor
        for lane in range(lanes):
            mean[lane] = np.float32(total[lane]) / max(np.float32(size[lane]), np.float32(1))
        for lane in range(lanes):
            total[lane] = size[lane] = zero
        for entry in range(starts[term], starts[term + 1]):
            row, centred, squares = values[rows[entry]], sums[0, cell[entry]], sums[2, cell[entry]]
            for lane in range(lanes):
                x = np.float32(row[lane])
                difference = x - mean[lane] if x > np.float32(ABSENT_BELOW) else np.float32(0)
                centred[lane] += difference
                squares[lane] += difference * difference
    sums[1] = calls
    return sums.astype(np.float64)


@_kernel
def _dosage_sums(dosages: Floats, rows: Ints, cell: Ints, cells: int) -> Floats:
    lanes, zero, one = dosages.shape[1], np.float32(0), np.float32(1)
    sums = np.zeros((4, cells, lanes), np.float32)
    for entry in range(len(rows)):
        row, own = rows[entry], cell[entry]
        for lane in range(lanes):
            called = dosages[row, lane] > ABSENT_BELOW
            x = dosages[row, lane] if called else zero
            fraction = x - np.floor(x)
            sums[0, own, lane] += one if called else zero
            sums[1, own, lane] += x
            sums[2, own, lane] += x * x
            sums[3, own, lane] += fraction * (one - fraction)
    return sums.astype(np.float64)
