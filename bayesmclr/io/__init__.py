"""Reading users' genotype files and tables."""

from bayesmclr.io.bed import read_bed as read
from bayesmclr.io.bed import write_bed
from bayesmclr.io.columns import read_coordinates, read_covariates, read_strata
from bayesmclr.io.people import read_person_table

__all__ = ["read", "read_coordinates", "read_covariates", "read_person_table", "read_strata", "write_bed"]
