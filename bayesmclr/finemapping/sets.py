"""Credible sets from draws of whole configurations.

A set's coverage is the posterior probability that it holds a causal variant. It is counted over every
explanation of the region, so where one marker and a pair of its neighbours fit equally well, the set
widens to serve both.
"""

from dataclasses import dataclass

import numpy as np

from bayesmclr.arrays import Floats, Ints
from bayesmclr.finemapping.configurations import Configurations

LEADS_TRIED = 60


@dataclass(frozen=True, eq=False)
class CredibleSet:
    """Markers that stand for one signal, the likeliest first.

    Attributes
    ----------
    purity, mean_r
        The smallest and the mean absolute correlation between two members.
    """

    members: Ints
    coverage: float
    purity: float
    mean_r: float


def standardised(values: Floats) -> Floats:
    """Columns whose inner products are correlations."""
    centred = values - values.mean(axis=0)
    return centred / np.maximum(np.sqrt(np.einsum("ij,ij->j", centred, centred)), 1e-9)


def credible_sets(
    found: Configurations, values: Floats, coverage: float, min_purity: float
) -> list[CredibleSet]:
    """Disjoint sets, the tightest first.

    In each draw, a lead's signal is the marker most correlated with the lead. The lead whose signal stays
    closest to it gets a set of its likeliest stand-ins, which then leave the draws; and so on.
    """
    members, weights, sets = found.members.copy(), found.weights, list[CredibleSet]()
    members = members[:, : max(1, (members >= 0).sum(axis=1).max())]
    draws, unit = np.arange(len(members)), None
    while weights[(members >= 0).any(axis=1)].sum() >= coverage:
        unit = standardised(values) if unit is None else unit
        present = np.unique(members[members >= 0])
        leads = present[np.argsort(-found.inclusion[present], kind="stable")[:LEADS_TRIED]]
        linkage = np.c_[np.abs(unit[:, leads].T @ unit), np.full(len(leads), -1.0)]
        reach = [_reach(row[members].max(axis=1), weights, coverage) for row in linkage]
        closeness = linkage[int(np.argmax(np.round(reach, 3)))]
        nearest = closeness[members].argmax(axis=1)
        stand_in = members[draws, nearest]
        chance = np.bincount(stand_in + 1, weights, len(closeness))[1:]
        merit = chance * closeness[:-1] ** 2
        order = np.argsort(-merit, kind="stable")[: np.count_nonzero(chance)]
        rank = np.full(len(closeness), len(order))
        rank[order] = np.arange(len(order))
        covered = np.cumsum(np.bincount(rank[members].min(axis=1), weights, len(order) + 1))[:-1]
        size = min(int(np.searchsorted(covered, coverage)) + 1, len(order))
        chosen = order[:size][np.argsort(-found.inclusion[order[:size]], kind="stable")]
        r = np.minimum(np.abs(unit[:, chosen].T @ unit[:, chosen]), 1)[np.triu_indices(size, 1)]
        purity, mean = (float(r.min()), float(r.mean())) if size > 1 else (1.0, 1.0)
        if purity >= min_purity:
            sets.append(CredibleSet(chosen, float(min(covered[size - 1], 1)), purity, mean))
        members[draws, nearest] = -1
        members[np.isin(members, chosen)] = -1
    return sets


def _reach(closeness: Floats, weights: Floats, coverage: float) -> float:
    """The correlation that the draws reach with probability `coverage`."""
    order = np.argsort(-closeness)
    return float(closeness[order[np.searchsorted(np.cumsum(weights[order])[:-1], coverage)]])
