"""Slow, literal definitions of the statistics behind quality control."""

import itertools

import numpy as np


def king_robust(first, second):
    """(variants, both heterozygous, opposite homozygotes, kinship) from two people's counts."""
    called = (first >= 0) & (second >= 0)
    first, second = first[called].astype(int), second[called].astype(int)
    both = np.sum((first == 1) & (second == 1))
    opposite = np.sum(abs(first - second) == 2)
    fewer, more = sorted([np.sum(first == 1), np.sum(second == 1)])
    kinship = (both - 2 * opposite) / (2 * fewer) + 0.5 - (fewer + more) / (4 * fewer) if fewer else np.nan
    return called.sum(), both, opposite, kinship


def mendel_error(child, father, mother, chromosome, son):
    """True or False by listing every transmission; None where the trio says nothing."""
    alleles = {0: [0], 1: [0, 1], 2: [1]}
    if chromosome == "Y" and not son:
        return None
    if chromosome in ("Y", "MT") or (chromosome == "X" and son):
        parent = father if chromosome == "Y" else mother
        if child in (-1, 1) or parent == -1 or (parent == 1 and chromosome != "X"):
            return None
        return child // 2 not in alleles[parent]
    if -1 in (child, father, mother) or (chromosome == "X" and father == 1):
        return None
    return child not in map(sum, itertools.product(alleles[father], alleles[mother]))
