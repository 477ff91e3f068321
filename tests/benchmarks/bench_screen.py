"""The matched screen beside PLINK's Mantel-Haenszel and logistic tests."""

import shutil

import numpy as np

import bayesmclr as bm
from bayesmclr.io import write_bed
from bayesmclr.runtime.files import write_tsv
from tests.benchmarks.harness import BAYESMCLR, Row, simulated_bed, timed, timed_plink2, timed_python

DESIGN = {"trios": 1000, "cases": 1000, "controls": 6000, "frequencies": (0.03, 0.97), "missing_rate": 0.002}


def run(folder, seed):
    study = folder / "study"

    def ours(genotypes, strata, *options, repeats=2):
        command = [
            *BAYESMCLR,
            "screen",
            genotypes,
            "--strata",
            folder / strata,
            "--no-qc",
            "--out",
            study,
            *options,
        ]
        return timed(command, repeats=repeats, before=lambda: shutil.rmtree(study, ignore_errors=True))

    def mantel_haenszel(prefix, strata):
        options = ["--mh", "--within", folder / strata, "--allow-no-sex", "--out", folder / "plink"]
        return timed(["plink1.9", "--bfile", prefix, *options], repeats=2)

    large, medium, small = (folder / name for name in ("large", "medium", "small"))
    simulation = simulated_bed(large, variants=500_000, spacing=5000, effects=[0.3] * 20, seed=seed, **DESIGN)
    people = simulation.cohort.samples[["FID", "IID"]]
    for prefix, count in ((medium, 100_000), (small, 10_000)):
        cohort = bm.read(large).exclude_variants(np.arange(500_000) % (500_000 // count) > 0, "")
        write_bed(cohort, prefix)
    strata = bm.match(cohort, bm.eigenmap(cohort)).table[["FID", "IID", "stratum"]]
    strata.to_csv(folder / "matched", sep="\t", header=False, index=False)
    populations = people.assign(stratum=simulation.ancestry.argmax(axis=1))[: len(strata)]
    populations.to_csv(folder / "populations", sep="\t", header=False, index=False)
    noise = np.random.default_rng(seed).normal(0.1 * cohort.samples["status"], size=(10, len(people)))
    write_tsv(people.assign(**{f"C{k}": values for k, values in enumerate(noise)}), folder / "covar")

    for prefix, size in ((large, "500,000"), (small, "10,000")):
        task = f"screen, 10,000 people x {size} variants"
        yield Row(task, ours(prefix, "matched"), "plink1.9 --mh", mantel_haenszel(prefix, "matched"))
    code = f"c = bm.read({str(large)!r}); bm.screen(c, bm.Strata.from_table({str(folder / 'matched')!r}, c))"
    yield Row("screen, 500,000 variants, from Python", timed_python(code))
    glm = timed_plink2(
        "--bfile", large, "--glm", "hide-covar", "--covar", folder / "covar", "--out", folder / "plink"
    )
    yield Row(
        "screen, 500,000 variants, ten covariates",
        ours(large, "matched", "--covar", folder / "covar"),
        "plink2 --glm",
        glm,
    )
    yield Row(
        "screen, 500,000 variants, three large strata",
        ours(large, "populations"),
        "plink1.9 --mh",
        mantel_haenszel(large, "populations"),
    )

    yield Row("screen, 100,000 variants", ours(medium, "matched"))
    yield Row(
        "screen, 100,000 variants, general model", ours(medium, "matched", "--genotype-model", "general")
    )
    bim = medium.with_suffix(".bim")
    lines = [line.split("\t") for line in bim.read_text().splitlines()]
    bim.write_text(
        "".join(f"X\t{f[1]}\t0\t{4_000_000 + 1000 * k}\t{f[4]}\t{f[5]}\n" for k, f in enumerate(lines))
    )
    yield Row(
        "screen, 100,000 variants on X",
        ours(medium, "matched"),
        "plink1.9 --mh",
        mantel_haenszel(medium, "matched"),
    )

    timed_plink2("--dummy", 10_000, 20_000, "dosage-freq=1", "--seed", seed, "--out", folder / "dosages")
    shutil.copy(large.with_suffix(".fam"), folder / "dosages.fam")
    (folder / "dosages.psam").unlink()
    yield Row("screen, 20,000 variants as dosages, with conversion", ours(folder / "dosages.pgen", "matched"))
