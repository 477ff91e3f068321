"""Cases who are more inbred than their controls, or less.

With inbreeding F, the genotypes have the frequencies q^2 + F p q, 2 p q (1 - F) and p^2 + F p q. If F differs
between cases and controls, a genotype says something about status at every variant, with no effect at all.
The log ratio of its two frequencies is then its offset in the likelihood. Allele counts have the same mean at
any F, so the multiplicative model needs none. Nor does a trio alone: its pseudo-controls are as inbred as
the child.
"""

from dataclasses import dataclass

import numpy as np

from bayesmclr.arrays import Array, Bools, Floats
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.rows import LANES, as_floats
from bayesmclr.likelihood.chances import chances
from bayesmclr.likelihood.design import Design
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split

SAMPLED = 4096
FEWEST_VARIANTS, FEWEST_CHROMOSOMES = 100, 10
"""In less of the genome, true recessive effects could pass for inbreeding."""
CLEAR = 4.0
"""The standard errors by which the two sides must differ. Otherwise the test is left exactly as it is."""


@dataclass(frozen=True, eq=False)
class Inbreeding:
    """F among the `cases` and the `others` of the sets with unrelated people, whose `rows` are marked."""

    design: Design
    rows: Bools
    cases: float
    others: float

    @classmethod
    def of(cls, design: Design, terms: Terms, predictor: Floats) -> "Inbreeding | None":
        """None unless the sides differ. `predictor` is each row's log weight, or NaN if it is left out."""
        matched = (terms.count(design.is_unrelated) > 0)[terms.member_of]
        terms = terms.among(matched & (design.ploidy[terms.rows] == 2) & ~np.isnan(predictor[terms.rows]))
        if not len(terms):
            return None
        # A pseudo-control has its proband's F. Each row weighs as much as it does in the score.
        person = design.person[terms.rows]
        own, variants = (found[person] for found in personal_inbreeding(design.cohort))
        weight = np.abs(terms.is_case - chances(terms, predictor[terms.rows])[0])
        weight *= variants >= FEWEST_VARIANTS
        sides = np.array([weight * terms.is_case, weight * ~terms.is_case])
        if not sides.sum(axis=1).all():
            return None
        sides /= sides.sum(axis=1, keepdims=True)
        cases, others = sides @ own
        error = np.sqrt((sides**2 / np.maximum(variants, 1)).sum())
        if abs(cases - others) < CLEAR * error:
            return None
        floor = min(cases, others, 0)  # A negative F would give rare homozygotes a negative frequency.
        return cls(design, np.isin(np.arange(len(predictor)), terms.rows), cases - floor, others - floor)

    def offsets(self, values: Array) -> Floats:
        """The log weight of each of a tile's genotypes. Dosages are interpolated."""
        p = np.clip(np.nan_to_num(self.design.frequency(values)), 1e-4, 1 - 1e-4)
        ratio = _against_outbred(p, self.cases) / _against_outbred(p, self.others)
        none, one, two = np.log(ratio).astype(np.float32)
        copies = np.clip(np.nan_to_num(as_floats(values)), 0, 2)
        offsets = one + (none - one) * np.maximum(1 - copies, 0) + (two - one) * np.maximum(copies - 1, 0)
        return offsets * self.rows[:, None]


def _against_outbred(p: Floats, inbreeding: float) -> Floats:
    """The frequencies of 0, 1 and 2 copies, over those with no inbreeding."""
    return 1 + min(inbreeding, 0.999) * np.array([p / (1 - p), -np.ones_like(p), (1 - p) / p])


def personal_inbreeding(cohort: Cohort) -> tuple[Floats, Floats]:
    """Each person's F, from common and well-typed autosomal variants, and how many those are."""
    autosomal = dict(by_inheritance(cohort, np.arange(len(cohort.variants)))).get("autosomal", np.arange(0))
    sample = autosomal[:: 1 + len(autosomal) // SAMPLED]
    observed, expected, variants = np.zeros((3, len(cohort.samples)))
    if cohort.variants["chromosome"].iloc[sample].nunique() < FEWEST_CHROMOSOMES:
        return observed, variants
    for block in split(sample, LANES):
        dosages = cohort.genotypes.dosages(block)
        called, copies = ~np.isnan(dosages), np.nan_to_num(dosages)
        calls = np.maximum(called.sum(axis=1), 1)
        p = copies.sum(axis=1) / (2 * calls)
        heterozygosity = 2 * p * (1 - p)
        doubt = np.abs(copies - np.rint(copies)).sum(axis=1) / calls
        used = (heterozygosity > 0.1) & (doubt < 0.01 * heterozygosity)
        observed += (np.rint(copies[used]) == 1).sum(axis=0)
        expected += heterozygosity[used] @ called[used]
        variants += called[used].sum(axis=0)
    return 1 - observed / np.maximum(expected, 1e-9), variants
