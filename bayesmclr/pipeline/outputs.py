"""The files that draw on several stages: everyone's fate, the report and exports."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr import __version__
from bayesmclr.assoc.registry import METHODS
from bayesmclr.cohort import Cohort
from bayesmclr.files import write_tsv
from bayesmclr.pipeline.fingerprints import digest, file_fingerprint, named_files
from bayesmclr.pipeline.folder import EXPORT, STATE
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.study import Study


def write_samples(study: Study) -> None:
    """Write ``samples.tsv``: each person's role in the screen or, before that, in the latest stage."""
    folder, stages = study.folder, study.folder.stages
    rests_on = {name: stages[name]["key"] for name in ("qc", "match", "screen") if name in stages}
    if folder.is_current("samples", key := digest(rests_on)):
        return
    screen = stages.get("screen")
    if screen and METHODS[screen["options"]["method"]].keeps_relatives:
        fates = _everyone_with_a_phenotype(study.cohort)
    elif "match" in (screen["rests_on"] if screen else stages):
        fates = study.strata.fates(study.cohort)
    else:
        fates = study.cohort.table
    record = {"key": key, "rests_on": rests_on, "seconds": 0.0}
    folder.commit("samples", record, {"samples.tsv": partial(write_tsv, fates)})


def _everyone_with_a_phenotype(cohort: Cohort) -> pd.DataFrame:
    """Roles under a method that allows for relatives."""
    fates, samples = cohort.table, cohort.samples
    known = [samples["status"] == 1, samples["status"] == 0, samples["trait"].notna()]
    fates.loc[samples.index, "role"] = np.select(known, ["case", "control", "control"], "excluded")
    fates.loc[samples.index, "reason"] = np.select(
        known, ["", "", "has a quantitative trait"], "no phenotype"
    )
    return fates


def write_report(study: Study, options: Mapping[str, Any]) -> None:
    """Write ``report.html`` from every finished stage, or ``loci.html`` for chosen variants or a region."""
    from bayesmclr.report import report

    def write(path: Path) -> None:
        report(path, *results, provenance=study.manifest, **options)

    folder, name = study.folder, "loci" if options.keys() & {"variants", "region"} else "report"
    rests_on = _analyses(study)
    key = digest([__version__, rests_on, options, [*map(file_fingerprint, named_files([*options.values()]))]])
    if not folder.is_current(name, key):
        results = study.results()
        folder.commit(name, {"key": key, "rests_on": rests_on, "seconds": 0.0}, {f"{name}.html": write})
    folder.say(f"Report: {folder.path / name}.html")


def write_exports(study: Study, options: Mapping[str, Any]) -> None:
    """Write other programs' formats into ``export``, where they are removed once they are stale."""
    from bayesmclr.report import export

    folder = study.folder
    with TemporaryDirectory(dir=study.path / STATE) as scratch:
        written = export(scratch, *study.results(), provenance=study.manifest, **options)
        folder.claim([f"{EXPORT}/{Path(path).name}" for path in written.table["path"]])
        (study.path / EXPORT).mkdir(exist_ok=True)
        for name, paths in written.table.groupby("format")["path"]:
            record = {
                "key": digest([_analyses(study), options]),
                "rests_on": _analyses(study),
                "seconds": 0.0,
            }
            folder.commit(
                f"export {name}",
                record,
                {f"{EXPORT}/{Path(path).name}": Path(path).replace for path in paths},
            )
    folder.say(f"{written}\nIn {study.path / EXPORT}")


def _analyses(study: Study) -> dict[str, str]:
    return {stage: record["key"] for stage, record in study.folder.stages.items() if stage in STAGES}
