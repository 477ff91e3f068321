"""Strata, with the measures of how well they match."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.pedigree import person_index
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesmclr.ancestry import Eigenmap


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Strata):
    """Strata of like ancestry, and their diagnostics.

    Attributes
    ----------
    set_aside
        ``FID``, ``IID``, ``reason`` and ``role`` of the cases and controls who are in no stratum.
    balance
        For each ``axis``, the affected people's mean less the controls', in standard deviations of the
        axis: ``before`` matching, and ``after``, within strata weighted as the score test weights them.
    distances
        For each ``stratum`` with a control: its ``pairs`` of an affected person and a control, and their
        ``mean`` and ``longest`` distance.
    places
        ``stratum`` (0 if set aside), ``role`` and the first two axes of everyone on the map, for plots.
    total_distance
        The sum over those pairs.
    error_bound
        The most by which integer costs can have left the objective above its true minimum.
    distance, caliper, size_cost, solver
        As used. `solver` is None if there was no network to solve.
    """

    balance: pd.DataFrame = field(default_factory=pd.DataFrame)
    distances: pd.DataFrame = field(default_factory=pd.DataFrame)
    places: pd.DataFrame = field(default_factory=pd.DataFrame)
    total_distance: float = 0.0
    error_bound: float = 0.0
    distance: str = "eigenmap"
    caliper: float | None = None
    size_cost: float = 0.0
    solver: str | None = None

    @classmethod
    def describe(
        cls, strata: Strata, ancestry: "Eigenmap | None" = None, *, lengths: pd.Series | None = None
    ) -> "Matching":
        """Diagnose any strata, such as your own, on an eigenmap. People who are off it are passed over.

        `lengths` are the distances of the pairs, indexed by stratum, if not those on the map.
        """
        table, aside = strata.table, strata.set_aside
        codes, labels = pd.factorize(table["stratum"], sort=True)
        people = pd.concat([table, aside], ignore_index=True).reindex(columns=["FID", "IID", "role"])
        points, mapped = places(people, ancestry)
        points, roles = points[mapped], people["role"][mapped].fillna("").reset_index(drop=True)
        codes = np.r_[codes, np.full(len(aside), -1)][mapped]
        if lengths is None:
            distances = _distances_on_map(points, codes, roles.eq("control").to_numpy())
            distances["stratum"] = labels[distances["stratum"]]
        else:
            distances = lengths.groupby(level=0).agg(pairs="size", mean="mean", longest="max")
            distances = distances.reset_index(names="stratum")
        axes = {f"EV{axis + 1}": points[:, axis] for axis in range(min(2, points.shape[1]))}
        return cls(
            table,
            aside,
            balance=_balance(points, codes, roles),
            distances=distances,
            places=pd.DataFrame({"stratum": codes + 1, "role": roles, **axes}),
            total_distance=float((distances["pairs"] * distances["mean"]).sum()),
        )

    def summary(self) -> dict[str, str]:
        """Counts, the reasons for setting people aside, distances and balance."""
        facts = super().summary()
        if len(self.set_aside):
            reasons = self.set_aside["reason"].value_counts()
            facts["set aside"] += f" ({'; '.join(f'{n:,} {reason}' for reason, n in reasons.items())})"
        if self.total_distance:
            mean = self.total_distance / self.distances["pairs"].sum()
            longest = self.distances["longest"].max()
            facts["distance"] = f"total {self.total_distance:,.6g}, mean {mean:.3g}, longest {longest:.3g}"
        if self.solver:
            facts["caliper"] = "none" if self.caliper is None else f"{self.caliper:.3g}"
            facts["solver"] = self.solver
        if len(balance := self.balance.dropna()):
            before, after = balance[["before", "after"]].abs().max()
            facts["largest imbalance"] = f"{before:.3f} SD before matching, {after:.3f} after"
        return facts

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The eigenmap, with a line from each affected person to each control of the stratum."""
        from bayesmclr.plots.matching import plot_strata

        return plot_strata(self.places, self.shape_counts, ax)

    def plot_balance(self, ax: "Axes | None" = None) -> "Axes":
        """The difference between affected people and controls on each axis, before and after."""
        from bayesmclr.plots.matching import plot_balance

        return plot_balance(self.balance, ax)

    def plot_distances(self, ax: "Axes | None" = None) -> "Axes":
        """The mean distance within each stratum, against the caliper."""
        from bayesmclr.plots.matching import plot_distances

        return plot_distances(self.distances, self.caliper, ax)

    def plot_shapes(self, ax: "Axes | None" = None) -> "Axes":
        """How many strata have each ratio of affected people to controls."""
        return super().plot(ax)


def places(people: pd.DataFrame, ancestry: "Eigenmap | None") -> tuple[Floats, Bools]:
    """The coordinates of `people`, of shape (people, axes), and which of them are on the map."""
    if ancestry is None or not len(ancestry.table):
        return np.zeros((len(people), 0)), np.zeros(len(people), dtype=bool)
    rows = person_index(ancestry.table).get_indexer(person_index(people))
    points = np.asarray(ancestry.coordinates, dtype=float)[rows]
    return points, (rows >= 0) & np.isfinite(points).all(axis=1)


def _balance(points: Floats, strata: Ints, roles: pd.Series) -> pd.DataFrame:
    """A proband's pseudo-control is at the proband's place, so it adds weight but no difference."""
    control, affected = roles.eq("control").to_numpy(), roles.isin(["proband", "case"]).to_numpy()
    placed, proband = strata >= 0, roles.eq("proband").to_numpy()
    before = after = np.full(points.shape[1], np.nan)
    if control.any() and affected.any():
        scale = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1)
        before = (points[affected].mean(axis=0) - points[control].mean(axis=0)) / scale
        ill, well = affected[placed].astype(float), (control | proband)[placed].astype(float)
        share = np.bincount(strata[placed], ill) / np.maximum(np.bincount(strata[placed], ill + well), 1)
        share = share[strata[placed]]
        if weight := (ill * (1 - share)).sum():
            after = (ill * (1 - share) - well * share) @ points[placed] / weight / scale
    axes = pd.array([f"EV{axis + 1}" for axis in range(points.shape[1])], dtype="str")
    return pd.DataFrame({"axis": axes, "before": before, "after": after})


def _distances_on_map(points: Floats, strata: Ints, control: Bools) -> pd.DataFrame:
    """Takes one person of a stratum's smaller side at a time, since a user's strata can be huge."""
    rows = []
    for stratum, members in pd.Series(strata).groupby(strata).indices.items():
        few, many = sorted((points[members[control[members]]], points[members[~control[members]]]), key=len)
        if stratum < 0 or not len(few):
            continue
        if not points.shape[1]:
            rows.append((stratum, len(few) * len(many), 0.0, 0.0))
        else:
            lengths = (np.linalg.norm(many - point, axis=1) for point in few)
            means, longest = zip(*((each.mean(), each.max()) for each in lengths), strict=True)
            rows.append((stratum, len(few) * len(many), sum(means) / len(few), max(longest)))
    types = {"stratum": int, "pairs": int, "mean": float, "longest": float}
    return pd.DataFrame(rows, columns=list(types)).astype(types)
