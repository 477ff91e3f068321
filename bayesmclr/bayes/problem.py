"""Everything that a model is built from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Ints
from bayesmclr.assoc.scan import Scan
from bayesmclr.bayes.settings import Settings
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.likelihood.adjustment import Adjustment
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.kernel import evaluate
from bayesmclr.likelihood.sources import BATCH_LIMIT
from bayesmclr.runtime.cluster import spread
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import split
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap
    from bayesmclr.kinship import Kinship

type Job = tuple[Design, Adjustment | None, Ints]

LANES = 32


@dataclass(frozen=True, eq=False)
class Problem:
    """The data and the options of one fit; see `posterior` for the options.

    Attributes
    ----------
    variants, conditioning
        Positions in the cohort: those to fit, in the order of the result, and those to adjust for.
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
    grm: "Kinship | PathLike | None"
    seed: int
    threads: int | None
    conditioning: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    notes: list[str] = field(default_factory=list)

    @property
    def variant_ids(self) -> list[str]:
        """The coordinate ``variant``."""
        return self.cohort.variants["variant_id"].iloc[self.variants].tolist()

    def note(self, sentence: str) -> None:
        """Add a note, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def designs(self, *, guarded: bool = False, several_variants: bool = False) -> list[Job]:
        """Each design with its covariates' fit and its variants.

        `guarded` is for models with no artefact term: a variant that fails the batch check gets a design of
        transmissions alone, unless `borrowing` is ``pooled``. With `several_variants`, all then get it.
        """
        jobs: list[Job] = []
        for inheritance, variants in by_inheritance(self.cohort, self.variants):
            paired = several_variants or len(self.conditioning) > 0
            design = Design.of(self.cohort, self.strata, inheritance, several_variants=paired)
            if not len(design.terms):
                raise InputError(
                    f"There is nobody to compare at {self.cohort.variants['variant_id'].iloc[variants[0]]} "
                    f"({inheritance}). Check the strata, the pedigree and people's sex, or name others."
                )
            if design.terms.clusters:
                self.note(
                    "Some affected people are related, so each likelihood is tempered by the ratio of its "
                    "model variance to its variance between families."
                )
            failed = np.zeros(len(variants), bool)
            if guarded and self.borrowing == "checked":
                failed = np.concatenate(
                    [_fails_batch_check(design, block) for block in split(variants, LANES)]
                )
                failed |= several_variants and failed.any()
            if not failed.all():
                jobs.append(
                    (design, Adjustment.fit(design, self.covariates, self.conditioning), variants[~failed])
                )
            if failed.any():
                family = replace(design, terms=design.family_terms)
                jobs.append((family, Adjustment.fit(family, None, self.conditioning), variants[failed]))
                self.note("Where the batch check failed, the fit used transmissions alone.")
        return jobs

    def each_block(
        self, work: Callable[[Design, Adjustment | None, Ints], Array], *, guarded: bool = False
    ) -> Array:
        """Run `work` on blocks of the `designs`, and join its rows in the order of `variants`."""
        jobs = [
            (design, adjustment, block)
            for design, adjustment, variants in self.designs(guarded=guarded)
            for block in split(variants, LANES)
        ]
        found = spread(lambda k: work(*jobs[k]), range(len(jobs)), threads=self.threads, label="Likelihoods")
        done = pd.Index(np.concatenate([block for *_, block in jobs]))
        return np.concatenate(list(found))[done.get_indexer(self.variants)]


def _fails_batch_check(design: Design, variants: Ints) -> Bools:
    check = evaluate(design.batch_terms, design.tile(variants).values)
    return check.score**2 > BATCH_LIMIT**2 * design.batch_inflation * check.variance
