"""Turning a result's plot into an image inside the page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.report.blocks import Picture
from bayesmclr.report.wording import p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Spots = tuple[Floats, Floats, pd.DataFrame]
"""The x and y of a plot's variants, and their rows of the screen."""

HALF, WIDE = (5.0, 3.7), (10.0, 3.4)
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesmclr",
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica", "sans-serif"],
    "axes.titlesize": "medium",
}
_HOVER_CELL = 3
"""In points. Of the variants in one such square, hovering names the strongest."""


def picture(
    plot: Callable[["Axes"], object],
    caption: str,
    size: tuple[float, float] = HALF,
    spots: Callable[["Axes"], Spots] | None = None,
) -> Picture:
    """Draw `plot` on new axes of `size` inches, whatever style the user has set."""
    import matplotlib.style
    from matplotlib.figure import Figure

    image = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(size, layout="constrained")
        plot(ax := figure.add_subplot())
        located = None if spots is None else spots(ax)
        figure.savefig(image, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    width, height = round(72 * size[0]), round(72 * size[1])
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    points = [] if located is None else _hover_points(ax, *located, width, height)
    return Picture(source, width, height, caption, points)


def _hover_points(ax: "Axes", x: Floats, y: Floats, rows: pd.DataFrame, width: int, height: int) -> list[Any]:
    origin, corner = (ax.transData + ax.figure.transFigure.inverted()).transform([(0, 0), (1, 1)])
    shown = np.flatnonzero(np.isfinite(y))
    across, up = (origin[k] + (corner - origin)[k] * values[shown] for k, values in enumerate((x, y)))
    cell = (across * (width / _HOVER_CELL)).astype(np.int64) * height
    cell += (up * (height / _HOVER_CELL)).astype(np.int64)
    highest = np.full(cell.max(initial=0) + 1, -np.inf)
    np.maximum.at(highest, cell, up)
    best = np.flatnonzero(up == highest[cell])
    best = best[np.unique(cell[best], return_index=True)[1]]
    named = rows[["variant_id", "neg_log_10_p_value"]].iloc[shown[best]]
    return [
        [round(1000 * left, 1), round(1000 * (1 - bottom), 1), f"{variant[:80]}\np = {p_value(strength)}"]
        for left, bottom, (variant, strength) in zip(
            across[best].tolist(), up[best].tolist(), named.to_numpy().tolist(), strict=True
        )
    ]
