"""Regression control (Setakis, Stirnadel and Balding 2006): null SNPs as covariates."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats
from bayesmclr.assoc.population.genomic_control import absorb_remainder
from bayesmclr.assoc.population.null_snps import NullSnps
from bayesmclr.assoc.population.regression import regression
from bayesmclr.assoc.population.unrelated import Sample, map_for
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import run_tests, scan_of
from bayesmclr.cohort import Cohort

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def regression_control(
    method: str,
    cohort: Cohort,
    *,
    ancestry: "Eigenmap | None",
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    null_snps: int,
    p_values: str,
    seed: int,
    threads: int | None,
) -> Scan:
    """Regress the phenotype on each variant and on null SNPs from the other chromosomes.

    ``stepwise`` uses those that survive backward elimination. ``shrinkage`` fits them all under a ridge
    penalty, and uses the resulting predictor: see `NullSnps.shrunk`.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> study = bm.simulate(trios=0, cases=300, controls=300, variants=2000, effects=[1.0])
    >>> bm.screen(study.cohort, method="shrinkage").hits()["variant_id"].tolist()
    ['snp1001']
    """
    ancestry = map_for(cohort, ancestry, seed, threads)
    sample = Sample.of(cohort, covariates=covariates, condition=condition, ancestry=ancestry)
    snps = NullSnps.choose(sample, ancestry, null_snps, threads)

    def null_covariates(allowed: Bools) -> Floats:
        return snps.values[:, snps.stepwise(allowed)] if method == "stepwise" else snps.shrunk(allowed)

    parts = (
        (sample.adjusted_for(null_covariates(allowed)), variants) for variants, allowed in snps.segments()
    )
    columns, remarks = absorb_remainder(sample, run_tests(parts, regression(p_values), threads), p_values)
    facts: dict[str, float | str] = {"null SNPs": len(snps.positions)}
    if method == "stepwise":
        facts["null SNPs kept"] = int(snps.stepwise(np.ones(len(snps.positions), bool)).sum())
    else:
        facts["ridge penalty"] = snps.penalty
    return scan_of(cohort, method, columns, [*sample.notes, *remarks], facts)


stepwise, shrinkage = partial(regression_control, "stepwise"), partial(regression_control, "shrinkage")
