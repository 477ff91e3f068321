"""The conditional likelihood of several coefficients at once, as a PyTensor operation on the screen's kernel.

Curves serve one coefficient. Here every gradient is a pass over the sets, so identical sets are counted once.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from inspect import getsource
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numba import njit
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesmclr.arrays import Floats, Ints
from bayesmclr.bayes.backend.compilation import MODE, ROOT
from bayesmclr.errors import InputError
from bayesmclr.likelihood import kernel as likelihood
from bayesmclr.likelihood.analysis import Trusted
from bayesmclr.likelihood.curves import EXACT_UP_TO
from bayesmclr.likelihood.fitting import Fits, Regressions
from bayesmclr.likelihood.kernel import LARGEST_PREDICTOR, add_weighted, dispersion
from bayesmclr.likelihood.terms import Terms

MOST_WORK = 2_000_000
"""Rows times coefficients in one gradient, which then takes some tens of milliseconds."""


@dataclass(frozen=True, eq=False)
class Regression:
    """One conditional-logistic regression with independent normal priors.

    Attributes
    ----------
    predictors, offsets
        Shapes (rows, p) and (rows,). A row with a NaN is absent.
    prior_scales
        Shape (p,).
    tested
        How many of the leading predictors are of interest.
    tilt, temper
        The log-likelihood is taken as (l(coefficients) - tilt @ coefficients) / temper.
    """

    terms: Terms
    predictors: Floats
    offsets: Floats
    prior_scales: Floats
    tested: int
    tilt: Floats
    temper: float

    @classmethod
    def of(cls, part: Trusted, tested: Floats, scales: Floats, covariate_scale: float) -> "Regression":
        """The regression on the columns `tested`, whose priors have `scales`, and on the covariates.

        The first columns are the variants of `part`. They share one temper, which is the largest of theirs.
        """
        test, variants, trust = part
        adjustment, count = test.adjustment, tested.shape[1]
        stretch, temper = np.full(count, test.overfit), test.overfit
        if len(variants):
            scores = test.scores(variants)
            stretch = np.resize(scores.stretch * trust.enrichment, count)
            temper = float((scores.temper * trust.temper).max())
        covariates: Floats = np.empty((len(tested), 0))
        offsets: Floats = np.zeros(len(tested))
        if adjustment:
            tested, covariates, offsets = (
                adjustment.beside_refitted(tested),
                adjustment.refitted[0],
                adjustment.offset,
            )
        scales = np.r_[scales, np.full(covariates.shape[1], covariate_scale)]
        tilt = np.pad(trust.tilt * scores.temper if len(variants) else [], (0, len(scales) - len(variants)))
        return cls(
            test.terms,
            np.hstack([tested * stretch, covariates], dtype=float),
            offsets,
            scales,
            count,
            tilt,
            temper,
        )

    def widened(self, spare: Floats) -> "Regression":
        """The same regression with the `spare` columns too, whose priors are standard normal."""
        more = spare.shape[1]
        return replace(
            self,
            predictors=np.hstack([self.predictors, spare]),
            prior_scales=np.r_[self.prior_scales, np.ones(more)],
            tilt=np.pad(self.tilt, (0, more)),
        )

    def laplace(self) -> tuple[Floats, Floats, float]:
        """The posterior's mode, a root of its covariance there, and the power that related sets call for."""
        likelihood = Regressions(
            self.terms, self.predictors[:, None], self.offsets[:, None], exact_up_to=EXACT_UP_TO
        )

        def peak(power: float) -> Fits:
            prior = np.diag(self.prior_scales**-2.0) / power
            return replace(likelihood, precision=prior).maximise(np.zeros((1, len(prior))), tolerance=1e-6)

        best = peak(power := 1 / self.temper)
        if self.terms.clusters:
            at = likelihood.at(best.coefficients)
            ratios = at.robust_covariance[0].diagonal() / at.covariance[0].diagonal()
            power /= float(dispersion(ratios[: self.tested].sum(), self.tested))
            best = peak(power)
        return best.coefficients[0], np.linalg.cholesky(best.covariance[0] / power), power

    def patterns(self) -> tuple[Terms, Ints]:
        """One of each kind of set that carries information, and how many there are, the rarest first."""
        terms = self.terms.among(~np.isnan(self.predictors[self.terms.rows]).any(axis=1))
        if not len(terms):
            return terms, np.zeros(0, np.int64)
        rows = np.column_stack([self.predictors, self.offsets])[terms.rows]
        kind = np.unique(rows, axis=0, return_inverse=True)[1]
        # The sum of a random word for each member names a set, whatever the order of its members.
        words = np.random.default_rng(0).integers(2**64, size=2 * len(kind), dtype=np.uint64)
        names = np.add.reduceat(words[2 * kind + terms.is_case], terms.starts[:-1])
        _, first, counts = np.unique(names, return_index=True, return_counts=True)
        varies = np.bincount(terms.member_of, kind != kind[terms.starts[terms.member_of]])[first] > 0
        order = np.argsort(counts[varies], kind="stable")
        label = np.full(len(terms), -1)
        label[first[varies][order]] = np.arange(len(order))
        kept = label[terms.member_of] >= 0
        sets = Terms.gather(terms.rows[kept], label[terms.member_of][kept], terms.is_case[kept])
        return sets, counts[varies][order]


def add_coefficients(regressions: Sequence[Regression], inflation: float) -> Any:
    """Add independent regressions of one size to the current model. Returns coefficients (regressions, p).

    The sampler's variables are whitened by Laplace's approximation, so collinear predictors cost nothing.
    """
    modes, roots, tempering = zip(*(regression.laplace() for regression in regressions), strict=True)

    model = pm.modelcontext(None)
    model.add_coords({"regression": np.arange(len(modes)), "coefficient": np.arange(len(modes[0]))})
    scales = pm.Data("prior_scales", np.array([each.prior_scales for each in regressions]))
    coefficients = pm.Normal("_coefficients", 0, scales, dims=("regression", "coefficient"))
    pm.Data(MODE, np.array(modes))
    pm.Data(ROOT, np.array(roots))
    add_exact_likelihood(regressions, coefficients, [power / inflation for power in tempering])
    return coefficients


def add_exact_likelihood(
    regressions: Sequence[Regression], coefficients: Any, tempering: Sequence[float]
) -> None:
    """Add the likelihoods at `coefficients`, of shape (regressions, p), each to a power in `tempering`."""
    sets: list[Terms] = []
    values, offsets, runs, powers = [], [], [], []
    for number, regression in enumerate(regressions):
        terms, counts = regression.patterns()
        values.append(regression.predictors[terms.rows])
        offsets.append(regression.offsets[terms.rows])
        counted, starts = np.unique(counts, return_index=True)
        done = sum(len(earlier) for earlier in sets)
        runs.append(
            np.column_stack(
                [np.full(len(starts), number), done + starts, done + np.r_[starts, len(terms)][1:]]
            )
        )
        sets.append(terms)
        powers.append(counted)
    work = sum(
        (np.diff(terms.starts) * np.where(terms.chosen > EXACT_UP_TO, 4, terms.chosen)).sum()
        for terms in sets
    ) * len(regressions[0].prior_scales)
    if work > MOST_WORK:
        raise InputError(
            f"This model has {work:,} terms in each gradient, and the limit is {MOST_WORK:,}. "
            "Name fewer variants or covariates, or use the hierarchical model, which has no such limit."
        )
    data = {
        "predictors": np.concatenate(values),
        "offsets": np.concatenate(offsets),
        "starts": np.cumsum(np.concatenate([[0], *(np.diff(terms.starts) for terms in sets)])),
        "chosen": np.concatenate([terms.chosen for terms in sets]),
        "sign": np.concatenate([terms.sign for terms in sets]),
        "runs": np.concatenate(runs),
        "powers": np.concatenate([counts * power for counts, power in zip(powers, tempering, strict=True)]),
    }
    tilts = pm.Data(
        "tilts", np.array([each.tilt * power for each, power in zip(regressions, tempering, strict=True)])
    )
    exact = _LogLikelihood()(coefficients, *(pm.Data(*item) for item in data.items()))[0]
    pm.Potential("likelihood", exact - (tilts * coefficients).sum())


@njit(nogil=True, cache=True)
def _log_likelihood(
    coefficients: Floats,
    predictors: Floats,
    offsets: Floats,
    starts: Ints,
    chosen: Ints,
    sign: Ints,
    runs: Ints,
    powers: Floats,
) -> tuple[Floats, Floats]:
    """Each row of `runs` is a regression's number and a range of sets that share one of `powers`."""
    p = predictors.shape[1]
    total, gradient = 0.0, np.zeros(coefficients.shape)
    weights, rows = np.empty(predictors.shape), np.arange(len(predictors))
    cluster, sums, logarithm = np.zeros(len(chosen), np.int64), np.empty((1, 2, p)), np.empty(p)
    for run in range(len(runs)):
        regression, first, last = runs[run]
        for row in range(starts[first], starts[last]):
            linear = offsets[row]
            for column in range(p):
                linear += predictors[row, column] * coefficients[regression, column]
            weights[row] = np.exp(min(max(linear, -LARGEST_PREDICTOR), LARGEST_PREDICTOR))
        sums[:], logarithm[:] = 0.0, 0.0
        sets = starts[first : last + 1], chosen[first:last], sign[first:last], cluster
        add_weighted(predictors, weights, rows, *sets, EXACT_UP_TO, sums, logarithm)
        total += powers[run] * logarithm[0]
        for column in range(p):
            gradient[regression, column] += powers[run] * sums[0, 0, column]
    return np.array(total), gradient


class _LogLikelihood(Op):
    """`_log_likelihood`. Its second output is the gradient of its first."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.dscalar(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        outputs[0][0], outputs[1][0] = _log_likelihood(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position == 0] * 2 for position in range(len(node.inputs))]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        data = [DisconnectedType()() for _ in inputs[1:]]
        if not isinstance(cotangents[1].type, DisconnectedType):
            return [grad_not_implemented(self, 0, inputs[0], "no second derivatives"), *data]
        return [cotangents[0] * outputs[1], *data]


@register_funcify_default_op_cache_key(_LogLikelihood)
def _compile(op: Op, node: Apply, **_: Any) -> tuple[Any, int]:
    """PyTensor's cache outlives this package's versions, so its key holds the kernels' source."""

    @numba_njit
    def call(*inputs: Any) -> tuple[Floats, Floats]:
        return _log_likelihood(*inputs)

    return call, zlib.crc32((getsource(likelihood) + getsource(_log_likelihood.py_func)).encode())
