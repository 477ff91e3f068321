"""A design as the likelihood sees it: how many sets there are of each size."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from bayesmclr.strata import Strata


class Shape(NamedTuple):
    """A set of exchangeable genotypes, each of `ploidy` alleles."""

    affected: int
    unaffected: int
    ploidy: int = 2

    @property
    def effective_size(self) -> float:
        """The people in matched pairs who would carry the same information."""
        return 2 * self.ploidy * self.affected * self.unaffected / (self.affected + self.unaffected)


type Sets = Counter[Shape]

TRANSMISSION = Shape(1, 1, ploidy=1)
"""One parent's transmitted allele against the other one."""


def given_sets(strata: Strata) -> Sets:
    """The sets of a study's own strata."""
    return _sets(strata.shapes()[["probands", "cases", "controls"]].value_counts().items())


def even_sets(trios: int, cases: int, controls: int) -> Sets:
    """The sets when people are dealt out evenly, with at most one proband in a stratum.

    Examples
    --------
    >>> even_sets(0, 2, 5)
    Counter({Shape(affected=1, unaffected=3, ploidy=2): 1, Shape(affected=1, unaffected=2, ploidy=2): 1})
    """
    count = min(trios + cases, controls)
    matched = min(trios, count)
    strata = [((1, 0, 0), trios - matched)]
    if count:
        # Cases and controls are dealt from the first stratum on, and probands from the last one back.
        (each_cases, spare_cases), (each, spare) = divmod(cases, count), divmod(controls, count)
        for first, end in pairwise(sorted({0, spare_cases, spare, count - matched, count})):
            people = int(first >= count - matched), each_cases + (first < spare_cases), each + (first < spare)
            strata.append((people, end - first))
    return _sets(strata)


def effective_sample_size(sets: Sets) -> float:
    """See `Strata.effective_sample_size`."""
    return sum(count * shape.effective_size for shape, count in sets.items())


def _sets(strata: Iterable[tuple[tuple[int, int, int], int]]) -> Sets:
    sets: Sets = Counter()
    for (probands, cases, controls), count in strata:
        if not controls:
            sets[TRANSMISSION] += 2 * probands * count
        elif probands + cases:
            sets[Shape(probands + cases, probands + controls)] += count
    return +sets
