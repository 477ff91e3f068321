"""Checks of the options that several simulators share."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.errors import InputError
from bayesmclr.io.limits import check_limit

type Effects = Sequence[float] | Mapping[str, float]

LARGEST_EFFECT = 20.0


def check_counts(**counts: int) -> None:
    """Refuse anything but whole numbers from 0 up."""
    for name, count in counts.items():
        if not (isinstance(count, Integral) and count >= 0):
            raise InputError(f"{name} must be a whole number from 0 up, not {count!r}.")


def check_size(people: int, variants: int) -> None:
    """Refuse an empty study, or one that the readers would refuse."""
    if not people or not variants:
        raise InputError(f"That makes {people:,} people and {variants:,} variants. Ask for some of each.")
    check_limit("The simulation", people, "people")
    check_limit("The simulation", variants, "variants")


def check_fractions(**fractions: float) -> None:
    """Refuse anything outside [0, 1)."""
    for name, fraction in fractions.items():
        if not 0 <= fraction < 1:
            raise InputError(f"{name} must be at least 0 and below 1, not {fraction!r}.")


def proportions(name: str, shares: Sequence[float], populations: int) -> Floats:
    """`shares`, one a population, scaled to add up to one."""
    values = np.asarray(shares, dtype=float)
    if values.shape != (populations,):
        raise InputError(
            f"{name} has {values.size} values, but the number of populations is {populations}. "
            "Give one share for each population."
        )
    if not ((values >= 0).all() and 0 < values.sum() < np.inf):
        raise InputError(f"{name} is {values.tolist()}. Give shares from 0 up, at least one of them above 0.")
    return values / values.sum()


def effect_sizes(effects: Effects, variant_ids: pd.Series) -> Floats:
    """Every variant's beta. A sequence goes to evenly spaced variants, a mapping to the named ones."""
    variants = len(variant_ids)
    if isinstance(effects, Mapping):
        where, sizes = pd.Index(variant_ids).get_indexer([*effects]), np.array([*effects.values()], float)
        if (where < 0).any():
            raise InputError(
                f"effects names {[*effects][where.argmin()]!r}, which is not among the {variants:,} variants "
                f"(the first is {variant_ids.iloc[0]!r}). Check its spelling."
            )
    elif len(effects) > variants:
        raise InputError(f"There are {len(effects):,} effects for {variants:,} variants. Give fewer effects.")
    else:
        sizes = np.array(effects, float)
        where = ((np.arange(len(sizes)) + 0.5) * variants / max(len(sizes), 1)).astype(int)
    if len(wild := sizes[~(np.abs(sizes) <= LARGEST_EFFECT)]):
        raise InputError(
            f"An effect is {wild[0]:g}. Give each as a beta (for a disease, the log of a relative risk or "
            f"odds ratio) from -{LARGEST_EFFECT:g} to {LARGEST_EFFECT:g}."
        )
    beta = np.zeros(variants)
    beta[where] = sizes
    return beta
