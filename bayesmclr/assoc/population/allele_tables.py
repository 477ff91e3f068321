"""Stratified tables of alleles against status: the trend test and the Mantel-Haenszel statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from bayesmclr.arrays import Array, Floats, Ints
from bayesmclr.assoc.population.unrelated import Sample
from bayesmclr.assoc.variant_loop import Columns, joined
from bayesmclr.genotypes.rows import ABSENT_BELOW
from bayesmclr.likelihood.saddlepoint import two_sided_log_p
from bayesmclr.likelihood.score import NO_INFORMATION
from bayesmclr.likelihood.terms import Terms
from bayesmclr.numerics.tails import beyond_normal, normal_log_p
from bayesmclr.runtime.parallel import split


@dataclass(frozen=True, eq=False)
class Tables:
    """Sums over strata, one entry a variant.

    A stratum's table holds a and b copies of the effect and the other allele in cases, and c and d in
    controls, T in all.

    Attributes
    ----------
    score
        The sum of a less its expectation.
    allele_variance, person_variance
        Its variance when alleles, or whole people, are shuffled within strata. Only the first assumes
        Hardy-Weinberg proportions.
    trend_variance
        Armitage's: `person_variance` with (N - 1) / N taken off in each stratum of N people.
    concordant, discordant
        The sums of ad / T and bc / T.
    weighted_concordant, weighted_discordant
        The same with weights (a + d) / T.
    """

    score: Floats
    allele_variance: Floats
    person_variance: Floats
    trend_variance: Floats
    concordant: Floats
    discordant: Floats
    weighted_concordant: Floats
    weighted_discordant: Floats

    @classmethod
    def of(cls, terms: Terms, values: Array, ploidy: Ints) -> "Tables":
        """Tabulate a tile. The rows of any one set have the same `ploidy`."""
        return cls(*_tabulate(values, ploidy, terms.rows, terms.starts, terms.chosen, terms.sign))

    def z(self, variance: Floats) -> Floats:
        """The score in units of one of its deviations. NaN where people do not differ within strata."""
        return np.where(self.person_variance > NO_INFORMATION, self.score / np.sqrt(variance), np.nan)

    def estimates(self, case_share: float) -> Columns:
        """The Mantel-Haenszel log odds ratio, with the standard error of Robins, Breslow and Greenland.

        Where it would be infinite, one imagined copy of each allele is shared between cases and controls.
        """
        r, s, pr, ps = self.concordant, self.discordant, self.weighted_concordant, self.weighted_discordant
        known = np.where(self.person_variance > NO_INFORMATION, 1, np.nan)
        separated = np.minimum(r, s) * known < NO_INFORMATION
        variance = pr / (2 * r * r) + (r - pr + ps) / (2 * r * s) + (s - ps) / (2 * s * s)
        r, s = (total + separated * case_share * (1 - case_share) for total in (r, s))
        return {
            "beta": np.log(r / s) * known,
            "standard_error": np.sqrt(np.where(separated, 1 / r + 1 / s, variance)) * known,
            "separated": separated,
        }


@njit(nogil=True, cache=True, error_model="numpy")
def _tabulate(values: Array, ploidy: Ints, rows: Ints, starts: Ints, chosen: Ints, sign: Ints) -> Floats:
    lanes = values.shape[1]
    sums, sides = np.zeros((8, lanes)), np.empty((2, 3, lanes), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for term in range(len(chosen)):
        sides[:] = 0
        for entry in range(starts[term], starts[term + 1]):
            row, is_case = rows[entry], (entry < starts[term] + chosen[term]) == (sign[term] > 0)
            count, total, squares = sides[int(is_case), 0], sides[int(is_case), 1], sides[int(is_case), 2]
            for lane in range(lanes):
                x = np.float32(values[row, lane])
                present = x > np.float32(ABSENT_BELOW)
                x = x if present else zero
                count[lane] += one if present else zero
                total[lane] += x
                squares[lane] += x * x
        each = float(ploidy[rows[starts[term]]])
        for lane in range(lanes):
            controls, cases = np.float64(sides[0, 0, lane]), np.float64(sides[1, 0, lane])
            a, c = np.float64(sides[1, 1, lane]), np.float64(sides[0, 1, lane])
            b, d, people = each * cases - a, each * controls - c, max(cases + controls, 2.0)
            alleles, balance = each * people, cases * controls / people**2
            spread = people * (np.float64(sides[0, 2, lane]) + sides[1, 2, lane]) - (a + c) ** 2
            sums[0, lane] += (a * d - b * c) / alleles
            sums[1, lane] += balance * (a + c) * (b + d) / (alleles - 1)
            sums[2, lane] += balance * spread / (people - 1)
            sums[3, lane] += balance * spread / people
            sums[4, lane] += a * d / alleles
            sums[5, lane] += b * c / alleles
            sums[6, lane] += a * d * (a + d) / alleles**2
            sums[7, lane] += b * c * (a + d) / alleles**2
    return sums


@dataclass(frozen=True, eq=False)
class StratifiedTest:
    """Cases against controls within a sample's strata.

    Attributes
    ----------
    variance
        The field of `Tables` that z uses.
    guarded
        Take p from the shuffling of people within strata, with saddlepoint tails, and not from z.
    """

    sample: Sample
    variance: str
    guarded: bool

    @cached_property
    def terms(self) -> Terms:
        """The strata that hold both cases and controls."""
        return Terms.gather(np.arange(len(self.sample)), self.sample.stratum, self.sample.outcome == 1)

    def __call__(self, variants: Ints) -> Columns:
        """Test a block of variants."""
        sample = self.sample
        sums = joined(map(self._sums, split(variants, sample.lanes)))
        frequency = sums.pop("frequency")
        tables = Tables(**sums)
        z = tables.z(getattr(tables, self.variance))
        shuffled = tables.z(tables.person_variance)
        log_p = normal_log_p(shuffled if self.guarded else z)
        far = np.flatnonzero(self.guarded & beyond_normal(shuffled, tables.person_variance))
        for lanes in split(far, sample.lanes):
            size = np.abs(tables.score[lanes])
            log_p[lanes] = two_sided_log_p(self.terms, sample.tile(variants[lanes]), None, size)
        return tables.estimates(float(sample.outcome.mean())) | {
            "effect_allele_frequency": frequency,
            "z": z,
            "neg_log_10_p_value": np.abs(log_p) / np.log(10),
        }

    def _sums(self, variants: Ints) -> Columns:
        tile = self.sample.tile(variants)
        tables = Tables.of(self.terms, tile, self.sample.ploidy)
        return vars(tables) | {"frequency": self.sample.frequency(tile)}
