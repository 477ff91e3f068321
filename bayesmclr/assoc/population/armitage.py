"""The Armitage trend test, which makes no allowance for ancestry."""

from collections.abc import Sequence

import pandas as pd

from bayesmclr.assoc.population.allele_tables import StratifiedTest
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import Columns, run_tests, scan_of
from bayesmclr.cohort import Cohort


def armitage(
    cohort: Cohort,
    *,
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    p_values: str,
    threads: int | None,
) -> Scan:
    """Test for a trend of the phenotype in the allele count.

    Among N people with a call, z is sqrt(N) times the correlation of count and status, and beta is the log
    odds ratio of alleles. With covariates it is the score test of logistic regression, and with a
    quantitative trait that of linear regression.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> study = bm.simulate(trios=0, cases=300, controls=300, variants=100, fst=0, effects=[1.0])
    >>> bm.screen(study.cohort, method="armitage").hits()["variant_id"].tolist()
    ['snp51']
    """
    sample = Sample.of(cohort, covariates=covariates, condition=condition)
    notes = [*sample.notes, "This test makes no allowance for ancestry."]
    return scan_of(cohort, "armitage", trend(sample, p_values, threads), notes)


def trend(sample: Sample, p_values: str, threads: int | None) -> Columns:
    """The trend test at every variant."""
    if sample.binary and not sample.covariates.size:
        guarded = p_values == "saddlepoint"
        return run_tests(
            [(sample, None)], lambda some: StratifiedTest(some, "trend_variance", guarded), threads
        )
    from bayesmclr.assoc.population.regression import regression

    return run_tests([(sample, None)], regression(p_values), threads)
