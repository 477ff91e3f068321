"""The text files beside PLINK's genotypes: .fam and .psam for people; .bim, .map and .pvar for variants."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmclr.errors import InputError
from bayesmclr.io.formats.conversion import check_people
from bayesmclr.io.limits import check_limit
from bayesmclr.io.tables.grid import read_grid
from bayesmclr.io.tables.people import without_type_row
from bayesmclr.io.text import as_series, field, lengths, open_text, split_lines, split_words
from bayesmclr.io.variants import parse_positions

FAM_COLUMNS = ["FID", "IID", "father", "mother", "sex", "phenotype"]
_PVAR_NAMES = {
    "ID": "variant_id",
    "CHROM": "chromosome",
    "POS": "base_pair_location",
    "ALT": "effect_allele",
    "REF": "other_allele",
    "FILTER": "filter",
}
_LAYOUTS = {
    "bim": {6: ["CHROM", "ID", "CM", "POS", "ALT", "REF"], 5: ["CHROM", "ID", "POS", "ALT", "REF"]},
    "map": {4: ["CHROM", "ID", "CM", "POS"], 3: ["CHROM", "ID", "POS"]},
}


def read_people(path: Path) -> pd.DataFrame:
    """A .fam, .psam or .sample as text with named columns. Every line counts, since order is identity."""
    grid = without_type_row(read_grid(path))
    width = grid.cells.shape[1]
    for line, fields in grid.misfits.items():
        if not fields[0].startswith("#"):
            raise InputError(
                f"{path.name}, line {line}: {len(fields)} values, where other lines have {width}. "
                "Give every person every column, with no spaces inside an ID."
            )
    check_people(path.name, len(grid.cells))
    if grid.header:
        return grid.cells.set_axis(grid.header, axis=1)
    if path.suffix == ".sample":
        raise InputError(f"{path.name} has no header. Start it with a line such as 'ID_1 ID_2 missing'.")
    if width < len(FAM_COLUMNS):
        raise InputError(f"{path.name} has {width} columns. It needs six: {', '.join(FAM_COLUMNS)}.")
    return grid.cells.set_axis(FAM_COLUMNS + [f"column {n + 1}" for n in range(6, width)], axis=1)


def read_variants(path: Path, layout: str) -> pd.DataFrame:
    """A file of variants with a ``#CHROM`` header, or else in the `layout` of a ``bim`` or a ``map``."""
    names: list[str] = []
    blocks, count = [], 0
    for first_line, lines in _line_blocks(path):
        comment = pc.starts_with(lines, "#").to_numpy(zero_copy_only=False)
        for line in lines.filter(comment).to_pylist():
            names = line[1:].split() if line.startswith("#CHROM") else names
        rows = split_words(lines)
        kept = ~comment & (lengths(rows) > 1) if comment.any() else lengths(rows) > 1
        kept |= ~comment & (lengths(rows) == 1) & (pc.binary_length(field(rows, 0)).to_numpy() > 0)
        if not kept.any():
            continue
        widths = lengths(rows)[kept]
        names = names or _LAYOUTS[layout].get(widths[0], _LAYOUTS[layout][max(_LAYOUTS[layout])])
        wanted = {name: names.index(name) for name in _PVAR_NAMES if name in names}
        # A .pvar's INFO may hold spaces, and only the columns before it are needed.
        misfit = widths <= max(wanted.values()) if "INFO" in names else widths != len(names)
        if len(wrong := np.flatnonzero(misfit)):
            raise InputError(
                f"{path.name}, line {first_line + np.flatnonzero(kept)[wrong[0]]:,}: {widths[wrong[0]]} "
                f"values, where {len(names)} are needed ({' '.join(names)}). Separate them by tabs or spaces."
            )
        starts = rows.offsets.to_numpy()[:-1][kept]
        blocks.append(pa.table({name: rows.values.take(starts + place) for name, place in wanted.items()}))
        check_limit(path.name, count := count + len(starts), "variants")
    if not blocks:
        raise InputError(f"{path.name} lists no variants. Check that it is whole.")
    table = pa.concat_tables(blocks)
    if absent := {*_LAYOUTS[layout][min(_LAYOUTS[layout])]} - {*table.column_names}:
        raise InputError(f"{path.name} has no {min(absent)} column. Add it to the #CHROM line.")
    columns = {_PVAR_NAMES[name]: as_series(table[name]) for name in table.column_names}
    return pd.DataFrame(columns | {"base_pair_location": parse_positions(table["POS"], path)})


def _line_blocks(path: Path) -> Iterator[tuple[int, pa.Array]]:
    """Blocks of whole lines, each with the number of its first."""
    first_line = 1
    with open_text(path) as stream:
        while text := stream.read(2**22) + stream.readline():
            lines = split_lines(text.replace('"', ""))  # R quotes text by default
            yield first_line, lines
            first_line += len(lines) - 1
