"""Fine-mapping on the matched likelihood: configuration search, credible sets and HLA analyses."""

from bayesmclr.finemapping.hla.reading import read_hla
from bayesmclr.finemapping.mapping import finemap
from bayesmclr.finemapping.result import FineMap

__all__ = ["FineMap", "finemap", "read_hla"]
