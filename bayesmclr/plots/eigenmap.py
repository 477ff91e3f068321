"""Maps of ancestry, and their eigenvalues."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesmclr.arrays import Floats
from bayesmclr.plots.style import BLUE, GREY, PALETTE, ROLE_COLOURS, message, prepared

MARKERS = "o^sDvPX"
MOST_IN_LEGEND = 24
GOLDEN_RATIO = (1 + 5**0.5) / 2


def plot_eigenmap(
    points: Floats,
    labels: pd.Series | None,
    *,
    names: Sequence[str],
    behind: Floats | None = None,
    if_empty: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw people on up to two axes, with a colour and marker for each label.

    One axis is drawn as a strip at arbitrary heights, and none as the message `if_empty`.

    Parameters
    ----------
    points, behind
        Shape (people, len(names)). `behind` is a base sample, drawn in grey.
    labels
        One a person. Fractional numbers get a colour scale.
    """
    ax = prepared(ax)
    if not names:
        return message(ax, if_empty)
    size = float(np.clip(9000 / max(len(points), 1), 3, 24))
    style: dict[str, Any] = {"s": size, "linewidths": 0, "rasterized": len(points) > 2000}
    if behind is not None:
        ax.scatter(*_plane(behind).T, color="#D4D4D4", label="base", **style)
    plane = _plane(points)
    if labels is None:
        ax.scatter(*plane.T, color=BLUE, alpha=0.8, **style)
    elif pd.api.types.is_float_dtype(labels) and labels.nunique() > MOST_IN_LEGEND:
        ax.figure.colorbar(ax.scatter(plane[:, 0], plane[:, 1], c=labels, **style), ax=ax, label=labels.name)
    else:
        codes, groups = pd.factorize(labels.convert_dtypes(), sort=True, use_na_sentinel=False)
        sizes = np.bincount(codes)
        for code, group in enumerate(groups):
            name = "unlabelled" if pd.isna(group) else str(group)
            ax.scatter(
                *plane[codes == code].T,
                color=GREY if pd.isna(group) else ROLE_COLOURS.get(name, PALETTE[code % len(PALETTE)]),
                marker=MARKERS[code % len(MARKERS)],
                alpha=0.85,
                label=name.replace("$", r"\$"),
                zorder=2 - sizes[code] / len(codes),  # Small groups go on top.
                **style,
            )
    if 0 < len(ax.get_legend_handles_labels()[1]) <= MOST_IN_LEGEND:
        ax.legend(
            title=None if labels is None else labels.name,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize="small",
            markerscale=(30 / size) ** 0.5,
            labelspacing=0.25,
        )
    ax.set_xlabel(names[0])
    if len(names) == 1:
        ax.set(yticks=[], ylim=(-0.5, 1.5))
        ax.spines["left"].set_visible(False)
    else:
        ax.set_ylabel(names[1])
    return ax


def plot_scree(eigenvalues: Floats, dims: int, *, ax: Axes | None = None) -> Axes:
    """Draw eigenvalues by rank, with the first `dims` marked as the map's axes."""
    ax = prepared(ax, (5.5, 3.2))
    if not len(eigenvalues):
        return message(ax, "No map was fitted")
    ranks = np.arange(1, len(eigenvalues) + 1)
    for part, colour, label in [(ranks <= dims, BLUE, "axes of the map"), (ranks > dims, GREY, "left out")]:
        if part.any():
            ax.plot(ranks[part], eigenvalues[part], "o", color=colour, markersize=4.5, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Rank", ylabel="Eigenvalue", xlim=(0.3, len(ranks) + 0.7))
    ax.legend(frameon=False)
    return ax


def _plane(points: Floats) -> Floats:
    return points if points.shape[1] == 2 else np.c_[points, np.arange(len(points)) * GOLDEN_RATIO % 1]
