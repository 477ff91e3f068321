"""PLINK 1 binary files: .bed, .bim and .fam."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayesmclr.cohort import SAMPLE_TYPES, VARIANT_TYPES, Cohort
from bayesmclr.files import PathLike, atomic
from bayesmclr.genotypes import FileMatrix, Genotypes, Store
from bayesmclr.genotypes.packing import byte_width

MAGIC = b"\x6c\x1b\x01"


def read_bed(path: PathLike) -> Cohort:
    """Open a variant-major .bed with its .bim and .fam."""
    prefix = str(path).removesuffix(".bed")
    fam = pd.read_csv(f"{prefix}.fam", sep=r"\s+", dtype=str, na_filter=False, names=[*SAMPLE_TYPES][:6])
    samples = fam.replace({"father": {"0": ""}, "mother": {"0": ""}}).assign(
        status=fam["status"].map({"1": 0.0, "2": 1.0}), trait=np.nan, source=Path(prefix).name
    )
    names = ["chromosome", "variant_id", "cm", "base_pair_location", "effect_allele", "other_allele"]
    bim = pd.read_csv(f"{prefix}.bim", sep=r"\s+", dtype=str, na_filter=False, names=names)
    bim = bim.replace({"chromosome": {"23": "X", "24": "Y", "25": "XY", "26": "MT"}})
    calls = FileMatrix(Path(f"{prefix}.bed"), (len(bim), byte_width(len(fam))), offset=len(MAGIC))
    genotypes = Genotypes.from_stores(Store(len(fam), calls))
    return Cohort(samples.astype(SAMPLE_TYPES), bim[[*VARIANT_TYPES]].astype(VARIANT_TYPES), genotypes)


def write_bed(cohort: Cohort, prefix: PathLike) -> None:
    """Write a cohort's hard calls as ``prefix.bed``, ``.bim`` and ``.fam``."""
    samples, variants = cohort.samples, cohort.variants
    fam = samples[["FID", "IID", "father", "mother", "sex"]].replace("", "0")
    fam["phenotype"] = (samples["status"] + 1).fillna(samples["trait"]).fillna(-9).map("{:.10g}".format)
    bim = variants[["chromosome", "variant_id"]].assign(cm=0).join(variants[[*VARIANT_TYPES][2:]])
    with atomic(f"{prefix}.bed") as scratch, scratch.open("wb") as stream:
        stream.write(MAGIC)
        for block in cohort.genotypes.blocks():
            stream.write(cohort.genotypes.packed(block).data)
    for suffix, table in {"bim": bim, "fam": fam}.items():
        with atomic(f"{prefix}.{suffix}") as scratch:
            table.to_csv(scratch, sep="\t", header=False, index=False)
