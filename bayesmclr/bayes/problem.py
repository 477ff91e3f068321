"""Everything that a model is built from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Ints
from bayesmclr.assoc.scan import Scan
from bayesmclr.bayes.registry import MODELS, Model
from bayesmclr.bayes.settings import Settings
from bayesmclr.cohort import Cohort
from bayesmclr.likelihood.analysis import Analysis, Trusted
from bayesmclr.likelihood.score import ScoreTest
from bayesmclr.runtime.cluster import spread
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import split

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap
    from bayesmclr.kinship import Kinship

LANES = 32


@dataclass(frozen=True, eq=False)
class Problem:
    """The data and the options of one fit; see `posterior` for the options.

    Attributes
    ----------
    variants
        The positions in the cohort of those to fit, in the order of the result.
    settings
        The model's name, priors and sampler.
    notes
        Builders add what a reader should know, in sentences that name no person.
    """

    analysis: Analysis
    scan: Scan | None
    variants: Ints
    settings: Settings
    inflation: float | None = None
    effect_groups: PathLike | pd.DataFrame | None = None
    heterogeneity_by: PathLike | pd.DataFrame = "design"
    ancestry: "Eigenmap | None" = None
    grm: "Kinship | PathLike | None" = None
    seed: int = 0
    threads: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def cohort(self) -> Cohort:
        """The analysis's cohort."""
        return self.analysis.cohort

    @property
    def model(self) -> Model:
        """What the model can do."""
        return MODELS[self.settings.model]

    @property
    def variant_ids(self) -> list[str]:
        """The coordinate ``variant``."""
        return self.cohort.variants["variant_id"].iloc[self.variants].tolist()

    def note(self, sentence: str) -> None:
        """Add a note, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def likelihoods(self) -> list[Trusted]:
        """The variants, split by the likelihood that each is fitted on."""
        found = list(self.analysis.trusted(self.variants, together=self.model.together))
        for test, _, trust in found:
            self.describe(test)
            if test.terms is not test.design.terms:
                self.note("Where the controls could not be relied on, the fit used transmissions alone.")
            if trust.corrected.any():
                self.note("The likelihood allows for the sources' errors, as the screen does.")
        return found

    def describe(self, test: ScoreTest) -> None:
        """Refuse a likelihood that compares nobody, and note one that holds relatives."""
        test.design.require_comparison()
        if test.terms.clusters:
            self.note(
                "Some affected people are related, so each likelihood is tempered by the ratio of its "
                "model variance to its variance between families."
            )

    def each_block(self, work: Callable[[Trusted], Array]) -> Array:
        """Run `work` on blocks of the `likelihoods`, and join its rows in the order of `variants`."""
        jobs = [
            Trusted(test, variants[block], trust.take(block))
            for test, variants, trust in self.likelihoods()
            for block in split(np.arange(len(variants)), LANES)
        ]
        return self.gathered([partial(work, job) for job in jobs], [job.variants for job in jobs])

    def gathered(self, jobs: list[Callable[[], Array]], blocks: list[Ints]) -> Array:
        """Run `jobs`, which each give a row for the variants of a block, and put the rows in order."""
        found = spread(lambda k: jobs[k](), range(len(jobs)), threads=self.threads, label="Likelihoods")
        return np.concatenate(list(found))[pd.Index(np.concatenate(blocks)).get_indexer(self.variants)]
