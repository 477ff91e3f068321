"""One figure or table of a paper, made again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.plots.style import BLUE, GREEN, INK, ORANGE, PURPLE, VERMILION, prepared
from bayesmclr.results import Result

COLOURS = {
    "mCLR": ORANGE,
    "mCLR, paper's recipe": PURPLE,
    "combined": INK,
    "GC": INK,
    "PC10": BLUE,
    "MM": VERMILION,
    "MCP": GREEN,
}
"""The review's methods have the colours of its own figures."""


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Result):
    """Our result beside the paper's.

    Attributes
    ----------
    source
        Which data were used, real or simulated, and how much.
    table
        Each ``quantity``, what the ``paper`` says of it in its text, and ``ours``.
    differences
        Where and why the two differ.
    values
        The numbers that the figure is drawn from.
    draw
        Draws `values` on `panels` axes.
    """

    title: str
    source: str
    table: pd.DataFrame
    differences: str
    values: pd.DataFrame
    draw: Callable[[pd.DataFrame, list[Axes]], None]
    panels: int = 1

    def summary(self) -> dict[str, str]:
        """The title, the data, and each quantity."""
        rows = {name: f"{ours} (paper: {paper})" for name, paper, ours in self.table.to_numpy().tolist()}
        return {"reproduces": self.title, "data": self.source} | rows

    @property
    def inches(self) -> tuple[float, float]:
        """The width and height that suit the figure."""
        return min(2.2 + 2.8 * self.panels, 11.5), 3.2

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw our version of the figure, its panels side by side in place of `ax`. Returns the first."""
        ax = prepared(ax, self.inches)
        grid = (ax.get_subplotspec() or ax.figure.add_gridspec()[0]).subgridspec(1, self.panels)
        panels = [prepared(ax.figure.add_subplot(grid[number])) for number in range(self.panels)]
        ax.remove()
        self.draw(self.values, panels)
        return panels[0]

    def markdown(self, image: str) -> str:
        """A section of a page, which shows the file `image`."""
        rows = [("Quantity", "Paper", "Ours"), ("---",) * 3, *self.table.to_numpy().tolist()]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        parts = [f"## {self.title}", self.source, f"![{self.title}]({image})", table, self.differences]
        return "\n\n".join(parts) + "\n"

    def _repr_html_(self) -> str:
        table = self.table.to_html(index=False, border=0)
        source, differences = escape(self.source), escape(self.differences)
        return f"<div><strong>{escape(self.title)}</strong><p>{source}</p>{table}<p>{differences}</p></div>"


def side_by_side(rows: Iterable[tuple[str, str, str]]) -> pd.DataFrame:
    """A `Reproduction.table` from rows of a quantity, the paper's word and ours."""
    return pd.DataFrame(rows, columns=["quantity", "paper", "ours"])


def span(values: pd.Series, digits: int = 3) -> str:
    """The least and the greatest of `values`, in words."""
    return f"{values.min():.{digits}f} to {values.max():.{digits}f}"


def with_error(values: pd.Series, digits: int = 3) -> str:
    """The mean of independent replicates, and its standard error if there are several."""
    error = f" (s.e. {values.sem():.{digits}f})" if len(values) > 1 else ""
    return f"{values.mean():.{digits}f}{error}"


def share_below(neg_log_10_p: pd.Series, level: float) -> float:
    """The share of variants with p below `level`. One that could not be tested is not rejected."""
    return float((neg_log_10_p > -np.log10(level)).mean())
