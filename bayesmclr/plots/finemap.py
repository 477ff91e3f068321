"""Pictures of a fine-mapped locus."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.plots.locus import by_linkage
from bayesmclr.plots.screen import LOG_P
from bayesmclr.plots.style import GREY, INK, PALETTE, prepared

_SHAPES = "osD^v"


def _set_colour(number: int) -> str:
    return PALETTE[(number - 1) % 6]


def _along_locus(table: pd.DataFrame, genes: pd.DataFrame | None, ax: Axes) -> pd.Series:
    """Each variant's x. Labels the axis, and names the HLA genes above the plot."""
    place, chromosome = table["base_pair_location"], table["chromosome"].iloc[0]
    if (place <= 0).any() or place.nunique() == 1:
        ax.set_xlabel("Variant")
        return pd.Series(np.arange(1, len(table) + 1), table.index)
    unit, scale = ("Mb", 1e6) if place.max() > 1e5 else ("bp", 1)
    ax.set_xlabel(f"Position on chromosome {chromosome} ({unit})", parse_math=False)
    ax.ticklabel_format(axis="x", useOffset=False)
    if genes is not None and chromosome == "6":
        last, level = -np.inf, 0
        for gene, start, end in genes.itertuples(index=False):
            if start <= place.max() + 5000 and end >= place.min() - 5000:
                middle = (start + end) / 2
                level = (level + 1) % 3 if middle - last < 0.07 * np.ptp(place) else 0
                ax.axvspan(start / scale, end / scale, color="#E6E6E6", zorder=0)
                spot = (middle / scale, 1)
                ax.annotate(
                    gene,
                    spot,
                    (0, 2 + 8 * level),
                    ("data", "axes fraction"),
                    "offset points",
                    ha="center",
                    size=7,
                    style="italic",
                )
                last = middle
    return place / scale


def _legend(ax: Axes, title: str) -> None:
    legend = ax.legend(
        title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8, title_fontsize=8
    )
    for text in (legend.get_title(), *legend.get_texts()):
        text.set_parse_math(False)


def inclusion(table: pd.DataFrame, genes: pd.DataFrame | None, ax: Axes | None) -> Axes:
    """Plot one locus's inclusion probabilities, with a colour for each credible set."""
    ax = prepared(ax, (8.5, 3.4))
    ax.set(ylabel="Inclusion probability", ylim=(-0.03, 1.05))
    if not table.empty:
        x, outside = _along_locus(table, genes, ax), table["credible_set"].isna()
        ax.plot(x[outside], table.loc[outside, "pip"], "o", color=GREY, ms=3, mew=0, rasterized=True)
        for number, members in table.groupby("credible_set"):
            lead = members.loc[members["pip"].idxmax(), "variant_id"][:26]
            label = f"{number}: {lead}" + (f" and {len(members) - 1:,} more" if len(members) > 1 else "")
            shape = _SHAPES[(number - 1) % len(_SHAPES)]
            ax.plot(
                x[members.index], members["pip"], shape, color=_set_colour(number), mec="white", label=label
            )
    if table["credible_set"].count():
        _legend(ax, "Credible sets")
    else:
        ax.text(0.5, 0.9, "No credible set", transform=ax.transAxes, ha="center", color=INK)
    return ax


def regional(table: pd.DataFrame, genes: pd.DataFrame | None, ax: Axes | None) -> Axes:
    """Plot one locus's p-values, coloured by r squared with the best variant."""
    ax = prepared(ax, (8.5, 3.4))
    ax.set_ylabel(LOG_P)
    if table.empty:
        return ax
    x, y, r2 = _along_locus(table, genes, ax), table["neg_log_10_p_value"], table["r2_lead"]
    lead = y.idxmax()
    by_linkage(ax, x.to_numpy(), y.to_numpy(), r2.to_numpy(), ms=4, mew=0, rasterized=True)
    ax.plot(x[lead], y[lead], "D", color=INK, zorder=4)
    _legend(ax, f"r\N{SUPERSCRIPT TWO} with \N{BLACK DIAMOND}\n{table.loc[lead, 'variant_id'][:26]}")
    return ax


def heat_map(linkage: pd.DataFrame, table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Plot r squared between the likeliest variants, whose names take their set's colour."""
    ax = prepared(ax, (6.2, 4.8))
    names = linkage["first"].unique().tolist()
    if not names:
        return ax
    image = ax.imshow(linkage["r"].to_numpy().reshape(len(names), -1) ** 2, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="r\N{SUPERSCRIPT TWO}", shrink=0.6)
    sets = table.set_index("variant_id").loc[names, "credible_set"]
    labels = [name[:26] + ("" if pd.isna(number) else f" [{number}]") for name, number in sets.items()]
    ax.set_yticks(range(len(names)), labels, size=6.5, parse_math=False)
    ax.set(xticks=[], xlabel="The same variants, in order of position; [credible set]")
    for label, number in zip(ax.get_yticklabels(), sets, strict=True):
        label.set_color(GREY if pd.isna(number) else _set_colour(number))
    return ax
