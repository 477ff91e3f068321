"""MCP: the retrospective score test, in which genotypes are correlated as kinship says."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bayesmclr.arrays import Floats
from bayesmclr.assoc.mixed.linear_scan import LinearScan, related_subjects
from bayesmclr.assoc.mixed.mixed_tests import Fits, correlate
from bayesmclr.assoc.scan import Scan
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship import Eigenbasis
from bayesmclr.kinship.eigenbasis import decompose
from bayesmclr.kinship.moments import Deviations
from bayesmclr.kinship.subjects import FEWEST_SPARE, Subjects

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
    notes = []
    if subjects.kinship is None:
        basis, variants = _from_tested_variants(subjects, kinship_estimator == "correlation", threads)
        source = f"{kinship_estimator} from the {variants:,} tested variants"
    else:
        basis = subjects.kinship.eigenbasis(subjects.kinship_rows, threads=threads)
        source = subjects.kinship.summary()["kinship"]
        if subjects.kinship.estimator != "pedigree":
            notes.append(
                "If this kinship was estimated from L variants, the statistic of any other variant is "
                "inflated by about 1 / (1 - people / L). Without grm, it is built from the tested variants."
            )
    if basis.is_truncated:
        raise InputError("Method mcp inverts the kinship, so it needs the full rank. Use method lmm instead.")

    with threadpool_limits(1):
        whitening, loadings, size = _whiten(basis, subjects)
        freedom = whitening.shape[1] - loadings.shape[1] + 1
        scan = LinearScan.start(subjects, basis.vectors, whitening @ loadings[:, -1], p_values, threads)
    variance = subjects.phenotype.var() * len(subjects.rows)

    def test(counts: Floats) -> Fits:
        white = counts @ whitening
        correlation, length = correlate(np.einsum("vi,vi->v", white, white), white @ loadings)
        # The slope of x on y, times their ratio of variances, is a slope of y on x.
        squares = np.maximum(np.einsum("vi,vi->v", counts, counts), 1e-12)
        return Fits.of(correlation, length / size * variance / squares, freedom)

    scan.run(test, np.arange(len(cohort.variants)), freedom)
    return scan.finish("mcp", notes, {"kinship": source})


def _from_tested_variants(
    subjects: Subjects, standardised: bool, threads: int | None
) -> tuple[Eigenbasis, int]:
    """A variant that is left out of an estimated kinship is inflated, so X and the like are in it too."""
    variants, people = subjects.cohort.genotypes.shape
    sums = Deviations(subjects.cohort.genotypes, standardised, threads=threads).sums(np.arange(variants))
    if sums.variants <= people:
        raise InputError(
            f"Method mcp inverts the kinship, which takes more variants than people; there are "
            f"{sums.variants:,} and {people:,}. Use kinship_estimator='pedigree' or method lmm."
        )
    return decompose([sums.products], threads)[0], sums.variants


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
    phenotype = whitening.T @ (subjects.phenotype - subjects.phenotype.mean()).astype(np.float32)
    phenotype = phenotype - span @ (phenotype @ span)
    size = float(np.linalg.norm(phenotype))
    return whitening, np.column_stack([span, phenotype / size]).astype(np.float32), size
