"""PLINK 2 files (.pgen, .pvar and .psam), through pgenlib."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bayesmclr.arrays import Array, Bytes, Ints
from bayesmclr.errors import InputError
from bayesmclr.genotypes import Store
from bayesmclr.genotypes.packing import byte_width, pack
from bayesmclr.io.formats.compiled_rows import encode_alleles, encode_dosages
from bayesmclr.io.formats.conversion import Contents, RowWriter, convert_once
from bayesmclr.io.formats.extras import import_reader
from bayesmclr.io.formats.plink_text import read_people, read_variants
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import split

_CACHED_CALLS = 2**19
_LENDING = threading.Lock()


def read_pgen(files: list[Path], cache: PathLike | None) -> Contents:
    """Open a .pgen in place, or convert it once if it has dosages, phase or variants of several ALTs."""
    pgen, pvar, psam = files
    people, variants = read_people(psam), read_variants(pvar, "bim")
    alts = np.ones(len(variants), np.uint8)
    if variants["effect_allele"].str.contains(",", regex=False).any():
        variants["effect_allele"] = variants["effect_allele"].str.split(",")
        alts = variants["effect_allele"].str.len().to_numpy()
        variants = variants.explode("effect_allele", ignore_index=True).astype({"effect_allele": str})
    calls = _Pgen([file.resolve() for file in files], len(people), alts)
    with calls.reader() as reader:
        phased, dosages = reader.hardcall_phase_present(), _may_hold_dosages(pgen)

    def convert(writer: RowWriter) -> None:
        writer.start(len(people))
        _convert(calls, writer, phased=phased, dosages=dosages)

    if phased or dosages or len(variants) > len(alts):
        return Contents(people, psam.name, variants, convert_once(files, convert, cache).store)
    calls[np.array([len(alts) - 1])]  # a truncated file fails now
    return Contents(people, psam.name, variants, Store(len(people), calls))


@dataclass(frozen=True, eq=False)
class _Pgen:
    """Stands for a `FileMatrix` of packed hard calls. `alts` counts the ALT alleles of each record."""

    files: list[Path]
    people: int
    alts: Ints
    _idle: list[Any] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.alts), byte_width(self.people)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pgen, (self.files, self.people, self.alts)

    @contextmanager
    def reader(self) -> Iterator[Any]:
        """A reader that no other thread is using. Opening one loads the file's index, so it is kept."""
        pgen, pvar, psam = self.files
        try:
            with _LENDING:
                reader = self._idle.pop() if self._idle else self._open()
            yield reader
            self._idle.append(reader)
        except RuntimeError as error:
            detail = error.args[0].decode() if isinstance(error.args[0], bytes) else str(error)
            raise InputError(
                f"{pgen.name} cannot be read as the {len(self.alts):,} variants of {pvar.name} and the "
                f"{self.people:,} people of {psam.name} ({' '.join(detail.split())}). It is truncated, or "
                "the three files do not belong together: copy them again."
            ) from None

    def _open(self) -> Any:
        offsets = np.append(0, np.cumsum(self.alts + 1)).astype(np.uintp) if (self.alts > 1).any() else None
        return import_reader("pgenlib", self.files[0]).PgenReader(
            os.fsencode(self.files[0]), self.people, len(self.alts), allele_idx_offsets=offsets
        )

    def __getitem__(self, rows: Ints) -> Bytes:
        packed = np.empty((len(rows), self.shape[1]), np.uint8)
        # A few rows at a time are packed while they are still in the processor's cache.
        counts = np.zeros((1 + _CACHED_CALLS // self.people, 4 * self.shape[1]), np.int8)
        with self.reader() as reader:
            for start in range(0, len(rows), len(counts)):
                piece = rows[start : start + len(counts)].astype(np.uint32)
                reader.read_list(piece, counts)
                packed[start : start + len(piece)] = pack(counts[: len(piece)])
        return packed


def _may_hold_dosages(pgen: Path) -> bool:
    """pgenlib does not say. Storage modes 1 and 2, and records with 4-bit types, hold only hard calls."""
    with pgen.open("rb") as stream:
        header = stream.read(12)
    return header[2] > 2 and not (header[2] >= 0x10 and header[11] & 0x0F < 4)


def _convert(pgen: _Pgen, writer: RowWriter, *, phased: bool, dosages: bool) -> None:
    for block in split(np.arange(len(pgen.alts)), 1 + _CACHED_CALLS // writer.people):
        if phased or dosages or (pgen.alts[block] > 1).any():
            with pgen.reader() as reader:
                for variant, alts in zip(block.tolist(), pgen.alts[block].tolist(), strict=True):
                    _write_variant(reader, variant, alts, writer, phased=phased, dosages=dosages)
        else:
            writer.write(pgen[block])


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
        writer.write(pack(counts), dosages=steps)
