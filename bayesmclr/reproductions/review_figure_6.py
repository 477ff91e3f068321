"""Astle and Balding, Figure 6: the first two principal components of the study in Figure 5."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.arrays import Floats
from bayesmclr.plots.style import GREEN, VERMILION
from bayesmclr.reproductions.result import Reproduction, side_by_side
from bayesmclr.reproductions.review_designs import admixed_study
from bayesmclr.reproductions.settings import Settings

DIFFERENCES = (
    "The paper gives no number for this figure. The sign of each component is arbitrary, so the picture may "
    "be a mirror image of the paper's."
)


def run(settings: Settings) -> Reproduction:
    """How much of each person's ancestry and status the two components explain."""
    study, components = admixed_study(settings, 0)
    people = study.people.iloc[study.cohort.positions(components.table)]
    values = people.filter(regex="status|ancestry").assign(
        PC1=components.coordinates[:, 0], PC2=components.coordinates[:, 1]
    )
    explained = [_explained(components.coordinates, values[f"ancestry{island}"]) for island in (1, 2, 3)]
    table = side_by_side(
        [
            (
                "R squared of ancestry from islands 1, 2, 3",
                "predicted accurately",
                ", ".join(map("{:.2f}".format, explained)),
            ),
            (
                "R squared of case status",
                "predicted to some extent",
                f"{_explained(components.coordinates, values['status']):.2f}",
            ),
        ]
    )
    source = "Simulated as in the paper: the first study of Figure 5."
    return Reproduction("Review, Figure 6: principal components", source, table, DIFFERENCES, values, draw)


def _explained(coordinates: Floats, outcome: pd.Series) -> float:
    design = np.column_stack([np.ones(len(outcome)), coordinates])
    return float((design @ np.linalg.lstsq(design, outcome)[0]).var() / outcome.var(ddof=0))


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """Colour gives status and shape gives origin, as in the paper."""
    (ax,) = panels
    for (status, islander), people in values.groupby(["status", values["ancestry1"] == 1]):
        ax.scatter(
            people["PC1"],
            people["PC2"],
            s=12,
            marker="^" if islander else "o",
            facecolors=GREEN if status else "none",
            edgecolors=GREEN if status else VERMILION,
            linewidths=0.6,
            label=f"{'case' if status else 'control'}, {'island 1' if islander else 'admixed'}",
        )
    ax.set(xlabel="PC1", ylabel="PC2")
    ax.legend(frameon=False, fontsize="small")
