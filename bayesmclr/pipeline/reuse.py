"""Running one stage, unless the folder holds its result for the same inputs and options."""

import inspect
import platform
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bayesmclr import __version__
from bayesmclr.errors import InputError
from bayesmclr.pipeline.folder import STATE, StudyFolder
from bayesmclr.pipeline.options import BY_NAME
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.study import Study
from bayesmclr.results import notes_of
from bayesmclr.runtime.checkpoints import resumable
from bayesmclr.runtime.fingerprints import describe, digest, file_fingerprint, named_files

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "networkx", "ortools", "pymc", "nutpie", "arviz")


class StageRunner:
    """One run on a locked folder: its options, and the stages that it has made sure of."""

    def __init__(self, folder: StudyFolder, options: Mapping[str, Any]) -> None:
        self.folder, self.options = folder, options
        self.results: dict[str, Any] = {}
        self.study, self.done = Study(folder, self.results), set[str]()
        for name, value in options.items():
            files = [*named_files(value)] if BY_NAME[name].files else []
            if BY_NAME[name].value == "FILE" and isinstance(value, str | Path) and not files:
                raise InputError(f"{value}: no such file. Check the path given as {BY_NAME[name].flag}.")
            folder.inputs.update(files)
        self._refuse_to_replace(["samples.tsv"])

    def _refuse_to_replace(self, names: Iterable[str]) -> None:
        for name in filter(self.folder.is_input, names):
            raise InputError(
                f"{self.folder.path / name} is an input of this run, which would have to replace it. "
                "Give a copy of it, or choose another folder for the results."
            )

    def options_of(self, stage: str) -> dict[str, Any]:
        """The given options that a stage takes."""
        return {name: value for name, value in self.options.items() if stage in BY_NAME[name].stages.split()}

    def stage(
        self,
        name: str,
        verb: Callable[..., Any] | None,
        before: Mapping[str, str],
        options: Mapping[str, Any],
        facts: Mapping[str, Any] | None = None,
    ) -> str:
        """Make sure of a stage, and return its name.

        Parameters
        ----------
        verb
            What computes it, if not the stage's own.
        before
            For each argument of the verb that is an earlier result, that result's stage.
        facts
            Anything else that the result depends on.
        """
        if name in self.done:
            return name
        stage = STAGES[name]
        verb = verb or stage.verb
        record = self._record(verb, before, options) | {**(facts or {})}
        key = digest([__version__, record])
        self.folder.claim(stage.files)
        if reused := self.folder.is_current(name, key):
            self.folder.say(f"{stage.title}: unchanged, reused")
        else:
            # A table that the stage takes as it is can stay in place of the one that it would write.
            own = {*named_files(options.get("source"))} == {(self.folder.path / stage.table).resolve()}
            self._refuse_to_replace(stage.files[1:] if own else stage.files)
            earlier = {argument: self.study.result(source) for argument, source in before.items()}
            start, state = time.perf_counter(), self.folder.path / STATE
            with resumable(state / f"unfinished-{name}-{key}"):
                result = self.results[name] = verb(**earlier, **options)
            record |= {
                "key": key,
                "seconds": round(time.perf_counter() - start, 3),
                "summary": result.summary(),
            }
            given = {option: describe(value) for option, value in self.options.items()}
            self.folder.manifest |= {"seed": given.get("seed", 0), "options": given, "versions": _versions()}
            writers = stage.writers(result)
            self._refuse_to_replace(writers.keys() - {stage.table})
            self.folder.commit(name, record, writers)
            lines = [f"  {label}: {fact}" for label, fact in record["summary"].items()]
            lines += [f"  - {note}" for note in notes_of(result)]
            self.folder.say("\n".join([f"{stage.title} ({record['seconds']:.1f} s)", *lines]))
        for blocks in (self.folder.path / STATE).glob(f"unfinished-{name}-{key if reused else '*'}"):
            shutil.rmtree(blocks)
        self.done.add(name)
        return name

    def _record(
        self, verb: Callable[..., Any], before: Mapping[str, str], options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """What a result depends on. Defaults count as given, so that spelling one out redoes nothing."""
        parameters = inspect.signature(verb).parameters.values()
        settings = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY} | {**options}
        paths = [value for name, value in options.items() if name == "source" or BY_NAME[name].files]
        return {
            "options": {
                n: describe(value)
                for n, value in settings.items()
                if n not in (*before, "threads", "scheduler")
            },
            "inputs": {str(file): file_fingerprint(file) for file in named_files(paths)},
            "rests_on": {source: self.folder.stages[source]["key"] for source in before.values()},
        }


@cache
def _versions() -> dict[str, str]:
    ours = {"bayesmclr": __version__, "python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}
