"""Plain logistic and linear regression, on arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bayesmclr.arrays import Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """A logistic or linear regression.

    Attributes
    ----------
    information
        Minus the second derivative of the log-likelihood, without any penalty.
    predictor
        Each person's fitted log odds, or fitted value.
    """

    coefficients: Floats
    information: Floats
    predictor: Floats

    @classmethod
    def of(cls, design: Floats, outcome: Floats, binary: bool, penalty: Floats | float = 1e-9) -> "Fit":
        """Maximise the log-likelihood less half of `penalty` times each squared coefficient.

        In a linear regression the penalty is in units of the residual variance.
        """
        ridge = np.diag(np.broadcast_to(penalty, design.shape[1]))
        if not binary:
            gram = design.T @ design
            coefficients = np.linalg.solve(gram + ridge, design.T @ outcome)
            predictor = design @ coefficients
            variance = ((outcome - predictor) ** 2).sum() / max(len(design) - len(gram), 1)
            return cls(coefficients, gram / max(variance, 1e-300), predictor)

        def objective(coefficients: Floats) -> float:
            signed = (1 - 2 * outcome) * (design @ coefficients)
            return -np.logaddexp(0, signed).sum() - coefficients @ ridge @ coefficients / 2

        coefficients = np.zeros(design.shape[1])
        for _ in range(60):
            risk = expit(design @ coefficients)
            scaled = design * np.sqrt(risk * (1 - risk))[:, None]
            information, gradient = scaled.T @ scaled, design.T @ (outcome - risk) - ridge @ coefficients
            step = np.linalg.solve(information + ridge, gradient)
            if step @ gradient < 1e-9:
                break
            reached = objective(coefficients)
            while objective(coefficients + step) < reached - 1e-6:
                step /= 2
            coefficients = coefficients + step
        return cls(coefficients, information, design @ coefficients)


def orthonormal_design(columns: Floats) -> Floats:
    """A constant column, then an orthonormal basis of what `columns` add to it."""
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    vectors, sizes, _ = np.linalg.svd(
        (varying - varying.mean(axis=0)) / varying.std(axis=0), full_matrices=False
    )
    return np.column_stack([np.full(len(columns), len(columns) ** -0.5), vectors[:, sizes > 1e-4]])
