"""What a column of affection status, trait or sex means."""

import numpy as np
import pandas as pd

from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.errors import InputError
from bayesmclr.io.tables.dates import holds_dates
from bayesmclr.io.tables.grid import plain
from bayesmclr.io.tables.values import parse_numbers, without_minus_nine, without_missing

STATUS_NAMES = (
    *("status", "affectionstatus", "affection", "affected", "aff", "casecontrol", "casecontrolstatus"),
    *("casestatus", "case", "iscase", "cc", "diseasestatus", "disease", "diagnosis", "dx"),
)
PHENOTYPE_NAMES = ("phenotype", "pheno", "pheno1", "phenotype1", "trait", "outcome", "qt", "y")
REVERSED_NAMES = ("control", "iscontrol", "unaffected", "healthy")
UNKNOWN_WORDS = ("unknown", "missing", "unk", "-9")
CASE_WORDS = ("case", "cases", "affected", "aff", "patient", "patients")
STATUS_WORDS = {
    **dict.fromkeys([*CASE_WORDS, "yes", "y", "true", "t"], 1.0),
    **dict.fromkeys(["control", "controls", "ctrl", "unaffected", "unaff", "healthy"], 0.0),
    **dict.fromkeys(["no", "n", "false", "f"], 0.0),
}
SEX_WORDS = {
    **dict.fromkeys(["1", "m", "male", "man"], MALE),
    **dict.fromkeys(["2", "f", "female", "woman"], FEMALE),
    **dict.fromkeys(["0", "u", "other", *UNKNOWN_WORDS], 0),
}
_OTHER_CODES = (-1, 9, 99, 999)  # beside 0, 1 and 2 alone, these are no measurements
_ZERO_ONE = "0 = control and 1 = case"
_PLINK = "0 = missing, 1 = control and 2 = case"


def _words(text: pd.Series) -> pd.Series:
    words = without_missing(text).str.lower()
    return words.mask(words.isin(UNKNOWN_WORDS))


def could_be_phenotype(text: pd.Series) -> bool:
    """Whether a column holds mostly numbers or words for a status, and not dates."""
    if holds_dates(text):
        return False
    words = _words(text).dropna()
    return bool(2 * (words.isin(STATUS_WORDS) | words.str.match("[-+\u2212]?[.,]?[0-9]")).sum() > len(words))


def names_cases(text: pd.Series) -> bool:
    """Whether a column calls somebody a case, or affected."""
    return bool(_words(text).isin(CASE_WORDS).any())


def parse_phenotype(text: pd.Series, name: str, *, plink: bool) -> tuple[pd.Series, str]:
    """Read a column of the table called `name` as a ``status`` or a ``trait``, and say how it was coded.

    Parameters
    ----------
    plink
        Whether the table is one of PLINK's pedigree files, where 0 is known to mean missing.
    """
    words = _words(text)
    if words.isin(STATUS_WORDS).any() or not (words.isna().all() or could_be_phenotype(text)):
        if len(strays := text[words.notna() & ~words.isin(STATUS_WORDS)]):
            raise _not_a_status(strays, name)
        _refuse_reversed(text[words.isin(["yes", "y", "true", "t"])], name)
        return words.map(STATUS_WORDS).astype(float).rename("status"), "words"
    numbers = parse_numbers(text.mask(words.isna() & (text != "-9"), "NA"), name)
    assert numbers is not None
    numbers = without_minus_nine(numbers)
    strays = text[numbers.notna() & ~numbers.isin([0, 1, 2])]
    label = plain(str(text.name))
    if label == "qt" or len(strays):
        typos = strays.nunique() <= 2 and len(strays) <= 0.1 * numbers.count()
        typos |= strays.nunique() == 1 and numbers[strays.index[0]] in _OTHER_CODES
        if label in STATUS_NAMES or (typos and label != "qt"):
            raise _not_a_status(strays, name)
        return numbers.rename("trait"), "numbers"
    _refuse_reversed(text, name)
    codes = set(numbers.dropna().unique())
    if codes == {0, 1} and not plink:
        return numbers.rename("status"), _ZERO_ONE
    if codes == {0, 1} or (not plink and codes in ({0}, {1}, {0, 1, 2})):
        raise _two_readings(numbers, name)
    return (numbers.mask(numbers == 0) - 1).rename("status"), "1 = control and 2 = case"


def _refuse_reversed(text: pd.Series, name: str) -> None:
    if len(text) and plain(str(text.name)) in REVERSED_NAMES:
        raise InputError(
            f"{name}: under {text.name!r}, yes or 1 could mean a control or a case. Write case and control."
        )


def _not_a_status(strays: pd.Series, name: str) -> InputError:
    return InputError(
        f"{name}, line {strays.index[0]}: {strays.iloc[0]!r} under {strays.name!r} does not fit its coding "
        f"({len(strays):,} such in all). Code a status in one way, as case/control, 1/2 or 0/1, with NA for "
        "missing. If it is a quantitative trait, name the column QT."
    )


def _two_readings(numbers: pd.Series, name: str) -> InputError:
    zeros, ones, twos = (int((numbers == code).sum()) for code in range(3))
    return InputError(
        f"{name}: {numbers.name!r} can be read two ways. With {_PLINK}, it has {twos:,} cases, {ones:,} "
        f"controls and {zeros:,} missing. With {_ZERO_ONE}, it has {ones:,} cases and {zeros:,} controls"
        + (f", and {twos:,} of a third kind" if twos else "")
        + ". Write case, control and NA in that column, or in a table given with --pheno."
    )


def as_codes(text: pd.Series) -> pd.Series:
    """One-digit codes without a spreadsheet's number format: ``1.00`` and ``1E+00`` are ``1``."""
    return text.str.replace(r"^(-?\d)(?:[.,]0*)?(?:[eE][+-]?0+)?$", r"\1", regex=True)


def parse_sex(text: pd.Series, name: str, *, plink: bool) -> pd.Series:
    """Read a column of sexes as 1 (male), 2 (female) or 0. In PLINK's files any other code is unknown."""
    codes, spellings = pd.factorize(text)
    words = without_missing(as_codes(pd.Series(spellings))).str.lower().fillna("0")
    sex = pd.Series(words.map(SEX_WORDS).to_numpy(float)[codes], text.index)
    if not plink and len(strays := text[np.isnan(sex)]):
        raise InputError(
            f"{name}, line {strays.index[0]}: {strays.iloc[0]!r} under {text.name!r} is not a sex "
            f"({len(strays):,} such in all). Write 1 or M, 2 or F, and NA for unknown."
        )
    return sex.fillna(0).astype("int8")
