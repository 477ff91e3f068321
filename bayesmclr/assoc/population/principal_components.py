"""Adjustment for the eigenmap's axes: by regression, and in EIGENSTRAT's linear form."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.assoc.matched.estimates import ONE_STEP_UP_TO
from bayesmclr.assoc.population.covariate_fit import NullModel
from bayesmclr.assoc.population.linear_axes import ancestry_snps, linear_axes
from bayesmclr.assoc.population.linear_regression import LinearTest
from bayesmclr.assoc.population.logistic_regression import LogisticTest
from bayesmclr.assoc.population.regression import regression
from bayesmclr.assoc.population.unrelated import Sample, map_for, require_mapped
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import Columns, Test, run_tests, scan_of
from bayesmclr.cohort import Cohort
from bayesmclr.numerics.tails import normal_log_p

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def adjust_for_axes(
    method: str,
    cohort: Cohort,
    *,
    ancestry: "Eigenmap | None",
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    p_values: str,
    seed: int,
    threads: int | None,
) -> Scan:
    """Test each variant with all of the eigenmap's axes as covariates.

    Given coordinates and principal components are used as they are. A spectral map's axes bend with
    admixture, so the principal components that they lead to stand in for them.

    ``pc`` is logistic regression. For ``eigenstrat``, z is sqrt(N - K - 1) times the correlation of status
    and allele count, each less its linear regression on the K axes (Price et al. 2006). That assumes that
    status has the same variance at every ancestry, so the default p is the logistic one. With a
    quantitative trait, both methods are linear regression.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> study = bm.simulate(trios=0, cases=300, controls=300, variants=2000, effects=[1.0])
    >>> bm.screen(study.cohort, method="pc").hits()["variant_id"].tolist()
    ['snp1001']
    """
    ancestry = require_mapped(map_for(cohort, ancestry, seed, threads))
    sample = Sample.of(cohort, covariates=covariates, condition=condition, ancestry=ancestry)
    spectral = ancestry.basis is not None and ancestry.basis.route != "linear"
    axes = linear_axes(sample, ancestry_snps(cohort, ancestry), threads) if spectral else sample.axes
    linear_form = method == "eigenstrat" and sample.binary
    test_for = partial(_linear_form, p_values == "saddlepoint") if linear_form else regression(p_values)
    columns = run_tests([(sample.adjusted_for(axes), None)], test_for, threads)
    return scan_of(cohort, method, columns, sample.notes, {"axes adjusted for": ancestry.dims})


def _linear_form(guarded: bool, sample: Sample) -> Test | None:
    if (null := NullModel.checked(sample)) is None:
        return None
    logistic = LogisticTest(sample, null, guarded, ONE_STEP_UP_TO)
    as_trait = replace(sample, binary=False)
    linear = LinearTest(as_trait, NullModel.of(as_trait), guarded=False)

    def test(variants: Ints) -> Columns:
        columns = logistic(variants)
        columns["z"] = z = np.where(np.isnan(columns["z"]), np.nan, linear(variants)["z"])
        return columns if guarded else columns | {"neg_log_10_p_value": np.abs(normal_log_p(z)) / np.log(10)}

    return test


pc, eigenstrat = partial(adjust_for_axes, "pc"), partial(adjust_for_axes, "eigenstrat")
