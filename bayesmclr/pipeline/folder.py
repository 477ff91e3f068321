"""The study folder: which files are ours, which stages are finished, and what each rests on."""

import json
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bayesmclr.errors import InputError
from bayesmclr.files import PathLike, atomic

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
EXPORT = "export"
STATE = ".bayesmclr"
"""The folder for what only the package reads: whole results, converted genotypes and the lock."""

type Writers = Mapping[str, Callable[[Path], object]]


def checksum(path: Path) -> str:
    """A quick check of whether a file is still as it was written."""
    crc = 0
    with path.open("rb") as stream:
        while chunk := stream.read(2**22):
            crc = zlib.crc32(chunk, crc)
    return f"{path.stat().st_size}:{crc:08x}"


class StudyFolder:
    """A folder and its manifest.

    The manifest is rewritten before files are touched and again after, so that wherever a run is killed,
    it lists no stage as finished whose files are not all there.

    Attributes
    ----------
    inputs
        Files that this run reads. They are never replaced or removed, even if the package wrote them.
    """

    def __init__(self, path: PathLike, say: Callable[[str], object] = lambda message: None) -> None:
        self.path, self.say = Path(path).expanduser(), say
        self.inputs: set[Path] = set()
        self.manifest = self._read_manifest()

    @property
    def stages(self) -> dict[str, Any]:
        """The record of each finished stage."""
        return self.manifest["stages"]

    def _read_manifest(self) -> dict[str, Any]:
        file = self.path / MANIFEST
        if not file.is_file():
            return {"format": "bayesmclr study", "format_version": FORMAT_VERSION, "stages": {}, "files": {}}
        manifest = None
        with suppress(ValueError):
            manifest = json.loads(file.read_bytes())
        if not isinstance(manifest, dict) or manifest.get("format") != "bayesmclr study":
            raise InputError(f"{file} is damaged, or was not written by bayesmclr. Choose another folder.")
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {manifest['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade bayesmclr."
            )
        return manifest

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for one run. If the run leaves nothing in a new folder, the folder goes too."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and the study needs a folder. Choose another.")
        is_new, state = not self.path.exists(), self.path / STATE
        self.path.mkdir(parents=True, exist_ok=True)
        state.mkdir(mode=0o700, exist_ok=True)
        lock = FileLock(state / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another run is using {self.path}. Wait for it, or choose another folder."
            ) from None
        try:
            for leftover in (*self.path.glob(".partial-*"), *state.glob(".partial-*")):
                leftover.unlink()
            self.manifest = self._read_manifest()
            yield
        finally:
            if [entry.name for entry in state.iterdir()] == ["lock"]:
                with suppress(OSError):
                    (state / "lock").unlink()
                    state.rmdir()
                    if is_new:
                        self.path.rmdir()
            lock.release()

    def is_current(self, stage: str, key: str) -> bool:
        """Whether `stage` was finished with this key, and its files are as it left them."""
        record = self.stages.get(stage)
        if record is None or record["key"] != key:
            return False
        return all(self.is_input(name) or self.is_intact(name) for name in record["files"])

    def is_input(self, name: str) -> bool:
        """Whether this run reads that file of the folder."""
        return (self.path / name).resolve() in self.inputs

    def is_intact(self, name: str) -> bool:
        """Whether a file is as the package wrote it."""
        file = self.path / name
        return file.is_file() and self.manifest["files"].get(name) == checksum(file)

    def claim(self, names: Collection[str]) -> None:
        """Refuse, before any work is done, to overwrite a file that the package did not write."""
        for name in names:
            file = self.path / name
            if file.exists() and name not in self.manifest["files"] and not name.startswith(STATE):
                raise InputError(
                    f"{file} exists, and bayesmclr did not write it. Move it, or choose another folder."
                )

    def commit(self, stage: str, record: dict[str, Any], writers: Writers) -> None:
        """Replace a stage's files, and remove every result that rested on its old ones."""
        self.claim(writers)
        same = stage in self.stages and self.stages[stage]["key"] == record["key"]
        stale = {stage}
        while not same and (
            more := {name for name, old in self.stages.items() if stale & {*old["rests_on"]}} - stale
        ):
            stale |= more
        if "summary" in record and not same:
            stale.add("report")  # It shows every analysis, also one that is new.
        old_files = {name for gone in stale for name in self.stages.pop(gone, {}).get("files", [])}
        for name in sorted(old_files | {*writers}):
            self._clear(name)
        # Ours from now on, whatever state a killed run leaves them in.
        written = [name for name in writers if not self.is_input(name)]
        self.manifest["files"] |= dict.fromkeys(written)
        self._write_manifest()
        for name in written:
            writers[name](self.path / name)
            self.manifest["files"][name] = checksum(self.path / name)
        self.stages[stage] = record | {"files": list(writers)}
        self._write_manifest()

    def _clear(self, name: str) -> None:
        file = self.path / name
        # A manifest from elsewhere must not be able to reach files outside its folder.
        inside = file.resolve().parent in [(self.path / part).resolve() for part in ("", STATE, EXPORT)]
        if self.is_input(name) or not inside:
            return
        if (
            file.is_file()
            and not name.startswith(STATE)
            and self.manifest["files"].get(name)
            and not self.is_intact(name)
        ):
            spare = (file.with_name(f"{file.stem}.edited{number or ''}{file.suffix}") for number in count())
            kept = file.rename(next(path for path in spare if not path.exists()))
            self.say(f"{name} had been edited, so it is kept as {kept.name} and not used.")
        file.unlink(missing_ok=True)
        self.manifest["files"].pop(name, None)

    def _write_manifest(self) -> None:
        with atomic(self.path / MANIFEST) as scratch:
            scratch.write_text(json.dumps(self.manifest, indent=1) + "\n", encoding="utf-8")
