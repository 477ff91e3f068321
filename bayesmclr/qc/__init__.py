"""Merging cohorts, and deciding which people and variants enter the analysis."""

from bayesmclr.qc.control import MCLR_PAPER_FILTERS, quality_control
from bayesmclr.qc.merging import merge

__all__ = ["MCLR_PAPER_FILTERS", "merge", "quality_control"]
