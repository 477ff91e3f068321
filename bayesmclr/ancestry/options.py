"""The options of `eigenmap`, checked once and passed to each step."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from bayesmclr.errors import InputError

type Embedding = Literal["spectral", "pca"]
type DimensionRule = Literal["eigengap", "tracy-widom"]
type TagMethod = Literal["hclust", "prune", "none"]
type BaseSample = Literal["auto", "all", "balanced", "controls"]

FEWEST_SNPS = 200
FEWEST_PEOPLE = 8
LARGEST_BASE = 15_000


@dataclass(frozen=True)
class Options:
    """See `bayesmclr.eigenmap` for the meanings and defaults."""

    dims: int | None
    embedding: Embedding
    dimension_rule: DimensionRule
    tag_method: TagMethod
    tag_r2: float
    tag_window: int
    tag_min_maf: float
    max_tags: int
    keep_long_range_ld: bool
    base: BaseSample
    base_size: int | None
    outlier_sd: float | None
    seed: int
    threads: int | None

    def __post_init__(self) -> None:
        choices = {
            "embedding": Embedding,
            "dimension_rule": DimensionRule,
            "tag_method": TagMethod,
            "base": BaseSample,
        }
        for name, kind in choices.items():
            allowed = get_args(kind.__value__)
            self._require(name, getattr(self, name) in allowed, f"one of {', '.join(allowed)}")
        for name, least, most in [
            ("dims", 0, 100),
            ("tag_window", 2, 5000),
            ("max_tags", FEWEST_SNPS, 1_000_000),
            ("base_size", FEWEST_PEOPLE, LARGEST_BASE),
        ]:
            value = getattr(self, name)
            automatic = value is None and name in ("dims", "base_size")
            valid = automatic or (isinstance(value, Integral) and least <= int(value) <= most)
            self._require(name, valid, f"a whole number from {least} to {most:,}")
        self._require("tag_r2", 0 < self.tag_r2 < 1, "between 0 and 1")
        self._require("tag_min_maf", 0 < self.tag_min_maf < 0.5, "between 0 and 0.5")
        self._require("outlier_sd", self.outlier_sd is None or self.outlier_sd > 0, "above 0, or none")
        self._require("seed", self.seed >= 0, "0 or more")

    def _require(self, name: str, valid: bool, expected: str) -> None:
        if not valid:
            raise InputError(f"{name} must be {expected}, not {getattr(self, name)!r}.")
