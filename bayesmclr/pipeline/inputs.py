"""A study's genotype files and phenotypes: reading them, and finding them again later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesmclr import io
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.packing import byte_width
from bayesmclr.genotypes.store import LostMatrix
from bayesmclr.pipeline.folder import STATE
from bayesmclr.runtime.files import PathLike, atomic
from bayesmclr.runtime.fingerprints import describe, digest, file_fingerprint


@dataclass(frozen=True)
class Inputs:
    """The arguments of `io.read_cohorts` and `merge`, or else `hla` types, with absolute paths."""

    genotypes: Sequence[str]
    controls: Sequence[str] = ()
    pheno: str | None = None
    pheno_name: str | None = None
    build: str | None = None
    hla: Sequence[str] = ()
    min_overlap: float | None = None

    @classmethod
    def given(cls, genotypes: Sequence[PathLike], options: Mapping[str, Any], folder: Path) -> "Inputs":
        """From a user's arguments. A data frame of phenotypes is kept in the study, to be read again."""
        controls, pheno = options.get("controls", ()), options.get("pheno")
        controls = controls if isinstance(controls, list | tuple) else [controls]
        hla = () if genotypes or controls else options.get("hla", ())
        hla = hla if isinstance(hla, list | tuple) else [hla]
        if not (genotypes or hla):
            raise InputError("No genotype file was given. Name one, or give typed alleles with --hla.")
        if not all(isinstance(path, str | Path) for path in [*genotypes, *controls, *hla]):
            raise InputError("A study starts from genotype files. For a Cohort, first use io.write_bed.")
        for path in [*genotypes, *controls]:
            io.source_files(path)  # so that an error names the path as the user typed it
        if isinstance(pheno, pd.DataFrame):
            # Named for its contents, so that the stored cohort keeps its own if this one is refused.
            frame, pheno = pheno, folder / STATE / f"phenotypes-{digest(describe(pheno))}.csv"
            with atomic(pheno) as scratch:
                frame.to_csv(scratch, index=frame.index.name is not None)
        return cls(
            [*map(_absolute, genotypes)],
            [*map(_absolute, controls)],
            None if pheno is None else _absolute(pheno),
            options.get("pheno_name"),
            options.get("build"),
            [*map(_absolute, hla)],
            options.get("min_overlap"),
        )

    def remove_old_copies(self, folder: Path) -> None:
        """Delete the data frames of phenotypes that earlier runs kept in the study `folder`."""
        for copy in (folder / STATE).glob("phenotypes-*.csv"):
            if _absolute(copy) != self.pheno:
                copy.unlink()

    def fingerprints(self) -> dict[str, str]:
        """The fingerprint of every file, by path."""
        files = [file for path in [*self.genotypes, *self.controls] for file in io.source_files(path)]
        files += [Path(path) for path in [*self.hla, self.pheno] if path]
        return {str(file): file_fingerprint(file) for file in files}

    def read(self, folder: Path, threads: int | None) -> Cohort:
        """Read and merge. Converted genotypes are kept in the study `folder`."""
        if self.hla:
            from bayesmclr.finemapping import read_hla

            return read_hla(self.hla, pheno=self.pheno, pheno_name=self.pheno_name)
        cohorts = io.read_cohorts(
            *self.genotypes,
            controls=self.controls,
            pheno=self.pheno,
            pheno_name=self.pheno_name,
            build=self.build,
            cache=folder / STATE / "genotypes",
            threads=threads,
        )
        if len(cohorts) == 1:
            return cohorts[0]
        from bayesmclr.qc import merge

        if self.min_overlap is None:
            return merge(*cohorts, threads=threads)
        return merge(*cohorts, min_overlap=self.min_overlap, threads=threads)


def _absolute(path: PathLike) -> str:
    return str(Path(path).expanduser().absolute())


def with_genotypes(stored: Cohort, merged: Cohort) -> Cohort:
    """A stored cohort's tables over the genotypes that it was made from."""
    people = merged.samples.index.get_indexer(stored.samples.index)
    variants = merged.variants.index.get_indexer(stored.variants.index)
    return replace(stored, genotypes=merged.genotypes.take_people(people).take_variants(variants))


def without_genotypes(stored: Cohort, why: str) -> Cohort:
    """A stored cohort's tables, over genotypes that explain why they cannot be read."""
    calls = LostMatrix((len(stored.variants), byte_width(len(stored.samples))), why)
    return replace(stored, genotypes=Genotypes.from_stores(Store(len(stored.samples), calls)))
