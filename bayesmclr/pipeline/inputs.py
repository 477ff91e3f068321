"""A study's genotype files and phenotypes: reading them, and finding them again later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bayesmclr import io
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.packing import byte_width
from bayesmclr.genotypes.store import LostMatrix
from bayesmclr.pipeline.folder import STATE
from bayesmclr.runtime.fingerprints import file_fingerprint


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
    sources: str | None = None

    @classmethod
    def of(cls, genotypes: Sequence[str], options: Mapping[str, Any]) -> "Inputs":
        """From a study's options. HLA types are the cohort only if there are no other genotypes."""
        named = ["controls", "pheno", "pheno_name", "build", "min_overlap", "sources"]
        if not (genotypes or "controls" in options):
            named.append("hla")
        return cls(genotypes, **{name: options[name] for name in named if name in options})

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """The fingerprint of every file, by path."""
        files = [file for path in [*self.genotypes, *self.controls] for file in io.source_files(path)]
        files += [Path(path) for path in [*self.hla, self.pheno, self.sources] if path]
        return {str(file): file_fingerprint(file) for file in files}

    def identity(self) -> list[Any]:
        """What decides the cohort, wherever the files are. Their names count: they name the sources."""
        files = [(Path(path).name, fingerprint) for path, fingerprint in self.fingerprints.items()]
        controls = [file.name for path in self.controls for file in io.source_files(path)]
        identity = [files, len(self.genotypes), controls, self.pheno_name, self.build, self.min_overlap]
        # One file may serve as both the phenotypes and the sources.
        return identity if self.sources is None else [*identity, Path(self.sources).name]

    def read(self, folder: Path, threads: int | None) -> Cohort:
        """Read, merge and name the sources. Converted genotypes are kept in the study `folder`."""
        cohort = self._merged(folder, threads)
        return cohort if self.sources is None else io.declare_sources(cohort, self.sources)

    def _merged(self, folder: Path, threads: int | None) -> Cohort:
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


def with_genotypes(stored: Cohort, merged: Cohort) -> Cohort:
    """A stored cohort's tables over the genotypes that it was made from, less the calls that QC hid."""
    from bayesmclr.qc.gaps import with_gaps

    people = merged.samples.index.get_indexer(stored.samples.index)
    variants = merged.variants.index.get_indexer(stored.variants.index)
    return with_gaps(replace(stored, genotypes=merged.genotypes.take_people(people).take_variants(variants)))


def without_genotypes(stored: Cohort, why: str) -> Cohort:
    """A stored cohort's tables, over genotypes that explain why they cannot be read."""
    calls = LostMatrix((len(stored.variants), byte_width(len(stored.samples))), why)
    return replace(stored, genotypes=Genotypes.from_stores(Store(len(stored.samples), calls)))
