"""Options in a form that the manifest can hold: absolute paths, and private copies of Python objects."""

import os
from collections.abc import Iterator, KeysView, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.lists import people_frame
from bayesmclr.pipeline.folder import STATE
from bayesmclr.pipeline.options import BY_NAME, names
from bayesmclr.results import Result
from bayesmclr.runtime.archive import read_fields, write_fields
from bayesmclr.runtime.files import PathLike, atomic
from bayesmclr.runtime.fingerprints import describe, digest

_COPY = "given-"


def absolute(path: PathLike) -> str:
    """A path that means the same from any working folder."""
    return str(Path(path).expanduser().absolute())


def storable(name: str, value: Any, folder: Path) -> Any:
    """An option's value as JSON. A table or a result is copied into the study `folder`."""
    option = BY_NAME[name]
    if option.repeats:
        items = value if isinstance(value, list | tuple) else [value]
        return [_as_path(name, item, folder) for item in items]
    if option.files and value is not None:
        return _as_path(name, value, folder)
    if option.parse is names and isinstance(value, str):
        return [value]
    return _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.Index | Iterator | KeysView):
        return [_plain(item) for item in value]
    return sorted(map(_plain, value), key=str) if isinstance(value, set) else describe(value)


def _as_path(name: str, value: Any, folder: Path) -> str:
    if isinstance(value, str | os.PathLike):
        is_word = BY_NAME[name].takes_words and not Path(value).expanduser().is_file()
        return str(value) if is_word else absolute(value)
    if name == "controls":
        raise InputError("A study starts from genotype files. For a Cohort, first use io.write_bed.")
    # A copy is named for its contents, so that a refused command leaves the earlier copy in place.
    if isinstance(value, Result) and name in ("grm", "onto"):
        copy = folder / STATE / f"{_COPY}{digest(describe(value))}.npz"
        if not copy.exists():
            value.save(copy)
        return absolute(copy)
    table = _as_table(name, value)
    ending = "csv" if name in ("pheno", "sources", "hla") else "zip"
    copy = folder / STATE / f"{_COPY}{digest(describe(table))}.{ending}"
    if copy.exists():
        return absolute(copy)
    if copy.suffix == ".csv":
        with atomic(copy) as scratch:
            table.to_csv(
                scratch, index=not pd.api.types.is_integer_dtype(table.index) or any(table.index.names)
            )
    else:
        mixed = dict.fromkeys(table.columns[table.dtypes == np.dtype(object)], "str")
        write_fields({"table": table.astype(mixed)}, copy)
    return absolute(copy)


def _as_table(name: str, value: Any) -> pd.DataFrame:
    if isinstance(value, Result):
        return value.table
    if isinstance(value, pd.DataFrame):
        return value
    if name in ("extract", "exclude"):
        return pd.DataFrame({"variant_id": _plain(value)})
    if name in ("keep", "remove"):
        return people_frame(_plain(value))
    if name == "prior_weights":
        return pd.Series(value).rename_axis("variant_id").reset_index(name="weight")
    raise InputError(f"{name} must be a file or a data frame, not a {type(value).__name__}.")


def is_copy(value: Any) -> bool:
    """Whether a stored value is the private copy of something given from Python."""
    return isinstance(value, str) and Path(value).parent.name == STATE and Path(value).name.startswith(_COPY)


def usable(value: Any) -> Any:
    """A stored value as a verb takes it."""
    return read_fields(Path(value))["table"] if is_copy(value) and value.endswith(".zip") else value


def remove_unused_copies(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Delete the private copies that the manifest no longer mentions."""
    mentioned = str([manifest["stages"], manifest.get("remembered")])
    for copy in (folder / STATE).glob(f"{_COPY}*"):
        if copy.name not in mentioned:
            copy.unlink()
