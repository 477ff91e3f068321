"""Running the stages that a goal needs, and reusing those whose inputs and options are unchanged."""

import inspect
import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from difflib import get_close_matches
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr import __version__
from bayesmclr.assoc.registry import METHODS
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.files import PathLike, write_tsv
from bayesmclr.parallel import thread_count
from bayesmclr.pipeline.fingerprints import describe, digest, file_fingerprint, named_files
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.pipeline.inputs import Inputs
from bayesmclr.pipeline.options import BY_NAME, OPTIONS
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.study import Study
from bayesmclr.strata import Strata

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "networkx", "ortools", "pymc", "nutpie", "arviz")


def run(
    *genotypes: PathLike,
    out: PathLike,
    until: str = "report",
    say: Callable[[str], object] = lambda message: None,
    **options: Any,
) -> Study:
    """Take genotype files through every stage, and store the results in the folder `out`.

    A stage that `out` already holds is reused if its inputs and options are unchanged. Results that rested
    on a stage that has changed are removed.

    Parameters
    ----------
    genotypes
        Files or PLINK prefixes. Several are merged.
    until
        The last stage, such as ``qc``, ``match`` or ``screen``.
    say
        Called with an account of each stage: pass ``print``.
    **options
        Any option of the command line, spelled as a keyword: ``pheno="status.csv"``, ``caliper=None``,
        ``qc=False``, ``seed=1``.

    Examples
    --------
    >>> import tempfile, bayesmclr as bm
    >>> from bayesmclr.io import write_bed
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_bed(bm.simulate(trios=50, cases=0, controls=0, variants=99).cohort, f"{folder}/trios")
    ...     len(run(f"{folder}/trios", out=f"{folder}/study", until="screen", qc=False).scan.table)
    99
    """
    require_choice("until", until, [*STAGES, "report"])
    for name in options.keys() - BY_NAME.keys():
        close = get_close_matches(name, BY_NAME, 1)
        raise InputError(f"There is no option {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    if options.get("seed", 0) < 0:
        raise InputError(f"seed must be 0 or more, not {options['seed']}.")
    thread_count(options.get("threads"))
    folder = StudyFolder(out, say)
    with folder.locked():
        runner = _Runner(folder, Inputs.given(genotypes, options, folder.path), options, until)
        try:
            getattr(runner, until)()
        finally:
            runner.write_samples()
    return runner.study


class _Runner:
    """One method a stage. Each makes sure of the stages before it, and returns its own name."""

    def __init__(self, folder: StudyFolder, inputs: Inputs, options: Mapping[str, Any], goal: str) -> None:
        self.folder, self.inputs, self.options, self.goal = folder, inputs, options, goal
        require_choice("method", options.get("method", "mclr"), METHODS)
        self.method = METHODS[options.get("method", "mclr")]
        self.results: dict[str, Any] = {}
        self.study, self.done = Study(folder, self.results), set[str]()
        for name, value in options.items():
            files = [*named_files(value)] if BY_NAME[name].files else []
            if BY_NAME[name].value == "FILE" and isinstance(value, str | Path) and not files:
                raise InputError(f"{value}: no such file. Check the path given as {BY_NAME[name].flag}.")
            folder.inputs.update(files)
        last = ["report.html"] if goal == "report" else STAGES[goal].files
        folder.claim(["samples.tsv", *last])

    def qc(self) -> str:
        options = self._options("qc")
        filtered = options.pop("qc", True) and not self.inputs.hla
        if "strata" in self.options or self.method.keeps_relatives or self.goal == "kinship":
            options.setdefault("relatives", "keep")

        def compute(**options: Any) -> Cohort:
            cohort = self.inputs.read(self.folder.path, self.options.get("threads"))
            self._require_comparison(cohort)
            return STAGES["qc"].verb(cohort, **options) if filtered else cohort

        facts = {"read": asdict(self.inputs), "inputs": self.inputs.fingerprints(), "filtered": filtered}
        return self._stage("qc", compute, {}, options if filtered else {}, facts)

    def _require_comparison(self, cohort: Cohort) -> None:
        """Fail at once, rather than after the stages that need no phenotype."""
        status, roles = cohort.samples["status"], cohort.roles["role"]
        if self.goal in ("qc", "eigenmap", "kinship") or (
            self.method.quantitative and cohort.samples["trait"].count()
        ):
            return
        if cohort.samples["trait"].count() and not status.count():
            able = ", ".join(name for name, method in METHODS.items() if method.quantitative)
            raise InputError(
                f"The phenotype is quantitative, so no one is affected. Choose a --method from: {able}."
            )
        if not (status == 1).any():
            raise InputError(
                f"No affected person: of {len(status):,} people, {(status == 0).sum():,} are unaffected and "
                f"{status.isna().sum():,} have no status. Code affected people as 2 in the .fam, or give --pheno."
            )
        family_only = self.options.get("reconstruct_parents") or (roles == "proband").any()
        if not (family_only or (status == 0).any()):
            raise InputError(
                f"Nobody to compare with: none of the {(status == 1).sum():,} affected people has both parents "
                "genotyped, and there are no controls. Add some with --controls, or check the pedigree."
            )

    def eigenmap(self) -> str:
        before = {"cohort": self.qc()}
        if "eigenmap" not in self.options:
            return self._stage("eigenmap", None, before, self._options("eigenmap"))
        from bayesmclr.ancestry import Eigenmap

        return self._stage("eigenmap", Eigenmap.from_table, before, {"source": self.options["eigenmap"]})

    def match(self) -> str:
        before = {"cohort": self.qc()}
        on_a_map = "strata" not in self.options and self.options.get("distance") != "ibs"
        if "eigenmap" in self.options or (on_a_map and (self.study.cohort.roles["role"] == "control").any()):
            before["ancestry"] = self.eigenmap()
        if "strata" in self.options:
            return self._stage("match", _given_strata, before, {"source": self.options["strata"]})
        options = self._options("match")
        if not options.get("exact"):
            options.pop("covar", None)
        return self._stage("match", None, before, options)

    def kinship(self) -> str:
        return self._stage("kinship", None, {"cohort": self.qc()}, self._options("kinship"))

    def screen(self) -> str:
        before = {"cohort": self.qc()}
        if self.method.needs == "strata" or ("strata" in self.options and "strata" in self.method.options):
            before["strata"] = self.match()
        if (self.method.needs == "eigenmap" and "strata" not in before) or self.options.get("residual_axes"):
            before["ancestry"] = self.eigenmap()
        return self._stage("screen", None, before, self._options("screen"))

    def compare(self) -> str:
        before = {"cohort": self.qc(), "ancestry": self.eigenmap(), "strata": self.match()}
        return self._stage("compare", None, before, self._options("compare"))

    def posterior(self) -> str:
        before = {"cohort": self.qc(), "strata": self.match(), "scan": self.screen()}
        return self._stage("posterior", None, before, self._options("posterior"))

    def finemap(self) -> str:
        before, options = {"cohort": self.qc()}, self._options("finemap")
        if self.inputs.hla:  # The types are the cohort, and there are no SNPs to match on.
            del options["hla"]
        if not self.inputs.hla or self.options.keys() & {"strata", "eigenmap"}:
            before["strata"] = self.match()
        if "region" not in self.options and "hla" not in self.options:
            before["scan"] = self.screen()
        return self._stage("finemap", None, before, options)

    def report(self) -> None:
        if self.method.needs == "strata" and "strata" not in self.options:
            self.eigenmap()
        self.screen()
        # The posteriors are on matched strata, which are not valid with relatives left in.
        if not self.method.keeps_relatives and self.study.cohort.samples["status"].count():
            self.posterior()
        if self.options.keys() & {"region", "hla"}:
            self.finemap()
        write_report(self.study, self._options("report"))

    def _options(self, stage: str) -> dict[str, Any]:
        return {
            o.name: self.options[o.name]
            for o in OPTIONS
            if o.name in self.options and stage in o.stages.split()
        }

    def _stage(
        self,
        name: str,
        verb: Callable[..., Any] | None,
        before: Mapping[str, str],
        options: Mapping[str, Any],
        facts: Mapping[str, Any] | None = None,
    ) -> str:
        """Call `verb`, by default the stage's own, with the results `before` it, unless that is on file."""
        if name in self.done:
            return name
        stage = STAGES[name]
        verb = verb or stage.verb
        # Options left at their defaults count as given, so that spelling one out redoes nothing.
        parameters = inspect.signature(
            stage.verb if facts and facts["filtered"] else verb
        ).parameters.values()
        defaults = {
            p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY and p.name not in before
        }
        settings = {
            key: describe(value) for key, value in (defaults | {**options}).items() if key != "threads"
        }
        files = [
            file
            for key in options
            if key == "source" or BY_NAME[key].files
            for file in named_files(options[key])
        ]
        record = {
            "options": settings,
            "inputs": {str(file): file_fingerprint(file) for file in files},
            "rests_on": {earlier: self.folder.stages[earlier]["key"] for earlier in before.values()},
            **(facts or {}),
        }
        key = digest([__version__, record])
        self.folder.claim(stage.files)
        if self.folder.is_current(name, key):
            self.folder.say(f"{stage.title}: unchanged, reused")
        else:
            start = time.perf_counter()
            result = verb(
                **{argument: self.study.result(earlier) for argument, earlier in before.items()}, **options
            )
            seconds = round(time.perf_counter() - start, 3)
            self.folder.manifest |= {"seed": self.options.get("seed", 0), "versions": _versions()}
            self.folder.manifest["options"] = {key: describe(value) for key, value in self.options.items()}
            summary = result.summary()
            self.folder.commit(
                name, record | {"key": key, "seconds": seconds, "summary": summary}, stage.writers(result)
            )
            self.results[name] = result
            lines = [f"  {label}: {fact}" for label, fact in summary.items()]
            lines += [f"  - {note}" for note in getattr(result, "notes", ())]
            self.folder.say("\n".join([f"{stage.title} ({seconds:.1f} s)", *lines]))
        self.done.add(name)
        return name

    def write_samples(self) -> None:
        """Write everyone's fate, which is settled by the last of QC, the eigenmap and matching to have run."""
        stages = self.folder.stages
        if "qc" not in self.done:
            return
        rests_on = {
            name: stages[name]["key"] for name in ("qc", "eigenmap", "match", "screen") if name in stages
        }
        method = METHODS[stages["screen"]["options"]["method"]] if "screen" in stages else None
        key = digest(rests_on)
        if self.folder.is_current("samples", key):
            return
        cohort = self.study.cohort
        if method and method.keeps_relatives:
            fates = _everyone_with_a_phenotype(cohort)
        elif "match" in stages and not (method and "match" not in stages["screen"]["rests_on"]):
            fates = self.study.strata.fates(cohort)
        else:
            fates = cohort.table
        record = {"key": key, "rests_on": rests_on, "seconds": 0.0}
        self.folder.commit("samples", record, {"samples.tsv": partial(write_tsv, fates)})


def write_report(study: Study, options: Mapping[str, Any]) -> None:
    """Write ``report.html`` from every finished stage."""
    from bayesmclr.report import report

    folder = study.folder
    rests_on = {name: record["key"] for name, record in folder.stages.items() if name in STAGES}
    files = [file_fingerprint(file) for value in options.values() for file in named_files(value)]
    key = digest([__version__, rests_on, options, files])
    if not folder.is_current("report", key):
        results, provenance = study.results(), study.manifest
        record = {"key": key, "rests_on": rests_on, "seconds": 0.0}
        folder.commit(
            "report",
            record,
            {"report.html": lambda path: report(path, *results, provenance=provenance, **options)},
        )
    folder.say(f"Report: {folder.path / 'report.html'}")


def _given_strata(cohort: Cohort, source: PathLike | pd.DataFrame, ancestry: Any = None) -> Strata:
    from bayesmclr.matching import Matching

    return Matching.describe(Strata.from_table(source, cohort), ancestry)


def _everyone_with_a_phenotype(cohort: Cohort) -> pd.DataFrame:
    """Roles under a method that allows for relatives."""
    fates, samples = cohort.table, cohort.samples
    known = [samples["status"] == 1, samples["status"] == 0, samples["trait"].notna()]
    fates.loc[samples.index, "role"] = np.select(known, ["case", "control", "control"], "excluded")
    fates.loc[samples.index, "reason"] = np.select(
        known, ["", "", "has a quantitative trait"], "no phenotype"
    )
    return fates


@cache
def _versions() -> dict[str, str]:
    ours = {"bayesmclr": __version__, "python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}
