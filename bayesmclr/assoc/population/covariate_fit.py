"""Regression of the outcome on covariates alone, and what the tests of variants need from that fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.errors import InputError
from bayesmclr.genotypes.residuals import Residuals
from bayesmclr.numerics.regression import Fit, orthonormal_design
from bayesmclr.runtime.parallel import split

PEOPLE_PER_COVARIATE = 3


@dataclass(frozen=True, eq=False)
class NullModel:
    """The fit without any tested variant. Each array has one row a person.

    Attributes
    ----------
    weights
        The variance of each person's status, or 1 for a trait.
    columns
        The covariates and a constant, orthonormal under `weights`, so their information is the identity.
    """

    predictor: Floats
    residuals: Floats
    weights: Floats
    columns: Floats

    @classmethod
    def of(cls, sample: Sample) -> "NullModel":
        """Fit a sample's covariates."""
        basis = orthonormal_design(sample.covariates)
        predictor = Fit.of(basis, sample.outcome, sample.binary).predictor
        fitted = expit(predictor) if sample.binary else predictor
        weights = fitted * (1 - fitted) if sample.binary else np.ones(len(sample))
        variances, axes = np.linalg.eigh(basis.T @ (basis * weights[:, None]))
        # A covariate that marks a group of cases only, or of controls only, has lost all weight.
        kept = variances > 1e-7
        columns = (basis @ (axes[:, kept] / np.sqrt(variances[kept]))).astype(np.float32)
        return cls(predictor, sample.outcome - fitted, weights, columns)

    @classmethod
    def checked(cls, sample: Sample) -> "NullModel | None":
        """The fit, if it leaves anything to test. If not, that is None on X, Y or MT, and else an error."""
        null = cls.of(sample)
        count = null.columns.shape[1] - 1
        perfect = null.residuals.var() < 1e-6 * sample.outcome.var()
        if not perfect and len(sample) >= PEOPLE_PER_COVARIATE * (count + 1):
            return null
        if sample.inheritance != "autosomal":
            return None
        if perfect:
            raise InputError(
                f"Ancestry or the covariates predict the phenotype of all {len(sample):,} people perfectly, "
                "so no variant can be tested. Remove any covariate that stands for it, such as the source."
            )
        raise InputError(
            f"{len(sample):,} people are too few to fit {count:,} covariates and a variant: each needs "
            f"{PEOPLE_PER_COVARIATE} people or more. Use fewer covariates or axes."
        )

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals(self.columns, self.columns.T * self.weights, np.arange(len(self.weights)))

    def adjusted(self, tile: Array) -> Floats:
        """A tile's values less their weighted regression on `columns`, with NaN where absent."""
        return self._residuals(tile, centred=True)

    def solve(self, sides: Floats, lanes: Ints, weights: Floats) -> None:
        """Divide `sides`, of shape (2, columns, all lanes), by the exact information in `lanes`, in place.

        `weights` has shape (people, len(lanes)), and is zero for a missing call.
        """
        for some in split(np.arange(len(lanes)), max(1, 2**20 // self.columns.size)):
            information = (self.columns.T * weights.T[some, None, :]) @ self.columns
            information = information + 1e-6 * np.eye(len(information[0]))
            sides[:, :, lanes[some]] = np.linalg.solve(information, sides[:, :, lanes[some]].T).T
