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
    "We do not find the lead that the paper gives MM and MCP over PC10 under the true kinship. It credits "
    "their use of differences between islands, but in an island of n people this kinship gives those a "
    "weight of only 1 / (1 + 2nF / (1 - F)), which is 1/149 at the paper's size, so all three should agree. "
    "That kinship has two informative eigenvectors, and the paper does not say which ten it took: our PC10 "
    "adjusts for the islands themselves, and mCLR matches within them. With estimated kinship, mCLR matches "
    "on its own eigenmap. Standard errors are between studies; a lead within two of them of zero is not "
    "resolved."
)


def run(settings: Settings) -> Reproduction:
    """ROC curves over the studies of Figure 7."""
    results = island_results(settings, False)
    table = side_by_side(roc.comparisons(results, PAPER))
    title = "Review, Figure 8: power without ascertainment bias"
    return Reproduction(
        title, islands_in_words(settings), table, DIFFERENCES, roc.curves(results), roc.draw, 2
    )
