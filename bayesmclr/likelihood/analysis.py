"""The question that is asked of a cohort. Every verb gets its designs and its adjustment from here."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Ints
from bayesmclr.chromosomes import Inheritance, by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.tables.covariates import Covariates
from bayesmclr.io.tables.grid import TableSource
from bayesmclr.likelihood.contrasts import Contrasts
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.score import ScoreTest
from bayesmclr.likelihood.settings import CHOICES, TABLES, AnalysisSettings
from bayesmclr.likelihood.sources.survey import survey
from bayesmclr.likelihood.sources.trust import Trust
from bayesmclr.pedigree import person_index
from bayesmclr.results import counted
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

type Names = str | Sequence[str] | None

OPTIONS = ("covar", "covar_name", "categorical", "ancestry", *CHOICES)
"""The keywords of a verb that it hands to `Analysis.of`."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """A cohort with the settings of one question.

    Attributes
    ----------
    conditioning
        The cohort at the conditioning variants alone.
    remarks
        How the settings were read, in sentences that name no person.
    reconstructs
        False for a model that cannot use reconstructed parents, even if the settings ask for them.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=50, cases=0, controls=0, variants=5).cohort
    >>> scan = bm.screen(cohort, condition="snp1")
    >>> Analysis.of(cohort, inherited=scan.settings).settings.condition
    ('snp1',)
    """

    cohort: Cohort
    settings: AnalysisSettings
    conditioning: Cohort
    remarks: tuple[str, ...] = ()
    reconstructs: bool = True
    _built: dict[tuple[Inheritance, bool], Contrasts] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        strata: Strata | None = None,
        *,
        inherited: AnalysisSettings | None = None,
        covar: TableSource | None = None,
        covar_name: Names = None,
        categorical: Names = None,
        condition: Names = None,
        ancestry: "Eigenmap | None" = None,
        **choices: Any,
    ) -> "Analysis":
        """Settle a verb's options, which are those of `screen`.

        An option that is None takes its `inherited` value, or else its default. One that contradicts an
        inherited value is refused.
        """
        choices["condition"] = None if condition is None else _names(condition)
        given = {name: value for name, value in choices.items() if value is not None}
        settings, remarks = replace(inherited or AnalysisSettings(), **given), list[str]()
        if settings.trios_only:
            if inherited and strata is not None:
                remarks.append("The screen used trios alone, and so does this.")
            strata = Strata.from_trios(cohort)
        if strata is not None:
            settings = settings.with_strata(strata)
        chosen = _names(covar_name) or settings.covar_name, _names(categorical) or settings.categorical
        if covar is not None or chosen != (settings.covar_name, settings.categorical):
            covariates = Covariates.read(cohort, covar, *chosen)
            settings = _with_covariates(settings, cohort, covariates, *chosen)
            remarks += covariates.notes
        if settings.residual_axes and settings.axes is None:
            settings = settings.with_table("axes", _leading_axes(ancestry, settings.residual_axes))
        if inherited:
            _require_same_question(settings, inherited)
        conditioning = cohort.variant_positions(settings.condition)
        return cls(cohort, settings, at_variants(cohort, conditioning), tuple(remarks))

    def learned(self, threads: int | None = None) -> "Analysis":
        """The analysis with its sources' errors, which it learns from the genome unless it inherited them."""
        if self.settings.source_errors is not None or not self.settings.batch_check:
            return self
        errors = survey(self.contrasts(), threads) if self.cohort.autosomal.any() else ()
        other = replace(self, settings=replace(self.settings, source_errors=tuple(map(asdict, errors))))
        other._built.update(
            {key: replace(built, settings=other.settings) for key, built in self._built.items()}
        )
        other._require_sound_conditioning()
        return other

    def _require_sound_conditioning(self) -> None:
        """Adjusting for a variant passes its errors on to its neighbours, where they echo each other."""
        if not self.settings.condition:
            return
        nothing = at_variants(self.cohort, np.arange(0))
        plain = replace(self, settings=replace(self.settings, condition=()), conditioning=nothing)
        names = self.cohort.variants["variant_id"]
        conditioning = np.flatnonzero(names.isin(self.settings.condition))
        for inheritance, found in by_inheritance(self.cohort, conditioning):
            contrasts = plain.contrasts(inheritance)
            for variant, suspect in zip(found, contrasts.score(found)[0].trust.suspect, strict=True):
                if suspect >= 0:
                    raise InputError(
                        f"{names.iloc[variant]} shows an artefact in "
                        f"{contrasts.layouts[0].sources[suspect].name}. Conditioning on it would make false "
                        "hits of its neighbours. Condition on a variant in LD with it, or leave out that "
                        "source's people."
                    )

    def at(self, cohort: Cohort) -> "Analysis":
        """The same question of other variants of the same people. Covariates are not fitted again."""
        other = replace(self, cohort=cohort)
        other._built.update({key: built.at(cohort) for key, built in self._built.items()})
        return other

    def at_each(self, cohorts: Sequence[Cohort]) -> list["Analysis"]:
        """`at` each of several regions, which then share their designs too."""
        for cohort in cohorts:
            for inheritance, _ in by_inheritance(cohort, np.arange(len(cohort.variants))):
                self.contrasts(inheritance).fitted()
                self.contrasts(inheritance, several_variants=True).fitted()
        return [self.at(cohort) for cohort in cohorts]

    def within(self, strata: Strata) -> "Analysis":
        """The same question in other strata."""
        return replace(self, settings=self.settings.with_strata(strata))

    @cached_property
    def covariates(self) -> pd.DataFrame | None:
        """A float row for each of the cohort's people, with NaN for no value; None if there is no column."""
        samples = self.cohort.samples
        tables = [table for table in (self.settings.covariates, self.settings.axes) if table is not None]
        parts = [samples[[]]]
        for table in tables:
            values = table.drop(columns=["FID", "IID"]).set_axis(person_index(table))
            parts.append(values.reindex(person_index(samples)).set_axis(samples.index))
        matrix = pd.concat(parts, axis=1)
        return matrix if matrix.shape[1] else None

    @cached_property
    def lacks_covariate(self) -> Bools:
        """Which of the cohort's people lack a covariate."""
        if self.covariates is None:
            return np.zeros(len(self.cohort.samples), bool)
        return self.covariates.isna().any(axis=1).to_numpy()

    @cached_property
    def _given_strata(self) -> Strata:
        if self.settings.strata is not None:
            return Strata(self.settings.strata)
        if (self.cohort.roles["role"] == "control").any():
            raise InputError(
                "This cohort has controls, so it needs strata: pass match(cohort, eigenmap(cohort))."
            )
        return Strata.from_trios(self.cohort)

    @cached_property
    def _unmatchable(self) -> Bools:
        """The rows of the given strata that lack a covariate, and are not alone already."""
        table = self._given_strata.table
        if self.covariates is None:
            return np.zeros(len(table), bool)
        return (
            self.lacks_covariate[self.cohort.positions(table)]
            & table["stratum"].duplicated(keep=False).to_numpy()
        )

    @cached_property
    def strata(self) -> Strata:
        """Who is compared. Without a covariate, a proband stands alone and anyone else is left out."""
        table, lacking = self._given_strata.table, self._unmatchable
        if self.covariates is None or not lacking.any():
            return self._given_strata
        alone = -1 - np.arange(len(table))
        table = table.assign(stratum=np.where(lacking, alone, pd.factorize(table["stratum"])[0]))
        if "x_stratum" in table:
            table["x_stratum"] = table["x_stratum"].mask(self.lacks_covariate[self.cohort.positions(table)])
        strata = Strata(table[~lacking | (table["role"] == "proband")])
        if not strata.effective_sample_size:
            raise InputError(
                f"{lacking.sum():,} of the {len(table):,} people in strata lack a covariate (most often "
                f"{self.covariates.isna().sum().idxmax()!r}), which leaves nobody to compare. Fill it in or "
                "remove it."
            )
        return strata

    @property
    def notes(self) -> list[str]:
        """`remarks`, and who was lost from the strata."""
        if not (lacking := int(self._unmatchable.sum())):
            return [*self.remarks]
        return [*self.remarks, f"{counted(lacking, 'person', 'people')} lacked a covariate and met no match."]

    def contrasts(
        self, inheritance: Inheritance = "autosomal", *, several_variants: bool = False
    ) -> Contrasts:
        """The likelihoods on one kind of chromosome.

        A model of `several_variants` at once leaves out what would need phase: all pseudo-controls but the
        complement, and reconstructed parents.
        """
        settings = self.settings
        key = inheritance, several_variants or bool(settings.condition)
        if key not in self._built:
            design = Design.of(
                self.cohort,
                self.strata,
                inheritance,
                pseudo_controls=settings.pseudo_controls,
                several_variants=key[1],
                reconstruct_parents=settings.reconstruct_parents
                and self.reconstructs
                and not several_variants,
            )
            self._built[key] = Contrasts(design, settings, self.covariates, self.conditioning)
        return self._built[key]

    def screened(self, inheritance: Inheritance) -> Contrasts:
        """The `contrasts` that give a variant's z. The classical TDT takes trios as independent."""
        contrasts = self.contrasts(inheritance)
        if not self.settings.trios_only or self.settings.reconstruct_parents:
            return contrasts
        terms = replace(contrasts.design.terms, cluster=np.zeros_like(contrasts.design.terms.cluster))
        design = replace(contrasts.design, terms=terms, family_terms=terms, mender=None)
        return Contrasts(design, self.settings, self.covariates, self.conditioning)

    def trusted(self, variants: Ints, *, together: bool = False) -> Iterator["Trusted"]:
        """Split `variants` by the likelihood to fit them on: everyone's, or the transmissions' alone.

        Variants that are fitted `together` need one likelihood, so they all follow any one that must leave.
        """
        for inheritance, found in by_inheritance(self.cohort, variants):
            trust = self.contrasts(inheritance).score(found)[0].trust
            contrasts, alone = self.contrasts(inheritance, several_variants=together), trust.from_family
            if together:
                alone = np.full(len(found), alone.any())
            if not alone.all():
                yield Trusted(contrasts.pooled[0], found[~alone], trust.take(~alone))
            if alone.any():
                yield Trusted(
                    contrasts.family[0], found[alone], Trust.complete(int(alone.sum()), cleared=True)
                )


class Trusted(NamedTuple):
    """Some variants, the likelihood that they are fitted on, and the correction that it needs."""

    test: ScoreTest
    variants: Ints
    trust: Trust


def at_variants(cohort: Cohort, variants: Ints) -> Cohort:
    """The same people at some of the variants."""
    table = cohort.variants.iloc[variants].reset_index(drop=True)
    genotypes = cohort.genotypes.take_variants(variants)
    return replace(
        cohort, variants=table, genotypes=genotypes, excluded_variants=cohort.excluded_variants[:0]
    )


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)


def _with_covariates(
    settings: AnalysisSettings,
    cohort: Cohort,
    covariates: Covariates,
    covar_name: tuple[str, ...],
    categorical: tuple[str, ...],
) -> AnalysisSettings:
    named = replace(
        settings, covar_name=covar_name, categorical=categorical, covariate_names=covariates.names
    )
    if not covariates.matrix.shape[1] and "covariates" not in settings.fingerprints:
        return named
    return named.with_table(
        "covariates", pd.concat([cohort.samples[["FID", "IID"]], covariates.matrix], axis=1)
    )


def _leading_axes(ancestry: "Eigenmap | None", count: int) -> pd.DataFrame:
    if ancestry is None or count < 0:
        raise InputError(
            f"residual_axes is {count}; it must be positive, and needs the eigenmap as ancestry=."
        )
    axes = [name for name in ancestry.table if name.startswith("EV")][:count]
    return ancestry.table[["FID", "IID", *axes]]


def _require_same_question(settings: AnalysisSettings, inherited: AnalysisSettings) -> None:
    if differences := settings.differences(inherited):
        raise InputError(
            f"These options conflict with the result that was passed in: {'; '.join(differences)}. "
            "Leave them out, and they are inherited. To ask another question, screen again with them."
        )
    for name in sorted(settings.lost_tables):
        raise InputError(
            f"The result that was passed in used {name} that were not saved with it. "
            f"Give them again, as {TABLES[name]}=, or screen again."
        )
