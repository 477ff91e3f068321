"""Studies placed on a given map, and slow or independent ways to match them."""

import os
import subprocess
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort

RSCRIPT = os.environ.get("RSCRIPT", "Rscript")


def placed_study(affected, controls, probands=0, **columns):
    """A cohort and its map. People are `a0`... and `c0`...; the first `probands` have parents."""
    names = [f"a{n}" for n in range(len(affected))] + [f"c{n}" for n in range(len(controls))]
    people = pd.DataFrame(
        {"FID": names, "IID": names, "status": np.repeat([1, 0], [len(affected), len(controls)])}
    )
    people = people.assign(father="", mother="", **columns)
    people.loc[: probands - 1, ["father", "mother"]] = ["father", "mother"]
    parents = [
        people[:probands].assign(IID=who, father="", mother="", status=0) for who in ("father", "mother")
    ]
    samples = pd.concat([people, *parents], ignore_index=True)
    cohort = Cohort.from_arrays(np.zeros((1, len(samples))), samples)
    return cohort, SimpleNamespace(table=people[["FID", "IID"]], coordinates=np.vstack([affected, controls]))
