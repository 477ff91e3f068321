"""Text files, plain or compressed, as lines and as columns of fields; and look-ups in such columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmclr.arrays import Bools, Ints
from bayesmclr.errors import InputError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open UTF-8 text, decompressed as its suffix says. Failing to read it is an `InputError`."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        with TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read ({error}). Check that it is whole.") from None


def split_lines(text: str) -> pa.Array:
    """The lines of `text`, empty ones included."""
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").values


def split_words(lines: pa.Array) -> pa.Array:
    """Each line's fields, separated by any run of spaces and tabs."""
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))


def lengths(rows: pa.Array) -> Ints:
    """How many fields each row has."""
    return np.diff(rows.offsets.to_numpy())


def field(rows: pa.Array, number: int) -> pa.Array:
    """Field `number` of every row, or empty text where a row is too short."""
    places = pa.array(rows.offsets.to_numpy()[:-1] + number, mask=lengths(rows) <= number)
    return rows.values.take(places).fill_null("")


def as_series(text: pa.Array | pa.ChunkedArray, index: Ints | None = None) -> pd.Series:
    """Arrow text as a pandas column, without a copy."""
    return pd.Series(pd.array(text, dtype="str"), index=index)


def first_positions(keys: pd.Series, among: pd.Series) -> Ints:
    """The position of the first of `among` that equals each key, or -1. Missing keys equal nothing."""
    found = pc.index_in(
        pa.array(keys, pa.large_string()), pa.array(among, pa.large_string()), skip_nulls=True
    )
    return found.fill_null(-1).to_numpy().astype(np.int64)


def occurs_in(keys: pd.Series, among: pd.Series) -> Bools:
    """`Series.isin` for long columns of text, where pandas takes 10 seconds a million."""
    return first_positions(keys, among) >= 0
