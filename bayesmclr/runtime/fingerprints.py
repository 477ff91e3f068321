"""Short descriptions of inputs, which change when the inputs do."""

import filecmp
import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_HASHED_UP_TO = 2**26
ORIGINALS: dict[str, str] = {}
"""For large files known to be copies: the original's fingerprint, by the copy's own."""


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_fingerprint(path: Path) -> str:
    """A hash of a file's contents or, if it is large, of its size, modification time and a sample."""
    fingerprint = _fingerprint(path, path.stat().st_mtime_ns)
    return ORIGINALS.get(fingerprint, fingerprint)


def _fingerprint(path: Path, modified: int | None) -> str:
    size = path.stat().st_size
    with path.open("rb") as stream:
        if size <= _HASHED_UP_TO:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:24]
        sample = hashlib.sha256()
        for start in range(0, size, size // 256):
            stream.seek(start)
            sample.update(stream.read(4096))
    return digest([size, modified, sample.hexdigest()])


def is_copy_of(path: Path, original: Path, fingerprint: str, modified: int | None) -> bool:
    """Whether `path` is a copy of the file `original`, as it was with that fingerprint and time.

    Copying gives a large file a new time, and so a new fingerprint. From here on it gets the original's.
    """
    if not path.is_file():
        return False
    if (own := file_fingerprint(path)) == fingerprint:
        return True
    if _fingerprint(path, modified) != fingerprint:
        return False
    if original.is_file() and not filecmp.cmp(original, path, shallow=False):
        return False
    ORIGINALS[own] = fingerprint
    return True


def contents(value: Any) -> str:
    """A hash of the files that an option's value names, wherever they are."""
    return digest([*map(file_fingerprint, named_files(value))])


def named_files(value: Any) -> Iterator[Path]:
    """The files that an option's value can stand for: itself, a GCTA prefix's, a map's or alignments."""
    if isinstance(value, list | tuple):
        yield from (file for item in value for file in named_files(item))
    elif isinstance(value, str | os.PathLike):
        path = Path(value).expanduser().resolve()
        prefix = str(path).removesuffix(".grm.bin").removesuffix(".grm")
        related = [path / "eigenmap.npz", Path(f"{prefix}.grm.bin"), Path(f"{prefix}.grm.id")]
        related += sorted(path.glob("*_prot.txt"))
        yield from (file for file in [path, *related] if file.is_file())


def describe(value: Any) -> Any:
    """An option's value as JSON. A table, an array or a result given from Python becomes a hash."""
    if isinstance(value, pd.DataFrame | pd.Series):
        rows = describe(pd.util.hash_pandas_object(value).to_numpy())
        return f"table {digest([list(pd.DataFrame(value).columns), rows])}"
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"array {hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()[:24]}"
    if is_dataclass(value):
        return f"result {digest([describe(getattr(value, field.name)) for field in fields(value)])}"
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [describe(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)
