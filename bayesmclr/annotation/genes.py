"""Genes from a GTF, GFF or BED file, and those nearest to a variant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from bayesmclr.chromosomes import chromosome_name
from bayesmclr.errors import InputError
from bayesmclr.io.text import open_text
from bayesmclr.runtime.files import PathLike

type _Row = tuple[str, int, int, str, str, str]

_COLUMNS = ["chromosome", "start", "end", "strand", "name", "key"]
_NAME_KEYS = ("gene_name", "Name", "gene", "gene_id", "ID")
_ATTRIBUTE = re.compile(r'(\w+)(?:=([^;]*)|\s+"([^"]*)")')
_SAME_AS = {"XY": "X", "23": "X", "24": "Y"}


@dataclass(frozen=True, eq=False)
class Genes:
    """By chromosome: each gene's ``start`` and ``end`` (from 1, inclusive), ``strand`` and ``name``."""

    tables: dict[str, pd.DataFrame]

    @classmethod
    def read(cls, source: PathLike, chromosomes: Iterable[str]) -> "Genes":
        """Read a plain or compressed file, which must have genes on at least one of `chromosomes`."""
        path = Path(source)
        kind = next((suffix for suffix in path.suffixes[::-1] if suffix.lower()[:4] in _READERS), None)
        if kind is None:
            raise InputError(f"{path.name}: genes must be in a .gtf, .gff, .gff3 or .bed file, or its .gz.")
        with open_text(path) as stream:
            try:
                rows = _READERS[kind.lower()[:4]](stream)
            except (IndexError, ValueError):
                raise InputError(
                    f"{path.name} is not a {kind[1:].upper()} file of genes: a line lacks its chromosome, "
                    "start or end. Check that it is text, with tabs between the columns."
                ) from None
        table = pd.DataFrame(rows, columns=_COLUMNS)
        spans = {"start": "min", "end": "max", "strand": "first", "name": "first"}
        table = table.groupby(["chromosome", "key"], sort=False).agg(spans).reset_index()
        names = table["chromosome"].map({name: _canonical(name) for name in table["chromosome"].unique()})
        tables = {name: genes.sort_values(["start", "name"]) for name, genes in table.groupby(names)}
        wanted = [_canonical(name) for name in chromosomes]
        if not tables or (wanted and tables.keys().isdisjoint(wanted)):
            raise InputError(
                f"{path.name} has {len(table):,} genes, and none is on a chromosome of this study "
                f"({', '.join(wanted[:3])}). Check the file and its chromosome names."
            )
        return cls(tables)

    def within(self, chromosome: str, start: int, end: int) -> pd.DataFrame:
        """The genes that overlap a stretch."""
        genes = self.tables.get(_canonical(chromosome), pd.DataFrame(columns=_COLUMNS))
        return genes[(genes["end"] >= start) & (genes["start"] <= end)]

    def nearest(self, chromosome: str, position: int, count: int) -> list[tuple[str, int]]:
        """Up to `count` genes' names and distances in base pairs, nearest first. Inside a gene is 0."""
        genes = self.tables.get(_canonical(chromosome))
        if genes is None or position <= 0:
            return []
        gaps = np.maximum(genes["start"].to_numpy() - position, position - genes["end"].to_numpy()).clip(0)
        found: dict[str, int] = {}
        for row in np.argsort(gaps, kind="stable"):
            found.setdefault(genes["name"].iloc[row], int(gaps[row]))
            if len(found) == count:
                break
        return list(found.items())


def _canonical(chromosome: str) -> str:
    name = chromosome_name(chromosome)
    return _SAME_AS.get(name, name)


def _bed_rows(lines: Iterable[str]) -> list[_Row]:
    rows: list[_Row] = []
    for line in lines:
        if line.strip() and not line.startswith(("#", "track", "browser")):
            chromosome, start, end, *more = line.rstrip("\n").split("\t" if "\t" in line else None)
            name = more[0] if more else f"{chromosome}:{int(start) + 1}-{end}"
            strand = more[2] if len(more) > 2 else "."
            rows.append((chromosome, int(start) + 1, int(end), strand, name, str(len(rows))))
    return rows


def _feature_rows(lines: Iterable[str]) -> list[_Row]:
    """The gene records; or, from a file that has none, the transcripts and exons that add up to genes."""
    genes: list[_Row] = []
    parts: list[_Row] = []
    for line in lines:
        if genes and "gene\t" not in line:
            continue
        if line.startswith("##FASTA"):
            break
        if not line.strip() or line.startswith(("#", "track", "browser")):
            continue
        chromosome, _, feature, start, end, _, strand, _, text = line.rstrip("\n").split("\t")[:9]
        is_gene = feature.endswith("gene")
        if is_gene or (not genes and feature in ("transcript", "mRNA", "exon")):
            found = {key: unquote(bare) or quoted for key, bare, quoted in _ATTRIBUTE.findall(text)}
            if name := next((found[key] for key in _NAME_KEYS if found.get(key)), None):
                key = str(len(genes)) if is_gene else found.get("gene_id", name)
                (genes if is_gene else parts).append((chromosome, int(start), int(end), strand, name, key))
    return genes or parts


_READERS = {".bed": _bed_rows, ".gtf": _feature_rows, ".gff": _feature_rows}
