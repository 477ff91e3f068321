"""Pictures of HLA alleles and amino-acid positions."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from bayesmclr.plots.style import BLUE, GREY, INK, VERMILION, prepared

MOST_ALLELES = 30
NAMED_POSITIONS = 5


def forest(alleles: pd.DataFrame, ax: Axes | None) -> Axes:
    """Plot the commonest alleles of one gene: each alone, and in the hierarchical model."""
    shown = alleles.nlargest(MOST_ALLELES, "frequency").sort_index()
    ax, y = prepared(ax, (6, 1.4 + 0.2 * len(shown))), np.arange(len(shown))
    alone, reach = shown["beta"], 1.96 * shown["standard_error"]
    series: list[tuple[Any, ...]] = [
        ("alone, against all others", GREY, -0.18, alone, alone - reach, alone + reach),
        (
            "hierarchical, against the average",
            BLUE,
            0.18,
            *(shown[f"beta_{k}"] for k in ("mean", "lower", "upper")),
        ),
    ]
    for label, colour, shift, middle, lower, upper in series:
        ax.hlines(y + shift, np.exp(lower.clip(-9, 9)), np.exp(upper.clip(-9, 9)), color=colour, lw=1.2)
        ax.plot(np.exp(middle), y + shift, "o", color=colour, ms=3.5, label=label)
    ax.axvline(1, color=INK, lw=0.7)
    low, high = np.nanmin([*shown["beta_lower"], -0.2]) - 0.6, np.nanmax([*shown["beta_upper"], 0.2]) + 0.6
    ax.set(xscale="log", xlim=np.exp([low, high]), ylim=(len(y) - 0.4, -0.6))
    ax.set_xlabel("Relative risk per copy, with 95% interval")
    ax.xaxis.set(major_locator=LogLocator(2), minor_locator=NullLocator(), major_formatter="{x:.3g}")
    names = [f"{row.gene}*{row.allele} ({row.frequency:.1%})" for row in shown.itertuples()]
    ax.set_yticks(y, names, size=8)
    ax.legend(loc="lower center", bbox_to_anchor=(0.4, 1), ncols=2, frameon=False, fontsize=8)
    return ax


def by_position(tests: pd.DataFrame, ax: Axes | None) -> Axes:
    """Plot the omnibus p-value at each position of one protein, naming the best."""
    ax = prepared(ax, (7, 3.2))
    x, y = tests["position"].astype(int), tests["neg_log_10_p_value"]
    ax.vlines(x, 0, y, color=BLUE, lw=1)
    ax.plot(x, y, "o", color=BLUE, ms=3)
    ax.plot(x[y == y.max()], y[y == y.max()], "o", color=VERMILION, ms=5)
    named: list[int] = []
    for row in y.nlargest(NAMED_POSITIONS).index:
        if all(abs(x[row] - x[k]) > 0.04 * np.ptp(x) or abs(y[row] - y[k]) > 0.07 * y.max() for k in named):
            ax.annotate(
                str(x[row]), (x[row], y[row]), (0, 4), textcoords="offset points", ha="center", size=8
            )
            named.append(row)
    ax.set(xlabel=f"Amino-acid position in HLA-{tests['gene'].iloc[0]}", ylabel=r"Omnibus $-\log_{10} p$")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(0, 1.12 * max(y.max(), 2))
    return ax
