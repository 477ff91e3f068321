"""Lining up the alleles of two variant tables: swaps, strand flips, and A/T and C/G pairs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.qc.sites import comparable, pair_sites

type Frequencies = Floats | pd.Series | Callable[[Ints], Floats] | None

SAME, SWAPPED, FLIPPED, FLIPPED_AND_SWAPPED = "same", "swapped", "flipped", "flipped and swapped"
MISMATCHED, AMBIGUOUS, REPEATED, ABSENT = "alleles differ", "ambiguous strand", "repeated", "absent"
FATES = (SAME, SWAPPED, FLIPPED, FLIPPED_AND_SWAPPED, MISMATCHED, AMBIGUOUS, REPEATED, ABSENT)
_SWAP, _FLIP = 1, 2  # the bits of a kept variant's position in FATES

COMPLEMENTS = {"A": "T", "C": "G", "G": "C", "T": "A"}
STRAND_WITNESSES = 50
"""This many unambiguous SNPs must be shared before they say anything about the others."""
CLEAR_FREQUENCIES = (0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)
TOLERATED_ERROR = 0.001


@dataclass(frozen=True, eq=False)
class Alignment:
    """How the variants of another table line up with a reference.

    Attributes
    ----------
    rows
        For each reference variant, the position of its match in the other table, or -1.
    swap
        For each reference variant, whether its match counts the other allele.
    fate, other_fate
        One of `FATES` for each variant of the reference, and of the other table.
    two_builds
        Whether shared IDs lie at different positions, so that variants were joined by ID alone.
    shared_strand
        Whether the tables are evidently on one strand, so that A/T and C/G SNPs were kept.
    """

    rows: Ints
    swap: Bools
    fate: pd.Categorical
    other_fate: pd.Categorical
    two_builds: bool
    shared_strand: bool


def align_variants(
    reference: pd.DataFrame,
    other: pd.DataFrame,
    *,
    reference_frequency: Frequencies = None,
    other_frequency: Frequencies = None,
) -> Alignment:
    """Match variants one to one, by position or ID and by both alleles.

    A/T and C/G SNPs read the same on both strands. They are kept as they are if the other SNPs show one
    shared strand. If not, they are resolved where the minor allele is clear in both tables, and dropped
    elsewhere. "Clear" is the highest frequency, up to 0.4, at which that rule gets 99.9% of the
    unambiguous SNPs right. HLA markers are joined by ID and have no strand.

    Parameters
    ----------
    reference, other
        Variant tables with the columns of `Cohort.variants`.
    reference_frequency, other_frequency
        Each variant's effect allele frequency, or a function from row positions to those frequencies.

    Examples
    --------
    >>> site = {"variant_id": ["rs1"], "chromosome": "1", "base_pair_location": 500}
    >>> ours = pd.DataFrame(site | {"effect_allele": "A", "other_allele": "G"})
    >>> theirs = pd.DataFrame(site | {"effect_allele": "C", "other_allele": "T"})
    >>> align_variants(ours, theirs).fate.tolist()
    ['flipped and swapped']
    """
    ours, theirs = comparable(reference), comparable(other)
    pairs, two_builds = pair_sites(ours, theirs)
    left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
    outcome, is_snp, palindromic, complete = _compare_alleles(ours, theirs, left, right)

    fate, other_fate = (np.full(len(table), FATES.index(ABSENT)) for table in (ours, theirs))
    fits = outcome != FATES.index(MISMATCHED)
    for fates, members in [(fate, left), (other_fate, right)]:
        fates[members] = FATES.index(MISMATCHED)
        fates[members[fits]] = FATES.index(REPEATED)
    # An indel's alleles in the other order may be another indel, so that an exact match goes first.
    indel_swapped = ~is_snp & (outcome == _SWAP)
    penalty = 8 * ~complete + 4 * (outcome >= _FLIP) + 2 * pairs["doubt"].to_numpy() + indel_swapped
    kept = _one_to_one(pairs[fits].assign(penalty=penalty[fits]), reference, other)
    left, right, outcome, palindromic = left[kept], right[kept], outcome[kept], palindromic[kept]

    witnesses = np.flatnonzero((is_snp & complete)[kept] & ~palindromic)
    flips = int((outcome[witnesses] >= _FLIP).sum())
    shared = len(witnesses) >= STRAND_WITNESSES and flips <= TOLERATED_ERROR * len(witnesses)
    if palindromic.any():
        # Picked by position, so that the order of the variants does not matter.
        by_place = witnesses[np.argsort(ours["position"].to_numpy()[left[witnesses]], kind="stable")]
        examined = np.r_[np.flatnonzero(palindromic), by_place[:: 1 + len(witnesses) // 20_000]]
        first = _frequencies(reference_frequency, left[examined])
        second = _frequencies(other_frequency, right[examined])
        second = np.where(outcome[examined] & _SWAP, 1 - second, second)
        flip, known, shared = _resolve_strand(first, second, palindromic[examined], shared=shared)
        turned = outcome[palindromic] ^ flip * (_FLIP | _SWAP)
        outcome[palindromic] = np.where(known, turned, FATES.index(AMBIGUOUS))

    fate[left], other_fate[right] = outcome, outcome
    usable = fate <= FATES.index(FLIPPED_AND_SWAPPED)
    rows = np.full(len(reference), -1)
    rows[left] = right
    return Alignment(
        np.where(usable, rows, -1),
        usable & (fate & _SWAP > 0),
        pd.Categorical.from_codes(fate, FATES),
        pd.Categorical.from_codes(other_fate, FATES),
        two_builds,
        shared,
    )


def _compare_alleles(
    ours: pd.DataFrame, theirs: pd.DataFrame, left: Ints, right: Ints
) -> tuple[Ints, Bools, Bools, Bools]:
    """For each pair: its position in `FATES`; whether it is a SNP; A/T or C/G; has all four alleles."""
    spellings = [pd.Series(["0", *"ACGT"]), ours["effect"], ours["other"], theirs["effect"], theirs["other"]]
    codes, names = pd.factorize(pd.concat(spellings, ignore_index=True))
    columns = np.split(codes, np.cumsum([len(column) for column in spellings])[:-1])
    a, b, c, d = columns[1][left], columns[2][left], columns[3][right], columns[4][right]
    # Code 0 is the unseen allele of a monomorphic variant, and codes 1 to 4 are A, C, G and T.
    complement = np.r_[0, 4, 3, 2, 1, np.full(len(names) - 5, -1)]
    is_snp = (np.maximum.reduce([a, b, c, d]) <= 4) & ~ours["hla"].to_numpy()[left]

    def agree(first: Ints, second: Ints) -> Bools:
        one, two = (a == first) & (a > 0), (b == second) & (b > 0)
        return (one | (a == 0) | (first == 0)) & (two | (b == 0) | (second == 0)) & (one | two)

    flipped = complement[c], complement[d]
    tests = [agree(c, d), agree(d, c), is_snp & agree(*flipped), is_snp & agree(*flipped[::-1])]
    outcome = np.select(tests, range(4), FATES.index(MISMATCHED))
    palindromic = is_snp & (((a == complement[b]) & (a > 0)) | ((c == complement[d]) & (c > 0)))
    return outcome, is_snp, palindromic, np.minimum.reduce([a, b, c, d]) > 0


def _one_to_one(pairs: pd.DataFrame, reference: pd.DataFrame, other: pd.DataFrame) -> Ints:
    """The labels of the pairs to keep: lowest penalty first, with ties settled by ID."""
    left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
    contested = (np.bincount(left)[left] > 1) | (np.bincount(right)[right] > 1)
    rivals = pairs[contested].assign(
        ours=reference["variant_id"].array[left[contested]],
        theirs=other["variant_id"].array[right[contested]],
    )
    kept = [pairs.index[~contested].to_numpy()]
    rivals = rivals.sort_values(["penalty", "ours", "theirs"])
    while len(rivals):
        best = rivals[~rivals["left"].duplicated() & ~rivals["right"].duplicated()]
        kept.append(best.index.to_numpy())
        rivals = rivals[~rivals["left"].isin(best["left"]) & ~rivals["right"].isin(best["right"])]
    return np.concatenate(kept)


def _frequencies(source: Frequencies, rows: Ints) -> Array:
    if source is None:
        return np.full(len(rows), np.nan)
    return source(rows) if callable(source) else np.asarray(source, dtype=float)[rows]


def _resolve_strand(
    first: Floats, second: Floats, palindromic: Bools, *, shared: bool
) -> tuple[Bools, Bools, bool]:
    """Which A/T and C/G SNPs to flip, which have a known strand, and whether the strand is still shared.

    The frequencies are of the allele with the same letter, or for other SNPs of the same allele.
    """
    minor = np.round(0.5 - np.minimum(np.abs(first - 0.5), np.abs(second - 0.5)), 9)
    opposed = (first - 0.5) * (second - 0.5) < 0

    def trustworthy(limit: float) -> bool:
        trials = opposed[~palindromic & (minor < limit)]
        return bool(trials.sum() <= TOLERATED_ERROR * len(trials))

    clear = palindromic & (minor < next(filter(trustworthy, CLEAR_FREQUENCIES), 0))
    flip = clear & opposed
    # A tool that aligns strands by the letters leaves A/T and C/G SNPs as they were.
    if flip.sum() > 1 + 10 * TOLERATED_ERROR * clear.sum():
        shared = False
    if not shared:
        return flip[palindromic], clear[palindromic], False
    # The widest gap of all may be a lone flip or a true difference, and a wrong guess is a false discovery.
    gap = np.abs(first - second)
    doubtful = flip & (gap > np.nanmax(gap[~palindromic], initial=0))
    return np.zeros(palindromic.sum(), dtype=bool), ~doubtful[palindromic], True
