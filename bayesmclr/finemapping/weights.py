"""Users' prior weights for variants."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesmclr.errors import InputError
from bayesmclr.io.tables.grid import read_grid
from bayesmclr.io.text import occurs_in
from bayesmclr.runtime.files import PathLike

type WeightSource = PathLike | pd.DataFrame | pd.Series | Mapping[str, float]


def read_weights(source: WeightSource) -> pd.Series:
    """Weights by variant ID, from a mapping or a table of two columns, with or without a header."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).reset_index()
    grid = read_grid(source)
    if grid.cells.shape[1] != 2 or grid.misfits:
        raise InputError(f"{grid.name} needs two columns throughout: a variant's ID and its prior weight.")
    ids, text = grid.cells[0], grid.cells[1]
    weights = pd.to_numeric(text, errors="coerce")
    if grid.header is None and np.isnan(weights.iloc[0]) and len(weights) > 1:
        ids, text, weights = ids.iloc[1:], text.iloc[1:], weights.iloc[1:]
    if len(wrong := text[~(np.isfinite(weights) & (weights >= 0))]):
        raise InputError(
            f"{grid.name}, line {wrong.index[0]}: the prior weight {wrong.iloc[0]!r} is not a number "
            "of 0 or more."
        )
    if len(twice := ids[ids.duplicated()]):
        raise InputError(
            f"{grid.name}, line {twice.index[0]}: {twice.iloc[0]!r} is listed again. Keep one row."
        )
    return pd.Series(weights.to_numpy(float), ids.to_numpy())


def require_overlap(weights: pd.Series, ids: pd.Series) -> None:
    """Refuse weights that name none of the variants `ids`."""
    if not occurs_in(pd.Series(weights.index), ids).any():
        raise InputError(
            f"None of the {len(weights):,} variants with a prior weight (first: {weights.index[0]!r}) is in "
            f"the genotypes. Use their IDs, such as {ids.iloc[0]!r}."
        )
