"""Users' covariates as a numeric matrix."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.tables.covariates import Covariates
from bayesmclr.runtime.files import PathLike
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def covariate_matrix(cohort: Cohort, *sources: PathLike | pd.DataFrame | None) -> pd.DataFrame | None:
    """One float row for each of the cohort's people, from all `sources`; None if there are none.

    A text column becomes indicators of all its levels but the first. Someone with no value gets NaN.
    """
    matrix = pd.concat([Covariates.read(cohort, source).matrix for source in sources], axis=1)
    return matrix if matrix.shape[1] else None


def with_known_covariates(
    strata: Strata, cohort: Cohort, covariates: pd.DataFrame | None
) -> tuple[Strata, int]:
    """Strata without the people who lack a covariate, and their number. Such a proband stands alone."""
    if covariates is None:
        return strata, 0
    table = strata.table
    stratum = pd.factorize(table["stratum"])[0]
    lacking = covariates.isna().any(axis=1).to_numpy()[cohort.positions(table)] & (
        np.bincount(stratum)[stratum] > 1
    )
    table = table.assign(stratum=np.where(lacking, -1 - np.arange(len(table)), stratum))
    known = Strata(table[~lacking | (table["role"] == "proband")])
    if lacking.any() and not known.effective_sample_size:
        emptiest = covariates.isna().sum().idxmax()
        raise InputError(
            f"{lacking.sum():,} of the {len(table):,} people in strata lack a covariate (most often "
            f"{emptiest!r}), which leaves nobody to compare. Fill it in or remove it."
        )
    return known, int(lacking.sum())


def leading_axes(ancestry: "Eigenmap | None", count: int) -> pd.DataFrame | None:
    """The first `count` axes of an eigenmap, as a table of covariates."""
    if not count:
        return None
    if ancestry is None or count < 0:
        raise InputError(
            f"residual_axes is {count}; it must be positive, and needs the eigenmap as ancestry=."
        )
    axes = [name for name in ancestry.table if name.startswith("EV")][:count]
    return ancestry.table[["FID", "IID", *axes]] if axes else None
