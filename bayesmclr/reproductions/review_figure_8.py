"""Astle and Balding, Figure 8: power when cases and controls are sampled without bias."""

from bayesmclr.reproductions import roc
from bayesmclr.reproductions.result import Reproduction, side_by_side
from bayesmclr.reproductions.review_designs import island_results, islands_in_words
from bayesmclr.reproductions.settings import Settings

PAPER = {
    ("true", "GC"): "lower",
    ("true", "MM"): "higher",
    ("true", "MCP"): "higher, and equal to MM",
    ("estimated", "GC"): "lower",
    ("estimated", "MM"): "the advantage is lost",
    ("estimated", "MCP"): "the advantage is lost",
}
DIFFERENCES = (
    "Standard errors are between studies; a lead within two of them of zero is not resolved at this size. The "
    "true kinship has only two informative eigenvectors, so there PC10 adjusts for the islands themselves, and "
    "mCLR matches within them. With estimated kinship, mCLR matches on its own eigenmap."
)


def run(settings: Settings) -> Reproduction:
    """ROC curves over the studies of Figure 7."""
    results = island_results(settings, False)
    table = side_by_side(roc.comparisons(results, PAPER))
    title = "Review, Figure 8: power without ascertainment bias"
    return Reproduction(
        title, islands_in_words(settings), table, DIFFERENCES, roc.curves(results), roc.draw, 2
    )
