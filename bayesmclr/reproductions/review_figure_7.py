"""Astle and Balding, Figure 7: p-values of null SNPs under strong structure, with estimated kinship."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.plots.style import GREY
from bayesmclr.reproductions.analyses import DEFAULT
from bayesmclr.reproductions.result import COLOURS, Reproduction, share_below, side_by_side
from bayesmclr.reproductions.review_designs import METHODS, island_results, islands_in_words
from bayesmclr.reproductions.settings import Settings

PAPER = {"GC": "conservative", DEFAULT: "not in the paper"}
LEVELS = (0.05, 0.001)
DIFFERENCES = (
    "With fewer studies the tail is shorter than the paper's five million SNPs. How far GC strays depends on "
    "how much the islands' prevalences happen to differ, so it varies from study to study. As in the paper, "
    "the mixed model's kinship includes the tested SNP; the default of `--method lmm` leaves its chromosome "
    "out."
)


def run(settings: Settings) -> Reproduction:
    """Each method's rate of false positives, and its Q-Q curve."""
    results = island_results(settings, False)
    null = results[(results["kinship"] == "estimated") & ~results["causal"]]
    rows = [
        (
            f"{method}: share of null p below {LEVELS[0]} and {LEVELS[1]}",
            PAPER.get(method, "well calibrated"),
            ", ".join(f"{share_below(null[method], level):.4f}" for level in LEVELS),
        )
        for method in METHODS
    ]
    ranks = np.unique(np.geomspace(1, len(null), 200).astype(int))
    values = pd.DataFrame(-np.sort(-null[[*METHODS]].to_numpy(), axis=0)[ranks - 1], columns=METHODS)
    values.insert(0, "expected", -np.log10((ranks - 0.5) / len(null)))
    source = f"{islands_in_words(settings)} That is {len(null):,} null SNPs."
    return Reproduction(
        "Review, Figure 7: calibration", source, side_by_side(rows), DIFFERENCES, values, draw
    )


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """All methods on one Q-Q plot."""
    (ax,) = panels
    ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    for method in METHODS:
        ax.plot(values["expected"], values[method], color=COLOURS[method], linewidth=1.2, label=method)
    ax.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p")
    ax.legend(frameon=False, fontsize="small")
