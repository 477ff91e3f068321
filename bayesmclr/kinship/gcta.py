"""GCTA's binary relationship matrix, which holds twice the kinship."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.errors import InputError
from bayesmclr.genotypes.products import mirror_lower
from bayesmclr.io.text import open_text
from bayesmclr.kinship.eigenbasis import require_full_rank_size
from bayesmclr.pedigree import person_index
from bayesmclr.runtime.files import PathLike, atomic


def gcta_files(prefix: PathLike) -> tuple[Path, Path, Path]:
    """The ``.grm.bin``, ``.grm.N.bin`` and ``.grm.id`` files. `prefix` may be the name of any of them."""
    stem = str(prefix)
    for suffix in (".grm.bin", ".grm.N.bin", ".grm.id", ".grm"):
        if not Path(f"{stem}.grm.bin").is_file():
            stem = stem.removesuffix(suffix)
    return Path(f"{stem}.grm.bin"), Path(f"{stem}.grm.N.bin"), Path(f"{stem}.grm.id")


def write_gcta(prefix: PathLike, people: pd.DataFrame, matrix: Floats, variants: int, rates: Floats) -> None:
    """Write a kinship `matrix`. A pair's count of variants is `variants` times both their call `rates`."""
    values, counts, names = gcta_files(prefix)
    with atomic(values) as scratch, scratch.open("wb") as stream:
        for person, row in enumerate(matrix):
            stream.write((2 * row[: person + 1]).astype("<f4", copy=False).data)
    with atomic(counts) as scratch, scratch.open("wb") as stream:
        for person, rate in enumerate(rates):
            stream.write((np.append(rates[:person], np.float32(1)) * (variants * rate)).astype("<f4").data)
    with atomic(names) as scratch:
        scratch.write_text("".join(person_index(people) + "\n"), encoding="utf-8")


def read_gcta(prefix: PathLike) -> tuple[pd.DataFrame, Floats]:
    """The ``FID`` and ``IID`` of the people, and their kinship matrix."""
    values, _, names = gcta_files(prefix)
    if not values.is_file():
        raise InputError(
            f"{values}: no such file. Give the prefix of GCTA's .grm.bin and .grm.id files "
            "(plink2 --make-grm-bin writes them), or a kinship that was saved as .npz."
        )
    people = _read_people(names)
    require_full_rank_size(size := len(people))
    if (actual := values.stat().st_size) != (expected := 2 * size * (size + 1)):
        raise InputError(
            f"{values.name} has {actual:,} bytes, but the {size:,} people of {names.name} need {expected:,}. "
            "It is truncated, or the two files do not belong together: copy them again."
        )
    matrix = np.zeros((size, size), np.float32)
    with values.open("rb") as stream:
        for person in range(size):
            matrix[person, : person + 1] = np.frombuffer(stream.read(4 * person + 4), "<f4") / 2
    if unknown := int((~np.isfinite(matrix)).sum()):
        raise InputError(
            f"{values.name} holds {unknown:,} values that are not numbers. Make it again without the people "
            "who have no calls."
        )
    mirror_lower(matrix)
    return people, matrix


def _read_people(path: Path) -> pd.DataFrame:
    with open_text(path) as stream:
        lines = [
            line.rstrip("\n") for line in stream if line.strip() and not line.startswith(("#FID", "#IID"))
        ]
    rows = [line.split("\t" if "\t" in line else None) for line in lines]
    if not rows or {len(row) for row in rows} not in ({1}, {2}):
        raise InputError(
            f"{path.name} must have an FID and an IID on every line. Check that it is the right file."
        )
    people = pd.DataFrame([(row[0], row[-1]) for row in rows], columns=["FID", "IID"], dtype=str)
    if len(twice := people[people.duplicated()]):
        raise InputError(f"{path.name} lists {' '.join(twice.iloc[0])!r} twice. Make the IDs unique.")
    return people
