"""Everything that a model is built from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.adjustment import Adjustment
from bayesmclr.assoc.scan import Scan
from bayesmclr.bayes.settings import Settings
from bayesmclr.cohort import Cohort
from bayesmclr.files import PathLike
from bayesmclr.parallel import map_blocks, split
from bayesmclr.strata import Strata
from bayesmclr.strata.design import Design, by_inheritance

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

LANES = 32


@dataclass(frozen=True, eq=False)
class Problem:
    """The data and the options of one fit; see `posterior` for the options.

    Attributes
    ----------
    variants
        Positions in the cohort, in the order of the result.
    covariates
        See `covariate_matrix`.
    notes
        Builders add what a reader should know, in sentences that name no person.
    """

    cohort: Cohort
    strata: Strata
    scan: Scan | None
    variants: Ints
    covariates: pd.DataFrame | None
    settings: Settings
    borrowing: str
    inflation: float | None
    effect_groups: PathLike | pd.DataFrame | None
    heterogeneity_by: PathLike | pd.DataFrame
    ancestry: "Eigenmap | None"
    seed: int
    threads: int | None
    notes: list[str] = field(default_factory=list)

    @property
    def variant_ids(self) -> list[str]:
        """The coordinate ``variant``."""
        return self.cohort.variants["variant_id"].iloc[self.variants].tolist()

    def note(self, sentence: str) -> None:
        """Add a note, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def each_block(self, work: Callable[[Design, Adjustment | None, Ints], Floats]) -> Floats:
        """Run `work` on blocks of variants of one inheritance, and join its rows in the order of `variants`."""
        jobs = []
        for inheritance, variants in by_inheritance(self.cohort, self.variants):
            design = Design.of(self.cohort, self.strata, inheritance)
            adjustment = Adjustment.fit(design, self.covariates)
            jobs += [(design, adjustment, block) for block in split(variants, LANES)]
            if design.terms.clusters:
                self.note(
                    "Some affected people are related, so each likelihood is tempered by the ratio of its "
                    "model variance to its variance between families."
                )
        found = map_blocks(lambda job: work(*job), jobs, threads=self.threads, label="Likelihoods")
        done = pd.Index(np.concatenate([block for *_, block in jobs]))
        return np.concatenate(list(found))[done.get_indexer(self.variants)]
