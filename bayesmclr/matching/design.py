"""The shapes that strata may take, written as the costs of a network."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from bayesmclr.arrays import Array, Bools, Ints
from bayesmclr.matching.distances import Space, nearest
from bayesmclr.matching.network import Linker, Side

UNLIMITED = 10**7
# Partners are priced one by one up to the twelfth; later ones add little, and share ever wider tiers.
TIER_ENDS = np.r_[1:13, 14, 17, 21, 27, 36, 50, 75, 125, 250, 1000]

type Links = tuple[Ints, Ints]


@dataclass(frozen=True)
class Design:
    """The partners that people may have, and what lopsided strata cost.

    Attributes
    ----------
    min_controls, max_controls
        Controls for each affected person who is matched.
    max_cases
        Affected people who may share one control.
    size_cost
        The distance that one person of effective sample size is worth.
    exhaustive
        Match as many people as the restrictions allow, however much worse that makes the other matches.
    """

    min_controls: int = 1
    max_controls: int = UNLIMITED
    max_cases: int = UNLIMITED
    size_cost: float = 0.0
    exhaustive: bool = True

    @property
    def restricted(self) -> bool:
        """Whether people compete for partners."""
        return min(self.max_controls, self.max_cases) < UNLIMITED

    def reward(self, longest: float, pairs: int) -> float:
        """A reward for being matched that outweighs any chain of changes which it could take."""
        return (longest + 2 * self.size_cost) * (pairs + 1 if self.restricted else 1)

    def step(self, longest: float, pairs: int, people: int) -> float:
        """The distance of one unit of integer cost: as fine as the solvers' 64 bits allow."""
        return max(longest / 2**30, 3 * self.reward(longest, pairs) * (people + 2) / 2**58)


def link(linker: Linker, design: Design, affected: Ints, probands: Bools, controls: Ints) -> Links:
    """Link affected people to controls at least cost, so that the links form stars.

    `probands` marks some of `affected`. Returns the affected person and the control of each link.
    """
    for attempt in count():
        links = _cheapest_stars(linker, design, affected, probands, controls)
        held = np.bincount(links[0], minlength=affected.max(initial=0) + 1)[affected]
        if not ((held > 0) & (held < design.min_controls)).any():
            break
        # Of those short of controls, keep as many as the controls that they hold could serve, at first.
        short = np.flatnonzero(held < design.min_controls)
        short = short[np.lexsort((-held[short], probands[short], held[short] == 0))]
        dropped = short[held[short].sum() // design.min_controls // 2**attempt :]
        affected, probands = np.delete(affected, dropped), np.delete(probands, dropped)
    if design.size_cost:
        return _with_lone_probands(linker, design.size_cost, links, affected[probands & (held == 0)])
    return links


def _cheapest_stars(linker: Linker, design: Design, affected: Ints, probands: Bools, controls: Ints) -> Links:
    if not len(affected) or not len(controls):
        return affected[:0], controls[:0]
    nodes = _Nodes(linker.space, affected, probands), _Nodes(linker.space, controls)
    if design.restricted or design.size_cost:
        lefts, rights, counts = linker.cheapest_links(*_sides(linker, design, *nodes))
    else:
        lefts, rights, counts = _edge_cover(linker, *nodes)
    return _stars(nodes[0].deal(lefts, counts), nodes[1].deal(rights, counts))


def _with_lone_probands(linker: Linker, size_cost: float, links: Links, probands: Ints) -> Links:
    """Lend their pseudo-controls to cases who share one control, where the gain is worth the distance."""
    controls, cases = np.unique(links[1], return_counts=True)
    if not len(probands) or not (cases > 1).any():
        return links
    left, right = _Nodes(linker.space, probands), _Nodes(linker.space, controls[cases > 1], cases[cases > 1])
    gains = 8 * (right.kinds + 1) / (right.kinds + 3) - 4 * right.kinds / (right.kinds + 1) - 2
    lefts, rights, counts = linker.cheapest_links(
        left.seeking_one(np.zeros_like(left.people)), right.seeking_one(linker.steps(size_cost * gains))
    )
    return np.r_[links[0], left.deal(lefts, counts)], np.r_[links[1], right.deal(rights, counts)]


class _Nodes:
    """People gathered by site and kind, so that ties make a network smaller and not harder."""

    def __init__(self, space: Space, people: Ints, kinds: Ints | Bools | int = 0) -> None:
        keys = space.sites[people] * UNLIMITED + kinds
        self.members = people[np.argsort(keys, kind="stable")]
        keys, self.crowds = np.unique(keys, return_counts=True)
        self.starts = self.crowds.cumsum() - self.crowds
        self.people, self.kinds = self.members[self.starts], keys % UNLIMITED

    def seeking_one(self, rewards: Ints) -> Side:
        """A side in which each person may take one partner, for a reward."""
        return Side(self.people, self.crowds, np.ones(1, np.int64), -rewards[:, None])

    def deal(self, nodes: Ints, counts: Ints) -> Ints:
        """A person for each of `counts` mentions of each node, taking its members in turn."""
        nodes = np.repeat(nodes, counts)
        return self.members[self.starts[nodes] + ranks(nodes) % self.crowds[nodes]]


def ranks(groups: Ints, *keys: Array) -> Ints:
    """Each item's place within its group, from 0, by `keys` (the last decides first) and then by order."""
    order = np.lexsort((*keys, groups))
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def _edge_cover(linker: Linker, left: _Nodes, right: _Nodes) -> tuple[Ints, Ints, Ints]:
    """Unrestricted full matching: pair people where that beats each of them taking their nearest."""
    sides, closest = [], []
    for own, other in ((left, right), (right, left)):
        closest.append(nearest(linker.space, own.people, other.people, linker.reach)[:, 0])
        saved = linker.steps(linker.space.between(own.people, other.people[closest[-1]]))
        # The extra step settles ties in favour of more strata.
        sides.append(own.seeking_one(np.where(closest[-1] >= 0, saved + 1, 0)))
    *ends, counts = linker.cheapest_links(*sides)
    spare = [
        (side.crowds - np.bincount(end, counts, len(near)).astype(np.int64)) * (near >= 0)
        for side, end, near in zip(sides, ends, closest, strict=True)
    ]
    lefts = np.r_[ends[0], np.arange(len(left.people)), closest[1]]
    rights = np.r_[ends[1], closest[0], np.arange(len(right.people))]
    return lefts, rights, np.r_[counts, spare[0], spare[1]]


def _sides(linker: Linker, design: Design, left: _Nodes, right: _Nodes) -> tuple[Side, Side]:
    """Tiers that reward being matched, and charge each further partner for the information it lacks.

    A star of k links has an effective size of 4k / (k + 1), to which the k-th link adds 4 / (k (k + 1)).
    Charging its centre 1 less that amount makes the total charge a constant less the effective size.
    A proband starts with one partner, its pseudo-control, so it needs no other.
    """
    longest = min(linker.reach, linker.space.diameter)
    reward = linker.steps(design.reward(longest, min(left.crowds.sum(), right.crowds.sum()))) + 4

    def side(nodes: _Nodes, least: int, most: int, rewards: Ints) -> Side:
        ends = np.unique(np.r_[least, most, TIER_ENDS if design.size_cost else least])
        ends = ends[(ends >= least) & (ends <= most)]
        widths = np.diff(ends, prepend=0)
        last = ends + nodes.kinds[:, None]
        added = 4 / ((last + 1.0) * (last - widths + 1))
        costs = linker.steps(design.size_cost * (1 - added)) + 1
        costs[:, 0] = np.where(rewards > 0, -rewards, costs[:, 0])
        return Side(nodes.people, nodes.crowds, widths, costs)

    # Enough to join a partner within reach, but not to move a long chain of others to make room.
    modest = linker.steps(longest + design.size_cost) + 4
    if not design.restricted:
        for_probands, for_cases, for_controls = 0 * reward, reward, reward
    elif design.exhaustive:
        for_probands, for_cases, for_controls = reward, 2 * reward, reward
    elif design.max_cases == 1:
        for_probands, for_cases, for_controls = modest // 4, modest // 2, modest
    else:
        for_probands, for_cases, for_controls = 0 * reward, reward, modest
    return (
        side(left, design.min_controls, design.max_controls, np.where(left.kinds, for_probands, for_cases)),
        side(right, 1, design.max_cases, np.full(len(right.people), for_controls)),
    )


def _stars(affected: Ints, controls: Ints) -> Links:
    """Drop each link whose ends both have another. Only ties leave any."""
    partners = np.bincount(np.r_[affected, controls])
    kept = np.ones(len(affected), dtype=bool)
    for spare in np.flatnonzero((partners[affected] > 1) & (partners[controls] > 1)):
        ends = [affected[spare], controls[spare]]
        if partners[ends].min() > 1:
            kept[spare] = False
            partners[ends] -= 1
    return affected[kept], controls[kept]
