"""The whole eigenmap, from tag SNPs to clusters, against PLINK 2's approximate PCA alone."""

from tests.benchmarks.harness import Row, simulated_bed, timed_plink2, timed_python

# People, variants, and how PLINK 2 does its PCA. It is not run on the largest study.
STUDIES = [(2000, 20_000, []), (10_000, 20_000, ["approx"]), (100_000, 30_000, None)]


def run(folder, seed):
    for people, variants, mode in STUDIES:
        prefix = folder / f"eigenmap{people}"
        cases = people // 10
        simulated_bed(prefix, trios=0, cases=cases, controls=people - cases, variants=variants, seed=seed)
        task = f"Eigenmap of {people:,} people on {variants:,} SNPs"
        code = f"bm.eigenmap(bm.read({f'{prefix}.bed'!r})).save({f'{prefix}.tsv'!r})"
        if mode is None:
            yield Row(task, timed_python(code))
        else:
            ours = timed_python(code, repeats=2)
            theirs = timed_plink2("--bfile", prefix, "--pca", *mode, "--out", prefix)
            yield Row(task, ours, " ".join(["plink2 --pca", *mode]), theirs)
