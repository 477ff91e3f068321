"""Merging cohorts, and deciding which people and variants enter the analysis."""

from bayesmclr.qc.control import quality_control

__all__ = ["quality_control"]
