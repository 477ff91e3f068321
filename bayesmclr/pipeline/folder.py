"""The study folder: which files are ours, which stages are finished, and what each rests on."""

import json
import shutil
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from bayesmclr.errors import InputError
from bayesmclr.pipeline.moving import follow_move
from bayesmclr.runtime.files import SCRATCH, PathLike
from bayesmclr.runtime.fingerprints import ORIGINALS

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
EXPORT = "export"
SUPERSEDED = "superseded"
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

    Wherever a run is killed, each of our files belongs to a stage of the manifest, which holds its checksum.
    A stage may then lack some files, and is not reused.

    Attributes
    ----------
    inputs
        Files that this run reads. They are never replaced or removed, even if the package wrote them.
    """

    def __init__(self, path: PathLike, say: Callable[[str], object] = lambda message: None) -> None:
        self.path, self.say = Path(path).expanduser(), say
        self.inputs: set[Path] = set()
        self.manifest = self._read_manifest()
        self._shelf: Path | None = None  # where this run puts stale results
        self._shelved: dict[str, Any] = {}

    @property
    def stages(self) -> dict[str, Any]:
        """The record of each finished stage."""
        return self.manifest["stages"]

    def _read_manifest(self) -> dict[str, Any]:
        file = self.path / MANIFEST
        if not file.is_file():
            return {"format": "bayesmclr study", "format_version": FORMAT_VERSION, "stages": {}, "files": {}}
        manifest: Any = None
        with suppress(ValueError):
            manifest = json.loads(file.read_bytes())
        match manifest:
            case {"format": "bayesmclr study", "format_version": int(version)} if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade bayesmclr."
                )
            case {"format": "bayesmclr study", "format_version": int(), "stages": {}, "files": {}}:
                ORIGINALS.update(manifest.get("copies", {}))
                return follow_move(manifest, self.path.resolve())
        raise InputError(f"{file} is damaged, or was not written by bayesmclr. Choose another folder.")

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
            for leftover in sorted(state.rglob(f"{SCRATCH}*"), reverse=True):
                if leftover.is_dir():
                    shutil.rmtree(leftover)
                else:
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

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for unfinished files, which the next run removes if this one is killed."""
        with TemporaryDirectory(prefix=SCRATCH, dir=self.path / STATE) as folder:
            yield Path(folder)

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

    def upgrade(self, **entries: Any) -> None:
        """Bring an earlier manifest to this version in memory, with the `entries` that it lacks."""
        kept = {name: value for name, value in self.manifest.items() if name != "options"}
        self.manifest = kept | entries | {"format_version": FORMAT_VERSION}

    def save(self, **entries: Any) -> None:
        """Write the manifest, with these entries replaced."""
        with self.scratch() as aside:
            manifest = self._write_manifest(self.manifest | entries, aside / MANIFEST)
            (aside / MANIFEST).replace(self.path / MANIFEST)
        self.manifest = manifest

    def _write_manifest(self, manifest: dict[str, Any], path: Path) -> dict[str, Any]:
        """Write it with what is needed to recognise the inputs after a move: see `follow_move`."""
        modified, known = {}, manifest.get("modified", {})
        for record in manifest["stages"].values():
            for name, fingerprint in record.get("inputs", {}).items():
                if fingerprint in known:
                    modified[fingerprint] = known[fingerprint]
                elif Path(name).is_file():
                    modified[fingerprint] = Path(name).stat().st_mtime_ns
        copies = {copy: original for copy, original in ORIGINALS.items() if original in modified}
        manifest = manifest | {"folder": str(self.path.resolve()), "modified": modified, "copies": copies}
        path.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        return manifest

    def commit(self, stage: str, record: dict[str, Any], writers: Writers) -> None:
        """Replace a stage's files, and set aside every result that this makes stale.

        All is written before anything is moved, so a full disk leaves the folder as it was.
        """
        self.claim(writers)
        stale = self.stale(stage, record, writers)
        outgoing = {
            *writers,
            *(name for gone in stale for name in self.stages.get(gone, {}).get("files", [])),
        }
        outgoing = {name for name in outgoing if not self.is_input(name)}
        written = [name for name in writers if name in outgoing]
        stages = {name: old for name, old in self.stages.items() if name not in stale}
        files = {name: crc for name, crc in self.manifest["files"].items() if name not in outgoing}
        with self.scratch() as aside:
            for name in written:
                (aside / name).parent.mkdir(exist_ok=True)
                writers[name](aside / name)
            manifest = self.manifest | {
                "stages": stages | {stage: record | {"files": list(writers)}},
                "files": files | {name: checksum(aside / name) for name in written},
            }
            manifest = self._write_manifest(manifest, aside / MANIFEST)
            # A result that is only written again, or only brought up to date, leaves no old version.
            same = stage == "samples" or self.stages.get(stage, {}).get("key") == record["key"]
            self._set_aside(stale - {stage} if same else stale, outgoing, aside)
            for name in sorted(outgoing):
                self._clear(name)
            (aside / MANIFEST).replace(self.path / MANIFEST)
            self.manifest = manifest
            for name in written:
                (aside / name).replace(self.path / name)

    def _set_aside(self, stages: set[str], outgoing: set[str], scratch: Path) -> None:
        """Move these stages' results into a dated folder, beside a record of what made them."""
        if "qc" not in self.stages:  # Simulations and reproductions are simply made again.
            return
        records = {name: record for name, record in self.stages.items() if name in stages - {"simulate"}}
        files = [name for record in records.values() for name in record["files"] if name in outgoing]
        files = [name for name in files if not name.startswith(STATE)]
        files = [name for name in files if self._is_inside(name) and self.is_intact(name)]
        if not files:
            return
        if self._shelf is None or any((self._shelf / name).exists() for name in files):
            date = f"{datetime.now().astimezone():%Y-%m-%d-%H%M%S}"
            names = (f"{date}-{number}" if number > 1 else date for number in count(1))
            shelves = (self.path / SUPERSEDED / name for name in names)
            self._shelf, self._shelved = next(shelf for shelf in shelves if not shelf.exists()), {}
            self.say(f"Results that are now out of date are moved to {self._shelf}")
        # The stages that the results rested on are recorded too, though they may still be current.
        self._shelved = self.stages | self._shelved
        made_by = {"remembered": self.manifest.get("remembered"), "stages": self._shelved}
        (scratch / "options.json").write_text(json.dumps(made_by, indent=1) + "\n", encoding="utf-8")
        for name in files:
            (self._shelf / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "options.json").replace(self._shelf / "options.json")
        for name in files:
            (self.path / name).replace(self._shelf / name)

    def stale(self, stage: str, record: dict[str, Any], files: Collection[str] = ()) -> set[str]:
        """`stage`, those that it contradicts or that read another version of its inputs or `files`, and all
        that rest on them.
        """
        stale = {stage}
        if self.stages.get(stage, {}).get("key") == record["key"]:
            return stale
        now: dict[Path, str | None] = {(self.path / name).resolve(): None for name in files}
        now |= {Path(path).resolve(): fingerprint for path, fingerprint in record.get("inputs", {}).items()}
        stale |= self.stages.keys() & record.get("contradicts", ())
        for name in self.stages.keys() - record["rests_on"].keys():
            read = self.stages[name].get("inputs", {})
            if any(now.get(Path(path).resolve(), then) != then for path, then in read.items()):
                stale.add(name)
        while more := {name for name, old in self.stages.items() if stale & {*old["rests_on"]}} - stale:
            stale |= more
        # The report shows every analysis, also one that is new.
        return stale | {"report"} if "summary" in record else stale

    def _is_inside(self, name: str) -> bool:
        """A manifest from elsewhere must not be able to reach files outside its folder."""
        places = [(self.path / part).resolve() for part in ("", STATE, EXPORT)]
        return (self.path / name).resolve().parent in places

    def _clear(self, name: str) -> None:
        file = self.path / name
        if not self._is_inside(name):
            return
        if file.is_file() and not name.startswith(STATE) and not self.is_intact(name):
            spare = (file.with_name(f"{file.stem}.edited{number or ''}{file.suffix}") for number in count())
            kept = file.rename(next(path for path in spare if not path.exists()))
            self.say(f"{name} had been edited, so it is kept as {kept.name} and not used.")
        file.unlink(missing_ok=True)
