"""A result's fields in one file: tables as Arrow and the rest as JSON, so opening it runs no code."""

import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesmclr.runtime.files import atomic


def write_fields(fields: Mapping[str, Any], path: Path) -> None:
    """Store by name data frames, values that JSON can hold, and dataclasses of those."""
    groups = {name: vars(value) for name, value in fields.items() if is_dataclass(value)}
    fields = {name: value for name, value in fields.items() if name not in groups}
    fields |= {f"{group}.{name}": value for group, inner in groups.items() for name, value in inner.items()}
    tables = {name: value for name, value in fields.items() if isinstance(value, pd.DataFrame)}
    others = {name: value for name, value in fields.items() if name not in tables}
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("fields.json", json.dumps(others, default=np.generic.item))
        for name, table in tables.items():
            arrow = pa.Table.from_pandas(table)
            with (
                archive.open(f"{name}.arrow", "w", force_zip64=True) as file,
                pa.ipc.new_stream(file, arrow.schema) as stream,
            ):
                stream.write_table(arrow)


def read_fields(path: Path, **groups: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    """Restore what `write_fields` stored. Results are frozen, so lists come back as tuples.

    `groups` gives, by name, what makes each dataclass from its fields.
    """
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("fields.json"))
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
        for name in archive.namelist():
            if name.endswith(".arrow"):
                fields[name.removesuffix(".arrow")] = pa.ipc.open_stream(archive.read(name)).read_pandas()
    for group, restore in groups.items():
        if names := [name for name in fields if name.startswith(f"{group}.")]:
            fields[group] = restore({name.partition(".")[2]: fields.pop(name) for name in names})
    return fields
