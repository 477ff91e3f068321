"""Two ways to put people in strata: by least distance, or all together where there is no distance."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Ints
from bayesmclr.matching.design import UNLIMITED, Design, Links, link, ranks
from bayesmclr.matching.distances import Space
from bayesmclr.matching.network import Linker
from bayesmclr.matching.people import NO_EXACT_MATCH, TOO_FEW_CONTROLS, group_members, unlinked_reasons

type Plan = Pooling | Optimising


@dataclass(frozen=True)
class Arrangement:
    """Where a plan put each of its people.

    Attributes
    ----------
    centres
        The person who stands for each one's stratum, or -1.
    reasons
        Why each person is in no stratum, or else the empty string.
    lengths
        The distance of each link, indexed by its affected person.
    settings
        What `Matching` records of the plan.
    """

    centres: Ints
    reasons: Array
    lengths: pd.Series | None = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Pooling:
    """One stratum for each group. Among people of one population, smaller strata only lose information.

    The exception is a proband with affected siblings. Their scores are correlated, and the variance that
    allows for it needs small strata. So such a proband gets a stratum, with an even share of the controls.
    """

    people: pd.DataFrame

    def arrange(self, groups: Ints, quickly: bool = False) -> Arrangement:
        """Put people together within `groups`. Those of group -1 are left out."""
        is_control = self.people["role"].eq("control").to_numpy()
        multiplex = self.people["multiplex"].to_numpy()
        centres = np.full(len(groups), -1)
        reasons = np.full(len(groups), NO_EXACT_MATCH, dtype=object)
        for members in group_members(groups):
            affected, controls = members[~is_control[members]], members[is_control[members]]
            if not len(affected) or not len(controls):
                continue
            # The shared stratum is served first, so it has a control however few there are.
            affected = affected[np.argsort(multiplex[affected], kind="stable")]
            owners = np.where(multiplex[affected], affected, affected[0])
            centres[controls] = owners[np.arange(len(controls)) * len(affected) // len(controls)]
            centres[affected] = np.where(np.isin(owners, centres[controls]), owners, -1)
            reasons[members] = np.where(centres[members] < 0, TOO_FEW_CONTROLS, "")
        return Arrangement(centres, reasons)


@dataclass(frozen=True)
class Optimising:
    """Stars of least total cost: see `bayesmclr.match`. `reach` is the caliper."""

    people: pd.DataFrame
    space: Space
    shape: Design
    reach: float
    solver: str
    cases_first: bool
    closest_controls: int | None

    def arrange(self, groups: Ints, quickly: bool = False) -> Arrangement:
        """Match within `groups`. Those of group -1 are left out. `quickly` makes ``auto`` take OR-Tools."""
        space, count = self.space, len(groups)
        is_control, is_proband = (self.people["role"].eq(role).to_numpy() for role in ("control", "proband"))
        pairs = int(min(is_control.sum(), (~is_control).sum()))
        longest = max(min(self.reach, space.diameter), space.diameter / 2**20) or 1.0
        step = self.shape.step(longest, pairs, count)
        solver = "ortools" if quickly and self.solver == "auto" else self.solver
        # A pair at exactly the caliper is within it, however its distance rounds.
        linker = Linker(space, self.reach + 1e-14 * space.diameter, step, solver, count)
        links = self._link_groups(linker, groups, is_control, is_proband)
        affected, controls = links = self._trimmed(links, is_proband)

        centres = np.full(count, -1)
        shared = np.bincount(controls, minlength=count)[controls] > 1
        centres[affected] = centres[controls] = np.where(shared, controls, affected)
        settings = {
            "caliper": self.reach if np.isfinite(self.reach) else None,
            "size_cost": self.shape.size_cost,
            "solver": linker.solver_used,
            "error_bound": 5 * step * count if space.diameter else 0.0,
        }
        reasons = unlinked_reasons(space, linker.reach, links, groups, is_control)
        return Arrangement(centres, reasons, pd.Series(space.between(*links), affected), settings)

    def _link_groups(self, linker: Linker, groups: Ints, is_control: Bools, is_proband: Bools) -> Links:
        found = [(groups[:0], groups[:0])]
        for members in group_members(groups):
            affected, controls = members[~is_control[members]], members[is_control[members]]
            turns = [affected[~is_proband[affected]], affected[is_proband[affected]]]
            for turn in turns if self.cases_first else [affected]:
                found.append(link(linker, self.shape, turn, is_proband[turn], controls))
                controls = controls[~np.isin(controls, found[-1][1])]
        affected, controls = map(np.concatenate, zip(*found, strict=True))
        return affected, controls

    def _trimmed(self, links: Links, is_proband: Bools) -> Links:
        """Keep the nearest proband of each control, and the closest controls of each affected person."""
        affected, controls = links
        lengths = self.space.between(affected, controls)
        further = is_proband[affected] & (ranks(controls, lengths, ~is_proband[affected]) > 0)
        kept = ~further & (ranks(affected, lengths) < (self.closest_controls or UNLIMITED))
        return affected[kept], controls[kept]
