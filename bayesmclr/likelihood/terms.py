"""The factors of a conditional likelihood, as index arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesmclr.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Terms:
    """Sets of rows. Each set gives the probability that its cases, and no others, are the cases.

    Attributes
    ----------
    rows
        Rows of a tile (see `Design`), set after set. Each set starts with the smaller of its two sides.
    starts
        Set ``k`` is ``rows[starts[k]:starts[k + 1]]``.
    chosen
        The size of each set's smaller side.
    sign
        +1 where the smaller side is the cases, -1 where it is the others.
    cluster
        0 for a set that is independent of all others; sets that share a higher number are related.
    """

    rows: Ints
    starts: Ints
    chosen: Ints
    sign: Ints
    cluster: Ints

    @classmethod
    def gather(cls, rows: Ints, label: Ints, is_case: Bools, cluster: Ints | None = None) -> "Terms":
        """Group `rows` by `label`, leaving out the sets that lack either side. All have one entry a row."""
        _, first, member_of = np.unique(label, return_index=True, return_inverse=True)
        size = np.bincount(member_of)
        cases = np.bincount(member_of, is_case).astype(np.int64)
        sign = np.where(2 * cases <= size, 1, -1)
        chosen = np.minimum(cases, size - cases)
        useful = chosen > 0
        order = np.lexsort((is_case != (sign > 0)[member_of], member_of))
        clusters = np.zeros(len(size), np.int64) if cluster is None else cluster[first]
        return cls(
            rows[order[useful[member_of[order]]]].astype(np.int64),
            np.r_[0, np.cumsum(size[useful])].astype(np.int64),
            chosen[useful],
            sign[useful],
            clusters[useful].astype(np.int64),
        )

    def among(self, entries: Bools) -> "Terms":
        """The likelihood of some entries of `rows`."""
        if entries.all():
            return self
        sets = self.member_of[entries]
        return Terms.gather(self.rows[entries], sets, self.is_case[entries], self.cluster[sets])

    def compacted(self) -> "Terms":
        """The same sets, over an array that holds just their rows, in order."""
        return replace(self, rows=np.arange(len(self.rows)))

    def count(self, rows: Bools) -> Floats:
        """How many members of each set are among these rows of a tile."""
        return np.bincount(self.member_of, rows[self.rows], len(self))

    def __len__(self) -> int:
        return len(self.chosen)

    @cached_property
    def member_of(self) -> Ints:
        """The set of each entry of `rows`."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def place(self) -> Ints:
        """The position of each entry of `rows` within its set."""
        return np.arange(len(self.rows)) - self.starts[self.member_of]

    @cached_property
    def is_case(self) -> Bools:
        """Whether each entry of `rows` is a case."""
        return (self.place < self.chosen[self.member_of]) == (self.sign[self.member_of] > 0)

    @cached_property
    def largest(self) -> int:
        """The size of the largest set."""
        return int(np.diff(self.starts).max(initial=0))

    @cached_property
    def clusters(self) -> int:
        """The highest cluster number: 0 when all sets are independent."""
        return int(self.cluster.max(initial=0))
