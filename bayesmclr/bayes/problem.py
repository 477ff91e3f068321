"""Everything that a model is built from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Ints
from bayesmclr.assoc.scan import Scan
from bayesmclr.bayes.registry import MODELS, Model
from bayesmclr.bayes.settings import Settings
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.likelihood.analysis import Analysis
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

    def likelihoods(self) -> list[tuple[ScoreTest, Ints]]:
        """The variants, split by the likelihood that each is fitted on."""
        if self.model.models_artefacts:
            kinds = by_inheritance(self.cohort, self.variants)
            found = [(self.analysis.contrasts(kind).pooled[0], variants) for kind, variants in kinds]
        else:
            found = list(self.analysis.trusted(self.variants, together=self.model.together))
        for test, _ in found:
            test.design.require_comparison()
            if test.terms is not test.design.terms:
                self.note("Where the batch check failed, the fit used transmissions alone.")
            if test.terms.clusters:
                self.note(
                    "Some affected people are related, so each likelihood is tempered by the ratio of its "
                    "model variance to its variance between families."
                )
        return found

    def each_block(self, work: Callable[[ScoreTest, Ints], Array]) -> Array:
        """Run `work` on blocks of the `likelihoods`, and join its rows in the order of `variants`."""
        jobs = [(test, block) for test, variants in self.likelihoods() for block in split(variants, LANES)]
        found = spread(lambda k: work(*jobs[k]), range(len(jobs)), threads=self.threads, label="Likelihoods")
        done = pd.Index(np.concatenate([block for _, block in jobs]))
        return np.concatenate(list(found))[done.get_indexer(self.variants)]
