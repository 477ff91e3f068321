"""The columns of a table that give parents and sex.

A parent who is not linked to their child passes for a control, so no link may be lost in silence.
"""

import re
from itertools import combinations

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.codings import as_codes, parse_sex
from bayesmclr.io.tables.grid import plain
from bayesmclr.io.tables.values import without_missing
from bayesmclr.io.text import occurs_in

_AROUND_ID = "(?:id)?(?:{})(?:s?(?:sample|individual|subject)?i?id)?"
_HEADINGS = {
    "father": _AROUND_ID.format("father|paternal|pat|dad|sire") + "|fat?id",
    "mother": _AROUND_ID.format("mother|maternal|mat|mom|mum|dam") + "|mot?id",
    "sex": "sex|gender",
}


def pedigree_headings(values: pd.DataFrame) -> dict[str, str]:
    """The heading that a table has for each of ``father``, ``mother`` and ``sex``."""
    names = {plain(column): column for column in reversed(values.columns)}
    found = {role: names[name] for role in _HEADINGS for name in names if re.fullmatch(_HEADINGS[role], name)}
    if "mid" in names and "pid" in names:  # either alone may be another kind of ID
        return {"father": names["pid"], "mother": names["mid"]} | found
    return found


def pedigree_columns(values: pd.DataFrame, name: str, *, plink: bool) -> pd.DataFrame:
    """Those of ``father``, ``mother`` and ``sex`` that a table has, with sex coded as in `Cohort.samples`."""
    found = {role: values[column] for role, column in pedigree_headings(values).items()}
    if "sex" in found:
        found["sex"] = parse_sex(found["sex"], name, plink=plink)
    if ("father" in found) != ("mother" in found):
        lacking = "mother" if "father" in found else "father"
        raise InputError(
            f"{name} has a column for one parent only. Add one called {lacking}, with 0 for none."
        )
    return pd.DataFrame(found, index=values.index)


def without_missing_parents(table: pd.DataFrame, iids: pd.Series) -> pd.DataFrame:
    """The table with its ``father`` and ``mother`` as in `Cohort.samples`: empty where there is none."""
    return table.assign(
        **{role: _parents(table[role], iids) for role in ("father", "mother") if role in table}
    )


def _parents(text: pd.Series, iids: pd.Series) -> pd.Series:
    """Unless somebody has that ID, ``NA`` is nobody and ``7.0`` (as pandas writes beside a gap) is 7."""
    text = text.mask(text == "0", "")
    if (strangers := (text != "") & ~occurs_in(text, iids)).any():
        tidied = without_missing(text).fillna("").str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        text = text.mask(strangers, tidied.mask(tidied.isin(["0", "-9"]), ""))
    return text


def refuse_unnamed_parents(values: pd.DataFrame, iids: pd.Series, name: str) -> None:
    """Refuse two columns that hold other people's IDs in the way that fathers and mothers do."""
    holders = {}
    for column, text in values.items():
        # Every pedigree has founders, and their cells are empty.
        if text.isin(["", "0", "0.0", "NA", "-9", "."]).mean() >= 0.2:
            parents = _parents(text, iids)
            listed = parents[parents != ""]
            if len(listed) and (occurs_in(listed, iids) & (parents != iids)[parents != ""]).mean() > 0.8:
                holders[column] = listed
    for (one, first), (two, second) in combinations(holders.items(), 2):
        together = len(first.index.intersection(second.index)) > 0.8 * max(len(first), len(second))
        if together and first.nunique() > 1 and not occurs_in(first, second).any():
            raise InputError(
                f"{name}: {one!r} and {two!r} hold other people's IDs, in {len(first):,} rows. If they are "
                "parents, name them father and mother. If not, remove them."
            )


def sex_is_zero_or_one(values: pd.DataFrame) -> bool:
    """Whether sex is coded 0 and 1, where 1 is male in some studies and female in others."""
    codes = {*as_codes(values[pedigree_headings(values)["sex"]]).unique()}
    return {"0", "1"} <= codes and "2" not in codes


def with_shared_family(samples: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give relatives the FID 0 where everybody has an FID of their own, as after ``plink --double-id``.

    Parents are looked up within their child's family. Returns the people, and notes.
    """
    parents = pd.concat([samples["father"], samples["mother"]])
    if (parents := parents[parents != ""]).empty:
        return samples, []
    if not (named := occurs_in(samples["IID"], parents)).any():
        return samples, ["none of the listed parents is genotyped. If some should be, check their IDs."]
    if not (samples["FID"].is_unique and samples["IID"].is_unique):
        return samples, []
    related = named | np.any(samples[["father", "mother"]] != "", axis=1)
    note = f"no two people had the same FID, so {related.sum():,} parents and children were given the FID 0."
    return samples.assign(FID=samples["FID"].mask(related, "0")), [note]
