"""The cheapest links between two sides, found on a shortlist that grows until it is proved sufficient.

Flow runs from a hub to affected people, along links to controls, and back to the hub. A link costs its
distance. The hub's arcs come in tiers, which price a person's first, second and later partners.
"""

from dataclasses import dataclass, field

import numpy as np

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.matching.distances import Space
from bayesmclr.matching.prices import Bounds, central_prices
from bayesmclr.matching.solvers import SOLVERS, Network, quicker_solver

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
        A name in `SOLVERS`, or ``auto``.
    people
        How many there are in all the networks to come, by which ``auto`` predicts the time.
    """

    space: Space
    reach: float
    step: float
    solver: str
    people: int

    solvers_used: set[str] = field(default_factory=set)

    def steps(self, distances: Floats | float) -> Ints:
        """Distances as integer costs."""
        return np.rint(np.divide(distances, self.step)).astype(np.int64)

    def cheapest_links(self, left: Side, right: Side) -> tuple[Ints, Ints, Ints]:
        """The left node, right node and number of links of each pair that the optimum uses."""
        sides, width = (left, right), len(right.people)
        pricing = _Pricing(self, left, right)
        shortlist = pricing.first_links()
        flows = np.zeros(len(shortlist), np.int64)
        costs = pricing.costs(shortlist)
        prices = None
        while len(shortlist):
            ends = np.divmod(shortlist, width)
            if prices is None:
                flows = self._solve(sides, ends, costs)
                bounds = [
                    side.price_bounds(_totals(side, end, flows))
                    for side, end in zip(sides, ends, strict=True)
                ]
                prices = central_prices(ends, costs, flows > 0, bounds, np.inf)
                assert prices is not None, "an optimal flow has prices"
            fresh = np.setdiff1d(pricing.improving_links(prices), shortlist, assume_unique=True)
            if not len(fresh):
                break
            shortlist, costs = np.r_[shortlist, fresh], np.r_[costs, pricing.costs(fresh)]
            flows = np.pad(flows, (0, len(fresh)))
            # Often it was the prices that were wrong and not the flow, and they are cheaper to mend.
            prices = central_prices(np.divmod(shortlist, width), costs, flows > 0, bounds, 10)
        return *np.divmod(shortlist[flows > 0], width), flows[flows > 0]

    def _solve(self, sides: tuple[Side, Side], ends: tuple[Ints, Ints], costs: Ints) -> Ints:
        firsts = (1, 1 + len(sides[0].people))
        crowds = [side.crowds[end] for side, end in zip(sides, ends, strict=True)]
        # One more than a link can usefully carry, so that no link is ever full.
        arcs = [(ends[0] + firsts[0], ends[1] + firsts[1], crowds[0] + crowds[1], costs)]
        for which, side in enumerate(sides):
            offers = _totals(side, ends[which], np.maximum(*crowds))
            needed = np.arange(len(side.tier_widths)) <= side.tiers(offers)[:, None]
            nodes, tiers = np.nonzero(needed & (offers > 0)[:, None])
            hub, spoke = np.zeros_like(nodes), nodes + firsts[which]
            capacities = np.minimum(side.tier_widths[tiers] * side.crowds[nodes], offers[nodes] + 1)
            arcs.append(
                (*((spoke, hub) if which else (hub, spoke)), capacities, side.tier_costs[nodes, tiers])
            )
        network = Network(firsts[1] + len(sides[1].people), *map(np.concatenate, zip(*arcs, strict=True)))
        solver = self.solver
        if solver == "auto":
            solver = quicker_solver(self.people, len(network.costs))
        self.solvers_used.add(solver)
        return SOLVERS[solver](network)[: len(costs)]


def _totals(side: Side, nodes: Ints, amounts: Ints) -> Ints:
    return np.bincount(nodes, amounts, len(side.people)).astype(np.int64)


class _Pricing:
    """Finds links that cost less than the prices of their ends. A link is ``left * len(right) + right``."""

    def __init__(self, linker: Linker, left: Side, right: Side) -> None:
        self.linker, self.sides = linker, (left, right)
        self.searches = [linker.space.searcher(side.people) for side in (right, left)]
        self.rng = np.random.default_rng(0)

    def distances(self, links: Ints) -> Floats:
        left, right = self.sides
        lefts, rights = np.divmod(links, len(right.people))
        return self.linker.space.between(left.people[lefts], right.people[rights])

    def costs(self, links: Ints) -> Ints:
        return self.linker.steps(self.distances(links))

    def first_links(self) -> Ints:
        """Each node's best few. A link that costs more than its ends' first partners are worth is no use."""
        worth = [-side.tier_costs[:, 0].astype(float) for side in self.sides]
        return np.unique(np.concatenate([self._best(which, worth, 0)[1] for which in (0, 1)]))

    def improving_links(self, prices: list[Floats]) -> Ints:
        """Links that might lower the cost. If there are none, the flow is optimal over all pairs."""
        lefts, from_left = self._best(0, prices, -TOLERANCE)
        if not len(lefts):
            return from_left
        rights, from_right = self._best(1, prices, -TOLERANCE)
        # Neighbours all favour the same few partners. Random pairs among them let a crowd move at once.
        draws = 2 * SHORTLIST * max(len(lefts), len(rights))
        lefts, rights = self.rng.choice(lefts, draws), self.rng.choice(rights, draws)
        drawn = lefts * len(prices[1]) + rights
        distances = self.distances(drawn)
        gains = prices[0][lefts] + prices[1][rights] - distances / self.linker.step
        good: Bools = (gains > TOLERANCE) & (distances <= self.linker.reach)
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
