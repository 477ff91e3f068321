"""The verb `export`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmclr.errors import InputError, require_choice
from bayesmclr.io.variants import BUILDS, NOT_HUMAN
from bayesmclr.report.exports.clogit import clogit
from bayesmclr.report.exports.job import Output, Plan, Request
from bayesmclr.report.exports.relatedness import gcta, gemma, plink2
from bayesmclr.report.exports.summary_statistics import gwas_ssf, locuszoom
from bayesmclr.report.results import Results
from bayesmclr.results import Result
from bayesmclr.runtime.files import PathLike, atomic

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def parquet(request: Request) -> Plan:
    """Every result's table, with its types and its full precision."""
    study = request.study
    results = {
        "eigenmap": study.ancestry,
        "strata": study.strata,
        "screen": study.scan,
        "posterior": study.posterior,
        "sensitivity": study.sensitivity,
        "comparison": study.comparison,
        "kinship": study.kinship,
        "relatives": study.relatives,
    }
    tables = {name: result.table for name, result in results.items() if result is not None}
    if study.cohort is not None:
        tables = {"samples": study.people, "variants": study.cohort.variant_table} | tables
    for result in (*study.fine_maps, *study.others):
        name = type(result).__name__.lower()
        alike = sum(taken.startswith(name) for taken in tables)
        tables[f"{name}{alike + 1 if alike else ''}"] = result.table
    return Plan([Output(f"{name}.parquet", len(t), partial(_write_parquet, t)) for name, t in tables.items()])


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        table.to_parquet(scratch, index=False, compression="zstd")


FORMATS: dict[str, Callable[[Request], Plan]] = {
    "gwas-ssf": gwas_ssf,
    "locuszoom": locuszoom,
    "plink2": plink2,
    "gcta": gcta,
    "gemma": gemma,
    "clogit": clogit,
    "parquet": parquet,
}
_ONE_TABLE = ("gwas-ssf", "locuszoom", "clogit")
_ON_REQUEST = ("gemma",)


@dataclass(frozen=True, eq=False, repr=False)
class Export(Result):
    """The files that were written.

    Attributes
    ----------
    table
        Each file's ``format``, ``path`` and ``rows``.
    notes
        What was left out or assumed.
    """

    table: pd.DataFrame
    notes: Sequence[str] = ()

    def summary(self) -> dict[str, str]:
        """The files of each format."""
        by_format = self._names.groupby(self.table["format"], sort=False)
        return {kind: ", ".join(files) for kind, files in by_format}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How many rows each file has."""
        from bayesmclr.plots.summaries import counts

        return counts(self.table["rows"].set_axis(self._names), "Rows written", ax)

    @property
    def _names(self) -> pd.Series:
        return self.table["path"].map(lambda path: Path(path).name)


def export(
    path: PathLike,
    *results: Result | None,
    format: str | Sequence[str] = (),
    variants: str | Sequence[str] = (),
    build: str | None = None,
    provenance: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> Export:
    """Write `results`, given in any order, in other programs' formats.

    Parameters
    ----------
    path
        A folder. For one format that is one table, it may be a ``.tsv`` file instead.
    format
        Any of ``gwas-ssf``, ``locuszoom``, ``plink2``, ``gcta``, ``gemma``, ``clogit`` and ``parquet``.
        By default, all that the results allow except ``gemma``, which copies the genotypes.
    variants
        The variants of the ``clogit`` table. By default, each locus's lead.
    build
        The genome build, for the metadata of ``gwas-ssf``.
    provenance
        A study's manifest, which gives the build.

    Examples
    --------
    >>> import tempfile, bayesmclr as bm
    >>> scan = bm.screen(bm.simulate(trios=50, cases=0, controls=0, variants=100).cohort)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(folder, scan, format="gwas-ssf", build="GRCh38")
    Export
      gwas-ssf  gwas-ssf.tsv, gwas-ssf.tsv-meta.yaml
    """
    study, target = Results.of(results, provenance), Path(path).expanduser()
    chosen = list(dict.fromkeys(name.lower() for name in ([format] if isinstance(format, str) else format)))
    for name in chosen:
        require_choice("format", name, FORMATS)
    if build is not None:
        require_choice("build", build, [*BUILDS, NOT_HUMAN])
    is_file = target.suffix in (".tsv", ".gz") or target.is_file()
    if is_file and not (target.suffix == ".tsv" and len(chosen) == 1 and chosen[0] in _ONE_TABLE):
        raise InputError(
            f"{target.name} is not a folder. Name a folder, or a .tsv file and one format of: "
            f"{', '.join(_ONE_TABLE)}."
        )
    build = build or study.provenance.get("stages", {}).get("qc", {}).get("read", {}).get("build")
    request = Request(
        study, [variants] if isinstance(variants, str) else list(variants or ()), build, threads
    )
    plans = {name: FORMATS[name](request) for name in chosen or FORMATS if chosen or name not in _ON_REQUEST}
    for name in chosen:
        if not plans[name].outputs:
            raise InputError(f"Nothing can be written as {name}. {' '.join(plans[name].notes)}")

    rows, notes = [], []
    for name, plan in plans.items():
        for output in plan.outputs:
            output.write(file := target if is_file else target / output.name)
            rows += [(name, f"{file}{ending}", output.rows) for ending in output.endings]
        notes += [f"{name}{'' if plan.outputs else ' was not written'}: {note}" for note in plan.notes]
    return Export(pd.DataFrame(rows, columns=["format", "path", "rows"]), tuple(notes))
