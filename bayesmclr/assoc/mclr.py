"""Matched conditional logistic regression: from scores to the columns of a screen."""

from dataclasses import dataclass, replace

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.assoc.estimates import Regressions, estimate
from bayesmclr.assoc.saddlepoint import NORMAL_UP_TO, normal_log_p
from bayesmclr.assoc.score import Comparison, Scores, ScoreTest
from bayesmclr.parallel import split
from bayesmclr.strata.design import Coding, as_floats
from bayesmclr.strata.tiles import LANES

type Columns = dict[str, Array]

BATCH_LIMIT = 3.29
"""The batch check fails beyond this |z|: one null variant in a thousand."""
RARE = 0.05
ONE_STEP_UP_TO = 0.25
"""Beyond this |beta|, one Newton step from zero can be more than a tenth off."""
FLAGS = ("batch", "mendel_errors", "undertransmitted", "separation")
FIT_COLUMNS = ("beta_lower", "beta_upper", "neg_log_10_lrt_p_value")
GENERAL_COLUMNS = ("beta_heterozygote", "se_heterozygote", "beta_homozygote", "se_homozygote")


@dataclass(frozen=True, eq=False)
class Mclr:
    """The screen of one design.

    Attributes
    ----------
    general
        Add the departure from `test` as a second degree of freedom.
    guarded
        Use saddlepoint tails and allow for Mendel errors. Otherwise p is the normal tail of z.
    hit_log_p
        The natural log of the p-value below which a variant is a hit.
    """

    test: ScoreTest
    general: bool
    guarded: bool
    batch_check: bool
    hit_log_p: float

    def __call__(self, variants: Ints) -> Columns:
        """Screen a block of variants."""
        frequency, scores = self.test.scores(variants)
        tests = [(self.test, scores)]
        if self.general:
            dominance = replace(self.test, coding="heterozygous")
            tests.append((dominance, dominance.scores(variants)[1]))
        pooled, family = scores["all"], scores["family"]
        failed = self.batch_check & np.any(
            [np.abs(found["batch"].z) > BATCH_LIMIT for _, found in tests], axis=0
        )
        log_p = self._log_p(variants, tests, "all")
        # With no informative parent, nothing supports a variant that failed the check.
        family_log_p = np.nan_to_num(self._log_p(variants, tests, "family", failed))
        overruled = failed & (family_log_p > log_p)
        log_p = np.where(overruled, family_log_p, log_p)
        hit = log_p < self.hit_log_p

        columns = {
            "effect_allele_frequency": frequency,
            "z": pooled.z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
            "hit": hit,
            "family_z": family.z,
            "batch_z": scores["batch"].z,
            "transmitted": np.rint(2 * np.nan_to_num(family.information) + family.score).astype(np.int32),
            "untransmitted": np.rint(2 * np.nan_to_num(family.information) - family.score).astype(np.int32),
        }
        if self.general:
            columns["dominance_z"] = tests[1][1]["all"].z
        fitted = ("beta", "standard_error", *FIT_COLUMNS, *(GENERAL_COLUMNS if self.general else ()))
        columns |= {name: np.full(len(variants), np.nan) for name in fitted}
        from_family = overruled & (np.abs(pooled.z) > NORMAL_UP_TO)
        separated = self._estimate(variants, "all", pooled, ~from_family, columns)
        separated |= self._estimate(variants, "family", family, from_family, columns)

        minor = np.where(frequency < 0.5, 1, -1)
        undertransmitted = (
            hit & (np.minimum(frequency, 1 - frequency) < RARE) & (minor * family.z < -NORMAL_UP_TO)
        )
        errors = self.guarded & pooled.explained_by_errors & (np.abs(pooled.z) > NORMAL_UP_TO)
        columns["flag"] = np.packbits(
            [failed, errors, undertransmitted, separated], axis=0, bitorder="little"
        )[0]
        return columns

    def _log_p(
        self,
        variants: Ints,
        tests: list[tuple[ScoreTest, dict[Comparison, Scores]]],
        comparison: Comparison,
        where: Bools | bool = True,
    ) -> Floats:
        parts = [
            test.log_p(variants, comparison, scores[comparison], where)
            if self.guarded
            else normal_log_p(scores[comparison].z)
            for test, scores in tests
        ]
        if len(parts) == 1:
            return parts[0]
        from scipy.special import ndtri_exp

        # Each part's calibrated tail becomes a normal deviate; their squares add to a chi-square on 2 df.
        both = -sum(ndtri_exp(part - np.log(2)) ** 2 for part in parts) / 2
        return np.where(np.isnan(parts[1]), parts[0], both)

    def _estimate(
        self, variants: Ints, comparison: Comparison, scores: Scores, where: Bools, columns: Columns
    ) -> Bools:
        """Fill in the estimates at `where`, as exactly as each variant needs. Returns where data are separated."""
        one_step, hit = scores.score / scores.information, columns["hit"]
        columns["beta"][where] = one_step[where]
        columns["standard_error"][where] = (np.sqrt(scores.variance) / scores.information)[where]
        separated = np.zeros(len(variants), bool)
        start = np.clip(one_step, -2, 2)[:, None]
        for lanes in split(np.flatnonzero(where & ~hit & (np.abs(one_step) > ONE_STEP_UP_TO)), LANES):
            # Covariates move with the variant along their regression on it, so one coefficient is enough.
            values, offsets = self.test.arrays(self.test.design.tile(variants[lanes]), comparison, {})
            offsets = np.zeros((len(values), 1), np.float32) if offsets is None else offsets
            regressions = Regressions(
                self.test.terms(comparison), as_floats(values)[..., None], offsets, exact_up_to=8
            )
            found = estimate(regressions, start[lanes], profile=False, tolerance=1e-3)
            columns["beta"][lanes], columns["standard_error"][lanes] = (
                found.beta[:, 0],
                found.standard_error[:, 0],
            )
            separated[lanes] = found.separated

        nuisance = self.test.adjustment.columns.shape[1] if self.test.adjustment else 0
        for lanes in split(
            np.flatnonzero(where & hit), max(1, 2 * LANES // ((nuisance + 1) * (nuisance + 2)))
        ):
            regressions, initial = self._full_model(variants[lanes], comparison, [self.test.coding])
            initial[:, :1] = start[lanes]
            found = estimate(regressions, initial, profile=True)
            columns["beta"][lanes], columns["standard_error"][lanes] = (
                found.beta[:, 0],
                found.standard_error[:, 0],
            )
            columns["beta_lower"][lanes], columns["beta_upper"][lanes] = found.lower, found.upper
            log_p, separated[lanes] = normal_log_p(np.sqrt(found.likelihood_ratio)), found.separated
            if self.general and len(both := lanes[np.isfinite(columns["dominance_z"][lanes])]):
                found = estimate(
                    *self._full_model(variants[both], comparison, ["heterozygous", "recessive"]), profile=True
                )
                pairs = np.stack([found.beta, found.standard_error], axis=2).reshape(-1, 4)
                for name, values in zip(GENERAL_COLUMNS, pairs.T, strict=True):
                    columns[name][both] = values
                log_p[np.isin(lanes, both)] = -found.likelihood_ratio / 2
                separated[both] |= found.separated
            columns["neg_log_10_lrt_p_value"][lanes] = np.abs(log_p) / np.log(10)
        return separated

    def _full_model(
        self, variants: Ints, comparison: Comparison, codings: list[Coding]
    ) -> tuple[Regressions, Floats]:
        """A regression for each variant on its `codings` and every covariate, and the null fit to start from."""
        design, tile = self.test.design, self.test.design.tile(variants)
        adjustment = self.test.adjustment if comparison == "all" or self.test.conditioned else None
        predictors = [
            as_floats(design.coded(tile.values, coding))[..., None].astype(float) for coding in codings
        ]
        offsets = np.zeros((len(tile.values), 1)) if tile.offsets is None else tile.offsets
        start = np.zeros(len(codings))
        if adjustment:
            predictors.append(np.repeat(adjustment.columns[:, None], len(variants), axis=1))
            offsets, start = offsets + adjustment.offset[:, None], np.r_[start, adjustment.coefficients]
        regressions = Regressions(
            self.test.terms(comparison), np.concatenate(predictors, axis=2), offsets, len(codings)
        )
        return regressions, np.tile(start, (len(variants), 1))
