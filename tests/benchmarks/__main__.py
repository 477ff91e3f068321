"""Run benchmarks and print their table: python -m tests.benchmarks [NAME...]

Each module `bench_NAME` has `run(folder, seed)`, which yields `harness.Row`.
"""

import argparse
import secrets
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
arguments = parser.parse_args()

print(f"Seed {arguments.seed}\n")
print("| Task | Time | Memory | Peer | Peer's time | Speed-up | Remark |\n|---|---|---|---|---|---|---|")
for name in arguments.names or NAMES:
    with tempfile.TemporaryDirectory() as folder:
        for row in import_module(f"tests.benchmarks.bench_{name}").run(Path(folder), arguments.seed):
            cells = [row.task, f"{row.ours.seconds:.2f} s", f"{row.ours.megabytes:,.0f} MB", row.peer, "", ""]
            if row.theirs:
                cells[4:] = f"{row.theirs.seconds:.2f} s", f"{row.theirs.seconds / row.ours.seconds:.1f}"
            print("| " + " | ".join([*cells, row.remark]) + " |", flush=True)
