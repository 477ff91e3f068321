"""Users' covariates as a numeric matrix."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.tables.columns import with_values
from bayesmclr.io.tables.covariate_choice import (
    asked_columns,
    is_phenotype,
    parent_headings,
    reason_to_pass_over,
)
from bayesmclr.io.tables.covariate_values import DATE, LEVELS, NUMBER, as_labels, as_numbers, read_column
from bayesmclr.io.tables.grid import TableSource, plain
from bayesmclr.io.tables.headings import in_brief, split_names
from bayesmclr.io.tables.people import PersonTable
from bayesmclr.io.tables.phenotypes import with_fam_headings
from bayesmclr.results import counted

MOST_COLUMNS = 200
BUILT_IN = ("sex", "source")
_OXFORD_KINDS = {"D": LEVELS, "C": NUMBER}


def read_covariates(source: TableSource, samples: pd.DataFrame) -> pd.DataFrame:
    """Read every column: floats where it is numeric, else text, with NaN for missing (and -9).

    Returns
    -------
    pandas.DataFrame
        Indexed by the labels of the people in `samples` whom the table lists.

    Examples
    --------
    >>> people = pd.DataFrame({"FID": ["a", "b"], "IID": ["a", "b"]})
    >>> read_covariates(pd.DataFrame({"IID": ["b", "a"], "age": ["41", "-9"]}), people)["age"].tolist()
    [nan, 41.0]
    """
    table = with_values(source, samples, "covariates")
    columns = {}
    for heading, text in table.values.items():
        numbers = as_numbers(text, table.name)
        columns[heading] = as_labels(text) if numbers is None else numbers
    return table.of_people(pd.DataFrame(columns), samples)


def read_labels(source: TableSource, samples: pd.DataFrame) -> pd.DataFrame:
    """Read every column as text, with a row for each of `samples`, and NaN for missing."""
    table = with_values(source, samples, "covariates")
    return table.of_people(table.values.apply(as_labels), samples).reindex(samples.index)


@dataclass(frozen=True, eq=False)
class Covariates:
    """Covariates that are ready for a regression.

    Attributes
    ----------
    matrix
        One float row for each of the cohort's people, with NaN for no value. It may have no column.
    names
        The user's columns that it was made from.
    notes
        How each column was read, in sentences that name no person.
    """

    matrix: pd.DataFrame
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        cohort: Cohort,
        covar: TableSource | None = None,
        covar_name: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
    ) -> "Covariates":
        """A number or a date gives one column. Levels give indicators of all but the first.

        Parameters
        ----------
        covar
            A table of people.
        covar_name
            Its columns to use, or ``sex`` or ``source``. ``PC1-PC5`` is a range, and ``visits:number``
            declares a number. By default, every column but the phenotype, the pedigree and IDs.
        categorical
            Columns to use as levels, whether or not `covar_name` has them.

        Examples
        --------
        >>> people = pd.DataFrame({"IID": ["a", "b", "c"]})
        >>> cohort = Cohort.from_arrays([[0, 1, 2]], people)
        >>> Covariates.read(cohort, people.assign(age=[30, 41, 52], batch=[1, 2, 3])).matrix
            age  batch=2  batch=3
        0  30.0      0.0      0.0
        1  41.0      1.0      0.0
        2  52.0      0.0      1.0
        """
        samples = cohort.samples
        table = None if covar is None else with_fam_headings(with_values(covar, samples, "covariates"))
        own = [] if table is None else [*table.values]
        headings = own + [name for name in BUILT_IN if name not in map(plain, own)]
        asked = asked_columns(covar_name, categorical, headings)
        chosen = asked if split_names(covar_name, headings) else dict.fromkeys(own) | asked

        columns, readings = {}, {}
        for heading, declared in chosen.items():
            if table is not None and heading in own:
                values, reading = _table_column(table, heading, samples, declared, heading in asked)
            else:
                values = _built_in_column(heading, samples)
                reading = _describe(values, LEVELS)
            readings[heading] = reading
            if values is not None:
                columns[heading] = _as_matrix(heading, values)

        matrix = pd.concat([samples[[]], *columns.values()], axis=1)
        if matrix.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"The covariates make {matrix.shape[1]:,} columns, and the limit is {MOST_COLUMNS}. Choose "
                "fewer with --covar-name, or merge rare levels."
            )
        return cls(matrix, tuple(columns), _notes(readings))


def _table_column(
    table: PersonTable, heading: str, samples: pd.DataFrame, declared: str | None, asked: bool
) -> tuple[pd.Series | None, str]:
    """A value for each of `samples`, or None for a column that is left out; and how it was read.

    A column that can be no covariate is refused if it was `asked` for by name.
    """
    if not asked and (reason := reason_to_pass_over(heading, table, samples)):
        return None, f"left out ({reason})"
    if heading in parent_headings(table):
        raise _no_covariate(heading, "part of the pedigree")
    declared = declared or _OXFORD_KINDS.get(table.types.get(heading, ""))
    values, kind = read_column(table.values[heading], table.name, declared)
    values = table.of_people(values, samples).reindex(samples.index)
    if values.isna().all():
        reason = "empty for everybody who is genotyped"
    elif kind == LEVELS and values.nunique() == 1 and not asked:
        reason = "only one label"  # such as a remark, which would cost everybody who has none
    elif is_phenotype(heading, values, samples):
        reason = "the phenotype itself"
    else:
        return values, _describe(values, kind)
    if asked:
        raise _no_covariate(heading, reason)
    return None, f"left out ({reason})"


def _built_in_column(heading: str, samples: pd.DataFrame) -> pd.Series:
    if heading == "source":
        return samples["source"]
    if not samples["sex"].any():
        raise _no_covariate(heading, "unknown for everybody")
    return samples["sex"].astype("str").mask(samples["sex"] == 0)


def _no_covariate(heading: str, reason: str) -> InputError:
    return InputError(
        f"{heading!r} is {reason}, so it cannot be a covariate. Take it out of --covar-name or --categorical."
    )


def _as_matrix(heading: str, values: pd.Series) -> pd.DataFrame:
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float).to_frame(heading)
    levels = values.nunique()
    one_each = levels == values.count() and levels > 20
    if levels > MOST_COLUMNS or one_each:
        raise InputError(
            f"Covariate {heading!r} has {levels:,} different labels among {values.count():,} people. Levels "
            f"must be shared, and the limit is {MOST_COLUMNS} columns. If it is an ID or a remark, choose "
            f"the others with --covar-name. If it is a number, write {heading}:number there."
        )
    indicators = pd.get_dummies(values, prefix=heading, prefix_sep="=", drop_first=levels > 1, dtype=float)
    return indicators.mask(values.isna(), axis=0)


def _describe(values: pd.Series, kind: str) -> str:
    if kind == LEVELS:
        reading = f"read as {counted(values.nunique(), 'level')}"
    elif kind == DATE:
        reading = "read as a date, in years since the earliest"
    else:
        reading = "read as a number"
    if lacking := int(values.isna().sum()):
        reading += f"; missing for {counted(lacking, 'person', 'people')}"
    return reading


def _notes(readings: dict[str, str]) -> tuple[str, ...]:
    """One sentence for all the columns that were read alike."""
    alike = defaultdict(list)
    for heading, reading in readings.items():
        alike[reading].append(heading)
    notes = []
    for reading, headings in alike.items():
        if len(headings) == 1:
            notes.append(f"Covariate {headings[0]}: {reading}.")
        else:
            notes.append(f"Covariates {in_brief(headings)}: each {reading}.")
    return tuple(notes)
