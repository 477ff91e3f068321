"""The stratification score (Epstein, Allen and Satten 2007): strata of equal risk by ancestry."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.assoc.population.allele_tables import StratifiedTest
from bayesmclr.assoc.population.covariate_fit import NullModel
from bayesmclr.assoc.population.genomic_control import absorb_remainder
from bayesmclr.assoc.population.null_snps import NullSnps
from bayesmclr.assoc.population.unrelated import Sample, map_for
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import run_tests, scan_of
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def stratification_score(
    cohort: Cohort,
    *,
    ancestry: "Eigenmap | None",
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    null_snps: int,
    score_strata: int,
    p_values: str,
    seed: int,
    threads: int | None,
) -> Scan:
    """Rank people by their log odds of disease given null SNPs and covariates, and test within quantiles.

    The odds come from ridge regression, without the tested variant's chromosome. The test is the stratified
    trend test. ``people`` holds each person's ``score`` and ``stratum`` from all chromosomes.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=200, controls=300, variants=2000).cohort
    >>> bm.screen(cohort, method="stratification-score").people["stratum"].value_counts().tolist()
    [100, 100, 100, 100, 100]
    """
    if not (isinstance(score_strata, int) and score_strata >= 2):
        raise InputError(f"score_strata must be a whole number, 2 or more, not {score_strata!r}.")
    ancestry = map_for(cohort, ancestry, seed, threads)
    sample = Sample.of(cohort, covariates=covariates, condition=condition, ancestry=ancestry)
    if 2 * score_strata > len(sample):
        raise InputError(f"{len(sample):,} people cannot fill {score_strata:,} strata. Lower score_strata.")
    snps = NullSnps.choose(sample, ancestry, null_snps, threads)

    def score(allowed: Bools) -> Floats:
        return NullModel.of(sample.adjusted_for(snps.shrunk(allowed))).predictor

    def quantile(scores: Floats) -> Ints:
        return np.searchsorted(np.quantile(scores, np.arange(1, score_strata) / score_strata), scores)

    guarded = p_values == "saddlepoint"
    parts = ((replace(sample, stratum=quantile(score(allowed))), rows) for rows, allowed in snps.segments())
    columns = run_tests(parts, lambda some: StratifiedTest(some, "person_variance", guarded), threads)
    columns, remarks = absorb_remainder(sample, columns, p_values)
    overall = score(np.ones(len(snps.positions), bool))
    people = sample.names.assign(score=overall, stratum=quantile(overall) + 1)
    facts = {"null SNPs": len(snps.positions), "strata": score_strata}
    return scan_of(cohort, "stratification-score", columns, [*sample.notes, *remarks], facts, people)
