"""Ancestry and kinship, as PLINK 2, GCTA and GEMMA read them."""

import csv
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.io import write_bed
from bayesmclr.kinship import find_relatives
from bayesmclr.report.exports.job import Output, Plan, Request, lacking
from bayesmclr.runtime.files import atomic

FEWEST_FOR_KINSHIP = 2000
_NO_MATRIX = "It needs a kinship matrix of full rank: run kinship first."


def plink2(request: Request) -> Plan:
    """The eigenmap, the related pairs, and the people and variants that were kept."""
    study, tables, notes = request.study, {}, []
    if study.ancestry is not None and study.ancestry.dims:
        lengths = np.linalg.norm(study.ancestry.coordinates, axis=0)
        vectors = study.ancestry.coordinates / np.where(lengths > 0, lengths, 1)
        axes = {f"PC{axis}": column for axis, column in enumerate(vectors.T, start=1)}
        tables["eigenvec"] = study.ancestry.table[["FID", "IID"]].assign(**axes)
        tables["eigenval"] = pd.Series(lengths**2)
    relatives = study.relatives
    if relatives is None and study.genotyped is not None and shows_kinship(study.genotyped):
        relatives = find_relatives(study.genotyped, threads=request.threads)
    if relatives is not None:
        tables["kin0"] = relatives.table
    if study.cohort is not None:
        tables["id"] = study.cohort.samples[["FID", "IID"]]
        tables["snplist"] = study.cohort.variants["variant_id"]
        if relatives is None:
            notes.append("There is no .kin0 file, which needs genotypes from across the genome.")
    if not tables:
        return lacking("It needs a cohort, an eigenmap or related pairs.")
    outputs = [Output(f"plink2.{kind}", len(t), partial(_write_plink, t)) for kind, t in tables.items()]
    return Plan(outputs, notes)


def shows_kinship(cohort: Cohort) -> bool:
    """On a few or closely linked variants, most pairs of people would pass for relatives."""
    autosomes = cohort.variants["chromosome"][cohort.autosomal]
    return len(autosomes) >= FEWEST_FOR_KINSHIP and autosomes.nunique() > 1


def _write_plink(table: pd.DataFrame | pd.Series, path: Path) -> None:
    """Text goes as it is, for PLINK to match, but for white space, which would end a field."""
    header: list[str] | bool = False
    if isinstance(table, pd.DataFrame):
        header = [f"#{table.columns[0]}", *table.columns[1:]]
        table = _without_spaces(table)
    with atomic(path) as scratch:
        table.to_csv(
            scratch, sep="\t", header=header, index=False, quoting=csv.QUOTE_NONE, lineterminator="\n"
        )


def _without_spaces(people: pd.DataFrame) -> pd.DataFrame:
    names = people.filter(["FID", "IID", "FID1", "IID1", "FID2", "IID2", "father", "mother"])
    return people.assign(**{name: ids.str.replace(r"\s", "_", regex=True) for name, ids in names.items()})


def gcta(request: Request) -> Plan:
    """The binary relationship matrix, which is twice the kinship."""
    if (kinship := request.study.kinship) is None or kinship.matrix is None:
        return lacking(_NO_MATRIX)
    kinship = replace(kinship, table=_without_spaces(kinship.table))
    return Plan([Output("gcta", len(kinship.table), kinship.save, [".grm.bin", ".grm.N.bin", ".grm.id"])])


def gemma(request: Request) -> Plan:
    """The cohort as PLINK 1 files, and twice the kinship as text in the same order of people."""
    if (kinship := request.study.kinship) is None or kinship.matrix is None:
        return lacking(_NO_MATRIX)
    if (cohort := request.study.genotyped) is None:
        return lacking("It needs the cohort, with its genotype files in place.")
    rows = kinship.positions(cohort.samples)
    cohort = cohort.exclude_samples(rows < 0, "not in the kinship")
    cohort = replace(cohort, samples=_without_spaces(cohort.samples))
    return Plan(
        [
            Output("gemma", len(cohort.variants), partial(write_bed, cohort), [".bed", ".bim", ".fam"]),
            Output(
                "gemma.kinship.txt",
                len(cohort.samples),
                partial(_write_matrix, kinship.matrix, rows[rows >= 0]),
            ),
        ],
        [f"{(rows < 0).sum():,} people who are not in the kinship were left out."] * bool((rows < 0).any()),
    )


def _write_matrix(matrix: Floats, rows: Ints, path: Path) -> None:
    with atomic(path) as scratch, scratch.open("wb") as stream:
        for row in rows:
            np.savetxt(stream, 2 * matrix[row, rows][None], fmt="%.7g", delimiter="\t")
