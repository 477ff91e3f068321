"""Why a stage is redone, in words."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayesmclr import __version__
from bayesmclr.pipeline.memory import spelled
from bayesmclr.pipeline.options import BY_NAME
from bayesmclr.runtime.fingerprints import describe


def reasons(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """What differs between two records of one stage."""
    if old.get("version") != __version__:
        return ["an earlier release made it"]
    if old["key"] == new["key"]:
        return ["one of its files has gone or was edited"]
    before, now = _settings(old), _settings(new)
    found = []
    if before.get("qc") != now.get("qc"):
        # The filters come and go with the switch.
        filters = [name for name, option in BY_NAME.items() if option.home == "qc" and name != "qc"]
        before |= {name: now.get(name) for name in filters}
    for name in sorted((before.keys() | now.keys()) & BY_NAME.keys()):
        if before.get(name) == now.get(name):
            continue
        if before.get(name) in (None, []) and now.get(name) in (None, []):
            continue
        read = old["contents"].get(name)
        if read and read == new["contents"].get(name):
            continue  # The same file, somewhere else.
        if before.get(name) in (None, []):
            found.append(f"{spelled(now, name)} is new")
        elif now.get(name) in (None, []):
            found.append(f"{spelled(before, name)} no longer applies")
        else:
            found.append(f"{spelled(before, name)} is now {spelled(now, name)}")
    for path, fingerprint in new["inputs"].items():
        if old["inputs"].get(path, fingerprint) != fingerprint:
            found.append(f"{Path(path).name} has changed")
    if before.get("genotypes") != now.get("genotypes"):
        found.append(f"the genotypes are now {', '.join(now['genotypes']) or 'the HLA types'}")
    earlier = [
        stage
        for stage in sorted({*old["rests_on"], *new["rests_on"]})
        if old["rests_on"].get(stage) != new["rests_on"].get(stage)
    ]
    if earlier and not found:
        found.append(f"the stages before it have changed ({', '.join(earlier)})")
    return found or ["its inputs have changed"]


def _settings(record: Mapping[str, Any]) -> dict[str, Any]:
    settings = describe({**record["options"], **record.get("read", {})})
    if "filtered" in record:
        settings["qc"] = record["filtered"]
    return settings
