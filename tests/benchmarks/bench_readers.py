"""Reading every genotype of a file, against a bare loop over the library that parses it."""

import sys

from tests.benchmarks.harness import Row, simulated_bed, timed, timed_plink2, timed_python

SIZES = {"small": (1_000, 10_000), "large": (10_000, 50_000)}

OURS = """
genotypes = bm.read({path!r}).genotypes
for block in genotypes.blocks(cells=2**22):
    genotypes.{reader}(block)
"""
BED_READER = """
import numpy as np
from bed_reader import open_bed
with open_bed({path!r}) as bed:
    bed.iid, bed.sid
    for start in range(0, bed.sid_count, 1000):
        bed.read(np.s_[:, start : start + 1000], dtype="int8")
"""
CYVCF2 = """
from cyvcf2 import VCF
for record in VCF({path!r}, gts012=True, strict_gt=True):
    record.ID, record.CHROM, record.POS, record.REF, record.ALT, record.gt_types.copy()
"""
PGENLIB = """
import numpy as np, pgenlib
pvar = pgenlib.PvarReader({path!r}.replace(".pgen", ".pvar").encode())
reader = pgenlib.PgenReader({path!r}.encode(), pvar=pvar)
block = np.empty((1000, reader.get_raw_sample_ct()), np.int8)
for start in range(0, reader.get_variant_ct(), 1000):
    reader.read_range(start, start + 1000, block)
"""
BGEN = """
from bgen import BgenReader
for variant in BgenReader({path!r}):
    variant.rsid, variant.chrom, variant.pos, variant.alleles, variant.alt_dosage
"""
FORMATS = {
    "bed": ("bed-reader", BED_READER, []),
    "pgen": ("pgenlib", PGENLIB, ["--make-pgen"]),
    "vcf.gz": ("cyvcf2", CYVCF2, ["--export", "vcf", "bgz"]),
    "bcf": ("cyvcf2", CYVCF2, ["--export", "bcf"]),
    "bgen": ("bgen", BGEN, ["--export", "bgen-1.2", "bits=8"]),
}


def _timings(prefix, people, variants, seed, repeats):
    """Our time and the library's for each format, on a new study of this size."""
    simulated_bed(prefix, trios=0, cases=people // 2, controls=people // 2, variants=variants, seed=seed)
    for ending, (_, bare, export) in FORMATS.items():
        if export:
            timed_plink2("--bfile", prefix, *export, "--out", prefix)
        path = f"{prefix}.{ending}"
        # These two are opened in place, so they are decoded here. Reading any other file converts it all.
        reader = {"bed": "calls", "pgen": "raw_packed"}.get(ending)
        code = OURS.format(path=path, reader=reader) if reader else f"bm.read({path!r})"
        runs = 2 if reader else repeats
        theirs = timed([sys.executable, "-c", bare.format(path=path)], repeats=runs)
        yield ending, (timed_python(code, repeats=runs), theirs)


def run(folder, seed):
    start_up = dict(_timings(folder / "readers_tiny", 20, 1000, seed, 2))
    for size, (people, variants) in SIZES.items():
        timings = _timings(folder / f"readers_{size}", people, variants, seed, 2 if size == "small" else 1)
        for ending, (ours, theirs) in timings:
            remark = "start-up takes {.seconds:.2f} s and {.seconds:.2f} s".format(*start_up[ending])
            task = f"Read .{ending}, {people:,} people x {variants:,} variants"
            yield Row(task, ours, FORMATS[ending][0], theirs, remark)
