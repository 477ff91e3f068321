"""The conditional score test at every variant: all the data, transmissions alone, and the batch check."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.assoc.adjustment import Adjustment
from bayesmclr.assoc.saddlepoint import NORMAL_UP_TO, normal_log_p, two_sided_log_p
from bayesmclr.parallel import split
from bayesmclr.strata.design import Coding, Design, Tile, as_floats
from bayesmclr.strata.likelihood import as_weights, evaluate
from bayesmclr.strata.terms import Terms
from bayesmclr.strata.tiles import LANES

type Comparison = Literal["all", "family", "batch"]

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
    """A one-parameter test on a design.

    Attributes
    ----------
    coding
        ``heterozygous`` tests the departure from the multiplicative model, orthogonally to that model.
    conditioned
        Whether `adjustment` holds variants, which differ within a family as covariates do not.
    """

    design: Design
    adjustment: Adjustment | None
    coding: Coding = "multiplicative"
    conditioned: bool = False

    def terms(self, comparison: Comparison) -> Terms:
        """The sets of a comparison."""
        design = self.design
        return {"all": design.terms, "family": design.family_terms, "batch": design.batch_terms}[comparison]

    def scores(self, variants: Ints) -> tuple[Floats, dict[Comparison, Scores]]:
        """The effect allele's frequency, and each comparison's scores."""
        frequencies, excesses = [], []
        sums: dict[Comparison, list[Floats]] = {"all": [], "family": [], "batch": []}
        for lanes in split(variants, LANES):
            tile = self.design.tile(lanes)
            frequencies.append(self.design.frequency(tile.values))
            excesses.append(tile.mendel_excess)
            residuals: dict[Coding, Floats] = {}
            for comparison, found in sums.items():
                values, offsets = self.arrays(tile, comparison, residuals)
                at = evaluate(self.terms(comparison), values, self._weights(offsets, values))
                found.append(np.stack([at.score, at.information, at.variance]))
        scores = {}
        for comparison, found in sums.items():
            score, information, variance = np.hstack(found)
            variance *= self.design.batch_inflation if comparison == "batch" else 1
            known = np.where(np.minimum(information, variance) > NO_INFORMATION, 1, np.nan)
            scores[comparison] = Scores(score, information * known, variance * known, np.hstack(excesses))
        return np.concatenate(frequencies), scores

    def log_p(
        self, variants: Ints, comparison: Comparison, scores: Scores, where: Bools | bool = True
    ) -> Floats:
        """The natural log of the two-sided p-value. It is the saddlepoint one in the tails, at `where`."""
        evidence = scores.evidence
        z = evidence / np.sqrt(scores.information)
        log_p = normal_log_p(z)
        for lanes in split(np.flatnonzero(where & (z > NORMAL_UP_TO)), LANES):
            values, offsets = self.arrays(self.design.tile(variants[lanes]), comparison, {})
            log_p[lanes] = two_sided_log_p(self.terms(comparison), values, offsets, evidence[lanes])
        return log_p

    def arrays(
        self, tile: Tile, comparison: Comparison, residuals: dict[Coding, Floats]
    ) -> tuple[Array, Floats | None]:
        """The values to test and their log weights. `residuals` keeps work that comparisons share."""
        adjustment = self.adjustment if comparison != "family" or self.conditioned else None
        offsets = tile.offsets
        if comparison == "batch":  # Nobody in it is a case, so covariates give no one more weight.
            offsets = None
        elif adjustment:
            offsets = self._predictor if offsets is None else offsets + self._predictor

        def adjusted(coding: Coding) -> Array:
            if not adjustment:
                return self.design.coded(tile.values, coding)
            if coding not in residuals:
                residuals[coding] = adjustment.residuals(self.design.coded(tile.values, coding))
            return residuals[coding]

        if self.coding != "heterozygous":
            return adjusted(self.coding), offsets
        additive, dominance = as_floats(adjusted("multiplicative")), as_floats(adjusted("heterozygous"))
        weights = self._weights(offsets, additive)
        first, second, both = (
            evaluate(self.terms(comparison), values, weights).information
            for values in (additive, dominance, additive + dominance)
        )
        slope = (both - first - second) / (2 * np.maximum(first, NO_INFORMATION))
        return dominance - additive * slope.astype(np.float32), offsets

    @cached_property
    def _predictor(self) -> Floats:
        assert self.adjustment
        return self.adjustment.predictor.astype(np.float32)[:, None]

    @cached_property
    def _fixed_weights(self) -> Floats:
        return as_weights(np.repeat(self._predictor, LANES, axis=1))

    def _weights(self, offsets: Floats | None, values: Array) -> Floats | None:
        if offsets is None:
            return None
        if self.adjustment and offsets is self._predictor:
            return self._fixed_weights[:, : values.shape[1]]
        return as_weights(offsets.copy())
