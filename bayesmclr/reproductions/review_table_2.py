"""Astle and Balding, Table 2: the precision of two estimators of kinship."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.kinship import kinship
from bayesmclr.kinship.estimation import Estimator
from bayesmclr.plots.style import BLUE, GREY
from bayesmclr.reproductions.result import Reproduction, side_by_side, with_error
from bayesmclr.reproductions.settings import MINOR_FREQUENCIES, Settings
from bayesmclr.simulation import simulate_population

UNRELATED, PAIRS, VARIANTS = 800, 200, 10_000
COUSIN_KINSHIP = 1 / 16
ESTIMATORS: dict[str, Estimator] = {"Genetic correlation": "correlation", "IBS": "allele-sharing"}
PAPER = {
    ("Genetic correlation", "unrelated"): 5.0,
    ("Genetic correlation", "cousins"): 5.3,
    ("IBS", "unrelated"): 7.3,
    ("IBS", "cousins"): 7.2,
}
DIFFERENCES = (
    "The paper's table gives no unit; it is 0.001, since the first entry is 1 / (2 sqrt(10,000)) in theory. "
    "It gives no allele frequencies either, and IBS depends on them: we use the minor frequencies of its "
    "later simulations, 0.05 to 0.5. Both estimators are scaled so that cousins average 1/16 above unrelated "
    "pairs."
)


def run(settings: Settings) -> Reproduction:
    """The standard deviation of each estimator among unrelated pairs and among cousins."""
    replicates = settings.pick(quick=2, standard=30, paper=500)
    spreads = pd.DataFrame(
        _spreads(settings.seed_of(12, number), settings.threads) for number in range(replicates)
    )
    rows = [
        (f"{estimator}, {pairs}: s.d. x 1,000", str(paper), with_error(spreads[estimator, pairs], 2))
        for (estimator, pairs), paper in PAPER.items()
    ]
    values = pd.DataFrame(PAPER.keys(), columns=["estimator", "pairs"])
    values = values.assign(paper=[*PAPER.values()], ours=spreads[[*PAPER]].mean().to_numpy())
    source = (
        f"Simulated as in the paper: {PAIRS} cousin pairs and {UNRELATED} unrelated people at "
        f"{VARIANTS:,} SNPs, {replicates} times (paper: 500)."
    )
    title = "Review, Table 2: estimators of kinship"
    return Reproduction(title, source, side_by_side(rows), DIFFERENCES, values, draw)


def _spreads(seed: int, threads: int | None) -> dict[tuple[str, str], float]:
    cohort = simulate_population(
        people=UNRELATED,
        cousin_pairs=PAIRS,
        variants=VARIANTS,
        shares=[1],
        fst=0,
        frequencies=MINOR_FREQUENCIES,
        seed=seed,
        threads=threads,
    ).cohort
    family = pd.factorize(cohort.samples["FID"])[0]
    first, second = np.triu_indices(len(family), 1)
    related = family[first] == family[second]
    spreads = {}
    for name, estimator in ESTIMATORS.items():
        matrix = np.asarray(kinship(cohort, kinship_estimator=estimator, threads=threads).matrix, float)
        cousins, unrelated = (matrix[first[kind], second[kind]] for kind in (related, ~related))
        scale = 1000 * COUSIN_KINSHIP / (cousins.mean() - unrelated.mean())
        spreads[name, "unrelated"] = scale * unrelated.std(ddof=1)
        spreads[name, "cousins"] = scale * cousins.std(ddof=1)
    return spreads


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """The paper's four numbers and ours, as bars."""
    (ax,) = panels
    bars = values.set_index(values["estimator"] + ",\n" + values["pairs"])[["paper", "ours"]]
    bars.plot.barh(ax=ax, color=[GREY, BLUE], xlabel="Standard deviation x 1,000", ylabel="")
    ax.invert_yaxis()
    ax.legend(frameon=False)
