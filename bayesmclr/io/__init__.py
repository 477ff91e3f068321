"""Reading users' genotype files and tables."""

from bayesmclr.io.bed import read_bed as read
from bayesmclr.io.bed import write_bed

__all__ = ["read", "write_bed"]
