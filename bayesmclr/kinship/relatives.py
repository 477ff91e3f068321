"""Finding duplicates and close relatives from the genotypes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.planes import count_genotypes
from bayesmclr.kinship.king import related_pairs
from bayesmclr.kinship.panel import PANEL_SIZE, Panel, common_variants
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, write_tsv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DUPLICATE = 0.354
FIRST_DEGREE = 0.177
SECOND_DEGREE = 0.0884
"""Lower bounds of kinship, each the geometric mean of two expected values."""


def count_degrees(kinship: Floats) -> dict[str, int]:
    """How many of these kinships are of each degree."""
    counts, _ = np.histogram(kinship, [-np.inf, SECOND_DEGREE, FIRST_DEGREE, DUPLICATE, np.inf])
    names = ["duplicate", "first-degree", "second-degree", "more distant"]
    return dict(zip(names, counts[::-1].tolist(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Relatives(Result):
    """Pairs of related people.

    Attributes
    ----------
    table
        The columns of PLINK 2's ``.kin0``: ``FID1 IID1 FID2 IID2``; ``NSNP``, the variants called in both;
        ``HETHET`` and ``IBS0``, the shares of those where both are heterozygous and where they are
        opposite homozygotes; and ``KINSHIP``.
    variants
        How many variants were compared.
    """

    table: pd.DataFrame
    variants: int

    def summary(self) -> dict[str, str]:
        """The pairs of each degree."""
        degrees = count_degrees(self.table["KINSHIP"].to_numpy())
        found = {degree: counted(pairs, "pair") for degree, pairs in degrees.items() if pairs}
        return {"variants": f"{self.variants:,}"} | (found or {"relatives": "none"})

    def save(self, path: PathLike) -> None:
        """Write a ``.kin0`` file."""
        write_tsv(self.table.rename(columns={"FID1": "#FID1"}), path)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Kinship against opposite homozygotes, which tells parents and children from siblings."""
        from bayesmclr.plots.style import BLUE, GREY, prepared

        ax = prepared(ax)
        ax.scatter(self.table["IBS0"], self.table["KINSHIP"], s=14, color=BLUE, alpha=0.6, linewidths=0)
        bounds = {"duplicate": DUPLICATE, "first degree": FIRST_DEGREE, "second degree": SECOND_DEGREE}
        for name, bound in bounds.items():
            ax.axhline(bound, color=GREY, linewidth=0.8, linestyle=":")
            ax.text(1, bound, name, color=GREY, ha="right", va="bottom", transform=ax.get_yaxis_transform())
        ax.set(xlabel="Share of opposite homozygotes (IBS0)", ylabel="Kinship", ylim=(0, 0.52))
        return ax


def find_relatives(
    cohort: Cohort, *, min_kinship: float = SECOND_DEGREE, seed: int = 0, threads: int | None = None
) -> Relatives:
    """Find the pairs whose KING-robust kinship is above `min_kinship`, declared in the pedigree or not.

    Over the autosomal variants called in both people, kinship is ``1/2 - D / (4 H)``: ``D`` is the sum of
    squared differences between their genotypes, and ``H`` is the smaller of their counts of heterozygous
    calls. It needs no allele frequencies, so people of one ancestry do not look related in a mixed sample.

    It uses the variants that are `Cohort.comparable`. Of more than 32,768, that many common ones are taken,
    spread along the genome.

    Parameters
    ----------
    min_kinship
        0.354 finds duplicates, 0.177 adds first-degree relatives, and 0.0884 adds the second degree.
    seed
        Sets the order of comparison. Unrelated pairs are set aside early, and the chance that this misses
        any given pair above `min_kinship` is below 1 in 100,000. Reported values are exact.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate
    >>> find_relatives(simulate(trios=5, cases=0, controls=20, variants=8000).cohort).summary()
    {'variants': '8,000', 'first-degree': '10 pairs'}
    """
    if not 0 <= min_kinship < 0.5:
        raise InputError(f"min_kinship must be at least 0 and below 0.5, not {min_kinship}.")
    variants = np.flatnonzero(cohort.autosomal & cohort.comparable)
    if len(variants) > PANEL_SIZE:
        variants = variants[common_variants(count_genotypes(cohort.genotypes, variants, threads))]
    if not len(variants):
        raise InputError(
            f"Kinship needs common autosomal variants, and none of the {len(cohort.variants):,} is one "
            "that every source typed well. Give genome-wide genotypes."
        )
    panel = Panel.read(cohort, variants, seed=seed, threads=threads)
    earlier, later = related_pairs(panel.planes, min_kinship, threads).T
    found = panel.compare(earlier, later)
    names = {
        f"{column}{number}": cohort.samples[column].array[people]
        for number, people in [(1, later), (2, earlier)]
        for column in ("FID", "IID")
    }
    table = pd.DataFrame(names).assign(
        NSNP=found.shared,
        HETHET=found.both_heterozygous / found.shared,
        IBS0=found.opposite / found.shared,
        KINSHIP=found.kinship,
    )
    return Relatives(table, len(panel.ranks))
