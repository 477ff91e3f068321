"""Which files a path, a PLINK prefix or a pattern stands for."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from bayesmclr.errors import InputError
from bayesmclr.runtime.files import PathLike

# For each format: the endings that its main file may have, then those of each file that it needs.
FORMATS: dict[str, list[tuple[str, ...]]] = {
    "bed": [(".bed",), (".bim", ".bim.gz"), (".fam",)],
    "pgen": [(".pgen",), (".pvar", ".pvar.zst", ".pvar.gz", ".bim"), (".psam", ".fam")],
    "vcf": [(".vcf.gz", ".vcf.bgz", ".vcf", ".bcf")],
    "bgen": [(".bgen",)],
    "ped": [(".ped", ".ped.gz"), (".map", ".map.gz")],
}


@dataclass(frozen=True)
class Source:
    """One set of genotype files: its `format`, its `name` without an ending, and its main file first."""

    format: str
    name: str
    files: list[Path]


def source_files(path: PathLike) -> list[Path]:
    """Every file that a genotype file, a PLINK prefix or a pattern such as ``chr*.vcf.gz`` stands for."""
    return [file for source in find_sources(path) for file in source.files]


def find_sources(path: PathLike) -> list[Source]:
    """The sets of files that `path` names. A missing file is an `InputError`."""
    text = os.path.expanduser(path)  # noqa: PTH111 (Path would drop the slash that ends a folder)
    if source := _source(text):
        return [source]
    if matches := sorted({*glob.glob(text), *glob.glob(f"{text}.*")} if glob.has_magic(text) else ()):  # noqa: PTH207
        found = {source.files[0]: source for match in matches if (source := _source(match))}
        if found:
            return [*found.values()]
    endings = ", ".join(files[0][0] for files in FORMATS.values())
    if Path(text).exists():
        kind = "a folder" if Path(text).is_dir() else "not a genotype file of a known kind"
        raise InputError(f"{text} is {kind}. Give a file that ends in {endings}, .vcf or .bcf.")
    raise InputError(f"{text}: no such file, and it is not the prefix of one ({endings}). Check the path.")


def _source(text: str) -> Source | None:
    """Try `text` as a main file, then as a prefix, then as a file that goes with a main file."""
    for kind, (mains, *_) in FORMATS.items():
        for ending in mains:
            if text.lower().endswith(ending) and Path(text).is_file():
                return _complete(kind, text[: -len(ending)], Path(text))
    attempts = [(kind, text) for kind in FORMATS] + [
        (kind, text.removesuffix(ending))
        for kind, (_, *companions) in FORMATS.items()
        for endings in companions
        for ending in endings
        if text.endswith(ending)
    ]
    for kind, prefix in attempts:
        if main := _existing(prefix, FORMATS[kind][0]):
            return _complete(kind, prefix, main)
    return None


def _existing(prefix: str, endings: tuple[str, ...]) -> Path | None:
    return next((path for ending in endings if (path := Path(prefix + ending)).is_file()), None)


def _complete(kind: str, prefix: str, main: Path) -> Source:
    files = [main]
    for endings in FORMATS[kind][1:]:
        if not (file := _existing(prefix, endings)):
            raise InputError(
                f"{prefix}{endings[0]} is missing, and {main.name} needs it. Put it beside that file."
            )
        files.append(file)
    if kind == "bgen" and (sample := _sample_file(main)):
        files.append(sample)
    return Source(kind, Path(prefix).name, files)


def _sample_file(bgen: Path) -> Path | None:
    """``study.chr1.sample``, or else ``study.sample``, for ``study.chr1.bgen``."""
    parts = bgen.name.split(".")
    prefixes = (
        str(bgen.with_name(".".join(parts[:end]) or bgen.name)) for end in range(len(parts) - 1, 0, -1)
    )
    return next((file for prefix in prefixes if (file := _existing(prefix, (".sample",)))), None)
