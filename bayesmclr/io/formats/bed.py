"""PLINK 1 binary files: .bed, .bim and .fam."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bayesmclr.arrays import Bytes
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import FileMatrix, Store
from bayesmclr.genotypes.packing import byte_width, pack, unpack
from bayesmclr.io.formats.conversion import Contents, RowWriter, convert_once
from bayesmclr.io.formats.plink_text import read_people, read_variants
from bayesmclr.runtime.files import PathLike, atomic

MAGIC = b"\x6c\x1b\x01"
PERSON_MAJOR = b"\x6c\x1b\x00"


def read_bed(files: list[Path], cache: PathLike | None) -> Contents:
    """Open a .bed in place, or transpose it once if it has a row for each person."""
    bed, bim, fam = files
    try:
        with bed.open("rb") as stream:
            magic = stream.read(len(MAGIC))
    except OSError as error:
        raise InputError(f"{bed.name} cannot be read ({error.strerror}). Check its permissions.") from None
    if len(magic) == len(MAGIC) and magic not in (MAGIC, PERSON_MAJOR):
        raise InputError(
            f"{bed.name} is not a PLINK .bed: it starts with the bytes {magic.hex(' ')}, not "
            f"{MAGIC.hex(' ')}. Make it with plink --make-bed."
        )
    people, variants = read_people(fam), read_variants(bim, "bim")
    rows, columns = (len(people), len(variants)) if magic == PERSON_MAJOR else (len(variants), len(people))
    expected, actual = len(MAGIC) + rows * byte_width(columns), bed.stat().st_size
    if actual != expected:
        raise InputError(
            f"{bed.name} has {actual:,} bytes, but the {len(variants):,} variants of {bim.name} and the "
            f"{len(people):,} people of {fam.name} need {expected:,}. It is truncated, or the three files "
            "do not belong together: copy them again."
        )
    calls = FileMatrix(bed.resolve(), (rows, byte_width(columns)), offset=len(MAGIC))
    if magic == MAGIC:
        return Contents(people, fam.name, variants, Store(len(people), calls))

    def transpose(writer: RowWriter) -> None:
        writer.start(len(people))
        for block in transposed(calls, len(variants)):
            writer.write(block)

    return Contents(people, fam.name, variants, convert_once(files, transpose, cache).store)


def transposed(by_person: FileMatrix, variants: int) -> Iterator[Bytes]:
    """Blocks of packed rows, one a variant, from a file with one packed row a person."""
    step = max(16, 2**22 // by_person.shape[0])
    for byte in range(0, by_person.shape[1], step):
        matrix = np.memmap(by_person.path, np.uint8, "r", by_person.offset, by_person.shape)
        yield pack(unpack(np.array(matrix[:, byte : byte + step])).T[: variants - 4 * byte])


def write_bed(cohort: Cohort, prefix: PathLike) -> None:
    """Write a cohort's hard calls as ``prefix.bed``, ``.bim`` and ``.fam``."""
    samples, variants = cohort.samples, cohort.variants
    fam = samples[["FID", "IID", "father", "mother", "sex"]].replace("", "0")
    fam["phenotype"] = (samples["status"] + 1).fillna(samples["trait"]).fillna(-9).map("{:.10g}".format)
    bim = variants[["chromosome", "variant_id"]].assign(cm=0).join(variants[[*VARIANT_TYPES][2:]])
    with atomic(f"{prefix}.bed") as scratch, scratch.open("wb") as stream:
        stream.write(MAGIC)
        for block in cohort.genotypes.blocks():
            stream.write(cohort.genotypes.packed(block).data)
    for suffix, table in {"bim": bim, "fam": fam}.items():
        with atomic(f"{prefix}.{suffix}") as scratch:
            table.to_csv(scratch, sep="\t", header=False, index=False)
