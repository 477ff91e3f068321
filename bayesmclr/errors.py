"""The one error that users are meant to see."""

from collections.abc import Collection


class InputError(ValueError):
    """A file or an option cannot be used. The message gives the problem, the numbers and the remedy."""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of an option's `choices`."""
    if value not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")
