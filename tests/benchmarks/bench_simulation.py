"""Writing a simulated case-control study, beside PLINK's simulator of unstructured ones."""

from tests.benchmarks.harness import BAYESMCLR, Row, timed


def run(folder, seed):
    for people, variants in [(4000, 20_000), (100_000, 10_000)]:
        design = ["--trios", 0, "--cases", people // 4, "--controls", people - people // 4]
        ours = timed(
            [
                *BAYESMCLR,
                "simulate",
                "--out",
                folder / "ours",
                *design,
                "--variants",
                variants,
                "--seed",
                seed,
            ]
        )
        (folder / "null.sim").write_text(f"{variants} snp 0.1 0.9 1 1\n")
        counts = ["--simulate-ncases", people // 4, "--simulate-ncontrols", people - people // 4]
        theirs = timed(
            ["plink1.9", "--simulate", folder / "null.sim", *counts, "--make-bed", "--out", folder / "theirs"]
        )
        task = f"Simulate {people:,} people at {variants:,} variants"
        yield Row(task, ours, "plink1.9 --simulate", theirs, "PLINK draws one population; ours three")
