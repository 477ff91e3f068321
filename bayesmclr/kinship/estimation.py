"""The verb `kinship`."""

from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.genotypes.sharing import identity_by_state
from bayesmclr.kinship.descent import descent_factor, founder_weights
from bayesmclr.kinship.eigenbasis import MOST_PEOPLE, MOST_RANK, Eigenbasis, require_full_rank_size
from bayesmclr.kinship.folds import kinship_variants
from bayesmclr.kinship.moments import Deviations
from bayesmclr.kinship.result import Kinship, people_table

type Estimator = Literal["correlation", "centred", "ibs", "allele-sharing", "pedigree"]
ESTIMATORS = ("correlation", "centred", "ibs", "allele-sharing", "pedigree")


def kinship(
    cohort: Cohort,
    *,
    kinship_estimator: Estimator = "correlation",
    kinship_frequencies: Literal["sample", "iterated"] = "sample",
    kinship_rank: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Kinship:
    """The kinship of every pair of people, from the autosomal genotypes or from the pedigree.

    Only the variants that every source typed well are used: see `Cohort.well_typed`.

    Parameters
    ----------
    kinship_estimator
        With allele counts x and frequency p at each variant:

        - ``correlation``: the mean of ``(x_i - 2p)(x_j - 2p) / (4p(1 - p))``, half of GCTA's matrix;
        - ``centred``: the sum of those numerators over the sum of the denominators;
        - ``ibs``: the mean of ``1 - |x_i - x_j| / 2``, as in PLINK;
        - ``allele-sharing``: the mean of ``((x_i - 1)(x_j - 1) + 1) / 2``, the chance that an allele drawn
          from each is the same;
        - ``pedigree``: the chance that those two alleles are identical by descent.
    kinship_frequencies
        ``iterated`` re-estimates p as ``1' K^-1 x / (2 * 1' K^-1 1)``, starting from the pedigree's K, so
        that a large family counts no more than its founders. One step reaches the fixed point.
    kinship_rank
        Keep only this many eigenvectors, and never build the matrix. It is needed past 20,000 people.
    seed
        Starts the search for those eigenvectors.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate
    >>> trio = simulate(trios=1, cases=0, controls=0, variants=10).cohort
    >>> kinship(trio, kinship_estimator="pedigree").matrix.round(2).tolist()
    [[0.5, 0.25, 0.25], [0.25, 0.5, 0.0], [0.25, 0.0, 0.5]]
    """
    require_choice("kinship_estimator", kinship_estimator, ESTIMATORS)
    require_choice("kinship_frequencies", kinship_frequencies, ("sample", "iterated"))
    if kinship_frequencies == "iterated" and kinship_estimator not in ("correlation", "centred"):
        raise InputError(
            f"The {kinship_estimator} estimator uses no allele frequencies, so none can be iterated."
        )
    by_state = kinship_estimator in ("ibs", "allele-sharing")
    if by_state and len(cohort.samples) > MOST_PEOPLE:
        raise InputError(
            f"The {kinship_estimator} estimator needs the whole matrix, which is limited to {MOST_PEOPLE:,} "
            f"people, and there are {len(cohort.samples):,}. Use kinship_estimator='correlation' in the "
            "truncated form: kinship_rank=100 (--kinship-rank 100)."
        )
    check_rank(kinship_rank, len(cohort.samples))
    with threadpool_limits(1):
        if kinship_estimator == "pedigree":
            return _from_pedigree(cohort, kinship_rank, seed)
        variants = kinship_variants(cohort)
        require_variants(len(variants), cohort)
        if by_state:
            found = _from_sharing(cohort, variants, kinship_estimator, threads)
            return found if kinship_rank is None else found.truncated(kinship_rank)
        weights = founder_weights(descent_factor(cohort)) if kinship_frequencies == "iterated" else None
        deviations = Deviations(cohort.genotypes, kinship_estimator == "correlation", weights, threads)
        return _from_moments(cohort, deviations, variants, kinship_rank, seed)


def check_rank(rank: int | None, people: int) -> None:
    """Refuse a `kinship_rank`, or the lack of one, that does not suit this many people."""
    if rank is None:
        require_full_rank_size(people)
    elif not 1 <= rank <= min(people - 1, MOST_RANK):
        raise InputError(
            f"kinship_rank must be from 1 to {min(people - 1, MOST_RANK):,} here, not {rank}. "
            "Leave it out for the full rank."
        )


def require_variants(usable: int, cohort: Cohort) -> None:
    """Refuse to estimate kinship from no variant."""
    if not usable:
        raise InputError(
            f"Kinship needs autosomal variants that vary, and none of the {len(cohort.variants):,} is one "
            "that every source typed well. Give genome-wide genotypes, or use kinship_estimator='pedigree'."
        )


def _from_pedigree(cohort: Cohort, rank: int | None, seed: int) -> Kinship:
    factor = descent_factor(cohort)
    own = factor.power(2).sum(axis=1)
    table = people_table(cohort.samples, own)
    if rank is None:
        return Kinship(table, (factor @ factor.T).astype(np.float32).toarray(), "pedigree")
    basis = Eigenbasis.leading(lambda vectors: factor @ (factor.T @ vectors), own, rank, seed)
    return Kinship(table, None, "pedigree", 0, {b"": basis})


def _from_sharing(cohort: Cohort, variants: Ints, estimator: str, threads: int | None) -> Kinship:
    matrix = identity_by_state(
        cohort.genotypes, variants, heterozygotes_match=estimator == "ibs", threads=threads
    )
    if strangers := int(np.isnan(matrix).sum()):
        raise InputError(
            f"{(strangers + 1) // 2:,} pairs of people have no variant that is called in both. Remove people "
            "with few calls, as quality control does."
        )
    table = people_table(cohort.samples, matrix.diagonal()).assign(inbreeding=np.nan)
    return Kinship(table, matrix, estimator, len(variants))


def _from_moments(
    cohort: Cohort, deviations: Deviations, variants: Ints, rank: int | None, seed: int
) -> Kinship:
    estimator = "correlation" if deviations.standardised else "centred"
    sums = deviations.sums(variants, None if rank is None else np.zeros((len(cohort.samples), 0), np.float32))
    require_variants(sums.variants, cohort)
    # A missing call adds nothing, so a pair's sum is scaled up by both their call rates.
    scale = 1 / (sums.call_rate * np.float32(sums.weight**0.5))
    own = sums.squares / (sums.call_rate * sums.weight)
    table = people_table(cohort.samples, own, sums.call_rate)
    if rank is None:
        for row, factor in zip(sums.products, scale, strict=True):
            row *= factor * scale
        np.fill_diagonal(sums.products, own)
        return Kinship(table, sums.products, estimator, sums.variants)

    def times(vectors: Floats) -> Floats:
        product = scale[:, None] * deviations.sums(variants, scale[:, None] * vectors).products
        return product + (own - sums.squares * scale**2)[:, None] * vectors

    return Kinship(table, None, estimator, sums.variants, {b"": Eigenbasis.leading(times, own, rank, seed)})
