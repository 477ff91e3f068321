"""How far apart people are: on the eigenmap, or by the alleles that they share."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.sharing import identity_by_state
from bayesmclr.matching.neighbours import Tiles
from bayesmclr.runtime.parallel import split

MOST_PEOPLE_FOR_IBS = 10_000

type Search = Callable[[Ints, Floats, Floats, int, float], Ints]
"""(askers, prices of those offered, limits of the askers, count, reach) -> shape (askers, count).

Each row lists positions among those offered, by rising distance less price. Only people within reach who
score below the asker's limit are listed; the rest of the row is -1.
"""


class Space(Protocol):
    """Distances between people, who are numbered from 0.

    Attributes
    ----------
    diameter
        No distance is longer.
    spread
        The root of the total variance of people's places.
    sites
        A number for each person, shared by those who are interchangeable.
    calipers
        For each person, the furthest that a partner of theirs may be, whatever the reach of a search.
    """

    diameter: float
    spread: float
    sites: Ints
    calipers: Floats

    def between(self, these: Ints, those: Ints) -> Floats:
        """The distance within each pair."""

    def searcher(self, offered: Ints) -> Search:
        """A search among these people."""


class MapSpace:
    """Euclidean distances between the rows of `coordinates`, computed when asked for."""

    def __init__(
        self, coordinates: Floats, threads: int | None = None, calipers: Floats | None = None
    ) -> None:
        points = coordinates if coordinates.shape[1] else np.zeros((len(coordinates), 1))
        self.points = np.ascontiguousarray(points - (points.min(axis=0) + points.max(axis=0)) / 2 + 0.0)
        self.threads = threads
        self.diameter = float(np.linalg.norm(np.ptp(self.points, axis=0)))
        self.spread = float(np.sqrt(self.points.var(axis=0).sum()))
        self.calipers = np.full(len(points), np.inf) if calipers is None else calipers
        alike = np.ascontiguousarray(np.c_[self.points, self.calipers])
        rows = alike.view(f"V{alike[0].nbytes}").ravel()
        self.sites: Ints = np.unique(rows, return_inverse=True)[1]

    def between(self, these: Ints, those: Ints) -> Floats:
        """The distance within each pair."""
        squares = np.empty(len(these))
        for start in range(0, len(these), 2**14):
            block = slice(start, start + 2**14)
            apart = self.points.take(these[block], axis=0) - self.points.take(those[block], axis=0)
            squares[block] = np.einsum("ij,ij->i", apart, apart)
        return np.sqrt(squares)

    def searcher(self, offered: Ints) -> Search:
        """A search among these people."""
        tiles = Tiles(self.points[offered], self.calipers[offered])

        def search(askers: Ints, prices: Floats, limits: Floats, count: int, reach: float) -> Ints:
            reaches = np.minimum(reach, self.calipers[askers])
            return tiles.search(self.points[askers], prices, limits, count, reaches, self.threads)

        return search


class MatrixSpace:
    """Distances that are all stored, in a symmetric matrix."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.diameter = float(matrix.max())
        # Even people of one population differ at many alleles: only the variation in distance is ancestry.
        self.spread = float(matrix[np.triu_indices(min(len(matrix), 1000), 1)].std())
        self.sites: Ints = np.arange(len(matrix))
        self.calipers = np.full(len(matrix), np.inf)

    def between(self, these: Ints, those: Ints) -> Floats:
        """The distance within each pair."""
        return self.matrix[these, those].astype(float)

    def searcher(self, offered: Ints) -> Search:
        """A search among these people."""

        def search(askers: Ints, prices: Floats, limits: Floats, count: int, reach: float) -> Ints:
            found = np.full((len(askers), count), -1)
            for rows in split(np.arange(len(askers)), 256):
                distances = self.matrix[np.ix_(askers[rows], offered)].astype(float)
                scores = np.where(distances <= reach, distances - prices, np.inf)
                best = np.argsort(scores, axis=1)[:, :count]
                passed = np.take_along_axis(scores, best, axis=1) < limits[rows, None]
                found[rows, : best.shape[1]] = np.where(passed, best, -1)
            return found

        return search


def nearest(space: Space, askers: Ints, offered: Ints, reach: float = np.inf, count: int = 1) -> Ints:
    """The positions in `offered` of each asker's nearest within `reach`, or -1; shape (askers, count)."""
    search = space.searcher(offered)
    return search(askers, np.zeros(len(offered)), np.full(len(askers), np.inf), count, reach)


def neighbour_distances(space: Space, rank: int, sample: int = 2000) -> Floats:
    """The distance to the `rank`-th nearest other person, for the first `sample` people."""
    _, offered, crowds = np.unique(space.sites, return_index=True, return_counts=True)
    askers = np.arange(min(sample, len(space.sites)))
    sites = nearest(space, askers, offered, count=rank + 1)
    enough = (crowds[sites].cumsum(axis=1) > rank).argmax(axis=1)
    return space.between(askers, offered[sites[askers, enough]])


def ibs_distances(cohort: Cohort, people: Ints, threads: int | None = None) -> Floats:
    """One less identity by state: the mean of ``|g - h| / 2`` over the autosomal calls that both have.

    Returns a float32 matrix of shape (people, people), in which a pair with no such call is at 1.
    """
    if len(people) > MOST_PEOPLE_FOR_IBS:
        raise InputError(
            f"IBS distance compares every pair, and is limited to {MOST_PEOPLE_FOR_IBS:,} people; this study "
            f"has {len(people):,} to match. Use the eigenmap distance."
        )
    if not cohort.autosomal.any():
        raise InputError("IBS distance needs autosomal variants, and there are none. Supply an eigenmap.")
    genotypes = cohort.genotypes.take_people(people)
    variants = np.flatnonzero(cohort.autosomal)
    sharing = identity_by_state(genotypes, variants, heterozygotes_match=True, threads=threads)
    distances = 1 - np.nan_to_num(sharing, copy=False)
    np.fill_diagonal(distances, 0)
    return distances
