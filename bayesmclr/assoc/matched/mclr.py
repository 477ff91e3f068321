"""Matched conditional logistic regression: from scores to the columns of a screen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri_exp

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes.rows import LANES, as_floats
from bayesmclr.likelihood.design import Coding
from bayesmclr.likelihood.fitting import Regressions, estimate
from bayesmclr.likelihood.kernel import EXACT_UP_TO
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.likelihood.sources import Contrasts
from bayesmclr.numerics.tails import NORMAL_UP_TO, normal_log_p
from bayesmclr.runtime.checkpoints import Columns
from bayesmclr.runtime.parallel import split

RARE = 0.05
ONE_STEP_UP_TO = 0.25
"""Beyond this |beta|, one Newton step from zero can be more than a tenth off."""
FLAGS = ("batch", "mendel_errors", "undertransmitted", "separation")
FITTED = ("beta", "standard_error", "beta_lower", "beta_upper", "neg_log_10_lrt_p_value")
GENERAL_COLUMNS = ("beta_heterozygote", "se_heterozygote", "beta_homozygote", "se_homozygote")


@dataclass(frozen=True, eq=False)
class Evidence:
    """The tests of a block of variants. `pooled`, `family` and `batch` are the scores of `Contrasts`.

    Attributes
    ----------
    log_p
        The natural log of the p-value to report.
    failed, overruled
        Where the batch check failed, and where the trios' p-value then took the place of the pooled one.
    """

    frequency: Floats
    pooled: list[Scores]
    family: list[Scores]
    batch: list[Scores]
    log_p: Floats
    failed: Bools
    overruled: Bools


@dataclass(frozen=True, eq=False)
class Mclr:
    """The screen of one design.

    Attributes
    ----------
    exact_tails
        Use saddlepoint tails and allow for Mendel errors. Otherwise p is the normal tail of z.
    hit_log_p
        The natural log of the p-value below which a variant is a hit.
    """

    contrasts: Contrasts
    exact_tails: bool = True
    hit_log_p: float = -np.inf

    def evidence(self, variants: Ints) -> Evidence:
        """Test a block of variants."""
        frequency, (pooled, family, batch) = self._scores(variants)
        failed = self.contrasts.fails(batch)
        log_p = self._log_p(variants, self.contrasts.pooled, pooled)
        # With no informative parent, nothing supports a variant that failed the check.
        family_log_p = np.nan_to_num(self._log_p(variants, self.contrasts.family, family, failed))
        overruled = failed & (family_log_p > log_p)
        log_p = np.where(overruled, family_log_p, log_p)
        return Evidence(frequency, pooled, family, batch, log_p, failed, overruled)

    def __call__(self, variants: Ints) -> Columns:
        """Test a block of variants, and estimate their effects."""
        found = self.evidence(variants)
        frequency, pooled, family, log_p = found.frequency, found.pooled, found.family, found.log_p
        z, hit = pooled[0].z, log_p < self.hit_log_p
        heterozygous_parents = 4 * np.nan_to_num(family[0].information)
        columns = {
            "effect_allele_frequency": frequency,
            "z": z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
            "hit": hit,
            "family_z": family[0].z,
            "batch_z": found.batch[0].z,
            "transmitted": np.rint(heterozygous_parents / 2 + family[0].score).astype(np.int32),
            "untransmitted": np.rint(heterozygous_parents / 2 - family[0].score).astype(np.int32),
        }
        general = len(pooled) > 1
        if general:
            columns["dominance_z"] = pooled[1].z
        columns |= {name: np.full(len(variants), np.nan) for name in FITTED + GENERAL_COLUMNS * general}
        separated = np.zeros(len(variants), bool)
        from_family = found.overruled & (np.abs(z) > NORMAL_UP_TO)
        for tests, scores, where in (
            (self.contrasts.pooled, pooled, ~from_family),
            (self.contrasts.family, family, from_family),
        ):
            separated |= _fill_estimates(tests[0], scores[0], variants, where, columns)
            if general:
                separated |= _fill_general(
                    tests[0], variants, where & hit & np.isfinite(scores[1].z), columns
                )

        minor = np.where(frequency < 0.5, 1, -1)
        rare = np.minimum(frequency, 1 - frequency) < RARE
        undertransmitted = hit & rare & (minor * family[0].z < -NORMAL_UP_TO)
        errors = self.exact_tails & pooled[0].explained_by_errors & (np.abs(z) > NORMAL_UP_TO)
        flags = [found.failed, errors, undertransmitted, separated]
        return columns | {"flag": np.packbits(flags, axis=0, bitorder="little")[0]}

    def _scores(self, variants: Ints) -> tuple[Floats, list[list[Scores]]]:
        """The effect allele's frequency and every test's scores, in one pass over the genotypes."""
        design = self.contrasts.design
        groups = self.contrasts.pooled, self.contrasts.family, self.contrasts.batch
        frequencies = []
        sums: dict[ScoreTest, list[Floats]] = {test: [] for group in groups for test in group}
        for lanes in split(variants, LANES):
            tile = design.tile(lanes)
            frequencies.append(design.frequency(tile.values))
            for test, found in sums.items():
                found.append(test.sums(tile))
        return np.concatenate(frequencies), [[Scores.of(sums[test]) for test in group] for group in groups]

    def _log_p(
        self, variants: Ints, tests: list[ScoreTest], scores: list[Scores], where: Bools | bool = True
    ) -> Floats:
        parts = [
            test.log_p(variants, found, where) if self.exact_tails else normal_log_p(found.z)
            for test, found in zip(tests, scores, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        # Each part's calibrated tail becomes a normal deviate; their squares add to a chi-square on 2 df.
        both = -sum(ndtri_exp(part - np.log(2)) ** 2 for part in parts) / 2
        return np.where(np.isnan(parts[1]), parts[0], both)


def _fill_estimates(test: ScoreTest, scores: Scores, variants: Ints, where: Bools, columns: Columns) -> Bools:
    """Estimate the effects at `where`, as exactly as each needs. Returns where the data are separated."""
    beta, error, hit = columns["beta"], columns["standard_error"], columns["hit"]
    beta[where] = (scores.score / scores.information / test.overfit)[where]
    error[where] = (np.sqrt(scores.variance) / scores.information / test.overfit)[where]
    separated = np.zeros(len(variants), bool)
    start = np.clip(beta, -2, 2)[:, None]
    for lanes in split(np.flatnonzero(where & ~hit & (np.abs(beta) > ONE_STEP_UP_TO)), LANES):
        # Covariates move with the variant along their regression on it, so one coefficient is enough.
        values, offsets = test.arrays(test.design.tile(variants[lanes]))
        offsets = np.zeros((len(values), 1), np.float32) if offsets is None else offsets
        regressions = Regressions(test.terms, as_floats(values)[..., None], offsets, exact_up_to=EXACT_UP_TO)
        found = estimate(regressions, start[lanes], profile=False, overfit=test.overfit, tolerance=1e-3)
        beta[lanes], error[lanes], separated[lanes] = (
            found.beta[:, 0],
            found.standard_error[:, 0],
            found.separated,
        )
    for lanes, regressions, null in _full_models(test, variants, where & hit, [test.coding]):
        found = estimate(
            regressions, np.hstack([start[lanes], null[:, 1:]]), profile=True, overfit=test.overfit
        )
        beta[lanes], error[lanes], separated[lanes] = (
            found.beta[:, 0],
            found.standard_error[:, 0],
            found.separated,
        )
        columns["beta_lower"][lanes], columns["beta_upper"][lanes] = found.lower, found.upper
        columns["neg_log_10_lrt_p_value"][lanes] = -normal_log_p(np.sqrt(found.likelihood_ratio)) / np.log(10)
    return separated


def _fill_general(test: ScoreTest, variants: Ints, where: Bools, columns: Columns) -> Bools:
    """Fit heterozygotes and homozygotes separately. Returns where the data are separated."""
    separated = np.zeros(len(variants), bool)
    for lanes, regressions, null in _full_models(test, variants, where, ["heterozygous", "recessive"]):
        found = estimate(regressions, null, profile=True, overfit=test.overfit)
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
        offsets = np.zeros((len(tile.values), 1)) if tile.offsets is None else tile.offsets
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
