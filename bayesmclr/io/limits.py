"""The largest inputs that are accepted, each well above biobank use, and the ranges of options."""

from bayesmclr.errors import InputError

LIMITS = {
    "people": 10_000_000,
    "variants": 200_000_000,
    "bytes of table": 2_000_000_000,
    "columns": 100_000,
}


def check_limit(name: str, count: int, what: str) -> None:
    """Refuse the input called `name` if it has more of `what` (a key of `LIMITS`) than the limit."""
    if count > LIMITS[what]:
        raise InputError(
            f"{name}: {count:,} {what} or more, and the limit is {LIMITS[what]:,}. "
            "Check that it is the right file, or keep only the part that you need."
        )
