"""The methods of `screen`: where each lives, what it needs and which options it honours."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from bayesmclr.assoc.scan import Scan


@dataclass(frozen=True)
class Method:
    """One value of ``method``.

    Attributes
    ----------
    function
        ``module:name`` within `bayesmclr.assoc`. It is called with the cohort, and with ``threads`` and
        each of `options` as keywords.
    options
        The arguments of `screen` that it uses. `screen` refuses any other that is not at its default,
        except ``strata``, ``ancestry`` and ``seed``, which may be offered to every method.
    needs
        The stage whose result it works from, if any. Only ``strata`` cannot be left to the method.
    keeps_relatives
        It allows for relatedness, so quality control should remove nobody as a relative.
    quantitative
        It also takes a quantitative trait.
    """

    function: str
    description: str
    options: tuple[str, ...] = ()
    needs: Literal["strata", "eigenmap", "kinship"] | None = None
    keeps_relatives: bool = False
    quantitative: bool = False

    def load(self) -> Callable[..., "Scan"]:
        """Import the method's function."""
        module, name = self.function.split(":")
        return getattr(import_module(f"bayesmclr.assoc.{module}"), name)


_FAMILY = ("covar", "condition", "genotype_model", "p_values", "reconstruct_parents", "parent_of_origin")
_MATCHED = (*_FAMILY, "strata", "ancestry", "residual_axes", "pseudo_controls", "batch_check")

METHODS = {
    "mclr": Method("screening:mclr", "conditional logistic regression on matched strata", _MATCHED, "strata"),
    "tdt": Method("screening:tdt", "transmission disequilibrium test, on trios alone", _FAMILY),
}
