"""Who is compared with whom, and the arrays that every likelihood is built from."""

from bayesmclr.strata.strata import Strata, nobody

__all__ = ["Strata", "nobody"]
