"""Widely spaced SNPs that stand in for ancestry, and the models of the phenotype on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.assoc.population.covariate_fit import NullModel
from bayesmclr.assoc.population.linear_axes import ancestry_snps
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.errors import InputError
from bayesmclr.genotypes.standardised import Standardised
from bayesmclr.numerics.regression import Fit, orthonormal_design
from bayesmclr.runtime.parallel import map_blocks

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

MOST_NULL_SNPS = 500
PEOPLE_PER_SNP = 5
FEWEST_CHROMOSOMES = 5
PIECES = 20


@dataclass(frozen=True, eq=False)
class NullSnps:
    """Null SNPs in a sample. No variant is tested against a model that uses a SNP of its own segment.

    Attributes
    ----------
    values
        Shape (people, SNPs): standardised genotypes, zero for a missing call.
    positions
        Where they are among the cohort's variants.
    """

    sample: Sample
    values: Floats
    positions: Ints

    @classmethod
    def choose(cls, sample: Sample, ancestry: "Eigenmap", count: int, threads: int | None) -> "NullSnps":
        """From each of `count` windows, the SNP that best follows the phenotype's trend over the map.

        Without such a trend, it is the SNP that varies most among the people with a call.
        """
        if not (isinstance(count, int) and 1 <= count <= MOST_NULL_SNPS):
            raise InputError(f"null_snps must be a whole number from 1 to {MOST_NULL_SNPS}, not {count!r}.")
        NullModel.checked(sample)
        cohort = sample.cohort
        candidates = ancestry_snps(cohort, ancestry)
        smaller = min(sample.outcome.sum(), (1 - sample.outcome).sum()) if sample.binary else len(sample) / 2
        count = min(count, len(candidates), int(2 * smaller) // PEOPLE_PER_SNP)
        if not count:
            raise InputError(
                f"Null SNPs cannot be fitted with {len(candidates):,} autosomal variants and {int(smaller)} "
                "people in the smaller group. Choose another method."
            )
        genotypes = cohort.genotypes.take_variants(candidates).take_people(sample.people)
        snps = Standardised.of(genotypes, threads)
        basis = orthonormal_design(sample.axes)
        trend = (basis @ (basis.T @ (sample.outcome - sample.outcome.mean()))).astype(np.float32)

        def merit(rows: Ints) -> Floats:
            block = snps.block(rows)
            return np.abs(block @ trend) if sample.axes.size else np.abs(block).sum(axis=1)

        merits = np.concatenate(list(map_blocks(merit, genotypes.blocks(cells=2**22), threads=threads)))
        windows = np.array_split(np.arange(len(candidates)), count)
        best = np.array([window[np.argmax(merits[window])] for window in windows])
        return cls(sample, snps.block(best).T.astype(float), candidates[best])

    def segments(self) -> Iterator[tuple[Ints, Bools]]:
        """Each segment's variants, and which null SNPs lie outside it.

        Segments are chromosomes. With fewer than five of those, they are 20 runs of consecutive variants.
        """
        chromosome = pd.factorize(self.sample.cohort.variants["chromosome"])[0]
        segment = chromosome
        if len(np.unique(chromosome[self.sample.cohort.autosomal])) < FEWEST_CHROMOSOMES:
            segment = np.arange(len(chromosome)) * PIECES // len(chromosome)
        # Segments without a null SNP share one model.
        segment = np.where(np.isin(segment, segment[self.positions]), segment, -1)
        for number in np.unique(segment):
            yield np.flatnonzero(segment == number), segment[self.positions] != number

    def stepwise(self, allowed: Bools) -> Bools:
        """Backward elimination by AIC, on the quadratic approximation to the full model's likelihood."""
        information, gradient = self._quadratic
        kept = np.flatnonzero(allowed)
        covariance = np.linalg.inv(information[np.ix_(kept, kept)] + 1e-6 * np.eye(len(kept)))
        while len(kept):
            wald = (covariance @ gradient[kept]) ** 2 / np.diag(covariance)
            if wald[worst := np.argmin(wald)] > 2:
                break
            covariance -= np.outer(covariance[worst], covariance[worst]) / covariance[worst, worst]
            others = np.arange(len(kept)) != worst
            kept, covariance = kept[others], covariance[np.ix_(others, others)]
        return np.isin(np.arange(len(allowed)), kept)

    def shrunk(self, allowed: Bools) -> Floats:
        """Covariates from the `allowed` SNPs: their ridge predictor, and the directions that they share.

        The predictor is overfitted in most directions, so refitting it as a whole would overshoot in the
        few where the SNPs vary together beyond chance. Those are ancestry, and get their own coefficients.
        """
        information, gradient = self._quadratic
        penalised = information[np.ix_(allowed, allowed)] + self.penalty * np.eye(allowed.sum())
        variances, directions = np.linalg.eigh(self._covariance[np.ix_(allowed, allowed)])
        shared = variances > (1 + np.sqrt(allowed.sum() / len(self.sample))) ** 2
        loadings = np.column_stack([np.linalg.solve(penalised, gradient[allowed]), directions[:, shared]])
        return self.values[:, allowed] @ loadings

    @cached_property
    def _covariance(self) -> Floats:
        return self.values.T @ self.values / len(self.values)

    @cached_property
    def penalty(self) -> float:
        """The precision of a normal prior on the coefficients, chosen by marginal likelihood."""
        information, gradient = self._quadratic
        values, vectors = np.linalg.eigh(information)
        grid = np.geomspace(1e-4, 1e3, 141)[:, None] * max(float(values.mean()), 1e-9)
        values = np.maximum(values, 0)
        evidence = ((gradient @ vectors) ** 2 / (values + grid) - np.log1p(values / grid)).sum(axis=1)
        return float(grid[np.argmax(evidence), 0])

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats]:
        """A and g of the SNPs' log-likelihood g'b - b'Ab / 2, with the covariates profiled out."""
        sample = self.sample
        fixed = orthonormal_design(sample.covariates)
        design, first = np.hstack([fixed, self.values]), fixed.shape[1]
        # A faint penalty keeps the point of expansion finite where the SNPs separate cases from controls.
        faint = np.where(np.arange(design.shape[1]) < first, 1e-9, 1.0 if sample.binary else 1e-6)
        fit = Fit.of(design, sample.outcome, sample.binary, faint)
        cross = fit.information[:first, first:]
        explained = cross.T @ np.linalg.lstsq(fit.information[:first, :first], cross)[0]
        information, coefficients = fit.information[first:, first:] - explained, fit.coefficients[first:]
        return information, information @ coefficients + sample.binary * coefficients
