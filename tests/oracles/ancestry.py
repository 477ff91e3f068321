"""The eigenmap by its definitions, in double precision and with whole matrices."""

import numpy as np


def standardised(counts, reference=None):
    """People in rows, from complete counts of shape (variants, people)."""
    frequency = (counts if reference is None else reference).mean(axis=1, keepdims=True) / 2
    return ((counts - 2 * frequency) / np.sqrt(2 * frequency * (1 - frequency))).T


def spectral(counts):
    """The non-trivial eigenvalues and unit eigenvectors of D^-1/2 W D^-1/2, largest first."""
    x = standardised(counts)
    weights = np.sqrt(np.maximum(x @ x.T, 0))
    root = np.diag(weights.sum(axis=1) ** -0.5)
    values, vectors = np.linalg.eigh(root @ weights @ root)
    return values[-2::-1], vectors[:, -2::-1]


def spectral_coordinates(counts, dims):
    values, vectors = spectral(counts)
    return vectors[:, :dims] * np.sqrt(len(vectors) * (values[:dims] - values[dims]))


def nystrom(counts, newcomers):
    """The paper's uncorrected projection onto the first axis, and the base's own first eigenvector."""
    values, vectors = spectral(counts)
    x, z = standardised(counts), standardised(newcomers, counts)
    degrees = np.sqrt(np.maximum(x @ x.T, 0)).sum(axis=1)
    weights = np.sqrt(np.maximum(z @ x.T, 0))
    own_degrees = weights.sum(axis=1) + np.sqrt((z**2).sum(axis=1))
    return weights / np.sqrt(np.outer(own_degrees, degrees)) @ vectors[:, 0] / values[0], vectors[:, 0]
