"""One network of integer costs, and two libraries that find its cheapest circulation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bayesmclr.arrays import Ints

# A matching by network simplex takes about this many seconds for each arc and node, multiplied together.
NETWORKX_PACE = 2e-8
NETWORKX_PATIENCE = 1.6


@dataclass(frozen=True)
class Network:
    """Arcs from `tails` to `heads`. Flow is conserved at every node, and negative costs draw it round."""

    tails: Ints
    heads: Ints
    capacities: Ints
    costs: Ints


def too_slow_for_networkx(arcs: int, nodes: int) -> bool:
    """Whether the predicted time exceeds `NETWORKX_PATIENCE` seconds."""
    return NETWORKX_PACE * nodes * arcs > NETWORKX_PATIENCE


def nearby_improvements(
    network: Network, flows: Ints, potentials: Ints, solve: Callable[[Network], Ints]
) -> Iterator[Ints]:
    """Ever better flows, from changing only the arcs that `potentials` leave nearly balanced.

    A few new arcs disturb little of an optimum, and that little is a far smaller network.
    """
    reduced = network.costs + potentials[network.tails] - potentials[network.heads]
    largest_gain = max(-reduced[flows < network.capacities].min(initial=0), 4)
    for limit in (largest_gain, 4 * largest_gain):
        more = np.flatnonzero((flows < network.capacities) & (reduced <= limit))
        less = np.flatnonzero((flows > 0) & (-reduced <= limit))
        if len(more) > len(flows) / 2:
            return
        changes = solve(
            Network(
                np.r_[network.tails[more], network.heads[less]],
                np.r_[network.heads[more], network.tails[less]],
                np.r_[(network.capacities - flows)[more], flows[less]],
                np.r_[reduced[more], -reduced[less]],
            )
        )
        flows = flows.copy()
        flows[more] += changes[: len(more)]
        flows[less] -= changes[len(more) :]
        yield flows


def _networkx_flows(network: Network) -> Ints:
    import networkx as nx

    # Python integers: the simplex can cycle on floats, and overflows NumPy's.
    columns = (network.tails, network.heads, network.capacities, network.costs)
    arcs = list(enumerate(zip(*(column.tolist() for column in columns), strict=True)))
    graph: nx.MultiDiGraph = nx.MultiDiGraph()
    graph.add_edges_from(
        (tail, head, key, {"capacity": capacity, "weight": cost})
        for key, (tail, head, capacity, cost) in arcs
    )
    _, flows = nx.network_simplex(graph)
    return np.array([flows[tail][head][key] for key, (tail, head, _, _) in arcs], dtype=np.int64)


def _ortools_flows(network: Network) -> Ints:
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    problem = SimpleMinCostFlow()
    arcs = problem.add_arcs_with_capacity_and_unit_cost(
        network.tails, network.heads, network.capacities, network.costs
    )
    if (status := problem.solve()) != problem.OPTIMAL:
        raise RuntimeError(f"OR-Tools ended with {status} on a network of {len(arcs):,} arcs.")
    return problem.flows(arcs)


SOLVERS = {"networkx": _networkx_flows, "ortools": _ortools_flows}
