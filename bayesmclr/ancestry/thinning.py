"""Choosing nearly independent SNPs by H-clust or by windowed pruning."""

import numpy as np

from bayesmclr.ancestry.options import Options, TagMethod
from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes.standardised import Standardised
from bayesmclr.runtime.parallel import map_blocks, split

CHANCE_CHI_SQUARE = 16
"""A correlation weaker than this (p = 6e-5) is no evidence of LD, however small `tag_r2` is."""


def thin(snps: Standardised, chromosomes: Ints, structure: Floats, options: Options) -> Ints:
    """The rows to keep, so that no two within `tag_window` kept rows are correlated beyond `tag_r2`.

    Parameters
    ----------
    snps
        Variants in map order.
    chromosomes
        A number for each variant's chromosome.
    structure
        Shape (people, axes), orthonormal. It is regressed out first, because ancestry correlates exactly
        the unlinked SNPs that are most worth keeping.
    """
    people, axes = structure.shape
    limit = max(options.tag_r2, min(CHANCE_CHI_SQUARE / (people - axes), 0.8))

    def r2(first: Floats, second: Floats) -> Floats:
        # SNPs that vary in the same few populations correlate more by chance, so their r2 is discounted.
        chance = CHANCE_CHI_SQUARE * (first**2 @ (second**2).T) if axes else limit
        return (first @ second.T) ** 2 / np.clip(chance / limit, 1, np.clip(0.5 / limit, 1, 2))

    def along_chromosome(rows: Ints) -> Ints:
        kept = []
        behind = np.empty((0, people), np.float32)
        for window in split(rows, options.tag_window):
            block = snps.block(window)
            block -= (block @ structure) @ structure.T
            block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-6)
            free = np.flatnonzero(~(r2(block, behind) > limit).any(axis=1))
            block = block[free]
            tags = independent_tags(r2(block, block), limit, options.tag_method)
            kept.append(window[free[tags]])
            behind = np.vstack([behind, block[tags]])[-options.tag_window :]
        return np.concatenate(kept)

    runs = np.split(np.arange(len(chromosomes)), np.flatnonzero(np.diff(chromosomes)) + 1)
    return np.concatenate(list(map_blocks(along_chromosome, runs, threads=snps.threads, label="Tagging")))


def independent_tags(r2: Floats, limit: float, method: TagMethod) -> Ints:
    """SNPs of one window of which no two exceed `limit`, given all their squared correlations."""
    linked = np.triu(r2 > limit, 1)
    kept = np.ones(len(r2), dtype=bool)
    if method == "hclust" and linked.any():
        in_ld = np.flatnonzero(linked.any(axis=0) | linked.any(axis=1))
        kept[in_ld] = False
        kept[in_ld[_cluster_centres(r2[np.ix_(in_ld, in_ld)], limit)]] = True
    for snp in np.flatnonzero(linked.any(axis=1)):
        if kept[snp]:
            kept &= ~linked[snp]
    return np.flatnonzero(kept)


def _cluster_centres(r2: Floats, limit: float) -> Ints:
    """H-clust (Rinaldo et al. 2005): complete linkage on 1 - r2, then each cluster's most correlated SNP."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distances = np.maximum(1 - r2[np.triu_indices(len(r2), 1)], 0)
    labels = fcluster(linkage(distances, "complete"), 1 - limit, "distance")
    # Rounded, so that the two members of a pair tie and the first on the map is taken.
    closeness = np.round((r2 * (labels[:, None] == labels)).sum(axis=1) - r2.diagonal(), 4)
    order = np.argsort(-closeness, kind="stable")
    return order[np.unique(labels[order], return_index=True)[1]]


def locus_axes(snps: Standardised, structure: Floats) -> Bools:
    """Which axes are one haplotype or inversion: a few SNPs follow them closely, and the rest not at all.

    Windows miss such a locus when it is very long, or when its variants have no positions.
    """
    r2 = r2_with_axes(snps, structure)
    return (r2 > np.maximum(0.3, 100 * np.median(r2, axis=0))).sum(axis=0) >= 5


def r2_with_axes(snps: Standardised, axes: Floats) -> Floats:
    """Each SNP's squared correlation with each of the orthonormal `axes`, shape (variants, axes)."""

    def correlate(rows: Ints) -> Floats:
        block = snps.block(rows)
        return (block @ axes) ** 2 / np.maximum((block**2).sum(axis=1, keepdims=True), 1e-12)

    return np.vstack(
        list(map_blocks(correlate, split(np.arange(len(snps.values)), 2048), threads=snps.threads))
    )
