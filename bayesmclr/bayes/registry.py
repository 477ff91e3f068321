"""The models by name.

To add one, write ``models/NAME.toml``, ``models/NAME.md`` and a module with the two functions of `Builder`,
and add its line to `MODELS`.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from bayesmclr.arrays import Array, Floats

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

    from bayesmclr.bayes.problem import Problem

MODELS = {
    "hierarchical": "bayesmclr.bayes.models.hierarchical",
    "fixed": "bayesmclr.bayes.models.fixed",
    "joint": "bayesmclr.bayes.models.joint",
    "genotype": "bayesmclr.bayes.models.genotype",
    "heterogeneity": "bayesmclr.bayes.models.heterogeneity",
    "polygenic": "bayesmclr.bayes.models.polygenic",
    "polygenic-binary": "bayesmclr.bayes.models.polygenic_binary",
    "polygenic-matched": "bayesmclr.bayes.models.polygenic_matched",
}
UNMATCHED = ("polygenic", "polygenic-binary")
"""These models keep relatives and use no strata; their screen is the mixed model."""
POLYGENIC = (*UNMATCHED, "polygenic-matched")
"""These use kinship, fit their variants together, and give heritability even with no variant."""
PRIOR_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Description:
    """What a model adds to the summary of ``beta``.

    Attributes
    ----------
    prior
        Shape (draws, variants): ``beta`` before the variant's own data are seen.
    columns
        More columns of the table, with one value a variant. They replace common columns of the same name.
    prior_effects
        Draws like `prior`, given that there is an effect. Only for a prior with a mass at zero.
    """

    prior: Floats
    columns: dict[str, Array] = field(default_factory=dict)
    prior_effects: Floats | None = None


def normal_prior(problem: "Problem") -> Floats:
    """Draws for a `Description`, where the prior is normal with the setting ``effect_scale``."""
    rng = np.random.default_rng(problem.seed)
    return rng.normal(0, problem.settings.prior["effect_scale"], (PRIOR_DRAWS, len(problem.variants)))


class Builder(Protocol):
    """A model's module."""

    def build(self, problem: "Problem") -> "pm.Model":
        """The unsampled model, with ``beta`` over the dimension ``variant``.

        Put every number that varies between fits in `pm.Data`, so that one compilation serves them all.
        The sampler checks every variable that `sampling.is_internal` does not exempt.
        """

    def describe(self, problem: "Problem", model: "pm.Model", idata: "DataTree") -> Description:
        """The prior and the further columns of a sampled model."""


def builder(name: str) -> Builder:
    """Import a model's module, and with it PyMC."""
    return cast(Builder, import_module(MODELS[name]))
