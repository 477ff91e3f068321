"""Figures of strata: where they lie, how well they balance, and what shapes they take."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bayesmclr.plots.style import BLUE, GREY, INK, ROLE_COLOURS, VERMILION, message, prepared

MOST_DRAWN = 6000
MOST_SHAPES = 16


def plot_strata(places: pd.DataFrame, shape_counts: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """People on the first two axes, linked within strata. With no axis there are only shapes to show."""
    if "EV1" not in places:
        ax = plot_shapes(shape_counts, ax)
        ax.set_title("Strata (no axis of ancestry)")
        return ax
    ax = prepared(ax)
    shown, title = _thinned(places), "Strata on the eigenmap"
    if len(shown) < len(places):
        title += f" ({len(shown):,} of {len(places):,} people)"
    if "EV2" in shown:
        ax.set_ylabel("EV2")
        ax.set_aspect("equal", adjustable="datalim")
    else:
        rows = {"control": 0, "case": 1, "proband": 2}
        rows = {role: row for row, role in enumerate(role for role in rows if role in set(shown["role"]))}
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(shown))
        shown = shown.assign(EV2=shown["role"].map(rows).fillna(0) + jitter)
        ax.set_yticks(list(rows.values()), [f"{role}s" for role in rows])

    placed, aside = shown[shown["stratum"] > 0], shown[shown["stratum"] == 0]
    ends = [placed[side] for side in (placed["role"] != "control", placed["role"] == "control")]
    # Linking everyone to the first of the other side draws a star in full, and stays short for n:m strata.
    segments = [
        own.merge(other.drop_duplicates("stratum"), on="stratum")[["EV1_x", "EV2_x", "EV1_y", "EV2_y"]]
        for own, other in (ends, ends[::-1])
    ]
    lines = np.unique(np.vstack([segments[0], segments[1].iloc[:, [2, 3, 0, 1]]]), axis=0).reshape(-1, 2, 2)
    faint = 0.6 if "EV2" in places else 0.2
    ax.add_collection(LineCollection(list(lines), colors=INK, lw=0.5, alpha=faint, rasterized=True))
    size = float(np.clip(8000 / max(len(shown), 1), 3, 24))
    if len(aside):
        ax.scatter(
            "EV1",
            "EV2",
            size,
            INK,
            marker="x",
            data=aside,
            lw=0.4,
            label="set aside",
            rasterized=True,
            zorder=2,
        )
    for role, colour in ROLE_COLOURS.items():
        if len(people := placed[placed["role"] == role]):
            ax.scatter("EV1", "EV2", size, colour, data=people, lw=0, label=role, rasterized=True, zorder=3)
    ax.set(xlabel="EV1", title=title)
    ax.legend(
        frameon=False,
        markerscale=(30 / size) ** 0.5,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.14),
        ncols=4,
        handletextpad=0,
        columnspacing=1,
    )
    return ax


def _thinned(places: pd.DataFrame) -> pd.DataFrame:
    """Whole strata, and the same share of those set aside, up to about `MOST_DRAWN` people."""
    draws = np.random.default_rng(0).random(len(places) + places["stratum"].max() + 1)
    lots = np.where(places["stratum"] > 0, draws[places["stratum"]], draws[-len(places) :])
    return places.iloc[np.sort(np.argsort(lots, kind="stable")[:MOST_DRAWN])]


def plot_balance(balance: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The standardised difference on each axis, before and after matching."""
    ax = prepared(ax, (5.5, 1.8 + 0.2 * len(balance)))
    ax.set(title="Balance", xlabel="Affected less controls (standard deviations)")
    if balance.dropna().empty:
        return message(ax, "No axis of ancestry to balance")
    rows = np.arange(len(balance))
    ax.axvline(0, color=INK, lw=0.6)
    ax.hlines(rows, balance["before"], balance["after"], color=GREY, lw=0.8)
    ax.plot(balance["before"], rows, "o", color=VERMILION, mfc="white", label="before")
    ax.plot(balance["after"], rows, "o", color=BLUE, label="after")
    ax.set_yticks(rows, balance["axis"])
    ax.set_ylim(len(balance) - 0.5, -0.5)
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
    return ax


def plot_distances(distances: pd.DataFrame, caliper: float | None, ax: Axes | None = None) -> Axes:
    """A histogram of the strata's mean distances."""
    ax = prepared(ax, (5.5, 3))
    ax.set(title="Distances within strata", xlabel="Mean distance, affected to control", ylabel="Strata")
    if distances.empty or not distances["mean"].any():
        return message(ax, "No distance within any stratum")
    ax.hist(distances["mean"], bins=40, color=BLUE)
    if caliper:
        ax.axvline(caliper, color=VERMILION, ls="--", label="caliper")
        ax.legend(frameon=False)
    return ax


def plot_shapes(shape_counts: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Counts of strata by affected people to controls. The rarest shapes share a bar."""
    ax = prepared(ax, (5.5, 3))
    affected = (shape_counts["probands"] + shape_counts["cases"]).rename("affected")
    counts = shape_counts.groupby([affected, "controls"])["strata"].sum()
    common = sorted(counts.nlargest(MOST_SHAPES).index, key=lambda shape: shape[1] / max(shape[0], 1e-9))
    bars = {f"{ill}:{well}": counts[ill, well] for ill, well in common}
    if others := counts.sum() - sum(bars.values()):
        bars["other"] = others
    ax.bar(list(bars), list(bars.values()), color=BLUE)
    ax.set_xlim(min(-0.6, len(bars) / 2 - 3), max(len(bars) - 0.4, len(bars) / 2 + 2))
    ax.tick_params("x", labelrotation=90 if len(bars) > 10 else 0)
    ax.set(title="Shapes of strata", xlabel="Affected : controls", ylabel="Strata")
    return ax
