"""A finished study, opened from its folder."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.pipeline import narrowing
from bayesmclr.pipeline.folder import MANIFEST, StudyFolder
from bayesmclr.pipeline.inputs import Inputs, with_genotypes, without_genotypes
from bayesmclr.pipeline.options import SUBSETS
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.results import Result
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.fingerprints import file_fingerprint

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesmclr.ancestry import Eigenmap
    from bayesmclr.assoc import Scan
    from bayesmclr.bayes import Posterior
    from bayesmclr.finemapping import FineMap
    from bayesmclr.matching import Matching


class Study(Result):
    """The results in a study folder. Each is read when first asked for."""

    def __init__(self, folder: StudyFolder, results: dict[str, Any] | None = None) -> None:
        self.folder, self._results = folder, {} if results is None else results

    @property
    def path(self) -> Path:
        """The folder."""
        return self.folder.path

    @property
    def manifest(self) -> dict[str, Any]:
        """Versions, input fingerprints, and each stage's options and time."""
        return self.folder.manifest

    def result(self, stage: str) -> Any:
        """The result of a stage, by its command's name."""
        if stage == "variants" and stage not in self._results:
            self._results[stage] = self._restore_subset()
        if stage not in self._results:
            if stage not in self.folder.stages:
                raise InputError(f"{self.path} holds no {stage} result. Run `bayesmclr {stage}` on it first.")
            if not self.folder.is_intact(stored := STAGES[stage].files[1]):
                raise InputError(f"{self.path / stored} has gone or changed. Run `bayesmclr {stage}` again.")
            self._results[stage] = (
                self._restore_cohort() if stage == "qc" else STAGES[stage].restore(self.path)
            )
        return self._results[stage]

    def results(self) -> list[Any]:
        """The results of all finished stages."""
        finished = [stage for stage in STAGES if stage in self.folder.stages]
        return [self.cohort if stage == "qc" else self.result(stage) for stage in finished]

    def _restore_subset(self) -> Cohort:
        if narrowing.LEFT_OUT not in self.manifest["files"]:
            return self.result("qc")
        if not self.folder.is_intact(narrowing.LEFT_OUT):
            raise InputError(
                f"{self.path / narrowing.LEFT_OUT} has gone or changed. Run `bayesmclr qc` again."
            )
        return narrowing.restored(self.result("qc"), self.path)

    def _restore_cohort(self) -> Cohort:
        stored, record = STAGES["qc"].restore(self.path, genotypes=None), self.folder.stages["qc"]
        lists = [Path(record["options"][name]).resolve() for name in SUBSETS if name in record["options"]]
        for name, fingerprint in record["inputs"].items():
            if Path(name) in lists:  # The stored tables already hold what these chose.
                continue
            if not (Path(name).is_file() and file_fingerprint(Path(name)) == fingerprint):
                why = f"{name} has gone or changed since the study was made. Restore it, or run it again."
                return without_genotypes(stored, why)
        return with_genotypes(stored, Inputs(**record["read"]).read(self.path, None))

    @property
    def cohort(self) -> Cohort:
        """People and variants after QC. Its genotypes are read from the original files.

        With ``chr`` or a short ``extract`` it has only the variants tested; ``result("qc")`` has them all.
        """
        return self.result("variants")

    @property
    def ancestry(self) -> "Eigenmap":
        """The eigenmap."""
        return self.result("eigenmap")

    @property
    def strata(self) -> "Matching":
        """Who is compared with whom."""
        return self.result("match")

    @property
    def scan(self) -> "Scan":
        """The screen."""
        return self.result("screen")

    @property
    def posterior(self) -> "Posterior":
        """The posteriors of the hits."""
        fit = self.result("posterior")
        # Its file leaves out the tables of people. It inherited them from the screen, which has them.
        return replace(fit, settings=self.scan.settings) if fit.settings else fit

    @property
    def finemap(self) -> "FineMap":
        """The credible sets, and any HLA analyses."""
        return self.result("finemap")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The finished stages, with their times and files."""
        rows = [
            (stage, record["seconds"], ", ".join(name for name in record["files"] if "/" not in name))
            for stage, record in self.folder.stages.items()
        ]
        return pd.DataFrame(rows, columns=["stage", "seconds", "files"])

    def preview(self) -> pd.DataFrame:
        """Every stage."""
        return self.table

    def summary(self) -> dict[str, str]:
        """The folder, and what its main stages found."""
        facts = {"folder": str(self.path)}
        for stage in ("qc", "match", "screen"):
            facts |= self.folder.stages.get(stage, {}).get("summary", {})
        if "variants" in facts and narrowing.LEFT_OUT in self.manifest["files"]:
            facts["variants"] += ", before the subset"
        return facts

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The screen's Manhattan plot."""
        return self.scan.plot(ax)


def load(folder: PathLike) -> Study:
    """Reopen a study folder. Its results open even if the genotype files are no longer there."""
    opened = StudyFolder(folder)
    if "qc" not in opened.stages:
        raise InputError(
            f"{opened.path} is not a study: it has no {MANIFEST} with a finished stage. Check the path."
        )
    return Study(opened)
