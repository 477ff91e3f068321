"""Reading genotype files of any format as cohorts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain, combinations, compress

import numpy as np
import pandas as pd

from bayesmclr.chromosomes import chromosome_name
from bayesmclr.cohort import SAMPLE_DEFAULTS, SAMPLE_TYPES, Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.genotypes import Genotypes
from bayesmclr.io.concatenation import concatenate, same_people, share_variants
from bayesmclr.io.formats.conversion import Contents
from bayesmclr.io.ploidy import with_ploidy
from bayesmclr.io.sources import Source, find_sources
from bayesmclr.io.subsets import Chromosomes, is_genome_wide, subset
from bayesmclr.io.tables.codings import PHENOTYPE_NAMES, STATUS_NAMES, could_be_phenotype, parse_phenotype
from bayesmclr.io.tables.grid import FID_NAMES, IID_NAMES, TableSource, plain
from bayesmclr.io.tables.lists import IdList
from bayesmclr.io.tables.parents import pedigree_columns, with_shared_family, without_missing_parents
from bayesmclr.io.tables.phenotypes import phenotype_candidates, status_counts, with_phenotypes, with_status
from bayesmclr.io.tables.sources import declare_sources
from bayesmclr.io.variants import BUILDS, NOT_HUMAN, normalise_variants
from bayesmclr.pedigree import person_index
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import map_blocks, thread_count

type _Files = list[tuple[Source, Contents]]


def read(
    *paths: PathLike,
    status: str | None = None,
    pheno: TableSource | None = None,
    pheno_name: str | None = None,
    sources: TableSource | None = None,
    build: str | None = None,
    keep: IdList | None = None,
    remove: IdList | None = None,
    extract: IdList | None = None,
    exclude: IdList | None = None,
    chr: Chromosomes | None = None,
    cache: PathLike | None = None,
    threads: int | None = None,
) -> Cohort:
    """Read one cohort from PLINK (.bed, .ped, .pgen), VCF, BCF or BGEN files.

    Parameters
    ----------
    paths
        A file or a PLINK prefix; or several of the same people, such as one a chromosome; or a pattern.
    status
        ``"control"`` or ``"case"`` marks everybody.
    pheno, pheno_name
        A table of status or trait, sex and parents (see `with_phenotypes`), and its phenotype's column.
        Without `pheno`, `pheno_name` is a column of the .psam or .sample.
    sources
        For a file that was merged beforehand, a table of the source that each person was typed in: see
        `declare_sources`.
    build
        ``"NCBI36"``, ``"GRCh37"`` or ``"GRCh38"`` places the pseudo-autosomal regions; ``"other"`` is a
        genome that is not human. By default the file's header or its positions decide.
    keep, remove, extract, exclude, chr
        Some of the people or variants: see `subset`.
    cache
        A folder that keeps converted genotypes for the next time. By default it is a private temporary
        folder, removed when Python exits. A .bed, or a .pgen of hard calls, is read in place.
    threads
        How many files are read at once.

    Examples
    --------
    >>> import tempfile, bayesmclr as bm
    >>> from bayesmclr.io import write_bed
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_bed(bm.simulate(trios=2, cases=0, controls=4, variants=30).cohort, f"{folder}/study")
    ...     read(f"{folder}/study").genotypes.shape
    (30, 10)
    """
    replaced = status is not None or pheno is not None
    files = _open(paths, build, cache, threads)
    cohort = _as_cohort(files, None if replaced else pheno_name, replaced, build)
    if pheno is not None:
        cohort = with_phenotypes(cohort, pheno, pheno_name)
    if status is not None:
        cohort = with_status(cohort, status)
    if sources is not None:
        cohort = declare_sources(cohort, sources)
    if chr is not None or (extract is not None and not is_genome_wide(cohort, extract)):
        cohort = cohort.with_note(
            "Only part of the genome was kept. To judge ancestry and relatives on all of it, read every "
            "variant, and call subset after matching."
        )
    return subset(cohort, keep=keep, remove=remove, extract=extract, exclude=exclude, chr=chr)


def read_cohorts(
    *paths: PathLike,
    controls: Sequence[PathLike] = (),
    pheno: TableSource | None = None,
    pheno_name: str | None = None,
    build: str | None = None,
    cache: PathLike | None = None,
    threads: int | None = None,
) -> list[Cohort]:
    """Read a cohort from each of `paths` and of `controls`, ready for `merge`.

    Files of the same people with no chromosome in common are one cohort, as when a shell has expanded
    ``chr*.bed``. One `pheno` table serves all the cohorts, and need not mention each. Everybody in
    `controls` is then marked as a control. The other options are those of `read`.
    """

    def cohorts_in(paths: Sequence[PathLike], column: str | None, replaced: bool) -> list[Cohort]:
        opened = [_open([path], build, cache, threads) for path in paths]
        return [_as_cohort(files, column, replaced, build) for files in _gathered(opened)]

    studied = cohorts_in(paths, pheno_name if pheno is None else None, pheno is not None)
    cohorts = studied + cohorts_in(controls, None, True)
    if pheno is not None:
        cohorts = with_phenotypes(cohorts, pheno, pheno_name)
    return cohorts[: len(studied)] + [with_status(cohort, "control") for cohort in cohorts[len(studied) :]]


def _open(
    paths: Sequence[PathLike], build: str | None, cache: PathLike | None, threads: int | None
) -> _Files:
    if build is not None:
        require_choice("build", build, [*BUILDS, NOT_HUMAN])
    sources = [source for path in paths for source in find_sources(path)]
    if not sources:
        raise InputError("No genotype file was given. Name one, or a PLINK prefix.")

    def load(source: Source) -> tuple[Source, Contents]:
        reader = getattr(import_module(f"bayesmclr.io.formats.{source.format}"), f"read_{source.format}")
        return source, reader(source.files, cache)

    serial = min(thread_count(threads), len(sources)) == 1
    return [*(map(load, sources) if serial else map_blocks(load, sources, threads=threads))]


def _gathered(opened: list[_Files]) -> Iterator[_Files]:
    """Join the files that list the same people, if no two of them have a chromosome in common."""
    while opened:
        alike = [files[0][1].people.equals(opened[0][0][1].people) for files in opened]
        group, opened = [*compress(opened, alike)], [*compress(opened, np.logical_not(alike))]
        names = [name for files in group for name in _chromosomes(files)] if len(group) > 1 else []
        yield from [[*chain(*group)]] if len(names) == len({*names}) else group


def _chromosomes(files: _Files) -> set[str]:
    return {chromosome_name(name) for _, file in files for name in file.variants["chromosome"].unique()}


def _as_cohort(opened: _Files, column: str | None, replaced: bool, build: str | None) -> Cohort:
    """`replaced` says that a phenotype comes from elsewhere, so that the file's own may be unusable."""
    sources, files = zip(*opened, strict=True)
    # Species and build show only in all the chromosomes together.
    build = build or next((contents.build for contents in files if contents.build), None)
    variants, notes = normalise_variants(
        pd.concat([file.variants for file in files], ignore_index=True), build
    )
    parts, start = [], 0
    for source, contents in zip(sources, files, strict=True):
        own = variants[start : (start := start + len(contents.variants))].reset_index(drop=True)
        samples, remarks = _samples(contents, source.name, column, replaced)
        genotypes = Genotypes.from_stores(with_ploidy(contents, own["chromosome"]))
        parts.append(Cohort(samples, own, genotypes, notes=remarks))
    _check_parts(parts, sources)
    cohort = concatenate(parts)
    samples, linked = with_shared_family(cohort.samples)
    name = samples["source"].iloc[0]
    size = f"{counted(len(samples), 'person', 'people')} and {counted(len(variants), 'variant')}"
    size += f" in {len(parts):,} files" if len(parts) > 1 else ""
    notes = [f"{size}: {status_counts(samples)}.", *cohort.notes, *linked, *notes]
    return replace(cohort, samples=samples, notes=tuple(f"{name}: {note}" for note in notes))


def _samples(
    contents: Contents, source: str, column: str | None, replaced: bool
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A file's people as `Cohort.samples`, with a note if its phenotype was passed over."""
    people, name = contents.people, contents.people_file
    names = {plain(heading): heading for heading in people}
    iid = people[next(names[spelling] for spelling in IID_NAMES if spelling in names)]
    plink = not name.endswith(".sample")
    facts = without_missing_parents(pedigree_columns(people, name, plink=True), iid)
    if fid := next((names[spelling] for spelling in FID_NAMES if spelling in names), None):
        family = people[fid]
    else:
        related = "father" in facts and (facts[["father", "mother"]] != "").any(axis=None)
        family = "0" if related else iid
    samples = facts.assign(FID=family, IID=iid, source=source)
    remarks: tuple[str, ...] = ()
    candidates = phenotype_candidates(people, name, column)
    if len(candidates) == 1 and (column or could_be_phenotype(people[candidates[0]])):
        try:
            phenotype = parse_phenotype(people[candidates[0]], name, plink=plink)[0]
            samples[phenotype.name] = phenotype
            if not (column or replaced or plain(candidates[0]) in (*STATUS_NAMES, *PHENOTYPE_NAMES)):
                remarks = (f"the column {candidates[0]!r} was taken as the phenotype.",)
        except InputError:
            if not replaced:
                raise
            remarks = (f"the phenotype in {name} is unclear, and was not used.",)
    elif len(candidates) > 1 and not replaced:
        remarks = (f"{name} has several possible phenotypes. Choose one with --pheno-name.",)
    samples = samples.assign(**{key: value for key, value in SAMPLE_DEFAULTS.items() if key not in samples})
    if len(wrong := np.flatnonzero(person_index(samples).duplicated() | (iid == ""))):
        problem = f"{iid.iloc[wrong[0]]!r} is listed twice in one family" if iid.iloc[wrong[0]] else "no IID"
        raise InputError(f"{name}, person {wrong[0] + 1:,}: {problem}. Give everybody an ID of their own.")
    return samples[[*SAMPLE_TYPES]].astype(SAMPLE_TYPES).reset_index(drop=True), remarks


def _check_parts(parts: list[Cohort], sources: Sequence[Source]) -> None:
    """The files of one cohort hold the same people and different variants."""
    names = [source.files[0].name for source in sources]
    for part, name in zip(parts[1:], names[1:], strict=True):
        if not same_people(parts[0], part):
            shared = (parts[0].positions(part.samples) >= 0).sum()
            raise InputError(
                f"{names[0]} holds {len(parts[0].samples):,} people and {name} {len(part.samples):,}, with "
                f"{shared:,} in both. The files of one cohort need the same people: read different cohorts "
                "one by one, and merge them."
            )
    chromosomes = [{*part.variants["chromosome"].unique()} for part in parts] if len(parts) > 1 else []
    for one, two in combinations(range(len(parts)), 2):
        if chromosomes[one] & chromosomes[two] and share_variants(parts[one], parts[two]):
            raise InputError(
                f"{names[one]} and {names[two]} hold the same people and many of the same variants. "
                "Leave one out."
            )
