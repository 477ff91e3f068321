"""The verb `screen`: check the options and hand over to a method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import pandas as pd

from bayesmclr.assoc.covariates import covariate_matrix
from bayesmclr.assoc.matched import CODINGS, GenotypeModel, matched_screen
from bayesmclr.assoc.scan import Scan
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.files import PathLike
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap


def screen(
    cohort: Cohort,
    strata: Strata | None = None,
    *,
    method: str = "mclr",
    covar: PathLike | pd.DataFrame | None = None,
    condition: str | Sequence[str] = (),
    residual_axes: int = 0,
    ancestry: "Eigenmap | None" = None,
    genotype_model: GenotypeModel = "multiplicative",
    pseudo_controls: Literal["complement", "all"] = "complement",
    p_values: Literal["saddlepoint", "normal"] = "saddlepoint",
    batch_check: bool = True,
    reconstruct_parents: bool = False,
    parent_of_origin: bool = False,
    threads: int | None = None,
) -> Scan:
    """Test every variant for association.

    The default is the score test of conditional logistic regression over `strata`. In a stratum of N
    people with allele counts x, n of them affected, the score is the affected people's total less n times
    the mean, and its variance is n (N - n) / N times the sample variance of x. ``z`` is the summed score
    over the root of the summed variance. A proband brings a pseudo-control: father + mother - child.

    Parameters
    ----------
    strata
        From `match` or `Strata.from_table`. Trios alone need none.
    method
        ``mclr``, or ``tdt`` for the classical transmission test, which uses trios only.
    covar
        A table of numeric or categorical covariates, with ``IID`` and perhaps ``FID``.
    condition
        IDs of variants to adjust for.
    residual_axes, ancestry
        Also adjust for this many leading axes of that eigenmap, to absorb what matching left.
    genotype_model
        ``dominant`` and ``recessive`` refer to the effect allele. ``general`` has two parameters.
    pseudo_controls
        ``all`` pools all three pseudo-controls with unrelated controls, as Crossett et al. (2010) did.
        That is conservative and shrinks the estimates.
    p_values
        ``normal`` takes p straight from z, which is far too small for rare variants in lopsided strata.
    batch_check
        Where untransmitted alleles and matched controls disagree, report no less than the trios' p-value.
    reconstruct_parents
        Also use sibships that lack a parent and whose case has no controls (Knapp 1999).
    parent_of_origin
        Add a test of paternal against maternal transmission.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> study = bm.simulate(trios=300, cases=0, controls=0, variants=100, effects=[1.0])
    >>> bm.screen(study.cohort).hits()["variant_id"].tolist()
    ['snp51']
    """
    require_choice("method", method, ("mclr", "tdt"))
    require_choice("genotype_model", genotype_model, CODINGS)
    require_choice("pseudo_controls", pseudo_controls, ("complement", "all"))
    require_choice("p_values", p_values, ("saddlepoint", "normal"))
    if strata is None and method == "mclr" and (cohort.roles["role"] == "control").any():
        raise InputError(
            "This cohort has controls, so it needs strata: pass match(cohort, eigenmap(cohort))."
        )
    return matched_screen(
        cohort,
        Strata.from_trios(cohort) if strata is None or method == "tdt" else strata,
        classical=method == "tdt",
        covariates=covariate_matrix(cohort, covar, _leading_axes(ancestry, residual_axes)),
        condition=[condition] if isinstance(condition, str) else list(condition),
        genotype_model=genotype_model,
        pseudo_controls=pseudo_controls,
        p_values=p_values,
        batch_check=batch_check,
        reconstruct_parents=reconstruct_parents,
        parent_of_origin=parent_of_origin,
        threads=threads,
    )


def _leading_axes(ancestry: "Eigenmap | None", count: int) -> pd.DataFrame | None:
    if not count:
        return None
    if ancestry is None or count < 0:
        raise InputError(
            f"residual_axes is {count}; it must be positive, and needs the eigenmap as ancestry=."
        )
    axes = [name for name in ancestry.table if name.startswith("EV")][:count]
    return ancestry.table[["FID", "IID", *axes]] if axes else None
