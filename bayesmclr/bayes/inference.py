"""The verb `posterior`: check the options, choose the variants, build, sample and summarise."""

from collections.abc import Mapping, Sequence
from inspect import signature
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.screening import screen
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import POLYGENIC, UNMATCHED, builder
from bayesmclr.bayes.result import Posterior, summarise, typed
from bayesmclr.bayes.settings import Settings
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.likelihood.covariates import covariate_matrix, leading_axes, with_known_covariates
from bayesmclr.results import counted
from bayesmclr.runtime.cluster import Scheduler, on_cluster
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import thread_count
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    import pymc as pm

    from bayesmclr.ancestry import Eigenmap
    from bayesmclr.kinship import Kinship

MOST_VARIANTS = 2000
_PYTENSOR = Lock()  # Its compiler is not safe in threads, and a cluster's worker runs several loci at once.


def posterior(
    cohort: Cohort,
    strata: Strata | None = None,
    scan: Scan | None = None,
    *,
    variants: str | Sequence[str] | None = None,
    max_hits: int = 200,
    model: PathLike = "hierarchical",
    priors: Mapping[str, Any] | None = None,
    covar: PathLike | pd.DataFrame | None = None,
    condition: str | Sequence[str] = (),
    residual_axes: int = 0,
    borrowing: Literal["checked", "pooled"] = "checked",
    inflation: float | None = None,
    effect_groups: PathLike | pd.DataFrame | None = None,
    heterogeneity_by: PathLike | pd.DataFrame = "design",
    ancestry: "Eigenmap | None" = None,
    grm: "Kinship | PathLike | None" = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Posterior:
    """The posteriors of variants' log relative risks, on the matched conditional likelihood.

    The default prior is learned from the whole screen, which removes the winner's curse. Every fit is
    checked, and rerun once with safer settings if it fails.

    Parameters
    ----------
    strata
        From `match` or `Strata.from_table`. Trios alone need none.
    scan
        The screen of this cohort. Without it, and with `variants`, the prior is the stated one.
    variants, max_hits
        The IDs to fit. By default the screen's hits, up to `max_hits`, with each locus's lead first.
    model
        A name in `MODELS`, or an edited copy of its TOML file.
    priors
        Changes to the model's ``[prior]`` table.
    covar, condition, residual_axes
        What to adjust for, as in `screen`.
    borrowing
        ``checked`` allows for an artefact in the controls wherever there are trios too. ``pooled`` trusts
        them.
    inflation
        A factor on every variance, for confounding. By default, the part of the screen's lambda that neither
        chance nor the transmissions explain.
    effect_groups
        ``frequency``, or a table of variant IDs and annotations. Each group learns its own sizes of effect.
    heterogeneity_by, ancestry
        The groups of the ``heterogeneity`` model: ``design`` (trios against unrelated cases), ``source``,
        ``cluster`` (of the eigenmap `ancestry`), or a table of people and their groups.
    grm
        For the polygenic models: a `Kinship`, or the prefix of GCTA files. By default it is estimated. Those
        models fit each locus's lead by default, and ``variants=[]`` gives heritability alone.
    draws, tune, chains
        Changes to the model's ``[sampler]`` table.
    scheduler
        A Dask scheduler's address, or a ``distributed.Client``, to spread the variants' likelihoods over.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> study = bm.simulate(trios=300, cases=0, controls=0, variants=100, effects=[1.0])
    >>> fit = bm.posterior(study.cohort)
    >>> fit.table[["variant_id", "sound"]].to_numpy().tolist()
    [['snp51', True]]
    """
    given = dict(locals())
    with on_cluster(given.pop("scheduler")), _PYTENSOR:
        return fit(_problem(**given))


def build_model(
    cohort: Cohort, strata: Strata | None = None, scan: Scan | None = None, **options: Any
) -> "pm.Model":
    """The unsampled PyMC model that `posterior` would fit with the same arguments."""
    problem = pose(cohort, strata, scan, **options)
    if not len(problem.variants) and problem.settings.model not in POLYGENIC:
        raise InputError("The screen has no hit to build a model for. Name the variants.")
    with on_cluster(options.get("scheduler")):
        return builder(problem.settings.model).build(problem)


def add_likelihood(
    beta: Any, cohort: Cohort, strata: Strata | None = None, *, variants: str | Sequence[str], **options: Any
) -> None:
    """Add the conditional likelihood of `variants` to your own PyMC model, at one effect `beta` a variant.

    Examples
    --------
    >>> import bayesmclr as bm, pymc as pm
    >>> cohort = bm.simulate(trios=50, cases=0, controls=0, variants=5).cohort
    >>> with pm.Model() as model:
    ...     add_likelihood(pm.Laplace("beta", 0, 0.3, shape=2), cohort, variants=["snp1", "snp2"])
    >>> model.potentials
    [likelihood]
    """
    from bayesmclr.bayes.models.fixed import add_curves

    add_curves(pose(cohort, strata, variants=variants, **options), beta)


def pose(*arguments: Any, **options: Any) -> Problem:
    """What `posterior` would hand to a builder, given the same arguments."""
    given = signature(posterior).bind(*arguments, **options)
    given.apply_defaults()
    del given.arguments["scheduler"]
    return _problem(**given.arguments)


def _problem(
    cohort: Cohort,
    strata: Strata | None,
    scan: Scan | None,
    variants: str | Sequence[str] | None,
    max_hits: int,
    model: PathLike,
    priors: Mapping[str, Any] | None,
    covar: PathLike | pd.DataFrame | None,
    condition: str | Sequence[str],
    residual_axes: int,
    draws: int | None,
    tune: int | None,
    chains: int | None,
    **options: Any,
) -> Problem:
    settings = Settings.load(model, priors, draws=draws, tune=tune, chains=chains)
    require_choice("borrowing", options["borrowing"], ("checked", "pooled"))
    thread_count(options["threads"])
    if options["effect_groups"] is not None and settings.model != "hierarchical":
        raise InputError(
            f"effect_groups belongs to the hierarchical model, not to {settings.model}. Drop one."
        )
    if options["inflation"] is not None and not 1 <= options["inflation"] < np.inf:
        raise InputError(f"inflation must be 1 or more, not {options['inflation']}.")
    if not 1 <= max_hits <= MOST_VARIANTS:
        raise InputError(f"max_hits must be from 1 to {MOST_VARIANTS:,}, not {max_hits}.")
    if not 0 <= options["seed"] < 2**63:
        raise InputError(f"seed must be from 0 to 2**63, not {options['seed']}.")
    polygenic, unmatched = settings.model in POLYGENIC, settings.model in UNMATCHED
    if options["grm"] is not None and not polygenic:
        raise InputError(f"Model {settings.model!r} does not use grm. Choose from: {', '.join(POLYGENIC)}.")
    if polygenic and condition:
        raise InputError(f"Model {settings.model!r} fits its variants together. Name them all as variants.")
    conditioning = cohort.variant_positions([condition] if isinstance(condition, str) else [*condition])
    axes = leading_axes(options["ancestry"], residual_axes)
    if unmatched:
        strata = Strata(cohort.table[["FID", "IID", "role"]].head(0).assign(stratum=0))
    trios_only = scan is not None and scan.method == "tdt"
    if strata is None and not trios_only and (cohort.roles["role"] == "control").any():
        raise InputError(
            "This cohort has controls, so it needs strata: pass match(cohort, eigenmap(cohort))."
        )
    strata = Strata.from_trios(cohort) if strata is None else strata
    if scan is not None and not np.array_equal(scan.table["variant_id"], cohort.variants["variant_id"]):
        raise InputError(
            f"The scan's {len(scan.table):,} variants are not the cohort's {len(cohort.variants):,}. "
            "Use the cohort that was screened."
        )
    if variants is None:
        method: dict[str, Any] = {"method": "lmm", "grm": options["grm"]} if unmatched else {}
        method |= {"condition": condition, "residual_axes": residual_axes, "ancestry": options["ancestry"]}
        scan = (
            screen(cohort, strata, covar=covar, threads=options["threads"], **method)
            if scan is None
            else scan
        )
        leads = (
            cohort.variant_positions(scan.loci["variant_id"].head(max_hits).tolist()) if polygenic else None
        )
        positions, notes = _hits(cohort, scan, max_hits) if leads is None else (leads, [])
    elif polygenic and not len(variants):
        positions, notes = np.empty(0, np.int64), []
    else:
        positions, notes = _named(cohort, variants), []
    covariates = covariate_matrix(cohort, covar, axes)
    strata, lacking = with_known_covariates(strata, cohort, covariates)
    notes += [f"{counted(lacking, 'person', 'people')} lacked a covariate and met no match."] * (lacking > 0)
    return Problem(
        cohort,
        strata,
        scan,
        positions,
        covariates,
        settings,
        **options,
        conditioning=conditioning,
        notes=notes,
    )


def _named(cohort: Cohort, variants: str | Sequence[str]) -> Ints:
    names = [variants] if isinstance(variants, str) else list(dict.fromkeys(variants))
    if not 1 <= len(names) <= MOST_VARIANTS:
        raise InputError(f"Name from 1 to {MOST_VARIANTS:,} variants, not {len(names):,}.")
    return cohort.variant_positions(names)


def _hits(cohort: Cohort, scan: Scan, most: int) -> tuple[Ints, list[str]]:
    """The hits, best first. When there are too many, every locus's lead goes before any other hit."""
    hits = scan.hits()["variant_id"]
    if hits.empty:
        return np.empty(0, np.int64), [
            "The screen has no hit, so nothing was fitted. Name variants to fit them."
        ]
    kept = pd.concat([scan.loci["variant_id"], hits]).drop_duplicates().head(most)
    note = (
        f"Of {len(hits):,} hits, {most:,} were fitted: the loci's leads, then the best others. See max_hits."
    )
    return cohort.variant_positions(hits[hits.isin(kept)].tolist()), [note] * (len(hits) > most)


def fit(problem: Problem) -> Posterior:
    """Build, sample and summarise the model of `problem`."""
    from xarray import Dataset, DataTree

    name, dims, coords = (
        problem.settings.model,
        ("chain", "draw", "variant"),
        {"variant": problem.variant_ids},
    )
    if not len(problem.variants) and name not in POLYGENIC:
        nothing = Dataset({"beta": (dims, np.empty((0, 0, 0)))}, {"variant": np.empty(0, str)})
        table = typed(pd.DataFrame(columns=["sound"]))
        return Posterior(table, DataTree.from_dict({"posterior": nothing}), name, tuple(problem.notes))
    from bayesmclr.bayes.backend.sampling import sample

    module = builder(name)
    model = module.build(problem)
    sampled = sample(model, problem.settings.sampler, problem.seed)
    idata, description = sampled.idata, module.describe(problem, model, sampled.idata)
    prior = {"beta": description.prior, "beta_if_not_zero": description.prior_effects}
    idata["prior"] = Dataset(
        {key: (dims, draws[None]) for key, draws in prior.items() if draws is not None}, coords
    )

    beta = idata["posterior"]["beta"].to_numpy()
    table = (
        problem.cohort.variants[["variant_id", "effect_allele"]].iloc[problem.variants].reset_index(drop=True)
    )
    table = table.assign(**summarise("beta", beta)).join(sampled.checks)
    if name != "polygenic":  # Its beta is in the units of a quantitative trait.
        for suffix, part in {"": "mean", "_lower": "lower", "_upper": "upper"}.items():
            table[f"relative_risk{suffix}"] = np.exp(table[f"beta_{part}"])
    table["false_sign_rate"] = np.minimum((beta <= 0).mean(axis=(0, 1)), (beta >= 0).mean(axis=(0, 1)))
    table = table.assign(**description.columns)
    if problem.scan is not None:
        screened = problem.scan.table.iloc[problem.variants]
        table["screen_beta"] = screened["beta"].to_numpy()
        table["flag"] = screened["flag"].fillna("").to_numpy() if "flag" in screened else ""
    table.loc[~table["sound"], [column for column in table if column.endswith(("_lower", "_upper"))]] = np.nan
    return Posterior(typed(table), idata, name, (*problem.notes, *sampled.notes))
