"""Choosing and running the regression that suits a sample's phenotype."""

from collections.abc import Callable

from bayesmclr.assoc.covariate_fit import NullModel
from bayesmclr.assoc.linear_regression import LinearTest
from bayesmclr.assoc.logistic_regression import LogisticTest
from bayesmclr.assoc.unrelated import Sample, Test


def checked_null(sample: Sample) -> NullModel:
    """Fit the covariates. A failure is an error on the autosomes; elsewhere it leaves variants untested."""
    null = NullModel.of(sample)
    if not sample.haploid.any():
        null.check(sample)
    return null


def regression(p_values: str) -> Callable[[Sample], Test]:
    """For `run_tests`: logistic regression for affection status, and linear for a trait."""

    def test_for(sample: Sample) -> Test:
        kind = LogisticTest if sample.binary else LinearTest
        return kind(sample, checked_null(sample), p_values == "saddlepoint")

    return test_for
