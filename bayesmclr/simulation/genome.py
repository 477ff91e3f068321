"""A genome with LD, in which each person's chromosomes are mosaics of founder haplotypes.

Chromosomes are cut into regions, which are independent. In each, a haplotype is a copy of one founder's. A
population has its own weights for the founders, from a Dirichlet distribution whose parameters add up to
(1 - F) / F. That gives every variant the Balding-Nichols distribution. For an affected person, the weights
are multiplied by each founder's relative risk, exp(sum of beta x allele), so neighbours echo an effect.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.errors import InputError
from bayesmclr.runtime.parallel import map_blocks, split
from bayesmclr.simulation.genealogies import FOUNDERS, draw_founders
from bayesmclr.simulation.populations import unlinked_variants
from bayesmclr.simulation.siblings import sib_pair_haplotypes

REGION_LENGTH = 500_000
LEAST_SPACING = 100
LAST_POSITION = 2**31 - 2
_STREAM = 4
_POSITIONS, _FOUNDERS, _DRIFT, _PEOPLE, _PANEL = range(5)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_STREAM, *key]))


def linked_variants(count: int, spacing: int, seed: int) -> pd.DataFrame:
    """A variant table with a SNP in `spacing` base pairs on average, and each one's ``region``."""
    if not LEAST_SPACING <= spacing <= REGION_LENGTH:
        raise InputError(
            f"spacing is {spacing:,}. Give the base pairs for each variant, from {LEAST_SPACING} to "
            f"{REGION_LENGTH:,}, such as 5000. Leave it out for unlinked variants."
        )
    size = round(REGION_LENGTH / spacing)
    regions = -(-count // size)
    per_chromosome = -(-regions // 22)
    if per_chromosome * size * spacing > LAST_POSITION:
        raise InputError(
            f"{count:,} variants, {spacing:,} base pairs apart, do not fit on 22 chromosomes. "
            "Ask for fewer, or for a smaller spacing."
        )
    region, rank = np.divmod(np.arange(count), size)
    # Adding the rank keeps positions distinct.
    places = np.sort(_stream(seed, _POSITIONS).integers(size * (spacing - 1), size=(regions, size)))
    position = region % per_chromosome * size * spacing + places[region, rank] + rank + 1
    chromosome = (region // per_chromosome + 1).astype(str)
    return unlinked_variants(count).assign(chromosome=chromosome, base_pair_location=position, region=region)


def founder_alleles(
    variants: pd.DataFrame, limits: tuple[float, float], seed: int, threads: int | None
) -> list[Bytes]:
    """For each region of `linked_variants`, the founders' alleles, eight to a byte."""
    size = int((variants["region"] == 0).sum())
    positions = split(variants["base_pair_location"].to_numpy(), size)

    def draw(region: int) -> Bytes:
        return np.packbits(draw_founders(_stream(seed, _FOUNDERS, region), positions[region], limits), axis=1)

    return [*map_blocks(draw, range(len(positions)), threads=threads, label="Genealogies")]


@dataclass(frozen=True, eq=False)
class Genome:
    """What is needed to draw any region's haplotypes, the same each time.

    Attributes
    ----------
    founders
        From `founder_alleles`.
    affected, controls, sib_pairs
        Ancestry, a row for each person or family. The first `trios` of the affected are probands.
    """

    founders: list[Bytes]
    beta: Floats
    fst: float
    trios: int
    affected: Floats
    controls: Floats
    sib_pairs: Floats
    seed: int

    @property
    def region_size(self) -> int:
        """Variants in a region. The last may have fewer."""
        return len(self.founders[0])

    def haplotypes(self, variants: Ints) -> Ints:
        """Everyone's alleles at `variants`, which are in order: shape (variants, 2, people)."""
        return self._copies(variants, self._copied)

    def panel(self, variants: Ints, ancestry: Floats) -> Ints:
        """The alleles of a reference panel of other people, shape (variants, haplotypes)."""

        def copied(region: int) -> Ints:
            return _choose(_stream(self.seed, _PANEL, region), ancestry, self._weights(region)).ravel()

        return self._copies(variants, copied)

    def frequencies(self) -> Floats:
        """Each variant's frequency among the founders."""
        return np.concatenate([np.bitwise_count(packed).sum(axis=1) for packed in self.founders]) / FOUNDERS

    def marginal_effects(self, shares: Floats) -> Floats:
        """Each variant's log odds ratio when tested alone, its own and its neighbours' effects together.

        It is the Mantel-Haenszel ratio of affected to unaffected alleles, over populations in `shares`.
        """
        marginal = np.zeros(len(self.beta))
        for region in self._regions(np.flatnonzero(self.beta)):
            alleles, weights = self._alleles(region), self._weights(region)
            tilted = weights * self._risk(region)
            tilted /= tilted.sum(axis=1, keepdims=True)
            gained = ((alleles @ tilted.T) * ((1 - alleles) @ weights.T)) @ shares
            lost = (((1 - alleles) @ tilted.T) * (alleles @ weights.T)) @ shares
            varies = (gained > 0) & (lost > 0)
            marginal[self._rows(region)][varies] = np.log(gained[varies] / lost[varies])
        return marginal

    def _copies(self, variants: Ints, copied: Callable[[int], Ints]) -> Ints:
        """The alleles of the founders that `copied` names in each region."""
        region, row = np.divmod(variants, self.region_size)
        pieces = [self._alleles(k)[row[region == k]].take(copied(k), axis=1) for k in self._regions(variants)]
        return np.concatenate(pieces)

    def _regions(self, variants: Ints) -> list[int]:
        return [*map(int, np.unique(variants // self.region_size))]

    def _rows(self, region: int) -> slice:
        return slice(region * self.region_size, (region + 1) * self.region_size)

    def _alleles(self, region: int) -> Ints:
        return np.unpackbits(self.founders[region], axis=1).view(np.int8)

    def _weights(self, region: int) -> Floats:
        """Each population's share of each founder, shape (populations, founders)."""
        populations = self.affected.shape[1]
        if self.fst == 0:
            return np.full((populations, FOUNDERS), 1 / FOUNDERS)
        concentration = np.full(FOUNDERS, (1 - self.fst) / self.fst / FOUNDERS)
        return _stream(self.seed, _DRIFT, region).dirichlet(concentration, populations)

    def _risk(self, region: int) -> Floats:
        """Each founder's risk, relative to the greatest."""
        beta = self.beta[self._rows(region)]
        log_risk = beta[beta != 0] @ self._alleles(region)[beta != 0]
        return np.exp(log_risk - log_risk.max())

    def _copied(self, region: int) -> Ints:
        """The founders of everyone's haplotypes, shape (2, people). A child's first is the father's."""
        stream = _stream(self.seed, _PEOPLE, region)
        weights, risk = self._weights(region), self._risk(region)
        affected = _choose(stream, self.affected, weights * risk)
        controls = _choose(stream, self.controls, weights)
        untransmitted = _choose(stream, self.affected[: self.trios], weights)
        fathers, mothers = np.stack([affected[:, : self.trios], untransmitted], axis=1)
        groups = [affected, controls, fathers, mothers]

        def for_siblings(power: int) -> tuple[Ints, Floats]:
            tilted = weights * risk**power
            return _choose(stream, self.sib_pairs, tilted), self.sib_pairs @ tilted.sum(axis=1)

        if len(self.sib_pairs):
            groups.append(sib_pair_haplotypes(stream, for_siblings))
        return np.hstack(groups)


@njit(nogil=True, cache=True)
def _choose(stream: np.random.Generator, ancestry: Floats, weights: Floats) -> Ints:
    """Two founders for each person, with chances that go as ``ancestry[person] @ weights``."""
    populations, founders = weights.shape
    totals = weights.sum(axis=1)
    cumulative = np.empty(weights.shape)
    # Where to start looking for a uniform number, which saves a binary search for each.
    starts = np.empty(weights.shape, np.int64)
    for population in range(populations):
        running = np.cumsum(weights[population])
        cumulative[population] = running / running[-1]
        starts[population] = np.searchsorted(cumulative[population], np.arange(founders) / founders)
    chosen = np.empty((2, len(ancestry)), np.int64)
    for person in range(len(ancestry)):
        total = 0.0
        for population in range(populations):
            total += ancestry[person, population] * totals[population]
        for copy in range(2):
            home, left = 0, stream.random() * total - ancestry[person, 0] * totals[0]
            while left >= 0 and home < populations - 1:
                home += 1
                left -= ancestry[person, home] * totals[home]
            uniform = stream.random()
            founder = starts[home, int(uniform * founders)]
            while cumulative[home, founder] <= uniform:
                founder += 1
            chosen[copy, person] = founder
    return chosen
