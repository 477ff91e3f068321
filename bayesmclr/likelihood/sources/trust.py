"""How far each variant's score can be trusted: its bias and its variance, given the sources' offsets.

Small offsets are always allowed for. A gross one is a verdict. For each source, take the offset that would
explain the whole association, and ask the checks and the echo whether it is there. If it is, that source's
offset is left free, so that only comparisons which do not depend on it count.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.likelihood.curves import KNOTS, Lines
from bayesmclr.likelihood.score import Scores
from bayesmclr.likelihood.sources.echo import HIT_Z, Echo
from bayesmclr.likelihood.sources.errors import SourceError, mean_variances, states
from bayesmclr.likelihood.sources.layout import Source
from bayesmclr.likelihood.sources.measuring import Conditional, Measurements
from bayesmclr.likelihood.terms import Terms

SUPPORT = CHECKED, UNCHECKED, CONTRADICTED = ("checked", "unchecked", "contradicted")
GROSS_Z = 3.89
"""The checks alone distrust a source beyond this |z|: one clean variant in 10,000."""
EXPLAINING_Z = 2.6
"""At a hit, this much evidence for an offset that would explain it is enough: one true hit in 200."""
CLEARING_Z = 2.33
"""An offset that would explain a hit is ruled out when the evidence falls this far short of it."""
NO_CHECK = 1e-3
FREE = 1.0
"""The variance of an offset that is left free: a whole allele in each person."""
FAMILY_SHARE = 0.75
"""Where transmissions hold this share of the information that is left, their exact test is used."""


@dataclass(frozen=True, eq=False)
class Trust:
    """The verdicts at some variants. The last axis of every array is the variant.

    Attributes
    ----------
    bias, temper
        The score is to be read as ``score - bias``, with `temper` times its variance.
    enrichment
        See `Pattern`.
    tilt
        The same bias as a slope, to be taken out of a log-likelihood in beta.
    suspect
        The source that is distrusted, or -1.
    from_family
        Transmissions alone are to be used. The three fields above then change nothing.
    cleared
        No offset in any source could explain the association.
    check_z, doubt
        The checks' evidence of an offset in the first source, positive where that source has fewer copies;
        and the largest doubt of any source.
    """

    bias: Floats
    temper: Floats
    enrichment: Floats
    tilt: Floats
    suspect: Ints
    from_family: Bools
    cleared: Bools
    check_z: Floats
    doubt: Floats

    @classmethod
    def complete(cls, count: int, *, cleared: bool) -> "Trust":
        """The score is taken as it is."""
        zeros, ones, no = np.zeros(count), np.ones(count), np.zeros(count, bool)
        return cls(
            zeros, ones, ones, zeros, np.full(count, -1), no, no | cleared, np.full(count, np.nan), zeros
        )

    def take(self, variants: Ints | Bools) -> "Trust":
        """Some of the variants."""
        return Trust(*(array[variants] for array in vars(self).values()))

    def curves(self, lines: Lines, terms: Terms) -> Floats:
        """The `Lines.curves` of these variants, as far as they are trusted."""
        curves = replace(lines, values=lines.values * self.enrichment).curves(terms)
        return tilted(curves, self.tilt, self.temper)

    @property
    def distrusted(self) -> Bools:
        """Where a source has a gross offset."""
        return self.suspect >= 0

    @property
    def corrected(self) -> Bools:
        """Where the score is not taken as it is."""
        return (self.bias != 0) | (self.temper != 1)


@dataclass(frozen=True, eq=False)
class Judge:
    """The evidence on the offsets at some variants, before any source is distrusted.

    Attributes
    ----------
    listen
        Gives the echoes of some of the variants.
    """

    sources: list[Source]
    errors: Sequence[SourceError]
    found: Measurements
    scores: Scores
    listen: Callable[[Ints], Echo]

    @cached_property
    def variances(self) -> Floats:
        """The small offsets' variances."""
        return mean_variances(self.errors, self._names, self.found)

    @property
    def _names(self) -> list[str]:
        return [source.name for source in self.sources]

    @cached_property
    def by_checks(self) -> Conditional:
        """What the checks say of a further offset."""
        return self.found.given_checks(self.variances)

    @cached_property
    def _hits(self) -> Ints:
        return np.flatnonzero(self.by_checks.score**2 > HIT_Z**2 * self.by_checks.variance + 1e-9)

    @cached_property
    def by_all(self) -> Conditional:
        """What the checks and, at hits, the echoes say of it."""
        if not len(hits := self._hits):
            return self.by_checks
        echo, loads = self.listen(hits), self.found.loads[0][:, hits]
        # Neighbours do not echo small offsets either.
        variance = echo.variance + echo.slope**2 * (loads**2 * self.variances[:, hits]).sum(axis=0) + 1e-9
        # Neighbours that point clearly the other way carry a signal of their own, which blurs the echo.
        score = self.scores.score[hits]
        opposed = np.sign(score) * (echo.shortfall - echo.slope * score)
        chance = 2 * np.sqrt(variance + echo.slope**2 * self.scores.variance[hits])
        variance += np.maximum(opposed - chance, 0) ** 2
        pull, precision = self.by_checks.pull.copy(), self.by_checks.precision.copy()
        pull[:, hits] += echo.slope * loads * echo.shortfall / variance
        precision[:, hits] += (echo.slope * loads) ** 2 / variance
        return replace(self.by_checks, pull=pull, precision=precision)

    def trust(self, family: Scores, family_size: float) -> Trust:
        """The verdicts. Transmissions alone give `family`, and `family_size` times a genotype's variance."""
        if not self.sources:
            return self.blind_trust()
        suspect = self._suspects()
        bias, temper = self.correction()
        cleared = self._cleared(self.by_all)
        if len(gross := np.flatnonzero(suspect >= 0)):
            variances = self.variances[:, gross]
            variances[suspect[gross], np.arange(len(gross))] = FREE
            rest = self.found.take(gross).given_checks(variances)
            bias[gross] = self.scores.score[gross] - rest.score
            # A gross offset changes that source's variance too, so it may have hidden some of the others'.
            hidden = np.maximum(
                self.found.spread_without[suspect[gross], gross] / self.found.spread[gross], 1
            )
            temper[gross] = hidden * rest.variance / self.scores.variance[gross]
            cleared[gross] = self._cleared(rest)

        # Information is compared by design, since a gross offset distorts the variances that are seen.
        left = np.nan_to_num(self.scores.information / temper / self.found.spread)
        enough = np.isfinite(family.variance) & (family_size > FAMILY_SHARE * left)
        from_family = enough & ((suspect >= 0) | ~self.found.has_controls)
        usable = ~from_family & np.isfinite(self.scores.variance)
        bias, temper = np.where(usable, bias, 0), np.where(usable, temper, 1)
        enrichment = np.where(usable, self.found.enrichment, 1)
        tilt = np.nan_to_num(bias * self.scores.slope / self.scores.variance) * enrichment
        verdicts = suspect, from_family, cleared | from_family
        return Trust(bias, temper, enrichment, tilt, *verdicts, *self._description())

    def blind_trust(self) -> Trust:
        """No offset is allowed for, so nothing that rests on a comparison of sources is cleared."""
        trust = Trust.complete(len(self.scores.score), cleared=not self.sources)
        check_z, doubt = self._description() if self.sources else (trust.check_z, trust.doubt)
        return replace(trust, enrichment=self.found.enrichment, check_z=check_z, doubt=doubt)

    def _description(self) -> tuple[Floats, Floats]:
        """`Trust.check_z` and `Trust.doubt`."""
        plain = self.found.given_checks(0 * self.variances) if self.errors else self.by_checks
        precision = np.where(plain.precision[0] > NO_CHECK, plain.precision[0], np.nan)
        return -plain.pull[0] / np.sqrt(precision), self.found.doubt.max(axis=0)

    def correction(self) -> tuple[Floats, Floats]:
        """The `Trust.bias` and `Trust.temper` that the small offsets call for.

        Given the checks, a null score is a mixture of normals, one for each state of the offsets. These are
        the mean and variance of the one normal that gives the observed score the same tail.
        """
        score, variance = self.scores.score, self.scores.variance
        if not self.variances.any():
            return np.zeros(len(score)), np.ones(len(score))
        shares, variances = zip(*states(self.errors, self._names, self.found), strict=True)
        given = [self.found.given_checks(each) for each in variances]
        logs = np.log(shares)[:, None] + [each.log_density for each in given]
        logs -= logsumexp(logs, axis=0)
        scores, spreads = np.array([(each.score, each.variance + 1e-12) for each in given]).transpose(1, 0, 2)
        mean = (np.exp(logs) * scores).sum(axis=0)
        side = np.where(mean < 0, -1, 1)
        z = -side * ndtri_exp(logsumexp(logs + log_ndtr(-side * scores / np.sqrt(spreads)), axis=0))
        total = np.clip(np.nan_to_num((mean / z) ** 2), spreads.min(axis=0), spreads.max(axis=0))
        return score - z * np.sqrt(total), total / variance

    @property
    def gross(self) -> Floats:
        """Each source's |z| where the checks alone show an offset beyond doubt, and zero elsewhere."""
        z = np.abs(_evidence(self.by_checks)[0])
        return z * (z > GROSS_Z)

    def _suspects(self) -> Ints:
        seen, expected = _evidence(self.by_all)
        at_a_hit = np.zeros(seen.shape[1], bool)
        at_a_hit[self._hits] = True
        # The evidence must also be nearer to an artefact than to none, which forgives a model that is a
        # little off.
        explains = at_a_hit & (seen > np.maximum(EXPLAINING_Z, expected / 2))
        strength = np.maximum(seen * explains, self.gross)
        # A part of a file must fit clearly better than a whole one. Rounding makes a tie fall to the first.
        strength = (strength * [[0.9 if source.is_guess else 1] for source in self.sources]).round(3)
        return np.where(strength.max(axis=0) > 0, strength.argmax(axis=0), -1)

    def _cleared(self, given: Conditional) -> Bools:
        seen, expected = _evidence(given)
        # No offset can be over two alleles a person.
        impossible = np.abs(given.score) > 2 * np.abs(given.leverage)
        ruled_out = impossible | (expected - seen > CLEARING_Z)
        return ruled_out.all(axis=0)


def tilted(curves: Floats, tilt: Floats, temper: Floats) -> Floats:
    """The curves (l(beta) - tilt * beta) / temper."""
    line = np.array([KNOTS, np.ones_like(KNOTS), np.zeros_like(KNOTS)])
    return (curves - tilt[:, None, None] * line) / temper[:, None, None]


def _evidence(given: Conditional) -> tuple[Floats, Floats]:
    """For each source: the z for an offset that would explain the score, and its mean if there is one."""
    explaining = given.score / np.where(np.abs(given.leverage) > 1e-6, given.leverage, 1e-6)
    precision = np.where(given.precision > NO_CHECK, given.precision, 0)
    seen = np.divide(given.pull, np.sqrt(precision), out=np.zeros_like(precision), where=precision > 0)
    return np.where(explaining < 0, -seen, seen), np.abs(explaining) * np.sqrt(precision)
