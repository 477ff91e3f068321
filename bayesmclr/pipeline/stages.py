"""The stages: the verb that each calls, the files that it leaves, and how its result is restored."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from bayesmclr.pipeline.folder import STATE, StudyFolder, Writers
from bayesmclr.runtime.archive import read_fields, write_fields
from bayesmclr.runtime.files import write_tsv


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"bayesmclr.{module}"), attribute)


@dataclass(frozen=True)
class Stage:
    """One step of a study. Names are imported only when needed, which keeps short commands short.

    Attributes
    ----------
    table
        The tab-separated file for users.
    whole
        The file that the result's own ``save`` and ``load`` use. Without one, its fields are archived.
    """

    name: str
    title: str
    verb_name: str
    result_name: str
    table: str
    whole: str | None = None

    @property
    def verb(self) -> Callable[..., Any]:
        """The function that does the work."""
        return _imported(self.verb_name)

    @property
    def files(self) -> tuple[str, str]:
        """Its table and its whole result."""
        return self.table, self.whole or f"{STATE}/{self.name}.zip"

    def writers(self, result: Any) -> Writers:
        """A function that writes each of `files`."""
        stored = {
            field.name: getattr(result, field.name) for field in fields(result) if field.name != "genotypes"
        }
        table = result.save_variants if self.name == "qc" else result.save
        whole = result.save if self.whole else lambda path: write_fields(stored, path)
        beside: dict[str, Callable[[Path], object]] = {
            name: partial(write_tsv, rows) for name, rows in getattr(result, "side_tables", {}).items()
        }
        if self.name == "kinship" and result.matrix is not None:  # One call writes all three GCTA files.
            beside["kinship.grm.bin"] = lambda path: result.save(path.with_name("kinship"))
            beside |= dict.fromkeys(["kinship.grm.N.bin", "kinship.grm.id"], Path.stat)
        return dict(zip(self.files, (table, whole), strict=True)) | beside

    def restore(self, folder: Path, **unstored: Any) -> Any:
        """The result that `writers` wrote."""
        kind, path = _imported(self.result_name), folder / self.files[1]
        if self.whole:
            return kind.load(path)
        stored = read_fields(path, settings=_restore_settings)
        if self.name == "screen" and "settings" not in stored:
            stored = _with_recorded_settings(stored, StudyFolder(folder).stages["screen"]["options"])
        return kind(**stored, **unstored)


def _restore_settings(stored: dict[str, Any]) -> Any:
    return _imported("likelihood.settings.AnalysisSettings").restore(stored)


def _with_recorded_settings(stored: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A screen of format version 1, whose options are in the manifest and whose covariates were not kept."""
    from bayesmclr.assoc.registry import METHODS
    from bayesmclr.likelihood.settings import CHOICES, UNRECORDED

    settings = {name: options[name] for name in CHOICES if options.get(name) is not None}
    if isinstance(settings.get("condition"), str):
        settings["condition"] = [settings["condition"]]
    used = {"covariates": options.get("covar"), "axes": options.get("residual_axes")}
    settings["fingerprints"] = {name: UNRECORDED for name, value in used.items() if value}
    settings["trios_only"] = METHODS[stored["method"]].compares == "trios"
    del stored["genotype_model"]
    return stored | {"settings": _restore_settings(settings)}


# fmt: off
STAGES = {stage.name: stage for stage in (
    Stage("qc", "Cohort", "qc.quality_control", "cohort.Cohort", "variants.tsv"),
    Stage("eigenmap", "Eigenmap", "ancestry.eigenmap", "ancestry.Eigenmap", "eigenmap.tsv", "eigenmap.npz"),
    Stage("match", "Strata", "matching.match", "matching.Matching", "strata.tsv"),
    Stage("kinship", "Kinship", "kinship.estimation.kinship", "kinship.result.Kinship", "kinship.tsv",
          "kinship.npz"),
    Stage("screen", "Screen", "assoc.screen", "assoc.Scan", "screen.tsv"),
    Stage("compare", "Comparison", "assoc.compare", "assoc.Comparison", "comparison.tsv"),
    Stage("posterior", "Posterior", "bayes.posterior", "bayes.Posterior", "posterior.tsv", "posterior.nc"),
    Stage("finemap", "Fine-mapping", "finemapping.finemap", "finemapping.FineMap", "finemap.tsv"),
)}
# fmt: on
