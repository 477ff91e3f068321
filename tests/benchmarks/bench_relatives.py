"""Finding relatives, against PLINK 2's KING on the same SNPs; and the whole of QC."""

import subprocess

import pandas as pd

from tests.benchmarks.harness import Row, simulated_bed, timed_plink2, timed_python


def pairs_in(path):
    return set(map(frozenset, pd.read_csv(path, sep="\t")[["IID1", "IID2"]].to_numpy().tolist()))


def run(folder, seed):
    for people in (2000, 10_000):
        prefix, trios = folder / f"people{people}", people // 20
        design = {"trios": trios, "cases": 0, "controls": people - 3 * trios, "variants": 20_000}
        simulated_bed(prefix, **design, missing_rate=0.005, seed=seed)
        ours = timed_python(
            "from bayesmclr.kinship import find_relatives\n"
            f"find_relatives(bm.read('{prefix}.bed')).save('{folder}/ours.kin0')",
            repeats=3,
        )
        theirs = timed_plink2("--bfile", prefix, "--king-cutoff", "0.0884", "--out", folder / "peer")
        # --king-cutoff lists people, not pairs, so an untimed run gives the pairs to compare.
        table = ["--make-king-table", "--king-table-filter", "0.0884", "--out", folder / "peer"]
        subprocess.run(["plink2", "--bfile", prefix, *table], check=True, capture_output=True)
        found, expected = pairs_in(folder / "ours.kin0"), pairs_in(folder / "peer.kin0")
        remark = f"{len(found):,} pairs; {len(found ^ expected)} differ from PLINK's"
        yield Row(f"Relatives, {people:,} people x 20,000 SNPs", ours, "plink2 --king-cutoff", theirs, remark)

    prefix = folder / "study"
    simulated_bed(
        prefix, trios=1000, cases=1000, controls=6000, variants=100_000, missing_rate=0.005, seed=seed
    )
    ours = timed_python(f"bm.quality_control(bm.read('{prefix}.bed'))", repeats=2)
    yield Row("QC with relatives, 10,000 people x 100,000 SNPs", ours)
