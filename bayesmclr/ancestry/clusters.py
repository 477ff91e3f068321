"""Splitting the base by Ward's method until no cluster has structure of its own."""

import numpy as np

from bayesmclr.ancestry.options import FEWEST_PEOPLE
from bayesmclr.ancestry.spectrum import eigengap_dimensions, graph_spectrum
from bayesmclr.arrays import Floats, Ints

SMALLEST_CLUSTER = 4


def homogeneous_clusters(kernel: Floats, vectors: Floats, snps: int) -> Ints:
    """Number each person's cluster from 1, largest first.

    A group with S significant axes is cut into S + 1 by Ward's method on its unit eigenvectors. Each part
    is then embedded afresh, about its own mean, and cut again if it still has a wide eigengap.

    Parameters
    ----------
    vectors
        The significant unit eigenvectors of the whole `kernel`.
    """
    clusters = []
    pending = [(np.arange(len(kernel)), vectors)]
    while pending:
        members, axes = pending.pop()
        parts = _ward_parts(axes)
        if len(parts) == 1:
            clusters.append(members)
        else:
            pending += [(members[part], _own_axes(kernel, members[part], snps)) for part in parts]
    labels = np.empty(len(kernel), dtype=np.int64)
    for number, members in enumerate(sorted(clusters, key=lambda members: (-len(members), members[0]))):
        labels[members] = number + 1
    return labels


def _ward_parts(axes: Floats) -> list[Ints]:
    """Ward's partition into one part more than there are axes. People of a tiny part join the nearest."""
    if axes.shape[1]:
        from scipy.cluster.hierarchy import fcluster, ward

        labels = fcluster(ward(axes), axes.shape[1] + 1, "maxclust")
        if len(large := np.flatnonzero(np.bincount(labels) >= SMALLEST_CLUSTER)):
            distances = [np.linalg.norm(axes - axes[labels == part].mean(axis=0), axis=1) for part in large]
            labels = np.where(np.isin(labels, large), labels, large[np.argmin(distances, axis=0)])
            return [np.flatnonzero(labels == part) for part in large]
    return [np.arange(len(axes))]


def _own_axes(kernel: Floats, members: Ints, snps: int) -> Floats:
    if len(members) < FEWEST_PEOPLE:
        return np.empty((len(members), 0))
    within = kernel[np.ix_(members, members)]
    means = within.mean(axis=0)
    graph, _ = graph_spectrum(within - means - means[:, None] + means.mean())
    return graph.vectors[:, : eigengap_dimensions(graph, snps)]
