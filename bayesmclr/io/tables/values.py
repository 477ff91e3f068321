"""Numbers and missing values as people write them."""

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesmclr.errors import InputError

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING_WORDS = (
    *("", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null"),
    *(".", "-", "\u2013", "\u2014", "?"),
)
_MISSING_CODES = (-9, -99, -999, -9999)
_DECIMAL_COMMA = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NUMBER_LIKE = r"[+-]?[.,]?[0-9][0-9.,' ]*(?:[%-]|[eE][+-]?[0-9]+)?|\([0-9.]+\)"


def without_missing(text: pd.Series) -> pd.Series:
    """`text` with NaN for every spelling of a missing value."""
    return text.mask(text.str.lower().isin(MISSING_WORDS))


def parse_numbers(text: pd.Series, name: str, *, required: bool = True) -> pd.Series | None:
    """A column of the table called `name` as floats, with NaN for missing. Its index is the line.

    A column that is mostly words gives None, unless numbers are `required`. A few words among numbers
    are typing errors, and are refused.
    """
    try:
        # Most columns are plain numbers, which need no look at their spelling.
        numbers = _as_floats(text.mask(text.isin(["NA", ""])))
    except pa.ArrowInvalid:
        numbers = None
    if numbers is None or np.isinf(numbers).any():
        numbers = _spelled_numbers(text, name, required)
    if numbers is not None:
        _refuse_thousands_points(text, numbers, name)
    return numbers


def _refuse_thousands_points(text: pd.Series, numbers: pd.Series, name: str) -> None:
    """``1.200`` beside ``980``: programs give every number three decimals, or else drop the last zeros."""
    pointed = text.str.contains(".", regex=False) & numbers.notna()
    whole = numbers[~pointed & ~numbers.isin([0, *_MISSING_CODES])].dropna()
    if whole.empty or not pointed.any() or not text[pointed].str.fullmatch(_THOUSANDS).all():
        return
    if text[pointed].str.endswith("0").any() or whole.abs().median() > 2 * numbers[pointed].abs().median():
        raise _stray(text[pointed], name, "may have a decimal point or a thousands separator")


def _spelled_numbers(text: pd.Series, name: str, required: bool) -> pd.Series | None:
    given = without_missing(text).dropna()
    spelled = given.str.normalize("NFKC").str.replace("\u2212", "-")
    with_comma = spelled.str.fullmatch(_DECIMAL_COMMA)
    if with_comma.any() and not spelled.str.contains(".", regex=False).any():
        if spelled[with_comma].str.fullmatch(_THOUSANDS).all():
            raise _stray(given[with_comma], name, "may have a decimal comma or a thousands separator")
        spelled = spelled.str.replace(",", ".")
    numeric = spelled.str.fullmatch(NUMBER)
    if numeric.all():
        numbers = _as_floats(spelled)
        if np.isinf(numbers).any():
            raise _stray(given[np.isinf(numbers)], name, "is too large")
        return numbers.reindex(text.index)
    if required or 2 * spelled.str.fullmatch(_NUMBER_LIKE).sum() >= len(given):
        raise _stray(given[~numeric], name, "is not a number")
    return None


def without_minus_nine(numbers: pd.Series) -> pd.Series:
    """PLINK's -9 is missing, as are -99, -999 and -9999, unless values within a ninth show a measurement."""
    for code in _MISSING_CODES:
        coded = numbers == code
        if coded.any() and not (numbers.between(code * 10 / 9, code * 8 / 9) & ~coded).any():
            numbers = numbers.mask(coded)
    return numbers


def _as_floats(text: pd.Series) -> pd.Series:
    numbers = pa.array(text, pa.large_string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pd.Series(numbers, text.index, name=text.name)


def _stray(cells: pd.Series, name: str, problem: str) -> InputError:
    return InputError(
        f"{name}, line {cells.index[0]}: {cells.iloc[0]!r} under {cells.name!r} {problem} ({len(cells):,} "
        "such in all). Write plain numbers such as 1234.5, or NA for a missing one."
    )
