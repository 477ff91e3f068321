"""Genome-wide tests of association."""

from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.screening import screen

__all__ = ["Scan", "screen"]
