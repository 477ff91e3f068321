"""Run benchmarks and print their tables: python -m tests.benchmarks [NAME...] [--write]

Each module `bench_NAME` has `run(folder, seed)`, which yields rows: dictionaries, or `harness.Row`.
"""

import argparse
import re
import secrets
import tempfile
from importlib import import_module
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"


def table(rows):
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
parser.add_argument("--write", action="store_true", help=f"replace the tables in docs/{PAGE.name}")
arguments = parser.parse_args()

for name in arguments.names or NAMES:
    print(f"\n{name}, seed {arguments.seed}", flush=True)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for row in import_module(f"tests.benchmarks.bench_{name}").run(Path(folder), arguments.seed):
            rows.append(row if isinstance(row, dict) else row.cells())
            print(" | ".join(rows[-1].values()), flush=True)
    if arguments.write:
        section = f"<!-- {name}, seed {arguments.seed} -->\n\n{table(rows)}\n\n<!-- end -->"
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(re.sub(rf"<!-- {name}\b.*?<!-- end -->", section, page, flags=re.S), encoding="utf-8")
