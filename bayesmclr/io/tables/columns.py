"""Strata and ancestry coordinates from tables of people."""

import re

import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import TableSource, plain
from bayesmclr.io.tables.people import PersonTable, join_people
from bayesmclr.io.tables.values import parse_numbers, without_missing

STRATUM_NAMES = ("stratum", "strata", "stratumid", "matchedset", "set", "subclass", "cluster", "group")


def read_strata(source: TableSource, samples: pd.DataFrame) -> pd.Series:
    """Read each person's stratum, as a text label, from ``strata.tsv`` or a PLINK cluster file.

    People who are not listed, or whose label is missing, are absent from the result.

    Examples
    --------
    >>> people = pd.DataFrame({"FID": ["a", "b"], "IID": ["a", "b"]})
    >>> read_strata(pd.DataFrame({"IID": ["a", "b"], "stratum": ["01", "NA"]}), people).to_dict()
    {0: '01'}
    """
    table = with_values(source, samples, "strata")
    names = {plain(name): name for name in table.values}
    column = next((names[name] for name in STRATUM_NAMES if name in names), None)
    if column is None and table.named and len(names) > 1:
        raise InputError(f"{table.name} has the columns {[*table.values]}. Name one of them 'stratum'.")
    labels = without_missing(table.values[column or table.values.columns[0]])
    return table.of_people(labels, samples).dropna().rename("stratum")


def read_label(source: TableSource, samples: pd.DataFrame, name: str) -> pd.Series | None:
    """Read an optional column as text, for the people who have a value. None if the table lacks it."""
    table = join_people(source, samples)
    if name not in table.values:
        return None
    return table.of_people(without_missing(table.values[name]), samples).dropna()


def read_coordinates(source: TableSource, samples: pd.DataFrame) -> pd.DataFrame:
    """Read ancestry coordinates, unscaled, from ``eigenmap.tsv`` or PLINK's ``.eigenvec``.

    Returns
    -------
    pandas.DataFrame
        ``cluster`` (text) if the table has it, then ``EV1`` to ``EVn``. People who are not listed, or who
        have no coordinate at all, are absent.

    Examples
    --------
    >>> people = pd.DataFrame({"FID": ["a"], "IID": ["a"]})
    >>> read_coordinates(pd.DataFrame({"#IID": ["a"], "PC1": [0.5]}), people)
       EV1
    0  0.5
    """
    table = with_values(source, samples, "coordinates")
    cluster = next((name for name in table.values if plain(name) == "cluster"), None)
    others = [name for name in table.values if name != cluster]
    axes = [name for name in others if re.fullmatch(r"(ev|pc|c|dim|eigenvector)\d+(avg)?", plain(name))]
    axes.sort(key=lambda name: int(re.sub(r"\D", "", name)))
    if not others:  # The map of a study with no structure has one cluster and no axis.
        clusters = table.of_people(table.values[[cluster]].set_axis(["cluster"], axis=1), samples)
        if clusters["cluster"].nunique() > 1:
            raise InputError(f"{table.name} has no coordinates. Add columns EV1, EV2 and so on.")
        return clusters
    numbers = [parse_numbers(table.values[name], table.name) for name in axes or others]
    result = pd.DataFrame({f"EV{number + 1}": column for number, column in enumerate(numbers)})
    gaps = result.isna()
    if len(partial := result.index[gaps.any(axis=1) & ~gaps.all(axis=1)]):
        raise InputError(
            f"{table.name}, line {partial[0]}: some coordinates are missing ({len(partial):,} such lines). "
            "Give all of a person's coordinates, or none."
        )
    if cluster:
        result.insert(0, "cluster", without_missing(table.values[cluster]))
    return table.of_people(result, samples).dropna(subset="EV1")


def with_values(source: TableSource, samples: pd.DataFrame, what: str) -> PersonTable:
    table = join_people(source, samples)
    if table.values.columns.empty:
        raise InputError(f"{table.name} holds only IDs. Add the {what} in named columns beside them.")
    return table
