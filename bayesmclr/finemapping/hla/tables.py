"""Tables of typed alleles: .hped and SNP2HLA's .ped, HIBAG's tables, and any with two columns a gene."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.finemapping.hla.names import CLASSICAL, GENE, are_packed, standard_name
from bayesmclr.io.tables.grid import FID_NAMES, IID_NAMES, Grid, TableSource, plain, read_grid
from bayesmclr.io.tables.values import parse_numbers, without_missing
from bayesmclr.results import counted

PEDIGREE = ("FID", "IID", "father", "mother", "sex", "phenotype")
HPED_GENES = CLASSICAL[:8]
CONFIDENT = 0.5
"""HIBAG's authors call a predicted type from this probability on."""
_HEADING = re.compile(rf"(?:HLA[-_. ]?)?({GENE}?)[-_. *]+(?:A|ALLELE[-_. ]?)?([12])")
_UNTYPED = r"0+|-9|0+:0+"


@dataclass(frozen=True, eq=False)
class Types:
    """One table.

    Attributes
    ----------
    people
        Its columns that are no alleles. The index is the line.
    alleles
        For each gene, two columns of `standard_name`s, with NaN where untyped.
    ids
        The columns of `people` that tell them apart; none if the table has no such.
    """

    name: str
    people: pd.DataFrame
    alleles: dict[str, pd.DataFrame]
    ids: list[str]
    notes: list[str]


def read_types(sources: TableSource | Sequence[TableSource]) -> list[Types]:
    """Read one table or several, which hold different genes."""
    several = sources if isinstance(sources, list | tuple) else [sources]
    tables = [_read(source) for source in several]
    genes = pd.Index([gene for table in tables for gene in table.alleles])
    if genes.has_duplicates:
        raise InputError(f"HLA-{genes[genes.duplicated()][0]} is typed in two tables. Join them into one.")
    return tables


def _with_header(grid: Grid) -> Grid:
    """A header need not name an ID. A table with no header is a .hped."""
    if grid.misfits:
        line, cells = next(iter(grid.misfits.items()))
        raise InputError(
            f"{grid.name}, line {line}: {len(cells)} values, where the table has {grid.cells.shape[1]} "
            "columns. Write 0 or NA for a missing allele."
        )
    if grid.header is not None:
        return grid
    first, cells = grid.cells.iloc[0].tolist(), grid.cells
    if sum(bool(_HEADING.fullmatch(cell.upper())) for cell in first[-2:] + first[6:]) >= 2:
        return replace(grid, cells=cells.iloc[1:], header=first)
    width = len(PEDIGREE) + 2 * len(HPED_GENES)
    if cells.shape[1] < width or not cells.iloc[:, width:].isin(["0", ""]).all(axis=None):
        raise InputError(
            f"{grid.name} has {cells.shape[1]} columns and no header, but a .hped has {width}: a "
            f"pedigree's six, then two each for {', '.join(HPED_GENES)}. Otherwise add a header such as "
            "IID DRB1.1 DRB1.2."
        )
    header = [*PEDIGREE, *(f"{gene}.{copy}" for gene in HPED_GENES for copy in (1, 2))]
    return replace(grid, cells=cells.iloc[:, :width], header=header)


def _read(source: TableSource) -> Types:
    grid = _with_header(read_grid(source))
    header, cells, notes = grid.header or [], grid.cells, []
    places = _gene_columns(grid)
    others = [n for n in range(len(header)) if header[n] and not any(n in pair for pair in places.values())]
    people = cells[others].set_axis([header[n] for n in others], axis=1)
    names = {plain(column): column for column in people}
    alleles = {gene: _standardised(cells[pair], gene, grid.name) for gene, pair in places.items()}
    if "prob" in names and len(alleles) == 1:
        chance = parse_numbers(people.pop(names["prob"]), grid.name)
        assert chance is not None
        alleles = {gene: pair.mask(chance < CONFIDENT, axis=0) for gene, pair in alleles.items()}
        if doubtful := int((chance < CONFIDENT).sum()):
            notes.append(
                f"{grid.name}: {counted(doubtful, 'type')} of probability below {CONFIDENT} went unused."
            )
    if not (alleles := {gene: pair for gene, pair in alleles.items() if pair.notna().all(axis=1).any()}):
        raise InputError(
            f"{grid.name} gives nobody two alleles of any gene. Check that it is the right file."
        )
    iid = next((names[name] for name in IID_NAMES if name in names), None)
    fid = next((names[name] for name in FID_NAMES if name in names and names[name] != iid), None)
    ids = [column for column in (fid, iid) if column and iid]
    # A column such as "id" that holds only a few labels names groups, not people.
    if ids and 2 * len(people[ids].drop_duplicates()) < len(people):
        ids = []
    return Types(grid.name, people, alleles, ids, notes)


def _gene_columns(grid: Grid) -> dict[str, list[int]]:
    """The two columns of each gene. For ``allele1 allele2``, the alleles or the file's name give it."""
    header = [name.upper() for name in grid.header or []]
    names = [plain(name) for name in header]
    if "allele1" in names and "allele2" in names:
        pair = [names.index("allele1"), names.index("allele2")]
        prefixes = grid.cells[pair[0]].str.extract(rf"^(?:HLA-)?({GENE})\*")[0].dropna()
        words = re.split(r"[\W_]+", Path(grid.name).stem.upper())
        genes = {*prefixes} or {word.removeprefix("HLA") for word in words} & {*CLASSICAL}
        if len(genes) != 1:
            raise InputError(
                f"{grid.name} does not say which one gene allele1 and allele2 are of. Put it in the "
                "file's name, as in DRB1.txt, or name the columns DRB1.1 and DRB1.2."
            )
        return {genes.pop(): pair}
    places: dict[str, list[int]] = {}
    for number, name in enumerate(header):
        bare = re.sub(r"^HLA[-_. ]?", "", name)
        match = _HEADING.fullmatch(name) or re.fullmatch(rf"({'|'.join(CLASSICAL)})[12]?", bare)
        if match and plain(name) not in (*IID_NAMES, *FID_NAMES):
            places.setdefault(match[1], []).append(number)
    places = {gene: pair for gene, pair in places.items() if re.match(r"[A-CE-G]$|D[MOPQR]|TAP|MIC", gene)}
    if not places or (odd := [gene for gene, pair in places.items() if len(pair) != 2]):
        found = f"{len(places[odd[0]])} for {odd[0]}" if places else f"none among {(grid.header or [])[:20]}"
        raise InputError(
            f"{grid.name} needs two columns for each gene, such as DRB1.1 and DRB1.2, but has {found}."
        )
    return places


def _standardised(pair: pd.DataFrame, gene: str, name: str) -> pd.DataFrame:
    cells = without_missing(pair.stack()).dropna()
    cells = cells[~cells.str.fullmatch(_UNTYPED)]
    parts = {text: re.sub("^HLA[-_]", "", text).rpartition("*") for text in cells.unique()}
    packed = any(star for _, star, _ in parts.values()) or are_packed(bare for *_, bare in parts.values())
    standard = {}
    for text, (prefix, _, bare) in parts.items():
        lettered = gene not in CLASSICAL and re.fullmatch("[A-Z]", bare)
        standard[text] = bare if lettered else standard_name(bare, gene, packed=packed)
        if "/" in text or "|" in text:
            cause = "lists several alleles. Give one, or only the first field that they share"
        elif prefix and not prefix.upper().startswith(gene):
            cause = f"is of {prefix}, but stands in a column of {gene}. Check the order of the columns"
        elif standard[text] is None:
            cause = f"is no allele name. Write it as {gene}*04:01, 04:01, 0401 or 04, and 0 or NA if untyped"
        else:
            continue
        raise InputError(f"{name}, line {cells.index[np.argmax(cells == text)][0]}: {text!r} {cause}.")
    return pair.apply(lambda column: column.map(standard).astype(str)).set_axis([1, 2], axis=1)
