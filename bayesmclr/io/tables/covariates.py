"""Users' covariates as a numeric matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.tables.columns import with_values
from bayesmclr.io.tables.grid import TableSource
from bayesmclr.io.tables.values import parse_numbers, without_minus_nine, without_missing


def read_covariates(source: TableSource, samples: pd.DataFrame) -> pd.DataFrame:
    """Read covariates: floats where a column is numeric, else text, with NaN for missing (and -9).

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
    for name, text in table.values.items():
        numbers = parse_numbers(text.mask(text == "-9", "NA"), table.name, required=False)
        if numbers is None:
            columns[name] = _one_spelling(without_missing(text).mask(text == "-9"))
        else:
            columns[name] = without_minus_nine(numbers.mask(text == "-9", -9))
    return table.of_people(pd.DataFrame(columns), samples)


def _one_spelling(labels: pd.Series) -> pd.Series:
    """``Oslo`` and ``OSLO`` become the commoner of the two. Codes such as ``Aa`` and ``aa`` stay apart."""
    spellings = (
        labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_series()
    )
    folded = spellings.str.normalize("NFKC").str.casefold().where(spellings.str.len() > 2, spellings)
    return labels if folded.is_unique else labels.map(spellings.groupby(folded).transform("first"))


MOST_COLUMNS = 200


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
        """A text column becomes indicators of all its levels but the first."""
        if covar is None:
            return cls(cohort.samples[[]])
        table = read_covariates(covar, cohort.samples).reindex(cohort.samples.index)
        columns = []
        for name, column in table.items():
            if pd.api.types.is_numeric_dtype(column):
                columns.append(column.astype(float))
                continue
            if (levels := column.nunique()) > MOST_COLUMNS:
                raise InputError(
                    f"Covariate {name!r} is text with {levels:,} different values, and the limit is "
                    f"{MOST_COLUMNS} columns. If it is an ID or a remark, remove it from the covariates."
                )
            indicators = pd.get_dummies(
                column, prefix=str(name), prefix_sep="=", drop_first=levels > 1, dtype=float
            )
            columns.append(indicators.mask(column.isna(), axis=0))
        matrix = pd.concat(columns, axis=1)
        if matrix.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"The covariates make {matrix.shape[1]:,} columns, and the limit is {MOST_COLUMNS}."
            )
        return cls(matrix, tuple(map(str, table)))
