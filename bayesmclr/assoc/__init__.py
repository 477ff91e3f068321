"""Genome-wide tests of association."""

from bayesmclr.assoc.comparison import Comparison, compare
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.screening import screen

__all__ = ["Comparison", "Scan", "compare", "screen"]
