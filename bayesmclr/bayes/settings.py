"""Priors and sampler defaults, read from the TOML files in ``models/``."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesmclr.bayes.registry import MODELS
from bayesmclr.errors import InputError, require_choice
from bayesmclr.runtime.files import PathLike

_PACKAGE = Path(__file__).parents[1]
FOLDER = _PACKAGE / "_models" if (_PACKAGE / "_models").is_dir() else _PACKAGE.parent / "models"
FEWEST = {"chains": 2, "draws": 20, "tune": 20}
MOST = {"chains": 64, "draws": 100_000, "tune": 100_000}
LONGEST_LIST = 30
# Beyond these, rounding breaks the models' factorisations and gradients.
SCALE_RANGE, OTHER_RANGE = (1e-4, 100), (1e-9, 1e6)


@dataclass(frozen=True)
class Settings:
    """A model's name, with its ``[prior]`` and ``[sampler]`` tables."""

    model: str
    prior: dict[str, Any]
    sampler: dict[str, Any]

    @classmethod
    def load(
        cls, model: PathLike, prior: Mapping[str, Any] | None = None, **sampler: int | None
    ) -> "Settings":
        """The settings of a named model or a user's file, then the overrides that are not None.

        A user's file names its ``model`` and needs to hold only what it changes.

        Examples
        --------
        >>> Settings.load("hierarchical", draws=2000).sampler["draws"]
        2000
        """
        own = {"model": model} if model in MODELS else _read_own(Path(model))
        name = str(own.get("model", "hierarchical"))
        require_choice(f"The model in {model}", name, MODELS)
        tables = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
        given = {key: value for key, value in sampler.items() if value is not None}
        for source, changes in ((str(model), own), ("the options", {"prior": prior or {}, "sampler": given})):
            for table, values in changes.items():
                require_choice(f"An entry of {source}", table, tables)
                if table != "model":
                    tables[table] = _updated(tables[table], values, f"[{table}] in {source}")
        settings = cls(name, tables["prior"], tables["sampler"])
        settings._check()
        return settings

    def _check(self) -> None:
        for key, fewest in FEWEST.items():
            if not (isinstance(self.sampler[key], int) and fewest <= self.sampler[key] <= MOST[key]):
                raise InputError(
                    f"{key} must be a whole number from {fewest} to {MOST[key]:,}, not {self.sampler[key]}."
                )
        for key, value in (self.prior | self.sampler).items():
            if key.endswith(("_accept", "_correlation")) and value >= 1:
                raise InputError(f"{key} must be below 1, not {value}.")
            if key.endswith("weights"):
                scales = key.replace("weights", "scales")
                if len(value) != len(self.prior[scales]):
                    raise InputError(
                        f"There are {len(self.prior[scales])} {scales} and {len(value)} {key}. "
                        "Give one weight a scale."
                    )


def _read_own(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"Model {str(path)!r} is neither a TOML file nor one of: {', '.join(MODELS)}.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError, OSError) as error:
        raise InputError(
            f"{path.name} cannot be read as TOML: {error}. Start from a file in {FOLDER}."
        ) from None


def _updated(defaults: dict[str, Any], changes: Any, where: str) -> dict[str, Any]:
    """Every setting is a positive number, or a list of them where its default is a list."""
    if not isinstance(changes, Mapping):
        raise InputError(f"{where} must be a table of settings, not {changes!r}.")
    for key, value in changes.items():
        require_choice(f"A setting of {where}", key, defaults)
        several = isinstance(defaults[key], list)
        numbers = value if several and isinstance(value, list | tuple) else [] if several else [value]
        if not (numbers and all(_is_positive(number) for number in numbers)):
            wanted = "a list of positive numbers" if several else "a positive number"
            raise InputError(f"{key} of {where} must be {wanted}, such as {defaults[key]}, not {value!r}.")
        if len(numbers) > LONGEST_LIST:
            raise InputError(f"{key} of {where} has {len(numbers):,} numbers. Give up to {LONGEST_LIST}.")
        low, high = SCALE_RANGE if key.endswith(("scale", "scales", "spread", "median")) else OTHER_RANGE
        if key not in MOST and not low <= min(numbers) <= max(numbers) <= high:
            raise InputError(f"{key} of {where} must be from {low:g} to {high:g}, not {value!r}.")
    return defaults | dict(changes)


def _is_positive(number: object) -> bool:
    return isinstance(number, int | float) and not isinstance(number, bool) and number > 0
