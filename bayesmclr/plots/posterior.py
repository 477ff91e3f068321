"""Forest plots, and a posterior beside its prior."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from bayesmclr.arrays import Floats
from bayesmclr.plots.style import BLUE, GREY, INK, ORANGE, SKY, VERMILION, message, prepared


def _scale(fit: pd.DataFrame | pd.Series) -> tuple[np.ufunc, str]:
    """How to show beta, and what to call it: a quantitative trait has no relative risk."""
    return (np.exp, "Relative risk") if "relative_risk" in fit else (np.positive, "Change in the trait")


def _effect_axis(ax: Axes, low: float, high: float, scaled: np.ufunc) -> None:
    """An axis between two values of beta, logarithmic for relative risks."""
    ax.axvline(scaled(0), color=GREY, linewidth=0.8, zorder=0)
    if scaled is not np.exp:
        ax.set_xlim(low, high)
        return
    ax.set_xscale("log")
    ax.set_xlim(np.exp(low), np.exp(high))
    if high - low > 2.5:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high - low < 7 else (1,)))
    else:
        ax.xaxis.set_major_locator(
            MaxNLocator(6) if high - low < 1 else LogLocator(subs=(1, 1.5, 2, 3, 5, 7))
        )
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.tick_params(axis="x", which="minor", length=0)


def forest(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each variant's posterior mean and 95% interval, with the screen's estimate where there is one."""
    ax = prepared(ax, (6.5, 1.5 + 0.24 * max(len(table), 3)))
    if table.empty:
        return message(ax, "No variant was fitted")
    row, (scaled, unit) = np.arange(len(table)), _scale(table)
    sound = table["sound"].to_numpy()
    artefact = table.reindex(columns=["artefact_probability"]).to_numpy()[:, 0] > 0.5
    mean, lower, upper = (scaled(table[f"beta_{part}"].to_numpy()) for part in ("mean", "lower", "upper"))
    for shown, colour, marker, label in (
        (sound & ~artefact, BLUE, "o", "posterior, 95% interval"),
        (sound & artefact, ORANGE, "o", "probable artefact"),
        (~sound, VERMILION, "X", "sampling failed"),
    ):
        if shown.any():
            ax.hlines(row[shown], lower[shown], upper[shown], color=colour, linewidth=1.8)
            ax.plot(mean[shown], row[shown], marker, color=colour, markersize=5, label=label)
    if "screen_beta" in table:
        ax.plot(scaled(table["screen_beta"]), row, "|", color=INK, markersize=8, label="screen's estimate")
    values = table.reindex(columns=["beta_mean", "beta_lower", "beta_upper", "screen_beta"]).to_numpy()
    low, high = min(np.nanmin(values), 0), max(np.nanmax(values), 0)
    margin = 0.06 * (high - low) + 0.01
    _effect_axis(ax, low - margin, high + margin, scaled)
    labels = table["variant_id"] + " (" + table["effect_allele"].str[:8] + ")"
    ax.set_yticks(row, labels, fontsize="small", parse_math=False)
    ax.set(ylim=(len(table) - 0.4, -0.6), xlabel=f"{unit} per copy of the allele")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize="small")
    return ax


def against_prior(
    row: pd.Series, posterior: Floats, prior: Floats, prior_effects: Floats, *, ax: Axes | None = None
) -> Axes:
    """Densities of beta where it is not zero. The legend gives the mass at zero, if there is any."""
    ax = prepared(ax, (4.6, 3.0))
    low, high = np.quantile(np.r_[posterior, 0], [0.001, 0.999])
    margin = 0.25 * (max(high, 0) - min(low, 0)) + 0.02
    grid = np.linspace(min(low, 0) - margin, max(high, 0) + margin, 300)
    peaks, (scaled, unit) = [], _scale(row)
    for draws, effects, colour, label in (
        (posterior, posterior[posterior != 0], BLUE, "posterior"),
        (prior, prior_effects, GREY, "prior"),
    ):
        width = (
            max(1.06 * min(effects.std(), margin) * len(effects) ** -0.2, margin / 25) if len(effects) else 1
        )
        kernels = np.exp(-(((grid[:, None] - effects) / width) ** 2) / 2)
        density = kernels.sum(axis=1) / (max(len(effects), 1) * width * np.sqrt(2 * np.pi))
        if (none := np.mean(draws == 0)) >= 0.005:
            label += f" ({none:.0%} at no effect)" if none < 0.995 else " (over 99% at no effect)"
        ax.plot(scaled(grid), density, color=colour, label=label)
        if colour == BLUE:
            inside = (grid >= row["beta_lower"]) & (grid <= row["beta_upper"])
            ax.fill_between(scaled(grid), density, where=inside, color=colour, alpha=0.2, linewidth=0)
        peaks.append(density.max())
    _effect_axis(ax, grid[0], grid[-1], scaled)
    ax.set(
        ylim=(0, 1.4 * (peaks[0] or 1)),
        yticks=[],
        ylabel="Density, given an effect" if 0 in prior else "Density",
    )
    ax.set_xlabel(f"{unit} per copy of {row['effect_allele'][:8]}", parse_math=False)
    ax.set_title(row["variant_id"] + ("" if row["sound"] else " (sampling failed)"), parse_math=False)
    ax.legend(loc="upper left" if row["beta_mean"] < 0 else "upper right", frameon=False, fontsize="small")
    return ax


def predictive(table: pd.DataFrame, title: str, ax: Axes | None = None) -> Axes:
    """Observed genotype counts, less their predicted mean, on the predictive intervals."""
    ax = prepared(ax, (4.6, 3.2))
    lower, upper, observed = (table[name] - table["mean"] for name in ("lower", "upper", "observed"))
    ax.vlines(table["copies"], lower, upper, color=SKY, linewidth=12, label="predicted, 95%")
    ax.plot(table["copies"], observed, "o", color=INK, label="observed")
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.set_xticks(table["copies"], [f"{row.copies}\n({row.observed:,})" for row in table.itertuples()])
    ax.set(xlim=(-0.5, 2.5), xlabel="Copies (affected people)", ylabel="Count less its predicted mean")
    ax.set_title(title, parse_math=False, pad=22)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2, frameon=False, fontsize="small")
    return ax
