"""Whether a hit's neighbours in LD repeat it. They do for a real effect, and do not for a miscall.

Predict the variant x from its neighbours, and let the prediction have the slope rho on x. If x is the cause,
the prediction's score is rho times that of x, and if a neighbour is, it is more. So the *shortfall*, the
score of rho x less the prediction, is zero or negative for a real effect. An offset in x alone adds rho times
its bias. This needs neither trios nor a second set of controls.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.chances import chances, whiten
from bayesmclr.likelihood.kernel import as_weights, evaluate
from bayesmclr.likelihood.sources.layout import Layout
from bayesmclr.likelihood.sources.measuring import dosage_sums, doubt_of
from bayesmclr.runtime.parallel import split

HIT_Z = 4.3
"""Only a variant beyond this |z|, just short of p = 1e-5, is worth the cost."""
REACH, PREDICTORS = 100, 16
"""The neighbours are the most correlated of this many variants on each side."""
LINKED_Z = 4.0
"""A weaker correlation could be chance, which would let a neighbour's own effect pass for a shortfall."""
MOST_DOUBT = 0.03
"""An imputed neighbour inherits a typed SNP's miscall, so only those that are all but typed may vouch."""
SILENT_Z = 3.0
"""A neighbour whose own shortfall is beyond this vouches for nobody."""


@dataclass(frozen=True, eq=False)
class Echo:
    """For each variant: the shortfall, its variance, and rho. All are zero where there is no neighbour."""

    shortfall: Floats
    variance: Floats
    slope: Floats

    @classmethod
    def of(cls, layout: Layout, along_genome: Ints, places: Ints) -> "Echo":
        """The echoes of the variants at these `places` of `along_genome`, which lists all in order."""
        found = np.zeros((3, len(places)))
        for run in _runs(places):
            first = max(places[run].min() - REACH, 0)
            window = _Window.of(layout, along_genome[first : places[run].max() + REACH + 1])
            found[:, run] = window.echoes(places[run] - first)
        return cls(*found)


def _runs(places: Ints) -> Iterator[Ints]:
    """Groups of hits that lie close enough to share a window."""
    order = np.argsort(places)
    yield from np.split(order, np.flatnonzero(np.diff(places[order] // (2 * REACH))) + 1)


@dataclass(frozen=True, eq=False)
class _Window:
    """Neighbouring variants in the sets that hold unrelated people. Arrays have shape (variants, entries).

    Attributes
    ----------
    tested, counts
        The variants as the test codes them, and as allele counts, each less its set's mean.
    groups
        An orthonormal basis of status and sources. LD is measured apart from those, which a fault would sway.
    residuals
        Each entry's weight in the score.
    """

    layout: Layout
    tested: Floats
    counts: Floats
    called: Bools
    doubt: Floats
    site: Ints
    groups: Floats
    residuals: Floats

    @classmethod
    def of(cls, layout: Layout, variants: Ints) -> "_Window":
        test, design = layout.test, layout.test.design
        entries = layout.terms.count(design.is_unrelated)[layout.terms.member_of] > 0
        terms, tile = layout.terms.among(entries), design.tile(variants)
        cell_of_row = np.zeros(len(design.kind), np.int64)
        cell_of_row[layout.terms.rows] = layout.cell
        layout = replace(layout, terms=terms, cell=cell_of_row[terms.rows])

        values = as_floats(test.arrays(tile)[0][terms.rows])
        called = np.ascontiguousarray(~np.isnan(values).T)
        tested = counts = _centred(values, terms.starts)
        if test.coding != "multiplicative":
            plain = replace(test, coding="multiplicative").arrays(tile)[0]
            counts = _centred(as_floats(plain[terms.rows]), terms.starts)
        doubt: Floats = np.zeros(len(variants))
        if design.cohort.genotypes.has_dosages:
            doubt = doubt_of(layout, dosage_sums(layout, tile.values)).max(axis=0)

        columns = np.column_stack([terms.is_case, layout.membership.T[layout.cell]]).astype(float)
        basis, sizes, _ = np.linalg.svd(
            whiten(columns, np.ones(len(columns)), terms.starts), full_matrices=False
        )
        predictor = test.adjustment.predictor[terms.rows] if test.adjustment else np.zeros(len(terms.rows))
        residuals = (terms.is_case - chances(terms, predictor)[0]).astype(np.float32)
        site = design.cohort.variants["base_pair_location"].to_numpy()[variants]
        groups = basis[:, sizes > 1e-3].astype(np.float32)
        return cls(layout, tested, counts, called, doubt, site, groups, residuals)

    def echoes(self, wanted: Ints) -> Floats:
        """The fields of `Echo` at the `wanted` variants of the window."""
        may_vouch = self.doubt <= MOST_DOUBT
        # The best-known hits are judged first, so that a miscalled SNP cannot vouch for what it misled.
        z = self._z(self.tested)
        hits = np.flatnonzero(may_vouch & (np.abs(z) > HIT_Z))
        for hit in hits[np.argsort(self.doubt[hits], kind="stable")]:
            shortfall = np.nan_to_num(self._shortfall(hit, may_vouch)[0])
            may_vouch[hit] = self._z(shortfall) * np.sign(z[hit]) < SILENT_Z

        terms, adjustment, found = self.layout.terms, self.layout.test.adjustment, []
        for some in split(wanted, 64):
            columns, slopes = zip(*(self._shortfall(hit, may_vouch) for hit in some), strict=True)
            values, weights = np.column_stack(columns), None
            if adjustment:
                weights = as_weights(np.repeat(adjustment.predictor[terms.rows, None], len(some), axis=1))
            at = evaluate(terms.compacted(), values, weights)
            variance = np.maximum(at.variance, at.information) * self.layout.test.overfit
            found.append(np.array([at.score, variance, np.array(slopes)]))
        return np.hstack(found)

    def _z(self, values: Floats) -> Floats:
        spread = np.sqrt(np.mean(values**2, axis=-1) * (self.residuals @ self.residuals))
        return values @ self.residuals / np.maximum(spread, 1e-9)

    def _shortfall(self, hit: int, may_vouch: Bools) -> tuple[Floats, float]:
        """The column rho x less the prediction, with NaN where x has no call; and rho."""
        near = slice(max(hit - REACH, 0), hit + REACH + 1)
        x, called = self.tested[hit], self.called[hit]
        apart = x - self.groups @ (x @ self.groups)
        strength = np.abs(self.counts[near] @ apart) / self._norms[near]
        linked = strength > LINKED_Z * np.sqrt(apart @ apart / self._freedom)
        usable = linked & may_vouch[near] & (self.doubt[near] <= self.doubt[hit])
        usable &= self.site[near] != self.site[hit]  # The other alleles of its own site share its errors.
        # A neighbour that a source lacks could not echo an offset there, and nor could it echo an effect.
        usable &= (self._call_rates[near] > 0.8 * self._call_rates[hit] - 0.05).all(axis=1)
        best = np.argsort(-strength * usable, kind="stable")[:PREDICTORS]
        neighbours = self.counts[near][best[usable[best]]] * called
        along_groups = neighbours @ self.groups
        gram = (neighbours @ neighbours.T - along_groups @ along_groups.T).astype(float)
        ridge = np.diag(0.01 * np.diag(gram) + 1e-3)
        prediction = np.linalg.solve(gram + ridge, neighbours @ apart).astype(np.float32) @ neighbours
        slope = float(prediction @ apart / max(apart @ apart, 1e-9))
        return np.where(called, slope * x - prediction, np.float32(np.nan)), slope

    @property
    def _freedom(self) -> int:
        return len(self.layout.terms.rows) - len(self.layout.terms)

    @cached_property
    def _norms(self) -> Floats:
        return np.sqrt(np.einsum("ve,ve->v", self.counts, self.counts)) + 1e-6

    @cached_property
    def _call_rates(self) -> Floats:
        """Shape (variants, sources)."""
        members = self.layout.membership.T[self.layout.cell].astype(np.float32)
        return self.called @ members / np.maximum(members.sum(axis=0), 1)


@njit(nogil=True, cache=True, error_model="numpy")
def _centred(values: Floats, starts: Ints) -> Floats:
    """The transpose of `values` less their sets' means, with 0 for no call."""
    lanes = values.shape[1]
    mean, size = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for term in range(len(starts) - 1):
        mean[:], size[:] = 0, 1e-9
        for entry in range(starts[term], starts[term + 1]):
            for lane in range(lanes):
                called = not np.isnan(values[entry, lane])
                mean[lane] += values[entry, lane] if called else np.float32(0)
                size[lane] += np.float32(called)
        for entry in range(starts[term], starts[term + 1]):
            for lane in range(lanes):
                x = values[entry, lane]
                values[entry, lane] = np.float32(0) if np.isnan(x) else x - mean[lane] / size[lane]
    return np.ascontiguousarray(values.T)
