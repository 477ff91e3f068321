"""Several methods' p-values side by side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.arrays import Floats
from bayesmclr.plots.screen import LOG_P, quantile_quantile
from bayesmclr.plots.style import INK, prepared


def quantile_panels(log_p: pd.DataFrame, lambdas: Floats, ax: Axes | None) -> Axes:
    """A Q-Q plot of each column of -log10 p, on one scale, as insets that fill `ax`."""
    rows = -(-log_p.shape[1] // 5)
    columns = -(-log_p.shape[1] // rows)
    ax = prepared(ax, (0.4 + 2.3 * columns, 2.8 * rows))
    ax.set_axis_off()
    # One huge signal would flatten the part of every panel that shows calibration.
    ceiling = 4 * np.log10(len(log_p) + 10)
    top = min(np.nanmax(log_p.to_numpy(), initial=np.log10(len(log_p) + 1) + 1), ceiling)
    for number, (method, inflation) in enumerate(zip(log_p, lambdas, strict=True)):
        row, column = divmod(number, columns)
        panel = ax.inset_axes((column / columns, (rows - 1 - row) / rows, 0.88 / columns, 0.7 / rows))
        quantile_quantile({method: np.minimum(log_p[method].to_numpy(), top)}, panel)
        if legend := panel.get_legend():
            legend.remove()
        if (log_p[method] > top).any():
            panel.text(0.03, 0.93, f"up to {log_p[method].max():.0f}", transform=panel.transAxes, size=8)
        title = (
            f"{method}\n\N{GREEK SMALL LETTER LAMDA} = {inflation:.3f}" if np.isfinite(inflation) else method
        )
        panel.set_title(title, size=10)
        panel.tick_params(labelleft=column == 0)
        panel.set(
            ylim=(0, 1.05 * top),
            ylabel=panel.get_ylabel() * (column == 0),
            xlabel=panel.get_xlabel() * (number + columns >= log_p.shape[1]),
        )
    return ax


def hit_grid(log_p: pd.DataFrame, hit: float, ax: Axes | None) -> Axes:
    """A shaded table of -log10 p, variants by methods, with hits in bold."""
    ax = prepared(ax, (2.4 + 0.6 * log_p.shape[1], 1.6 + 0.25 * len(log_p)))
    values, threshold = log_p.to_numpy(), -np.log10(hit)
    ax.pcolormesh(values, cmap="Blues", vmin=0, vmax=3 * threshold, edgecolors="white")
    for (row, column), value in np.ndenumerate(values):
        ax.text(
            column + 0.5,
            row + 0.5,
            f"{value:.1f}" if np.isfinite(value) else "NA",
            ha="center",
            va="center",
            size=8,
            color="white" if value > 1.8 * threshold else INK,
            weight="bold" if value > threshold else "normal",
        )
    ax.set_xticks(np.arange(log_p.shape[1]) + 0.5, log_p.columns, rotation=40, ha="right", size=9)
    ax.set_yticks(np.arange(len(log_p)) + 0.5, log_p.index.str[:24], size=8, parse_math=False)
    ax.invert_yaxis()
    ax.set_title(f"{LOG_P}; hits in bold", size=10)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax
