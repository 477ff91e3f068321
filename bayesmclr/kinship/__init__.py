"""Relatedness from the genotypes."""

from bayesmclr.kinship.relatives import Relatives, find_relatives

__all__ = ["Relatives", "find_relatives"]
