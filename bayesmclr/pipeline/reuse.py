"""Running one stage, unless the folder holds its result for the same inputs and options."""

import inspect
import platform
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from bayesmclr import __version__
from bayesmclr.errors import InputError
from bayesmclr.pipeline.applicability import applies
from bayesmclr.pipeline.changes import reasons
from bayesmclr.pipeline.copies import usable
from bayesmclr.pipeline.folder import STATE, SUPERSEDED, StudyFolder
from bayesmclr.pipeline.memory import Request
from bayesmclr.pipeline.options import BY_NAME
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.study import Study
from bayesmclr.results import notes_of
from bayesmclr.runtime.checkpoints import resumable
from bayesmclr.runtime.fingerprints import contents, describe, digest, file_fingerprint, named_files

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "networkx", "ortools", "pymc", "nutpie", "arviz")


class StageRunner:
    """One run on a locked folder: its options, and the stages that it has made sure of.

    Attributes
    ----------
    earlier
        The stages' records as the run found them.
    waiting
        The remembered options that a stage could not use.
    """

    def __init__(self, folder: StudyFolder, request: Request) -> None:
        self.folder, self.request, self.options = folder, request, dict(request.options)
        self.results: dict[str, Any] = {}
        self.study, self.done = Study(folder, self.results), set[str]()
        self.earlier, self.waiting = dict(folder.stages), set[str]()
        for name in request.given:
            request.require_file(name)
        for name, value in self.options.items():
            if BY_NAME[name].files:
                folder.inputs.update(named_files(value))
        self.refuse_to_replace(["samples.tsv"])

    def refuse_to_replace(self, names: Iterable[str]) -> None:
        """Stop before a file that this run reads is overwritten."""
        for name in filter(self.folder.is_input, names):
            raise InputError(
                f"{self.folder.path / name} is an input of this run, which would have to replace it. "
                "Give a copy of it, or choose another folder for the results."
            )

    def options_of(self, stage: str) -> dict[str, Any]:
        """The options that a stage takes, less the remembered ones that it cannot use."""
        taken = {}
        for name, value in self.options.items():
            if stage not in BY_NAME[name].stages.split():
                continue
            if name in self.request.given or applies(name, stage, self.options):
                self.request.require_file(name)
                taken[name] = value
            else:
                self.waiting.add(name)
        return taken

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
            Anything else that the result depends on: see `record`.
        """
        if name in self.done:
            return name
        stage = STAGES[name]
        verb = verb or stage.verb
        parameters = inspect.signature(verb).parameters.values()
        # Defaults count as given, so that spelling one out redoes nothing.
        settings = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY} | {**options}
        record = self.record({n: value for n, value in settings.items() if n not in before}, before, facts)
        key = record["key"]
        self.folder.claim(stage.files)
        if reused := self.reuse(name, record):
            self.folder.say(f"{stage.title}: unchanged, reused")
        else:
            # A table that the stage takes as it is can stay in place of the one that it would write.
            own = {*named_files(options.get("source"))} == {(self.folder.path / stage.table).resolve()}
            self.refuse_to_replace(stage.files[1:] if own else stage.files)
            self.announce(name, stage.title, record)
            earlier = {argument: self.study.result(source) for argument, source in before.items()}
            start = time.perf_counter()
            with resumable(self.folder.path / STATE / f"unfinished-{name}-{key}"):
                result = verb(**earlier, **{option: usable(value) for option, value in options.items()})
            record |= {"seconds": round(time.perf_counter() - start, 3), "summary": result.summary()}
            self._store(name, record, result)
        for blocks in (self.folder.path / STATE).glob(f"unfinished-{name}-{key if reused else '*'}"):
            shutil.rmtree(blocks)
        self.done.add(name)
        return name

    def _store(self, name: str, record: dict[str, Any], result: Any) -> None:
        stage = STAGES[name]
        writers = dict(stage.writers(result))
        if name == "qc":
            del writers[stage.table]  # The next step writes it, with the variants that a subset leaves out.
        self.refuse_to_replace(writers.keys() - {stage.table})
        self.folder.manifest |= {"seed": self.options.get("seed", 0), "versions": _versions()}
        self.folder.commit(name, record, writers)
        self.results[name] = result
        lines = [f"  {label}: {fact}" for label, fact in record["summary"].items()]
        lines += [f"  - {note}" for note in notes_of(result)]
        self.folder.say("\n".join([f"{stage.title} ({record['seconds']:.1f} s)", *lines]))

    def record(
        self, settings: Mapping[str, Any], before: Mapping[str, str], facts: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """What a result depends on, and its ``key``: a hash of all that.

        Files count by their contents and not by their paths, so that moving them redoes nothing. `facts`
        are added to the record, and of them the ``identity`` goes into the key.
        """
        options = {n: describe(value) for n, value in settings.items() if n not in ("threads", "scheduler")}
        paths = {
            n: value for n, value in options.items() if n == "source" or (n in BY_NAME and BY_NAME[n].files)
        }
        read = {name: contents(value) for name, value in paths.items() if any(named_files(value))}
        facts = dict(facts or {})
        inputs = {str(file): file_fingerprint(file) for file in named_files([*paths.values()])}
        rests_on = {source: self.folder.stages[source]["key"] for source in before.values()}
        key = digest([__version__, options | read, rests_on, facts.pop("identity", None)])
        inputs |= facts.pop("inputs", {})
        record = {"options": options, "contents": read, "inputs": inputs, "rests_on": rests_on}
        return record | facts | {"version": __version__, "key": key}

    def reuse(self, name: str, record: Mapping[str, Any]) -> bool:
        """Whether the folder holds this result. If so, its record takes the inputs' present paths."""
        if not self.folder.is_current(name, record["key"]):
            return False
        self.folder.stages[name] = self.folder.stages[name] | record
        return True

    def announce(self, name: str, title: str, record: dict[str, Any]) -> None:
        """Say why a stage is about to be redone, and which other results that makes stale."""
        if name not in self.earlier:
            return
        message = f"{title}: to be redone, because {'; '.join(reasons(self.earlier[name], record))}."
        stale = self.folder.stale(name, record) - {name, "samples", "variants"}
        if outdated := [stage for stage in self.folder.stages if stage in stale]:
            message += f"\n  These rest on it, and will be moved to {SUPERSEDED}/: {', '.join(outdated)}."
        self.folder.say(message)


@cache
def _versions() -> dict[str, str]:
    ours = {"bayesmclr": __version__, "python": platform.python_version()}
    return ours | {library: version(library) for library in _LIBRARIES}
