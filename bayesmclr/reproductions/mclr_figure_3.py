"""Crossett et al., Figure 3: how the eigenmap depends on the base sample that it is fitted on."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from bayesmclr.ancestry import eigenmap
from bayesmclr.plots.style import GREEN, INK, ORANGE, PURPLE, SKY, VERMILION
from bayesmclr.reproductions.analyses import with_affected
from bayesmclr.reproductions.europe import ISOLATES, MAJOR, hgdp_and_major
from bayesmclr.reproductions.result import Reproduction, side_by_side
from bayesmclr.reproductions.settings import Settings

PAPER = {
    "(a) HGDP": "POPRES clumps in the centre",
    "(b) stand-in": "HGDP's greater spread is muted",
    "(c) HGDP, half the stand-in": "HGDP is the more spread",
    "(d) half a balanced sample": "the best separation",
}
MOST_OF_A_POPULATION = 50
DIFFERENCES = (
    "POPRES is not public. Its stand-in is a tenth of the size and has no Swiss, French or eastern "
    "Europeans, so as a base it has one real axis, north to south, and the second axis of (b) is noise. "
    "That, and a panel thinner than the paper's 14,650 SNPs, blur the isolates; (d) also has the smallest "
    "base. Our projection corrects the shrinkage of the Nystrom formula, which pulls the paper's projected "
    "people towards the centre."
)


def run(settings: Settings) -> Reproduction:
    """Fit two axes on each of four bases, and project everyone else."""
    europe = hgdp_and_major(settings)
    population = europe.population.reset_index(drop=True)
    rng = np.random.default_rng(settings.seed_of(3))
    rank = pd.Series(rng.random(len(population))).groupby(population).rank()
    size, major = rank.groupby(population).transform("size"), population.isin([*MAJOR])
    bases = [~major, major, ~major | (rank <= size / 2), rank <= size.clip(upper=MOST_OF_A_POPULATION) / 2]

    maps = []
    for name, in_base in zip(PAPER, bases, strict=True):
        cohort = with_affected(europe.cohort, ~in_base.to_numpy())
        fitted = eigenmap(
            cohort, dims=2, base="controls", outlier_sd=None, seed=settings.seed, threads=settings.threads
        )
        people = pd.DataFrame({"base": name, "population": population, "in_base": in_base})
        places = dict(zip(("EV1", "EV2"), fitted.coordinates.T, strict=True))
        maps.append(people.iloc[cohort.positions(fitted.table)].assign(**places))

    rows = [
        (f"Base {name}: spread of HGDP over the stand-in's", paper, f"{_spread_ratio(people):.2f}")
        for (name, paper), people in zip(PAPER.items(), maps, strict=True)
    ]
    rows.append(
        (
            "Isolates whose nearest HGDP neighbour is of their own population, (a) to (d)",
            "distinct with every base",
            ", ".join(f"{_distinct_share(people):.0%}" for people in maps),
        )
    )
    title = "mCLR, Figure 3: the choice of base sample"
    return Reproduction(title, europe.source, side_by_side(rows), DIFFERENCES, pd.concat(maps), draw, 4)


def _spread_ratio(people: pd.DataFrame) -> float:
    variance = people.groupby(people["population"].isin([*MAJOR]))[["EV1", "EV2"]].var().sum(axis=1)
    return float(np.sqrt(variance[False] / variance[True]))


def _distinct_share(people: pd.DataFrame) -> float:
    hgdp = people[~people["population"].isin([*MAJOR])]
    points, labels = hgdp[["EV1", "EV2"]].to_numpy(), hgdp["population"].to_numpy()
    nearest = KDTree(points).query(points, k=2)[1][:, 1]
    return float((labels[nearest] == labels)[np.isin(labels, [*ISOLATES])].mean())


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """One map a base, with the stand-in behind HGDP's populations."""
    colours = {"stand-in": SKY, "other HGDP": INK} | dict(
        zip(ISOLATES, (VERMILION, GREEN, PURPLE, ORANGE), strict=True)
    )
    for ax, (name, people) in zip(panels, values.groupby("base"), strict=True):
        population = people["population"]
        group = population.where(population.isin([*ISOLATES]), "other HGDP")
        group = group.mask(population.isin([*MAJOR]), "stand-in")
        for label, colour in colours.items():
            some = people[group == label]
            ax.scatter(
                some["EV1"], some["EV2"], s=7, color=colour, linewidths=0, label=label.replace("_", " ")
            )
        ax.set(title=name, xlabel="EV1", ylabel="EV2", xticks=[], yticks=[])
    panels[-1].legend(
        frameon=False, fontsize="small", markerscale=2, loc="center left", bbox_to_anchor=(1, 0.5)
    )
