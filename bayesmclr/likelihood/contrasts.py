"""The comparisons that one design allows, and the trust that each variant's score deserves."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood.adjustment import Adjustment, adjusted_columns
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.likelihood.settings import CODINGS, AnalysisSettings
from bayesmclr.likelihood.sources.echo import Echo
from bayesmclr.likelihood.sources.errors import SourceError
from bayesmclr.likelihood.sources.layout import Layout
from bayesmclr.likelihood.sources.measuring import Measurements, cell_sums
from bayesmclr.likelihood.sources.trust import Judge, Trust
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split


@dataclass(frozen=True, eq=False)
class Scored:
    """One coding of some variants: the scores of everyone and of transmissions alone, and the verdicts.

    `judge` is None where nobody is compared across sources.
    """

    frequency: Floats
    pooled: Scores
    family: Scores
    judge: Judge | None
    trust: Trust

    @property
    def z(self) -> Floats:
        """The score statistic, allowing for the sources' offsets."""
        pooled = (self.pooled.score - self.trust.bias) / np.sqrt(self.pooled.variance * self.trust.temper)
        return np.where(self.trust.from_family, self.family.z, pooled)


@dataclass(frozen=True, eq=False)
class Contrasts:
    """An analysis on one design. Its lists have an entry for each of the genotype model's `CODINGS`."""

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
    def layouts(self) -> list[Layout]:
        """The sources of the `pooled` tests."""
        first = Layout.of(self.pooled[0])
        return [replace(first, test=test) for test in self.pooled]

    def columns(self, terms: Terms) -> pd.DataFrame:
        """What `terms` are adjusted for: see `adjusted_columns`."""
        return adjusted_columns(self.design, terms, self.covariates, self.conditioning)

    def _tests(self, name: str, terms: Terms) -> list[ScoreTest]:
        if name not in self._fits:
            balanced = self.covariates is not None and name == "pooled"
            given = self.columns(terms).to_numpy(float)
            self._fits[name] = Adjustment.fit(self.design, terms, given, balance_trios=balanced)
        codings = CODINGS[self.settings.genotype_model]
        return [ScoreTest(self.design, terms, self._fits[name], coding) for coding in codings]

    def fitted(self) -> "Contrasts":
        """Fit the covariates now, so that threads and workers do not each repeat it."""
        _ = self.layouts, self.family
        return self

    def at(self, cohort: Cohort) -> "Contrasts":
        """The same comparisons at other variants of the same people. The two share their covariates' fits."""
        return replace(self, design=replace(self.design, cohort=cohort))

    @np.errstate(invalid="ignore", divide="ignore")
    def measure(self, variants: Ints) -> Measurements:
        """The score and the checks of the first coding."""
        layout, tiles = self.layouts[0], map(self.design.tile, split(variants, LANES))
        scores, sums = zip(
            *((layout.test.sums(tile), cell_sums(layout, tile)) for tile in tiles), strict=True
        )
        return Measurements.of(layout, np.concatenate(sums, axis=2), Scores.of([*scores]))

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def score(self, variants: Ints) -> list[Scored]:
        """Score and judge `variants`, in one pass over their genotypes."""
        frequencies = []
        scores: dict[ScoreTest, list[Floats]] = {test: [] for test in (*self.pooled, *self.family)}
        sums: dict[Layout, list[Floats]] = {layout: [] for layout in self.layouts if layout.matters}
        for lanes in split(variants, LANES):
            tile = self.design.tile(lanes)
            frequencies.append(self.design.frequency(tile.values))
            for test, parts in scores.items():
                parts.append(test.sums(tile))
            for layout, parts in sums.items():
                parts.append(cell_sums(layout, tile))

        found: list[Scored] = []
        # Each parent who has two copies of the chromosome brings a quarter of a genotype's variance.
        family_size = len(self.design.family_terms) / (4 if self.design.inheritance == "X" else 2)
        # The small offsets were learned for the coding that beta is the effect of.
        errors = [SourceError(**fields) for fields in self.settings.source_errors or ()]
        for layout, transmissions in zip(self.layouts, self.family, strict=True):
            pooled, family = Scores.of(scores[layout.test]), Scores.of(scores[transmissions])
            judge, trust = None, Trust.complete(len(variants), cleared=True)
            if layout.matters:
                measured = Measurements.of(layout, np.concatenate(sums[layout], axis=2), pooled)
                listen = partial(self._echo, layout, variants)
                judge = Judge(layout.sources, [] if found else errors, measured, pooled, listen)
                trust = judge.trust(family, family_size) if self.settings.batch_check else judge.blind_trust()
            found.append(Scored(np.concatenate(frequencies), pooled, family, judge, trust))
        return found

    def _echo(self, layout: Layout, variants: Ints, hits: Ints) -> Echo:
        in_order, place = self.along_genome
        return Echo.of(layout, in_order, place[variants[hits]])

    @cached_property
    def along_genome(self) -> tuple[Ints, Ints]:
        """This design's variants by position, and each of the cohort's variants' place among them."""
        table = self.design.cohort.variants
        ours = dict(by_inheritance(self.design.cohort, np.arange(len(table))))[self.design.inheritance]
        position = pd.factorize(table["chromosome"])[0] * 2**40 + table["base_pair_location"].to_numpy()
        in_order, place = ours[np.argsort(position[ours], kind="stable")], np.zeros(len(table), np.int64)
        place[in_order] = np.arange(len(in_order))
        return in_order, place
