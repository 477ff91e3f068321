"""The choices that make an analysis, as plain values that a result keeps and hands on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pandas as pd

from bayesmclr.errors import InputError, require_choice
from bayesmclr.likelihood.design import Coding
from bayesmclr.pedigree import person_index
from bayesmclr.runtime.fingerprints import describe, digest
from bayesmclr.strata import Strata

type GenotypeModel = Literal["multiplicative", "dominant", "recessive", "general"]
type PseudoControls = Literal["complement", "all"]

CODINGS: dict[GenotypeModel, list[Coding]] = {
    "multiplicative": ["multiplicative"],
    "dominant": ["dominant"],
    "recessive": ["recessive"],
    "general": ["multiplicative", "heterozygous"],
}
"""The columns that each genotype model tests. ``beta`` is the effect of the first."""

CHOICES = (
    "condition",
    "residual_axes",
    "genotype_model",
    "pseudo_controls",
    "batch_check",
    "reconstruct_parents",
)
TABLES = {"strata": "strata", "covariates": "covar", "axes": "ancestry"}
"""The tables of people that settings hold, and the argument that each comes from."""
UNRECORDED = ""
"""The fingerprint of a table that was used, where the result does not say what it held."""


@dataclass(frozen=True, eq=False, repr=False)
class AnalysisSettings:
    """What was compared, adjusted for and tested. See `screen` for the options.

    Attributes
    ----------
    trios_only
        Every proband stood alone, whatever strata there were.
    covariate_names
        The columns of the user's table that were adjusted for.
    source_errors
        The fields of each `SourceError` that was learned, or None before that.
    strata, covariates, axes
        Tables of people, or None. Results that are saved for sharing leave them out.
    fingerprints
        A hash of each of those tables that was used. It outlasts the table, and names nobody.
    """

    condition: tuple[str, ...] = ()
    residual_axes: int = 0
    genotype_model: GenotypeModel = "multiplicative"
    pseudo_controls: PseudoControls = "complement"
    batch_check: bool = True
    reconstruct_parents: bool = False
    trios_only: bool = False
    covar_name: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    covariate_names: tuple[str, ...] = ()
    source_errors: tuple[dict[str, Any], ...] | None = None
    strata: pd.DataFrame | None = None
    covariates: pd.DataFrame | None = None
    axes: pd.DataFrame | None = None
    fingerprints: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("genotype_model", self.genotype_model, CODINGS)
        require_choice("pseudo_controls", self.pseudo_controls, ("complement", "all"))
        if self.reconstruct_parents and (self.condition or self.genotype_model != "multiplicative"):
            raise InputError(
                "Parents are reconstructed one variant at a time, under the multiplicative model only."
            )

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> "AnalysisSettings":
        """The settings whose fields were stored as JSON, which turns tuples into lists."""
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return cls(**fields)

    def with_table(self, name: str, table: pd.DataFrame) -> "AnalysisSettings":
        """The same settings with one of `TABLES`."""
        changes: dict[str, Any] = {name: table}
        return replace(self, **changes, fingerprints={**self.fingerprints, name: _fingerprint(table)})

    def with_strata(self, strata: Strata) -> "AnalysisSettings":
        """The same settings in these strata."""
        return self.with_table("strata", strata.table.filter(["FID", "IID", "stratum", "role", "x_stratum"]))

    @property
    def adjusted_for(self) -> list[str]:
        """The names of the covariates, the axes and the conditioning variants."""
        covariates = self.covariate_names or ("covariates",) if "covariates" in self.fingerprints else ()
        axes = [f"up to {self.residual_axes} axes of ancestry"] if self.residual_axes else []
        return [*covariates, *axes, *(f"the genotype at {variant}" for variant in self.condition)]

    @property
    def lost_tables(self) -> set[str]:
        """Those of `TABLES` that were used, but are not held."""
        return {name for name in self.fingerprints if getattr(self, name) is None}

    def without_people(self) -> "AnalysisSettings":
        """The same settings, fit to be shared."""
        return replace(self, strata=None, covariates=None, axes=None)

    def differences(self, earlier: "AnalysisSettings") -> list[str]:
        """Each way in which these settings ask another question than `earlier`, in words."""
        found = []
        for name in CHOICES:
            now, then = getattr(self, name), getattr(earlier, name)
            if {*now} != {*then} if name == "condition" else now != then:
                found.append(f"{name} is {_shown(now)}, not {_shown(then)}")
        for name, argument in TABLES.items():
            now, then = self.fingerprints.get(name), earlier.fingerprints.get(name)
            if now and then and now != then:
                found.append(f"{argument} gives other {name}")
        adjusted, adjusted_before = ("covariates" in each.fingerprints for each in (self, earlier))
        if adjusted != adjusted_before:
            found.append("covar is given, not left out" if adjusted else "covar is left out, not given")
        return found

    def __repr__(self) -> str:
        shown = [f"{name}={getattr(self, name)!r}" for name in ("covariate_names", *CHOICES)]
        return f"AnalysisSettings({', '.join(shown)})"


def _shown(value: Any) -> str:
    return (", ".join(value) or "none") if isinstance(value, tuple) else str(value)


def _fingerprint(table: pd.DataFrame) -> str:
    """It ignores the order of rows and columns, the columns' names, and how strata are labelled."""
    people = person_index(table)
    values = table.drop(columns=["FID", "IID"]).set_axis(people).take(people.argsort())
    columns = [column if column.dtype == float else pd.factorize(column)[0] for _, column in values.items()]
    return digest(sorted(describe(pd.Series(column, values.index, name=0)) for column in columns))
