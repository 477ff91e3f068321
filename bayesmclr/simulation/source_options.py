"""Who is in each source, and what it gets wrong."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.simulation.options import check_counts, check_fractions

type Sources = Mapping[str, Mapping[str, Any]]

GROUPS = ("trios", "sib_pairs", "cases", "controls")
LARGEST_MISCALL = 0.45
_NEEDS = {"miscall_size": "miscalls", "shift_sd": "shifted"} | dict.fromkeys(
    ["panel", "panel_lacks", "hard_calls"], "imputed"
)


@dataclass(frozen=True)
class Source:
    """People who were typed together. `with_sources` describes the fields."""

    trios: int = 0
    sib_pairs: int = 0
    cases: int = 0
    controls: int = 0
    miscalls: int = 0
    miscall_size: float = 0.15
    shifted: float = 0.0
    shift_sd: float = 0.15
    absent: float = 0.0
    imputed: float = 0.0
    panel: int = 400
    panel_lacks: int = 0
    hard_calls: bool = False

    @classmethod
    def given(cls, name: str, options: Mapping[str, Any]) -> "Source":
        """From a user's name and options, which are checked."""
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise InputError(f"The source {name!r} names a file. Use only letters, digits, _ and -.")
        for option in options:
            require_choice(f"an option of the source {name}", option, [field.name for field in fields(cls)])
            if option in _NEEDS and not options.get(_NEEDS[option]):
                raise InputError(
                    f"In the source {name}, {option} has no meaning without {_NEEDS[option]}. Leave it out."
                )
        source = cls(**options)

        def named(*options: str) -> dict[str, Any]:
            return {f"In the source {name}, {option}": getattr(source, option) for option in options}

        check_counts(**named(*GROUPS, "miscalls", "panel", "panel_lacks"))
        check_fractions(**named("miscall_size", "shift_sd", "absent", "imputed"))
        if source.shifted != 1:
            check_fractions(**named("shifted"))
        if source.miscall_size > LARGEST_MISCALL:
            raise InputError(
                f"In the source {name}, miscall_size is {source.miscall_size}. "
                f"Give a change of allele frequency, up to {LARGEST_MISCALL}."
            )
        if not source.panel:
            raise InputError(f"In the source {name}, panel is 0. Give its number of people, such as 400.")
        if not any(getattr(source, group) for group in GROUPS):
            raise InputError(f"The source {name} has nobody. Give it {', '.join(GROUPS[:-1])} or controls.")
        return source


def members(cohort: Cohort, sources: Mapping[str, Source]) -> dict[str, Bools]:
    """Who is in each source. Each takes the first families, cases and controls that are still free."""
    family = pd.factorize(cohort.samples["FID"])[0]
    role = cohort.roles["role"].to_numpy()
    affected_child = (cohort.samples["status"] == 1).to_numpy() & (np.minimum(*cohort.parents) >= 0)
    children = np.bincount(family, affected_child)[family]
    person = np.arange(len(family))
    groups = {
        "trios": (children == 1, family),
        "sib_pairs": (children > 1, family),
        "cases": ((children == 0) & (role == "case"), person),
        "controls": ((children == 0) & (role == "control"), person),
    }
    chosen = {name: np.zeros(len(family), bool) for name in sources}
    for group, (eligible, unit) in groups.items():
        free = np.unique(unit[eligible])
        if (wanted := sum(getattr(source, group) for source in sources.values())) > len(free):
            raise InputError(
                f"The sources take {wanted:,} {group}, but the study has {len(free):,}. "
                f"A source's people are part of the study's, so simulate more {group}."
            )
        for name, source in sources.items():
            taken, free = np.split(free, [getattr(source, group)])
            chosen[name] |= np.isin(unit, taken)
    return chosen
