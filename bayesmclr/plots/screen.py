"""Manhattan and Q-Q plots. Points that would share a pixel are drawn once, so size hardly matters."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import betaincinv

from bayesmclr.arrays import Floats, Ints
from bayesmclr.plots.style import BLUE, GREY, INK, PALETTE, SKY, VERMILION, prepared

LOG_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"


def manhattan(table: pd.DataFrame, hit: float, significant: float, named: pd.Index, ax: Axes | None) -> Axes:
    """Plot a screen's p-values along the genome, with both thresholds, naming the rows `named`."""
    ax = prepared(ax, (10, 3.6))
    x, rank = lay_out_genome(table, ax)
    y, is_hit = table["neg_log_10_p_value"].to_numpy(), table["hit"].to_numpy()
    top = max(np.nanmax(y, initial=0), -np.log10(significant))
    shown = _one_a_pixel(x, y, top)
    colours = np.where(is_hit[shown], VERMILION, np.where(rank[shown] % 2, SKY, BLUE))
    for colour in (BLUE, SKY, VERMILION):
        at = shown[colours == colour]
        large = colour == VERMILION or len(table) < 2000
        ax.plot(x[at], y[at], "o", color=colour, ms=4 if large else 2.2, mew=0, rasterized=True)
    ax.axhline(-np.log10(significant), color=INK, lw=0.7, ls="--")
    ax.axhline(-np.log10(hit), color=GREY, lw=0.7, ls=":")
    placed: list[int] = []
    for row in table.index.get_indexer(named):
        if all(
            abs(x[row] - x[other]) > 0.09 * np.ptp(x) or abs(y[row] - y[other]) > 0.06 * top
            for other in placed
        ):
            label = table["variant_id"].iloc[row][:24]
            ax.annotate(
                label,
                (x[row], y[row]),
                (0, 5),
                textcoords="offset points",
                ha="center",
                size=8,
                parse_math=False,
            )
            placed.append(row)
    ax.set(ylabel=LOG_P, ylim=(0, 1.1 * top))
    ax.margins(x=0.015)
    return ax


def lay_out_genome(table: pd.DataFrame, ax: Axes) -> tuple[Floats, Ints]:
    """Each variant's x and its chromosome's rank; labels the x axis to match."""
    code, names = pd.factorize(table["chromosome"])
    position = table["base_pair_location"].to_numpy().astype(float)
    unplaced = position <= 0
    position[unplaced] = np.linspace(0, max(position.max(), 1) / 2, unplaced.sum())
    if len(names) == 1:
        unit, scale = ("Mb", 1e6) if np.ptp(position) > 1e5 else ("bp", 1)
        ax.set_xlabel(
            "Variant" if unplaced.all() else f"Position on chromosome {names[0]} ({unit})", parse_math=False
        )
        return (np.arange(1.0, len(table) + 1) if unplaced.all() else position / scale), code

    def natural(name: str) -> tuple[float, str]:
        return (
            int(name) if re.fullmatch("[1-9][0-9]*", name) else np.inf,
            {"MT": "Z", "0": "~"}.get(name, name),
        )

    order = np.array(sorted(range(len(names)), key=lambda k: natural(names[k])))
    extent = pd.Series(position).groupby(code).agg(["min", "max"]).to_numpy()[order]
    lengths = extent[:, 1] - extent[:, 0]
    widths = lengths + max(lengths.sum() * 0.1 / len(names), 1)
    starts, rank = np.cumsum(widths) - widths, np.argsort(order)[code]
    ticks: dict[float, str] = {}
    for middle, name in zip(starts + lengths / 2, names[order], strict=True):
        if middle - max(ticks, default=-np.inf) > 0.022 * widths.sum():
            ticks[middle] = "?" if name == "0" else name[:6]
    ax.set_xticks(list(ticks), ticks.values(), size=8, parse_math=False)
    ax.set_xlabel("Chromosome")
    return position + (starts - extent[:, 0])[rank], rank


def _one_a_pixel(x: Floats, y: Floats, top: float, columns: int = 1600, rows: int = 400) -> Ints:
    tested = np.flatnonzero(np.isfinite(y))
    across = ((x[tested] - x.min()) * ((columns - 1) / max(float(np.ptp(x)), 1e-9))).astype(np.int64)
    owner = np.full(columns * rows, -1)
    owner[across * rows + (y[tested] * ((rows - 1) / top)).astype(np.int64)] = tested
    return owner[owner >= 0]


def quantile_quantile(series: Mapping[str, Floats], ax: Axes | None) -> Axes:
    """Plot each series of -log10 p against uniform order statistics."""
    ax = prepared(ax, (4.2, 4.2))
    for number, (label, values) in enumerate(series.items()):
        observed = np.sort(values[np.isfinite(values)])[::-1]
        if not (count := len(observed)):
            continue
        rank = np.unique(np.r_[np.arange(1, min(count, 300) + 1), np.geomspace(1, count, 1500).astype(int)])
        expected = -np.log10(rank / (count + 1))
        if number == 0:
            low, high = (-np.log10(betaincinv(rank, count + 1 - rank, level)) for level in (0.975, 0.025))
            ax.fill_between(expected, low, high, color=GREY, alpha=0.25, lw=0)
            ax.plot([0, expected[0]], [0, expected[0]], color=INK, lw=0.7)
        ax.plot(
            expected, observed[rank - 1], "o", color=PALETTE[number % len(PALETTE)], ms=3, mew=0, label=label
        )
    if ax.lines:
        ax.legend(frameon=False, loc="upper left", markerscale=2, handletextpad=0)
    ax.set(xlabel=f"Expected {LOG_P}", ylabel=f"Observed {LOG_P}", xlim=(0, None), ylim=(0, None))
    return ax
