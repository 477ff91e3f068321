"""Numbers and lists as a reader expects them."""

import math
import re
from collections.abc import Callable, Iterable

import pandas as pd

from bayesmclr.results import counted

ABSENT = "\N{EN DASH}"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def p_value(neg_log_10: float) -> str:
    """A p-value from its negative logarithm, which need not fit a float.

    Examples
    --------
    >>> p_value(1.5), p_value(400.0001)
    ('0.032', '1.0\N{MULTIPLICATION SIGN}10⁻⁴⁰⁰')
    """
    if not math.isfinite(neg_log_10):
        return ABSENT
    if neg_log_10 < 3:
        return f"{10**-neg_log_10:.2g}"
    whole = math.ceil(neg_log_10)
    mantissa, carry = f"{10 ** (whole - neg_log_10):.1e}".split("e")
    return f"{mantissa}\N{MULTIPLICATION SIGN}10{str(int(carry) - whole).translate(_SUPERSCRIPTS)}"


def below(threshold: float) -> str:
    """A threshold on p, as ``p < 5\N{MULTIPLICATION SIGN}10⁻⁸``."""
    return "p\N{NO-BREAK SPACE}<\N{NO-BREAK SPACE}" + re.sub(
        r"\.0(?!\d)", "", p_value(-math.log10(threshold))
    )


def distance(base_pairs: int) -> str:
    """A length of DNA, as ``12 kb``."""
    return (
        f"{base_pairs / 1000:,.0f}\N{NO-BREAK SPACE}kb"
        if base_pairs >= 1000
        else f"{base_pairs}\N{NO-BREAK SPACE}bp"
    )


def number(value: float, form: str = ".2f") -> str:
    """A number with a true minus sign, or a dash if it is missing."""
    if pd.isna(value):
        return ABSENT
    return format(value, form).replace("-", "\N{MINUS SIGN}").replace("inf", "∞")


def relative_risk(beta: float) -> str:
    """The exponential of a log relative risk."""
    if abs(beta) > 12:
        return "∞" if beta > 0 else "0"
    return number(math.exp(beta), ".2g" if beta < -2.3 else ".2f" if beta < 2.3 else ",.0f")


def listed(items: Iterable[str]) -> str:
    """``a``, ``a and b``, ``a, b and c``."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def sample(roles: dict[str, int]) -> str:
    """Who was analysed, as ``500 trios, 200 cases and 2,000 controls``."""
    nouns = {"proband": ("trio",), "measured": ("person", "people")}
    return listed(counted(count, *nouns.get(role, (role,))) for role, count in roles.items())


def place(chromosome: str, position: int) -> str:
    """Where a variant lies, as ``6:32,100,000``."""
    return "unplaced" if chromosome == "0" or position <= 0 else f"{chromosome}:{position:,}"


def interval(lower: float, upper: float, form: Callable[[float], str] = relative_risk) -> str:
    """Two bounds, or a dash if either is missing."""
    return ABSENT if pd.isna(lower) or pd.isna(upper) else f"{form(lower)} to {form(upper)}"


def probability(value: float) -> str:
    """A probability that is never rounded to certainty."""
    return ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else number(value)


def allele(name: str) -> str:
    """An allele, cut short if it is a long sequence."""
    return name if len(name) <= 12 else f"{name[:10]}\N{HORIZONTAL ELLIPSIS}"
