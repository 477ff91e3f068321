"""Reproductions as files: a picture and its numbers for each, and one page that shows them all."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from matplotlib.figure import Figure

from bayesmclr import __version__
from bayesmclr.errors import InputError
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.reproductions.catalogue import FIGURES, reproduce
from bayesmclr.reproductions.result import Reproduction
from bayesmclr.runtime.files import PathLike, atomic, write_tsv

PAGE = "reproductions.md"


def write_reproductions(
    out: PathLike, *, only: Sequence[str] = (), say: Callable[[str], object] = print, **options: Any
) -> None:
    """Run `reproduce` with `options` on every figure, or `only` on those named (``mclr`` names five)."""
    for name in only:
        if name not in (*FIGURES, "mclr", "review"):
            raise InputError(f"There is no figure {name!r}. Choose from: mclr, review, {', '.join(FIGURES)}.")
    chosen = [name for name in FIGURES if not only or name in only or name.split("-")[0] in only]
    folder = StudyFolder(out, say)
    with folder.locked():
        folder.claim([PAGE, *(f"{name}.{suffix}" for name in chosen for suffix in ("png", "tsv"))])
        for name in chosen:
            start = perf_counter()
            result = reproduce(name, **options)
            record = {
                "key": __version__,
                "rests_on": {},
                "seconds": round(perf_counter() - start, 1),
                "options": {option: str(value) for option, value in options.items()},
                "section": result.markdown(f"{name}.png"),
            }
            writers = {
                f"{name}.png": partial(_write_picture, result),
                f"{name}.tsv": partial(write_tsv, result.values),
            }
            folder.commit(name, record, writers)
            page = {"key": __version__, "rests_on": {}, "seconds": 0}
            folder.commit("reproductions", page, {PAGE: partial(_write_page, folder)})
            say(f"{result.title}\n  {result.source}")
            for quantity, paper, ours in result.table.to_numpy().tolist():
                say(f"  - {quantity}: {ours}  [paper: {paper}]")
    say(f"The figures, and the reasons for the differences, are in {folder.path / PAGE}.")


def _write_picture(result: Reproduction, path: Path) -> None:
    figure = Figure(result.inches, layout="constrained")
    result.plot(figure.add_subplot())
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=90)


def _write_page(folder: StudyFolder, path: Path) -> None:
    sections = [folder.stages[name]["section"] for name in FIGURES if name in folder.stages]
    with atomic(path) as scratch:
        scratch.write_text("\n".join(["# The papers, reproduced\n", *sections]), encoding="utf-8")
