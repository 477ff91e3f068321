"""Checking the options of `match`, and working out the automatic ones."""

from numbers import Integral

import numpy as np
import pandas as pd

from bayesmclr.ancestry.insets import NO_INSET
from bayesmclr.arrays import Bools, Floats
from bayesmclr.errors import InputError, require_choice
from bayesmclr.matching.design import UNLIMITED, Design
from bayesmclr.matching.distances import MapSpace, Space, neighbour_distances
from bayesmclr.results import counted

INSET_SLACK = 1.5
"""An inset's axes are mostly noise, of which the plain rule would set aside a twentieth of the people."""


def chosen_design(
    design: str, ratio: int, least: int | None, most: int | None, closest: int | None
) -> Design:
    """The shapes that the options allow, if they agree."""
    require_choice("design", design, ("full", "pair"))
    limits = {"min_controls": least, "max_controls": most, "closest_controls": closest}
    for name, value in (limits | {"controls_per_case": ratio}).items():
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise InputError(f"{name} must be a whole number from 1 up, not {value!r}.")
    for name, value in limits.items():
        if value and least and value < least:
            raise InputError(f"min_controls is {least}, but {name} is {value}. Relax one of them.")
    if design == "pair":
        if least or (most or ratio) != ratio:
            raise InputError(
                f"The pair design gives each case exactly {counted(ratio, 'control')}. Set controls_per_case "
                "instead of min_controls and max_controls, or use the full design."
            )
        return Design(ratio, ratio, 1)
    if ratio != 1:
        raise InputError(
            f"controls_per_case={ratio} belongs to the pair design. Choose that, or set min_controls and "
            "max_controls."
        )
    return Design(least or 1, min(most or UNLIMITED, UNLIMITED), 1 if least else UNLIMITED)


def check_supply(shape: Design, design: str, is_control: Bools, is_proband: Bools) -> None:
    """Refuse a design that takes more controls than there are."""
    cases, controls = int((~is_control & ~is_proband).sum()), int(is_control.sum())
    if shape.max_cases == 1 and controls < (needed := max(cases, 1) * shape.min_controls):
        option = "controls_per_case" if design == "pair" else "min_controls"
        remedy = "Use the full design" if design == "pair" else "Leave min_controls out"
        raise InputError(
            f"Giving each case {counted(shape.min_controls, 'control')} of its own takes {needed:,}, but "
            f"there are {controls:,}. "
            + (
                f"Lower {option} to {controls // max(cases, 1)}."
                if controls >= max(cases, 1)
                else f"{remedy}."
            )
        )


def scales(
    space: Space, caliper: float | str | None, size_cost: float | str, pairs: int
) -> tuple[float, float]:
    """The caliper and the size cost, in units of distance."""
    reach = np.inf if caliper is None or isinstance(caliper, str) else float(caliper)
    if not space.diameter:
        return reach, 1.0
    cost = 0.0 if isinstance(size_cost, str) else float(size_cost)
    if caliper == "auto":
        reach = _automatic_caliper(space, pairs)
    if size_cost == "auto" and caliper is not None:
        # Bias grows with the study's size times the square of the mismatch, so the cost falls as its root.
        cost = space.spread / pairs**0.5
    return reach, float(cost)


def _automatic_caliper(space: Space, pairs: int) -> float:
    # With k controls a case, even a well-matched control's nearest case is about its k-th neighbour.
    people = len(space.sites)
    rank = max(1, min(people // pairs - 1, 10, people // 50))
    return max(0.2 * space.spread, float(np.quantile(neighbour_distances(space, rank), 0.95)))


def inset_calipers(coordinates: Floats, insets: pd.Series, is_control: Bools) -> Floats:
    """Each person's own caliper: the least of the automatic ones of the insets that they are in."""
    calipers = np.full(len(insets), np.inf)
    names = {inner[: end + 1] for inner in set(insets) - {NO_INSET} for end in range(len(inner))}
    for name in names:
        members = insets.str.startswith(name).to_numpy()
        pairs = int(min(is_control[members].sum(), (~is_control[members]).sum()))
        if members.sum() > 1:
            caliper = INSET_SLACK * _automatic_caliper(MapSpace(coordinates[members], 1), max(pairs, 1))
            calipers[members] = np.minimum(calipers[members], caliper)
    return calipers
