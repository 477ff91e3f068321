"""Running a population-based test over blocks of variants, and making a `Scan` of its columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.scan import Scan
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.runtime.checkpoints import Columns, screen_blocks
from bayesmclr.runtime.parallel import split

type Test = Callable[[Ints], Columns]
"""From positions of variants to any of `COLUMNS`, and perhaps ``separated``."""

COLUMNS = ("effect_allele_frequency", "beta", "standard_error", "z", "neg_log_10_p_value")


def run_tests(
    parts: Iterable[tuple[Sample, Ints | None]],
    test_for: Callable[[Sample], Test | None],
    threads: int | None,
) -> Columns:
    """Test each part's variants (None for all) in its sample. Variants that cannot be tested get NaN."""
    columns: Columns = {}
    for sample, variants in parts:
        count = len(sample.cohort.variants)
        columns = columns or {name: np.full(count, np.nan) for name in COLUMNS}
        columns.setdefault("separated", np.zeros(count, bool))
        for inheritance, rows in by_inheritance(
            sample.cohort, np.arange(count) if variants is None else variants
        ):
            if (carriers := sample.carriers(inheritance)).varies and (test := test_for(carriers)):
                fill(columns, test, split(rows, 16 * carriers.lanes), threads)
    return columns


def fill(columns: Columns, test: Test, blocks: list[Ints], threads: int | None) -> None:
    """Write each block's results into `columns`."""

    def run(variants: Ints) -> Columns:
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return test(variants)

    for block, found in zip(blocks, screen_blocks(run, blocks, threads), strict=True):
        for name, values in found.items():
            columns[name][block] = values


def joined(parts: Iterable[Columns]) -> Columns:
    """The columns of consecutive tiles, end to end."""
    found = list(parts)
    return {name: np.concatenate([part[name] for part in found]) for name in found[0]}


def scan_of(
    cohort: Cohort,
    method: str,
    columns: Columns,
    notes: Sequence[str],
    facts: Mapping[str, float | str] | None = None,
    people: pd.DataFrame | None = None,
) -> Scan:
    """The result of a method, from the columns of `run_tests` and perhaps ``unpoolable``."""
    statistics = dict(columns)
    code = statistics.pop("separated") + 2 * statistics.pop("unpoolable", np.zeros(1, int))
    flag = pd.Series(pd.array(["", "separation", "pooling", "pooling,separation"], dtype=str).take(code))
    table = Scan.tabulate(cohort, statistics | {"flag": flag})
    return Scan(table, method, notes=tuple(notes), facts=facts or {}, people=people)


def scan_blocks(jobs: Sequence[tuple[Test, Ints]], variants: int, threads: int | None) -> Columns:
    """Run each job's test on its block, and gather columns over all `variants`.

    A variant that is in no block gets NaN, or zero in a column that has no such value.
    """

    def run(number: int) -> Columns:
        test, block = jobs[number]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return test(block)

    columns: Columns = {}
    for (_, block), found in zip(jobs, screen_blocks(run, range(len(jobs)), threads), strict=True):
        for name, values in found.items():
            if name not in columns:
                columns[name] = np.full(variants, np.nan if values.dtype.kind == "f" else 0, values.dtype)
            columns[name][block] = values
    return columns
