"""The methods of `screen`: where each lives, what it needs and which options it honours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
        each of `options` as keywords; ``covar`` comes as the matrix ``covariates``. A method that
        `is_conditional` gets the `Analysis` instead of the cohort and of the options that it holds.
    options
        The arguments of `screen` that it uses. `screen` refuses any other that is not at its default,
        except ``strata``, ``ancestry`` and ``seed``, which may be offered to every method.
    needs
        The stage whose result it works from, if any. Only ``strata`` cannot be left to the method.
    compares
        Whom it uses: matched ``strata``, ``trios`` alone, ``unrelated`` people, trios and unrelated people
        ``pooled``, or ``everyone``, relatives included.
    quantitative
        It also takes a quantitative trait.
    """

    function: str
    description: str
    options: tuple[str, ...] = ()
    needs: Literal["strata", "eigenmap", "kinship"] | None = None
    compares: Literal["strata", "trios", "unrelated", "pooled", "everyone"] = "unrelated"
    quantitative: bool = False

    @property
    def is_conditional(self) -> bool:
        """Whether it works on the conditional likelihood, so that beta is a log relative risk."""
        return self.compares in ("strata", "trios")

    @property
    def keeps_relatives(self) -> bool:
        """Whether it allows for relatedness, so that quality control should remove nobody as a relative."""
        return self.compares == "everyone"

    def load(self) -> Callable[..., "Scan"]:
        """Import the method's function."""
        module, name = self.function.split(":")
        return getattr(import_module(f"bayesmclr.assoc.{module}"), name)


_COVARIATES = ("covar", "covar_name", "categorical")
_FAMILY = (*_COVARIATES, "condition", "genotype_model", "p_values", "reconstruct_parents", "parent_of_origin")
_MATCHED = (*_FAMILY, "strata", "ancestry", "residual_axes", "pseudo_controls", "batch_check")
_PLAIN = (*_COVARIATES, "condition", "p_values")
_MAPPED = (*_PLAIN, "ancestry", "seed")
_NULL_SNPS = (*_MAPPED, "null_snps")
_CLUSTERED = ("strata", "ancestry", "p_values", "seed")
_either = partial(Method, quantitative=True)
_KINSHIP = (*_COVARIATES, "condition", "p_values", "grm", "kinship_estimator")
_MIXED = (*_KINSHIP, "kinship_rank", "leave_chromosome_out", "seed")
_related = partial(Method, compares="everyone", quantitative=True)

METHODS = {
    "mclr": Method(
        "matched.screen:matched_screen",
        "conditional logistic regression on matched strata",
        _MATCHED,
        "strata",
        "strata",
    ),
    "tdt": Method(
        "matched.screen:matched_screen",
        "transmission disequilibrium test, on trios alone",
        _FAMILY,
        compares="trios",
    ),
    "combined": Method(
        "population.combined:combined",
        "trios, cases and controls pooled",
        ("batch_check", "p_values"),
        compares="pooled",
    ),
    "armitage": _either("population.armitage:armitage", "trend test, unadjusted for ancestry", _PLAIN),
    "gc": _either("population.genomic_control:by_median", "genomic control by the median", _PLAIN),
    "gc-mean": _either("population.genomic_control:by_mean", "genomic control by the mean", _PLAIN),
    "gc-trimmed": _either(
        "population.genomic_control:by_trimmed_mean",
        "genomic control by a trimmed mean",
        (*_PLAIN, "gc_trim"),
    ),
    "mantel-haenszel": Method(
        "population.mantel_haenszel:mantel_haenszel",
        "alleles within clusters or given strata",
        _CLUSTERED,
        "eigenmap",
    ),
    "admixture": _either(
        "population.admixture:admixture", "admixture proportions as covariates", _MAPPED, "eigenmap"
    ),
    "stepwise": _either(
        "population.regression_control:stepwise",
        "null SNPs as covariates, by backward elimination",
        _NULL_SNPS,
        "eigenmap",
    ),
    "shrinkage": _either(
        "population.regression_control:shrinkage",
        "null SNPs as covariates, by ridge regression",
        _NULL_SNPS,
        "eigenmap",
    ),
    "stratification-score": Method(
        "population.stratification_score:stratification_score",
        "strata of risk by null SNPs",
        (*_NULL_SNPS, "score_strata"),
        "eigenmap",
    ),
    "pc": _either(
        "population.principal_components:pc", "regression on the eigenmap's axes", _MAPPED, "eigenmap"
    ),
    "eigenstrat": _either(
        "population.principal_components:eigenstrat",
        "linear adjustment for the eigenmap's axes",
        _MAPPED,
        "eigenmap",
    ),
    "mcp": _related("mixed.mcp:mcp", "retrospective score test that allows for kinship", _KINSHIP),
    "lmm": _related("mixed.lmm:lmm", "linear mixed model, likelihood-ratio test", _MIXED),
    "lmm-score": _related("mixed.lmm:lmm_score", "linear mixed model, score test", _MIXED),
    "grammar": _related("mixed.lmm:grammar", "regression of a mixed model's residuals", _MIXED),
}
