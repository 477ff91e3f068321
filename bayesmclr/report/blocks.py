"""What pages are built from. Every string is plain text, which the templates escape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmclr.report.wording import number, relative_risk


@dataclass(frozen=True)
class Text:
    """A paragraph. `lead` opens it in bold, and links to the section `link`."""

    text: str
    lead: str = ""
    link: str = ""


@dataclass(frozen=True)
class Facts:
    """A result's summary and notes."""

    facts: Mapping[str, str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Cell:
    """A table's cell. It sorts by `key` if it has one, and else by its text."""

    text: str
    key: float | None = None
    link: str = ""
    detail: str = ""

    @classmethod
    def of(cls, value: float, form: Callable[[float], str] | str = number, detail: str = "") -> "Cell":
        """A number, written by a function or a format. A missing one makes an empty cell."""
        if np.isnan(value):
            return cls("")
        text = number(value, form) if isinstance(form, str) else form(value)
        return cls(text, float(np.clip(value, -1e300, 1e300)), detail=detail)


@dataclass(frozen=True)
class Table:
    """Rows of cells. A column whose cells have keys is aligned as numbers."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    sortable: bool = False

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Cell]], caption: str = "", *, sortable: bool = False) -> "Table":
        """A table from cells by column title. A column that is empty throughout is left out."""
        titles = dict.fromkeys(title for row in rows for title in row)
        columns = [title for title in titles if any(title in row and row[title].text for row in rows)]
        cells = [[row.get(title, Cell("")) for title in columns] for row in rows]
        return cls(columns, cells, caption, sortable)

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        return [any(cell.key is not None for cell in column) for column in zip(*self.rows, strict=True)]


@dataclass(frozen=True)
class Picture:
    """A figure as a data URI, with its size in points.

    `points` are what hovering names: ``[x, y, label]``, in thousandths of the width and height.
    """

    source: str
    width: int
    height: int
    caption: str
    points: Sequence[Any] = ()


@dataclass(frozen=True)
class Estimate:
    """A log relative risk with its 95% interval, and what it rests on."""

    label: str
    beta: float
    lower: float
    upper: float
    detail: str = ""


@dataclass(frozen=True)
class Forest:
    """Estimates of one effect, each with a bar on a common scale."""

    title: str
    estimates: Sequence[Estimate]
    caption: str
    form: Callable[[float], str] = relative_risk

    def percent(self, beta: float) -> float:
        """How far across the scale `beta` lies."""
        ends = np.array([0.0, *(end for one in self.estimates for end in (one.beta, one.lower, one.upper))])
        low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
        return round(4 + 92 * float(np.clip((beta - low) / max(high - low, 1e-9), 0, 1)), 1)


@dataclass(frozen=True)
class References:
    """Sources, numbered from 1."""

    sources: Sequence[str]


@dataclass(frozen=True)
class Columns:
    """Blocks that stand side by side where there is room."""

    blocks: Sequence["Block"]


type Block = Text | Facts | Table | Picture | Forest | References | Columns


@dataclass(frozen=True)
class Section:
    """A titled part of the report. `anchor` is made by the program, never from a user's text."""

    anchor: str
    title: str
    blocks: Sequence[Block]
    subtitle: str = ""
