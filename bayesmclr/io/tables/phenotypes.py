"""Giving genotyped people their status, trait, sex and parents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import overload

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.cohort import SAMPLE_DEFAULTS, SAMPLE_TYPES, Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.io.concatenation import label_count
from bayesmclr.io.formats.plink_text import FAM_COLUMNS
from bayesmclr.io.ploidy import follow_sex
from bayesmclr.io.tables.codings import (
    PHENOTYPE_NAMES,
    STATUS_NAMES,
    as_codes,
    could_be_phenotype,
    names_cases,
    parse_phenotype,
)
from bayesmclr.io.tables.grid import TableSource, plain
from bayesmclr.io.tables.headings import BOOKKEEPING, names_usual_covariate
from bayesmclr.io.tables.parents import (
    pedigree_columns,
    pedigree_headings,
    refuse_unnamed_parents,
    sex_is_zero_or_one,
    with_shared_family,
    without_missing_parents,
)
from bayesmclr.io.tables.people import PersonTable, has_no_family, join_people
from bayesmclr.io.text import occurs_in
from bayesmclr.pedigree import person_index
from bayesmclr.results import counted

STATUSES = {"control": 0.0, "case": 1.0}


def phenotype_candidates(values: pd.DataFrame, name: str, wanted: str | None) -> list[str]:
    """The column called `wanted`; or one with a usual name; or else every one that could be a phenotype."""
    names = {plain(column): column for column in reversed(values.columns)}
    if wanted is not None:
        if wanted not in values and plain(wanted) not in names:
            raise InputError(f"{name} has no column {wanted!r}. Choose one of {[*values][:30]}.")
        return [wanted if wanted in values else names[plain(wanted)]]
    for usual in (STATUS_NAMES, PHENOTYPE_NAMES):
        if found := [names[spelling] for spelling in usual if spelling in names]:
            return [column for column in found if could_be_phenotype(values[column])] or found[:1]
    others = values.drop(columns=[*pedigree_headings(values).values()])
    found = [
        column for column in others if plain(column) not in BOOKKEEPING and could_be_phenotype(others[column])
    ]
    if with_cases := [column for column in found if names_cases(others[column])]:
        return with_cases
    # One file may hold the covariates too.
    return [column for column in found if not names_usual_covariate(column)] or found


def status_counts(samples: pd.DataFrame) -> str:
    """How many people are affected, unaffected and of unknown status, and how many have a trait."""
    status, traits = samples["status"], samples["trait"].count()
    counts = f"{(status == 1).sum():,} affected, {(status == 0).sum():,} unaffected, "
    return f"{counts}{status.isna().sum():,} of unknown status" + (
        f"; {traits:,} with a trait" if traits else ""
    )


def with_status(cohort: Cohort, status: str) -> Cohort:
    """The same cohort with everybody marked as a ``"control"`` or as a ``"case"``."""
    require_choice("status", status, STATUSES)
    samples = cohort.samples.assign(status=STATUSES[status])
    note = f"{samples['source'].iloc[0]}: all {len(samples):,} people were marked as {status}s."
    if overruled := int((cohort.samples["status"] == 1 - STATUSES[status]).sum()):
        note += f" That overrules the status of {overruled:,}."
    return replace(cohort, samples=samples).with_note(note)


@overload
def with_phenotypes(cohort: Cohort, source: TableSource, name: str | None = None) -> Cohort: ...
@overload
def with_phenotypes(
    cohort: Sequence[Cohort], source: TableSource, name: str | None = None
) -> list[Cohort]: ...
def with_phenotypes(
    cohort: Cohort | Sequence[Cohort], source: TableSource, name: str | None = None
) -> Cohort | list[Cohort]:
    """Apply a table's status or trait, sex and parents to a cohort, or to each of several.

    In a cohort that the table mentions, its phenotype replaces the one in the genotype file, and people
    whom it lacks have none. A cohort that it does not mention is returned as it is. People from a VCF or
    BGEN take their FID from the table.

    Parameters
    ----------
    source
        A .fam, .psam or .sample file, or any table of people.
    name
        The column that holds the phenotype, if several could.

    Examples
    --------
    >>> cohort = Cohort.from_arrays(np.zeros((1, 2)), pd.DataFrame({"IID": ["a", "b"]}))
    >>> table = pd.DataFrame({"sample": ["b", "a"], "Status": ["case", "control"]})
    >>> with_phenotypes(cohort, table).samples["status"].tolist()
    [0.0, 1.0]
    """
    if isinstance(cohort, Cohort):
        return with_phenotypes([cohort], source, name)[0]
    everybody = pd.concat([part.samples for part in cohort], keys=range(len(cohort)))
    table = join_people(source, everybody.reset_index(drop=True), everybody.index.codes[0])
    facts, reading = _facts(table, name)
    if shared := int((np.bincount(table.rows[table.rows >= 0]) > 1).sum()):
        reading += f"; {shared:,} of its IDs are in several cohorts, and were applied in each"
    ends = np.cumsum([len(part.samples) for part in cohort])
    return [
        _apply(part, table, facts, rows, reading) if (rows >= 0).any() else part
        for part, rows in zip(cohort, np.split(table.rows, ends[:-1]), strict=True)
    ]


def _facts(table: PersonTable, wanted: str | None) -> tuple[pd.DataFrame, str]:
    """The table's columns as those of `Cohort.samples`, and how its phenotype was read."""
    values = with_fam_headings(table).values
    has_parents = "father" in pedigree_headings(values)
    plink = table.name.endswith(".psam") or (
        has_parents and (not table.named or table.name.endswith((".fam", ".ped")))
    )
    if not has_parents:
        refuse_unnamed_parents(values, table.ids["IID"], table.name)
    facts = without_missing_parents(pedigree_columns(values, table.name, plink=plink), table.ids["IID"])
    aside = ""
    if "sex" in facts and not plink and sex_is_zero_or_one(values):
        facts, aside = facts.assign(sex=np.int8(0)), "; sex not used, since 0/1 does not say which is male"
    candidates = phenotype_candidates(values, table.name, wanted)
    if len(candidates) > 1 and table.named:
        raise InputError(
            f"{table.name} has {len(candidates):,} columns that could be the phenotype: {candidates[:30]}. "
            "Choose one with --pheno-name."
        )
    if not candidates:
        if facts.columns.empty:
            raise InputError(
                f"{table.name} has no column of status, trait, sex or parents among {[*values][:30]}. "
                "Add one called status, holding case and control."
            )
        return facts, f"no phenotype{aside}"
    phenotype, coding = parse_phenotype(values[candidates[0]], table.name, plink=plink)
    if phenotype.isna().all() and "father" in facts:
        return facts, f"no phenotype{aside}"
    return facts.assign(**{str(phenotype.name): phenotype}), f"{candidates[0]!r} read as {coding}{aside}"


def with_fam_headings(table: PersonTable) -> PersonTable:
    """A pedigree without a header gets the column names of a .fam file. Any other table stays as it is."""
    if table.named or not _is_fam(table):
        return table
    headings = dict(zip(table.values.columns, FAM_COLUMNS[2:], strict=False))
    return replace(table, values=table.values.rename(columns=headings))


def _is_fam(table: PersonTable) -> bool:
    """Whether a table without a header has a pedigree's six columns, going by name or by content."""
    if "FID" not in table.ids or table.values.shape[1] < 4:
        return False
    parents = pd.concat([table.values.iloc[:, 0], table.values.iloc[:, 1]])
    listed = (parents == "0") | occurs_in(parents, table.ids["IID"])
    sexes = as_codes(table.values.iloc[:, 2]).isin(["0", "1", "2", "-9", "NA"])
    return table.name.lower().endswith((".fam", ".ped")) or bool(listed.mean() > 0.5 and sexes.all())


def _apply(cohort: Cohort, table: PersonTable, facts: pd.DataFrame, rows: Ints, reading: str) -> Cohort:
    samples, found = cohort.samples.copy(), rows >= 0
    ids = table.ids if "FID" in table.ids or "father" not in facts else table.ids.assign(FID="0")
    unrelated = has_no_family(samples).all() and not (samples[["father", "mother"]] != "").any(axis=None)
    given = pd.concat([ids, facts], axis=1) if unrelated else facts
    for column in given:
        theirs = given[column].iloc[rows].set_axis(samples.index)
        if column in ("status", "trait"):
            samples[["status", "trait"]] = np.nan
            samples[column] = theirs.where(found)
        elif column in ("sex", "FID"):
            samples[column] = samples[column].mask(found & (theirs != (0 if column == "sex" else "")), theirs)
        else:
            samples[column] = samples[column].mask(found, theirs)
    samples, linked = with_shared_family(samples)
    if len(twice := samples[person_index(samples).duplicated()]):
        raise InputError(
            f"{table.name} gives two genotyped people the ID {twice['IID'].iloc[0]!r}. Rename one."
        )
    excluded = cohort.excluded_samples
    if "father" in facts:
        absent = _absent_children(pd.concat([ids, facts], axis=1), table.rows, samples, excluded)
        excluded = pd.concat([excluded, absent]) if len(absent) else excluded
    listed = f"{table.name} lists {found.sum():,} of its {counted(len(samples), 'person', 'people')}"
    remarks = [f"{listed} ({reading}): {status_counts(samples)}.", *linked]
    if strays := int(
        occurs_in(samples["IID"][~found], table.ids["IID"].drop(ids.index[table.rows[table.rows >= 0]])).sum()
    ):
        remarks.append(
            f"{table.name} has the IID of {strays:,} more under another FID, and was not applied to them."
        )
    notes = (*cohort.notes, *(f"{samples['source'].iloc[0]}: {remark}" for remark in remarks))
    genotypes = follow_sex(cohort.genotypes, samples["sex"].to_numpy())
    return replace(cohort, samples=samples, genotypes=genotypes, excluded_samples=excluded, notes=notes)


def _absent_children(
    pedigree: pd.DataFrame, rows: Ints, samples: pd.DataFrame, excluded: pd.DataFrame
) -> pd.DataFrame:
    """Children of these families who have no genotypes. They still keep their kin out of the controls."""
    absent = pedigree.drop(pedigree.index[rows[rows >= 0]])
    absent = absent[
        ((absent["father"] != "") | (absent["mother"] != "")) & occurs_in(absent["FID"], samples["FID"])
    ]
    keys = person_index(absent)
    absent = absent[~keys.duplicated() & ~occurs_in(keys, person_index(pd.concat([samples, excluded])))]
    defaults = {column: value for column, value in SAMPLE_DEFAULTS.items() if column not in absent}
    absent = absent.assign(**defaults | {"source": samples["source"].iloc[0]})[[*SAMPLE_TYPES]]
    labels = label_count(samples, excluded) + np.arange(len(absent))
    return absent.astype(SAMPLE_TYPES).assign(reason="in the pedigree, but not genotyped").set_axis(labels)
