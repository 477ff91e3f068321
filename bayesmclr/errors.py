"""The one error that users are meant to see."""

from collections.abc import Collection
from math import inf
from numbers import Real


class InputError(ValueError):
    """A file or an option cannot be used. The message gives the problem, the numbers and the remedy."""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's `choices`."""
    if value not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")


def require_amount(option: str, value: object, *words: str | None, most: float = inf) -> None:
    """Refuse a value that is neither one of `words` nor a finite number from 0 to `most`."""
    if value not in words and not (isinstance(value, Real) and 0 <= float(value) <= most and value != inf):
        allowed = ["a number from 0 " + ("up" if most == inf else f"to {most}"), *map(str, words)]
        raise InputError(f"{option} must be {' or '.join(allowed)}, not {value!r}.")
