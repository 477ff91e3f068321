"""Tables as people save and type them, read as a grid of text."""

import csv
import dataclasses
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmclr.errors import InputError
from bayesmclr.io.limits import check_limit
from bayesmclr.io.text import as_series, field, lengths, open_text, split_lines, split_words
from bayesmclr.runtime.files import PathLike

type TableSource = PathLike | pd.DataFrame

FID_NAMES = ("fid", "famid", "familyid", "family", "fam", "pedigree", "pedigreeid", "pedid", "ped", "id1")
IID_NAMES = (
    *("iid", "id2", "individualid", "indid", "sampleid", "samplename", "sample", "individual", "ind"),
    *("subjectid", "subject", "participantid", "participant", "personid", "person", "eid", "id", "id1"),
)
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SEPARATORS = ("\t", ";", ",", "|", " ")
PLINK_TABLES = (".fam", ".psam", ".sample", ".eigenvec")
LINES_EXAMINED = 60
_PUNCTUATION = re.compile(r"[\W_]+")


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """The cells of a table.

    Attributes
    ----------
    cells
        Trimmed text. The index is the line in the file, and the columns are numbered.
    header
        The column names, if a line that names an ID column was found.
    misfits
        The fields of each line that does not fit the columns, by line. Notes and totals are among them.
    types
        What the source declares of its columns, by name, in the letters of an Oxford .sample file:
        ``D`` for levels, ``C`` for a number, and ``B`` or ``P`` for a phenotype.
    """

    name: str
    cells: pd.DataFrame
    header: list[str] | None
    misfits: dict[int, list[str]]
    types: dict[str, str] = dataclasses.field(default_factory=dict)


def plain(name: str) -> str:
    """A column name without case and punctuation: ``#Sample_ID`` is ``sampleid``."""
    return _PUNCTUATION.sub("", name.lower())


def read_grid(source: TableSource) -> Grid:
    """Read delimited text, a workbook or a data frame, passing over titles and empty rows."""
    if isinstance(source, pd.DataFrame):
        return _frame_grid(source)
    path = Path(source).expanduser()
    if path.is_file():
        check_limit(path.name, path.stat().st_size, "bytes of table")
        if path.suffix.lower() in WORKBOOKS:
            return _grid(path.name, _workbook_rows(path), gaps_show=True)
    text = _whole_text(path)
    lines = split_lines(text.replace("\u00a0", " "))
    separators = ("\t", " ") if path.suffix in PLINK_TABLES else SEPARATORS
    filled = lines.filter(pc.not_equal(pc.ascii_trim(lines, "".join(SEPARATORS)), ""))
    try:
        separator = _separator(filled[:LINES_EXAMINED].to_pylist(), separators)
        if '"' in text:
            rows = pa.array(_quoted_rows(lines.to_pylist(), separator), pa.list_(pa.string()))
        else:
            rows = split_words(lines) if separator == " " else pc.split_pattern(lines, separator)
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table ({error}). Check that it is the right file.") from None
    return _grid(path.name, rows, gaps_show=separator != " ")


def _whole_text(path: Path) -> str:
    """Read in pieces, since a compressed file shows its size only as it is read."""
    pieces, size = [], 0
    with open_text(path) as stream:
        while piece := stream.read(2**22):
            pieces.append(piece)
            check_limit(path.name, size := size + len(piece), "bytes of table")
    return "".join(pieces)


def _reader(lines: list[str], separator: str) -> Any:
    tidy = (" ".join(line.split()) if separator == " " else line for line in lines)
    return csv.reader(tidy, delimiter=separator, skipinitialspace=True)


def _quoted_rows(lines: list[str], separator: str) -> list[list[str]]:
    """A row for each line. A quoted cell may run over several, which leaves the later ones empty."""
    rows: list[list[str]] = []
    reader = _reader([*lines, ""], separator)
    for row in reader:
        if reader.line_num > len(lines) > len(rows):
            raise csv.Error(f"the quote on line {len(rows) + 1:,} is never closed")
        rows += [row] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def _names_ids(row: list[str]) -> bool:
    """Whether a row is a header with an ID column, and not the row of somebody called ``sample``."""
    names = [plain(cell) for cell in row]
    numbers = sum(name.isdecimal() for name in names)
    return "iid" in names or (not {*names}.isdisjoint(IID_NAMES) and 3 * numbers < len(names))


def _usual_width(rows: list[list[str]]) -> int:
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def _header_row(rows: list[list[str]]) -> int | None:
    """The row that names an ID column. Of several (a title may mention samples), the one that fits best."""
    width = _usual_width(rows)
    found = [number for number, row in enumerate(rows) if _names_ids(row)]
    filled = {number: sum(bool(cell.strip()) for cell in rows[number]) for number in found}
    fitting = [n for n in found if filled[n] >= min(width, 2) and len(rows[n]) >= width - 1]
    below = {n: max((len(row) for row in rows[n + 1 : n + 4]), default=0) for n in fitting}
    return min(fitting, key=lambda n: (abs(len(rows[n]) - below[n]), -filled[n]), default=None)


def _separator(lines: list[str], separators: tuple[str, ...]) -> str:
    """The separator that gives a header and the most even rows. Ties go by the order of `separators`."""

    def merit(separator: str) -> tuple[bool, bool, float]:
        rows: list[list[str]] = [next(_reader([line], separator), []) for line in lines]
        header = _header_row(rows)
        body = rows[header or 0 :]
        width = _usual_width(body)
        even = sum(len(row) == width for row in body) / max(len(body), 1)
        return width > 1, header is not None, even

    present = [separator for separator in separators if any(separator in line for line in lines)]
    best = max(present, key=merit, default="\t")
    # PLINK's own files may mix the two, as in "FID IID<tab>value".
    if best == "\t" and merit(" ") == merit("\t"):
        header = _header_row(rows := [line.split("\t") for line in lines])
        if header is None or plain(rows[header][0]) == "fidiid":
            return " "
    return best


def _grid(name: str, rows: pa.Array, *, gaps_show: bool) -> Grid:
    """`gaps_show` says that an empty cell keeps its place, so that a short row only lacks its last cells."""
    rows = type(rows).from_arrays(rows.offsets, pc.utf8_trim_whitespace(rows.values))
    filled_so_far = np.append(0, np.cumsum(pc.binary_length(rows.values).to_numpy() > 0))
    filled = np.diff(filled_so_far[rows.offsets.to_numpy()])
    lines = np.flatnonzero(filled)
    check_limit(name, int(lengths(rows).max(initial=0)), "columns")
    top = rows.take(lines[:LINES_EXAMINED]).to_pylist()
    header, width = None, _usual_width(top)
    if (header_row := _header_row(top)) is not None:
        header, body, lines = top[header_row], top[header_row + 1 :], lines[header_row + 1 :]
        header = header[1:] if header[0] == "#" and not gaps_show else header
        # R writes row names without a heading.
        if _usual_width(body) == len(header) + 1 and any(row[-1] for row in body if len(row) > len(header)):
            header = ["", *header]
        width = len(header)
    else:
        lines = lines[np.logical_or.accumulate(filled[lines] >= min(width, 2))]
    if not len(lines):
        raise InputError(f"{name} has no rows of data. Check that it is the right file.")
    rows = rows.take(lines)
    columns = [field(rows, number) for number in range(width)]
    held = sum(pc.binary_length(column).to_numpy() > 0 for column in columns)
    misfit = (held < filled[lines]) | (False if gaps_show else lengths(rows) < width)
    cells = pd.DataFrame({number: as_series(column, lines + 1) for number, column in enumerate(columns)})
    misfits = dict(zip((lines[misfit] + 1).tolist(), rows.filter(misfit).to_pylist(), strict=True))
    return Grid(name, cells[~misfit], header, misfits)


def _cell_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _workbook_rows(path: Path) -> pa.Array:
    """The first sheet that names an ID column, or else the first that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook

    chosen: list[list[str]] = []
    try:
        with CalamineWorkbook.from_path(path) as book:
            for title in book.sheet_names:
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                rows = [
                    [_cell_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)
                ]
                if _header_row(rows[:LINES_EXAMINED]) is not None:
                    chosen = rows
                    break
                chosen = chosen or rows
    except (CalamineError, OSError) as error:
        raise InputError(f"{path.name} cannot be read as a workbook ({error}). Save it again.") from None
    return pa.array(chosen, pa.list_(pa.string()))


def _frame_grid(frame: pd.DataFrame) -> Grid:
    if not _names_ids([str(name) for name in frame]) and not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(names=[name or "IID" for name in frame.index.names])
    columns = [column.convert_dtypes().astype(str).fillna("").str.strip() for _, column in frame.items()]
    if frame.empty:
        raise InputError("The table has no rows of data. Check how it was made.")
    cells = pd.concat(columns, axis=1, ignore_index=True).set_axis(np.arange(len(frame)) + 1)
    types = {str(name): "D" for name, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype)}
    return Grid("The table", cells, [str(name) for name in frame], {}, types)
