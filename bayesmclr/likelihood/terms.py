"""The factors of a conditional likelihood, as index arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmclr.arrays import Bools, Ints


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
