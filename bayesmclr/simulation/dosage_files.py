"""Imputed genotypes as a VCF, with the fields that minimac4 writes."""

import gzip

import numpy as np

from bayesmclr.arrays import Bools, Floats
from bayesmclr.cohort import Cohort
from bayesmclr.runtime.files import PathLike, atomic

_HEADER = """\
##fileformat=VCFv4.2
##INFO=<ID=R2,Number=1,Type=Float,Description="Estimated imputation quality">
##INFO=<ID=IMPUTED,Number=0,Type=Flag,Description="Imputed">
##INFO=<ID=TYPED,Number=0,Type=Flag,Description="Typed">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Likeliest genotype">
##FORMAT=<ID=DS,Number=1,Type=Float,Description="Expected copies of ALT">
"""
_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_SITE = ["chromosome", "base_pair_location", "variant_id", "other_allele", "effect_allele"]
_STEPS = 1000


def write_vcf(cohort: Cohort, r2: Floats, imputed: Bools, path: PathLike) -> None:
    """Write GT and DS for everyone, and each variant's `r2` and whether it was `imputed`."""
    header = _HEADER + "".join(f"##contig=<ID={name}>\n" for name in cohort.variants["chromosome"].unique())
    header += "\t".join([*_COLUMNS, *cohort.samples["IID"]]) + "\n"
    sites = cohort.variants[_SITE].astype(str).to_numpy()
    # Looking each person's text up is far faster than formatting it. The last entry is a missing call.
    texts = [
        f"\t{call}:{step / _STEPS:.3f}" for call in ("0/0", "0/1", "1/1") for step in range(2 * _STEPS + 1)
    ]
    cells = np.array([*texts, "\t./.:."], "S")
    with (
        atomic(path) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as out,
    ):
        out.write(header.encode())
        for block in cohort.genotypes.blocks(cells=2**22):
            calls, dosages = cohort.genotypes.calls(block), cohort.genotypes.dosages(block)
            entries = calls.astype(int) * (2 * _STEPS + 1) + np.rint(dosages * _STEPS)
            for variant, row in zip(block, np.where(calls < 0, -1, entries).astype(int), strict=True):
                info = f"{'IMPUTED' if imputed[variant] else 'TYPED'};R2={r2[variant]:.5f}"
                out.write("\t".join([*sites[variant], ".", "PASS", info, "GT:DS"]).encode())
                out.write(cells[row].tobytes().replace(b"\0", b"") + b"\n")
