"""Structured association with estimated admixture proportions as covariates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.assoc.population.genomic_control import absorb_remainder
from bayesmclr.assoc.population.linear_axes import ancestry_snps, linear_axes
from bayesmclr.assoc.population.regression import regression
from bayesmclr.assoc.population.unrelated import Sample, map_for, require_mapped
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.variant_loop import run_tests, scan_of
from bayesmclr.cohort import Cohort

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def admixture(
    cohort: Cohort,
    *,
    ancestry: "Eigenmap | None",
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    p_values: str,
    seed: int,
    threads: int | None,
) -> Scan:
    """Regress the phenotype on each variant and on admixture proportions.

    A map with K - 1 axes gives at most K ancestral populations. ``people`` holds the proportions,
    ``Q1`` to ``QK``.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=150, controls=150, variants=2000, fst=0.05).cohort
    >>> list(bm.screen(cohort, method="admixture").people)
    ['FID', 'IID', 'Q1', 'Q2', 'Q3']
    """
    ancestry = require_mapped(map_for(cohort, ancestry, seed, threads))
    sample = Sample.of(cohort, covariates=covariates, condition=condition, ancestry=ancestry)
    snps = ancestry_snps(cohort, ancestry)
    scores = linear_axes(sample, snps, threads)
    # An axis that only followed the curve of others now varies no more than noise can.
    scores = scores[:, scores.var(axis=0) > (1 + np.sqrt(len(snps) / len(sample))) ** 2]
    shares = proportions(scores) if scores.size else np.ones((len(sample), 1))
    columns = run_tests([(sample.adjusted_for(shares[:, :-1]), None)], regression(p_values), threads)
    columns, remarks = absorb_remainder(sample, columns, p_values)
    people = sample.names.assign(**{f"Q{number}": share for number, share in enumerate(shares.T, start=1)})
    facts = {"ancestral populations": shares.shape[1]}
    return scan_of(cohort, "admixture", columns, [*sample.notes, *remarks], facts, people)


def proportions(scores: Floats) -> Floats:
    """Each person's nearest mixture of K populations, from `scores` of shape (people, K - 1).

    The populations are the corners of the cloud of people, so each needs some nearly unmixed members. They
    are numbered by falling share of the sample.

    Examples
    --------
    >>> proportions(np.array([[0.0], [0.0], [25.0], [100.0]])).round(2)[:, 0].tolist()
    [1.0, 1.0, 0.75, 0.0]
    """
    from scipy.optimize import nnls

    corners = _corners(scores)
    # A heavy extra row makes the shares add up to one.
    heavy = 1000 * (1 + np.abs(corners).max())
    system = np.vstack([corners.T, np.full(len(corners), heavy)])
    shares = np.array([nnls(system, np.append(person, heavy))[0] for person in scores])
    shares /= shares.sum(axis=1, keepdims=True)
    return shares[:, np.argsort(-shares.sum(axis=0), kind="stable")]


def _corners(scores: Floats) -> Floats:
    """The people furthest from each other's span, each replaced by the mean of those within noise of them."""
    dims = scores.shape[1]
    extremes = [np.argmax(np.linalg.norm(scores - scores.mean(axis=0), axis=1))]
    rest = scores - scores[extremes[0]]
    for _ in range(dims):
        lengths = np.linalg.norm(rest, axis=1)
        extremes.append(np.argmax(lengths))
        direction = rest[extremes[-1]] / max(lengths.max(), 1e-9)
        rest = rest - np.outer(rest @ direction, direction)
    reach = np.sqrt(dims) + 2
    corners = scores[extremes]
    for _ in range(2):
        near = np.array([np.linalg.norm(scores - corner, axis=1) < reach for corner in corners])
        corners = near @ scores / near.sum(axis=1, keepdims=True)
    return corners
