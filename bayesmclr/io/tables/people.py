"""Joining a table to the genotyped people by their IDs."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Ints
from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import FID_NAMES, IID_NAMES, Grid, TableSource, plain, read_grid
from bayesmclr.io.tables.values import NUMBER, without_missing
from bayesmclr.io.text import first_positions, occurs_in
from bayesmclr.runtime.files import unguard

type IdColumns = tuple[int | None, int]

_TOTALS = ("total", "totals", "grandtotal", "sum")


@dataclass(frozen=True, eq=False)
class PersonTable:
    """A table whose ID columns are known, and its row for each genotyped person.

    Attributes
    ----------
    ids
        ``IID``, and ``FID`` if the table has one, for every row. The index is the line in the file.
    values
        The other columns, as text.
    rows
        For each genotyped person, the position of their row, or -1.
    named
        Whether the columns have names of their own.
    types
        As in `Grid`.
    """

    name: str
    ids: pd.DataFrame
    values: pd.DataFrame
    rows: Ints
    named: bool
    types: dict[str, str]

    def of_people[Table: (pd.DataFrame, pd.Series)](self, table: Table, samples: pd.DataFrame) -> Table:
        """The rows of `table` (one for each of `values`) that belong to `samples`, under their labels."""
        found = self.rows >= 0
        return table.iloc[self.rows[found]].set_axis(samples.index[found])


def read_person_table(source: TableSource, samples: pd.DataFrame) -> pd.DataFrame:
    """Read any table of people, and join it to `samples` by ID.

    Parameters
    ----------
    source
        Delimited text, a workbook or a data frame, with an IID column and perhaps an FID column.
    samples
        A cohort's `samples`.

    Returns
    -------
    pandas.DataFrame
        The columns other than IDs, as text with NaN for missing, under the index labels of the people
        whom the table lists.

    Examples
    --------
    >>> people = pd.DataFrame({"FID": ["f", "f"], "IID": ["007", "7"]})
    >>> read_person_table(pd.DataFrame({"Sample ID": ["7"], "site": ["Oslo"]}), people)
       site
    1  Oslo
    """
    table = join_people(source, samples)
    return table.of_people(table.values, samples).apply(without_missing)


def join_people(source: TableSource, samples: pd.DataFrame, cohorts: Ints | int = 0) -> PersonTable:
    """Find the ID columns of a table, and the row of each of `samples`.

    `cohorts` numbers each person's cohort: one row may serve a person in each.
    """
    grid = _without_totals(without_type_row(read_grid(source)), samples)
    _refuse_misfits(grid, samples)
    grid = replace(grid, cells=grid.cells.apply(_unguarded))
    columns, ids, rows = best_join(grid, samples)
    if not (rows >= 0).any():
        raise _no_match(grid.name, ids, samples)
    values = grid.cells.drop(columns=[column for column in columns if column is not None])
    header = grid.header
    if header is None and _starts_with_names(values, rows):
        header = grid.cells.iloc[0].tolist()
        ids, values, rows = ids.iloc[1:], values.iloc[1:], np.maximum(rows - 1, -1)
    values = _with_names(grid.name, values, header)
    _refuse_ambiguity(grid.name, ids, values, rows, samples.assign(cohort=cohorts))
    return PersonTable(grid.name, ids, values, rows, named=header is not None, types=grid.types)


def best_join(grid: Grid, samples: pd.DataFrame) -> tuple[IdColumns, pd.DataFrame, Ints]:
    """The ID columns that find the most of `samples`, the IDs in them, and each person's row or -1."""
    joins = {columns: _find_rows(_ids(grid, columns), samples) for columns in _id_choices(grid)}
    columns = max(joins, key=lambda choice: int((joins[choice] >= 0).sum()))
    return columns, _ids(grid, columns), joins[columns]


def without_type_row(grid: Grid) -> Grid:
    """Move the line that follows the header of an Oxford .sample file from the cells to `types`."""
    if grid.header and len(grid.cells):
        first = grid.cells.iloc[0].tolist()
        oxford = plain(grid.header[0]) == "id1" or grid.name.endswith(".sample")
        if oxford and first[0] == "0" and set(first) <= set("0DCPB"):
            return replace(grid, cells=grid.cells.iloc[1:], types=dict(zip(grid.header, first, strict=True)))
    return grid


def _without_totals(grid: Grid, samples: pd.DataFrame) -> Grid:
    """Drop a last row of sums, which would spoil the coding of every column."""
    last = [cell for cell in grid.cells[-1:].to_numpy().ravel() if cell]
    if last and plain(last[0]) in _TOTALS and not (samples[["FID", "IID"]] == last[0]).any(axis=None):
        return replace(grid, cells=grid.cells[:-1])
    return grid


def _unguarded(column: pd.Series) -> pd.Series:
    return unguard(column) if column.str.startswith("'").any() else column


def _refuse_misfits(grid: Grid, samples: pd.DataFrame) -> None:
    """A line that does not fit the columns is a note, unless it mentions a genotyped person."""
    known = set(samples["IID"].tolist()) if grid.misfits else set()
    for line, fields in grid.misfits.items():
        if not fields[0].startswith("#") and (grid.cells.empty or known.intersection(fields[:3])):
            raise InputError(
                f"{grid.name}, line {line}: {len(fields)} values, where the table has {grid.cells.shape[1]} "
                "columns. Write NA for a missing value, and put quotes around one that holds a separator."
            )
    if grid.cells.empty:
        raise InputError(f"{grid.name} has no rows of data. Check that it is the right file.")


def _id_choices(grid: Grid) -> list[IdColumns]:
    """The (FID, IID) columns to try, likeliest first."""
    names = [plain(name) for name in grid.header or []]
    iids = [names.index(name) for name in IID_NAMES if name in names]
    fid = next((names.index(name) for name in FID_NAMES if name in names), None)
    if "iid" in names or "id2" in names:
        return [(fid, iids[0])]
    if iids:
        return [(None if fid == iid else fid, iid) for iid in iids]
    return [(0, 1), (None, 0)] if grid.cells.shape[1] > 1 else [(None, 0)]


def _ids(grid: Grid, columns: IdColumns) -> pd.DataFrame:
    names = zip(("FID", "IID"), columns, strict=True)
    return pd.DataFrame({name: grid.cells[column] for name, column in names if column is not None})


def has_no_family(people: pd.DataFrame) -> Bools:
    """Whose FID only fills the column: it is 0, empty or the IID again."""
    return (people["FID"].isin(["0", ""]) | (people["FID"] == people["IID"])).to_numpy()


def _find_rows(ids: pd.DataFrame, samples: pd.DataFrame) -> Ints:
    iid = samples["IID"]
    if "FID" not in ids:
        rows = first_positions(iid, ids["IID"])
        # A table made from a VCF of PLINK's has its FID_IID names.
        return rows if (rows >= 0).any() else first_positions(samples["FID"] + "_" + iid, ids["IID"])
    keys = ids["FID"] + "\t" + ids["IID"]
    rows = first_positions(samples["FID"] + "\t" + iid, keys)
    if (rows >= 0).all():
        return rows
    # Merging puts "source:" before an FID that two cohorts use.
    if "source" in samples and samples["FID"].str.contains(":", regex=False).any():
        marks = zip(samples["FID"].tolist(), samples.get("file", samples["source"]).tolist(), strict=True)
        samples = samples.assign(FID=[fid.removeprefix(f"{source}:") for fid, source in marks])
        as_read = first_positions(samples["FID"] + "\t" + iid, keys)
        rows = np.where((rows >= 0) | np.isin(as_read, rows), rows, as_read)
    free = ids[~occurs_in(keys, keys.iloc[rows[rows >= 0]])].reindex(ids.index)
    familyless = has_no_family(samples)
    # PLINK names the samples of a VCF FID_IID.
    for candidates, allowed in [
        (free["IID"], familyless),
        (free["FID"] + "_" + free["IID"], familyless),
        (free["IID"], np.full(len(samples), has_no_family(ids).all())),
    ]:
        rows = np.where((rows < 0) & allowed, first_positions(iid, candidates), rows)
    return rows


def _no_match(name: str, ids: pd.DataFrame, samples: pd.DataFrame) -> InputError:
    theirs, ours = " ".join(ids.iloc[0]), " ".join(samples[ids.columns].iloc[0])
    column = "FID" if occurs_in(ids["IID"], samples["IID"]).any() else "ID"
    return InputError(
        f"{name}: none of its {len(ids):,} IDs is in the genotypes (first: {theirs[:60]!r}; "
        f"the genotypes have {ours!r}). Check the {column} column."
    )


def _starts_with_names(values: pd.DataFrame, rows: Ints) -> bool:
    """Whether the first row is nobody's, and holds words that do not come again below."""
    first = without_missing(values.iloc[0]).dropna()
    if (rows == 0).any() or first.empty:
        return False
    return not any(re.fullmatch(NUMBER, cell) or (values[n] == cell).sum() > 1 for n, cell in first.items())


def _with_names(name: str, values: pd.DataFrame, header: list[str] | None) -> pd.DataFrame:
    """Name the columns. Under a header, one without a name is a row number or empty, and is dropped."""
    if header is None:
        values = values[[number for number in values if (values[number] != "").any()]]
        return values.rename(columns=lambda number: f"column {number + 1}")
    kept = [number for number in values if not re.fullmatch(r"|Unnamed: \d+|\.\.\.1", header[number])]
    names = pd.Index([header[number] for number in kept])
    if names.has_duplicates:
        raise InputError(f"{name} has two columns named {names[names.duplicated()][0]!r}. Rename one.")
    return values[kept].set_axis(names, axis=1)


def _refuse_ambiguity(
    name: str, ids: pd.DataFrame, values: pd.DataFrame, rows: Ints, samples: pd.DataFrame
) -> None:
    """One row must not serve two people of a cohort, nor two different rows one person."""
    found = samples.loc[rows >= 0].assign(row=rows[rows >= 0])
    shared = found[found.duplicated(["cohort", "row"], keep=False)]
    if len(shared):
        iid = shared["IID"].iloc[0]
        raise InputError(
            f"{name} does not say which IID {iid!r} it means: the genotypes have one in each of "
            f"{(shared['IID'] == iid).sum():,} families. Give each person's family in an FID column."
        )
    if not ids["IID"].duplicated().any():
        return
    used = ids.iloc[found["row"]]
    rivals = occurs_in(ids.iloc[:, 0] + "\t" + ids["IID"], used.iloc[:, 0] + "\t" + used["IID"])
    distinct = ids[rivals & ~pd.concat([ids, values], axis=1, ignore_index=True).duplicated()]
    if len(twice := distinct[distinct.duplicated()]):
        raise InputError(
            f"{name}, line {twice.index[0]}: {' '.join(twice.iloc[0])!r} is listed again with other values. "
            "Keep one row a person" + ("." if "FID" in ids else ", or add an FID column.")
        )
    if "FID" in ids:
        by_iid = (used["IID"].to_numpy() == found["IID"].to_numpy()) & has_no_family(found)
        guessed = found.loc[by_iid & (used["FID"].to_numpy() != found["FID"].to_numpy()), "IID"]
        families = ids.drop_duplicates()["IID"].value_counts().reindex(guessed)
        if len(several := families[families > 1]):
            raise InputError(
                f"{name}: IID {several.index[0]!r} is in {several.iloc[0]:,} families, and the genotypes do "
                "not say which. Make the IIDs unique, or name the genotyped samples FID_IID."
            )
