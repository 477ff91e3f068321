"""What a column's name says about it, and the columns that a user's names stand for."""

import re
from collections.abc import Sequence

from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import FID_NAMES, IID_NAMES, plain

BOOKKEEPING = (*FID_NAMES, *IID_NAMES, "missing", "sid", "pid", "mid", "index", "row", "no", "")
_BATCH = (
    r"(.*batch|plate|site|cent(re|er)|array|chip|wave|cohort|study|lab|run|lane|flowcell|platform|clinic"
    r"|hospital|region|country|cluster) ?(id|no|nr|num|number|code)?"
)
_QUANTITIES = {"age", "pc", "ev", "date", "time", "years", "months", "weeks", "days", "count", "size"}
_GROUPINGS = {"group", "band", "bin", "class", "cat", "category"}


def _words(heading: str) -> str:
    """``GenotypingBatch_2`` is ``genotyping batch 2``."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", heading)).lower()


def names_quantity(heading: str) -> bool:
    """Whether a heading is like ``age``, ``PC3`` or ``days_in_hospital``, but not ``age_group``."""
    words = {*_words(heading).split()}
    return bool(words & _QUANTITIES) and not words & _GROUPINGS


def names_batch(heading: str) -> bool:
    """Whether a heading is like ``plate`` or ``genotyping_batch``, but not ``clinic_visits``."""
    words = _words(heading)
    found = re.search(rf"\b{_BATCH}($| of )|\b(batch|plate)\b", words)
    return bool(found) and not names_quantity(heading)


def names_usual_covariate(heading: str) -> bool:
    """Whether a heading is one that nobody gives a phenotype. ``age_at_onset`` may be one."""
    return bool(re.fullmatch(rf"age(2|sq|squared)?|(pc|ev)\d+|(geno(typing)?)?{_BATCH}", plain(heading)))


def split_names(names: str | Sequence[str] | None, headings: Sequence[str]) -> list[str]:
    """A list, or names between commas, as a list. A heading that holds a comma stays whole."""
    found = []
    for name in [names] if isinstance(names, str) else names or ():
        found += [name] if name in headings else [part.strip() for part in name.split(",")]
    return [name for name in found if name]


def headings_called(name: str, headings: Sequence[str]) -> list[str]:
    """The heading called `name`, in any case; or all from one to another, for ``PC1-PC5``; or none."""
    if heading := _heading_called(name, headings):
        return [heading]
    for dash in re.finditer("-", name):
        first = _heading_called(name[: dash.start()], headings)
        last = _heading_called(name[dash.end() :], headings)
        if first and last:
            return list(headings[headings.index(first) : headings.index(last) + 1])
    return []


def _heading_called(name: str, headings: Sequence[str]) -> str | None:
    if name in headings:
        return name
    alike = [heading for heading in headings if _loosely(heading) == _loosely(name)]
    if len(alike) > 1:
        raise InputError(f"{name!r} could be any of the columns {alike}. Spell it exactly as one of them.")
    return alike[0] if alike else None


def _loosely(name: str) -> str:
    """Dashes are kept, since ``PC1-2`` is not ``PC12``."""
    return re.sub(r"[\s_#]", "", name.casefold())


def in_brief(headings: Sequence[str]) -> str:
    """Headings between commas, with three or more that count upwards as ``PC1 to PC20``."""
    runs: list[list[str]] = []
    for heading in headings:
        if runs and heading == re.sub(r"\d+$", _next_number, runs[-1][-1]):
            runs[-1].append(heading)
        else:
            runs.append([heading])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)


def _next_number(digits: re.Match[str]) -> str:
    return str(int(digits[0]) + 1).zfill(len(digits[0]))
