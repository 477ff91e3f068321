"""The files that draw on several stages: everyone's fate, the report and exports."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from bayesmclr import __version__
from bayesmclr.assoc.fates import fates
from bayesmclr.pipeline.folder import EXPORT
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.study import Study
from bayesmclr.runtime.files import write_tsv
from bayesmclr.runtime.fingerprints import contents, digest


def write_samples(study: Study) -> None:
    """Write ``samples.tsv``: each person's role in the screen or, before that, in the latest stage."""
    folder, stages = study.folder, study.folder.stages
    stored = [name for name in ("qc", "match", "screen") if (study.path / STAGES[name].files[1]).is_file()]
    rests_on = {name: key for name, key in _analyses(study).items() if name in stored}
    if folder.is_current("samples", key := digest(rests_on)):
        return
    screen = stages["screen"] if "screen" in rests_on else None
    used = screen["rests_on"] if screen else rests_on
    strata, ancestry = (study.result(name) if name in used else None for name in ("match", "eigenmap"))
    people = fates(study.cohort, study.result("screen") if screen else None, strata, ancestry)
    people.loc[people["role"] == "measured", ["role", "reason"]] = "control", "has a quantitative trait"
    folder.commit("samples", _record(key, rests_on), {"samples.tsv": partial(write_tsv, people)})


def write_report(study: Study, options: Mapping[str, Any]) -> None:
    """Write ``report.html`` from every finished stage, or ``loci.html`` for chosen variants or a region."""
    from bayesmclr.report import report

    folder, name = study.folder, "loci" if options.keys() & {"variants", "region"} else "report"
    rests_on = _analyses(study)
    key = digest([__version__, rests_on, {**options, "genes": contents(options.get("genes"))}])
    if not folder.is_current(name, key):

        def draw(path: Path) -> None:
            report(path, *study.results(), provenance=study.manifest, **options)

        if name == "report":
            folder.manifest["report"] = True  # From now on, every command keeps it current.
        folder.commit(name, _record(key, rests_on), {f"{name}.html": draw})
    folder.say(f"Report: {folder.path / name}.html")


def write_exports(study: Study, options: Mapping[str, Any]) -> None:
    """Write other programs' formats into ``export``, which they leave once they are stale."""
    from bayesmclr.kinship import find_relatives
    from bayesmclr.report import export
    from bayesmclr.report.exports.relatedness import shows_kinship

    results, whole = study.results(), study.result("qc")
    # The export would look for relatives among the tested variants alone.
    is_narrow = whole is not study.cohort and whole.genotypes.available and shows_kinship(whole)
    if is_narrow and "plink2" in options.get("format", ["plink2"]):
        results.append(find_relatives(whole))
    folder, rests_on = study.folder, _analyses(study)
    with folder.scratch() as scratch:
        written = export(scratch, *results, provenance=study.manifest, **options)
        folder.claim([f"{EXPORT}/{Path(path).name}" for path in written.table["path"]])
        (study.path / EXPORT).mkdir(exist_ok=True)
        for name, paths in written.table.groupby("format")["path"]:
            writers = {f"{EXPORT}/{Path(path).name}": Path(path).replace for path in paths}
            folder.commit(f"export {name}", _record(digest([rests_on, options]), rests_on), writers)
    folder.say(f"{written}\nIn {study.path / EXPORT}")


def _record(key: str, rests_on: dict[str, str]) -> dict[str, Any]:
    return {"key": key, "rests_on": rests_on, "seconds": 0.0}


def _analyses(study: Study) -> dict[str, str]:
    stages = study.folder.stages
    return {stage: stages[stage]["key"] for stage in (*STAGES, "variants") if stage in stages}
