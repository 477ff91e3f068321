"""MCP: the retrospective score test, in which genotypes are correlated as kinship says."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.assoc.mixed.holders import Holders
from bayesmclr.assoc.mixed.linear_scan import LinearScan, related_subjects
from bayesmclr.assoc.mixed.mixed_tests import Fits, Test, correlate
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import untested
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship import Eigenbasis
from bayesmclr.kinship.eigenbasis import decompose
from bayesmclr.kinship.moments import Deviations
from bayesmclr.kinship.subjects import FEWEST_SPARE, Subjects
from bayesmclr.runtime.parallel import split

NEGLIGIBLE = 0.05
"""Eigenvalues below this share of the median count as zero. Twins differ only by errors, which would rule."""


def mcp(
    cohort: Cohort, *, kinship_estimator: Any, p_values: str, threads: int | None, **options: Any
) -> Scan:
    """Test ``x = covariates + b y + noise``, where the noise has covariance proportional to kinship K.

    With P the inverse of K less its part along the covariates, ``r = y' P x / sqrt(y' P y * x' P x)``, and
    ``(n - 2) r^2 / (1 - r^2)`` is referred to F(1, n - 2), less one for each covariate. See `screen`.
    """
    subjects = related_subjects(
        cohort, kinship_estimator=kinship_estimator, inverted=True, threads=threads, **options
    )
    holders = Holders.of(subjects)
    notes, given = [*holders.notes], subjects.kinship
    if given is None:
        tested = _TestedVariants.of(subjects, holders.complete, kinship_estimator == "correlation", threads)
        source = f"{kinship_estimator} from the {tested.count:,} tested variants"
    else:
        source = given.summary()["kinship"]
        if given.estimator != "pedigree":
            notes.append(
                "If this kinship was estimated from L variants, the statistic of any other variant is "
                "inflated by about 1 / (1 - people / L). Without grm, it is built from the tested variants."
            )
    columns = untested(len(cohort.variants))

    def run(people: Subjects, variants: Ints) -> LinearScan:
        if given is None:
            basis, in_kinship = tested.eigenbasis(people, variants)
        else:
            basis, in_kinship = given.eigenbasis(people.kinship_rows, threads=threads), 0.0
        scan, test, freedom = _fit(people, basis, p_values)
        scan.run(test, variants, columns, threads, freedom=freedom, in_kinship=in_kinship)
        return scan

    scan = run(subjects, np.flatnonzero(cohort.autosomal & holders.complete))
    for carriers, variants in holders.parts(subjects):
        run(carriers, variants)
    return scan.finish("mcp", columns, notes, {"kinship": source})


def _fit(subjects: Subjects, basis: Eigenbasis, p_values: str) -> tuple[LinearScan, Test, int]:
    """The scan of these people, its test, and the null model's degrees of freedom."""
    if basis.is_truncated:
        raise InputError("Method mcp inverts the kinship, so it needs the full rank. Use method lmm instead.")
    variance = subjects.outcome.var() * len(subjects)
    if subjects.inheritance == "X":
        variance = np.sum(_less_covariates(subjects.outcome, subjects.design) ** 2)

    def test(counts: Floats) -> Fits:
        white = counts @ whitening
        correlation, length = correlate(np.einsum("vi,vi->v", white, white), white @ loadings)
        if subjects.inheritance == "X":  # The sexes' different means are no part of the variances.
            counts = _less_covariates(counts, subjects.design)
        # The slope of x on y, times their ratio of variances, is a slope of y on x.
        squares = np.maximum(np.einsum("vi,vi->v", counts, counts), 1e-12)
        return Fits.of(correlation, length / size * variance / squares, freedom)

    with threadpool_limits(1):
        whitening, loadings, size = _whiten(basis, subjects)
        freedom = whitening.shape[1] - loadings.shape[1] + 1
        scan = LinearScan.of(subjects, basis.vectors, whitening @ loadings[:, -1], p_values)
    return scan, test, freedom


def _less_covariates(values: Floats, design: Floats) -> Floats:
    return values - values @ design @ design.T


@dataclass(frozen=True, eq=False)
class _TestedVariants:
    """Kinship from the variants to be tested, because one that is left out of an estimate is inflated.

    `autosomal` and `others` are sums over variants, as they are stored, of every two people's products.
    """

    subjects: Subjects
    deviations: Deviations
    autosomal: Floats
    others: Floats | float
    count: int

    @classmethod
    def of(
        cls, subjects: Subjects, complete: Bools, standardised: bool, threads: int | None
    ) -> "_TestedVariants":
        deviations = Deviations(subjects.members.genotypes, standardised, threads=threads)
        autosomal = subjects.cohort.autosomal
        sums = deviations.sums(np.flatnonzero(autosomal & complete))
        if sums.variants <= len(subjects):
            raise InputError(
                f"Method mcp inverts the kinship, which takes more autosomal variants than people; there are "
                f"{sums.variants:,} and {len(subjects):,}. Use kinship_estimator='pedigree' or method lmm."
            )
        if autosomal[complete].all():
            return cls(subjects, deviations, sums.products, 0.0, sums.variants)
        rest = deviations.sums(np.flatnonzero(~autosomal & complete))
        return cls(subjects, deviations, sums.products, rest.products, sums.variants + rest.variants)

    def eigenbasis(self, people: Subjects, variants: Ints) -> tuple[Eigenbasis, float]:
        """For part of the people: kinship from the autosomes and `variants`, and the latter's share."""
        threads = self.deviations.threads
        if people is self.subjects:
            return decompose([self.autosomal + self.others], threads)[0], 0.0
        rows = np.searchsorted(self.subjects.people, people.people)
        products = self.autosomal[np.ix_(rows, rows)]
        autosomal_trace = products.trace()
        for block in split(variants, 1024):
            counts, frequency = people.centred_counts(block)
            counts = _less_covariates(counts, people.design.astype(np.float32))
            if self.deviations.standardised:
                variances = 4 * frequency * (1 - frequency)
                counts /= np.sqrt(np.where(variances > 0, variances, np.inf))[:, None]
            products += counts.T @ counts
        return decompose([products], threads)[0], float(1 - autosomal_trace / products.trace())


def _whiten(basis: Eigenbasis, subjects: Subjects) -> tuple[Floats, Floats, float]:
    """The root of K's pseudo-inverse; unit vectors there for design and phenotype; ``sqrt(y' P y)``."""
    values = basis.values / basis.spread
    kept = values > NEGLIGIBLE * np.median(values[values > 1e-4])
    whitening = basis.vectors[:, kept] / np.sqrt(values[kept], dtype=np.float32)
    # An estimated kinship has the constant in its null space, and then the intercept vanishes here.
    span, sizes, _ = np.linalg.svd(whitening.T @ subjects.design.astype(np.float32), full_matrices=False)
    span = span[:, sizes**2 > 1e-3 / values[0]].astype(float)
    if kept.sum() - span.shape[1] < FEWEST_SPARE // 2:
        raise InputError(
            f"The kinship has rank {kept.sum()}, which is too low for method mcp. Use method lmm."
        )
    phenotype = whitening.T @ (subjects.outcome - subjects.outcome.mean()).astype(np.float32)
    phenotype = phenotype - span @ (phenotype @ span)
    size = float(np.linalg.norm(phenotype))
    return whitening, np.column_stack([span, phenotype / size]).astype(np.float32), size
