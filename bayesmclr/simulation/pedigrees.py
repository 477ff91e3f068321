"""The families of a simulated population: unrelated people, sibships, cousin pairs and a user's pedigree."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import SAMPLE_DEFAULTS, SAMPLE_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.formats.plink_text import read_people
from bayesmclr.io.tables.parents import pedigree_columns, without_missing_parents
from bayesmclr.pedigree import lineages, parent_positions
from bayesmclr.runtime.files import PathLike

type Member = tuple[str, str, str, int, bool]
"""A name, the father's, the mother's, the sex (0 for either) and whether they are genotyped."""

COUSINS: list[Member] = [
    ("grandfather", "", "", MALE, False),
    ("grandmother", "", "", FEMALE, False),
    ("son", "grandfather", "grandmother", MALE, False),
    ("daughter", "grandfather", "grandmother", FEMALE, False),
    ("wife", "", "", FEMALE, False),
    ("husband", "", "", MALE, False),
    ("cousin1", "son", "wife", 0, True),
    ("cousin2", "husband", "daughter", 0, True),
]


def sibship(children: int) -> list[Member]:
    """Two parents and their children, all genotyped."""
    parents: list[Member] = [("father", "", "", MALE, True), ("mother", "", "", FEMALE, True)]
    return parents + [(f"child{number + 1}", "father", "mother", 0, True) for number in range(children)]


def repeated(stem: str, families: int, members: list[Member]) -> pd.DataFrame:
    """`families` copies of one family. Each ID is the family's, then the member's name if any."""
    names = pd.DataFrame({"FID": [f"{stem}{number + 1}" for number in range(families)]}, dtype=str)
    table = names.merge(
        pd.DataFrame(members, columns=["IID", "father", "mother", "sex", "genotyped"]), how="cross"
    )
    for column, nameless in {"IID": table["FID"], "father": "", "mother": ""}.items():
        table[column] = (table["FID"] + "_" + table[column]).where(table[column] != "", nameless)
    return table


def read_pedigree(source: PathLike | pd.DataFrame) -> pd.DataFrame:
    """A user's pedigree. Parents who have no row of their own are added as founders, not genotyped."""
    if not isinstance(source, pd.DataFrame):
        path = Path(source).expanduser()
        text = read_people(path).rename(columns=lambda name: name.lstrip("#"))
        family = pedigree_columns(text, path.name, plink=True)
        source = text.filter(["FID", "IID"]).join(family)
    if absent := [name for name in ("FID", "IID", "father", "mother") if name not in source]:
        raise InputError(
            f"The pedigree has no column {absent[0]}. Give a .fam file, or FID, IID, father and mother."
        )
    listed = Cohort.from_arrays(np.zeros((0, len(source)), np.int8), source).samples
    listed = without_missing_parents(listed, listed["IID"])
    lineages(listed)  # Refuses a loop.
    table = listed[["FID", "IID", "father", "mother", "sex"]].assign(genotyped=True)
    unlisted = []
    for column, other, sex in [("father", "mother", MALE), ("mother", "father", FEMALE)]:
        unknown = (table[column] == "") & (table[other] != "")
        table.loc[unknown, column] = table.loc[unknown, "IID"] + f"_unknown_{column}"
        positions = parent_positions(table, column)
        table.loc[positions[positions >= 0], "sex"] = sex
        names = table.loc[(table[column] != "") & (positions < 0), ["FID", column]]
        unlisted.append(names.set_axis(["FID", "IID"], axis=1).assign(father="", mother="", sex=sex))
    links = pd.concat(unlisted).drop_duplicates(["FID", "IID"]).assign(genotyped=False)
    return pd.concat([table, links], ignore_index=True)


def as_samples(rng: np.random.Generator, members: pd.DataFrame) -> pd.DataFrame:
    """`members` as a sample table with no phenotype. Those of either sex get one at random."""
    sex = members["sex"].where(members["sex"] > 0, rng.choice([MALE, FEMALE], len(members)))
    table = pd.DataFrame(SAMPLE_DEFAULTS | dict(members) | {"sex": sex, "source": "simulated"})
    return table[[*SAMPLE_TYPES]].astype(SAMPLE_TYPES)


def generations(father: Ints, mother: Ints) -> list[Ints]:
    """The founders' rows, then in turn the rows of those whose parents have both come before."""
    placed = father < 0
    found: list[Ints] = [np.flatnonzero(placed)]
    while not placed.all():
        found.append(np.flatnonzero(~placed & placed[father] & placed[mother]))
        placed[found[-1]] = True
    return found
