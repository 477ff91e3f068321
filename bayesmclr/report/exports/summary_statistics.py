"""The screen as the GWAS Catalog and LocusZoom take it."""

import hashlib
import json
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr import __version__
from bayesmclr.arrays import Bools, Ints
from bayesmclr.assoc import Scan
from bayesmclr.io.variants import NOT_HUMAN
from bayesmclr.report.exports.job import Output, Plan, Request, lacking
from bayesmclr.report.sections.findings import exposure
from bayesmclr.results import counted
from bayesmclr.runtime.files import atomic, write_tsv

NUMBERS = {str(number): number for number in range(1, 23)} | {"X": 23, "XY": 23, "Y": 24, "MT": 25}
ESTIMATES = ["beta", "standard_error", "effect_allele_frequency", "neg_log_10_p_value"]
_NO_SCREEN = "It needs a screen."


def gwas_ssf(request: Request) -> Plan:
    """The GWAS Catalog's summary statistics format, with its metadata beside it."""
    if (scan := request.study.scan) is None:
        return lacking(_NO_SCREEN)
    table, numbers, notes = _placed_and_sorted(scan)
    if table.empty:
        return Plan(notes=notes)
    names = table["variant_id"]
    columns = table[["base_pair_location", "effect_allele", "other_allele", *ESTIMATES]].assign(
        rsid=names.where(names.str.fullmatch("rs[0-9]+"), "#NA"), marker_name=names
    )
    columns.insert(0, "chromosome", numbers)
    # The Catalog's validator takes a zero here for a p-value of zero, and refuses the file.
    columns["neg_log_10_p_value"] = columns["neg_log_10_p_value"].clip(lower=1e-12)
    if "flag" in table:
        columns["flag"] = table["flag"].fillna("").replace("", "#NA")
    metadata = _metadata(request, scan)
    if metadata["genome_assembly"] == "NR":
        notes.append("The genome build is not known, so the metadata say NR. Give it with the build option.")
    return Plan(
        [
            Output(
                "gwas-ssf.tsv",
                len(table),
                partial(_write_ssf, columns, metadata, request.threads),
                ["", "-meta.yaml"],
            )
        ],
        notes,
    )


def locuszoom(request: Request) -> Plan:
    """A sorted table with no missing value, in which ``alt`` is the effect allele."""
    if (scan := request.study.scan) is None:
        return lacking(_NO_SCREEN)
    table, _, notes = _placed_and_sorted(scan)
    names = {
        "chromosome": "chrom",
        "base_pair_location": "pos",
        "other_allele": "ref",
        "effect_allele": "alt",
        "neg_log_10_p_value": "neg_log_pvalue",
        "beta": "beta",
        "standard_error": "stderr_beta",
        "effect_allele_frequency": "alt_allele_freq",
    }
    columns = table[[*names]].rename(columns=names).replace({"chrom": {"XY": "X"}})
    return Plan(
        [Output("locuszoom.tsv", len(table), partial(write_tsv, columns, threads=request.threads))]
        * (len(table) > 0),
        notes,
    )


def _placed_and_sorted(scan: Scan) -> tuple[pd.DataFrame, Ints, list[str]]:
    """The rows that both formats can hold, their chromosomes' numbers, and an account of the other rows."""
    table = scan.table
    codes, chromosomes = pd.factorize(table["chromosome"])
    numbers = np.array([NUMBERS.get(name, 0) for name in chromosomes], np.int64)[codes]
    position = table["base_pair_location"].to_numpy()
    needs: dict[str, Bools] = {
        "no estimate": np.logical_and.reduce([np.isfinite(table[name].to_numpy()) for name in ESTIMATES]),
        "no place on a human chromosome": (numbers > 0) & (position > 0),
        "alleles that are not made of A, C, G and T": _is_sequence(table["effect_allele"])
        & _is_sequence(table["other_allele"]),
    }
    kept, notes = np.ones(len(table), bool), []
    for fault, passes in needs.items():
        if lost := int((kept & ~passes).sum()):
            notes.append(f"{counted(lost, 'variant')} with {fault} had to be left out.")
        kept &= passes
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(numbers[rows] << 40 | position[rows], kind="stable")]
    wanted = ["variant_id", "chromosome", "base_pair_location", "effect_allele", "other_allele", "flag"]
    # Seven digits are plenty, and make a large file a third shorter.
    short = table.filter([*wanted, *ESTIMATES]).astype(dict.fromkeys(ESTIMATES, "float32"))
    return short.iloc[rows], numbers[rows], notes


def _is_sequence(alleles: pd.Series) -> Bools:
    codes, distinct = pd.factorize(alleles)
    return np.asarray(distinct.str.fullmatch("[ACGT]+"))[codes]


def _metadata(request: Request, scan: Scan) -> dict[str, Any]:
    study, roles = request.study, request.study.roles
    scale = "log relative risk" if study.on_strata else "effect"
    remarks = [
        f"Method {scan.method}. Beta is the {scale} for {exposure(scan.genotype_model, 'the effect allele')}."
    ]
    if scan.genotype_model == "general":
        remarks.append("The p-value has two degrees of freedom.")
    metadata: dict[str, Any] = {
        "genome_assembly": "NR" if request.build in (None, NOT_HUMAN) else request.build,
        "coordinate_system": "1-based",
        "file_type": "GWAS-SSF v1.0",
        "analysis_software": f"bayesmclr {__version__}",
        "is_harmonised": False,
        "is_sorted": True,
    }
    if adjusted := scan.settings.adjusted_for:
        metadata["adjusted_covariates"] = adjusted
    if roles:
        counts = {
            "case_count": roles.get("proband", 0) + roles.get("case", 0),
            "control_count": roles.get("control", 0),
        }
        design = (
            {"case_control_study": False} if "measured" in roles else {"case_control_study": True, **counts}
        )
        metadata["samples"] = [{"sample_size": sum(roles.values()), **design}]
    if "proband" in roles:
        remarks.append(f"Of the cases, {roles['proband']:,} are probands of trios; parents are not counted.")
    return metadata | {"author_notes": " ".join(remarks)}


def _write_ssf(table: pd.DataFrame, metadata: dict[str, Any], threads: int | None, path: Path) -> None:
    write_tsv(table, path, threads=threads)
    with path.open("rb") as stream:
        checksum = hashlib.file_digest(stream, partial(hashlib.md5, usedforsecurity=False)).hexdigest()
    fields = {"data_file_name": path.name, "data_file_md5sum": checksum} | metadata
    # Any JSON value is also YAML.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    with atomic(f"{path}-meta.yaml") as scratch:
        scratch.write_text(
            f"date_metadata_last_modified: {date.today()}\n" + "".join(lines), encoding="utf-8"
        )
