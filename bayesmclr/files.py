"""Writing files whole or not at all, and the package's own tab-separated tables."""

import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

type PathLike = str | os.PathLike[str]

# A spreadsheet would run such a cell as a formula, so it is written behind an apostrophe.
_FORMULA = r"'*(?:[=@].|[+-].*[^0-9.])"
_GUARDED_FORMULA = re.compile(f"'{_FORMULA}")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds, and is removed if not."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_tsv(table: pd.DataFrame, path: PathLike) -> None:
    """Write `table` atomically: tabs, one header line, ``NA`` for missing, ``true`` and ``false``."""
    columns = pa.Table.from_pandas(table, preserve_index=False).columns
    with atomic(path) as scratch, scratch.open("wb") as stream:
        stream.write("\t".join(map(str, table.columns)).encode() + b"\n")
        for start in range(0, len(table), 200_000):
            cells = [_as_text(column.slice(start, 200_000)) for column in columns]
            lines = pc.binary_join_element_wise(*cells, "\t").combine_chunks()
            stream.write(
                pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
            )
            stream.write(b"\n")


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = column.cast(pa.string())
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        needs_guard = pc.match_substring_regex(text, f"^{_FORMULA}|[\t\r\n]")
        if pc.any(needs_guard).as_py():
            text = pc.replace_substring_regex(text, "[\t\r\n]", " ")
            text = pc.replace_substring_regex(text, f"^({_FORMULA}.*)", r"'\1")
    return text.fill_null("NA")


def unguard(text: pd.Series) -> pd.Series:
    """Undo the apostrophe that `write_tsv` puts before text that looks like a formula."""
    return text.mask(text.str.match(_GUARDED_FORMULA.pattern), text.str[1:])


def read_tsv(path: PathLike, *, text: Sequence[str] = ()) -> pd.DataFrame:
    """Read back a table that `write_tsv` wrote. The `text` columns stay text, ``NA`` included."""
    table = pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(text, pa.string()), null_values=["NA"]
        ),
    )
    kinds = [
        field.with_type(pa.float64()) if pa.types.is_null(field.type) else field for field in table.schema
    ]
    frame = table.cast(pa.schema(kinds)).to_pandas()
    return frame.assign(**{name: unguard(frame[name]) for name in text if name in frame})
