"""The linear mixed model as a screen: which kinship each variant gets, heritability and BLUPs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayesmclr.arrays import Ints
from bayesmclr.assoc.mixed.holders import Holders
from bayesmclr.assoc.mixed.linear_scan import LinearScan, related_subjects
from bayesmclr.assoc.mixed.mixed_tests import Test, grammar_test, likelihood_ratio_test, score_test
from bayesmclr.assoc.mixed.variance_components import NullModel
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import untested
from bayesmclr.cohort import Cohort
from bayesmclr.kinship import Eigenbasis, Kinship, kinship
from bayesmclr.kinship.estimation import Estimator, require_variants
from bayesmclr.kinship.folds import chromosome_folds, kinship_variants, truncated_without_each, without_each
from bayesmclr.kinship.moments import Deviations
from bayesmclr.kinship.result import people_table
from bayesmclr.kinship.subjects import Subjects

TOLERATED = 0.05
"""Statistics are rescaled if kinship predicts a lambda further than this from 1."""


@dataclass(frozen=True, eq=False)
class _Plan:
    """The whole genome's kinship, and the variants that are tested on one that lacks their chromosome."""

    kinship: Kinship
    folds: list[Ints] = field(default_factory=list)
    bases: Callable[[list[Ints]], Iterator[Eigenbasis]] = lambda folds: iter(())


def _plan(
    subjects: Subjects, estimator: Estimator, rank: int | None, seed: int, threads: int | None
) -> _Plan:
    if subjects.kinship is not None:
        return _Plan(subjects.kinship)
    cohort = subjects.members
    deviations = Deviations(cohort.genotypes, estimator == "correlation", threads=threads)
    variants, folds = kinship_variants(cohort), chromosome_folds(cohort)
    if rank is not None:
        whole = kinship(cohort, kinship_estimator=estimator, kinship_rank=rank, seed=seed, threads=threads)
        return _Plan(whole, folds, partial(truncated_without_each, deviations, whole.eigenbasis(), variants))
    total = deviations.sums(variants)
    require_variants(total.variants, cohort)
    matrix = total.products / np.float32(total.weight)
    whole = Kinship(people_table(cohort.samples, matrix.diagonal()), matrix, estimator, total.variants)
    return _Plan(whole, folds, partial(without_each, deviations, total))


def mixed_screen(
    method: str,
    cohort: Cohort,
    *,
    kinship_estimator: Estimator,
    kinship_rank: int | None,
    leave_chromosome_out: bool,
    p_values: str,
    seed: int,
    threads: int | None,
    **options: Any,
) -> Scan:
    """Test each variant in ``y = covariates + beta x + polygenic effect + noise``. See `screen`."""
    subjects = related_subjects(
        cohort,
        kinship_estimator=kinship_estimator,
        kinship_rank=kinship_rank,
        seed=seed,
        threads=threads,
        **options,
    )
    plan = _plan(subjects, kinship_estimator, kinship_rank, seed, threads)
    estimated = subjects.kinship is None
    if estimated:
        subjects = subjects.with_kinship(plan.kinship)
    folds = plan.folds if leave_chromosome_out else []
    columns, holders = untested(len(cohort.variants)), Holders.of(subjects)
    chromosome = pd.factorize(cohort.variants["chromosome"])[0]

    def run(scan: LinearScan, null: NullModel, variants: Ints) -> None:
        tests: dict[str, Callable[[NullModel], Test]] = {
            "lmm": partial(likelihood_ratio_test, restricted=options["grm"] is None),
            "lmm-score": score_test,
            "grammar": partial(grammar_test, design=scan.subjects.design),
        }
        test = tests[method](null)
        scan.run(test, variants, columns, threads, freedom=null.data.freedom, inflation=_rescaling(null))

    basis = plan.kinship.eigenbasis(subjects.kinship_rows, threads=threads)
    with threadpool_limits(1):
        whole = NullModel.fit(basis, subjects.design, subjects.outcome)
        scan = LinearScan.of(subjects, basis.vectors, whole.residuals, p_values)
        others = cohort.autosomal & holders.complete
        for fold, part in zip(folds, plan.bases(folds), strict=False):
            tested = np.flatnonzero(others & np.isin(chromosome, chromosome[fold]))
            run(scan, NullModel.fit(part, subjects.design, subjects.outcome), tested)
            others[tested] = False
        if others.any():
            run(scan, whole, np.flatnonzero(others))
        for carriers, variants in holders.parts(subjects):
            part = plan.kinship.eigenbasis(carriers.kinship_rows, threads=threads)
            null = NullModel.fit(part, carriers.design, carriers.outcome)
            run(LinearScan.of(carriers, part.vectors, null.residuals, p_values), null, variants)
        people = _blups(subjects, plan.kinship, whole, basis.spread)

    kept_in = int(others.sum()) if estimated and leave_chromosome_out else 0
    facts: dict[str, float | str] = {
        "kinship": plan.kinship.summary()["kinship"] + (", without the tested chromosome" if folds else "")
    }
    if np.isfinite(whole.standard_error):
        facts |= {"heritability": whole.heritability, "heritability standard error": whole.standard_error}
    return scan.finish(
        method, columns, [*_notes(subjects, basis, whole, kept_in), *holders.notes], facts, people
    )


def _rescaling(null: NullModel) -> float:
    """Heritability cannot be negative, so relatives who differ by design, as in trios, need this factor."""
    return null.inflation if abs(null.inflation - 1) > TOLERATED else 1.0


def _blups(subjects: Subjects, kinship: Kinship, null: NullModel, spread: float) -> pd.DataFrame:
    """The predicted polygenic value of everyone in the kinship, those without a phenotype included."""
    values = kinship.times(null.residuals, subjects.kinship_rows) * (np.exp(null.log_odds) / spread)
    places = kinship.positions(subjects.cohort.samples)
    analysed = np.isin(np.arange(len(places)), subjects.people)
    table = subjects.cohort.samples[["FID", "IID"]].assign(analysed=analysed, blup=values[places])
    return table[places >= 0].reset_index(drop=True)


def _notes(subjects: Subjects, basis: Eigenbasis, null: NullModel, kept_in: int) -> Iterator[str]:
    if kept_in:
        yield (
            f"One chromosome holds most of the variants, so it could not be left out: {kept_in:,} variants "
            "are part of the kinship that they are tested on, which costs some power."
        )
    if basis.is_truncated:
        yield (
            f"Kinship is truncated to {len(basis.values):,} eigenvectors. That allows for population "
            "structure but not for many small families, and heritability is a rough guide only."
        )
    if (factor := _rescaling(null)) != 1:
        yield (
            f"Heritability is at its bound, where kinship predicts a lambda of {factor:.2f}; the statistics "
            "are divided by it. Relatives chosen for their phenotypes do this; method mcp is made for them."
        )
    if subjects.binary:
        yield "Heritability is on the 0/1 scale of this sample, not on the scale of liability."


lmm, lmm_score, grammar = (partial(mixed_screen, method) for method in ("lmm", "lmm-score", "grammar"))
