"""Astle and Balding, Figure 9: power when nine controls in ten come from one island."""

from bayesmclr.reproductions import roc
from bayesmclr.reproductions.result import Reproduction, share_below, side_by_side
from bayesmclr.reproductions.review_designs import METHODS, island_results, islands_in_words
from bayesmclr.reproductions.settings import Settings

PAPER = {
    ("true", "GC"): "almost no power",
    ("true", "MM"): "higher, by more than in Figure 8",
    ("true", "MCP"): "higher, and equal to MM",
    ("estimated", "GC"): "almost no power",
    ("estimated", "MM"): "loses some power",
    ("estimated", "MCP"): "loses more than MM",
}
DIFFERENCES = (
    "The methods are set up as for Figure 8, and the same weight explains why the true kinship gives MM and "
    "MCP no lead here either. With an estimated kinship MCP suffers most, because it inverts the matrix and "
    "so magnifies the error in its smallest eigenvalues, which is large with so few SNPs for each person."
)


def run(settings: Settings) -> Reproduction:
    """ROC curves, and the false positives that the paper describes but does not show."""
    results = island_results(settings, True)
    null = results[(results["kinship"] == "estimated") & ~results["causal"]]
    errors = (
        f"Estimated K: share of null p below 0.05, for {', '.join(METHODS)}",
        "GC is far too conservative; the others are well controlled",
        ", ".join(f"{share_below(null[method], 0.05):.3f}" for method in METHODS),
    )
    table = side_by_side([*roc.comparisons(results, PAPER), errors])
    source = f"{islands_in_words(settings)} The islands give 5%, 5% and 90% of the controls."
    title = "Review, Figure 9: power with biased ascertainment"
    return Reproduction(title, source, table, DIFFERENCES, roc.curves(results), roc.draw, 2)
