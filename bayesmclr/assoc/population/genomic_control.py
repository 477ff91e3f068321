"""Genomic control: dividing every statistic by the inflation seen across the genome."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import chdtr, chdtri, ndtri_exp

from bayesmclr.arrays import Floats
from bayesmclr.assoc.population.armitage import trend
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.scan import CHI_SQUARE_MEDIAN, Scan
from bayesmclr.assoc.variant_loop import Columns, scan_of
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.numerics.tails import normal_log_p, student_log_p

type Average = Literal["median", "mean", "trimmed mean"]

FEWEST_VARIANTS = 20
FEWEST_EXPECTED_COPIES = 5
NAMES: dict[Average, str] = {"median": "gc", "mean": "gc-mean", "trimmed mean": "gc-trimmed"}


@dataclass(frozen=True)
class Inflation:
    """An estimate of lambda.

    Attributes
    ----------
    freedom
        The degrees of freedom of a mean of chi-squares that would be as precise.
    """

    factor: float
    freedom: float

    @classmethod
    def of(cls, statistics: Floats, average: Average, trim: float = 0.0) -> "Inflation":
        """Divide an average of chi-square `statistics` by its expectation without inflation.

        The smallest share q of them has mean ``d3(d1^-1(q)) / q``, where dk is the distribution function of
        chi-square on k degrees of freedom (Astle and Balding 2009, Lemma 1).

        Examples
        --------
        >>> statistics = 1.5 * chdtri(1, (np.arange(10_000) + 0.5) / 10_000)
        >>> round(Inflation.of(statistics, "trimmed mean", 0.1).factor, 3)
        1.5
        """
        count = len(statistics)
        if average == "median":
            spread = np.pi / 2 * np.exp(CHI_SQUARE_MEDIAN) / CHI_SQUARE_MEDIAN
            return cls(float(np.median(statistics) / CHI_SQUARE_MEDIAN), 2 * count / spread)
        kept = round((1 - trim) * count) if average == "trimmed mean" else count
        if kept == count:
            return cls(float(statistics.mean()), count)
        share = kept / count
        cut = chdtri(1, 1 - share)
        below = chdtr(3, cut)
        # A trimmed sum varies as the sum of the same values capped at the cut.
        spread = (3 * chdtr(5, cut) + (1 - share) * cut**2 - (below + (1 - share) * cut) ** 2) / below**2
        return cls(float(np.sort(statistics)[:kept].mean() * share / below), 2 * count / spread)

    def deflate(self, columns: Columns, *, estimated: bool) -> Floats:
        """The -log10 p-values after dividing by the factor, against F(1, freedom) if `estimated`."""
        deviate = ndtri_exp(-np.log(10) * columns["neg_log_10_p_value"] - np.log(2))
        deviate /= np.sqrt(max(self.factor, 1))
        return np.abs(student_log_p(deviate, self.freedom) if estimated else normal_log_p(deviate)) / np.log(
            10
        )


def null_statistics(sample: Sample, columns: Columns) -> Floats:
    """The squared z of the autosomal variants that are common enough for it to be near chi-square."""
    frequency, z = columns["effect_allele_frequency"], columns["z"]
    smaller_group = min(sample.outcome.sum(), (1 - sample.outcome).sum()) if sample.binary else len(sample)
    common = 2 * smaller_group * np.minimum(frequency, 1 - frequency) >= FEWEST_EXPECTED_COPIES
    return z[common & sample.cohort.autosomal & np.isfinite(z)] ** 2


def absorb_remainder(sample: Sample, columns: Columns, p_values: str) -> tuple[Columns, list[str]]:
    """For a method that can leave confounding: genomic control of p if z is clearly inflated, and a note."""
    statistics = null_statistics(sample, columns)
    if len(statistics) < FEWEST_VARIANTS:
        return columns, []
    left = Inflation.of(statistics, "median")
    if left.factor < 1 + max(0.05, 3 * np.sqrt(2 / left.freedom)):
        return columns, []
    note = f"The adjustment left z inflated (lambda {left.factor:.2f})"
    if p_values == "normal":
        return columns, [f"{note}, so the p-values are too small."]
    deflated = columns | {"neg_log_10_p_value": left.deflate(columns, estimated=True)}
    return deflated, [f"{note}, so genomic control was applied to the p-values. Method pc leaves less."]


def genomic_control(
    average: Average,
    cohort: Cohort,
    *,
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    p_values: str,
    threads: int | None,
    gc_trim: float = 0.0,
) -> Scan:
    """The trend test with its squared statistics divided by lambda, if that exceeds 1.

    By default p allows for the error in lambda, through an F reference. With ``p_values="normal"`` only the
    mean has one, F(1, variants), as in Devlin, Bacanu and Roeder (2004).

    Examples
    --------
    >>> import bayesmclr as bm
    >>> scan = bm.screen(bm.simulate(trios=0, cases=300, controls=300, variants=1000).cohort, method="gc")
    >>> scan.facts["lambda before control"] > 2, round(scan.inflation, 2)
    (True, 1.0)
    """
    if not 0 <= gc_trim <= 0.5:
        raise InputError(f"gc_trim is the share of statistics to discard, from 0 to 0.5, not {gc_trim}.")
    sample = Sample.of(cohort, covariates=covariates, condition=condition)
    columns = trend(sample, p_values, threads)
    statistics = null_statistics(sample, columns)
    if len(statistics) < FEWEST_VARIANTS:
        raise InputError(
            f"Genomic control needs {FEWEST_VARIANTS} or more common autosomal variants, mostly without "
            f"effect, and this study has {len(statistics)}. Add variants, or choose another method."
        )
    inflation = Inflation.of(statistics, average, gc_trim)
    root = np.sqrt(max(inflation.factor, 1))
    columns |= {
        "neg_log_10_p_value": inflation.deflate(columns, estimated=average == "mean" or p_values != "normal"),
        "z": columns["z"] / root,
        "standard_error": columns["standard_error"] * root,
        "armitage_z": columns["z"],
    }
    facts = {"lambda before control": inflation.factor, "variants behind it": len(statistics)}
    return scan_of(cohort, NAMES[average], columns, sample.notes, facts)


by_median, by_mean, by_trimmed_mean = (partial(genomic_control, average) for average in NAMES)
