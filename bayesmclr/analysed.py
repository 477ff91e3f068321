"""Who is analysed by the methods that have no strata, and how many copies of a chromosome each has.

One coding holds everywhere. On X a man counts 0 or 1 and a woman 0, 1 or 2, people of unknown sex are left
out, and sex is a covariate. Y (in men) and MT count 0 or 1. A heterozygous call on a single copy is missing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import FEMALE, MALE, Inheritance, by_inheritance, ploidy
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.rows import DIPLOID, HAPLOID, LANES, allele_frequency, as_floats, read_rows
from bayesmclr.results import counted

_MALE_COLUMN = "male (for X and Y)"


@dataclass(frozen=True, eq=False)
class Analysed:
    """Some of a cohort's people. Every array, here and in a subclass, has one row for each of them.

    Attributes
    ----------
    people
        Their positions in `cohort`.
    outcome
        Affection status if `binary`, and otherwise the trait.
    covariates
        Without an intercept.
    inheritance
        The kind of chromosome that they are to be tested on.
    """

    cohort: Cohort
    people: Ints
    outcome: Floats
    binary: bool
    covariates: Floats
    inheritance: Inheritance
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.people)

    def take(self, rows: Ints | Bools) -> Self:
        """Some of the people."""
        arrays = [name for name in self.__dataclass_fields__ if isinstance(getattr(self, name), np.ndarray)]
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def without(self, gaps: Mapping[str, Bools]) -> Self:
        """Leave out, with a note, those who lack something. `gaps` marks them among the whole cohort."""
        kept, notes = np.ones(len(self), bool), list(self.notes)
        for what, lacking in gaps.items():
            if count := int((kept & lacking[self.people]).sum()):
                notes.append(f"{counted(count, 'person', 'people')} lacked {what} and sat out.")
            kept &= ~lacking[self.people]
        return replace(self.take(kept), notes=tuple(notes))

    def adjusted_for(self, columns: Array) -> Self:
        """The same people with more covariates."""
        return replace(self, covariates=np.column_stack([self.covariates, columns]))

    def carriers(self, inheritance: Inheritance) -> Self:
        """Those who are known to have such a chromosome. On X, sex becomes a covariate."""
        everyone = replace(self, inheritance=inheritance)
        carriers = everyone.take(everyone.ploidy > 0)
        return carriers.adjusted_for(carriers.ploidy == 1) if inheritance == "X" else carriers

    @property
    def varies(self) -> bool:
        """Whether there is more than one value of the outcome."""
        return len(self) > 1 and bool(np.ptp(self.outcome))

    @property
    def names(self) -> pd.DataFrame:
        """``FID`` and ``IID``."""
        return self.cohort.samples[["FID", "IID"]].iloc[self.people].reset_index(drop=True)

    @cached_property
    def ploidy(self) -> Ints:
        """Each person's number of alleles."""
        return ploidy(self.inheritance, self.cohort.samples["sex"].to_numpy()[self.people])

    @property
    def lanes(self) -> int:
        """How many variants a tile should hold, for its memory to stay bounded."""
        return int(np.clip(2**23 // len(self) // 32 * 32, 32, LANES))

    def tile(self, variants: Ints) -> Array:
        """Copies of the effect allele, of shape (people, variants): see `genotypes.rows`."""
        reading = np.where(self.ploidy == 1, HAPLOID, DIPLOID)
        return read_rows(self.cohort.genotypes, variants, self.people, reading)

    def frequency(self, tile: Array) -> Floats:
        """The effect allele's frequency at each variant of a tile."""
        return allele_frequency(tile, np.arange(len(self)), self.ploidy)


def has_status(cohort: Cohort) -> bool:
    """Whether the phenotype is affection status. A quantitative trait is used only if nobody has one."""
    return bool(cohort.samples["status"].notna().any() or cohort.samples["trait"].isna().all())


def phenotype(cohort: Cohort) -> Floats:
    """Everyone's status, or else their trait."""
    return cohort.samples["status" if has_status(cohort) else "trait"].to_numpy()


def covariate_values(cohort: Cohort, covariates: pd.DataFrame | None) -> tuple[Floats, dict[str, Bools]]:
    """The covariates as an array, and for `Analysed.without`, who lacks one."""
    table = pd.DataFrame(index=cohort.samples.index) if covariates is None else covariates
    unknown = ~np.isfinite(values := table.to_numpy(float))
    of_sex = table.columns == _MALE_COLUMN
    return values, {"a known sex": unknown[:, of_sex].any(axis=1), "a covariate": unknown.any(axis=1)}


def allele_counts(cohort: Cohort, variants: Ints, people: Ints, *, filled: bool) -> Floats:
    """Copies of the effect allele, of shape (people, variants), on any mixture of chromosomes.

    A woman has no copy on Y. A missing call is NaN, or if `filled`, the mean of those of the same ploidy.
    """
    counts = np.zeros((len(people), len(variants)))
    sex = cohort.samples["sex"].to_numpy()[people]
    for inheritance, found in by_inheritance(cohort, variants):
        columns = np.flatnonzero(np.isin(variants, found))
        for copies, reading in [(1, HAPLOID), (2, DIPLOID)]:
            rows = np.flatnonzero(ploidy(inheritance, sex) == copies)
            tile = as_floats(read_rows(cohort.genotypes, found, people[rows], np.full(len(rows), reading)))
            if filled:
                called = ~np.isnan(tile)
                means = np.nansum(tile, axis=0) / np.maximum(called.sum(axis=0), 1)
                tile = np.where(called, tile, means)
            counts[np.ix_(rows, columns)] = tile
    return counts


def with_sex(cohort: Cohort, covariates: pd.DataFrame | None, variants: Ints) -> pd.DataFrame | None:
    """`covariates` for a model that holds `variants`: if any is on X or Y, sex is added, NaN if unknown."""
    if not cohort.variants["chromosome"].iloc[variants].isin(["X", "Y"]).any():
        return covariates
    male = cohort.samples["sex"].map({MALE: 1.0, FEMALE: 0.0}).to_numpy()
    table = pd.DataFrame(index=cohort.samples.index) if covariates is None else covariates
    return table.assign(**{_MALE_COLUMN: male})


def with_conditioning(
    cohort: Cohort, covariates: pd.DataFrame | None, condition: Sequence[str]
) -> pd.DataFrame | None:
    """`covariates` and the allele counts of the variants named in `condition`, with missing calls filled."""
    if not len(condition):
        return covariates
    variants = cohort.variant_positions(condition)
    counts = allele_counts(cohort, variants, np.arange(len(cohort.samples)), filled=True)
    index = cohort.samples.index if covariates is None else covariates.index
    table = pd.concat([covariates, pd.DataFrame(counts, index, list(condition))], axis=1)
    return with_sex(cohort, table, variants)
