"""Strata of like ancestry, from a minimum-cost flow between affected people and controls."""

from bayesmclr.matching.matcher import match
from bayesmclr.matching.pool import choose_controls
from bayesmclr.matching.result import Matching

__all__ = ["Matching", "choose_controls", "match"]
