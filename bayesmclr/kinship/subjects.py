"""Who takes part in an analysis that allows for kinship: everyone with a phenotype, relatives included."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship.result import Kinship
from bayesmclr.numerics.regression import orthonormal_design
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike

FEWEST_SPARE = 10
"""The fewest people, beyond one for each covariate."""


@dataclass(frozen=True, eq=False)
class Subjects:
    """The people analysed, with their phenotype and covariates.

    Attributes
    ----------
    cohort
        Only these people.
    rows
        Their positions in the cohort that was given.
    phenotype
        The status if anyone has one, and otherwise the quantitative trait.
    design
        Shape (people, columns): an orthonormal basis of the intercept, which is first, and the covariates.
    kinship, kinship_rows
        The kinship that was given, if any, and these people's rows in it.
    """

    cohort: Cohort
    rows: Ints
    phenotype: Floats
    binary: bool
    design: Floats
    kinship: Kinship | None
    kinship_rows: Ints
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, cohort: Cohort, covariates: pd.DataFrame | None = None, grm: Kinship | PathLike | None = None
    ) -> "Subjects":
        """Keep those who have a phenotype, all `covariates` (a row for each person) and a row in `grm`."""
        samples = cohort.samples
        values = samples["status" if samples["status"].count() else "trait"].to_numpy()
        if not (kept := np.isfinite(values)).any():
            raise InputError(
                f"None of the {len(samples):,} people has a status or a trait. Give one with --pheno."
            )
        columns = np.empty((len(samples), 0)) if covariates is None else covariates.to_numpy(float)
        given = None if grm is None else Kinship.load(grm)
        places = np.arange(len(samples)) if given is None else given.positions(samples)
        notes = []
        for what, known in {"a covariate": np.isfinite(columns).all(axis=1), "kinship": places >= 0}.items():
            if lacking := int((kept & ~known).sum()):
                notes.append(f"Left out for lack of {what}: {counted(lacking, 'person', 'people')}.")
            kept &= known
        if (size := int(kept.sum())) < (fewest := columns.shape[1] + FEWEST_SPARE):
            raise InputError(
                f"Only {size:,} of the {len(samples):,} people can be analysed, and {fewest} are needed. "
                + (" ".join(notes) + " Fill in what they lack." if notes else "Give more people a phenotype.")
            )
        phenotype, design = values[kept], orthonormal_design(columns[kept])
        if np.ptp(phenotype) == 0:
            raise InputError(
                f"All {size:,} people with a phenotype have the same one, so there is nothing to compare. "
                "Add controls, or mark the parents of trios as unaffected."
            )
        centred = phenotype - phenotype.mean()
        if (centred - design @ (centred @ design)).var() < 1e-8 * centred.var():
            raise InputError("The covariates predict the phenotype exactly. Remove the one that repeats it.")
        binary = bool(np.isin(phenotype, (0, 1)).all())
        members = cohort.exclude_samples(~kept, "not analysed")
        return cls(
            members, np.flatnonzero(kept), phenotype, binary, design, given, places[kept], tuple(notes)
        )

    def with_kinship(self, kinship: Kinship) -> "Subjects":
        """The same people, with a kinship whose rows are theirs."""
        return replace(self, kinship=kinship, kinship_rows=np.arange(len(self.rows)))

    def in_words(self) -> str:
        """How many people, or how many affected and unaffected."""
        if not self.binary:
            return f"{len(self.rows):,} with a trait"
        return f"{self.phenotype.sum():,.0f} affected, {(1 - self.phenotype).sum():,.0f} unaffected"
