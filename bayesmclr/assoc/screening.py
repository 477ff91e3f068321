"""The verb `screen`: check the options and hand over to a method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from bayesmclr.assoc.registry import METHODS
from bayesmclr.assoc.scan import Scan
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.likelihood.analysis import OPTIONS, Analysis
from bayesmclr.likelihood.settings import GenotypeModel, PseudoControls
from bayesmclr.runtime.cluster import Scheduler, on_cluster
from bayesmclr.runtime.files import PathLike
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap
    from bayesmclr.kinship import Kinship

ALWAYS_ALLOWED = ("strata", "ancestry", "seed", "threads", "scheduler")


def screen(
    cohort: Cohort,
    strata: Strata | None = None,
    *,
    method: str = "mclr",
    covar: PathLike | pd.DataFrame | None = None,
    covar_name: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    condition: str | Sequence[str] = (),
    residual_axes: int = 0,
    ancestry: "Eigenmap | None" = None,
    genotype_model: GenotypeModel = "multiplicative",
    pseudo_controls: PseudoControls = "complement",
    p_values: Literal["saddlepoint", "normal"] = "saddlepoint",
    batch_check: bool = True,
    reconstruct_parents: bool = False,
    parent_of_origin: bool = False,
    grm: "Kinship | PathLike | None" = None,
    kinship_estimator: str = "correlation",
    kinship_rank: int | None = None,
    leave_chromosome_out: bool = True,
    gc_trim: float = 0.05,
    null_snps: int = 100,
    score_strata: int = 5,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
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
        `registry.METHODS` lists the others. An option that the method would ignore is refused.
    covar
        A table of covariates, with ``IID`` and perhaps ``FID``. The notes say how each column was read.
    covar_name, categorical
        The columns to use, by default all; and those whose values are levels. ``sex`` needs no table.
    condition
        IDs of variants to adjust for.
    residual_axes, ancestry
        Also adjust for this many leading axes of that eigenmap, to absorb what matching left. Other methods
        that need an eigenmap use `ancestry`, or else make one.
    genotype_model
        ``dominant`` and ``recessive`` refer to the effect allele. ``general`` has two parameters.
    pseudo_controls
        ``all`` pools all three pseudo-controls with unrelated controls, as Crossett et al. (2010) did.
        That is conservative and shrinks the estimates.
    p_values
        ``normal`` takes p straight from z, which is far too small for rare variants in lopsided strata.
    batch_check
        Allow for each source's errors, as people of like status and a hit's neighbours in LD show them.
    reconstruct_parents
        Also use sibships that lack a parent and whose case has no controls (Knapp 1999).
    parent_of_origin
        Add a test of paternal against maternal transmission.
    grm
        For the methods that use kinship: a `Kinship`, or the prefix of GCTA files. It is used as given.
    kinship_estimator, kinship_rank
        Without `grm`, how those methods find kinship: see `bayesmclr.kinship`.
    leave_chromosome_out
        The mixed models estimate kinship without the chromosome being tested.
    gc_trim
        The share of the largest statistics that ``gc-trimmed`` leaves out of lambda.
    null_snps
        How many SNPs stand in for ancestry in ``stepwise``, ``shrinkage`` and ``stratification-score``.
    score_strata
        How many quantiles of that score are the strata.
    scheduler
        A Dask scheduler's address, or a ``distributed.Client``, to spread the variants over.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> study = bm.simulate(trios=300, cases=0, controls=0, variants=100, effects=[1.0])
    >>> bm.screen(study.cohort).hits()["variant_id"].tolist()
    ['snp51']
    """
    given = dict(locals())
    require_choice("method", method, METHODS)
    require_choice("p_values", p_values, ("saddlepoint", "normal"))
    chosen = METHODS[method]
    _refuse_unused(method, given)
    if not chosen.quantitative and cohort.samples["trait"].count() and not cohort.samples["status"].count():
        takers = ", ".join(name for name, other in METHODS.items() if other.quantitative)
        raise InputError(f"Method {method!r} needs affection status. For a trait, choose from: {takers}.")
    analysis = Analysis.of(
        cohort,
        strata if chosen.is_conditional else None,
        trios_only=chosen.compares == "trios",
        **{option: given[option] for option in OPTIONS},
    )
    options = {option: given[option] for option in chosen.options}
    with on_cluster(scheduler):
        if chosen.is_conditional:
            own = {name: value for name, value in options.items() if name not in ("strata", *OPTIONS)}
            scan = chosen.load()(analysis, threads=threads, **own)
        else:
            scan = chosen.load()(cohort, threads=threads, **_with_matrix(options, analysis))
            scan = replace(scan, notes=(*analysis.remarks, *scan.notes), settings=analysis.settings)
    if analysis.lacks_covariate.any():
        return replace(scan, incomplete=cohort.samples.loc[analysis.lacks_covariate, ["FID", "IID"]])
    return scan


def _refuse_unused(method: str, given: dict[str, Any]) -> None:
    """An option that the method would ignore must be left at its default."""
    for option, default in (screen.__kwdefaults__ or {}).items():
        value = given[option]
        if option in ("method", *ALWAYS_ALLOWED, *METHODS[method].options) or value is None:
            continue
        if default is None or (len(value) > 0 if default == () else value != default):
            takers = ", ".join(name for name, other in METHODS.items() if option in other.options)
            raise InputError(f"Method {method!r} does not use {option}. Leave it out, or choose: {takers}.")


def _with_matrix(options: dict[str, Any], analysis: Analysis) -> dict[str, Any]:
    """A method's options, with what it adjusts for as the analysis has read it."""
    if "covar" not in options:
        return options
    others = {
        name: value for name, value in options.items() if name not in ("covar", "covar_name", "categorical")
    }
    return others | {"covariates": analysis.covariates, "condition": analysis.settings.condition}
