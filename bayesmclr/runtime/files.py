"""Writing files whole or not at all, and the package's own tab-separated tables."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmclr.runtime.parallel import map_blocks

type PathLike = str | os.PathLike[str]

SCRATCH = ".partial-"
"""How the name of an unfinished file or folder begins."""
# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe.
_FORMULA = r"'*(?:[=@].|[+-].*[^0-9.])"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds, and is removed if not."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{SCRATCH}{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_tsv(table: pd.DataFrame, path: PathLike, *, threads: int | None = None) -> None:
    """Write `table` atomically: tabs, one header line, ``NA`` for missing or empty."""
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    pieces = [arrow.slice(start, 50_000) for start in range(0, len(table), 50_000)]
    with atomic(path) as scratch, scratch.open("wb") as stream:
        header = _as_text(pa.chunked_array([arrow.column_names], pa.string()))
        stream.write("\t".join(header.to_pylist()).encode() + b"\n")
        for lines in (
            map_blocks(_as_lines, pieces, threads=threads) if len(pieces) > 1 else map(_as_lines, pieces)
        ):
            stream.writelines([lines, b"\n"])


def _as_lines(table: pa.Table) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*map(_as_text, table.columns), "\t").combine_chunks()
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = column.cast(pa.string())
    if not (
        pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or column.type == pa.bool_()
    ):
        text = pc.if_else(pc.equal(text, ""), "NA", text)
        if pc.any(pc.match_substring_regex(text, f"^{_FORMULA}|[\t\r\n]")).as_py():
            text = pc.replace_substring_regex(text, "[\t\r\n]", " ")
            text = pc.replace_substring_regex(text, f"^({_FORMULA}.*)", r"'\1")
    return text.fill_null("NA")


def unguard(text: pd.Series) -> pd.Series:
    """Undo the apostrophe that `write_tsv` puts before text that looks like a formula."""
    return text.mask(text.str.match(f"'{_FORMULA}"), text.str[1:])
