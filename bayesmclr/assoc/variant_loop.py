"""The one loop over variants, and making a `Scan` of the columns that it gathers."""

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


def untested(variants: int) -> Columns:
    """The `COLUMNS` of so many variants, before any is tested."""
    return {name: np.full(variants, np.nan) for name in COLUMNS}


def run_tests(
    parts: Iterable[tuple[Sample, Ints | None]],
    test_for: Callable[[Sample], Test | None],
    threads: int | None,
) -> Columns:
    """Test each part's variants (None for all) in its sample. Variants that cannot be tested get NaN."""
    columns: Columns = {}
    for sample, variants in parts:
        count = len(sample.cohort.variants)
        columns = columns or untested(count)
        for inheritance, rows in by_inheritance(
            sample.cohort, np.arange(count) if variants is None else variants
        ):
            if (carriers := sample.carriers(inheritance)).varies and (test := test_for(carriers)):
                jobs = [(test, block) for block in split(rows, 16 * carriers.lanes)]
                scan_blocks(jobs, count, threads, into=columns)
    return columns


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
    nowhere = np.zeros(len(cohort.variants), bool)
    code = statistics.pop("separated", nowhere) + 2 * statistics.pop("unpoolable", nowhere)
    flag = pd.Series(pd.array(["", "separation", "pooling", "pooling,separation"], dtype=str).take(code))
    table = Scan.tabulate(cohort, statistics | {"flag": flag})
    return Scan(table, method, notes=tuple(notes), facts=facts or {}, people=people)


def scan_blocks(
    jobs: Sequence[tuple[Test, Ints]], variants: int, threads: int | None, into: Columns | None = None
) -> Columns:
    """Run each job's test on its block, and gather columns over all `variants`.

    A variant that is in no block gets NaN, or zero in a column that has no such value. Tests that are too
    large to hold at once can take turns, each writing `into` the same columns.
    """

    def run(number: int) -> Columns:
        test, block = jobs[number]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return test(block)

    columns = {} if into is None else into
    for (_, block), found in zip(jobs, screen_blocks(run, range(len(jobs)), threads), strict=True):
        for name, values in found.items():
            if name not in columns:
                columns[name] = np.full(variants, np.nan if values.dtype.kind == "f" else 0, values.dtype)
            columns[name][block] = values
    return columns
