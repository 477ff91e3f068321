"""Who takes part in an analysis that allows for kinship: everyone with a phenotype, relatives included."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmclr.analysed import Analysed, allele_counts, covariate_values, phenotype
from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship.moments import centred_counts
from bayesmclr.kinship.result import Kinship
from bayesmclr.numerics.regression import orthonormal_design
from bayesmclr.pedigree import KIN_OF_THE_UNUSED
from bayesmclr.runtime.files import PathLike

FEWEST_SPARE = 10
"""The fewest people, beyond one for each covariate."""


def kin_of_the_unused(cohort: Cohort) -> Bools:
    """The unaffected relatives of cases who were left out. Their risk alleles make them no controls."""
    unaffected = cohort.samples["status"] == 0
    return (unaffected & cohort.roles["reason"].isin(KIN_OF_THE_UNUSED)).to_numpy()


@dataclass(frozen=True, eq=False)
class Subjects(Analysed):
    """Everyone with a phenotype, in the cohort's order.

    Attributes
    ----------
    kinship, kinship_rows
        The kinship that was given, if any, and these people's rows in it.
    """

    kinship: Kinship | None
    kinship_rows: Ints

    @classmethod
    def of(
        cls, cohort: Cohort, covariates: pd.DataFrame | None = None, grm: Kinship | PathLike | None = None
    ) -> "Subjects":
        """Keep those who have a phenotype, all `covariates` (a row for each person) and a row in `grm`."""
        samples = cohort.samples
        values = phenotype(cohort)
        if not np.isfinite(values).any():
            raise InputError(
                f"None of the {len(samples):,} people has a status or a trait. Give one with --pheno."
            )
        columns, gaps = covariate_values(cohort, covariates)
        given, positions = None if grm is None else Kinship.load(grm), np.arange(len(samples))
        places = positions if given is None else given.positions(samples)
        everyone = cls(cohort, positions, values, False, columns, "autosomal", (), given, places)
        gaps |= {
            "kinship": places < 0,
            "the affected relative who brought them in": kin_of_the_unused(cohort),
        }
        subjects = everyone.take(np.isfinite(values)).without(gaps)
        if obstacle := subjects.obstacle():
            raise InputError(obstacle)
        return replace(subjects, binary=bool(np.isin(subjects.outcome, (0, 1)).all()))

    def obstacle(self) -> str:
        """Why no model can be fitted to these people, and the remedy. It is empty if one can."""
        if len(self) < (fewest := self.covariates.shape[1] + FEWEST_SPARE):
            remedy = "Fill in what they lack." if self.notes else "Give more people a phenotype."
            problem = f"Only {len(self):,} of the {len(self.cohort.samples):,} people can be analysed"
            return " ".join([f"{problem}, and {fewest} are needed.", *self.notes, remedy])
        if not self.varies:
            return (
                f"All {len(self):,} people with a phenotype have the same one, so there is nothing to "
                "compare. Add controls, or mark the parents of trios as unaffected."
            )
        centred = self.outcome - self.outcome.mean()
        if (centred - self.design @ (centred @ self.design)).var() < 1e-8 * centred.var():
            return "The covariates predict the phenotype exactly. Remove the one that repeats it."
        return ""

    @cached_property
    def members(self) -> Cohort:
        """A cohort of only these people."""
        others = ~np.isin(np.arange(len(self.cohort.samples)), self.people)
        return self.cohort.exclude_samples(others, "not analysed")

    @cached_property
    def design(self) -> Floats:
        """An orthonormal basis of the intercept, which is its first column, and the covariates."""
        return orthonormal_design(self.covariates)

    def centred_counts(self, variants: Ints) -> tuple[Floats, Floats]:
        """Allele counts less their mean, as float32 of shape (variants, people); and allele frequencies.

        A missing call counts as the mean, which on X is that of the person's sex.
        """
        if self.inheritance == "autosomal":
            return centred_counts(self.members.genotypes, variants)
        counts = allele_counts(self.cohort, variants, self.people, filled=True).T
        centred = counts - counts.mean(axis=1, keepdims=True)
        return np.ascontiguousarray(centred, np.float32), self.frequency(self.tile(variants))

    def with_kinship(self, kinship: Kinship) -> "Subjects":
        """The same people, with a kinship whose rows are theirs."""
        return replace(self, kinship=kinship, kinship_rows=np.arange(len(self)))

    def in_words(self) -> str:
        """How many people, or how many affected and unaffected."""
        if not self.binary:
            return f"{len(self):,} with a trait"
        return f"{self.outcome.sum():,.0f} affected, {(1 - self.outcome).sum():,.0f} unaffected"
