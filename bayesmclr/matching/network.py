"""The cheapest links between two sides, found on a shortlist that grows until it is proved sufficient.

Flow runs from a hub to affected people, along links to controls, and back to the hub. A link costs its
distance. The hub's arcs come in tiers, which price a person's first, second and later partners.
"""

from dataclasses import dataclass

import numpy as np

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.matching.distances import Space
from bayesmclr.matching.prices import Bounds, central_prices
from bayesmclr.matching.solvers import SOLVERS, Network, nearby_improvements, too_slow_for_networkx

SHORTLIST = 4
# In steps: half is the rounding of a cost, and one is the slack in the prices.
TOLERANCE = 2


@dataclass(frozen=True)
class Side:
    """The affected people or the controls. Interchangeable people share a node.

    Attributes
    ----------
    people, crowds
        For each node, one of its people and how many it holds.
    tier_widths
        How many partners of a person each tier prices. Their sum is the most that anyone may have.
    tier_costs
        Shape (nodes, tiers), rising along each row: the cost in steps of one partner in each tier.
    """

    people: Ints
    crowds: Ints
    tier_widths: Ints
    tier_costs: Ints

    def tiers(self, partners: Ints) -> Ints:
        """The tier that prices each node's next partner, when it has this many."""
        return np.searchsorted(self.tier_widths.cumsum(), partners // self.crowds, side="right")

    def price_bounds(self, partners: Ints) -> Bounds:
        """A node's price lies between what its next partner and its last one are worth to it."""
        worth = np.c_[-self.tier_costs, np.full(len(partners), -np.inf)]
        nodes = np.arange(len(partners))
        return worth[nodes, self.tiers(partners)], worth[nodes, self.tiers(np.maximum(partners - 1, 0))]


@dataclass
class Linker:
    """Solves networks over one `space`, with costs in whole numbers of `step`.

    Attributes
    ----------
    reach
        The longest link allowed.
    solver
        A name in `SOLVERS`, or ``auto``, which leaves networkx for good once a network is too large.
    people
        How many there are in all the networks to come, by which ``auto`` predicts the time.
    """

    space: Space
    reach: float
    step: float
    solver: str
    people: int

    solver_used: str | None = None

    def steps(self, distances: Floats | float) -> Ints:
        """Distances as integer costs."""
        return np.rint(np.divide(distances, self.step)).astype(np.int64)

    def cheapest_links(self, left: Side, right: Side) -> tuple[Ints, Ints, Ints]:
        """The left node, right node and number of links of each pair that the optimum uses."""
        pricing = _Pricing(self, left, right)
        shortlist = _Shortlist(left, right)
        fresh, prices = pricing.first_links(), None
        while len(fresh):
            shortlist.extend(fresh, self.steps(pricing.distances(fresh)))
            prices = self._optimise(shortlist, prices)
            fresh = np.setdiff1d(pricing.improving_links(prices), shortlist.links, assume_unique=True)
        used = shortlist.flows > 0
        lefts, rights = shortlist.ends
        return lefts[used], rights[used], shortlist.flows[used]

    def _optimise(self, shortlist: "_Shortlist", earlier: list[Floats] | None) -> list[Floats]:
        """Make the shortlist's flow optimal, by the least work that yields prices to prove it."""
        if earlier is not None and (prices := shortlist.prices(patience=10)):
            return prices
        network, flows = shortlist.network()
        if self.solver == "auto" and too_slow_for_networkx(
            self.people * len(flows) // shortlist.people, self.people
        ):
            self.solver = "ortools"
        self.solver_used = "networkx" if self.solver == "auto" else self.solver
        solve = SOLVERS[self.solver_used]
        if earlier is not None:
            potentials = np.r_[0, -earlier[0], earlier[1]].astype(np.int64)
            for better in nearby_improvements(network, flows, potentials, solve):
                shortlist.flows = better[: len(shortlist.links)]
                # Prices settle along chains of links, which are longer in larger studies.
                if prices := shortlist.prices(patience=max(30, shortlist.people / 400)):
                    return prices
        shortlist.flows = solve(network)[: len(shortlist.links)]
        prices = shortlist.prices(patience=np.inf)
        assert prices is not None, "an optimal flow has prices"
        return prices


class _Shortlist:
    """The links under consideration, each numbered ``left * len(right) + right``, and their flows."""

    def __init__(self, left: Side, right: Side) -> None:
        self.sides, self.people = (left, right), int(left.crowds.sum() + right.crowds.sum())
        self.links: Ints = np.zeros(0, np.int64)
        self.costs: Ints = np.zeros(0, np.int64)
        self.flows: Ints = np.zeros(0, np.int64)

    @property
    def ends(self) -> tuple[Ints, Ints]:
        return np.divmod(self.links, len(self.sides[1].people))

    def extend(self, links: Ints, costs: Ints) -> None:
        self.links, self.costs = np.r_[self.links, links], np.r_[self.costs, costs]
        self.flows = np.pad(self.flows, (0, len(links)))

    def prices(self, patience: float) -> list[Floats] | None:
        ends = self.ends
        bounds = [side.price_bounds(_totals(side, ends[n], self.flows)) for n, side in enumerate(self.sides)]
        return central_prices(ends, self.costs, self.flows > 0, bounds, patience)

    def network(self) -> tuple[Network, Ints]:
        """The links followed by the tiers that they could fill, and the present flow on each arc."""
        ends, firsts = self.ends, (1, 1 + len(self.sides[0].people))
        most = np.maximum(self.sides[0].crowds[ends[0]], self.sides[1].crowds[ends[1]])
        # A link that carried more would give both its ends a spare partner, so the limit costs nothing.
        arcs: list[tuple[Ints, ...]] = [
            (ends[0] + firsts[0], ends[1] + firsts[1], most, self.costs, self.flows)
        ]
        for which, side in enumerate(self.sides):
            offers, partners = _totals(side, ends[which], most), _totals(side, ends[which], self.flows)
            nodes, tiers = np.nonzero(np.arange(len(side.tier_widths)) <= side.tiers(offers - 1)[:, None])
            room = np.minimum(side.tier_widths[tiers] * side.crowds[nodes], offers[nodes])
            earlier = (side.tier_widths.cumsum() - side.tier_widths)[tiers] * side.crowds[nodes]
            hub, spoke = np.zeros_like(nodes), nodes + firsts[which]
            tails, heads = (spoke, hub) if which else (hub, spoke)
            arcs.append(
                (tails, heads, room, side.tier_costs[nodes, tiers], (partners[nodes] - earlier).clip(0, room))
            )
        *columns, flows = map(np.concatenate, zip(*arcs, strict=True))
        return Network(*columns), flows


def _totals(side: Side, nodes: Ints, amounts: Ints) -> Ints:
    return np.bincount(nodes, amounts, len(side.people)).astype(np.int64)


class _Pricing:
    """Finds links that cost less than the prices of their ends."""

    def __init__(self, linker: Linker, left: Side, right: Side) -> None:
        self.linker, self.sides = linker, (left, right)
        self.searches = [linker.space.searcher(side.people) for side in (right, left)]
        self.rng = np.random.default_rng(0)

    def distances(self, links: Ints) -> Floats:
        left, right = self.sides
        lefts, rights = np.divmod(links, len(right.people))
        return self.linker.space.between(left.people[lefts], right.people[rights])

    def first_links(self) -> Ints:
        """Each node's best few. A link that costs more than its ends' first partners are worth is no use."""
        worth = [-side.tier_costs[:, 0].astype(float) for side in self.sides]
        return np.unique(np.concatenate([self._best(which, worth, 0)[1] for which in (0, 1)]))

    def improving_links(self, prices: list[Floats]) -> Ints:
        """Links that might lower the cost. If there are none, the flow is optimal over all pairs."""
        lefts, from_left = self._best(0, prices, -TOLERANCE)
        if len(lefts) <= len(prices[0]) // 100:
            return from_left
        rights, from_right = self._best(1, prices, -TOLERANCE)
        # Neighbours all favour the same few partners. Random pairs among them let a crowd move at once.
        draws = 2 * SHORTLIST * max(len(lefts), len(rights))
        lefts, rights = self.rng.choice(lefts, draws), self.rng.choice(rights, draws)
        drawn = lefts * len(prices[1]) + rights
        distances = self.distances(drawn)
        gains = prices[0][lefts] + prices[1][rights] - distances / self.linker.step
        left, right = (self.linker.space.calipers[side.people] for side in self.sides)
        reaches = np.minimum(self.linker.reach, np.minimum(left[lefts], right[rights]))
        good: Bools = (gains > TOLERANCE) & (distances <= reaches)
        return np.unique(np.r_[from_left, from_right, drawn[good]])

    def _best(self, which: int, prices: list[Floats], margin: float) -> tuple[Ints, Ints]:
        """The nodes of one side that have a link whose cost less prices is below `margin`, and the links."""
        step, people = self.linker.step, self.sides[which].people
        count = SHORTLIST * int(np.clip(len(prices[1 - which]) / len(people), 1, 3))
        limits = (prices[which] + margin) * step
        found = self.searches[which](people, prices[1 - which] * step, limits, count, self.linker.reach)
        askers, others = np.nonzero(found >= 0)[0], found[found >= 0]
        lefts, rights = (others, askers) if which else (askers, others)
        return np.flatnonzero(found[:, 0] >= 0), lefts * len(prices[1]) + rights
