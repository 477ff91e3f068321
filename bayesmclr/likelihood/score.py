"""The conditional score test on tiles of variants."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.genotypes.rows import LANES, as_floats
from bayesmclr.likelihood.adjustment import Adjustment
from bayesmclr.likelihood.design import Coding, Design, Tile
from bayesmclr.likelihood.inbreeding import Inbreeding
from bayesmclr.likelihood.kernel import Evaluation, as_weights, evaluate
from bayesmclr.likelihood.saddlepoint import two_sided_log_p
from bayesmclr.likelihood.spread import Factors, Spread
from bayesmclr.likelihood.terms import Terms
from bayesmclr.numerics.tails import beyond_normal, normal_log_p
from bayesmclr.runtime.parallel import split

NO_INFORMATION = COLLINEAR = 1e-5
PER_HOMOZYGOTE = {"multiplicative": 0, "dominant": 1, "recessive": 1, "heterozygous": 2}
"""How far each coding's sum moves when two heterozygotes become one homozygote of each kind."""


@dataclass(frozen=True, eq=False)
class Scores:
    """One comparison at many variants.

    Attributes
    ----------
    score, variance
        With no effect, the score has mean zero and this variance. NaN where nothing can be learned.
    slope
        How fast the score's mean grows with the log relative risk, which ``score / slope`` estimates.
    information
        What the conditional likelihood takes both the variance and the slope to be.
    clustered
        The same variance, with Huber-White's in place of the model's for related sets.
    mendel_excess
        See `tiles.add_pseudo_controls`.
    """

    score: Floats
    information: Floats
    variance: Floats
    slope: Floats
    clustered: Floats
    mendel_excess: Floats

    @classmethod
    def of(cls, tiles: list[Floats]) -> "Scores":
        """Join the `ScoreTest.sums` of several tiles."""
        sums = np.hstack(tiles)
        known = np.where(sums[1:3].min(axis=0) > NO_INFORMATION, 1, np.nan)
        information, variance, slope, clustered = sums[1:5] * known
        return cls(sums[0], information, variance, slope, clustered, sums[5:])

    @property
    def z(self) -> Floats:
        """The signed score statistic."""
        return self.score / np.sqrt(self.variance)

    @property
    def stretch(self) -> Floats:
        """With `temper`: the log-likelihood l(stretch * beta) / temper has the true slope and variance."""
        return np.nan_to_num(self.slope / self.information, nan=1.0)

    @property
    def temper(self) -> Floats:
        """See `stretch`. Related sets are not in it: a fit allows for them at its own maximum."""
        return np.nan_to_num(self.variance / self.clustered, nan=1.0)

    @property
    def explained_by_errors(self) -> Bools:
        """Where dropping Mendel errors has moved the score away from zero by a quarter of its deviation.

        Miscalls leave child less mid-parent unbiased, but only some of them show as errors. Dropping
        just those makes a rare allele look under-transmitted, by about their sum.
        """
        return -np.sign(self.score) * self.mendel_excess[0] > 0.25 * np.sqrt(self.variance)

    @property
    def evidence(self) -> Floats:
        """The size of score that a p-value may rest on, in the model's units."""
        excess, extra_variance = self.mendel_excess * self.explained_by_errors
        size = np.maximum(np.abs(self.score) - np.abs(excess), 0)
        # Few families can give a robust variance that is far too small.
        variance = np.maximum(self.variance, self.information * self.temper)
        return size * np.sqrt(self.information / (variance + extra_variance))


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """A one-parameter test on some of a design's sets.

    Attributes
    ----------
    coding
        ``heterozygous`` tests the departure from the multiplicative model, orthogonally to that model.
    """

    design: Design
    terms: Terms
    adjustment: Adjustment | None
    coding: Coding = "multiplicative"

    @property
    def overfit(self) -> float:
        """See `Adjustment`."""
        return self.adjustment.overfit if self.adjustment else 1.0

    def values(self, tile: Tile) -> Floats:
        """A tile in this test's coding, with NaN for absent rows."""
        return as_floats(self.design.coded(tile.values, self.coding))

    def sums(self, tile: Tile) -> Floats:
        """The fields of `Scores` in one tile, stacked: join tiles with `Scores.of`."""
        weights = self._weights(self._offsets(tile), tile.values.shape[1])
        if self.coding == "heterozygous":
            at = self._dominance(tile, weights)[0]
        else:
            at = evaluate(self.terms, self._adjusted(tile, self.coding), weights)
        unequal = self._spread.factors(tile.values) if tile.values.dtype.kind == "f" else Factors()
        # Huber-White's variance of the related sets is right at any spread.
        variance = at.variance + (unequal.variance - 1) * at.by_cluster[0, 1]
        variance += (PER_HOMOZYGOTE[self.coding] * unequal.false_homozygotes) ** 2
        variance *= self.overfit
        slope = at.information * unequal.slope * self.overfit
        return np.vstack([at.score, at.information, variance, slope, at.variance, tile.mendel_excess])

    def scores(self, variants: Ints) -> Scores:
        """The scores at any number of `variants`."""
        return Scores.of([self.sums(self.design.tile(lanes)) for lanes in split(variants, LANES)])

    def log_p(self, variants: Ints, scores: Scores, where: Bools | bool = True) -> Floats:
        """The natural log of the two-sided p-value. It is the saddlepoint one in the tails, at `where`."""
        evidence = scores.evidence
        z = evidence / np.sqrt(scores.information)
        log_p = normal_log_p(z)
        for lanes in split(np.flatnonzero(where & beyond_normal(z, scores.information)), LANES):
            values, offsets = self.arrays(self.design.tile(variants[lanes]))
            log_p[lanes] = two_sided_log_p(self.terms, values, offsets, evidence[lanes])
        return log_p

    def arrays(self, tile: Tile) -> tuple[Array, Floats | None]:
        """The values to test, less what covariates explain, and their log weights under the null."""
        values, offsets = self._adjusted(tile, self.coding), self._offsets(tile)
        if self.coding == "heterozygous":
            slope = self._dominance(tile, self._weights(offsets, values.shape[1]))[1].astype(np.float32)
            values = as_floats(values) - self._adjusted(tile, "multiplicative") * slope
        return values, offsets

    def genotype_offsets(self, tile: Tile, codings: list[Coding]) -> Floats | None:
        """The log weights that rows have by their genotype alone, in a model of these `codings`."""
        if codings == ["multiplicative"] or self._inbreeding is None:
            return tile.offsets
        offsets = self._inbreeding.offsets(tile.values)
        return offsets if tile.offsets is None else offsets + tile.offsets

    @cached_property
    def _inbreeding(self) -> Inbreeding | None:
        return Inbreeding.of(self.design, self.terms, self._predictor)

    @cached_property
    def _spread(self) -> Spread:
        return Spread.of(self.design, self.terms, self._predictor)

    @property
    def _predictor(self) -> Floats:
        """Each row's log weight by its covariates: NaN if it lacks one."""
        if not self.adjustment:
            return np.zeros(len(self.design.kind))
        return np.where(np.isnan(self.adjustment.columns[:, 0]), np.nan, self.adjustment.predictor)

    def _offsets(self, tile: Tile) -> Floats | None:
        offsets = self.genotype_offsets(tile, [self.coding])
        if not self.adjustment:
            return offsets
        fitted = self.adjustment.predictor.astype(np.float32)[:, None]
        return fitted if offsets is None else offsets + fitted

    def _dominance(self, tile: Tile, weights: Floats | None) -> tuple[Evaluation, Floats]:
        """The likelihood along heterozygosity less its regression on the count, and that slope."""
        count, heterozygous = self._adjusted(tile, "multiplicative"), self._adjusted(tile, "heterozygous")
        # Two missing calls would overflow a byte.
        summed = count + (heterozygous * (heterozygous > 0) if count.dtype == np.int8 else heterozygous)
        first, second, both = (
            evaluate(self.terms, values, weights) for values in (count, heterozygous, summed)
        )
        covariance = (both.by_cluster[:, 1] - first.by_cluster[:, 1] - second.by_cluster[:, 1]) / 2
        slope = covariance.sum(axis=0) / np.maximum(first.information, NO_INFORMATION)
        score = second.by_cluster[:, 0] - slope * first.by_cluster[:, 0]
        information = second.by_cluster[:, 1] - slope * (2 * covariance - slope * first.by_cluster[:, 1])
        # Where the two are collinear, a difference of sums leaves rounding error in place of zero.
        information *= information.sum(axis=0) > COLLINEAR * second.information
        return Evaluation(np.stack([score, information], axis=1), second.log_likelihood), slope

    def _adjusted(self, tile: Tile, coding: Coding) -> Array:
        values = self.design.coded(tile.values, coding)
        return self.adjustment.residuals(values) if self.adjustment else values

    def _weights(self, offsets: Floats | None, lanes: int) -> Floats | None:
        if offsets is None:
            return None
        if offsets.shape[1] < lanes:  # The covariates' one column serves every variant.
            return self._fixed_weights[:, :lanes]
        return as_weights(offsets.copy())

    @cached_property
    def _fixed_weights(self) -> Floats:
        assert self.adjustment
        return as_weights(np.repeat(self.adjustment.predictor.astype(np.float32)[:, None], LANES, axis=1))
