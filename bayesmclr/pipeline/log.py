"""The folder's log: each command, what it said, and how it ended."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from bayesmclr import __version__
from bayesmclr.pipeline.folder import MANIFEST, StudyFolder

LOG = "bayesmclr.log"


@contextmanager
def logged(folder: StudyFolder, command: str) -> Iterator[None]:
    """Within the block, whatever the folder says is also added to its log."""
    aloud = folder.say
    unwritten = [f"\n== {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}, version {__version__}", command]

    def write(message: str) -> None:
        unwritten.append(message)
        # A refused first command leaves no folder, and a full disk must not hide the real error.
        if (folder.path / MANIFEST).is_file():
            with suppress(OSError), (folder.path / LOG).open("a", encoding="utf-8", errors="replace") as log:
                log.write("\n".join(unwritten) + "\n")
                unwritten.clear()

    def say(message: str) -> None:
        write(message)
        aloud(message)

    folder.say = say
    try:
        yield
        write("Done.")
    except BaseException as error:
        write(f"Stopped by {type(error).__name__}: {error}")
        raise
    finally:
        folder.say = aloud
