"""Chromosomes: one name for each however it is spelled, how it is inherited, and who carries it."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayesmclr.arrays import Ints

if TYPE_CHECKING:
    from bayesmclr.cohort import Cohort

type Inheritance = Literal["autosomal", "X", "Y", "MT"]

MALE, FEMALE = 1, 2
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


def by_inheritance(cohort: "Cohort", variants: Ints) -> Iterator[tuple[Inheritance, Ints]]:
    """Split `variants` by how they are inherited. The pseudo-autosomal regions are autosomal."""
    chromosome = cohort.variants["chromosome"].iloc[variants]
    special = chromosome.isin(["X", "Y", "MT"]).to_numpy()
    if not special.all():
        yield "autosomal", variants[~special]
    name: Inheritance
    for name in ("X", "Y", "MT"):
        if len(found := variants[special][(chromosome[special] == name).to_numpy()]):
            yield name, found


def ploidy(inheritance: Inheritance, sex: Ints) -> Ints:
    """How many copies of such a chromosome each person has. It is 0 where that depends on an unknown sex.

    Every method counts the alleles that a person has, so a man's X counts 0 or 1.
    """
    of_men, of_women = {"autosomal": (2, 2), "X": (1, 2), "Y": (1, 0), "MT": (1, 1)}[inheritance]
    of_unknown_sex = of_men if of_men == of_women else 0
    return np.select([sex == MALE, sex == FEMALE], [of_men, of_women], of_unknown_sex)
