"""The results that were handed over, told apart by type."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bayesmclr.ancestry import Eigenmap
from bayesmclr.assoc import Scan
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.results import Result
from bayesmclr.strata import Strata

_SINGLE = {"cohort": Cohort, "ancestry": Eigenmap, "strata": Strata, "scan": Scan}


@dataclass(frozen=True, eq=False)
class Results:
    """What is known of one study. Any part may be absent."""

    cohort: Cohort | None = None
    ancestry: Eigenmap | None = None
    strata: Strata | None = None
    scan: Scan | None = None
    others: tuple[Result, ...] = ()

    @classmethod
    def of(cls, given: Sequence[Result | None]) -> "Results":
        """Sort `given` by type. None stands for a stage that was not run."""
        results = [result for result in given if result is not None]
        if not results:
            raise InputError("No result was given. Pass the path first, then results such as a screen.")
        if strays := [result for result in results if not isinstance(result, Result)]:
            raise InputError(
                f"A {type(strays[0]).__name__} is not a result. Pass what the verbs return, not its table."
            )
        found: dict = {}
        for name, kind in _SINGLE.items():
            alike = [result for result in results if isinstance(result, kind)]
            if len(alike) > 1:
                raise InputError(f"{len(alike)} results are of type {kind.__name__}. Pass one study's only.")
            found[name] = alike[0] if alike else None
        known = tuple(_SINGLE.values())
        return cls(**found, others=tuple(result for result in results if not isinstance(result, known)))

    @cached_property
    def people(self) -> pd.DataFrame | None:
        """The final ``role`` and ``reason`` of everyone who was read."""
        return None if self.cohort is None else self.cohort.table

    @cached_property
    def roles(self) -> dict[str, int]:
        """How many probands, cases and controls were analysed. Roles that nobody has are left out."""
        table = self.people if self.strata is None else self.strata.table
        counts = {} if table is None else table["role"].value_counts()
        return {role: int(counts[role]) for role in ("proband", "case", "control") if role in counts}
