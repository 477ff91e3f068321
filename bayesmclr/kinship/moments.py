"""Kinship as the covariance of allele counts over variants."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.products import add_lower_products, mirror_lower
from bayesmclr.runtime.parallel import map_blocks, split

TILE = 1280
"""A larger matrix is built in pieces: by look-up for hard calls, and in squares of this side for dosages."""


@njit(nogil=True, cache=True, fastmath={"reassoc", "nsz"})
def _centre(counts: Array) -> tuple[Floats, Floats, Ints]:
    centred = np.empty(counts.shape, np.float32)
    means, gaps = np.empty(len(counts)), np.zeros(counts.shape[1], np.int32)
    for variant in range(len(counts)):
        row, target = counts[variant], centred[variant]
        total = called = np.float32(0)
        for person in range(len(row)):
            known = row[person] >= 0
            total += np.float32(row[person]) if known else np.float32(0)
            called += np.float32(known)
        mean = np.float32(total / called if called else 0)
        for person in range(len(row)):
            target[person] = np.float32(row[person]) - mean if row[person] >= 0 else np.float32(0)
        if called < len(row):
            for person in range(len(row)):
                gaps[person] += not row[person] >= 0
        means[variant] = mean if called else np.nan
    return centred, means, gaps


def _counts(genotypes: Genotypes, variants: Ints) -> Array:
    if genotypes.has_dosages:
        return genotypes.dosages(variants)
    return np.ascontiguousarray(genotypes.calls(variants))


def centred_counts(genotypes: Genotypes, variants: Ints) -> tuple[Floats, Floats]:
    """Counts or dosages less their mean, float32 (variants, people), and the allele frequencies.

    A missing call is zero.
    """
    centred, means, _ = _centre(_counts(genotypes, variants))
    return centred, means / 2


@dataclass(frozen=True, eq=False)
class Sums:
    """Sums over variants, from which kinship follows.

    Attributes
    ----------
    products
        Of every two people's deviations, or of those times some vectors.
    weight
        What the product of someone with a kinship of one would be.
    squares, gaps
        Each person's squared deviations, and their missing calls among the `variants` that vary.
    """

    products: Floats
    weight: float
    squares: Floats
    gaps: Ints
    variants: int

    @property
    def call_rate(self) -> Floats:
        """Each person's share of the variants that vary."""
        return (np.maximum(self.variants - self.gaps, 1) / max(self.variants, 1)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Deviations:
    """Allele counts less twice the allele frequency, read a block at a time.

    Attributes
    ----------
    standardised
        Whether each variant is divided by ``sqrt(4 p (1 - p))``.
    weights
        Each person's weight in the allele frequencies, if not equal.
    """

    genotypes: Genotypes
    standardised: bool = True
    weights: Floats | None = None
    threads: int | None = None

    def block(self, variants: Ints) -> tuple[Sums, Array]:
        """One block's sums, with the deviations, (variants, people), as `products`; and its counts."""
        counts = _counts(self.genotypes, variants)
        block, means, gaps = _centre(counts)
        if not (varies := (means > 0) & (means < 2)).all():
            block, means, gaps = _centre(counts := counts[varies])
        if self.weights is not None:
            # Weights can be negative, so a rare allele's estimate is kept to half a copy or more.
            least = 0.5 / block.shape[1]
            shift = np.clip(means + block @ self.weights, least, 2 - least) - means
            block -= (counts >= 0) * shift.astype(np.float32)[:, None]
            means += shift
        variances = means * (2 - means)
        if self.standardised:
            block *= (variances**-0.5).astype(np.float32)[:, None]
        weight = len(block) if self.standardised else variances.sum()
        return Sums(block, float(weight), np.einsum("vi,vi->i", block, block), gaps, len(block)), counts

    def sums(self, variants: Ints, vectors: Floats | None = None) -> Sums:
        """Sum over `variants` the products of all pairs of people, or that matrix times `vectors`."""
        people = self.genotypes.shape[1]
        tiled = vectors is None and people > TILE

        def work(rows: Ints) -> tuple[Sums, Array, Floats | None]:
            part, counts = self.block(rows)
            block = part.products
            return part, counts, None if tiled else block.T @ (block if vectors is None else block @ vectors)

        blocks = split(variants, 2048 if vectors is None else max(128, min(2048, 2**24 // people)))
        products = np.zeros((people, people if vectors is None else vectors.shape[1]), np.float32)
        weight, squares, gaps, used = 0.0, np.zeros(people), np.zeros(people, np.int64), 0
        found = map_blocks(work, blocks, threads=1 if tiled else self.threads, label="Kinship")
        for part, counts, product in found:
            if product is not None:
                products += product
            elif self.genotypes.has_dosages:
                _add_lower_tiles(products, part.products, self.threads)
            else:
                add_lower_products(products, counts, part.products, self.threads)
            weight, used = weight + part.weight, used + part.variants
            squares += part.squares
            gaps += part.gaps
        if tiled:
            mirror_lower(products)
        return Sums(products, weight, squares, gaps, used)


def _add_lower_tiles(total: Floats, block: Floats, threads: int | None) -> None:
    edges = np.linspace(0, len(total), -(-len(total) // TILE) + 1).astype(int)
    spans = list(map(slice, edges[:-1], edges[1:]))

    def add(tile: tuple[slice, slice]) -> None:
        total[tile] += block[:, tile[0]].T @ block[:, tile[1]]

    tiles = [(rows, columns) for number, rows in enumerate(spans) for columns in spans[:number]]
    list(map_blocks(add, tiles + [(rows, rows) for rows in spans], threads=threads))
