"""What the screens that allow for kinship share: their people, and turning linear fits into a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri_exp

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.assoc.mixed.linear_tails import BinaryTails, TraitTails
from bayesmclr.assoc.mixed.mixed_tests import Test
from bayesmclr.assoc.scan import STATISTICS, Scan
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.kinship import Kinship, kinship
from bayesmclr.kinship.eigenbasis import MOST_PEOPLE
from bayesmclr.kinship.estimation import ESTIMATORS, Estimator, check_rank
from bayesmclr.kinship.moments import centred_counts
from bayesmclr.kinship.subjects import Subjects
from bayesmclr.numerics.tails import NORMAL_UP_TO, correlation_deviate, normal_log_p
from bayesmclr.runtime.checkpoints import screen_blocks
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import split

FEWEST_VARIANTS = 1000
"""With fewer autosomal variants, kinship is not estimated from them."""


def related_subjects(
    cohort: Cohort,
    *,
    covariates: pd.DataFrame | None = None,
    condition: Sequence[str] = (),
    grm: Kinship | PathLike | None = None,
    kinship_estimator: Estimator = "correlation",
    kinship_rank: int | None = None,
    inverted: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Subjects:
    """The people to analyse. Their `kinship` is None if it is to be a covariance of the genotypes.

    A kinship that is to be `inverted` has no truncated form.
    """
    require_choice("kinship_estimator", kinship_estimator, ESTIMATORS)
    if grm is not None and (kinship_estimator != "correlation" or kinship_rank is not None):
        raise InputError("grm is used as given, so kinship_estimator and kinship_rank cannot go with it.")
    if len(condition):
        counts, _ = centred_counts(cohort.genotypes, cohort.variant_positions(condition))
        covariates = pd.concat([covariates, pd.DataFrame(counts.T, cohort.samples.index)], axis=1)
    subjects = Subjects.of(cohort, covariates, grm)
    if grm is not None:
        return subjects
    if inverted and len(subjects.rows) > MOST_PEOPLE:
        raise InputError(
            f"This method inverts the kinship, so it is limited to {MOST_PEOPLE:,} people, and there are "
            f"{len(subjects.rows):,}. Use method lmm with kinship_rank=100 (--kinship-rank 100), "
            "which truncates it."
        )
    check_rank(kinship_rank, len(subjects.rows))
    if kinship_estimator != "pedigree" and (few := int(cohort.autosomal.sum())) < FEWEST_VARIANTS:
        note = (
            f"Kinship comes from the pedigree, because {few:,} autosomal variants are too few. "
            "That allows for declared relatives, but not for population structure."
        )
        subjects, kinship_estimator = replace(subjects, notes=(*subjects.notes, note)), "pedigree"
    if kinship_estimator in ("correlation", "centred"):
        return subjects
    return subjects.with_kinship(
        kinship(
            subjects.cohort,
            kinship_estimator=kinship_estimator,
            kinship_rank=kinship_rank,
            seed=seed,
            threads=threads,
        )
    )


def log_odds_ratio(beta: Floats, frequency: Floats, status: Floats) -> Floats:
    """The allelic log odds ratio that a linear effect on `status` implies.

    The effect gives the gap between the cases' allele frequency and the controls'. Neither is let below half
    a copy. To first order the result is ``beta / (c (1 - c))``, where c is the share of cases.
    """
    share = status.mean()
    gap = beta * frequency * (1 - frequency) / (share * (1 - share))
    cases, controls = (
        logit(np.clip(frequency + offset * gap, least, 1 - least))
        for offset, people in [(1 - share, status.sum()), (-share, (1 - status).sum())]
        for least in [np.minimum(0.25 / people, np.minimum(frequency, 1 - frequency) / 2)]
    )
    return cases - controls


@dataclass(frozen=True, eq=False)
class LinearScan:
    """Runs tests over variants and collects the columns of a `Scan`.

    Attributes
    ----------
    tails
        How to correct the normal theory, if at all.
    columns
        Shape (5, variants): the `STATISTICS` of the variants tested so far.
    """

    subjects: Subjects
    tails: BinaryTails | TraitTails | None
    columns: Floats
    threads: int | None

    @classmethod
    def start(
        cls, subjects: Subjects, vectors: Floats, residuals: Floats, p_values: str, threads: int | None
    ) -> "LinearScan":
        """Choose the tails, given the eigenvectors of kinship and each person's weight in the score."""
        tails: BinaryTails | TraitTails | None = None
        if p_values == "saddlepoint":
            tails = BinaryTails.of(subjects, vectors) if subjects.binary else TraitTails.if_needed(residuals)
        return cls(subjects, tails, np.full((5, len(subjects.cohort.variants)), np.nan), threads)

    def run(self, test: Test, variants: Ints, freedom: int, inflation: float = 1.0) -> None:
        """Test `variants`. `freedom` is the null model's, and squared scores are divided by `inflation`."""

        tester = replace(self, columns=np.empty(0))  # what a cluster's workers need

        def work(block: Ints) -> dict[str, Array]:
            return {"statistics": np.array(tester._statistics(test, block, freedom, inflation))}

        blocks = split(variants, int(np.clip(2**22 // len(self.subjects.rows), 64, 1024)))
        for block, found in zip(blocks, screen_blocks(work, blocks, self.threads), strict=True):
            self.columns[:, block] = found["statistics"]

    def _statistics(self, test: Test, block: Ints, freedom: int, inflation: float) -> tuple[Floats, ...]:
        counts, frequency = centred_counts(self.subjects.cohort.genotypes, block)
        fits = test(counts)
        spread = np.sqrt(inflation * (self.tails.inflation(counts) if self.tails else 1.0))
        z = fits.correlation * freedom**0.5 / spread
        log_p = by_score = normal_log_p(correlation_deviate(fits.correlation, freedom - 1) / spread)
        if fits.deviance is not None:
            log_p = normal_log_p(np.sqrt(fits.deviance) / spread)
        if self.tails and (far := np.abs(z) > NORMAL_UP_TO).any():
            correction = self.tails.log_p(counts[far], frequency[far], z[far]) - by_score[far]
            log_p[far] = np.minimum(log_p[far] + correction, 0)
        beta, error = fits.beta, fits.standard_error * spread
        if self.subjects.binary:
            status = self.subjects.phenotype
            beta, deviate = log_odds_ratio(beta, frequency, status), -ndtri_exp(log_p - np.log(2))
            error = np.where(deviate > 0.1, np.abs(beta) / np.maximum(deviate, 0.1), error / status.var())
        return frequency, beta, error, z, np.abs(log_p) / np.log(10)

    def finish(
        self,
        method: str,
        notes: Sequence[str],
        facts: dict[str, float | str],
        people: pd.DataFrame | None = None,
    ) -> Scan:
        """The result."""
        notes = [*self.subjects.notes, *notes]
        if isinstance(self.tails, TraitTails):
            notes.append(
                "The trait is far from normal, so small p-values come from the saddlepoint approximation."
            )
        unit = "log odds ratio, from a linear model" if self.subjects.binary else "trait units"
        facts = {"people": self.subjects.in_words(), "beta": unit} | facts
        table = Scan.tabulate(self.subjects.cohort, dict(zip(STATISTICS[:-1], self.columns, strict=True)))
        return Scan(table, method, notes=tuple(notes), facts=facts, people=people)
