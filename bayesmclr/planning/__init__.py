"""Planning a study: the power of the matched screen, without simulation."""

from bayesmclr.planning.planner import Power, power

__all__ = ["Power", "power"]
