"""Protein alignments of the IPD-IMGT/HLA Database (``*_prot.txt``), which the user supplies."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.finemapping.hla.names import standard_name
from bayesmclr.io.text import open_text
from bayesmclr.runtime.files import PathLike

UNKNOWN, NO_RESIDUE = "*", "x"
_ROW = re.compile(r" ?(\w+)\*(\S+)")


def read_alignments(
    sources: PathLike | Sequence[PathLike], genes: Collection[str]
) -> dict[str, pd.DataFrame]:
    """The residues of `genes`: two-field alleles in rows, and positions of the mature protein in columns.

    The leader's positions are negative, and there is no position 0. A deleted residue is `NO_RESIDUE`, as is
    every one of a null allele. Insertions against the reference have no position, and are left out.
    """
    paths = [Path(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    files = [file for path in paths for file in (_files_for(path, genes) if path.is_dir() else [path])]
    found: dict[str, pd.DataFrame] = {}
    for file in files:
        found = _read(file, genes) | found
    if not found:
        raise InputError(f"No alignment is of a typed gene ({', '.join(genes)}). Give one like DRB_prot.txt.")
    return found


def _files_for(folder: Path, genes: Collection[str]) -> list[Path]:
    files = sorted(folder.glob("*_prot.txt"))
    return [file for file in files if any(gene.startswith(file.name.split("_")[0]) for gene in genes)]


def _read(path: Path, genes: Collection[str]) -> dict[str, pd.DataFrame]:
    with open_text(path) as stream:
        blocks = re.split(r"^(?= Prot )", stream.read(), flags=re.MULTILINE)[1:]
    pieces: dict[tuple[str, str], str] = {}
    width, origin = 0, None
    for block in blocks:
        ruler, *lines = block.splitlines()
        rows = [(match, line) for line in lines if (match := _ROW.match(line))]
        start = len(ruler) - len(ruler.removeprefix(" Prot").lstrip())
        if one := re.search(r" 1\b", ruler):
            origin = width + len(_without_gutters(ruler[start : one.start() + 1]))
        for match, line in rows:
            key = match[1], match[2]
            if key[0] in genes or not pieces or key in pieces:
                pieces[key] = pieces.get(key, "").ljust(width) + _without_gutters(line[start:].rstrip())
        width = max(map(len, pieces.values()), default=0)
    if origin is None or not re.search("[A-WYZ]", next(iter(pieces.values()), "")[origin:]):
        raise InputError(
            f"{path.name} is not an IPD-IMGT/HLA protein alignment: no line ' Prot' marks position 1 "
            "of a sequence. Give a file such as DRB_prot.txt, not a FASTA, MSF or nucleotide file."
        )
    letters = (
        np.array([piece.ljust(width) for piece in pieces.values()]).view("U1").reshape(len(pieces), width)
    )
    reference = letters[0]
    numbered = np.char.isalpha(reference) & (reference != "X")
    place = np.cumsum(numbered) - numbered[:origin].sum()
    letters = np.where(letters == "-", reference, letters)[:, numbered]
    letters[np.isin(letters, [".", "X", " "])] = NO_RESIDUE
    table = pd.DataFrame(letters, columns=np.where(place > 0, place, place - 1)[numbered], dtype=object)
    gene, allele = zip(*((gene, standard_name(name, gene)) for gene, name in pieces), strict=True)
    if None in allele:
        name = "*".join([*pieces][allele.index(None)])
        raise InputError(f"{path.name}: {name!r} is no allele name. Use the file as the database gives it.")
    # The first sequence of a two-field allele serves, with the later ones where it is unknown.
    table = (
        table.mask(letters == UNKNOWN).groupby([list(gene), list(allele)], sort=False).first().fillna(UNKNOWN)
    )
    table.loc[table.index.get_level_values(1).str.endswith("N")] = NO_RESIDUE
    return {name: table.loc[name] for name in genes if name in gene}


def _without_gutters(text: str) -> str:
    """Residues come in tens, with a space after each."""
    return "".join(text[start : start + 10] for start in range(0, len(text), 11))
