"""One covariate's cells as a number, a date or levels."""

import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.codings import SEX_WORDS, as_codes
from bayesmclr.io.tables.dates import holds_dates, parse_dates
from bayesmclr.io.tables.grid import plain
from bayesmclr.io.tables.headings import names_batch, names_quantity
from bayesmclr.io.tables.values import parse_numbers, without_minus_nine, without_missing

NUMBER, DATE, LEVELS = "number", "date", "levels"
MOST_CODES = 10  # more whole numbers than this are a measurement, unless the heading names a batch


def read_column(text: pd.Series, name: str, declared: str | None) -> tuple[pd.Series, str]:
    """A column of the table called `name`, and its kind. Levels are text, and the other kinds floats.

    Codes that are fitted as one slope leave their batches confounded, whereas a count that is fitted as
    levels only costs a few columns. So a few whole numbers are levels, unless `declared` a number.
    """
    heading = str(text.name)
    if declared != NUMBER and (sexes := _sexes(text)) is not None:
        return sexes, LEVELS
    if declared == LEVELS:
        return as_labels(text), LEVELS
    batch = declared is None and names_batch(heading)
    if not batch and holds_dates(text):
        return parse_dates(text, name), DATE
    # Among batches, the 2b of 1, 2, 2b is no typing error.
    numbers = _numbers_or_none(text) if batch else as_numbers(text, name, required=declared == NUMBER)
    if numbers is None or (declared is None and _are_codes(numbers, heading)):
        return as_labels(text), LEVELS
    return numbers, NUMBER


def _are_codes(numbers: pd.Series, heading: str) -> bool:
    given = numbers.dropna()
    if (given % 1 != 0).any() or names_quantity(heading):
        return False
    if given.isin([0, 1]).all():  # already an indicator
        return False
    repeated = given.nunique() <= len(given) / 2
    return names_batch(heading) or (given.nunique() <= MOST_CODES and repeated)


def _sexes(text: pd.Series) -> pd.Series | None:
    """A column of sexes as 1 and 2, with NaN for unknown. None for any other column, or one of 0 and 1."""
    if plain(str(text.name)) not in ("sex", "gender"):
        return None
    words = without_missing(as_codes(text)).dropna().str.lower()
    if not words.isin(SEX_WORDS).all() or {*words} - {"-9"} == {"0", "1"}:
        return None
    return words.map(SEX_WORDS).map({1: "1", 2: "2"}).astype("str").reindex(text.index)


def as_numbers(text: pd.Series, name: str, *, required: bool = False) -> pd.Series | None:
    """Floats with NaN for missing (and -9). A column of words gives None, unless numbers are `required`."""
    numbers = parse_numbers(text.mask(text == "-9", "NA"), name, required=required)
    return None if numbers is None else without_minus_nine(numbers.mask(text == "-9", -9))


def _numbers_or_none(text: pd.Series) -> pd.Series | None:
    try:
        return as_numbers(text, "")
    except InputError:
        return None


def as_labels(text: pd.Series) -> pd.Series:
    """Any column as text with NaN for missing, and one spelling for each value: ``1.0`` is ``1``."""
    numbers = _numbers_or_none(text)
    if numbers is None or numbers.abs().max() >= 2**53:  # a float would merge long barcodes
        return _one_spelling(without_missing(text).mask(text == "-9"))
    return numbers.astype("str").str.removesuffix(".0")


def _one_spelling(labels: pd.Series) -> pd.Series:
    """``Oslo`` and ``OSLO`` become the commoner of the two. Codes such as ``Aa`` and ``aa`` stay apart."""
    spellings = (
        labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_series()
    )
    folded = spellings.str.normalize("NFKC").str.casefold().where(spellings.str.len() > 2, spellings)
    return labels if folded.is_unique else labels.map(spellings.groupby(folded).transform("first"))
