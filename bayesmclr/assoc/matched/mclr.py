"""Matched conditional logistic regression: from scores to the columns of a screen."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri_exp

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.assoc.matched.estimates import GENERAL_COLUMNS, fill_estimates, fill_general
from bayesmclr.genotypes.rows import LANES
from bayesmclr.likelihood.contrasts import Contrasts
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.numerics.tails import NORMAL_UP_TO, normal_log_p
from bayesmclr.runtime.checkpoints import Columns
from bayesmclr.runtime.parallel import split

RARE = 0.05
FLAGS = ("batch", "mendel_errors", "undertransmitted", "separation")
FITTED = ("beta", "standard_error", "beta_lower", "beta_upper", "neg_log_10_lrt_p_value")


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
            separated |= fill_estimates(tests[0], scores[0], variants, where, columns)
            if general:
                separated |= fill_general(tests[0], variants, where & hit & np.isfinite(scores[1].z), columns)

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
