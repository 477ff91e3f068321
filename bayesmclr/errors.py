"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file or an option cannot be used. The message gives the problem, the numbers and the remedy."""
