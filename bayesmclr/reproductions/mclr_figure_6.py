"""Crossett et al., Figure 6: power against the combined analysis, and as controls are added."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.arrays import Floats
from bayesmclr.assoc.loci import REACH
from bayesmclr.matching import match
from bayesmclr.reproductions.analyses import DEFAULT, RECIPE, combined_log_p, given_map, log_p, recipe_log_p
from bayesmclr.reproductions.result import COLOURS, Reproduction, share_below, side_by_side
from bayesmclr.reproductions.settings import MINOR_FREQUENCIES, Settings
from bayesmclr.simulation import Simulation, simulate

LEVEL = 0.05
RISKS_A = np.linspace(1, 2, 11).round(1)
RISKS_B = np.array([1.3, 1.4, 1.5])
RATIOS = (0, 1, 2, 5, 10, 20)
TRIOS_B, CLUSTERS_B = 300, 6
DIFFERENCES = (
    "The loss in (A) belongs to the recipe, not to matching: with one control for each trio, the default's "
    "strata carry the same information as the pooled table. Its size depends on the allele frequency, which "
    "the paper does not give; we draw minor frequencies from 0.05 to 0.5. In (B), six simulated islands at "
    "Fst 0.003 stand in for the six POPRES clusters, and matching is within the true islands."
)


def run(settings: Settings) -> Reproduction:
    """Each variant is one replicate, at one relative risk."""
    first, second = settings.pick(quick=(500, 500), standard=(5000, 2000), paper=(5000, 10_000))
    one_population, by_ratio = _one_population(first, settings), _by_ratio(second, settings)
    rows = []
    for method, paper in {RECIPE: "0.06, at 1.2", DEFAULT: "not in the paper"}.items():
        loss = (one_population["combined"] - one_population[method]).set_axis(RISKS_A)
        ours = f"{loss.max():.3f}, at {loss.idxmax()}"
        rows.append((f"(A) {method}: greatest loss of power, and its relative risk", paper, ours))
    for method, paper in {RECIPE: "rises, then levels off near R = 10", DEFAULT: "not in the paper"}.items():
        power = by_ratio.loc[by_ratio["risk"] == RISKS_B[0], method]
        quantity = f"(B) {method}: power at {RISKS_B[0]}, R = {', '.join(map(str, RATIOS))}"
        rows.append((quantity, paper, ", ".join(map("{:.2f}".format, power))))
    source = (
        f"Simulated, with {first:,} replicates a point in (A) and {second:,} in (B) "
        "(paper: 5,000 and 10,000)."
    )
    values = pd.concat([one_population.assign(panel="A"), by_ratio.assign(panel="B")])
    return Reproduction("mCLR, Figure 6: power", source, side_by_side(rows), DIFFERENCES, values, draw, 2)


def _study(
    risks: Floats, replicates: int, trios: int, controls: int, islands: int, settings: Settings
) -> Simulation:
    study = simulate(
        trios=trios,
        cases=0,
        controls=controls,
        variants=len(risks) * replicates,
        fst=0.003 if islands > 1 else 0,
        affected_shares=[1] * islands,
        control_shares=[1] * islands,
        effects=np.log(risks).repeat(replicates).tolist(),
        frequencies=MINOR_FREQUENCIES,
        seed=settings.seed_of(6, islands),
        threads=settings.threads,
    )
    # Most variants are hits, and the screen would compute the LD of all that lie near each other.
    apart = study.cohort.variants.assign(base_pair_location=np.arange(len(study.table)) * 2 * REACH + 1)
    return replace(study, cohort=replace(study.cohort, variants=apart))


def _power(results: dict[str, pd.Series], risks: Floats) -> pd.DataFrame:
    table = pd.DataFrame(results)
    by_risk = table.groupby(risks.repeat(len(table) // len(risks))).agg(share_below, LEVEL)
    return by_risk.rename_axis("risk").reset_index()


def _one_population(replicates: int, settings: Settings) -> pd.DataFrame:
    study, threads = _study(RISKS_A, replicates, 500, 500, 1, settings), settings.threads
    cohort = study.cohort
    pairs = match(cohort, given_map(cohort, study.ancestry), design="pair", threads=threads)
    results = {
        RECIPE: recipe_log_p(cohort, pairs, threads),
        DEFAULT: log_p(cohort, pairs, threads=threads),
        "combined": combined_log_p(cohort, threads),
    }
    return _power(results, RISKS_A).assign(ratio=1)


def _by_ratio(replicates: int, settings: Settings) -> pd.DataFrame:
    study = _study(RISKS_B, replicates, TRIOS_B, TRIOS_B * max(RATIOS), CLUSTERS_B, settings)
    is_control, threads = (study.cohort.roles["role"] == "control").to_numpy(), settings.threads
    tables = []
    for ratio in RATIOS:
        spare = is_control & (is_control.cumsum() > ratio * TRIOS_B)
        cohort = study.cohort.exclude_samples(spare, "not at this ratio")
        strata = match(cohort, given_map(cohort, study.ancestry[~spare]), threads=threads)
        results = {
            RECIPE: recipe_log_p(cohort, strata, threads),
            DEFAULT: log_p(cohort, strata, threads=threads),
        }
        tables.append(_power(results, RISKS_B).assign(ratio=ratio))
    return pd.concat(tables)


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """Power by relative risk, and by controls a trio."""
    left, right = panels
    first = values[values["panel"] == "A"]
    for method in (DEFAULT, RECIPE, "combined"):
        style = "--" if method == "combined" else "-"
        left.plot(first["risk"], first[method], style, color=COLOURS[method], label=method)
    left.set(title="(A)", xlabel="Genotype relative risk", ylabel="Power")
    left.legend(frameon=False, fontsize="small")
    for risk, power in values[values["panel"] == "B"].groupby("risk"):
        for method in (DEFAULT, RECIPE):
            right.plot(power["ratio"], power[method], "o-", color=COLOURS[method], markersize=3)
        right.text(max(RATIOS) + 0.7, power[DEFAULT].iloc[-1], risk, va="center")
    right.set(title="(B)", xlabel="Controls for each trio, R", xlim=(-1, max(RATIOS) + 3))
