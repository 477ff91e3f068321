"""The conditional score test on tiles of variants."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.assoc.adjustment import Adjustment
from bayesmclr.assoc.saddlepoint import NORMAL_UP_TO, normal_log_p, two_sided_log_p
from bayesmclr.parallel import split
from bayesmclr.strata.design import Coding, Design, Tile, as_floats
from bayesmclr.strata.likelihood import as_weights, evaluate
from bayesmclr.strata.terms import Terms
from bayesmclr.strata.tiles import LANES

NO_INFORMATION = 1e-5


@dataclass(frozen=True, eq=False)
class Scores:
    """One comparison at many variants.

    Attributes
    ----------
    information, variance
        The score's variance by the model, and allowing for related sets. NaN where nothing can be learned.
    mendel_excess
        See `tiles.add_pseudo_controls`.
    """

    score: Floats
    information: Floats
    variance: Floats
    mendel_excess: Floats

    @classmethod
    def of(cls, tiles: list[Floats]) -> "Scores":
        """Join the `ScoreTest.sums` of several tiles."""
        sums = np.hstack(tiles)
        known = np.where(sums[1:3].min(axis=0) > NO_INFORMATION, 1, np.nan)
        return cls(sums[0], sums[1] * known, sums[2] * known, sums[3:])

    @property
    def z(self) -> Floats:
        """The signed score statistic."""
        return self.score / np.sqrt(self.variance)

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
        return size * np.sqrt(
            self.information / (np.maximum(self.variance, self.information) + extra_variance)
        )


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """A one-parameter test on some of a design's sets.

    Attributes
    ----------
    coding
        ``heterozygous`` tests the departure from the multiplicative model, orthogonally to that model.
    inflation
        A known factor on the score's variance.
    """

    design: Design
    terms: Terms
    adjustment: Adjustment | None
    coding: Coding = "multiplicative"
    inflation: float = 1.0

    def sums(self, tile: Tile) -> Floats:
        """The fields of `Scores` in one tile, stacked: join tiles with `Scores.of`."""
        values, offsets = self.arrays(tile)
        at = evaluate(self.terms, values, self._weights(tile, offsets))
        return np.vstack([at.score, at.information, at.variance * self.inflation, tile.mendel_excess])

    def log_p(self, variants: Ints, scores: Scores, where: Bools | bool = True) -> Floats:
        """The natural log of the two-sided p-value. It is the saddlepoint one in the tails, at `where`."""
        evidence = scores.evidence
        z = evidence / np.sqrt(scores.information)
        log_p = normal_log_p(z)
        for lanes in split(np.flatnonzero(where & (z > NORMAL_UP_TO)), LANES):
            values, offsets = self.arrays(self.design.tile(variants[lanes]))
            log_p[lanes] = two_sided_log_p(self.terms, values, offsets, evidence[lanes])
        return log_p

    def arrays(self, tile: Tile) -> tuple[Array, Floats | None]:
        """The values to test, less what covariates explain, and their log weights under the null."""
        offsets = tile.offsets
        if self.adjustment:
            fitted = self.adjustment.predictor.astype(np.float32)[:, None]
            offsets = fitted if offsets is None else offsets + fitted
        if self.coding != "heterozygous":
            return self._adjusted(tile, self.coding), offsets
        additive = as_floats(self._adjusted(tile, "multiplicative"))
        dominance = as_floats(self._adjusted(tile, "heterozygous"))
        weights = self._weights(tile, offsets)
        first, second, both = (
            evaluate(self.terms, values, weights).information
            for values in (additive, dominance, additive + dominance)
        )
        slope = (both - first - second) / (2 * np.maximum(first, NO_INFORMATION))
        return dominance - additive * slope.astype(np.float32), offsets

    def _adjusted(self, tile: Tile, coding: Coding) -> Array:
        values = self.design.coded(tile.values, coding)
        return self.adjustment.residuals(values) if self.adjustment else values

    def _weights(self, tile: Tile, offsets: Floats | None) -> Floats | None:
        if offsets is None:
            return None
        return (
            self._fixed_weights[:, : tile.values.shape[1]]
            if tile.offsets is None
            else as_weights(offsets.copy())
        )

    @cached_property
    def _fixed_weights(self) -> Floats:
        assert self.adjustment
        return as_weights(np.repeat(self.adjustment.predictor.astype(np.float32)[:, None], LANES, axis=1))
