"""A cohort from typed alleles alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.finemapping.hla.markers import marker_table, rows_of, typed_counts
from bayesmclr.finemapping.hla.tables import PEDIGREE, Types, read_types
from bayesmclr.io.tables.codings import parse_phenotype
from bayesmclr.io.tables.grid import TableSource
from bayesmclr.io.tables.parents import pedigree_columns, without_missing_parents
from bayesmclr.io.tables.phenotypes import phenotype_candidates, status_counts, with_phenotypes
from bayesmclr.io.tables.values import without_missing
from bayesmclr.results import counted


def read_hla(
    hla: TableSource | Sequence[TableSource],
    *,
    pheno: TableSource | None = None,
    pheno_name: str | None = None,
) -> Cohort:
    """Read typed HLA alleles as a cohort, with a variant for each one-field and two-field allele.

    Parameters
    ----------
    hla
        A .hped, or a table with two columns a gene, such as ``DRB1.1 DRB1.2``; or several tables, of
        which the first lists the people. Without IDs, people are numbered from 1.
    pheno, pheno_name
        A table of phenotypes as for `read`, and its column. Without `pheno`, the column is one of `hla`, and
        ``"response=low"`` makes cases of the people with that value and controls of the rest.

    Examples
    --------
    >>> table = pd.DataFrame({"status": ["case", "control"], "B.1": ["27:05", "08:01"], "B.2": ["08:01"] * 2})
    >>> read_hla(table).variants["variant_id"].tolist()
    ['HLA_B*08', 'HLA_B*08:01', 'HLA_B*27', 'HLA_B*27:05']
    """
    first, *others = read_types(hla)
    samples = _samples(first)
    if pheno is None:
        samples = samples.assign(**_phenotype(first, pheno_name))
    counts = typed_counts(first, np.arange(len(samples)))
    for types in others:
        counts |= typed_counts(types, rows_of(types, samples.reset_index(drop=True)))
    cohort = Cohort.from_arrays(np.array([*counts.values()]), samples, marker_table([*counts], None))
    genes = ", ".join(gene for types in (first, *others) for gene in types.alleles)
    size = f"{first.name}: {counted(len(samples), 'person', 'people')} typed at {genes}"
    notes = [f"{size}: {status_counts(cohort.samples)}.", *(n for t in (first, *others) for n in t.notes)]
    cohort = replace(cohort, notes=tuple(notes))
    return cohort if pheno is None else with_phenotypes(cohort, pheno, pheno_name)


def _samples(types: Types) -> pd.DataFrame:
    people = types.people
    numbers = pd.Series(np.arange(1, len(people) + 1), people.index).astype(str)
    iid = people[types.ids[-1]] if types.ids else numbers
    facts = without_missing_parents(
        pedigree_columns(people, types.name, plink=tuple(people) == PEDIGREE), iid
    )
    family = people[types.ids[0]] if len(types.ids) == 2 else "0" if "father" in facts else iid
    return facts.assign(FID=family, IID=iid, source=types.name)


def _phenotype(types: Types, wanted: str | None) -> dict[str, pd.Series]:
    values = types.people.drop(columns=types.ids)
    wanted, _, level = wanted.partition("=") if wanted else (None, "", "")
    candidates = phenotype_candidates(values, types.name, wanted)
    if len(candidates) > 1:
        raise InputError(
            f"{types.name} has {len(candidates):,} columns that could be the phenotype: {candidates[:30]}. "
            "Choose one with --pheno-name, or a column and the cases' value, as in response=low."
        )
    if not candidates:
        return {}
    column = values[candidates[0]]
    if not level:
        phenotype = parse_phenotype(column, types.name, plink=tuple(types.people) == PEDIGREE)[0]
        return {str(phenotype.name): phenotype}
    if not (column == level).any():
        raise InputError(
            f"{types.name}: nobody's {wanted} is {level!r}. Choose from {[*column.unique()][:10]}."
        )
    return {"status": (column == level).astype(float).where(without_missing(column).notna())}
