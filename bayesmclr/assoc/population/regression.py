"""Choosing the regression that suits a sample's phenotype."""

from collections.abc import Callable

from bayesmclr.assoc.population.covariate_fit import NullModel
from bayesmclr.assoc.population.linear_regression import LinearTest
from bayesmclr.assoc.population.logistic_regression import LogisticTest
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.variant_loop import Test


def regression(p_values: str) -> Callable[[Sample], Test | None]:
    """For `run_tests`: logistic regression for affection status, and linear for a trait."""

    def test_for(sample: Sample) -> Test | None:
        kind, null = LogisticTest if sample.binary else LinearTest, NullModel.checked(sample)
        return None if null is None else kind(sample, null, p_values == "saddlepoint")

    return test_for
