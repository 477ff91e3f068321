"""The results that were handed over, told apart by type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from bayesmclr.ancestry import Eigenmap
from bayesmclr.assoc import Comparison, Scan
from bayesmclr.assoc.fates import fates
from bayesmclr.assoc.registry import METHODS, Method
from bayesmclr.bayes import Posterior
from bayesmclr.bayes.workflow import Sensitivity
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.finemapping import FineMap
from bayesmclr.kinship import Kinship, Relatives
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.settings import AnalysisSettings
from bayesmclr.pedigree import person_index
from bayesmclr.results import Result
from bayesmclr.strata import Strata

_SINGLE = {
    "cohort": Cohort,
    "ancestry": Eigenmap,
    "strata": Strata,
    "scan": Scan,
    "posterior": Posterior,
    "sensitivity": Sensitivity,
    "comparison": Comparison,
    "kinship": Kinship,
    "relatives": Relatives,
}


@dataclass(frozen=True, eq=False)
class Results:
    """What is known of one study. Any part may be absent."""

    cohort: Cohort | None = None
    ancestry: Eigenmap | None = None
    strata: Strata | None = None
    scan: Scan | None = None
    posterior: Posterior | None = None
    sensitivity: Sensitivity | None = None
    comparison: Comparison | None = None
    kinship: Kinship | None = None
    relatives: Relatives | None = None
    fine_maps: tuple[FineMap, ...] = ()
    others: tuple[Result, ...] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Sequence[Result | None], provenance: Mapping[str, Any] | None = None) -> "Results":
        """Sort `given` by type. None stands for a stage that was not run."""
        results = [result for result in given if result is not None]
        if not results:
            raise InputError("No result was given. Pass the path first, then results such as a screen.")
        if strays := [result for result in results if not isinstance(result, Result)]:
            raise InputError(
                f"A {type(strays[0]).__name__} is not a result. Pass what the verbs return, not its table."
            )
        found: dict[str, Any] = {}
        for name, kind in _SINGLE.items():
            alike = [result for result in results if isinstance(result, kind)]
            if len(alike) > 1:
                raise InputError(f"{len(alike)} results are of type {kind.__name__}. Pass one study's only.")
            found[name] = alike[0] if alike else None
        fine_maps = tuple(result for result in results if isinstance(result, FineMap))
        others = tuple(result for result in results if not isinstance(result, (FineMap, *_SINGLE.values())))
        study = cls(**found, fine_maps=fine_maps, others=others, provenance=provenance or {})
        study._require_one_study()
        return study

    def _require_one_study(self) -> None:
        self._require_one_question()
        if self.cohort is None:
            return
        if self.scan is not None:
            self.scan.require_cohort(self.cohort)
        if self.strata is not None and (absent := (self.cohort.positions(self.strata.table) < 0).sum()):
            raise InputError(
                f"{absent:,} of the {len(self.strata.table):,} people in the strata are not in the cohort. "
                "Pass the cohort that was matched."
            )

    def _require_one_question(self) -> None:
        if (settings := self.settings) is None:
            return
        others = [
            (type(result).__name__, result.settings) for result in (self.posterior, *self.fine_maps) if result
        ]
        if self.strata is not None and not settings.trios_only:
            others.append(("Strata", settings.with_strata(self.strata)))
        for name, theirs in others:
            if theirs and (differences := theirs.differences(settings)):
                raise InputError(
                    f"These results answer different questions. For the {name}, {'; '.join(differences)}. "
                    "Make each from the same screen, by passing it as scan=, or report them apart."
                )

    @property
    def settings(self) -> AnalysisSettings | None:
        """The question that the results answer, if any of them says."""
        asked = (result.settings for result in (self.scan, self.posterior, *self.fine_maps) if result)
        return next(filter(None, asked), None)

    @cached_property
    def analysis(self) -> Analysis | None:
        """That question on the genotypes, if they, the strata and the covariates are all at hand."""
        strata = self.compared or self.strata
        if (
            self.genotyped is None
            or strata is None
            or (self.settings and self.settings.lost_tables - {"strata"})
        ):
            return None
        return Analysis.of(self.genotyped, strata, inherited=self.settings).learned()

    def options(self, stage: str) -> Mapping[str, Any]:
        """The options that a stage ran with, if they are on record."""
        return self.provenance.get("stages", {}).get(stage, {}).get("options", {})

    @property
    def method(self) -> Method | None:
        """What is known of the screen's method."""
        return None if self.scan is None else METHODS.get(self.scan.method)

    @property
    def on_strata(self) -> bool:
        """Whether the analysis is conditional on strata or trios, so that beta is a log relative risk."""
        return self.scan is None or self.scan.is_conditional

    @property
    def genotyped(self) -> Cohort | None:
        """The cohort, if its genotypes can still be read."""
        return self.cohort if self.cohort is not None and self.cohort.genotypes.available else None

    @cached_property
    def compared(self) -> Strata | None:
        """The strata behind the screen, as far as they are known."""
        if not self.on_strata:
            return None
        if self.settings and self.settings.strata is not None:
            # Strata that were passed in are the same, and also know their balance.
            passed_in = None if self.settings.trios_only else self.strata
            return passed_in or Strata(self.settings.strata)
        if self.cohort is None:
            return self.strata
        no_controls = set(self.cohort.roles["role"]) & {"proband", "control"} == {"proband"}
        if (self.settings and self.settings.trios_only) or (self.strata is None and no_controls):
            return Strata.from_trios(self.cohort)
        return self.strata

    @cached_property
    def people(self) -> pd.DataFrame | None:
        """The ``role`` in the analysis of everyone who was read, and the ``reason`` for it."""
        if self.cohort is None:
            return None
        return fates(self.cohort, self.scan, self.strata, self.ancestry)

    @cached_property
    def roles(self) -> dict[str, int]:
        """How many people of each role were analysed. Roles that nobody has are left out."""
        table = self.people if self.compared is None else self.compared.table
        if table is not None and self.scan and self.scan.incomplete is not None:
            lacking = person_index(table).isin(person_index(self.scan.incomplete))
            table = table[~lacking | (table["role"] == "proband")]
        counts = {} if table is None else table["role"].value_counts()
        return {
            role: int(counts[role]) for role in ("proband", "case", "control", "measured") if role in counts
        }
