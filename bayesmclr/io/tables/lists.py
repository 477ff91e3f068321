"""Lists of people and of variants, as PLINK's --keep, --remove, --extract and --exclude take them."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmclr.arrays import Bools
from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import WORKBOOKS, TableSource, plain, read_grid
from bayesmclr.io.tables.people import best_join, without_type_row
from bayesmclr.io.text import as_series, occurs_in, open_text, split_lines, split_words
from bayesmclr.runtime.files import unguard

type IdList = TableSource | Collection[str] | Collection[tuple[str, str]]

_VARIANT_HEADINGS = ("variantid", "id", "snp", "rsid", "snpid", "variant", "marker", "markername")


def people_frame(people: Collection[str] | Collection[tuple[str, str]]) -> pd.DataFrame:
    """IIDs, or pairs of FID and IID, as a table."""
    rows = [row if isinstance(row, tuple | list) else [row] for row in people]
    return pd.DataFrame(rows, columns=["FID", "IID"] if rows and len(rows[0]) == 2 else ["IID"])


def listed_people(source: IdList, samples: pd.DataFrame) -> tuple[Bools, int]:
    """Which of `samples` a list names, and how many of its people are not among them.

    A row is ``FID IID`` or an IID alone. A header and further columns are allowed.
    """
    if not isinstance(source, str | PathLike | pd.DataFrame):
        source = people_frame(source)
    if _is_empty(source):
        return np.zeros(len(samples), bool), 0
    grid = without_type_row(read_grid(source))
    cells = grid.cells
    # PLINK reads the IDs at the start of a line, however many fields follow them.
    ragged = {line: row for line, row in grid.misfits.items() if not row[0].startswith("#")}
    if ragged:
        others = pd.DataFrame.from_dict(ragged, orient="index", dtype=str).reindex(columns=cells.columns)
        cells = pd.concat([cells, others.astype(str).fillna("")])
    cells = cells[~cells[0].str.startswith("#")]
    if cells.empty:
        return np.zeros(len(samples), bool), 0
    _, ids, found = best_join(replace(grid, cells=cells.apply(unguard)), samples)
    matched = samples[found >= 0].assign(row=found[found >= 0])
    if len(shared := matched[matched.duplicated(["source", "row"])]):
        raise InputError(
            f"{grid.name} does not say which IID {shared['IID'].iloc[0]!r} it means: several families have "
            "one. Write each person as FID and IID."
        )
    return found >= 0, len(ids.drop_duplicates()) - matched["row"].nunique()


def listed_variants(source: IdList, variant_ids: pd.Series) -> tuple[Bools, int]:
    """Which of `variant_ids` a list names, and how many of its lines name none.

    As in PLINK, every word of a file can be an ID, so a header and further columns do no harm.
    """
    lines = _lines(source)
    named, useful = np.zeros(len(variant_ids), bool), np.zeros(len(lines), bool)
    # An ID can itself hold a comma or a semicolon, so lines are read both with and without those separators.
    for reading in (lines, pc.replace_substring_regex(lines, "[,;|\"'\u00a0]", " ")):
        rows = split_words(reading)
        words = as_series(rows.flatten())
        named |= occurs_in(variant_ids, words)
        useful[pc.list_parent_indices(rows).to_numpy()[occurs_in(words, variant_ids)]] = True
    filled = pc.match_substring_regex(lines, r"^\s*[^#\s,;]").to_numpy(zero_copy_only=False)
    if len(lines) and {*map(plain, lines[0].as_py().replace(",", " ").split())} & {*_VARIANT_HEADINGS}:
        useful[0] = True
    return named, int((filled & ~useful).sum())


def _lines(source: IdList) -> pa.Array:
    if isinstance(source, pd.DataFrame):
        columns = {plain(str(name)): name for name in source}
        heading = next((columns[name] for name in _VARIANT_HEADINGS if name in columns), None)
        source = source.iloc[:, 0] if heading is None else source[heading]
    if not isinstance(source, str | PathLike):
        return pa.array([str(name) for name in source], pa.large_string())
    path = Path(source).expanduser()
    if path.suffix.lower() in WORKBOOKS:
        return pa.array([" ".join(row) for row in read_grid(path).cells.to_numpy()], pa.large_string())
    with open_text(path) as stream:
        return split_lines(stream.read())


def _is_empty(source: TableSource) -> bool:
    """Whether it holds only comments or a header, as a list of people who failed a check often does."""
    if isinstance(source, pd.DataFrame):
        return not len(source)
    path = Path(source).expanduser()
    if path.suffix.lower() in WORKBOOKS:
        return False
    with open_text(path) as stream:
        return all(line.startswith("#") or plain(line) in ("", "iid", "fidiid") for line in stream)
