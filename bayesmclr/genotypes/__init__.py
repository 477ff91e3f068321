"""Genotypes that stay on disk and are read in blocks of variants."""

from bayesmclr.genotypes.packing import MISSING
from bayesmclr.genotypes.store import DOSAGE_MISSING, DOSAGE_UNIT, FileMatrix, Store
from bayesmclr.genotypes.view import Genotypes

__all__ = ["DOSAGE_MISSING", "DOSAGE_UNIT", "MISSING", "FileMatrix", "Genotypes", "Store"]
