"""The unrelated people whom the population-based methods compare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import FEMALE, MALE, Inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import DIPLOID, HAPLOID, LANES, allele_frequency, read_rows
from bayesmclr.pedigree import person_index
from bayesmclr.results import counted

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


@dataclass(frozen=True, eq=False)
class Sample:
    """People with a phenotype, no two from one family. Every array has one row a person, in order of ID.

    Attributes
    ----------
    people
        Their positions in `cohort`.
    outcome
        Affection status if `binary`, and otherwise the trait.
    covariates
        Without an intercept.
    axes
        Their coordinates on the eigenmap, if the method uses one.
    stratum
        Numbers from 0: their clusters on that map, or their given strata.
    inheritance
        The kind of chromosome that they are to be tested on.
    """

    cohort: Cohort
    people: Ints
    outcome: Floats
    binary: bool
    covariates: Floats
    axes: Floats
    stratum: Ints
    inheritance: Inheritance = "autosomal"
    notes: tuple[str, ...] = ()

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
        columns = axes if covariates is None else covariates.to_numpy()
        gaps = {"a covariate": np.isnan(columns).any(axis=1)}
        if condition:
            dosages = cohort.genotypes.dosages(cohort.variant_positions(condition)).T
            gaps["a call at a conditioning variant"] = np.isnan(dosages).any(axis=1)
            columns = np.hstack([columns, dosages])
        if ancestry is not None:
            row = person_index(ancestry.table).get_indexer(person_index(samples))
            gaps["a place on the eigenmap"] = row < 0
            axes, stratum = ancestry.coordinates[row], pd.factorize(ancestry.table["cluster"])[0][row]
        if strata is not None:
            row = person_index(strata).get_indexer(person_index(samples))
            chosen |= (row >= 0) & (strata["role"] != "proband").to_numpy()[row]
            gaps["a stratum"] = row < 0
            stratum = pd.factorize(strata["stratum"])[0][row]

        outcome = samples["status" if binary else "trait"].to_numpy()
        notes = []
        if relatives := int((~np.isnan(outcome) & ~chosen).sum()):
            notes.append(
                f"This method assumes unrelated people, so {counted(relatives, 'relative')} sat out."
            )
        for what, lacking in gaps.items():
            if count := int((chosen & lacking).sum()):
                notes.append(f"{counted(count, 'person', 'people')} lacked {what} and sat out.")
            chosen &= ~lacking
        order = person_index(samples).argsort()
        people = order[chosen[order]]
        everyone = cls(cohort, np.arange(len(samples)), outcome, binary, columns, axes, stratum)
        sample = replace(everyone.take(people), notes=tuple(notes))
        if not sample.varies:
            found = "no variation in the trait"
            if binary:
                cases = int(sample.outcome.sum())
                found = f"{counted(cases, 'case')} and {counted(len(people) - cases, 'control')}"
            advice = "Check the phenotype" + (", or test trios with method tdt." if binary else ".")
            problem = f"There is nobody to compare: {len(people):,} unrelated people have {found}."
            raise InputError(" ".join([problem, *notes, advice]))
        return sample

    def __len__(self) -> int:
        return len(self.people)

    @property
    def varies(self) -> bool:
        """Whether there is more than one value of the outcome."""
        return len(self) > 1 and bool(np.ptp(self.outcome))

    @property
    def names(self) -> pd.DataFrame:
        """``FID`` and ``IID``."""
        return self.cohort.samples[["FID", "IID"]].iloc[self.people].reset_index(drop=True)

    def take(self, rows: Ints | Bools) -> "Sample":
        """Some of the people."""
        arrays = ("people", "outcome", "covariates", "axes", "stratum")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def adjusted_for(self, columns: Array) -> "Sample":
        """The same people with more covariates."""
        return replace(self, covariates=np.column_stack([self.covariates, columns]))

    def carriers(self, inheritance: Inheritance) -> "Sample":
        """Those who have such a chromosome. On X, sex is a covariate and splits every stratum."""
        sample, male = replace(self, inheritance=inheritance), self.sex == MALE
        if inheritance == "X":
            by_sex = replace(sample, stratum=2 * self.stratum + male).adjusted_for(male)
            return by_sex.take(male | (self.sex == FEMALE))
        return sample.take(male) if inheritance == "Y" else sample

    @property
    def sex(self) -> Ints:
        """Each person's sex."""
        return self.cohort.samples["sex"].to_numpy()[self.people]

    @cached_property
    def haploid(self) -> Bools:
        """Who has one copy of the chromosome."""
        return (
            self.sex == MALE
            if self.inheritance == "X"
            else np.full(len(self), self.inheritance != "autosomal")
        )

    @property
    def ploidy(self) -> Ints:
        """Each person's number of alleles."""
        return np.where(self.haploid, 1, 2)

    @property
    def lanes(self) -> int:
        """How many variants a tile should hold, for its memory to stay bounded."""
        return int(np.clip(2**23 // len(self) // 32 * 32, 32, LANES))

    def tile(self, variants: Ints) -> Array:
        """Copies of the effect allele, shape (people, variants): see `strata.design.Tile`."""
        reading = np.where(self.haploid, HAPLOID, DIPLOID)
        return read_rows(self.cohort.genotypes, variants, self.people, reading)

    def frequency(self, tile: Array) -> Floats:
        """The effect allele's frequency in each lane of a tile."""
        return allele_frequency(tile, np.arange(len(self)), self.ploidy)


def has_status(cohort: Cohort) -> bool:
    """Whether the phenotype is affection status. A quantitative trait is used only if nobody has one."""
    return bool(cohort.samples["status"].notna().any() or cohort.samples["trait"].isna().all())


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
