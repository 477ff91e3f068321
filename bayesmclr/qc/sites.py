"""Which variants of two tables may be the same one, going by position and ID."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.chromosomes import chromosome_name

HLA_MARKER = r"(?:HLA[_-]|(?:AA|SNPS?|INS)_(?:HLA[_-])?(?:[A-C]|[E-G]|D[MOPQR][AB]\d?)_)"
"""How the IDs of imputed HLA alleles, residues and intragenic SNPs begin."""
DIGIT_ALLELES = {"1": "A", "2": "C", "3": "G", "4": "T"}
SAME_BUILD_SHARE = 0.9


def comparable(variants: pd.DataFrame) -> pd.DataFrame:
    """Each variant's ``name``, ``chromosome``, ``position``, ``effect`` and ``other`` in one spelling.

    The position is 0 where it says nothing, and the name is missing where it does not.
    """
    variants = variants.reset_index(drop=True)
    name = variants["variant_id"].astype(str)
    codes, spellings = pd.factorize(variants["chromosome"].astype(str))
    chromosome = pd.Series(pd.array([*map(chromosome_name, spellings)], dtype="str").take(codes))
    effect, other = (variants[column].astype(str).str.upper() for column in ("effect_allele", "other_allele"))
    hla = name.str.match(HLA_MARKER).to_numpy()
    position = np.where(chromosome == "0", 0, variants["base_pair_location"].clip(lower=0))
    if len(position) > 2 and position.max() <= len(position):
        position[:] = 0  # a placeholder map

    letters = {*effect[~hla].unique(), *other[~hla].unique()}
    if letters <= {"0", *DIGIT_ALLELES} and letters & {"3", "4"}:
        effect, other = effect.replace(DIGIT_ALLELES), other.replace(DIGIT_ALLELES)
    if hla.any():
        # Presence is P, T or P_0401 according to the source; absence is always A.
        effect, other = (
            allele.mask(hla & (partner == "A") & allele.str.fullmatch("T|P_.*"), "P")
            for allele, partner in [(effect, other), (other, effect)]
        )
    if len(padded := np.flatnonzero((effect.str.len() > 1) & (other.str.len() > 1) & ~hla)):
        shift, effect[padded], other[padded] = zip(*map(_trim, effect[padded], other[padded]), strict=True)
        position[padded] += np.array(shift) * (position[padded] > 0)
    if name.str.contains(":", regex=False).any():
        name = name.str.replace(r"^(rs\d+):.*", r"\1", regex=True).mask(name.str.match(r"0:\d+:|[^:]+:0:"))
    columns = {"name": name, "chromosome": chromosome.mask(chromosome == "XY", "X"), "position": position}
    return pd.DataFrame(columns | {"effect": effect, "other": other, "hla": hla})


def _trim(first: str, second: str) -> tuple[int, str, str]:
    """Drop the bases that both alleles of a split record share: GTC/GTCT is C/CT, two places on."""
    if set(first + second) - set("ACGTN"):
        return 0, first, second
    while min(len(first), len(second)) > 1 and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    start = 0
    while start + 1 < min(len(first), len(second)) and first[start] == second[start]:
        start += 1
    return start, first[start:], second[start:]


def pair_sites(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Candidate pairs from two `comparable` tables, and whether the tables are on two builds.

    Returns
    -------
    pandas.DataFrame
        The rows ``left`` and ``right`` of each pair, and ``doubt``: true unless ID and position agree.
    """
    both = pd.concat([ours, theirs], ignore_index=True)
    name, chromosome = pd.factorize(both["name"])[0], pd.factorize(both["chromosome"])[0]
    position, hla = both["position"].to_numpy(), both["hla"].to_numpy()
    site = np.where((position > 0) & ~hla, chromosome.astype(np.int64) << 36 | position, -1)

    left, right = _equal_keys(name, len(ours))
    placed = (site[left] >= 0) & (site[right] >= 0)
    together = placed & (site[left] == site[right])
    named = len(np.unique(name[left[placed]]))
    two_builds = len(np.unique(name[left[together]])) < SAME_BUILD_SHARE * named
    possible = ~placed | (chromosome[left] == chromosome[right])
    left, right, doubt = left[possible], right[possible], ~together[possible]
    if not two_builds:
        here, there = _equal_keys(site, len(ours))
        new = (name[here] != name[there]) | (name[here] < 0)
        left, right = np.r_[left, here[new]], np.r_[right, there[new]]
        doubt = np.r_[doubt, np.ones(new.sum(), dtype=bool)]
    return pd.DataFrame({"left": left, "right": right - len(ours), "doubt": doubt}), two_builds


def _equal_keys(keys: Ints, split: int) -> tuple[Ints, Ints]:
    """Every pair of positions, one before `split` and one from it on, with equal keys other than -1."""
    rows = pd.DataFrame({"key": keys, "row": np.arange(len(keys))})
    pairs = rows[:split].loc[keys[:split] >= 0].merge(rows[split:], on="key")
    return pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy()
