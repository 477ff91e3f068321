"""Identity by state, counted on bit planes."""

from functools import partial

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.planes import CHUNK, WORDS, popcount, read_planes
from bayesmclr.genotypes.products import mirror_lower
from bayesmclr.runtime.parallel import map_blocks, split


@njit(nogil=True, cache=True)
def _count(planes: Array, heterozygotes_match: bool, halves: Floats, shared: Floats, rows: Ints) -> None:
    """Add, below the diagonal, the halves of a match that each pair has and the variants called in both."""
    bonus = int(heterozygotes_match)
    for chunk in planes:
        for second in range(rows[-1] + 1):
            theirs = chunk[second]
            for first in range(max(rows[0], second), rows[-1] + 1):
                ours = chunk[first]
                called = homozygous = opposite = heterozygous = 0
                for word in range(WORDS):
                    both = (ours[0, word] | ours[1, word]) & (theirs[0, word] | theirs[1, word])
                    called += popcount(both)
                    homozygous += popcount(ours[0, word] & theirs[0, word])
                    opposite += popcount(ours[0, word] & theirs[0, word] & (ours[1, word] ^ theirs[1, word]))
                    heterozygous += popcount(both & ~(ours[0, word] | theirs[0, word]))
                halves[first, second] += called + homozygous - 2 * opposite + bonus * heterozygous
                shared[first, second] += called


def identity_by_state(
    genotypes: Genotypes, variants: Ints, *, heterozygotes_match: bool, threads: int | None
) -> Floats:
    """The mean sharing of every pair over the `variants` called in both, or NaN if there is none.

    Equal homozygotes score 1, opposite ones 0, and a heterozygote with a homozygote 1/2. Two heterozygotes
    score 1 if `heterozygotes_match`, and otherwise 1/2.
    """
    people = genotypes.shape[1]
    halves, shared = np.zeros((2, people, people), np.float32)
    strips = split(np.arange(people), 32)
    for block in split(variants, 64 * CHUNK):
        planes = read_planes(genotypes, block, threads)
        count = partial(_count, planes, heterozygotes_match, halves, shared)
        list(map_blocks(count, strips, threads=threads, label="Kinship"))
    with np.errstate(invalid="ignore"):
        sharing = halves / shared
    sharing /= 2
    mirror_lower(sharing)
    return sharing
