"""The analyses that several reproductions run, set up as the papers describe them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.ancestry import Eigenmap, eigenmap
from bayesmclr.arrays import Bools, Floats
from bayesmclr.assoc import screen
from bayesmclr.cohort import Cohort
from bayesmclr.strata import Strata

DEFAULT, RECIPE = "mCLR", "mCLR, paper's recipe"


def log_p(cohort: Cohort, strata: Strata | None = None, **options: Any) -> pd.Series:
    """Each variant's -log10 p from `screen`."""
    return screen(cohort, strata, **options).table["neg_log_10_p_value"]


def recipe_log_p(cohort: Cohort, strata: Strata, threads: int | None) -> pd.Series:
    """mCLR as published: three pseudo-controls in every stratum, chi-square tails and no batch check."""
    return log_p(cohort, strata, pseudo_controls="all", p_values="normal", batch_check=False, threads=threads)


def combined_log_p(cohort: Cohort, threads: int | None) -> pd.Series:
    """The combined analysis as the mCLR paper ran it, without first testing whether pooling is safe."""
    return log_p(cohort, method="combined", p_values="normal", batch_check=False, threads=threads)


def unlinked_map(cohort: Cohort, **options: Any) -> Eigenmap:
    """The eigenmap of simulated variants, which have no LD to thin."""
    return eigenmap(cohort, tag_method="none", keep_long_range_ld=True, **options)


def given_map(cohort: Cohort, coordinates: Floats) -> Eigenmap:
    """An eigenmap that puts the cohort's people at `coordinates`."""
    axes = {f"EV{number}": axis for number, axis in enumerate(coordinates.T.astype(float), 1)}
    return Eigenmap.from_table(cohort.samples[["FID", "IID"]].assign(**axes), cohort)


def with_affected(cohort: Cohort, affected: Bools) -> Cohort:
    """The cohort with these people as cases and all others as controls."""
    return replace(cohort, samples=cohort.samples.assign(status=np.asarray(affected, float)))
