"""What the screens that allow for kinship share: their people, and turning linear fits into a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri_exp

from bayesmclr.analysed import with_conditioning
from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.mixed.holders import with_calls_at
from bayesmclr.assoc.mixed.linear_tails import BinaryTails, TraitTails
from bayesmclr.assoc.mixed.mixed_tests import Test
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import COLUMNS, Columns, scan_blocks
from bayesmclr.chromosomes import Inheritance, ploidy
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.kinship import Kinship, kinship
from bayesmclr.kinship.descent import descent_factor
from bayesmclr.kinship.eigenbasis import MOST_PEOPLE
from bayesmclr.kinship.estimation import ESTIMATORS, Estimator, check_rank
from bayesmclr.kinship.folds import kinship_variants
from bayesmclr.kinship.subjects import Subjects
from bayesmclr.numerics.tails import NORMAL_UP_TO, correlation_deviate, normal_log_p
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import split

FEWEST_VARIANTS = 1000
"""With fewer autosomal variants, kinship is not estimated from them."""
_PROBES = 64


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
    subjects = Subjects.of(cohort, with_conditioning(cohort, covariates, condition), grm)
    subjects = with_calls_at(subjects, condition)
    if grm is not None:
        return subjects
    if inverted and len(subjects) > MOST_PEOPLE:
        raise InputError(
            f"This method inverts the kinship, so it is limited to {MOST_PEOPLE:,} people, and there are "
            f"{len(subjects):,}. Use method lmm with kinship_rank=100 (--kinship-rank 100), "
            "which truncates it."
        )
    check_rank(kinship_rank, len(subjects))
    if kinship_estimator != "pedigree" and (few := len(kinship_variants(cohort))) < FEWEST_VARIANTS:
        note = (
            f"Kinship comes from the pedigree, because {few:,} autosomal variants are too few. "
            "That allows for declared relatives, but not for population structure."
        )
        subjects, kinship_estimator = replace(subjects, notes=(*subjects.notes, note)), "pedigree"
    if kinship_estimator in ("correlation", "centred"):
        return subjects
    return subjects.with_kinship(
        kinship(
            subjects.members,
            kinship_estimator=kinship_estimator,
            kinship_rank=kinship_rank,
            seed=seed,
            threads=threads,
        )
    )


def log_odds_ratio(beta: Floats, frequency: Floats, status: Floats, ploidy: Ints) -> Floats:
    """The allelic log odds ratio that a linear effect on `status` implies.

    The effect gives the gap between the cases' allele frequency and the controls'. Neither is let below half
    a copy. To first order the result is `beta` over `_status_variance`.
    """
    share = np.average(status, weights=ploidy)
    gap = beta * frequency * (1 - frequency) / _status_variance(status, ploidy)

    def log_odds(shifted: Floats, alleles: float) -> Floats:
        least = np.minimum(0.5 / alleles, np.minimum(frequency, 1 - frequency) / 2)
        return logit(np.clip(shifted, least, 1 - least))

    cases = log_odds(frequency + (1 - share) * gap, float(ploidy @ status))
    controls = log_odds(frequency - share * gap, float(ploidy @ (1 - status)))
    return cases - controls


def _status_variance(status: Floats, ploidy: Ints) -> float:
    """``c (1 - c)`` for a share c of cases. On X it is taken within each sex, and averaged over alleles."""
    share = np.bincount(ploidy, status) / np.maximum(np.bincount(ploidy), 1)
    return float(np.average((share * (1 - share))[ploidy], weights=ploidy))


@dataclass(frozen=True, eq=False)
class LinearScan:
    """Turns linear fits in some people into the columns of a `Scan`.

    Attributes
    ----------
    residuals
        Each person's weight in the score.
    tails
        How to correct the normal theory, if at all.
    """

    subjects: Subjects
    residuals: Floats
    tails: BinaryTails | TraitTails | None

    @classmethod
    def of(cls, subjects: Subjects, vectors: Floats, residuals: Floats, p_values: str) -> "LinearScan":
        """Choose the tails, given the eigenvectors of kinship."""
        if p_values != "saddlepoint":
            return cls(subjects, residuals, None)
        if subjects.binary:
            return cls(subjects, residuals, BinaryTails.of(subjects, vectors))
        return cls(subjects, residuals, TraitTails.if_needed(residuals, subjects.ploidy))

    def run(
        self,
        test: Test,
        variants: Ints,
        into: Columns,
        threads: int | None,
        *,
        freedom: int,
        inflation: float = 1.0,
        in_kinship: float = 0.0,
    ) -> None:
        """Test `variants`. `freedom` is the null model's, and squared scores are divided by `inflation`.

        On X, Y and MT, `in_kinship` is the share of the kinship that was estimated from that chromosome.
        """
        if (inheritance := self.subjects.inheritance) != "autosomal":
            # The bare statistic is calibrated for the mixture of variants that the kinship came from.
            bare, own = self._null_mean_squares(test, inheritance)
            _, autosomal = self._null_mean_squares(test, "autosomal")
            inflation *= own / (in_kinship * bare + (1 - in_kinship) * autosomal)
        statistics = partial(self._statistics, test, freedom, inflation)
        blocks = split(variants, int(np.clip(2**22 // len(self.subjects), 64, 1024)))
        count = len(self.subjects.cohort.variants)
        scan_blocks([(statistics, block) for block in blocks], count, threads, into)

    def _null_mean_squares(self, test: Test, inheritance: Inheritance) -> tuple[float, float]:
        """The mean squared statistic, up to a constant, of null variants that descend through the pedigree.

        Kinship describes autosomes, but relatives share X, Y and MT differently: a father gives his son no X.
        With counts ``x = Z e`` for independent e, the score ``r' x`` has variance ``|r' Z|^2`` exactly. The
        statistic is the score over a scale that barely varies, so a few random variants measure that.
        It is given bare, and then with the allowance for uneven risks.
        """
        copies = ploidy(inheritance, self.subjects.members.samples["sex"].to_numpy())
        factor = descent_factor(self.subjects.members, inheritance) * copies[:, None]
        probes = (factor @ np.random.default_rng(0).standard_normal((factor.shape[1], _PROBES))).T
        probes = (probes - probes.mean(axis=1, keepdims=True)).astype(np.float32)
        squares = test(probes).correlation ** 2
        scale = np.sum((self.residuals @ factor) ** 2) / np.sum((probes @ self.residuals) ** 2)
        return float(scale * squares.sum()), float(scale * np.sum(squares / self._uneven_risks(probes)))

    def _uneven_risks(self, counts: Floats) -> Floats | float:
        return self.tails.inflation(counts) if self.tails else 1.0

    def _statistics(self, test: Test, freedom: int, inflation: float, block: Ints) -> Columns:
        counts, frequency = self.subjects.centred_counts(block)
        fits = test(counts)
        spread = np.sqrt(inflation * self._uneven_risks(counts))
        z = fits.correlation * freedom**0.5 / spread
        log_p = by_score = normal_log_p(correlation_deviate(fits.correlation, freedom - 1) / spread)
        if fits.deviance is not None:
            log_p = normal_log_p(np.sqrt(fits.deviance) / spread)
        if self.tails and (far := np.abs(z) > NORMAL_UP_TO).any():
            correction = self.tails.log_p(counts[far], frequency[far], z[far]) - by_score[far]
            log_p[far] = np.minimum(log_p[far] + correction, 0)
        beta, error = fits.beta, fits.standard_error * spread
        if self.subjects.binary:
            status, copies = self.subjects.outcome, self.subjects.ploidy
            beta, deviate = log_odds_ratio(beta, frequency, status, copies), -ndtri_exp(log_p - np.log(2))
            first_order = error / _status_variance(status, copies)
            error = np.where(deviate > 0.1, np.abs(beta) / np.maximum(deviate, 0.1), first_order)
        return dict(zip(COLUMNS, (frequency, beta, error, z, np.abs(log_p) / np.log(10)), strict=True))

    def finish(
        self,
        method: str,
        columns: Columns,
        notes: Sequence[str],
        facts: dict[str, float | str],
        people: pd.DataFrame | None = None,
    ) -> Scan:
        """The result."""
        cohort, notes = self.subjects.cohort, [*self.subjects.notes, *notes]
        if isinstance(self.tails, TraitTails):
            notes.append(
                "The trait is far from normal, so small p-values come from the saddlepoint approximation."
            )
        unknown = int((self.subjects.members.samples["sex"] == 0).sum())
        if unknown and cohort.variants["chromosome"].isin(["X", "Y"]).any():
            notes.append(f"{counted(unknown, 'person', 'people')} of unknown sex sat out on X and Y.")
        unit = "log odds ratio, from a linear model" if self.subjects.binary else "trait units"
        facts = {"people": self.subjects.in_words(), "beta": unit} | facts
        return Scan(
            Scan.tabulate(self.subjects.members, columns),
            method,
            notes=tuple(notes),
            facts=facts,
            people=people,
        )
