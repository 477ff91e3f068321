"""Kinship and the mixed model, by their dense definitions."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

GEMMA_EXAMPLES = Path("/usr/share/doc/gemma/example")


def mouse_files(folder):
    """Unpack GEMMA's mouse data (Valdar et al. 2006) from Debian's gemma-doc, and return the prefix."""
    if not GEMMA_EXAMPLES.is_dir():
        pytest.skip("gemma-doc is not installed")
    for suffix in ("bed", "bim", "fam"):
        packed = (GEMMA_EXAMPLES / f"mouse_hs1940.{suffix}.gz").read_bytes()
        (folder / f"mouse.{suffix}").write_bytes(gzip.decompress(packed))
    return folder / "mouse"


def pedigree_kinship(parents):
    """The textbook recursion. `parents` holds two earlier positions, or None, for each person."""

    @cache
    def between(i, j):
        if i is None or j is None:
            return 0.0
        i, j = max(i, j), min(i, j)
        father, mother = parents[i]
        return (1 + between(father, mother)) / 2 if i == j else (between(father, j) + between(mother, j)) / 2

    return np.array([[between(i, j) for j in range(len(parents))] for i in range(len(parents))])


def counts_of(cohort):
    """Shape (variants, people), with the variant's mean for a missing call."""
    counts = cohort.genotypes.dosages(np.arange(len(cohort.variants))).astype(float)
    return np.where(np.isnan(counts), np.nanmean(counts, axis=1, keepdims=True), counts)


def correlation_kinship(counts, frequencies=None):
    p = (counts.mean(axis=1) / 2 if frequencies is None else frequencies)[:, None]
    standard = ((counts - 2 * p) / np.sqrt(np.maximum(4 * p * (1 - p), 1e-300)))[(p * (1 - p) > 0)[:, 0]]
    return standard.T @ standard / len(standard)


def centred(kinship):
    """Centred, and scaled to a mean diagonal of 1."""
    kinship = kinship - kinship.mean(axis=0) - kinship.mean(axis=1)[:, None] + kinship.mean()
    return kinship / kinship.diagonal().mean()


def projection(covariance, design):
    inverse = np.linalg.inv(covariance)
    return inverse - inverse @ design @ np.linalg.solve(design.T @ inverse @ design, design.T @ inverse)


def covariance_at(share, kinship):
    return share * kinship + (1 - share) * np.eye(len(kinship))


def log_likelihood(share, kinship, design, y, restricted):
    covariance = covariance_at(share, kinship)
    size, determinant = len(y), np.linalg.slogdet(covariance)[1]
    if restricted:
        size -= design.shape[1]
        determinant += np.linalg.slogdet(design.T @ np.linalg.solve(covariance, design))[1]
    return -(determinant + size * np.log(y @ projection(covariance, design) @ y)) / 2


def fit(kinship, design, y, restricted):
    """The best heritability and its log-likelihood."""
    found = minimize_scalar(
        lambda share: -log_likelihood(share, kinship, design, y, restricted),
        bounds=(1e-5, 0.99),
        method="bounded",
    )
    edges = [(log_likelihood(edge, kinship, design, y, restricted), edge) for edge in expit([-11.5, 11.5])]
    return max((-found.fun, found.x), *edges)[::-1]
