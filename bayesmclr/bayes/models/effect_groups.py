"""Groups of variants that each learn their own sizes of effect."""

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.bayes.problem import Problem
from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import read_grid
from bayesmclr.io.text import occurs_in

MOST_GROUPS = 12
FREQUENCY_BANDS = {"under 1%": 0.01, "1-5%": 0.05, "5-20%": 0.2, "20-50%": 1.0}


def effect_groups(problem: Problem) -> tuple[Ints, list[str]]:
    """The group of each of the cohort's variants, and the groups' names."""
    source, ids = problem.effect_groups, problem.cohort.variants["variant_id"]
    if source is None:
        return np.zeros(len(ids), np.int64), ["all"]
    if isinstance(source, str) and source == "frequency":
        if problem.scan is None:
            raise InputError("Effects by frequency are learned from a screen. Pass the scan too.")
        frequency = problem.scan.table["effect_allele_frequency"].fillna(0).to_numpy()
        band = np.searchsorted(
            [*FREQUENCY_BANDS.values()], np.minimum(frequency, 1 - frequency), side="right"
        )
        used, group = np.unique(band, return_inverse=True)
        return group, [[*FREQUENCY_BANDS][number] for number in used]

    grid = read_grid(source)
    if grid.misfits:
        line, cells_there = next(iter(grid.misfits.items()))
        raise InputError(
            f"{grid.name}, line {line}: {len(cells_there)} values, where the table has {grid.cells.shape[1]} "
            "columns. Separate the columns by tabs or commas if a group's name has spaces."
        )
    cells = grid.cells.iloc[:, :2].drop_duplicates()
    cells = cells[occurs_in(cells.iloc[:, 0], ids)]
    if cells.shape[1] < 2 or cells.empty:
        raise InputError(
            f"{grid.name} gives a group to none of the {len(ids):,} variants (the first is {ids.iloc[0]!r}). "
            "It needs variant IDs in its first column and groups in its second."
        )
    labels = cells.iloc[:, 1].set_axis(cells.iloc[:, 0])
    if len(repeats := labels.index[labels.index.duplicated()]):
        raise InputError(f"{grid.name} puts variant {repeats[0]!r} in two groups. Keep one.")
    group, names = pd.factorize(labels.reindex(ids).replace(["", "NA"], None).fillna("unlisted"), sort=True)
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"{grid.name} has {len(names):,} groups, and the limit is {MOST_GROUPS}. Merge some."
        )
    return group, names.tolist()
