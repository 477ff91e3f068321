"""Haplotypes over several genes, where the file gives phase or a trio settles it. Nothing is guessed."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.finemapping.hla.genotypes import Gene, Rows, calls
from bayesmclr.finemapping.hla.names import group_of
from bayesmclr.likelihood.design import COMPLEMENT

PHASED_SHARE = 0.9
"""Phase from a file is used if this share of the typed people have it: the rest could be a biased choice."""


def haplotype_counts(
    genes: list[Gene], cohort: Cohort, facts: pd.DataFrame, rows: Rows
) -> tuple[list[str], Floats, str]:
    """The haplotypes' names, their counts of shape (rows, haplotypes), and where the phase came from."""
    pairs = np.stack([calls(gene.alleles.to_numpy().T) for gene in genes], axis=2)
    typed = (pairs >= 0).all(axis=(1, 2))
    if cohort.genotypes.has_phase:
        ordered = np.stack(
            [_phased(gene, pairs[..., k], cohort, facts) for k, gene in enumerate(genes)], axis=2
        )
        if (ordered >= 0).all(axis=(1, 2)).sum() >= PHASED_SHARE * typed.sum() > 0:
            names, counts = _counted(genes, ordered)
            return names, rows.trusted(*rows(counts.T)), "the file"
    design = rows.comparison.design
    person, untransmitted = (
        design.person[rows.comparison.rows],
        design.kind[rows.comparison.rows] == COMPLEMENT,
    )
    father, mother = (pairs[parent[person]] for parent in cohort.parents)
    passed = _by_origin(pairs[person], father, mother)
    left = np.stack([father.sum(axis=1), mother.sum(axis=1)], axis=1) - passed
    ordered = np.where(untransmitted[:, None, None], left, passed)
    ordered[rows.comparison.unrelated | (passed < 0).any(axis=(1, 2))] = -1
    return *_counted(genes, ordered), "trios"


def _by_origin(child: Ints, father: Ints, mother: Ints) -> Ints:
    """A child's alleles, of shape (trios, 2, genes), as (paternal, maternal); -1 if that is not settled.

    It is unsettled only where all three are the same heterozygote. The pseudo-control then is too, so leaving
    the trio out favours neither.
    """

    def fits(order: Ints) -> Bools:
        return (order[:, :1] == father).any(axis=1) & (order[:, 1:] == mother).any(axis=1)

    straight, crossed = fits(child), fits(child[:, ::-1]) & (child[:, 0] != child[:, 1])
    settled = (straight != crossed) & (np.minimum(child, np.minimum(father, mother))[:, 0] >= 0)
    return np.where(settled[:, None], np.where(straight[:, None], child, child[:, ::-1]), -1)


def _phased(gene: Gene, pair: Ints, cohort: Cohort, facts: pd.DataFrame) -> Ints:
    """A gene's `pair` of alleles in the order of the file's haplotypes, or -1."""
    own = facts.loc[facts["gene"] == gene.name, "allele"].dropna()
    names = gene.alleles.index
    allele = names.get_indexer(own.where(own.isin(names), own.map(group_of)))
    first = cohort.genotypes.first_haplotype(own.index.to_numpy()) == 1
    leads = [(first & (allele[:, None] == copy)).any(axis=0) for copy in pair.T]
    known = (leads[0] != leads[1]) | (pair[:, 0] == pair[:, 1])
    return np.where(known[:, None], np.where(leads[0][:, None], pair, pair[:, ::-1]), -1)


def _counted(genes: list[Gene], ordered: Ints) -> tuple[list[str], Floats]:
    known = (ordered >= 0).all(axis=(1, 2))
    distinct, which = np.unique(ordered[known].reshape(-1, len(genes)), axis=0, return_inverse=True)
    counts = np.full((len(ordered), len(distinct)), np.nan, np.float32)
    counts[known] = 0
    np.add.at(counts, (np.repeat(np.flatnonzero(known), 2), which), 1)
    names = [
        "~".join(f"{gene.name}*{gene.alleles.index[code]}" for gene, code in zip(genes, codes, strict=True))
        for codes in distinct
    ]
    return names, counts
