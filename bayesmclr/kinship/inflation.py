"""The genomic-control lambda that kinship predicts."""

import numpy as np

from bayesmclr.cohort import Cohort
from bayesmclr.kinship.estimation import require_variants
from bayesmclr.kinship.folds import kinship_variants
from bayesmclr.kinship.moments import Deviations
from bayesmclr.kinship.result import Kinship
from bayesmclr.kinship.subjects import Subjects
from bayesmclr.runtime.files import PathLike


def predicted_inflation(
    cohort: Cohort, *, grm: Kinship | PathLike | None = None, threads: int | None = None
) -> float:
    """The mean of the Armitage statistic over null variants, for everyone with a phenotype.

    With e the phenotype less its mean, it is ``(e' K e / e' e) / (mean of K's diagonal - mean of K)``: the
    ratio of Astle and Balding (2009), section 3.2. Without `grm`, K is the genetic correlation, and no
    matrix is built.

    Examples
    --------
    Parents make poor controls for their children, so a pooled test of trios is conservative:

    >>> import bayesmclr as bm
    >>> trios = bm.simulate(trios=200, cases=0, controls=0, variants=10).cohort
    >>> round(predicted_inflation(trios, grm=bm.kinship(trios, kinship_estimator="pedigree")), 2)
    0.33
    """
    subjects = Subjects.of(cohort, grm=grm)
    contrast, size = subjects.outcome - subjects.outcome.mean(), len(subjects)
    if (given := subjects.kinship) is None:
        deviations = Deviations(subjects.members.genotypes, threads=threads)
        sums = deviations.sums(kinship_variants(cohort), contrast.astype(np.float32)[:, None])
        require_variants(sums.variants, cohort)
        product, spread = sums.products[:, 0], sums.squares.mean()
    else:
        rows = subjects.kinship_rows
        product = given.times(contrast, rows)[rows]
        mean = given.times(np.ones(size), rows)[rows].sum(dtype=float) / size**2
        spread = given.table["self_kinship"].iloc[rows].mean() - mean
    return float(contrast @ product / (contrast @ contrast) / spread)
