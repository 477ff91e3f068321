"""The dual of a matching: a price for each node, which shows whether any other link would improve it."""

import numpy as np
from numba import njit

from bayesmclr.arrays import Bools, Floats, Ints

type Bounds = tuple[Floats, Floats]


def central_prices(
    ends: tuple[Ints, Ints], costs: Ints, used: Bools, bounds: list[Bounds], patience: float
) -> list[Floats] | None:
    """Prices within `bounds` whose sum equals the cost of each used link, and exceeds no link's cost + 1.

    Neither solver reports its dual, so it is recovered by shortest paths. The result is midway between
    the two extreme solutions, which wrongly flags far fewer of the links left out than either does.
    Returns None if there are no such prices, or none turn up in `patience` passes over the links.
    """
    extremes = []
    for low, high in ((0, 1), (1, 0)):
        floor, ceiling = bounds[low][0].copy(), bounds[high][1].copy()
        outward = _grouped(ends[low], ends[high], costs + ~used, len(floor))
        back = _grouped(ends[high][used], ends[low][used], costs[used], len(ceiling))
        budget = float(patience * (len(costs) + len(floor) + len(ceiling)))
        if not _settle(floor, ceiling, bounds[low][1], bounds[high][0], *outward, *back, budget):
            return None
        extremes.append((floor, ceiling))
    return [(extremes[0][0] + extremes[1][1]) / 2, (extremes[0][1] + extremes[1][0]) / 2]


def _grouped(tails: Ints, heads: Ints, costs: Ints, nodes: int) -> tuple[Ints, Ints, Ints]:
    order = np.argsort(tails)
    return np.r_[0, np.bincount(tails, minlength=nodes).cumsum()], heads[order], costs[order]


@njit(nogil=True, cache=True)
def _settle(
    rising: Floats,
    falling: Floats,
    highest: Floats,
    lowest: Floats,
    starts: Ints,
    heads: Ints,
    costs: Ints,
    back_starts: Ints,
    back_heads: Ints,
    back_costs: Ints,
    budget: float,
) -> bool:
    """Bellman-Ford with a queue: links push `falling` down, and used links pull `rising` up."""
    nodes = len(rising)
    for other in range(len(falling)):
        for back in range(back_starts[other], back_starts[other + 1]):
            rising[back_heads[back]] = max(rising[back_heads[back]], back_costs[back] - falling[other])
    queue, queued = np.arange(nodes), np.full(nodes, True)
    front, end = 0, nodes
    while front < end:
        node = queue[front % nodes]
        front += 1
        queued[node] = False
        budget -= starts[node + 1] - starts[node]
        if budget < 0 or rising[node] > highest[node]:
            return False
        for link in range(starts[node], starts[node + 1]):
            other, price = heads[link], costs[link] - rising[node]
            if price < falling[other]:
                if price < lowest[other]:
                    return False
                falling[other] = price
                for back in range(back_starts[other], back_starts[other + 1]):
                    partner = back_heads[back]
                    if back_costs[back] - price > rising[partner]:
                        rising[partner] = back_costs[back] - price
                        if not queued[partner]:
                            queue[end % nodes], queued[partner] = partner, True
                            end += 1
    return True
