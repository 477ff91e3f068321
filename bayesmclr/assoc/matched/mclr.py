"""Matched conditional logistic regression: from scores to the columns of a screen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri_exp

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.assoc.matched.estimates import GENERAL_COLUMNS, fill_estimates, fill_general
from bayesmclr.likelihood.contrasts import Contrasts, Scored
from bayesmclr.likelihood.score import Scores, ScoreTest
from bayesmclr.numerics.tails import NORMAL_UP_TO, normal_log_p
from bayesmclr.runtime.checkpoints import Columns

RARE = 0.05
FLAGS = ("batch", "mendel_errors", "undertransmitted", "separation")
FITTED = ("beta", "standard_error", "beta_lower", "beta_upper", "neg_log_10_lrt_p_value")


@dataclass(frozen=True, eq=False)
class Mclr:
    """The screen of one design.

    Attributes
    ----------
    exact_tails
        Use saddlepoint tails and allow for Mendel errors. Otherwise, and in the TDT, p is the normal tail of
        z.
    hit_log_p
        The natural log of the p-value below which a variant is a hit.
    """

    contrasts: Contrasts
    exact_tails: bool = True
    hit_log_p: float = -np.inf

    @property
    def _is_exact(self) -> bool:
        return self.exact_tails and not self.contrasts.settings.trios_only

    def evidence(self, variants: Ints) -> tuple[list[Scored], Floats]:
        """Each coding's scores at a block of variants, and the natural log of the p-value to report."""
        parts = self.contrasts.score(variants)
        tests = zip(parts, self.contrasts.pooled, self.contrasts.family, strict=True)
        logs = [self._log_p(variants, *each) for each in tests]
        if len(logs) == 1:
            return parts, logs[0]
        # Each part's calibrated tail becomes a normal deviate; their squares add to a chi-square on 2 df.
        both = -(_deviate(logs[0]) ** 2 + _deviate(logs[1]) ** 2) / 2
        return parts, np.where(np.isnan(logs[1]), logs[0], both)

    def __call__(self, variants: Ints) -> Columns:
        """Test a block of variants, and estimate their effects."""
        parts, log_p = self.evidence(variants)
        first, general = parts[0], len(parts) > 1
        frequency, family, trust, hit = first.frequency, first.family, first.trust, log_p < self.hit_log_p
        suspect = np.where(trust.distrusted, trust.suspect, parts[-1].trust.suspect)
        cleared = trust.cleared
        if general:  # The stronger of the two parts is what must be cleared.
            cleared = np.where(np.abs(parts[1].z) > np.abs(first.z), parts[1].trust.cleared, cleared)
        columns = {
            "effect_allele_frequency": frequency,
            "z": first.z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
            "hit": hit,
            "family_z": family.z,
            "batch_z": trust.check_z,
        } | self._transmissions(variants, family)
        if general:
            columns["dominance_z"] = parts[1].z
        separated = self._estimate(variants, parts, columns)
        if not general:
            _agree_with_p(columns, _deviate(log_p))

        minor = np.where(frequency < 0.5, 1, -1)
        rare = np.minimum(frequency, 1 - frequency) < RARE
        undertransmitted = hit & rare & (minor * family.z < -NORMAL_UP_TO)
        errors = self._is_exact & first.pooled.explained_by_errors & (np.abs(first.z) > NORMAL_UP_TO)
        flags = np.packbits([suspect >= 0, errors, undertransmitted, separated], axis=0, bitorder="little")[0]
        return columns | {
            "flag": flags,
            # A hit that outlasts the loss of a source is judged without it.
            "support": np.select([(suspect >= 0) & ~hit, cleared], [2, 0], 1).astype(np.int8),
            "suspect_source": (suspect + 1).astype(np.int16),
            "uncorrected_z": first.pooled.z,
            "info": 1 - trust.doubt,
        }

    def _transmissions(self, variants: Ints, family: Scores) -> Columns:
        """The counts from heterozygous parents. They are of calls that were made, never of mended ones."""
        design, score, information = self.contrasts.design, family.score.copy(), family.information.copy()
        mended = np.flatnonzero(np.abs(family.stretch - 1) + np.abs(family.temper - 1) > 1e-9)
        if len(mended) and design.mender and not design.cohort.genotypes.has_dosages:
            plain = ScoreTest(replace(design, mender=None), design.family_terms, None).scores(
                variants[mended]
            )
            score[mended], information[mended] = plain.score, plain.information
        half = 2 * np.nan_to_num(information)
        counts = {"transmitted": half + score, "untransmitted": half - score}
        return {name: np.rint(values).astype(np.int32) for name, values in counts.items()}

    def _log_p(self, variants: Ints, found: Scored, pooled: ScoreTest, family: ScoreTest) -> Floats:
        if not self._is_exact:
            return normal_log_p(found.z)
        trust, plain = found.trust, np.abs(found.pooled.z)
        log_p = pooled.log_p(variants, found.pooled, ~trust.from_family)
        if (corrected := trust.corrected).any():
            # The exact tail changes the plain deviate by some factor. The corrected one gets the same.
            factor = np.where(plain > NORMAL_UP_TO, _deviate(log_p) / plain, 1)
            log_p = np.where(corrected, normal_log_p(found.z * factor), log_p)
        if trust.from_family.any():
            log_p = np.where(
                trust.from_family, family.log_p(variants, found.family, trust.from_family), log_p
            )
        return log_p

    def _estimate(self, variants: Ints, parts: list[Scored], columns: Columns) -> Bools:
        """Add the estimates to `columns`. Returns where the data are separated."""
        first, general = parts[0], len(parts) > 1
        columns |= {
            name: np.full(len(variants), np.nan) for name in FITTED + (GENERAL_COLUMNS if general else ())
        }
        separated, alone = np.zeros(len(variants), bool), first.trust.from_family
        for test, scores, where in (
            (self.contrasts.pooled[0], first.pooled, ~alone),
            (self.contrasts.family[0], first.family, alone),
        ):
            separated |= fill_estimates(test, scores, variants, where, columns)
            if general:
                separated |= fill_general(
                    test, variants, where & columns["hit"] & np.isfinite(parts[1].z), columns
                )
        _allow_for_offsets(columns, first)
        return separated


def _deviate(log_p: Floats) -> Floats:
    """The |z| that has this two-sided p-value."""
    return -ndtri_exp(log_p - np.log(2))


def _allow_for_offsets(columns: Columns, found: Scored) -> None:
    """Move the estimates by the share of the score that is bias, and widen them as its variance was."""
    scores, trust, beta = found.pooled, found.trust, columns["beta"]
    for_each_unit = np.where(np.abs(scores.z) > 1, beta / scores.score, 1 / scores.slope)
    shift, wider = np.nan_to_num(trust.bias * for_each_unit), np.sqrt(trust.temper)
    for name in ("beta_lower", "beta_upper"):
        columns[name] = (beta - shift + (columns[name] - beta) * wider) / trust.enrichment
    for name, error, copies in (
        ("beta", "standard_error", 1),
        ("beta_heterozygote", "se_heterozygote", 1),
        ("beta_homozygote", "se_homozygote", 2),
    ):
        if name in columns:
            columns[name] = (columns[name] - copies * shift) / trust.enrichment
            columns[error] = columns[error] * wider / trust.enrichment
    columns["neg_log_10_lrt_p_value"][trust.corrected] = np.nan


def _agree_with_p(columns: Columns, deviate: Floats) -> None:
    """Widen a standard error that claims clearly more than the p-value, so that it is safe to combine."""
    claimed = np.abs(columns["beta"]) / columns["standard_error"]
    wider = np.where(claimed > 1.03 * deviate + 0.15, claimed / np.maximum(deviate, 0.15), 1)
    columns["standard_error"] = columns["standard_error"] * wider
    for name in ("beta_lower", "beta_upper"):
        columns[name] = np.where(
            wider > 1, columns["beta"] + (columns[name] - columns["beta"]) * wider, columns[name]
        )
