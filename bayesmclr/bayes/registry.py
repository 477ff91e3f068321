"""The models by name.

To add one, write ``models/NAME.toml``, ``models/NAME.md`` and a module with the two functions of `Builder`,
and add its line to `MODELS`.
"""

from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from bayesmclr.arrays import Array, Floats

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

    from bayesmclr.bayes.problem import Problem


@dataclass(frozen=True)
class Model:
    """One value of ``model``.

    Attributes
    ----------
    module
        Its `Builder`, within `bayesmclr.bayes.models`.
    options
        The arguments of `posterior` that only some models use.
    matched
        It is on the conditional likelihood. The others keep relatives, and their screen is the mixed model.
    together
        It fits its variants in one regression, each adjusted for the others.
    own_coding
        It codes genotypes in its own way, whatever the screen's genotype model.
    quantitative
        Its beta is in the units of a trait.
    columns
        Further columns that its table has even when nothing was fitted.
    """

    module: str
    options: tuple[str, ...] = ()
    matched: bool = True
    together: bool = False
    own_coding: bool = False
    quantitative: bool = False
    columns: tuple[str, ...] = ()

    @property
    def polygenic(self) -> bool:
        """Whether it uses kinship. It then gives heritability even with no variant."""
        return "grm" in self.options

    def load(self) -> "Builder":
        """Import the model's module, and with it PyMC."""
        return cast(Builder, import_module(f"bayesmclr.bayes.models.{self.module}"))


_polygenic = partial(Model, options=("grm",), together=True)

MODELS = {
    "hierarchical": Model(
        "hierarchical",
        ("effect_groups",),
        columns=("association_probability", "log_10_bayes_factor", "artefact_probability"),
    ),
    "fixed": Model("fixed"),
    "joint": Model("joint", together=True),
    "genotype": Model("genotype", own_coding=True),
    "heterogeneity": Model("heterogeneity"),
    "polygenic": _polygenic("polygenic", matched=False, own_coding=True, quantitative=True),
    "polygenic-binary": _polygenic("polygenic_binary", matched=False, own_coding=True),
    "polygenic-matched": _polygenic("polygenic_matched"),
}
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
