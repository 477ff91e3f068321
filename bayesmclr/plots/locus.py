"""A screen's p-values around one variant, above the genes there."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.arrays import Floats
from bayesmclr.plots.screen import LOG_P
from bayesmclr.plots.style import BLUE, GREEN, GREY, INK, ORANGE, SKY, VERMILION, prepared

GENE_ROWS = 4
LD_BANDS = {0.8: VERMILION, 0.6: ORANGE, 0.4: GREEN, 0.2: SKY, 0.0: BLUE}


def locus_plot(
    near: pd.DataFrame, lead: str, window: tuple[int, int], genes: pd.DataFrame | None, ax: Axes | None = None
) -> Axes:
    """Plot the rows `near` of a screen, in megabases.

    An ``r2`` column colours the points, and a true ``credible`` rings them. `genes` has ``start``, ``end``,
    ``strand`` and ``name``.
    """
    ax = prepared(ax, (10, 3.4))
    x, y = near["base_pair_location"].to_numpy() / 1e6, near["neg_log_10_p_value"].to_numpy()
    is_lead, top = (near["variant_id"] == lead).to_numpy(), max(np.nanmax(y, initial=0), 2)
    style: dict[str, Any] = {"ms": 5 if len(near) < 1000 else 3.5, "mew": 0, "rasterized": len(near) > 500}
    if "r2" in near:
        by_linkage(ax, x[~is_lead], y[~is_lead], near["r2"].to_numpy()[~is_lead], **style)
    else:
        ax.plot(x[~is_lead], y[~is_lead], "o", color=BLUE, **style)
    ax.plot(x[is_lead], y[is_lead], "D", color=INK, ms=6, label="lead", zorder=4)
    if "credible" in near and (ringed := near["credible"].to_numpy()).any():
        ax.plot(x[ringed], y[ringed], "o", mfc="none", mec=INK, mew=0.7, ms=11, label="credible set")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small", handletextpad=0)
    margin = max(window[1] - window[0], 1) / 60
    ax.set(xlim=((window[0] - margin) / 1e6, (window[1] + margin) / 1e6), ylabel=LOG_P)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.set_xlabel(f"Position on chromosome {near['chromosome'].iloc[0]} (Mb)", parse_math=False)
    depth = 0 if genes is None else _draw_genes(ax, genes, window, step=0.13 * top)
    ax.set_ylim(-depth, 1.08 * top)
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.08 * top])
    return ax


def by_linkage(ax: Axes, x: Floats, y: Floats, r2: Floats, **style: Any) -> None:
    """Draw points in the colour of their band of `r2`, with the most strongly linked on top."""
    ceiling = np.inf
    for floor, colour in LD_BANDS.items():
        if (band := (r2 >= floor) & (r2 < ceiling)).any():
            label = f"r² ≥ {floor}" if floor else "r² < 0.2"
            ax.plot(x[band], y[band], "o", color=colour, label=label, zorder=2 + floor, **style)
        ceiling = floor


def _draw_genes(ax: Axes, genes: pd.DataFrame, window: tuple[int, int], step: float) -> float:
    """Draw under zero the genes that have room, the longest first, and return the depth taken."""
    letter = (window[1] - window[0]) / 130
    genes = genes.assign(start=genes["start"].clip(*window), end=genes["end"].clip(*window))
    genes = genes.iloc[np.argsort((genes["start"] - genes["end"]).to_numpy(), kind="stable")]
    taken: list[list[tuple[float, float]]] = [[] for _ in range(GENE_ROWS)]
    for start, end, strand, name in genes.drop_duplicates("name")[
        ["start", "end", "strand", "name"]
    ].to_numpy():
        label = {"+": "{}→", "-": "←{}"}.get(strand, "{}").format(name[:20])
        half = letter * (len(label) + 2) / 2
        middle = np.clip((start + end) / 2, window[0] + half, window[1] - half)
        left, right = min(start, middle - half), max(end, middle + half)
        for row, spans in enumerate(taken):
            if all(right < first or left > last for first, last in spans):
                spans.append((left, right))
                level = -step * (row + 0.5)
                ax.plot([start / 1e6, end / 1e6], [level, level], color=BLUE, lw=2.5)
                ax.text(
                    middle / 1e6, level - step / 6, label, size=7.5, ha="center", va="top", parse_math=False
                )
                break
    if rows := sum(map(bool, taken)):
        ax.axhline(0, color=GREY, lw=0.6, zorder=0)
    return step * (rows + 0.4) if rows else 0
