"""Astle and Balding, Figure 5: inflation under admixture, and its removal."""

import pandas as pd
from matplotlib.axes import Axes
from scipy.special import chdtri

from bayesmclr.assoc import screen
from bayesmclr.assoc.scan import CHI_SQUARE_MEDIAN
from bayesmclr.matching import match
from bayesmclr.plots.style import BLUE, GREY
from bayesmclr.reproductions.analyses import DEFAULT, unlinked_map
from bayesmclr.reproductions.result import COLOURS, Reproduction, side_by_side, span
from bayesmclr.reproductions.review_designs import admixed_study
from bayesmclr.reproductions.settings import Settings

PAPER = {
    "unadjusted": "1.31",
    "GC": "1, by construction",
    "two PCs": "like GC's",
    DEFAULT: "not in the paper",
}
DIFFERENCES = (
    "The paper shows one study, so we give the range over several and draw the first. We use score tests "
    "where it uses likelihood ratios; they agree asymptotically. It gives no allele frequencies for this "
    "figure, so we use those of its later simulations. mCLR is added to (C), matched on its own eigenmap."
)


def run(settings: Settings) -> Reproduction:
    """Chi-square statistics of 2,000 null SNPs, before and after each adjustment."""
    studies = [_statistics(settings, number) for number in range(settings.pick(quick=3, paper=20))]
    inflation = pd.DataFrame(study.median() / CHI_SQUARE_MEDIAN for study in studies)
    rows = [
        (f"Lambda, {method}", paper, f"{inflation[method].mean():.2f} ({span(inflation[method], 2)})")
        for method, paper in PAPER.items()
    ]
    agreement = pd.Series(study["GC"].corr(study["two PCs"]) for study in studies)
    rows.append(("Correlation of GC's and the PCs' statistics", "can be very different", span(agreement, 2)))
    source = f"Simulated as in the paper, {len(studies)} times: 1,000 people at 2,000 null SNPs, Fst 0.01."
    title = "Review, Figure 5: genomic control and principal components"
    return Reproduction(title, source, side_by_side(rows), DIFFERENCES, studies[0], draw, 4)


def _statistics(settings: Settings, replicate: int) -> pd.DataFrame:
    study, components = admixed_study(settings, replicate)
    cohort, threads = study.cohort, settings.threads
    strata = match(cohort, unlinked_map(cohort, seed=settings.seed, threads=threads), threads=threads)
    scans = {
        "unadjusted": screen(cohort, method="armitage", threads=threads),
        "GC": screen(cohort, method="gc", threads=threads),
        "two PCs": screen(cohort, method="pc", ancestry=components, threads=threads),
        DEFAULT: screen(cohort, strata, threads=threads),
    }
    return pd.DataFrame({method: scan.table["z"] ** 2 for method, scan in scans.items()}).dropna()


def draw(values: pd.DataFrame, panels: list[Axes]) -> None:
    """Three Q-Q plots of chi-square, and the two adjustments against each other."""
    for ax in panels:
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    groups = {"(A) unadjusted": ["unadjusted"], "(B) GC": ["GC"], "(C) PCs and mCLR": ["two PCs", DEFAULT]}
    for ax, (title, methods) in zip(panels, groups.items(), strict=False):
        for method in methods:
            expected = chdtri(1, (values[method].rank(ascending=False, method="first") - 0.5) / len(values))
            ax.scatter(expected, values[method], s=7, color=COLOURS.get(method, BLUE), label=method)
        ax.set(title=title, xlabel="Expected", ylabel="Observed", ylim=(0, 1.05 * values.max(axis=None)))
    panels[2].legend(frameon=False, fontsize="small")
    panels[3].scatter(values["GC"], values["two PCs"], s=5, color=BLUE, linewidths=0)
    panels[3].set(title="(D) SNP by SNP", xlabel="After GC", ylabel="After two PCs")
