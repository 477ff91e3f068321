"""PLINK 2 files (.pgen, .pvar and .psam), through pgenlib."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from bayesmclr.arrays import Array, Ints
from bayesmclr.errors import InputError
from bayesmclr.files import PathLike
from bayesmclr.genotypes.packing import byte_width
from bayesmclr.io.conversion import Contents, RowWriter, convert_once
from bayesmclr.io.encoding import encode_alleles, encode_dosages, pack_counts
from bayesmclr.io.extras import import_reader
from bayesmclr.io.plink_text import read_people, read_variants


def read_pgen(files: list[Path], cache: PathLike | None) -> Contents:
    """Convert a .pgen once, with its dosages and phase, and a variant for each ALT."""
    pgen, pvar, psam = files
    people, variants = read_people(psam), read_variants(pvar, "bim")
    alts = variants["effect_allele"].str.count(",").to_numpy() + 1
    if (alts > 1).any():
        variants["effect_allele"] = variants["effect_allele"].str.split(",")
        variants = variants.explode("effect_allele", ignore_index=True).astype({"effect_allele": str})

    def convert(writer: RowWriter) -> None:
        pgenlib = import_reader("pgenlib", pgen)
        writer.start(len(people))
        offsets = np.append(0, np.cumsum(alts + 1)).astype(np.uintp) if (alts > 1).any() else None
        try:
            with pgenlib.PgenReader(
                os.fsencode(pgen), len(people), len(alts), allele_idx_offsets=offsets
            ) as reader:
                _convert(reader, alts, writer, dosages=_may_hold_dosages(pgen))
        except RuntimeError as error:
            detail = error.args[0].decode() if isinstance(error.args[0], bytes) else str(error)
            raise InputError(
                f"{pgen.name} ({pgen.stat().st_size:,} bytes) cannot be read as the {len(alts):,} variants "
                f"of {pvar.name} and the {len(people):,} people of {psam.name} "
                f"({' '.join(detail.split())}). It is truncated, or the three files do not belong "
                "together: copy them again."
            ) from None

    return Contents(people, psam.name, variants, convert_once(files, convert, cache).store)


def _may_hold_dosages(pgen: Path) -> bool:
    """pgenlib does not say. Storage modes 1 and 2, and records with 4-bit types, hold only hard calls."""
    with pgen.open("rb") as stream:
        header = stream.read(12)
    return header[2] > 2 and not (header[2] >= 0x10 and header[11] & 0x0F < 4)


def _convert(reader: Any, alts: Ints, writer: RowWriter, *, dosages: bool) -> None:
    phased = reader.hardcall_phase_present()
    size = 1 + 2**20 // writer.people
    for start in range(0, len(alts), size):
        block = alts[start : start + size]
        if phased or dosages or (block > 1).any():
            for variant, count in enumerate(block.tolist(), start):
                _write_variant(reader, variant, count, writer, phased=phased, dosages=dosages)
        else:
            counts = np.zeros((len(block), 4 * byte_width(writer.people)), np.int8)
            reader.read_range(start, start + len(block), counts)
            writer.write(pack_counts(counts.view(np.uint8)))


def _write_variant(
    reader: Any, variant: int, alts: int, writer: RowWriter, *, phased: bool, dosages: bool
) -> None:
    steps: Array | None = None
    if dosages and alts == 1:
        values = np.empty(writer.people, np.float32)
        reader.read_dosages(variant, values)
        steps, _, fractional, _ = encode_dosages(values)
        steps = steps if fractional or writer.has("dosages") else None
    if phased or alts > 1:
        alleles, has_phase = np.empty(2 * writer.people, np.int32), np.empty(writer.people, np.uint8)
        reader.read_alleles_and_phasepresent(variant, alleles, has_phase)
        for number in range(1, alts + 1):
            rows = encode_alleles(alleles.reshape(-1, 2), has_phase, number)[0]
            writer.write(rows[0], dosages=steps, phase=rows[1] if phased else None)
    else:
        counts = np.zeros((1, 4 * byte_width(writer.people)), np.int8)
        reader.read(variant, counts[0])
        writer.write(pack_counts(counts.view(np.uint8)), dosages=steps)
