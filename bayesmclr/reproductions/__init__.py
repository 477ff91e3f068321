"""The figures of the two papers behind the package, made again and set beside what the papers say."""

from bayesmclr.reproductions.catalogue import FIGURES, reproduce
from bayesmclr.reproductions.result import Reproduction

__all__ = ["FIGURES", "Reproduction", "reproduce"]
