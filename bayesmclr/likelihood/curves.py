"""A variant's conditional log-likelihood as a curve in its effect.

The screen's kernel gives the exact value, slope and curvature at fixed knots, and a quintic joins each pair.
A log-likelihood bends on the scale of a whole unit of log relative risk however large the study, so 25 knots
are enough. The sampler's work then does not depend on the people, the strata, dosages or covariates.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmclr.arrays import Floats, Ints
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.fitting import Regressions
from bayesmclr.likelihood.kernel import Evaluation, as_weights, dispersion, evaluate
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.likelihood.terms import Terms

# Knot j is at ((|j| + 3)^2 - 9) / 30: 0.23 apart at zero, and 7.2 at the last.
_SIDE = 12
_STEPS = np.arange(-_SIDE, _SIDE + 1)
KNOTS = np.sign(_STEPS) * ((np.abs(_STEPS) + 3) ** 2 - 9) / 30
PIECES = len(KNOTS) + 1
EXACT_UP_TO = 30
"""Sets with more on their smaller side use the kernel's saddlepoint approximation."""


def pieces(curves: Floats) -> Floats:
    """The polynomials of curves of shape (..., 3, knots), which hold the value and two derivatives.

    Returns
    -------
    numpy.ndarray
        Shape (curves * `PIECES`, 7): an origin, then the coefficients of the distance from it. Beyond the
        last knots a curve is straight.
    """
    value, slope, bend = np.moveaxis(curves.reshape(-1, 3, len(KNOTS)), 1, 0)
    h = np.diff(KNOTS)
    # What the parabola from the left knot misses at the right one.
    a = (np.diff(value) - slope[:, :-1] * h - bend[:, :-1] * h**2 / 2) / h**3
    b = (np.diff(slope) - bend[:, :-1] * h) / h**2
    c = np.diff(bend) / h
    left = np.r_[0, np.arange(len(KNOTS))]
    table = np.zeros((len(value), PIECES, 7))
    table[..., 0], table[..., 1], table[..., 2] = KNOTS[left], value[:, left], slope[:, left]
    higher = [
        bend[:, :-1] / 2,
        10 * a - 4 * b + c / 2,
        (7 * b - 15 * a - c) / h,
        (6 * a - 3 * b + c / 2) / h**2,
    ]
    table[:, 1:-1, 3:] = np.stack(higher, axis=-1)
    return table.reshape(-1, 7)


def interpolate(table: Any, curve: Any, beta: Any, xp: Any = np) -> Any:
    """Curve number `curve` of `pieces` at `beta`. `xp` is NumPy or ``pytensor.tensor``."""
    step = xp.sign(beta) * (xp.sqrt(9 + 30 * xp.abs(beta)) - 3)
    piece = xp.clip(step + (_SIDE + 1), 0, PIECES - 1).astype("int64")
    row = table[curve * PIECES + piece]
    distance, total = beta - row[..., 0], row[..., 6]
    for column in range(5, 0, -1):
        total = total * distance + row[..., column]
    return total


def peak(curves: Floats) -> tuple[Floats, Floats]:
    """Each curve's mode and information there. A weak ridge keeps the mode finite under separation."""
    table, curve = pieces(curves), np.arange(curves[..., 0, 0].size)[:, None]
    mode, reach = np.zeros((len(curve), 1)), KNOTS[-1]
    for _ in range(6):
        grid = mode + reach * np.linspace(-1, 1, 21)
        best = np.argmax(interpolate(table, curve, grid) - grid**2 / 18, axis=1)
        mode, reach = np.take_along_axis(grid, best[:, None], axis=1), reach / 10
    bend = interpolate(table, curve, mode + np.array([-1e-3, 0, 1e-3])) @ [1, -2, 1] / 1e-6
    return mode.reshape(curves.shape[:-2]), np.maximum(-bend, 0).reshape(curves.shape[:-2])


@dataclass(frozen=True, eq=False)
class Lines:
    """Each row's log weight as ``offsets + beta * values``.

    Attributes
    ----------
    values, offsets
        Shape (rows, variants). One column of offsets may serve all variants.
    temper
        One a variant: see `Scores`. The stretch is already in `values`.
    """

    values: Floats
    offsets: Floats
    temper: Floats

    @classmethod
    def of(cls, test: ScoreTest, variants: Ints) -> "Lines":
        """Covariates' effects follow beta, from their fit without the variant to their fit with it."""
        tile = test.design.tile(variants)
        scores = Scores.of([test.sums(tile)])
        values, given = test.arrays(tile)
        values = as_floats(values).astype(float)
        offsets = np.zeros((len(values), 1)) if given is None else given.astype(float)
        if (adjustment := test.adjustment) is None:
            return cls(values * scores.stretch, offsets, scores.temper)
        # Odds ratios do not collapse: a variant's effect makes the covariates' effects grow in proportion.
        fitted = np.broadcast_to((adjustment.predictor - adjustment.offset)[:, None], values.shape)
        both = Regressions(test.terms, np.stack([values, fitted], axis=2), offsets, exact_up_to=8)
        beta, growth = both.maximise(np.zeros((len(variants), 2)), tolerance=1e-3).coefficients.T
        rate = np.nan_to_num(growth * beta / (beta**2 + 0.01))
        return cls((values + np.clip(rate, -0.5, 0.5) * fitted) * scores.stretch, offsets, scores.temper)

    def at(self, terms: Terms, beta: Floats | float) -> Evaluation:
        """The likelihood of `terms` at one effect, or one a variant."""
        weights = as_weights(self.values * beta + self.offsets)
        return evaluate(terms, self.values, weights, exact_up_to=EXACT_UP_TO)

    def curves(self, terms: Terms) -> Floats:
        """Shape (variants, 3, knots): the log-likelihood ratio against no effect, and its two derivatives.

        Related sets repeat each other's evidence, so their curve is scaled to the robust variance.
        """
        used = Lines(self.values[terms.rows], self.offsets[terms.rows], self.temper)
        terms = terms.compacted()
        found = [used.at(terms, knot) for knot in KNOTS]
        curves = np.transpose([(at.log_likelihood, at.score, -at.information) for at in found], (2, 1, 0))
        curves[:, 0] -= curves[:, 0, [_SIDE]]
        if terms.clusters:
            best = used.at(terms, peak(curves)[0])
            curves /= dispersion(best.variance, best.information)[:, None, None]
        return curves / self.temper[:, None, None]
