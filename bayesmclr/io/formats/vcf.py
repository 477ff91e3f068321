"""VCF, compressed VCF and BCF, through cyvcf2."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.errors import InputError
from bayesmclr.genotypes import MISSING
from bayesmclr.genotypes.packing import unpack
from bayesmclr.io.formats.compiled_rows import decode_bcf, encode_alleles, encode_dosages
from bayesmclr.io.formats.conversion import Contents, RowWriter, convert_once
from bayesmclr.io.formats.extras import import_reader
from bayesmclr.io.variants import build_of
from bayesmclr.runtime.files import PathLike

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def read_vcf(files: list[Path], cache: PathLike | None) -> Contents:
    """Convert a VCF or BCF once: calls and phase from GT, dosages from DS or GP, a variant for each ALT."""
    done = convert_once(files, lambda writer: _convert(files[0], writer), cache)
    people = pd.DataFrame({"IID": done.facts["ids"]}, dtype=str)
    build = done.facts["build"]
    return Contents(people, files[0].name, done.variants, done.store, build, done.lone, done.lone_rows, True)


def _convert(path: Path, writer: RowWriter) -> None:
    cyvcf2 = import_reader("cyvcf2", path)
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    _check_end(path)
    try:
        reader = cyvcf2.VCF(str(path.resolve()))
        ids = reader.samples
    except Exception:  # cyvcf2 raises nothing narrower
        raise InputError(
            f"{path.name} has no valid VCF header. It must be UTF-8, start with ##fileformat, and have a "
            "#CHROM line with tabs between its columns and no sample named twice."
        ) from None
    with closing(reader):
        contigs = (line.info(extra=True) for line in reader.header_iter() if line.type == "CONTIG")
        sizes = (size for contig in contigs if (size := contig.get(b"length", b"")).isdigit())
        writer.start(len(ids), ids=ids, build=build_of(map(int, sizes)))
        try:
            for record in _records(reader, path):
                _write_record(record, writer)
        except UnicodeDecodeError:
            raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def _check_end(path: Path) -> None:
    """htslib stops quietly at a cut between two compressed blocks, so the closing block is checked."""
    with path.open("rb") as stream:
        start = stream.read(14)
        stream.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        if start[:4] + start[12:] == _BGZF_END[:4] + b"BC" and stream.read() != _BGZF_END:
            raise InputError(
                f"{path.name} is truncated: its {path.stat().st_size:,} bytes lack the closing block. "
                "Copy it again."
            )


def _records(reader: Any, path: Path) -> Iterator[Any]:
    count = 0
    try:
        for record in reader:
            # htslib passes on empty and short lines, and cyvcf2 crashes when asked for their alleles.
            if record.FORMAT:
                yield record
            elif record.CHROM.strip():
                raise ValueError
            count += 1
    except Exception:
        raise InputError(
            f"{path.name}: record {count + 1:,} is malformed or truncated. Each needs 9 columns and one for "
            f"each of the {len(reader.samples):,} people. Copy it again, or check it with bcftools view."
        ) from None


def _write_record(record: Any, writer: RowWriter) -> None:
    fields, alts = record.FORMAT, record.ALT or ["0"]
    # The raw field is several times quicker than cyvcf2's own decoding of it.
    written = record.format("GT", int) if "GT" in fields else None
    alleles, phased = decode_bcf(np.zeros((writer.people, 2), np.int32) if written is None else written)
    dosages = _dosages(record, fields, len(alts))
    for number, alt in enumerate(alts, 1):
        rows, any_phased, any_lone, highest = encode_alleles(alleles, phased, number)
        if highest > len(alts):
            raise InputError(
                f"{writer.name}: a call at {record.CHROM}:{record.POS} has allele {highest}, but ALT lists "
                f"{len(alts)}. Correct the record."
            )
        calls, steps = rows[0], None
        if dosages is not None:
            dosage = np.ascontiguousarray(dosages[:, number - 1])
            if np.isnan(dosage).any():
                counts = unpack(rows[:1])[0, : writer.people]
                dosage = np.where(np.isnan(dosage) & (counts != MISSING), counts, dosage)
            steps, nearest, _, excess = encode_dosages(dosage)
            calls = calls if "GT" in fields else nearest
            if excess and alleles.shape[1] <= 2:
                raise InputError(
                    f"{writer.name}: a dosage at {record.CHROM}:{record.POS} is {np.nanmax(dosage):g}. "
                    "DS must count 0 to 2 copies of ALT."
                )
        phase = rows[1] if any_phased or writer.has("phase") else None
        writer.write(calls, dosages=steps, phase=phase, lone=rows[2] if any_lone else None)
        writer.describe((record.ID or ".", record.CHROM, record.POS, alt, record.REF, record.FILTER or ""))


def _dosages(record: Any, fields: list[str], alts: int) -> Floats | None:
    """Shape (people, alts), or None unless the record has a usable dosage for each ALT."""
    if "DS" in fields:
        dosages = _numbers(record, "DS")
        return dosages if dosages.shape[1] == alts else None
    if "GP" in fields and alts == 1:
        chances = _numbers(record, "GP")
        total = np.nansum(chances, axis=1, keepdims=True)
        # Before VCF 4.3, GP could be on the Phred scale.
        if chances.shape[1] in (2, 3) and (total < 1.05).all():
            copies = np.nan_to_num(chances) @ np.arange(chances.shape[1], dtype=np.float32)
            copies[np.isnan(chances[:, -1]) | (chances.shape[1] == 2)] *= 2  # haploid
            return copies[:, None] / np.where(total > 0.5, total, np.float32(np.nan))
    return None


def _numbers(record: Any, key: str) -> Floats:
    values = record.format(key)
    if values.dtype.kind == "f":
        return values
    # A field that the header does not declare as Float comes as integers or as text.
    cells = (
        pd.DataFrame(values) if values.dtype.kind == "i" else pd.Series(values).str.split(",", expand=True)
    )
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    return numbers.where(numbers >= 0).to_numpy(np.float32)
