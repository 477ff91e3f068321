"""Keeping a long screen's finished blocks on disk, so that a killed run need not redo them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from bayesmclr.arrays import Array
from bayesmclr.runtime.cluster import spread
from bayesmclr.runtime.files import atomic

type Columns = dict[str, Array]

SECONDS_BETWEEN_SAVES = 10.0


@dataclass
class _Journal:
    """Outcomes by their place in the run, which the same inputs and options always repeat."""

    folder: Path
    finished: dict[int, Columns] = field(default_factory=dict)
    unsaved: Columns = field(default_factory=dict)
    place: int = 0
    saved_at: float = field(default_factory=time.monotonic)

    def add(self, place: int, columns: Columns) -> None:
        self.unsaved |= {f"{place} {name}": values for name, values in columns.items()}
        if time.monotonic() - self.saved_at >= SECONDS_BETWEEN_SAVES:
            with atomic(self.folder / f"blocks-{place}.npz") as scratch:
                np.savez(scratch, allow_pickle=False, **self.unsaved)
            self.unsaved, self.saved_at = {}, time.monotonic()


_journal: ContextVar[_Journal | None] = ContextVar("journal", default=None)


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Within the block, `screen_blocks` saves to `folder` and reuses what is there from the same job."""
    journal = _Journal(folder)
    for file in folder.glob("blocks-*.npz"):
        # A power cut can damage a file. Its blocks are then done again.
        with suppress(BadZipFile, EOFError, ValueError), file.open("rb") as stream:
            for label, values in dict(np.load(stream)).items():
                place, name = label.split(" ", 1)
                journal.finished.setdefault(int(place), {})[name] = values
    token = _journal.set(journal)
    try:
        yield
    finally:
        _journal.reset(token)


def screen_blocks[Block](
    work: Callable[[Block], Columns], blocks: Sequence[Block], threads: int | None
) -> Iterator[Columns]:
    """Yield each block's columns in order: from an earlier run, from the cluster or from threads."""
    if (journal := _journal.get()) is None:
        yield from spread(work, blocks, threads=threads, label="Screening")
        return
    places = range(journal.place, journal.place + len(blocks))
    journal.place = places.stop
    left = [block for place, block in zip(places, blocks, strict=True) if place not in journal.finished]
    computed = spread(work, left, threads=threads, label="Screening")
    for place in places:
        if (columns := journal.finished.pop(place, None)) is None:
            journal.add(place, columns := next(computed))
        yield columns
    next(computed, None)  # lets it release its threads
