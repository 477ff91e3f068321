"""The variants on which people are compared, and how precisely they measure kinship."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.planes import CHUNK, WORDS, count_by_person, read_planes
from bayesmclr.kinship.king import Comparison, ratio

PANEL_SIZE = 32 * CHUNK
COMMON, VERY_COMMON = 0.05, 0.3


def genome_order(variants: pd.DataFrame, rows: Ints) -> Ints:
    """`rows` sorted by chromosome, position and ID, so that their order in the file does not matter."""
    keys = variants[["chromosome", "base_pair_location", "variant_id"]].iloc[rows].set_axis(rows)
    return keys.sort_values(list(keys)).index.to_numpy()


def well_called(rates: Array) -> Bools:
    """Which variants have at least nine tenths of the call rate of the best tenth."""
    return rates >= 0.9 * np.quantile(rates, 0.9) if len(rates) else np.zeros(0, dtype=bool)


def common_variants(counts: Ints) -> Bools:
    """Which variants are common and well called, from `counts` of 0, 1 and 2 copies, shape (variants, 3).

    Very common ones tell unrelated people apart sooner, so they alone count if they fill a panel.
    """
    called = counts.sum(axis=1)
    minor = counts[:, 1] + 2 * np.minimum(counts[:, 0], counts[:, 2])
    common, best = (well_called(called) & (minor > 2 * least * called) for least in (COMMON, VERY_COMMON))
    return best if best.sum() >= PANEL_SIZE else common


@dataclass(frozen=True, eq=False)
class Panel:
    """The bit planes of a cohort at no more than `PANEL_SIZE` variants, in random order.

    Attributes
    ----------
    ranks
        For each bit of the planes, its variant's place along the genome.
    people
        The index labels of the people.
    """

    planes: Array
    ranks: Ints
    people: pd.Index

    @classmethod
    def read(cls, cohort: Cohort, candidates: Ints, *, seed: int = 0, threads: int | None = None) -> "Panel":
        """Read all `candidates`, or else `PANEL_SIZE` of them evenly spread along the genome."""
        size = min(len(candidates), PANEL_SIZE)
        spread = genome_order(cohort.variants, candidates)[np.arange(size) * len(candidates) // max(size, 1)]
        ranks = np.random.default_rng(seed).permutation(size)
        return cls(read_planes(cohort.genotypes, spread[ranks], threads), ranks, cohort.samples.index)

    def of(self, cohort: Cohort) -> "Panel":
        """The panel of those people who are still in `cohort`."""
        if len(cohort.samples) == len(self.people):
            return self
        remaining = cohort.samples.index
        return Panel(self.planes.take(self.people.get_indexer(remaining), axis=1), self.ranks, remaining)

    def heterozygosity(self) -> Floats:
        """The share of each person's calls that are heterozygous."""
        called, heterozygous = np.sum([count_by_person(chunk) for chunk in self.planes], axis=0)
        return ratio(heterozygous, called)

    def compare(self, first: Ints, second: Ints) -> Comparison:
        """Compare each of the `first` people with the matching one of the `second`."""
        return Comparison(self.planes, np.column_stack([first, second]))

    def standard_error(self, people: Ints) -> float:
        """The sampling error of an unrelated pair's kinship, LD included, judged on these few `people`.

        The two halves of the genome give two estimates a pair. Ancestry and relationship move both
        alike, so their difference is noise.
        """
        first_half = np.zeros(len(self.planes) * CHUNK, dtype=bool)
        first_half[: len(self.ranks)] = self.ranks < len(self.ranks) / 2
        mask = np.packbits(first_half, bitorder="little").view(np.uint64).reshape(-1, 1, 1, WORDS)
        planes, pairs = self.planes.take(people, axis=1), np.column_stack(np.triu_indices(len(people), 1))
        difference = Comparison(planes & mask, pairs).kinship - Comparison(planes & ~mask, pairs).kinship
        if not np.isfinite(difference).any():
            return np.inf
        unlinked = np.sqrt(0.75 / len(self.ranks))
        return max(1.4826 * float(np.nanmedian(np.abs(difference))) / 2, unlinked)
