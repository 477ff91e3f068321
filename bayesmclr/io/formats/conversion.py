"""Converting a genotype file once into rows that can be mapped, and finding the result again."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesmclr.arrays import Array, Bytes
from bayesmclr.cohort import VARIANT_TYPES
from bayesmclr.errors import InputError
from bayesmclr.genotypes import DOSAGE_MISSING, DOSAGE_UNIT, MISSING, FileMatrix, Store
from bayesmclr.genotypes.packing import ALL_MISSING, byte_width, unpack
from bayesmclr.io.limits import check_limit
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.fingerprints import digest, file_fingerprint
from bayesmclr.runtime.parallel import progress

LAYOUT_VERSION = 2

type VariantRow = tuple[str, str, int, str, str, str]
"""A variant's values, in the order of `_COLUMNS`."""
_COLUMNS = VARIANT_TYPES | {"filter": "str"}


@dataclass(frozen=True, eq=False)
class Contents:
    """What a genotype file holds, spelled as the file spells it.

    Attributes
    ----------
    people
        A table of text with named columns, a row for each person. Its index is the line in the file.
    people_file
        The name of the file that `people` came from.
    lone, lone_rows
        Packed rows with twice the lone allele of half calls and haploid calls, and their variants' rows.
    unscaled
        Whether a haploid person's dosages are as written, which may be from 0 to 1.
    """

    people: pd.DataFrame
    people_file: str
    variants: pd.DataFrame
    store: Store
    build: str | None = None
    lone: FileMatrix | None = None
    lone_rows: Array = field(default_factory=lambda: np.empty(0, int))
    unscaled: bool = False


class RowWriter:
    """Appends variants to the files of a store. Dosages and phase get a file once a variant has them."""

    def __init__(self, folder: Path, name: str, files: ExitStack) -> None:
        self.folder, self.name, self.rows, self.people = folder, name, 0, 0
        self.facts: dict[str, Any] = {}
        self.lone_rows: list[int] = []
        self._files = files
        self._streams: dict[str, BinaryIO] = {}
        self._described: list[VariantRow] = []
        self._tables: list[pd.DataFrame] = []
        self._bar = files.enter_context(progress(f"Reading {name}", None, "variant"))

    def start(self, people: int, /, **facts: Any) -> None:
        """Say how many people each row holds, and give `facts` (JSON values) to keep with the rows."""
        check_people(self.name, people)
        self.people, self.facts = people, facts
        self._open("calls")
        self._open("lone")

    def has(self, layer: str) -> bool:
        """Whether any variant so far had ``dosages`` or ``phase``."""
        return layer in self._streams

    def write(
        self,
        calls: Bytes,
        *,
        dosages: Array | None = None,
        phase: Bytes | None = None,
        lone: Bytes | None = None,
    ) -> None:
        """Append one packed row of calls, or a block of them, with its other layers."""
        for layer, values in (("dosages", dosages), ("phase", phase)):
            if values is not None and layer not in self._streams:
                self._begin(layer)
            if layer in self._streams:
                self._streams[layer].write((self._implied(layer, calls) if values is None else values).data)
        if lone is not None:
            self.lone_rows.append(self.rows)
            self._streams["lone"].write(lone.data)
        self._streams["calls"].write(calls.data)
        self.rows += 1 if calls.ndim == 1 else len(calls)
        if self.rows - self._bar.n >= 1000:
            check_limit(self.name, self.rows, "variants")
            self._bar.update(self.rows - self._bar.n)

    def describe(self, variant: VariantRow) -> None:
        """Append one row to the table of variants."""
        self._described.append(variant)
        if len(self._described) == 100_000:
            self._tabulate()

    def variants(self) -> pd.DataFrame:
        """The table of all variants described."""
        self._tabulate()
        return pd.concat(self._tables, ignore_index=True)

    def _tabulate(self) -> None:
        self._tables.append(pd.DataFrame(self._described, columns=[*_COLUMNS]).astype(_COLUMNS))
        self._described = []

    def _open(self, layer: str) -> None:
        self._streams[layer] = self._files.enter_context((self.folder / layer).open("wb", buffering=2**20))

    def _begin(self, layer: str) -> None:
        self._open(layer)
        self._streams["calls"].flush()
        width = byte_width(self.people)
        with (self.folder / "calls").open("rb") as earlier:
            while block := earlier.read(width * (1 + 2**20 // width)):
                calls = np.frombuffer(bytearray(block), np.uint8)
                self._streams[layer].write(self._implied(layer, calls).data)

    def _implied(self, layer: str, calls: Bytes) -> Array:
        if layer == "phase":
            return np.full_like(calls, ALL_MISSING)
        counts = unpack(calls.reshape(-1, byte_width(self.people)))[:, : self.people]
        return np.where(counts == MISSING, np.uint16(DOSAGE_MISSING), counts.astype(np.uint16) * DOSAGE_UNIT)


def check_people(name: str, people: int) -> None:
    """Refuse a file with nobody in it, or with more people than the limit."""
    if not people:
        raise InputError(f"{name} holds no people. Give a file with genotypes.")
    check_limit(name, people, "people")


@dataclass(frozen=True, eq=False)
class Converted:
    """A finished conversion: see `Contents`. `variants` holds the rows that were described."""

    store: Store
    variants: pd.DataFrame
    facts: dict[str, Any]
    lone: FileMatrix
    lone_rows: Array


def convert_once(
    sources: Sequence[Path], convert: Callable[[RowWriter], None], cache: PathLike | None
) -> Converted:
    """Run `convert`, unless `cache` holds its result for these files as they now are."""
    stem = digest(str(sources[0].resolve()))
    root = _private_folder() if cache is None else Path(cache).resolve()
    contents = digest([LAYOUT_VERSION, *map(file_fingerprint, sources)])
    # A file that has moved keeps the conversion made under its old path.
    folder = next(root.glob(f"*-{contents}"), root / f"{stem}-{contents}")
    if not folder.is_dir():
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write_whole(folder, sources[0].name, convert)
        except OSError as error:
            raise InputError(
                f"{sources[0].name} could not be converted into {root} ({error.strerror or error}). "
                "Check that the file can be read, and that the folder is writable and has room."
            ) from None
        for outdated in set(root.glob(f"{stem}-*")) - {folder} if cache is not None else ():
            shutil.rmtree(outdated, ignore_errors=True)
    return _load(folder)


@cache
def _private_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="bayesmclr-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _write_whole(folder: Path, name: str, convert: Callable[[RowWriter], None]) -> None:
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
    try:
        with ExitStack() as files:
            writer = RowWriter(scratch, name, files)
            convert(writer)
        if not writer.rows:
            raise InputError(f"{name} holds no variants. Give a file with genotypes.")
        table = pa.Table.from_pandas(writer.variants(), preserve_index=False)
        with pa.ipc.new_file(str(scratch / "variants"), table.schema) as stream:
            stream.write_table(table)
        np.save(scratch / "lone_rows.npy", np.array(writer.lone_rows, dtype=np.int64))
        (scratch / "facts.json").write_text(json.dumps([writer.rows, writer.people, writer.facts]))
        if not folder.is_dir():  # another process may have finished first
            scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _load(folder: Path) -> Converted:
    rows, people, facts = json.loads((folder / "facts.json").read_text())
    packed = (rows, byte_width(people))
    store = Store(
        people,
        FileMatrix(folder / "calls", packed),
        FileMatrix(folder / "dosages", (rows, people), "u2") if (folder / "dosages").exists() else None,
        FileMatrix(folder / "phase", packed) if (folder / "phase").exists() else None,
    )
    with pa.OSFile(str(folder / "variants")) as stream:
        variants = pa.ipc.open_file(stream).read_pandas()
    lone_rows = np.load(folder / "lone_rows.npy")
    return Converted(
        store, variants, facts, FileMatrix(folder / "lone", (len(lone_rows), packed[1])), lone_rows
    )
