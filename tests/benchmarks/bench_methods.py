"""Each population-based method as a whole command, beside its peer on the same files and axes."""

import shutil

import numpy as np

from tests.benchmarks.harness import BAYESMCLR, Row, simulated_bed, timed, timed_plink2

METHODS = ["armitage", "gc", "gc-mean", "gc-trimmed", "mantel-haenszel", "pc", "eigenstrat"]
METHODS += ["admixture", "stepwise", "shrinkage", "stratification-score"]


def write_axes(study, folder, seed):
    """Ten noisy axes, of which two are ancestry, with the true clusters and a trait, in every peer's form."""
    rng = np.random.default_rng(seed)
    people = study.cohort.samples[["FID", "IID"]]
    axes = np.pad(study.ancestry[:, :2], [(0, 0), (0, 8)]) + rng.normal(0, 0.05, (len(people), 10))
    table = people.assign(**{f"EV{number}": axis for number, axis in enumerate(axes.T, start=1)})
    clusters = {"cluster": study.ancestry.argmax(axis=1)}
    table.to_csv(folder / "axes.tsv", sep="\t", index=False)
    table.assign(**clusters).to_csv(folder / "map.tsv", sep="\t", index=False)
    people.assign(**clusters).to_csv(folder / "within", sep="\t", index=False, header=False)
    people.assign(QT=rng.normal(size=len(people))).to_csv(folder / "trait.tsv", sep="\t", index=False)
    np.savetxt(folder / "axes.pca", axes, header="10" + "\n1" * 10, comments="")


def time_screen(prefix, method, *options):
    out = prefix.with_name("screened")
    command = [*BAYESMCLR, "screen", prefix, "--out", out, "--no-qc", "--method", method, *options]
    return timed(command, before=lambda: shutil.rmtree(out, ignore_errors=True))


def time_peer(prefix, method, small):
    """The name and timing of a method's peer, or nothing."""
    folder = prefix.parent
    files = ["--bfile", prefix, "--out", folder / "peer"]
    if method == "pc":
        return "plink2 --glm", timed_plink2(*files, "--glm", "hide-covar", "--covar", folder / "axes.tsv")
    if method == "eigenstrat" and small:
        names = {"genotype": f"{prefix}.bed", "snp": f"{prefix}.bim", "indiv": f"{prefix}.fam"}
        names |= {"pca": folder / "axes.pca", "output": folder / "peer.chisq"}
        lines = [f"{key}name: {value}\n" for key, value in names.items()]
        (folder / "parameters").write_text("".join(lines) + "numpc: 10\nfamilynames: NO\n")
        program = shutil.which("smarteigenstrat", path="/usr/lib/eigensoft") or "smarteigenstrat"
        return "smarteigenstrat", timed([program, "-p", folder / "parameters"])
    options = {
        "armitage": ["--model", "trend-only"],
        "gc": ["--model", "trend-only", "--adjust", "gc"],
        "mantel-haenszel": ["--mh", "--within", folder / "within"],
    }.get(method)
    return (f"plink1.9 {options[0]}", timed(["plink1.9", *files, *options])) if options else ()


def run(folder, seed):
    design = {"fst": 0.002, "missing_rate": 0.005, "seed": seed}
    on_map = ["--eigenmap", folder / "map.tsv"]
    for people, variants in [(2000, 20_000), (10_000, 100_000)]:
        prefix, size, small = folder / "study", f"{people:,} x {variants:,}", people == 2000
        counts = {"cases": people // 5, "controls": people - people // 5, "variants": variants}
        write_axes(simulated_bed(prefix, trios=0, **counts, **design), folder, seed)
        for method in METHODS:
            options = [] if method.startswith(("armitage", "gc")) else on_map
            if small:
                time_screen(prefix, method, *options)  # compiles the kernels
            yield Row(
                f"{method}, {size}", time_screen(prefix, method, *options), *time_peer(prefix, method, small)
            )

        trait = ["--pheno", folder / "trait.tsv"]
        peer = [
            "--bfile",
            prefix,
            "--out",
            folder / "peer",
            "--glm",
            "hide-covar",
            "--covar",
            folder / "axes.tsv",
        ]
        theirs = timed_plink2(*peer, *trait, "--pheno-name", "QT", "--no-psam-pheno")
        yield Row(
            f"pc on a trait, {size}", time_screen(prefix, "pc", *on_map, *trait), "plink2 --glm", theirs
        )

        simulated_bed(
            prefix,
            trios=people // 10,
            cases=people // 10,
            controls=people * 6 // 10,
            variants=variants,
            **design,
        )
        if small:
            time_screen(prefix, "combined")
        yield Row(f"combined, {size}", time_screen(prefix, "combined"))
