"""Maps of genetic ancestry: tag SNPs, the spectral embedding, clusters, outliers and projection."""

from bayesmclr.ancestry.mapping import eigenmap
from bayesmclr.ancestry.result import Eigenmap

__all__ = ["Eigenmap", "eigenmap"]
