"""PLINK 1 text files: .ped and .map."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.errors import InputError
from bayesmclr.genotypes import FileMatrix
from bayesmclr.genotypes.packing import byte_width, pack, swap_alleles
from bayesmclr.io.formats.bed import transposed
from bayesmclr.io.formats.conversion import Contents, RowWriter, convert_once
from bayesmclr.io.formats.plink_text import FAM_COLUMNS, read_variants
from bayesmclr.io.text import open_text
from bayesmclr.runtime.files import PathLike

UNSEEN = ord("0")


def read_ped(files: list[Path], cache: PathLike | None) -> Contents:
    """Convert a .ped once. As in PLINK 1, the effect allele is the one that is rarer among founders."""
    ped, map_file = files
    variants = read_variants(map_file, "map")
    done = convert_once(files, lambda writer: _convert(ped, variants["variant_id"], writer), cache)
    people = pd.DataFrame(done.facts["people"], done.facts["lines"], FAM_COLUMNS, dtype=str)
    effect, other = done.facts["alleles"]
    return Contents(people, ped.name, variants.assign(effect_allele=effect, other_allele=other), done.store)


def _convert(ped: Path, ids: pd.Series, writer: RowWriter) -> None:
    codes = {chr(code): code for code in range(128)}
    seen = np.full((2, len(ids)), UNSEEN)
    # Copies of the first allele seen, less copies of the second: among founders, and among everybody.
    lead = np.zeros((2, len(ids)), np.int64)
    people, lines = [], []
    by_person = writer.folder / "by_person"
    with by_person.open("wb") as stream:
        for line, person, alleles in _people(ped, len(ids), codes):
            for allele in alleles:
                new = np.flatnonzero((allele != seen[0]) & (allele != seen[1]) & (allele != UNSEEN))
                if len(third := new[seen[1, new] != UNSEEN]):
                    raise InputError(
                        f"{ped.name}, line {line:,}: variant {ids.iloc[third[0]]!r} has a third allele. "
                        "A .ped holds two a variant, and 0 for missing."
                    )
                seen[(seen[0, new] != UNSEEN).astype(int), new] = allele[new]
            called = (alleles != UNSEEN).all(axis=0)
            counts = (alleles == seen[0]).sum(axis=0, dtype=np.int8)
            lead[0 if person[2:4] == ["0", "0"] else 1 :] += (counts - 1) * called
            stream.write(pack(np.where(called, counts, -1)[None]).data)
            people.append(person)
            lines.append(line)

    names = np.array([*codes], dtype=object)[seen]
    swap = np.where(lead[0] != 0, lead[0] > 0, np.where(lead[1] != 0, lead[1] > 0, names[0] > names[1]))
    writer.start(len(people), people=people, lines=lines, alleles=np.where(swap, names[::-1], names).tolist())
    for block in transposed(FileMatrix(by_person, (len(people), byte_width(len(ids)))), len(ids)):
        writer.write(np.where(swap[writer.rows : writer.rows + len(block), None], swap_alleles(block), block))
    by_person.unlink()


def _people(ped: Path, variants: int, codes: dict[str, int]) -> Iterator[tuple[int, list[str], Ints]]:
    """Each line's number, pedigree fields and allele codes (2, variants). New alleles join `codes`."""
    with open_text(ped) as stream:
        for number, line in enumerate(stream, 1):
            if not (fields := line.split(maxsplit=6)) or line.startswith("#"):
                continue
            letters = fields[-1].encode().translate(None, b" \t\n")
            # Alleles of one letter, spaced or in pairs, need no splitting.
            if len(fields) == 7 and len(letters) == 2 * variants and letters.isascii():
                alleles = np.frombuffer(letters, np.uint8)
            elif len(words := line.split()) == 6 + 2 * variants:
                alleles = np.array([codes.setdefault(word, len(codes)) for word in words[6:]])
            else:
                raise InputError(
                    f"{ped.name}, line {number:,}: {len(words):,} values, but the {variants:,} variants of "
                    f"the .map need {6 + 2 * variants:,}. Check that the two files belong together."
                )
            yield number, fields[:6], np.where(alleles == ord("."), UNSEEN, alleles).reshape(-1, 2).T.copy()
