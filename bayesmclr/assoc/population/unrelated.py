"""The unrelated people whom the population-based methods compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from bayesmclr.analysed import Analysed, allele_counts, covariate_values, has_status, phenotype, with_sex
from bayesmclr.arrays import Floats, Ints
from bayesmclr.chromosomes import Inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.pedigree import person_index
from bayesmclr.results import counted

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

MANY_COVARIATES = 0.02
"""More columns than this for each person bias a logistic regression enough to correct it."""


@dataclass(frozen=True, eq=False)
class Sample(Analysed):
    """People with a phenotype, no two from one family, in order of ID.

    Attributes
    ----------
    axes
        Their coordinates on the eigenmap, if the method uses one.
    stratum
        Numbers from 0: their clusters on that map, or their given strata.
    given_columns
        How many of the covariates are the user's. A method can add its own.
    """

    axes: Floats
    stratum: Ints
    given_columns: int

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        *,
        covariates: pd.DataFrame | None = None,
        condition: Sequence[str] = (),
        ancestry: "Eigenmap | None" = None,
        strata: pd.DataFrame | None = None,
    ) -> "Sample":
        """Choose the cases, the controls and one proband a family, or else the unrelated with a trait.

        People who lack a covariate, a call at a variant of `condition`, or a place in `ancestry` are left
        out. `strata`, a `Strata.table`, is taken as it is.
        """
        samples, binary = cohort.samples, has_status(cohort)
        chosen = with_roles(cohort).roles["matchable"].to_numpy().copy()
        stratum, axes = np.zeros(len(samples), np.int64), np.empty((len(samples), 0))
        conditioning = cohort.variant_positions(condition) if condition else np.empty(0, int)
        columns, gaps = covariate_values(cohort, with_sex(cohort, covariates, conditioning))
        if condition:
            counts = allele_counts(cohort, conditioning, np.arange(len(samples)), filled=False)
            gaps["a call at a conditioning variant"] = np.isnan(counts).any(axis=1)
            columns = np.hstack([columns, counts])
        if ancestry is not None:
            row = person_index(ancestry.table).get_indexer(person_index(samples))
            gaps["a place on the eigenmap"] = row < 0
            axes, stratum = ancestry.coordinates[row], pd.factorize(ancestry.table["cluster"])[0][row]
        if strata is not None:
            row = person_index(strata).get_indexer(person_index(samples))
            chosen |= (row >= 0) & (strata["role"] != "proband").to_numpy()[row]
            gaps["a stratum"] = row < 0
            stratum = pd.factorize(strata["stratum"])[0][row]

        outcome = phenotype(cohort)
        notes = []
        if relatives := int((~np.isnan(outcome) & ~chosen).sum()):
            notes.append(
                f"This method assumes unrelated people, so {counted(relatives, 'relative')} sat out."
            )
        everyone = cls(
            cohort,
            np.arange(len(samples)),
            outcome,
            binary,
            columns,
            "autosomal",
            tuple(notes),
            axes,
            stratum,
            given_columns=columns.shape[1],
        )
        order = person_index(samples).argsort()
        sample = everyone.take(order[chosen[order]]).without(gaps)
        if not sample.varies:
            found = "no variation in the trait"
            if binary:
                cases = int(sample.outcome.sum())
                found = f"{counted(cases, 'case')} and {counted(len(sample) - cases, 'control')}"
            advice = "Check the phenotype" + (", or test trios with method tdt." if binary else ".")
            problem = f"There is nobody to compare: {len(sample):,} unrelated people have {found}."
            raise InputError(" ".join([problem, *sample.notes, advice]))
        return sample

    @property
    def has_many_covariates(self) -> bool:
        """Whether the user gave more than `MANY_COVARIATES` columns a person."""
        return self.given_columns > MANY_COVARIATES * len(self)

    def carriers(self, inheritance: Inheritance) -> Self:
        """See `Analysed.carriers`. On X, sex also splits every stratum."""
        carriers = super().carriers(inheritance)
        if inheritance == "X":
            return replace(carriers, stratum=2 * carriers.stratum + (carriers.ploidy == 1))
        return carriers


def with_roles(cohort: Cohort) -> Cohort:
    """A cohort in which the people to be tested have roles: with a trait, they count as controls."""
    if has_status(cohort):
        return cohort
    return replace(cohort, samples=cohort.samples.assign(status=cohort.samples["trait"] * 0))


def map_for(cohort: Cohort, ancestry: "Eigenmap | None", seed: int, threads: int | None) -> "Eigenmap":
    """`ancestry`, or else the default eigenmap."""
    from bayesmclr.ancestry import eigenmap

    return eigenmap(with_roles(cohort), seed=seed, threads=threads) if ancestry is None else ancestry


def require_mapped(ancestry: "Eigenmap") -> "Eigenmap":
    """Refuse a map that says nothing of ancestry, with which a method would adjust for nothing."""
    if not ancestry.mapped:
        raise InputError(
            f"This method adjusts for ancestry, which is unknown. {' '.join(ancestry.notes)} "
            "Give an eigenmap, or choose method armitage for an unadjusted test."
        )
    return ancestry
