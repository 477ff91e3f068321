"""Typed alleles and their residues as variants of a cohort, each counting the copies present."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.annotation.hla_genes import genes_in
from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.finemapping.hla.alignment import UNKNOWN, read_alignments
from bayesmclr.finemapping.hla.names import describe_markers, group_of
from bayesmclr.finemapping.hla.tables import Types, read_types
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.io.tables.grid import TableSource
from bayesmclr.io.tables.people import join_people
from bayesmclr.likelihood.analysis import at_variants
from bayesmclr.likelihood.complete import most_markers
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike

type Counts = dict[str, Floats]
"""Copies in each person, NaN where unknown, by variant ID."""


def subset(cohort: Cohort, variants: Ints) -> Cohort:
    """The cohort at these variants alone, if they are few enough to fine-map."""
    if len(variants) > (most := most_markers(len(cohort.samples))):
        raise InputError(
            f"The region holds {len(variants):,} variants, and with this many people the limit is {most:,}. "
            "Choose a narrower region."
        )
    return at_variants(cohort, variants)


def with_values(cohort: Cohort, variants: pd.DataFrame, values: Array) -> Cohort:
    """The same people at other variants, whose `values` have the shape (variants, people)."""
    genotypes = Genotypes.from_stores(Store.from_values(values))
    return replace(cohort, variants=variants.reset_index(drop=True), genotypes=genotypes)


def marker_table(ids: Sequence[str], build: str | None) -> pd.DataFrame:
    """The variants with these IDs, each in the middle of its gene."""
    table = pd.DataFrame({"variant_id": ids, "chromosome": "6", "effect_allele": "P", "other_allele": "A"})
    middle = genes_in(build or "GRCh37").set_index("gene").mean(axis=1)
    table["base_pair_location"] = describe_markers(table)["gene"].map(middle).fillna(0)
    return table[[*VARIANT_TYPES]].astype(VARIANT_TYPES)


def typed_counts(types: Types, rows: Ints) -> Counts:
    """One-field and two-field alleles of the people in these `rows` of the table; -1 is untyped.

    Someone typed as ``04`` has an unknown count of ``04:01``, and none of ``07:01``.
    """
    counts = {}
    for gene, pair in types.alleles.items():
        codes, names = pd.factorize(pair.to_numpy(object).ravel(), sort=True)
        codes = np.vstack([codes.reshape(-1, 2), [-1, -1]])[rows]
        typed = (codes >= 0).all(axis=1)
        groups = np.array([*map(group_of, names)])
        for name in sorted({*names[np.unique(codes[typed])], *groups[np.unique(codes[typed])]}):
            vague = (names == group_of(name)) & (":" in name)
            copies = ((names == name) | (groups == name))[codes].sum(axis=1)
            counts[f"HLA_{gene}*{name}"] = np.where(typed & ~vague[codes].any(axis=1), copies, np.nan)
    return counts


def allele_counts(cohort: Cohort, facts: pd.DataFrame, gene: str, fields: int) -> pd.DataFrame:
    """Shape (alleles, people): a gene's alleles at one resolution, summed from finer markers where needed.

    A gene that is typed to two fields in under half of its people is given to one.
    """
    own = facts[(facts["gene"] == gene) & facts["allele"].notna()]
    values = pd.DataFrame(cohort.genotypes.dosages(own.index.to_numpy()), own["allele"].to_numpy())
    exact, fine = own["exact"].to_numpy(), own["allele"].str.contains(":").to_numpy()

    def summed(whole: pd.DataFrame, parts: pd.DataFrame) -> pd.DataFrame:
        parts = parts[~parts.index.isin(whole.index)].groupby(level=0).sum(skipna=False)
        return pd.concat([whole[~whole.index.duplicated()], parts]).sort_index()

    two = summed(values[fine & exact], values[fine & ~exact])
    one = summed(values[~fine], two.rename(group_of))
    if fields == 1 or two.empty or 2 * two.notna().all().sum() < one.notna().all().sum():
        return one
    return pd.concat([two, one[~one.index.isin(two.index.map(group_of))]]).sort_index()


def with_hla(
    cohort: Cohort,
    hla: TableSource | Sequence[TableSource] | None,
    alignment: PathLike | Sequence[PathLike] | None,
    fields: int,
    build: str | None,
) -> tuple[Cohort, list[str]]:
    """A region whose HLA markers count presence. Typed alleles and derived residues replace its own."""
    facts, variants = describe_markers(cohort.variants), cohort.variants.copy()
    swap, alleles = facts["counts_absence"].to_numpy(), ["effect_allele", "other_allele"]
    variants.loc[swap, alleles] = variants.loc[swap, alleles[::-1]].to_numpy()
    genotypes = cohort.genotypes.take_variants(np.arange(len(variants)), swap=swap)
    cohort, notes = replace(cohort, variants=variants, genotypes=genotypes), []
    if len(strays := variants.loc[facts["malformed"], "variant_id"]):
        notes.append(
            f"No allele name can be read in the ID of {counted(len(strays), 'HLA marker')}, such as "
            f"{strays.iloc[0]!r}. Such a marker counts as an ordinary variant."
        )
    for types in [] if hla is None else read_types(hla):
        rows = rows_of(types, cohort.samples)
        cohort = _replaced(cohort, "allele", typed_counts(types, rows), build)
        listed = f"{types.name} types {(rows >= 0).sum():,} of the {counted(len(rows), 'person', 'people')}"
        notes += [f"{listed} at {', '.join(types.alleles)}.", *types.notes]
    if alignment is not None:
        residues, remarks = _residue_counts(cohort, alignment)
        cohort, notes = _replaced(cohort, "position", residues, build), notes + remarks
    if fields == 1:
        facts = describe_markers(cohort.variants)
        groups: Counts = {}
        for gene in facts.loc[facts["allele"].notna(), "gene"].unique():
            counts = allele_counts(cohort, facts, gene, 1)
            groups |= {f"HLA_{gene}*{name}": row.to_numpy() for name, row in counts.iterrows()}
        cohort = _replaced(cohort, "allele", groups, build)
    return cohort, notes


def rows_of(types: Types, samples: pd.DataFrame) -> Ints:
    """Each person's row of the table, or -1."""
    if not types.ids:
        raise InputError(
            f"{types.name} has no column of IDs that tells its people apart. Add one called IID."
        )
    ids = types.people[types.ids].set_axis(["FID", "IID"][-len(types.ids) :], axis=1)
    repeats = pd.concat([ids, *types.alleles.values()], axis=1, ignore_index=True).duplicated()
    if len(twice := ids[ids.duplicated() & ~repeats]):
        raise InputError(
            f"{types.name}, line {twice.index[0]}: {' '.join(twice.iloc[0])!r} is listed again with other "
            "alleles. Keep one row a person."
        )
    try:
        return join_people(ids.reset_index(drop=True), samples).rows
    except InputError as error:
        raise InputError(str(error).replace("The table", types.name, 1)) from None


def _replaced(cohort: Cohort, kind: str, counts: Counts, build: str | None) -> Cohort:
    """Add markers, in place of any of the same `kind` and genes."""
    if not counts:
        return cohort
    new, facts = marker_table([*counts], build), describe_markers(cohort.variants)
    kept = np.flatnonzero(~(facts[kind].notna() & facts["gene"].isin(describe_markers(new)["gene"])))
    added = np.array([*counts.values()], np.float32).clip(0, 2)
    values = np.vstack([cohort.genotypes.dosages(kept), added]) if len(kept) else added
    variants = pd.concat([cohort.variants[[*VARIANT_TYPES]].iloc[kept], new], ignore_index=True)
    order = np.argsort(variants["base_pair_location"].to_numpy(), kind="stable")
    return with_values(cohort, variants.iloc[order], values[order])


def _residue_counts(cohort: Cohort, alignment: PathLike | Sequence[PathLike]) -> tuple[Counts, list[str]]:
    """A marker for each residue at each position that varies, but only one where there are two residues."""
    facts, counts, notes = describe_markers(cohort.variants), {}, []
    genes = facts.loc[facts["allele"].str.contains(":", na=False), "gene"].unique().tolist()
    if not genes:
        raise InputError(
            "Residues follow from two-field alleles, and there are none. Leave out the alignment."
        )
    for gene, proteins in read_alignments(alignment, genes).items():
        alleles = allele_counts(cohort, facts, gene, 2)
        alleles = alleles[alleles.sum(axis=1) > 0]
        if len(absent := alleles.index.difference(proteins.index)):
            notes.append(
                f"The alignment lacks {counted(len(absent), 'allele')} of {gene} (first: {absent[0]}), "
                "whose carriers' residues are unknown."
            )
        copies = alleles.to_numpy()
        # Copies that no listed allele accounts for are of an allele that was filtered out.
        untold = ~(np.abs(copies.sum(axis=0) - 2) < 0.5)
        for position, residues in proteins.reindex(alleles.index, fill_value=UNKNOWN).items():
            letters = residues.to_numpy()
            kinds = sorted(
                {*letters} - {UNKNOWN}, key=lambda kind: (np.nansum(copies[letters == kind]), kind)
            )
            unknown = untold | (copies[letters == UNKNOWN].sum(axis=0) >= 0.5)
            for kind in kinds if len(kinds) > 2 else kinds[:-1]:
                counts[f"AA_{gene}_{position}_{kind}"] = np.where(
                    unknown, np.nan, copies[letters == kind].sum(axis=0)
                )
    return counts, notes
