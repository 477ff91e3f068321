"""A table of the source that each person was typed in."""

from dataclasses import replace

import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import TableSource, plain
from bayesmclr.io.tables.people import PersonTable, join_people
from bayesmclr.io.tables.values import without_missing
from bayesmclr.results import counted

_FEWEST_A_SOURCE = 5


def declare_sources(cohort: Cohort, sources: TableSource) -> Cohort:
    """Declare where people were typed, for genotypes that were merged beforehand.

    Parameters
    ----------
    sources
        A table with an IID column, perhaps an FID column, and each person's source: in a column named
        ``source``, or in the only other one. People whom it leaves out or blank keep their file's name.

    Returns
    -------
    Cohort
        Its people have the new ``source``, ``source_declared``, and ``file``, the source that they had.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=5, controls=5, variants=10).cohort
    >>> table = pd.DataFrame({"IID": [f"case{n}" for n in range(1, 6)], "source": "clinic"})
    >>> declare_sources(cohort, table).samples["source"].value_counts().to_dict()
    {'clinic': 5, 'simulated': 5}
    """
    samples = cohort.samples.assign(file=cohort.files)
    table = join_people(sources, samples, pd.factorize(samples["file"])[0])
    declared = without_missing(table.of_people(table.values[_column(table)], samples)).dropna()
    _check_names(table.name, declared)
    listed = samples.index.isin(declared.index)
    samples = samples.assign(
        source=samples["source"].mask(listed, declared),
        source_declared=listed | samples.get("source_declared", False),
    )
    people, names = counted(len(declared), "person", "people"), counted(declared.nunique(), "source")
    note = f"The table of sources puts {people} in {names}."
    if unlisted := int((~listed).sum()):
        note += f" It gives no source for {unlisted:,}, who keep their file's name."
    return replace(cohort, samples=samples).with_note(note)


def _column(table: PersonTable) -> str:
    columns = list(table.values)
    candidates = [name for name in columns if plain(name) == "source"] or columns
    if len(candidates) != 1:
        raise InputError(
            f"{table.name} has {counted(len(columns), 'column')} besides the IDs, so it is unclear where the "
            "sources are. Put them in one column, and name it source."
        )
    return candidates[0]


def _check_names(name: str, declared: pd.Series) -> None:
    """Names of sources are printed in reports, so they must not stand for people."""
    if declared.empty:
        raise InputError(f"{name} gives a source for none of the genotyped people. Fill in that column.")
    distinct = pd.Series(declared.unique())
    if len(distinct) > max(1, len(declared) // _FEWEST_A_SOURCE):
        raise InputError(
            f"{name} gives {len(distinct):,} sources for {len(declared):,} people. A source is an array, a "
            f"lab or an imputation run, with {_FEWEST_A_SOURCE} people or more on average, and its name is "
            "printed in reports. Check that the column does not hold IDs."
        )
    # A slip of the keyboard would split a source in two without a word.
    spelling = distinct.str.casefold().str.replace(r"\s+", " ", regex=True)
    if len(alike := distinct[spelling == spelling[spelling.duplicated()].min()]):
        raise InputError(
            f"{name} has both the sources {alike.iloc[0]!r} and {alike.iloc[1]!r}. Spell them alike, or give "
            "them names that differ by more than case and spaces."
        )
