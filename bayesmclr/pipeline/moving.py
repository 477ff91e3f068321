"""Finding a study's input files after its folder has been moved or copied."""

import glob
import os
from pathlib import Path
from typing import Any

from bayesmclr.runtime.fingerprints import is_copy_of


def follow_move(manifest: dict[str, Any], here: Path) -> dict[str, Any]:
    """The manifest, with the paths that its inputs have now that the study is in the folder `here`.

    If the data came along, each input is where it was relative to the study. If only the study moved, the
    inputs outside it are where they always were.
    """
    before = manifest.get("folder", str(here))
    if before == str(here):
        return manifest

    def routes(path: str) -> list[str]:
        """From the study's old place to a path: as it was typed, and with its links followed."""
        return [os.path.relpath(path, before), os.path.relpath(os.path.realpath(path), before)]

    came_along = False
    for record in manifest["stages"].values():
        for path, fingerprint in record.get("inputs", {}).items():
            modified = manifest.get("modified", {}).get(fingerprint)
            for route in {*routes(path)}:
                place = (here / route).resolve()
                if place != Path(path).resolve() and is_copy_of(place, Path(path), fingerprint, modified):
                    came_along |= route.startswith(os.pardir)

    def relocated(value: Any) -> Any:
        if isinstance(value, dict):
            return {relocated(key): relocated(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(relocated, value)]
        if isinstance(value, str) and Path(value).is_absolute():
            for route in routes(value):
                place = os.path.normpath(here / route)
                if not route.startswith(os.pardir) or (came_along and _exists(place)):
                    return place
        return value

    return relocated(manifest) | {"folder": str(here)}


def _exists(path: str) -> bool:
    """As a file, a prefix or a pattern."""
    patterns = (glob.escape(path), f"{glob.escape(path)}.*", path, f"{path}.*")
    return any(map(glob.glob, patterns))
