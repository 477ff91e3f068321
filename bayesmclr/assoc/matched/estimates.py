"""The screen's estimates of effects, each as exact as its size calls for."""

from collections.abc import Iterator

import numpy as np

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes.rows import LANES, as_floats
from bayesmclr.likelihood.design import Coding
from bayesmclr.likelihood.fitting import Regressions, estimate
from bayesmclr.likelihood.kernel import EXACT_UP_TO
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.numerics.tails import normal_log_p
from bayesmclr.runtime.checkpoints import Columns
from bayesmclr.runtime.parallel import split

ONE_STEP_UP_TO = 0.25
"""Beyond this |beta|, one Newton step from zero can be more than a tenth off."""
GENERAL_COLUMNS = ("beta_heterozygote", "se_heterozygote", "beta_homozygote", "se_homozygote")


def fill_estimates(test: ScoreTest, scores: Scores, variants: Ints, where: Bools, columns: Columns) -> Bools:
    """Estimate the effects at `where`, as exactly as each needs. Returns where the data are separated."""
    beta, error, hit = columns["beta"], columns["standard_error"], columns["hit"]
    beta[where] = (scores.score / scores.slope)[where]
    error[where] = (np.sqrt(scores.variance) / scores.slope)[where]
    separated = np.zeros(len(variants), bool)
    stretch, temper = scores.stretch, scores.temper
    start = np.clip(beta, -2, 2)[:, None]
    for lanes in split(np.flatnonzero(where & ~hit & (np.abs(beta) > ONE_STEP_UP_TO)), LANES):
        # Covariates move with the variant along their regression on it, so one coefficient is enough.
        values, offsets = test.arrays(test.design.tile(variants[lanes]))
        offsets = np.zeros((len(values), 1), np.float32) if offsets is None else offsets
        regressions = Regressions(test.terms, as_floats(values)[..., None], offsets, exact_up_to=EXACT_UP_TO)
        found = estimate(
            regressions,
            start[lanes],
            profile=False,
            stretch=stretch[lanes],
            temper=temper[lanes],
            tolerance=1e-3,
        )
        beta[lanes], error[lanes], separated[lanes] = (
            found.beta[:, 0],
            found.standard_error[:, 0],
            found.separated,
        )
    for lanes, regressions, null in _full_models(test, variants, where & hit, [test.coding]):
        found = estimate(
            regressions,
            np.hstack([start[lanes], null[:, 1:]]),
            profile=True,
            stretch=stretch[lanes],
            temper=temper[lanes],
        )
        beta[lanes], error[lanes], separated[lanes] = (
            found.beta[:, 0],
            found.standard_error[:, 0],
            found.separated,
        )
        columns["beta_lower"][lanes], columns["beta_upper"][lanes] = found.lower, found.upper
        columns["neg_log_10_lrt_p_value"][lanes] = -normal_log_p(np.sqrt(found.likelihood_ratio)) / np.log(10)
    return separated


def fill_general(test: ScoreTest, variants: Ints, where: Bools, columns: Columns) -> Bools:
    """Fit heterozygotes and homozygotes separately. Returns where the data are separated."""
    separated = np.zeros(len(variants), bool)
    for lanes, regressions, null in _full_models(test, variants, where, ["heterozygous", "recessive"]):
        scores = test.scores(variants[lanes])
        found = estimate(regressions, null, profile=True, stretch=scores.stretch, temper=scores.temper)
        pairs = np.stack([found.beta, found.standard_error], axis=2).reshape(-1, 4)
        for name, values in zip(GENERAL_COLUMNS, pairs.T, strict=True):
            columns[name][lanes] = values
        columns["neg_log_10_lrt_p_value"][lanes] = found.likelihood_ratio / 2 / np.log(10)
        separated[lanes] = found.separated
    return separated


def _full_models(
    test: ScoreTest, variants: Ints, where: Bools, codings: list[Coding]
) -> Iterator[tuple[Ints, Regressions, Floats]]:
    """Batches of regressions on a variant's `codings` and the covariates, each with the null fit."""
    design, adjustment = test.design, test.adjustment
    covariates, null = adjustment.refitted if adjustment else (np.empty((len(design.kind), 0)), np.empty(0))
    null = np.r_[np.zeros(len(codings)), null]
    for lanes in split(np.flatnonzero(where), max(1, 2 * LANES // (len(null) * (len(null) + 1)))):
        tile = design.tile(variants[lanes])
        tested = [as_floats(design.coded(tile.values, coding)) for coding in codings]
        given = test.genotype_offsets(tile, codings)
        offsets = np.zeros((len(tile.values), 1)) if given is None else given
        if adjustment:
            tested = [adjustment.beside_refitted(values) for values in tested]
            offsets = offsets + adjustment.offset[:, None]
        repeated = np.repeat(covariates[:, None], len(lanes), axis=1)
        predictors = np.concatenate([np.stack(tested, axis=2), repeated], axis=2, dtype=float)
        yield (
            lanes,
            Regressions(test.terms, predictors, offsets, len(codings)),
            np.tile(null, (len(lanes), 1)),
        )
