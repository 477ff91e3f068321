"""Ancestry-matched association tests and posteriors for trios, cases and borrowed controls.

Examples
--------
>>> import bayesmclr as bm
>>> cohort = bm.simulate(trios=50, cases=20, controls=200, variants=2000).cohort
>>> strata = bm.match(cohort, bm.eigenmap(cohort))
>>> len(bm.screen(cohort, strata).table)
2000
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Cohort": "cohort",
    "InputError": "errors",
    "Strata": "strata",
    "choose_controls": "matching",
    "compare": "assoc",
    "declare_sources": "io",
    "eigenmap": "ancestry",
    "export": "report",
    "kinship": "kinship",
    "finemap": "finemapping",
    "load": "pipeline.study",
    "match": "matching",
    "merge": "qc",
    "posterior": "bayes",
    "power": "planning",
    "quality_control": "qc",
    "read": "io",
    "read_hla": "finemapping",
    "report": "report",
    "run": "pipeline.runner",
    "screen": "assoc",
    "simulate": "simulation",
    "subset": "io",
}
__all__ = [*_HOMES]


class _LazyPackage(ModuleType):
    """Imports each public name on first use, which keeps start-up short."""

    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bayesmclr' has no attribute {name!r}")
        return getattr(import_module(f"bayesmclr.{_HOMES[name]}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the subpackage `report` must not hide the verb `report`.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, ("bayesmclr",)

    def __dir__(self) -> list[str]:
        return [*_HOMES, "__version__"]


sys.modules[__name__].__class__ = _LazyPackage
