"""When a study must keep a huge pool of controls whole, because later stages need particular ones."""

from collections.abc import Callable, Mapping
from typing import Any

from bayesmclr.cohort import Cohort

_LEAST_COVERED = 0.9


def needs_whole_pool(options: Mapping[str, Any], read: Callable[[], Cohort]) -> bool:
    """Whether choosing controls by ancestry alone could drop those that these options can use.

    It is False where there is no pool to cut, so that adding such an option to a small study redoes no QC.
    """
    wanted = max(options.get(name) or 0 for name in ("min_controls", "controls_per_case"))
    particular = options.keys() & {"eigenmap", "hla", "exact"}
    if not (wanted or particular or "covar" in options):
        return False
    from bayesmclr.io.tables.covariates import Covariates
    from bayesmclr.matching.pool import CONTROLS_AN_AFFECTED, in_pool

    cohort = read()
    if not (pool := in_pool(cohort, "auto")[0]).any():
        return False
    if particular or 2 * wanted > CONTROLS_AN_AFFECTED:
        return True
    columns = {name: options[name] for name in ("covar", "covar_name", "categorical") if name in options}
    return Covariates.read(cohort, **columns).matrix[pool].notna().all(axis=1).mean() < _LEAST_COVERED
