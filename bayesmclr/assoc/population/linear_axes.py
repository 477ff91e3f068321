"""An eigenmap's axes as linear functions of genotypes, which is what a regression needs."""

from typing import TYPE_CHECKING

import numpy as np

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.standardised import Standardised, evenly
from bayesmclr.runtime.parallel import map_blocks

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

MOST_SNPS = 50_000


def ancestry_snps(cohort: Cohort, ancestry: "Eigenmap") -> Ints:
    """The positions of the map's tag SNPs, or of evenly spaced autosomal variants if it names too few."""
    tags = np.flatnonzero(cohort.variants["variant_id"].isin(ancestry.tag_snps["variant_id"]))
    return (
        tags
        if 2 * len(tags) > len(ancestry.tag_snps)
        else evenly(np.flatnonzero(cohort.autosomal & cohort.well_typed), MOST_SNPS)
    )


def linear_axes(sample: Sample, snps: Ints, threads: int | None) -> Floats:
    """Standardised genotypes, projected on the directions in which allele frequencies follow the axes.

    These are the principal components within that subspace, of shape (people, axes). Unlike a spectral
    map's axes they are linear in admixture, and their noise has variance near 1.
    """
    if not (sample.axes.size and len(snps)):
        return np.empty((len(sample), 0))
    genotypes = Standardised.of(
        sample.cohort.genotypes.take_variants(snps).take_people(sample.people), threads
    )
    axes = (sample.axes - sample.axes.mean(axis=0)).astype(np.float32)
    blocks = genotypes.genotypes.blocks(cells=2**22)
    loadings = np.vstack(list(map_blocks(lambda rows: genotypes.block(rows) @ axes, blocks, threads=threads)))
    directions = np.linalg.qr(loadings)[0]
    scores = genotypes.products(lambda rows: directions[rows]) * len(snps)
    scores = scores.astype(float) / np.maximum(genotypes.norms()[1], 0.01)[:, None]
    return scores @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
