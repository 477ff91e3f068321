"""The verb `report`: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from bayesmclr import __version__
from bayesmclr.files import PathLike, atomic
from bayesmclr.report import sections
from bayesmclr.report.results import Results
from bayesmclr.results import Result


def report(
    path: PathLike,
    *results: Result | None,
    variants: str | Sequence[str] = (),
    region: str | None = None,
    genes: PathLike | None = None,
    title: str | None = None,
    provenance: Mapping[str, Any] | None = None,
) -> Path:
    """Write a report on `results`, in any order, and return its path."""
    study = Results.of(results)
    parts = []
    if study.cohort is not None:
        parts.append(sections.flow_section(study.cohort, study.people))
    if study.ancestry is not None:
        parts.append(sections.ancestry_section(study.ancestry))
    if study.strata is not None:
        parts.append(sections.matching_section(study.strata, study.ancestry))
    if study.scan is not None:
        parts.append(sections.screen_section(study.scan))
    parts += [sections.other_section(other, f"result-{k}") for k, other in enumerate(study.others, 1)]
    with atomic(path) as scratch:
        scratch.write_text(_render(title=title or "Association study", sections=parts), encoding="utf-8")
    return Path(path)


def _render(**content: Any) -> str:
    import jinja2

    folder = files("bayesmclr.report") / "templates"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesmclr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template("report.html").render(
        style=style, script=script, script_digest=digest, version=__version__, **content
    )
