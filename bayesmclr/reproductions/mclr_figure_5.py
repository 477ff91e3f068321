"""Crossett et al., Figure 5: false positives when trios and controls are drawn unevenly from two islands."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesmclr.matching import match
from bayesmclr.plots.style import GREY
from bayesmclr.reproductions.analyses import (
    DEFAULT,
    RECIPE,
    combined_log_p,
    log_p,
    recipe_log_p,
    unlinked_map,
)
from bayesmclr.reproductions.result import COLOURS, Reproduction, share_below, side_by_side, span
from bayesmclr.reproductions.settings import MINOR_FREQUENCIES, PAPER_SNPS, Settings
from bayesmclr.simulation import simulate

LEVEL = 0.05
COMBINED_IN_PAPER = {
    0.05: "too high at every q",
    0.01: "worse than mCLR",
    0.001: "above 0.05 when q is far from 0.5",
}
DIFFERENCES = (
    "The paper's recipe rejects too seldom, because two of its three pseudo-controls share an allele with "
    "the proband; the default takes only the untransmitted alleles. At q = 0.5 both samples have the same "
    "mix, and our combined analysis takes its variance from the genotypes, so it has no reason to fail there "
    "as the paper's does at Fst 0.05; the paper's text does not say which variance it used. Nor does it give "
    "allele frequencies or say how ancestry was known: we draw minor frequencies from 0.05 to 0.5, and match "
    "on an eigenmap of other SNPs."
)


def run(settings: Settings) -> Reproduction:
    """Each null variant is one replicate of 500 trios and 500 controls."""
    replicates, markers = settings.pick(quick=(2000, 3000), paper=(5000, PAPER_SNPS))
    shares = settings.pick(quick=[0.1, 0.3, 0.5], paper=[0.1, 0.2, 0.3, 0.4, 0.5])
    designs = [(fst, share) for fst in COMBINED_IN_PAPER for share in shares]
    values = pd.DataFrame(
        {"fst": fst, "q": share}
        | _error_rates(fst, share, replicates, markers, settings.seed_of(5, number), settings.threads)
        for number, (fst, share) in enumerate(designs)
    )
    rows = [
        (f"{method}: type I error over all designs", paper, span(values[method]))
        for method, paper in {RECIPE: "controlled", DEFAULT: "not in the paper"}.items()
    ]
    for fst, paper in COMBINED_IN_PAPER.items():
        rates = values.loc[values["fst"] == fst, "combined"].iloc[[0, len(shares) // 2, -1]]
        ours = ", ".join(map("{:.3f}".format, rates))
        rows.append((f"Combined analysis at Fst {fst}, q = 0.1, 0.3, 0.5", paper, ours))
    source = (
        f"Simulated as in the paper, with {replicates:,} replicates a point (paper: 5,000; the standard "
        f"error at 0.05 is {np.sqrt(LEVEL * (1 - LEVEL) / replicates):.3f}) and {markers:,} SNPs for the map."
    )
    return Reproduction(
        "mCLR, Figure 5: type I error", source, side_by_side(rows), DIFFERENCES, values, draw, 3
    )


def _error_rates(
    fst: float, share: float, replicates: int, markers: int, seed: int, threads: int | None
) -> dict[str, float]:
    cohort = simulate(
        trios=500,
        cases=0,
        controls=500,
        variants=replicates + markers,
        fst=fst,
        affected_shares=(share, 1 - share),
        control_shares=(0.5, 0.5),
        frequencies=MINOR_FREQUENCIES,
        seed=seed,
        threads=threads,
    ).cohort
    is_marker = np.arange(replicates + markers) >= replicates
    ancestry = unlinked_map(cohort.exclude_variants(~is_marker, "tested"), seed=seed, threads=threads)
    tested = cohort.exclude_variants(is_marker, "in the map")
    published = match(cohort, ancestry, caliper=None, cases_first=True, seed=seed, threads=threads)
    results = {
        RECIPE: recipe_log_p(tested, published, threads),
        DEFAULT: log_p(tested, match(cohort, ancestry, seed=seed, threads=threads), threads=threads),
        "combined": combined_log_p(tested, threads),
    }
    return {method: share_below(result, LEVEL) for method, result in results.items()}


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """One panel an Fst, on a log scale so that errors near 0.05 can be told apart."""
    for ax, (fst, rates) in zip(panels, values.groupby("fst", sort=False), strict=True):
        ax.axhline(LEVEL, color=GREY, linewidth=0.8)
        for method in ("combined", DEFAULT, RECIPE):
            style = "o--" if method == "combined" else "o-"
            ax.plot(rates["q"], rates[method], style, color=COLOURS[method], markersize=3, label=method)
        ax.set(title=f"Fst = {fst}", xlabel="Trios' share from island 1, q", yscale="log", ylim=(0.02, 0.8))
        ax.set_yticks(ticks := [0.02, 0.05, 0.1, 0.2, 0.5], map(str, ticks))
        ax.minorticks_off()
    panels[0].set_ylabel("Type I error")
    panels[-1].legend(frameon=False, fontsize="small")
