"""Crossett et al., Figure 2c: the clusters that spectral analysis finds among HGDP's Europeans."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.optimize import linear_sum_assignment

from bayesmclr.ancestry import eigenmap
from bayesmclr.reproductions.analyses import with_affected
from bayesmclr.reproductions.europe import ISOLATES, MAINLAND, hgdp
from bayesmclr.reproductions.result import Reproduction, side_by_side
from bayesmclr.reproductions.settings import Settings

DIFFERENCES = (
    "The isolates are the firm part of this figure. Whether the other four populations stay as one cluster "
    "turns on an eigengap test among some 60 people. The paper's SNPs are the 14,650 tags that HGDP shares "
    "with POPRES, ours come from the panel at hand, and our threshold for the gap is not SpectralGEM's."
)


def run(settings: Settings) -> Reproduction:
    """Map and cluster the people without their labels, then count each population in each cluster."""
    europe = hgdp(settings)
    cohort = with_affected(europe.cohort, np.zeros(len(europe.population), bool))
    ancestry = eigenmap(cohort, outlier_sd=None, seed=settings.seed, threads=settings.threads)
    population = europe.population.to_numpy()[cohort.positions(ancestry.table)]
    counts = pd.crosstab(population, ancestry.table["cluster"].to_numpy())
    counts = counts.reindex([*ISOLATES, *MAINLAND], fill_value=0).rename_axis(
        index="population", columns=None
    )

    published = np.vstack([counts.loc[[*ISOLATES]], counts.loc[[*MAINLAND]].sum()])
    agreeing = published[linear_sum_assignment(published, maximize=True)].sum()
    groups = counts.index.to_series().groupby(counts.idxmax(axis=1), sort=False).agg(" + ".join)
    table = side_by_side(
        [
            ("Clusters", "5", str(counts.shape[1])),
            (
                "Populations, grouped by their main cluster",
                "; ".join([*ISOLATES, " + ".join(MAINLAND)]).replace("_", " "),
                "; ".join(groups).replace("_", " "),
            ),
            (
                "People in their population's published cluster",
                "not given",
                f"{agreeing} of {len(population)}",
            ),
        ]
    )
    source = f"{europe.source} The map has {ancestry.dims} axes, from {len(ancestry.tag_snps):,} tag SNPs."
    values = counts.add_prefix("cluster").reset_index()
    return Reproduction("mCLR, Figure 2c: clusters in Europe", source, table, DIFFERENCES, values, draw)


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """The counts, shaded by their share of each population."""
    (ax,) = panels
    counts = values.set_index("population").to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.8, aspect="auto")
    for row, column in np.argwhere(counts):
        ax.text(column, row, counts[row, column], ha="center", va="center")
    ax.set_yticks(range(len(counts)), values["population"].str.replace("_", " "))
    ax.set_xticks(range(counts.shape[1]), values.columns[1:].str.removeprefix("cluster"))
    ax.set_xlabel("Cluster")
