"""One command on a study folder: `run` for the analyses, and `publish` for reports and exports."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral
from os import PathLike as AnyPath
from typing import Any

from bayesmclr import io
from bayesmclr.errors import InputError, require_choice
from bayesmclr.pipeline.applicability import refuse_overruled
from bayesmclr.pipeline.copies import absolute, remove_unused_copies
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.pipeline.log import logged
from bayesmclr.pipeline.memory import Request, recall, spelled
from bayesmclr.pipeline.options import BY_NAME, DEFAULT
from bayesmclr.pipeline.outputs import write_exports, write_report, write_samples
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.steps import Steps
from bayesmclr.pipeline.study import Study, load
from bayesmclr.runtime.cluster import on_cluster
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import thread_count

_OF_THE_REPORT = ("genes", "title")


def run(
    *genotypes: PathLike,
    out: PathLike,
    until: str = "report",
    fresh: bool = False,
    say: Callable[[str], object] = lambda message: None,
    **options: Any,
) -> Study:
    """Take genotype files through every stage, and store the results in the folder `out`.

    The folder remembers its genotypes and options, so a later call gives only what changes. A stage is
    reused if its inputs and options are unchanged. Results that go stale are moved to ``superseded``.

    Parameters
    ----------
    genotypes
        Files or PLINK prefixes. Several are merged. By default, those that `out` remembers.
    until
        The last stage, such as ``qc``, ``match`` or ``screen``.
    fresh
        Forget the remembered options. Without `genotypes`, the remembered input files are kept.
    say
        Called with an account of each stage: pass ``print``.
    **options
        Any option of the command line, spelled as a keyword: ``pheno="status.csv"``, ``caliper=None``,
        ``qc=False``, ``chr="1-22"``. ``"default"`` takes back a remembered option.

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
    _check_arguments(genotypes, options)
    folder = StudyFolder(out, say)
    scheduler = options.pop("scheduler", None)
    words = ["run" if until == "report" else until, *map(str, genotypes), *(["--fresh"] if fresh else [])]
    with on_cluster(scheduler), folder.locked(), logged(folder, _command(words, options)):
        try:
            request = Request.of(folder, until, genotypes, options, fresh)
            refuse_overruled(request.options, request.given)
            request.require_inputs()
            steps = Steps(folder, request, until)
            _carry_out(steps)
            request.remember(folder)
        finally:
            remove_unused_copies(folder.path, folder.manifest)
        _name_idle_options(steps)
    return steps.study


def _carry_out(steps: Steps) -> None:
    """Reach the goal, and then bring the table of people and any report up to date."""
    folder = steps.folder
    try:
        try:
            steps.reach_goal()
        finally:
            if "variants" in steps.done:
                write_samples(steps.study)
    except InputError:
        # The stages that did finish may have made the report stale.
        if folder.manifest.get("report") and "report" not in folder.stages:
            with suppress(InputError):
                write_report(steps.study, _report_options(recall(folder)["options"]))
        raise
    if steps.goal == "report":
        steps.request.require_file("genes")
        write_report(steps.study, _report_options(steps.options))
    else:
        _keep_report_current(steps.study, steps.options)


def _keep_report_current(study: Study, options: Mapping[str, Any]) -> None:
    if not study.manifest.get("report"):
        return
    try:
        write_report(study, _report_options(options))
    except InputError as error:  # The command itself has succeeded.
        study.folder.say(f"The report could not be written again: {error}")


def publish(command: str, out: PathLike, say: Callable[[str], object], **options: Any) -> None:
    """The commands ``report`` and ``export``, which write from the stored results and redo none."""
    study = load(out)
    folder = study.folder
    folder.say = say
    with folder.locked(), logged(folder, _command([command], options)):
        options = {
            name: None if value == DEFAULT and name != "title" else value for name, value in options.items()
        }
        memory = recall(folder)
        remembered = memory["options"] | _report_options(options)
        remembered = {
            name: value
            for name, value in remembered.items()
            if name not in _OF_THE_REPORT or value is not None
        }
        chosen = {n: value for n, value in options.items() if n not in _OF_THE_REPORT and value is not None}
        if command == "export":
            write_exports(study, chosen)
        else:
            write_report(study, chosen | _report_options(remembered))
        if command == "export" or chosen:
            _keep_report_current(study, remembered)
        if "genes" in remembered:
            remembered["genes"] = absolute(remembered["genes"])
        folder.save(remembered=memory | {"options": remembered})


def _report_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _OF_THE_REPORT if name in options}


def _check_arguments(genotypes: tuple[PathLike, ...], options: Mapping[str, Any]) -> None:
    for name in options.keys() - BY_NAME.keys():
        close = get_close_matches(name, BY_NAME, 1)
        raise InputError(f"There is no option {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    seed = options.get("seed")
    if seed not in (None, DEFAULT) and not (isinstance(seed, Integral) and int(seed) >= 0):
        raise InputError(f"seed must be 0 or more, and whole, not {seed!r}.")
    if options.get("threads") != DEFAULT:
        thread_count(options.get("threads"))
    for path in genotypes:
        if not isinstance(path, str | AnyPath):
            raise InputError("A study starts from genotype files. For a Cohort, first use io.write_bed.")
        io.source_files(path)  # so that an error names the path as the user typed it


def _command(words: list[str], options: Mapping[str, Any]) -> str:
    """The command as it could be typed, for the log."""
    return " ".join(["bayesmclr", *words, spelled(options, *options)]).strip()


def _name_idle_options(steps: Steps) -> None:
    say, options = steps.folder.say, steps.options
    if waiting := sorted(steps.waiting):
        say(f"Remembered, but not used with these options: {spelled(options, *waiting)}")
    used = steps.done | {"general", "read", "subset", steps.goal}
    idle = [name for name in options if name in steps.request.given]
    idle = [BY_NAME[name].flag for name in idle if not used & {*BY_NAME[name].stages.split()}]
    if idle:
        say(f"Not used, since no stage of this run takes it: {', '.join(idle)}")
