"""How far the controls are trusted at each variant.

Transmissions within a trio are immune to an artefact in controls who were typed apart. The alleles that
parents did not transmit should have the matched controls' frequency, so comparing the two checks them.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood.adjustment import Adjustment, adjusted_columns
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.likelihood.settings import CODINGS, AnalysisSettings
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split

BATCH_LIMIT = 3.29
"""The batch check fails beyond this |z|: one null variant in a thousand."""


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The three comparisons that one design allows. Each is a list with a test for each of the `CODINGS`."""

    design: Design
    settings: AnalysisSettings
    covariates: pd.DataFrame | None
    conditioning: Cohort
    _fits: dict[str, Adjustment | None] = field(default_factory=dict)

    @cached_property
    def pooled(self) -> list[ScoreTest]:
        """Affected people against everyone whom they are compared with."""
        return self._tests("pooled", self.design.terms)

    @cached_property
    def family(self) -> list[ScoreTest]:
        """Transmissions alone."""
        return self._tests("family", self.design.family_terms)

    @cached_property
    def batch(self) -> list[ScoreTest]:
        """Untransmitted alleles against matched controls."""
        return self._tests("batch", self.design.batch_terms, self.design.batch_inflation)

    def columns(self, terms: Terms) -> pd.DataFrame:
        """What `terms` are adjusted for: see `adjusted_columns`."""
        return adjusted_columns(self.design, terms, self.covariates, self.conditioning)

    def _tests(self, name: str, terms: Terms, inflation: float = 1.0) -> list[ScoreTest]:
        if name not in self._fits:
            balanced = self.covariates is not None and name == "pooled"
            given = self.columns(terms).to_numpy(float)
            self._fits[name] = Adjustment.fit(self.design, terms, given, balance_trios=balanced)
        codings = CODINGS[self.settings.genotype_model]
        return [ScoreTest(self.design, terms, self._fits[name], coding, inflation) for coding in codings]

    def fitted(self) -> "Contrasts":
        """Fit every comparison's covariates now, so that threads and workers do not each repeat it."""
        _ = self.pooled, self.family, self.batch
        return self

    def at(self, cohort: Cohort) -> "Contrasts":
        """The same comparisons at other variants of the same people. The two share their covariates' fits."""
        return replace(self, design=replace(self.design, cohort=cohort))

    def fails(self, batch: list[Scores]) -> Bools:
        """The batch check's verdict, from the scores of the `batch` tests."""
        return self.settings.batch_check & np.any([np.abs(part.z) > BATCH_LIMIT for part in batch], axis=0)

    def failures(self, variants: Ints) -> Bools:
        """Which of `variants` fail the batch check."""
        if not (self.settings.batch_check and len(self.design.batch_terms) and len(variants)):
            return np.zeros(len(variants), bool)
        with np.errstate(invalid="ignore", divide="ignore"):
            tiles = map(self.design.tile, split(variants, LANES))
            sums = [[test.sums(tile) for test in self.batch] for tile in tiles]
            return self.fails([Scores.of(list(parts)) for parts in zip(*sums, strict=True)])
