"""Power at equal rates of false positives, for the review's Figures 8 and 9."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.reproductions.result import COLOURS, with_error
from bayesmclr.reproductions.review_designs import METHODS

RATE = 0.05


def _detected(results: pd.DataFrame, rate: float) -> pd.DataFrame:
    """Whether each causal variant beats all but a share `rate` of the null ones, by method."""
    scores = results[[*METHODS]]
    return scores[results["causal"]] > scores[~results["causal"]].quantile(1 - rate)


def curves(results: pd.DataFrame) -> pd.DataFrame:
    """Each method's true-positive rate by ``kinship`` and ``false_positive_rate``."""
    return pd.DataFrame(
        {"kinship": kinship, "false_positive_rate": rate, **_detected(some, rate).mean()}
        for kinship, some in results.groupby("kinship", sort=False)
        for rate in np.geomspace(0.001, 1, 31)
    )


def comparisons(
    results: pd.DataFrame, paper: Mapping[tuple[str, str], str]
) -> Iterator[tuple[str, str, str]]:
    """Rows for PC10's power at `RATE`, and for each other method's lead over it within the same studies."""
    for kinship, some in results.groupby("kinship", sort=False):
        power = _detected(some, RATE).groupby(some["study"]).mean()
        yield (
            f"{kinship.capitalize()} K: PC10's power at {RATE:.0%} false positives",
            "not given",
            with_error(power["PC10"]),
        )
        for method in METHODS:
            if method != "PC10":
                words = paper.get((kinship, method), "not in the paper")
                lead = with_error(power[method] - power["PC10"])
                yield f"{kinship.capitalize()} K: {method} less PC10", words, lead


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """The curves with the true kinship, and with the estimated one."""
    for ax, (kinship, rates) in zip(panels, values.groupby("kinship", sort=False), strict=True):
        for method in METHODS:
            style = "--" if method == "MCP" else "-"  # It often lies on top of MM.
            ax.plot(rates["false_positive_rate"], rates[method], style, color=COLOURS[method], label=method)
        ax.set(
            title=f"{kinship.capitalize()} kinship", xlabel="False-positive rate", xscale="log", ylim=(0, 1)
        )
    panels[0].set_ylabel("True-positive rate")
    panels[0].legend(frameon=False, fontsize="small")
