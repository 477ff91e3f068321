"""One name for each chromosome, however a file or a user spells it."""

import re
from collections.abc import Iterable

HUMAN_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_NAMES = {"X": "X", "Y": "Y", "XY": "XY", "PAR1": "XY", "PAR2": "XY", "M": "MT", "MT": "MT"}
_UNPLACED = ("", ".", "NA", "N/A", "NAN", "-9", "UN")


def chromosome_name(spelling: str) -> str:
    """``chr06`` and ``NC_000006.12`` are ``6``, ``PAR1`` is ``XY``, and other contigs keep their names."""
    bare = re.sub(r"^CHR(?:OM(?:OSOME)?)?_?", "", spelling.upper())
    if number := re.fullmatch(r"([0-9]{1,20})(?:\.0)?|NC_0000([01][0-9]|2[0-4])\.[0-9]+", bare):
        return str(int(number[1] or number[2]))
    return "0" if bare in _UNPLACED else _NAMES.get(bare, spelling)


def too_many_for_a_human(names: Iterable[str]) -> bool:
    """Whether a chromosome is numbered above 26, so that `HUMAN_NUMBERS` does not apply."""
    return any(len(name) == 2 and name.isdecimal() and int(name) > 26 for name in names)
