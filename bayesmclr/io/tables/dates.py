"""Dates as people write them. The order of day and month is never guessed."""

import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.values import without_missing

_TIME = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR_FIRST = r"(?:1[89]|20)\d\d[-/.]\d{1,2}[-/.]\d{1,2}"
_YEAR_LAST = r"(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)"
_MONTH_IN_WORDS = (
    rf"(?:[a-z]+day, )?(?:{_DAY}[-/ ]?{_MONTH},?[-/ ]?|{_MONTH}[-/ ]{_DAY},?[-/ ])(?:\d{{4}}|\d\d)"
)
_DATE = f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_IN_WORDS}){_TIME}"
_DIGITS_ONLY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\.0)?"
_CELLS_EXAMINED = 1000
_REMEDY = "Write dates as YYYY-MM-DD and NA for a missing one, or name the column in --categorical."


def _given(text: pd.Series) -> pd.Series:
    return without_missing(text.mask(text.isin(["-9", "NaT"]), "")).dropna()


def holds_dates(text: pd.Series) -> bool:
    """Whether most cells look like dates. Eight digits could be any number, so nearly all of those must."""
    cells = _given(text)[:_CELLS_EXAMINED]
    if cells.empty:
        return False
    spelled, digits = cells.str.fullmatch(_DATE, case=False), cells.str.fullmatch(_DIGITS_ONLY)
    return bool(spelled.mean() > 0.5 or (spelled | digits).mean() > 0.9)


def parse_dates(text: pd.Series, name: str) -> pd.Series:
    """A column of dates, in the table called `name`, as years since the earliest. Its index is the line."""
    cells = _given(text)
    in_digits = cells.str.fullmatch(_DIGITS_ONLY)
    cells = cells.mask(in_digits, cells.str[:8])
    year_last = cells.str.fullmatch(_YEAR_LAST + _TIME)
    others = (in_digits | cells.str.fullmatch(_DATE, case=False)) & ~year_last
    day_first = _day_comes_first(cells[year_last], name)
    dates = pd.concat([_timestamps(cells[year_last], day_first), _timestamps(cells[others], False)])
    dates = dates.reindex(cells.index)
    if len(strays := cells[dates.isna()]):
        raise InputError(
            f"{name}, line {strays.index[0]}: {strays.iloc[0]!r} under {text.name!r} is not a date "
            f"({len(strays):,} such in all). {_REMEDY}"
        )
    # A year of two digits is in the past: somebody born in '58 was not born in 2058.
    too_late = (dates > pd.Timestamp.now("UTC")) & ~cells.str.contains(r"\d{4}")
    dates = dates.mask(too_late, dates - pd.DateOffset(years=100))
    return ((dates - dates.min()) / pd.Timedelta(days=365.25)).reindex(text.index)


def _timestamps(cells: pd.Series, day_first: bool) -> pd.Series:
    return pd.to_datetime(cells, format="mixed", dayfirst=day_first, utc=True, errors="coerce")


def _day_comes_first(cells: pd.Series, name: str) -> bool:
    """For dates such as 25/03/2019: a number over 12 is a day, and settles the whole column."""
    if cells.empty:
        return False
    parts = cells.str.extract(_YEAR_LAST).astype(int)
    first, second, last = parts[0], parts[1], parts[2]
    day_first, month_first = bool((first > 12).any()), bool((second > 12).any())
    if day_first and month_first:
        one, other = (first > 12).idxmax(), (second > 12).idxmax()
        raise InputError(
            f"{name}: {cells.name!r} has the day first on line {one} ({cells[one]!r}), and the month first "
            f"on line {other} ({cells[other]!r}). {_REMEDY}"
        )
    unsettled = not day_first and not month_first and (first != second).any()
    # In 19/03/25 the year may come first. Days vary more than years do.
    year_may_lead = not month_first and last.between(1, 31).all() and first.nunique() <= last.nunique()
    if unsettled or year_may_lead or (first > 31).any():
        raise InputError(
            f"{name}, line {cells.index[0]}: the dates under {cells.name!r}, such as {cells.iloc[0]!r}, do "
            f"not show the order of day, month and year. {_REMEDY}"
        )
    return day_first
