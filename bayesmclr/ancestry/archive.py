"""A whole map in one ``.npz`` file: plain arrays, no pickles, and the same bytes for the same map."""

from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from bayesmclr.ancestry.basis import Basis
from bayesmclr.ancestry.insets import Inset
from bayesmclr.arrays import Array
from bayesmclr.errors import InputError
from bayesmclr.runtime.files import PathLike, atomic

FORMAT_VERSION = 2
"""Format 1 had no insets, and no platforms."""
TABLES = ("table", "set_aside", "tag_snps")


def write_map(parts: dict[str, Any], path: PathLike) -> None:
    """Write the fields of an `Eigenmap`."""
    arrays: dict[str, Any] = {
        "eigenmap_format": FORMAT_VERSION,
        "mapped": parts["mapped"],
        "notes": np.array(parts["notes"], dtype=str),
    }
    for table in TABLES:
        arrays |= {f"{table}.{name}": _plain(column) for name, column in parts[table].items()}
    if parts["basis"] is not None:
        arrays |= {f"basis.{name}": value for name, value in vars(parts["basis"]).items()}
    for number, inset in enumerate(parts["insets"]):
        arrays |= {f"inset{number}.{name}": value for name, value in vars(inset).items() if name != "basis"}
        arrays |= {f"basis{number}.{name}": value for name, value in vars(inset.basis).items()}
    with atomic(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def _plain(column: pd.Series) -> Array:
    return (
        column.to_numpy() if pd.api.types.is_numeric_dtype(column) else np.array(column.tolist(), dtype=str)
    )


def read_map(source: PathLike) -> dict[str, Any]:
    """The fields of the `Eigenmap` in a file, in a study folder, or beside a ``.tsv`` table."""
    path = Path(source)
    if path.is_dir():
        path /= "eigenmap.npz"
    elif path.suffix == ".tsv":
        path = path.with_suffix(".npz")
    remedy = "Give a study folder, or a map that was saved as .npz; a table of coordinates is not enough."
    if not path.is_file():
        raise InputError(f"There is no saved map at {path}. {remedy}")
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
            version = int(arrays["eigenmap_format"])
            if 1 <= version <= FORMAT_VERSION:
                return _parts(dict(arrays))
    except (BadZipFile, EOFError, KeyError, OSError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a saved map ({error}). {remedy}") from None
    raise InputError(
        f"{path} is a map of format {version}, and this version reads up to format {FORMAT_VERSION}. "
        "Fit it again."
    )


def _parts(arrays: dict[str, Array]) -> dict[str, Any]:
    def under(prefix: str) -> dict[str, Any]:
        return {
            name.removeprefix(prefix): value if value.ndim else value.item()
            for name, value in arrays.items()
            if name.startswith(prefix)
        }

    def basis(prefix: str) -> Basis:
        fitted = under(prefix)
        fitted.setdefault("platforms", np.zeros((len(fitted["values"]), 0), np.float32))
        return Basis(**{field.name: fitted[field.name] for field in fields(Basis)})

    insets: list[Inset] = []
    while outline := under(f"inset{len(insets)}."):
        insets.append(Inset(**outline, basis=basis(f"basis{len(insets)}.")))
    return {table: pd.DataFrame(under(f"{table}.")) for table in TABLES} | {
        "mapped": bool(arrays["mapped"]),
        "notes": tuple(arrays["notes"].tolist()),
        "basis": basis("basis.") if under("basis.") else None,
        "insets": tuple(insets),
    }
