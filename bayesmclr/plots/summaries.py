"""Small labelled charts: counts, and estimates with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.plots.style import BLUE, GREY, prepared


def _labelled(labels: pd.Index | pd.Series, title: str, ax: Axes | None) -> Axes:
    ax = prepared(ax, (6.0, 1.1 + 0.3 * len(labels)))
    ax.set_yticks(np.arange(len(labels)), list(map(str, labels)), fontsize="small", parse_math=False)
    ax.set(xlabel=title, ylim=(len(labels) - 0.4, -0.6))
    return ax


def counts(values: pd.Series, title: str, ax: Axes | None) -> Axes:
    """A bar for each of `values`, named by its index."""
    ax = _labelled(values.index, title, ax)
    ax.bar_label(ax.barh(np.arange(len(values)), values, color=BLUE), fmt="{:,.0f}", padding=3)
    return ax


def intervals(
    labels: pd.Series, middle: pd.Series, lower: pd.Series, upper: pd.Series, title: str, ax: Axes | None
) -> Axes:
    """A point and an interval for each label, with a line at zero."""
    ax = _labelled(labels, title, ax)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(np.arange(len(labels)), lower, upper, color=BLUE)
    ax.plot(middle, np.arange(len(labels)), "o", color=BLUE)
    return ax
