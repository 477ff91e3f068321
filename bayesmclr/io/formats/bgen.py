"""BGEN files, with or without a .sample file, through the bgen package."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bytes, Floats
from bayesmclr.errors import InputError
from bayesmclr.io.formats.compiled_rows import encode_dosages
from bayesmclr.io.formats.conversion import Contents, RowWriter, convert_once
from bayesmclr.io.formats.plink_text import read_people
from bayesmclr.runtime.files import PathLike


def read_bgen(files: list[Path], cache: PathLike | None) -> Contents:
    """Convert a BGEN once, with its dosages and phase. Every allele after the first becomes a variant."""
    path = files[0]
    done = convert_once(files[:1], lambda writer: _convert(path, writer), cache)
    if len(files) == 1:
        if done.facts["ids"] is None:
            raise InputError(f"{path.name} does not name its people. Put {path.stem}.sample beside it.")
        return Contents(
            pd.DataFrame({"IID": done.facts["ids"]}, dtype=str), path.name, done.variants, done.store
        )
    people = read_people(files[1])
    if len(people) != done.store.people:
        raise InputError(
            f"{files[1].name} lists {len(people):,} people, but {path.name} holds {done.store.people:,}. "
            "Use the .sample file that came with it."
        )
    return Contents(_in_order(people, done.facts["ids"]), files[1].name, done.variants, done.store)


def _in_order(people: pd.DataFrame, ids: list[str] | None) -> pd.DataFrame:
    """A .sample goes by position, unless it lists the BGEN's own IDs in another order."""
    for _, column in people.iloc[:, 1::-1].items():
        if ids and column.is_unique and sorted(column.tolist()) == sorted(ids):
            return people.iloc[pd.Index(column).get_indexer(ids)]
    return people


def _convert(path: Path, writer: RowWriter) -> None:
    from bgen import BgenReader

    records = 0
    try:
        with BgenReader(path, delay_parsing=True) as reader:
            header = reader.header
            writer.start(header.nsamples, ids=reader.samples if header.has_sample_ids else None)
            for variant in reader:
                _write_variant(variant, writer)
                records += 1
            if records != header.nvariants:
                raise ValueError(f"its header promises {header.nvariants:,}")
    except InputError:
        raise
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise InputError(
            f"{path.name} is truncated or is not BGEN: reading stopped after {records:,} variants ({error}). "
            "Copy it again."
        ) from None


def _write_variant(variant: Any, writer: RowWriter) -> None:
    reference, *alts = variant.alleles
    name = variant.rsid if variant.rsid not in ("", ".") else variant.varid
    for alt, (dosages, phase) in zip(alts, _dosages(variant, len(alts) + 1), strict=True):
        steps, calls, fractional, _ = encode_dosages(dosages)
        writer.write(calls, dosages=steps if fractional or writer.has("dosages") else None, phase=phase)
        writer.describe((name, variant.chrom, variant.pos, alt, reference, ""))


def _dosages(variant: Any, alleles: int) -> Iterator[tuple[Floats, Bytes | None]]:
    """For each allele after the first: dosages from 0 to 2, and the packed first haplotype if phased."""
    ploidy, phased = variant.ploidy, variant.is_phased
    if alleles == 2 and not phased and ploidy.tobytes() == b"\2" * len(ploidy):
        yield variant.alt_dosage, None
        return
    chances = variant.probabilities
    # BGEN orders diploid genotypes by their higher allele: 00, 01, 11, 02, 12, 22.
    pairs = np.array(sorted(combinations_with_replacement(range(alleles), 2), key=lambda pair: pair[::-1]))
    haploid, diploid = ploidy == 1, ploidy == 2
    for allele in range(1, alleles):
        dosages = np.where(haploid, 2 * chances[:, allele], np.float32(np.nan))
        if diploid.any():
            if phased:
                both = chances[:, allele] + chances[:, alleles + allele]
            else:
                both = chances[:, : len(pairs)] @ (pairs == allele).sum(axis=1, dtype=np.float32)
            dosages = np.where(diploid, both, dosages)
        first = np.where(np.isnan(dosages), np.float32(np.nan), chances[:, allele])
        yield dosages, encode_dosages(first)[1] if phased else None
