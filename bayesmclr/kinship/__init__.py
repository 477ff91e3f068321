"""Relatedness from the genotypes."""

from bayesmclr.kinship.eigenbasis import Eigenbasis
from bayesmclr.kinship.estimation import kinship
from bayesmclr.kinship.inflation import predicted_inflation
from bayesmclr.kinship.relatives import Relatives, find_relatives
from bayesmclr.kinship.result import Kinship, kinship_files

__all__ = [
    "Eigenbasis",
    "Kinship",
    "Relatives",
    "find_relatives",
    "kinship",
    "kinship_files",
    "predicted_inflation",
]
