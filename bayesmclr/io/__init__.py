"""Reading users' genotype files and tables."""

from bayesmclr.io.formats.bed import write_bed
from bayesmclr.io.reading import read, read_cohorts
from bayesmclr.io.sources import source_files
from bayesmclr.io.subsets import subset
from bayesmclr.io.tables.columns import read_coordinates, read_strata
from bayesmclr.io.tables.covariates import read_covariates
from bayesmclr.io.tables.people import read_person_table
from bayesmclr.io.tables.phenotypes import with_phenotypes, with_status
from bayesmclr.io.tables.sources import declare_sources

__all__ = [
    "declare_sources",
    "read",
    "read_cohorts",
    "read_coordinates",
    "read_covariates",
    "read_person_table",
    "read_strata",
    "source_files",
    "subset",
    "with_phenotypes",
    "with_status",
    "write_bed",
]
