"""What each format is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesmclr.report.results import Results


@dataclass(frozen=True)
class Request:
    """The results, and the options of `export`."""

    study: Results
    variants: Sequence[str]
    build: str | None
    threads: int | None


@dataclass(frozen=True)
class Output:
    """Given the path of `name`, `write` writes that path with each of `endings`."""

    name: str
    rows: int
    write: Callable[[Path], object]
    endings: Sequence[str] = ("",)


@dataclass(frozen=True)
class Plan:
    """A format's files, before any is written. With no file, `notes` say why."""

    outputs: Sequence[Output] = ()
    notes: Sequence[str] = ()


def lacking(reason: str) -> Plan:
    """The plan of a format that these results cannot give."""
    return Plan(notes=[reason])
