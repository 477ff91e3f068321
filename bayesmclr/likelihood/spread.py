"""The score's variance and slope where the people of a set differ in spread.

The likelihood takes the rows of a set to be alike. Dosages break that in two ways:

- Imputation shrinks them towards the mean, so imputed controls vary less than typed cases.
- A child's error is not its parents' error. That noise makes the complement vary more than the child, by
  twice the noise, and gives the two a covariance of minus the noise.

Let row i have variance s, chance p of being a case, and residual r = status - p. The score is the sum of r x.

    its variance           sum of r^2 s
    the model's            sum of p (1 - p) s
    its slope in beta      sum of r s over the affected, whose mean an effect moves by beta s

Each also has a term for a trio's covariance. There is one s for each kind of row, so this holds for one
large stratum as for pairs. Only ratios to the model's information are used, and they are 1 for hard calls.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.likelihood.chances import chances
from bayesmclr.likelihood.design import CASE, COMPLEMENT, CONTROL, PROBAND, Design
from bayesmclr.likelihood.terms import Terms

KINDS = 4
"""Cases, controls, probands and complements: the kinds of row that share no allele."""
MOST_LOST = 4.0
"""The variance that dosages lose is between their doubt and this many times it."""

_PLOIDY = np.array([1, 2])[:, None, None]
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Factors:
    """What unequal spread does to the score in each lane.

    Attributes
    ----------
    variance
        The true variance of the independent sets' score, over the model's.
    slope
        The true slope over the model's information.
    false_homozygotes
        About how many homozygotes the cases seem to gain or lose, only because their spread differs.
    """

    variance: Floats | float = 1.0
    slope: Floats | float = 1.0
    false_homozygotes: Floats | float = 0.0


@dataclass(frozen=True, eq=False)
class Spread:
    """The sets of one test. `chance` and `group` have an entry for each of the rows of `terms`."""

    design: Design
    terms: Terms
    chance: Floats
    group: Ints

    @classmethod
    def of(cls, design: Design, terms: Terms, predictor: Floats) -> "Spread":
        """`predictor` is each row's log weight under the null, or NaN if the row is left out."""
        terms = terms.among(design.is_distinct[terms.rows] & ~np.isnan(predictor[terms.rows]))
        rows, related = terms.rows, terms.cluster[terms.member_of] > 0
        chance = chances(terms, predictor[rows])[0] if len(terms) else np.empty(0)
        group = np.ravel_multi_index((related, design.ploidy[rows] - 1, design.kind[rows]), (2, 2, KINDS))
        return cls(design, terms, chance.astype(np.float32), group)

    def factors(self, values: Floats) -> Factors:
        """The factors for a tile of dosages."""
        terms = self.terms
        entries = terms.rows, terms.is_case, self.chance, self.group, self.design.ploidy[terms.rows]
        # Axes: what is summed, independent or related sets, ploidy, kind of row, lane.
        sums = _sum_groups(values, terms.starts, *entries).astype(float).reshape(7, 2, 2, KINDS, -1)
        everyone, independent = sums.sum(axis=1), sums[:, 0]
        residuals, total, squares, doubt, _, weight, _ = everyone

        frequency = total.sum(axis=(0, 1)) / ((residuals * _PLOIDY).sum(axis=(0, 1)) + _TINY)
        mean, square, mean_doubt = np.array([total, squares, doubt]) / (residuals + _TINY)
        spread = _PLOIDY * _kept_share(mean, square, mean_doubt, weight, frequency)
        alike = _PLOIDY * np.ones_like(spread)

        variance = self._ratios(independent, spread)[0] / self._ratios(independent, alike)[0]
        slope = self._ratios(everyone, spread)[1] / self._ratios(everyone, alike)[1]
        shortfall = (alike - spread)[1]  # A man's X has no heterozygotes to gain or lose.
        # Noise can only widen a complement. Children who vary more show a real excess of homozygotes.
        shortfall[COMPLEMENT] = np.minimum(shortfall[COMPLEMENT], shortfall[PROBAND])
        lost = residuals[1] * shortfall * frequency * (1 - frequency)
        imbalance = lost[CASE] + lost[PROBAND] - lost[CONTROL] - lost[COMPLEMENT]
        uncertain = doubt.sum(axis=(0, 1)) > 0
        return Factors(
            np.where(uncertain, variance, 1),
            np.where(uncertain, slope, 1),
            imbalance * np.minimum(frequency, 1 - frequency),
        )

    def _ratios(self, sums: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The variance and the slope, each over the model's information, for rows of this `spread`."""
        residuals, *_, squared_residuals, weight, pair_weight = sums
        child, complement = spread[:, PROBAND], spread[:, COMPLEMENT]
        shared = np.zeros_like(child)
        if self.design.inheritance == "X":
            shared[1] = child[1] / 2  # A daughter and her complement both have her father's X.
        covariance = (shared - (complement - child) / 2) * (residuals[:, PROBAND] > 0)

        variance = (squared_residuals * spread).sum(axis=1) - 2 * weight[:, COMPLEMENT] * covariance
        model = (weight * spread).sum(axis=1) - 2 * pair_weight[:, COMPLEMENT] * covariance
        slope = (residuals * spread)[:, [CASE, PROBAND]].sum(axis=1) - residuals[:, COMPLEMENT] * shared
        information = model.sum(axis=0) + _TINY
        return (variance.sum(axis=0) + _TINY) / information, (slope.sum(axis=0) + _TINY) / information


def _kept_share(mean: Floats, square: Floats, doubt: Floats, size: Floats, frequency: Floats) -> Floats:
    """Each group's variance over that of true genotypes. All but `frequency` are (ploidy, kind, lane).

    A group's own variance would be a noisy guide, and a dominant effect would change it. So the loss is
    taken to follow the group's doubt, at one rate for all the groups.
    """
    binomial = mean * (1 - mean / _PLOIDY)
    lost = binomial - (square - mean**2)
    people = np.s_[:, [CASE, CONTROL, PROBAND]]
    rate = (size * doubt * lost)[people].sum(axis=(0, 1)) / (
        (size * doubt**2)[people].sum(axis=(0, 1)) + _TINY
    )
    # A group that happens to lack a rare allele's carriers must not pass for one of small spread.
    whole = np.maximum(binomial, _PLOIDY * frequency * (1 - frequency)) + _TINY
    kept = np.maximum(1 - np.clip(rate, 1, MOST_LOST) * doubt / whole, 0.02)

    seen, most = lost / whole, MOST_LOST * (doubt / whole)[:, COMPLEMENT]
    noise = np.clip(seen[:, PROBAND] - seen[:, COMPLEMENT], -most, most)
    kept[:, COMPLEMENT] = np.maximum(kept[:, PROBAND] + noise, kept[:, PROBAND] / 2)
    return kept


@njit(nogil=True, cache=True, error_model="numpy")
def _sum_groups(
    values: Floats, starts: Ints, rows: Ints, is_case: Bools, chance: Floats, group: Ints, ploidy: Ints
) -> Floats:
    """For each group, the sums of |r|, |r| x, |r| x^2, |r| doubt, r^2, p (1 - p), and that over (size - 1).

    The weights |r| give cases and controls the same mix of strata. The doubt of a dosage with fractional
    part f is f (1 - f), plus how far it lies outside what a genotype can be.
    """
    lanes, real = values.shape[1], np.float32
    zero, one, tiny = real(0), real(1), real(1e-20)
    sums, line = np.zeros((7, 4 * KINDS, lanes), real), np.empty((7, lanes), real)
    size, cases, expected = np.empty(lanes, real), np.empty(lanes, real), np.empty(lanes, real)
    up, down, per_other = np.empty(lanes, real), np.empty(lanes, real), np.empty(lanes, real)
    residual, weight = line[0], line[5]
    for term in range(len(starts) - 1):
        size[:], cases[:], expected[:] = zero, zero, zero
        for entry in range(starts[term], starts[term + 1]):
            row, status, given = values[rows[entry]], real(is_case[entry]), chance[entry]
            for lane in range(lanes):
                present = zero if np.isnan(row[lane]) else one
                size[lane] += present
                cases[lane] += present * status
                expected[lane] += present * given
        for lane in range(lanes):  # Absent rows change the odds of the rest by up / down.
            up[lane] = cases[lane] * (size[lane] - expected[lane])
            down[lane] = expected[lane] * (size[lane] - cases[lane])
            per_other[lane] = one / max(size[lane] - one, one)
        for entry in range(starts[term], starts[term + 1]):
            row, status, given = values[rows[entry]], real(is_case[entry]), chance[entry]
            most = real(ploidy[entry])
            for lane in range(lanes):
                odds = up[lane] * given
                p = odds / (odds + down[lane] * (one - given) + tiny)
                p = status if np.isnan(row[lane]) else p
                residual[lane], weight[lane] = abs(status - p), p * (one - p)
            for lane in range(lanes):
                x = zero if np.isnan(row[lane]) else row[lane]
                inside = min(max(x, zero), most)
                fraction = inside - np.floor(inside)
                line[3, lane] = residual[lane] * (fraction * (one - fraction) + abs(x - inside))
                line[1, lane], line[2, lane] = residual[lane] * x, residual[lane] * x * x
            for lane in range(lanes):
                line[4, lane], line[6, lane] = residual[lane] * residual[lane], weight[lane] * per_other[lane]
            for part in range(7):
                target = sums[part, group[entry]]
                for lane in range(lanes):
                    target[lane] += line[part, lane]
    return sums
