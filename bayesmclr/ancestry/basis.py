"""The fitted part of an eigenmap: the base sample's eigenvectors, and how newcomers are placed on them."""

from dataclasses import dataclass, replace

import numpy as np

from bayesmclr.ancestry.clusters import homogeneous_clusters
from bayesmclr.ancestry.options import Options
from bayesmclr.ancestry.spectrum import (
    Spectrum,
    edge_weights,
    eigengap_dimensions,
    graph_spectrum,
    tracy_widom_dimensions,
)
from bayesmclr.arrays import Bools, Bytes, Floats, Ints
from bayesmclr.errors import InputError
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.standardised import Standardised, evenly
from bayesmclr.runtime.parallel import map_blocks, split

EXACT_WORK = 1e11
"""The most multiplications (projected people x base x SNPs) for which a fit keeps exact weights."""
LONE_SHARE = 0.7
REFITS = 3
SAME_PERSON = 0.9


@dataclass(frozen=True, eq=False)
class Basis:
    """Everything needed to place people on a map, as plain arrays. The base has n people and L tag SNPs.

    Attributes
    ----------
    route
        How people are placed. ``exact``: Nystrom's formula on their weights to each base member.
        ``smoothed``: the same formula on the weights expected from their principal components, which
        costs a small fraction. ``linear``: the principal components themselves.
    calls, values
        The base's packed genotypes, and what each code stands for (L, 4).
    call_rates, degrees, clusters
        One for each base member.
    components, strengths, component_gains
        The kernel's leading unit eigenvectors (n, r), their eigenvalues above the noise, and their gains.
    noise
        The standard deviation of the part of a similarity that `components` leave unexplained.
    eigenvalues, vectors, gains
        The embedding's leading eigenvalues, the map's unit eigenvectors (n, dims), and their gains.
    reach
        The base's largest squared distance from its centre.
    platforms
        Orthonormal directions among the SNPs (L, p) that are no ancestry. Similarities leave them out.
    """

    route: str
    calls: Bytes
    values: Floats
    call_rates: Floats
    degrees: Floats
    clusters: Ints
    components: Floats
    strengths: Floats
    component_gains: Floats
    noise: float
    eigenvalues: Floats
    vectors: Floats
    gains: Floats
    reach: float
    platforms: Floats

    @property
    def dims(self) -> int:
        """The number of axes."""
        return self.vectors.shape[1]

    @property
    def scales(self) -> Floats:
        """Each axis counts by how far its eigenvalue stands above the first one left out."""
        people, dims = self.vectors.shape
        return np.sqrt(people * (self.eigenvalues[:dims] - self.eigenvalues[dims]).astype(float))

    @property
    def coordinates(self) -> Floats:
        """The base members' places, shape (n, dims)."""
        return (self.smoothed(self.components) if self.route == "smoothed" else self.vectors) * self.scales

    def base(self, threads: int | None) -> Standardised:
        """The base members' genotypes."""
        return Standardised(Genotypes.from_stores(Store(len(self.vectors), self.calls)), self.values, threads)

    def place(self, genotypes: Genotypes, rows: Ints, threads: int | None) -> tuple[Floats, Ints]:
        """The coordinates and clusters of people typed at these `rows` of the tag SNPs.

        Anyone whose genotypes are those of a base member gets that member's place. The correction for
        shrinkage would carry them too far, since the map already leans their way.
        """
        people = genotypes.shape[1]
        if not (people and self.dims):
            return np.zeros((people, self.dims)), np.ones(people, dtype=np.int64)
        from scipy.spatial import KDTree

        base = self.base(threads).take_variants(rows)
        everyone = replace(base, genotypes=genotypes)
        twins, known = _twins(everyone, base), self.coordinates
        coordinates = known[twins]
        if (twins < 0).any():
            coordinates[twins < 0] = self._project(everyone.take_people(twins < 0), base, rows) * self.scales
        return coordinates, self.clusters[KDTree(known).query(coordinates)[1]]

    def _project(self, newcomers: Standardised, base: Standardised, rows: Ints) -> Floats:
        own, call_rates = newcomers.norms()
        platforms = np.linalg.qr(self.platforms[rows])[0]
        theirs = _platform_scores(newcomers, call_rates, platforms)
        ours = _platform_scores(base, self.call_rates, platforms)
        if self.route == "exact":
            own, vectors = own - (theirs**2).sum(axis=1), []
            for part in split(np.arange(len(own)), 4096):
                similarity = newcomers.take_people(part).products(base.block)
                similarity /= np.outer(call_rates[part], self.call_rates)
                similarity -= theirs[part] @ ours.T
                typed = call_rates[part] * (len(rows) / len(self.values))
                vectors.append(self._exact(similarity, own[part], typed))
            return np.vstack(vectors)
        gained = self.components * self.component_gains
        weighted = gained / self.call_rates[:, None]
        scores = newcomers.products(lambda block: base.block(block) @ weighted) / call_rates[:, None]
        scores -= theirs @ (ours.T @ gained)
        return self.smoothed(scores) if self.route == "smoothed" else scores

    def smoothed(self, scores: Floats) -> Floats:
        """Nystrom's formula on the weights expected of people with these principal components."""
        # The mean weight over Gaussian noise is tabulated, in steps far finer than that noise.
        loadings = (self.components * self.strengths).T
        bound = np.linalg.norm(scores, axis=1).max() * np.linalg.norm(loadings, axis=0).max()
        step = self.noise / 64
        half = int(bound / step) + 2
        bell = np.exp(-0.5 * (np.arange(-320, 321) / 64) ** 2)
        grid = edge_weights(np.arange(-half - 320, half + 321) * step)
        table = np.convolve(grid, bell / bell.sum(), "valid").astype(np.float32)

        def place(people: Ints) -> Floats:
            steps = scores[people] @ (loadings / np.float32(step)) + np.float32(half + 0.5)
            return self._nystrom(table.take(steps.astype(np.intp)), 0)

        return np.vstack([place(people) for people in split(np.arange(len(scores)), 256)])

    def _exact(self, similarity: Floats, own: Floats, typed: Floats) -> Floats:
        similarity = _even_noise(similarity, self.components, typed, self.call_rates)
        # Joining the base would move its centre towards the newcomer.
        similarity -= own[:, None] / len(self.vectors)
        return self._nystrom(edge_weights(similarity), edge_weights(own))

    def _nystrom(self, weights: Floats, own_weight: Floats | float) -> Floats:
        degrees = np.maximum(weights.sum(axis=1) + own_weight, 1e-12)
        return (
            weights @ (self.vectors * self.gains / np.sqrt(self.degrees[:, None])) / np.sqrt(degrees[:, None])
        )


def fit_basis(genotypes: Genotypes, others: int, options: Options, platforms: Floats) -> tuple[Basis, Bools]:
    """Fit a map to the people of `genotypes`, with `others` to be projected. Also say who stayed in it.

    An axis that rests on one or two people shows inbreeding, distant kinship or a stray, not a population.
    Those people leave the base and the map is fitted again. `platforms` are left out: see `Basis`.
    """
    platforms = np.linalg.qr(platforms)[0].astype(np.float32)
    snps = genotypes.shape[0]
    stayed = np.ones(genotypes.shape[1], dtype=bool)
    for refits_left in range(REFITS, -1, -1):
        calls = np.vstack([genotypes.take_people(stayed).packed(rows) for rows in genotypes.blocks()])
        base = Standardised.of(Genotypes.from_stores(Store(int(stayed.sum()), calls)), options.threads)
        own, call_rates = base.norms()
        kernel = base.kernel()
        for scores in _platform_scores(base, call_rates, platforms).T:
            kernel -= np.outer(scores, scores)
        components, graph, degrees, dims = _embed(kernel, call_rates, snps, options)
        chosen = graph if options.embedding == "spectral" else components
        lone = _lone_people(chosen.vectors[:, : dims if options.dims is None else 0])
        if not (lone.any() and refits_left):
            break
        stayed[np.flatnonzero(stayed)[lone]] = False

    if options.embedding == "pca":
        route, rank = "linear", dims
    else:
        route = "exact" if others * stayed.sum() * snps <= EXACT_WORK else "smoothed"
        rank = max(tracy_widom_dimensions(components), dims)
    noise_mean, noise_variance = components.noise(rank)
    basis = Basis(
        route=route,
        calls=calls,
        values=base.values,
        call_rates=call_rates,
        degrees=degrees,
        clusters=homogeneous_clusters(components.matrix, chosen.vectors[:, :dims], snps),
        components=components.vectors[:, :rank],
        strengths=components.values[:rank] - np.float32(noise_mean),
        component_gains=components.gains(rank) if dims and route != "exact" else np.ones(rank, np.float32),
        noise=float(np.sqrt(noise_variance / len(degrees))),
        eigenvalues=chosen.values,
        vectors=chosen.vectors[:, :dims],
        gains=graph.gains(dims) if dims and route == "exact" else np.ones(dims, np.float32),
        reach=float(own.max()),
        platforms=platforms,
    )
    if route == "smoothed" and dims:
        # Base members go the same way as everyone else. The gains bring them back to the eigenvectors'
        # scale, and leave an axis that the components cannot reproduce as short as it should be.
        raw = basis.smoothed(basis.components)
        basis = replace(basis, gains=(raw * basis.vectors).sum(axis=0) / (raw**2).sum(axis=0))
    return basis, stayed


def _platform_scores(people: Standardised, call_rates: Floats, platforms: Floats) -> Floats:
    """Scores of shape (people, p), whose inner products are the platforms' part of the similarities."""
    if not platforms.shape[1]:
        return np.zeros((len(call_rates), 0), np.float32)
    return people.products(lambda rows: platforms[rows]) * len(platforms) ** 0.5 / call_rates[:, None]


def _embed(
    kernel: Floats, call_rates: Floats, snps: int, options: Options
) -> tuple[Spectrum, Spectrum, Floats, int]:
    """The kernel's spectrum, the graph's spectrum and degrees, and the number of dimensions."""
    asked = options.dims or 0
    if asked > len(kernel) - 3:
        raise InputError(
            f"dims={asked} is more than a base of {len(kernel)} people can give. "
            f"Ask for at most {len(kernel) - 3}, or leave the choice to the eigengap."
        )
    components = Spectrum.of(kernel, asked)
    significant = tracy_widom_dimensions(components)
    evened = _even_noise(kernel, components.vectors[:, :significant], call_rates, call_rates)
    np.fill_diagonal(evened, kernel.diagonal())
    graph, degrees = graph_spectrum(evened, asked)
    found = eigengap_dimensions(graph, snps) if options.dimension_rule == "eigengap" else significant
    return components, graph, degrees, found if options.dims is None else asked


def _even_noise(similarity: Floats, components: Floats, row_rates: Floats, column_rates: Floats) -> Floats:
    """Bring the noise in each similarity down to what it would be without missing calls.

    The weights are not linear in the similarities, so extra noise would pull a person towards the centre.
    """
    signal = (similarity @ components) @ components.T
    evened = similarity - signal
    evened *= np.outer(np.sqrt(row_rates), np.sqrt(column_rates))
    evened += signal
    return evened


def _lone_people(vectors: Floats) -> Bools:
    """For each axis that two people nearly make up, the one who weighs most."""
    shares = vectors**2
    narrow = np.sort(shares, axis=0)[-2:].sum(axis=0) > max(LONE_SHARE, 12 / len(vectors))
    return np.isin(np.arange(len(vectors)), shares.argmax(axis=0)[narrow])


def _twins(newcomers: Standardised, base: Standardised) -> Ints:
    """For each newcomer, the base member who has the same genotypes, or -1."""
    rows = evenly(np.arange(len(base.values)), 128)
    known, fresh = base.block(rows), newcomers.block(rows)

    def find(people: Ints) -> Ints:
        block = fresh[:, people]
        nearest = (block.T @ (known / np.maximum(np.linalg.norm(known, axis=0), 1e-6))).argmax(axis=1)
        both = (block != 0) & (known[:, nearest] != 0)
        agreeing = (both & (block == known[:, nearest])).sum(axis=0)
        return np.where(agreeing > SAME_PERSON * np.maximum(both.sum(axis=0), 40), nearest, -1)

    return np.concatenate(
        list(map_blocks(find, split(np.arange(fresh.shape[1]), 1024), threads=base.threads))
    )
