"""One gene's alleles and residues, for people and for the rows of a comparison."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.finemapping.hla.markers import allele_counts, marker_table, with_values
from bayesmclr.finemapping.hla.regression import FEWEST_COPIES
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.complete import ComparedRows
from bayesmclr.likelihood.design import PROBAND


@dataclass(frozen=True, eq=False)
class Rows:
    """Puts people's counts into the rows of a comparison, pseudo-controls included."""

    comparison: ComparedRows

    def __call__(self, counts: Floats) -> tuple[Floats, Bools]:
        """Counts of shape (markers, people) as (rows, markers), and where a source is distrusted."""
        people, markers = self.comparison.design.cohort, np.arange(len(counts))
        one_site = pd.DataFrame({"chromosome": "6", "base_pair_location": np.ones_like(markers)})
        contrasts = self.comparison.contrasts.at(with_values(people, one_site, counts.clip(0, 2)))
        values = as_floats(contrasts.design.tile(markers).values[self.comparison.rows]).astype(float)
        scored = contrasts.score(markers)[0]
        distrusted = scored.trust.distrusted
        # One allele costs its whole gene the controls. So its error must be beyond doubt, and it must be
        # common enough for a column of its own.
        if scored.judge and distrusted.any():
            distrusted = distrusted & scored.judge.gross.any(axis=0)
        return values, distrusted & (np.nansum(values, axis=0) >= FEWEST_COPIES)

    def trusted(self, values: Floats, failed: Bools) -> Floats:
        """A block of columns, for trios alone if any of them `failed`."""
        return np.where(self.comparison.unrelated[:, None], np.nan, values) if failed.any() else values


@dataclass(frozen=True, eq=False)
class Gene:
    """A gene at one resolution.

    Attributes
    ----------
    alleles
        Shape (alleles, people), with the alleles' names as index. NaN throughout for someone untyped.
    values, failed
        The same as (rows, alleles), and whether a source is distrusted at each allele.
    positions
        For each amino-acid position: its residues' names, values and verdicts.
    excess, inconsistent
        How many people had over two alleles, and how many children had none from one parent.
    """

    name: str
    alleles: pd.DataFrame
    values: Floats
    failed: Bools
    positions: dict[int, tuple[list[str], Floats, Bools]]
    excess: int
    inconsistent: int

    @classmethod
    def of(cls, name: str, cohort: Cohort, facts: pd.DataFrame, fields: int, rows: Rows) -> "Gene":
        """Read the markers of gene `name`; `facts` are from `describe_markers`."""
        alleles = allele_counts(cohort, facts, name, fields)
        total = alleles.sum(skipna=False).to_numpy()
        excess = total > 2.5
        inconsistent = _mendel_errors(alleles.to_numpy(), np.abs(total - 2) < 0.5, rows.comparison)
        alleles.loc[:, excess | inconsistent | np.isnan(total)] = np.nan
        alleles = alleles[alleles.sum(axis=1) > 0]
        values: Floats = np.empty((len(rows.comparison.rows), 0))
        failed = np.empty(0, bool)
        if len(alleles):
            values, failed = rows(alleles.to_numpy())
            values[np.isnan(values).any(axis=1)] = np.nan

        single = (facts["gene"] == name) & facts["position"].notna() & ~(facts["residue"].str.len() > 1)
        residues, positions = facts[single], {}
        if len(residues):
            dosages = cohort.genotypes.dosages(residues.index.to_numpy())
            dosages[:, inconsistent] = np.nan
            counts, verdicts = rows(dosages)
            letters = residues["residue"].fillna(cohort.variants["effect_allele"]).to_numpy()
            for position, at in residues.groupby("position").indices.items():
                positions[int(position)] = letters[at].tolist(), counts[:, at], verdicts[at]
        return cls(name, alleles, values, failed, positions, int(excess.sum()), int(inconsistent.sum()))

    def as_cohort(self, people: Cohort) -> Cohort:
        """A variant for each allele."""
        ids = [f"HLA_{self.name}*{allele}" for allele in self.alleles.index]
        return with_values(people, marker_table(ids, None), self.alleles.to_numpy().clip(0, 2))


def calls(counts: Floats) -> Ints:
    """Shape (people, 2): the two alleles of counts of shape (people, alleles), or -1 if unclear."""
    whole = np.nan_to_num(np.rint(counts)).clip(0)
    so_far = whole.cumsum(axis=1)
    pair = np.column_stack([(so_far < 1).sum(axis=1), (so_far < 2).sum(axis=1)])
    return np.where(whole.sum(axis=1, keepdims=True) == 2, pair, -1)


def _mendel_errors(counts: Floats, clear: Bools, comparison: ComparedRows) -> Bools:
    """Probands who share no allele with a parent. No single allele's count need show that."""
    design = comparison.design
    child = design.person[design.kind == PROBAND]
    father, mother = (parent[child] for parent in design.cohort.parents)
    own, errors = counts[:, child], np.zeros(len(clear), bool)
    shared = [np.minimum(own, counts[:, parent]).sum(axis=0) for parent in (father, mother)]
    supplied = np.minimum(own, counts[:, father] + counts[:, mother]).sum(axis=0)
    errors[child] = (
        clear[child] & clear[father] & clear[mother] & ((np.minimum(*shared) < 0.25) | (supplied < 1.25))
    )
    return errors
