"""Closer maps of the broad ancestries, whose own structure a worldwide map hides.

Nearly all the edges of a worldwide graph say only that two people share a continent, so each continent
shrinks to a crowd that is no wider than the caliper. A crowd is therefore mapped again by itself, like an
inset in an atlas, and the inset's axes are added to the map. They are zero for everyone outside it.
"""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from bayesmclr.ancestry.basis import Basis
from bayesmclr.ancestry.clusters import SMALLEST_CLUSTER
from bayesmclr.ancestry.options import FEWEST_SNPS, Options
from bayesmclr.ancestry.platforms import fit_without_platforms
from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.standardised import frequencies

NO_INSET = "none"
SMALLEST_CROWD = 30
RADII = (0.2, 0.25, 0.3, 0.4, 0.5)
"""The radii that a crowd may have, as shares of the map's spread. The first is the automatic caliper."""
FRINGE = 0.1
"""The most people just outside a crowd, for each one inside. So borders run where few people are."""


@dataclass(frozen=True, eq=False)
class Inset:
    """A map of the people within `radius` of `centre` on another map.

    Attributes
    ----------
    name
        ``A``, ``B``... on the main map, and ``AA``, ``AB``... within ``A``.
    rows
        The main map's tag SNPs that are common here.
    """

    name: str
    centre: Floats
    radius: float
    rows: Ints
    basis: Basis


def fit_insets(outer: Basis, rows: Ints, others: int, options: Options, within: str = "") -> list[Inset]:
    """The insets of `outer`, a map on these `rows` of the tag SNPs. Each is followed by its own insets."""
    insets: list[Inset] = []
    letters = list(ascii_uppercase)
    for centre, radius, members in _crowds(outer.coordinates):
        # The clusters were split until none had structure, so a crowd of one cluster has none to show.
        if not letters or (np.bincount(outer.clusters[members]) >= SMALLEST_CLUSTER).sum() < 2:
            continue
        genotypes = outer.base(options.threads).genotypes.take_people(members)
        frequency = frequencies(genotypes, np.arange(len(rows)), options.threads)
        common = np.flatnonzero(np.abs(frequency - 0.5) <= 0.5 - options.tag_min_maf)
        if len(common) < FEWEST_SNPS:
            continue
        basis, _ = fit_without_platforms(
            genotypes.take_variants(common), others, options, outer.platforms[common]
        )
        if basis.dims:
            inset = Inset(within + letters.pop(0), centre, radius, rows[common], basis)
            insets += [inset, *fit_insets(basis, inset.rows, others, options, inset.name)]
    return insets


def place_on_insets(
    insets: tuple[Inset, ...], coordinates: Floats, genotypes: Genotypes, rows: Ints, threads: int | None
) -> tuple[Floats, Array]:
    """The main map's `coordinates` followed by those on each inset, and each person's innermost inset.

    `genotypes` are these people's, at these `rows` of the tag SNPs.
    """
    places = {"": coordinates}
    names = np.full(len(coordinates), "", dtype=object)
    for inset in insets:
        outer = inset.name[:-1]
        inside = (names == outer) & (np.linalg.norm(places[outer] - inset.centre, axis=1) <= inset.radius)
        _, theirs, ours = np.intersect1d(rows, inset.rows, return_indices=True)
        places[inset.name] = np.zeros((len(coordinates), inset.basis.dims))
        if len(ours) >= FEWEST_SNPS / 2:
            members = genotypes.take_people(inside).take_variants(theirs)
            places[inset.name][inside], _ = inset.basis.place(members, ours, threads)
            names[inside] = inset.name
    return np.hstack(list(places.values())), np.where(names == "", NO_INSET, names)


def _crowds(points: Floats) -> list[tuple[Floats, float, Bools]]:
    """The centre, radius and members of each tight group that stands apart, densest first."""
    if not points.shape[1]:
        return []
    from scipy.spatial import KDTree

    radii = np.sqrt(points.var(axis=0).sum()) * np.array(RADII)
    density = KDTree(points).query_ball_point(points, radii[0], return_length=True)
    free, untried = np.ones(len(points), dtype=bool), density >= SMALLEST_CROWD
    crowds = []
    while untried.any():
        core = np.linalg.norm(points - points[np.argmax(density * untried)], axis=1) <= radii[0]
        untried &= ~core
        centre = points[core].mean(axis=0)
        distance = np.linalg.norm(points - centre, axis=1)
        for radius in radii:
            inside, near = free & (distance <= radius), free & (distance <= 1.5 * radius)
            fringe = (distance <= 1.5 * radius) & ~inside
            if inside.sum() >= SMALLEST_CROWD and fringe.sum() <= FRINGE * inside.sum():
                # The fringe goes in too, so that the border is far from nearly everyone.
                if not near.all():
                    crowds.append((centre, 1.5 * float(radius), near))
                free &= ~near
                untried &= ~near
                break
    return crowds
