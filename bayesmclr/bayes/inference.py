"""The verb `posterior`: check the options, choose the variants, build, sample and summarise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from inspect import signature
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.assoc.matched.screen import matched_screen
from bayesmclr.assoc.scan import Scan
from bayesmclr.assoc.screening import screen
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.registry import MODELS, Model
from bayesmclr.bayes.result import Posterior, summarise, typed
from bayesmclr.bayes.settings import FEWEST, Settings
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.likelihood.analysis import OPTIONS, Analysis, Names
from bayesmclr.likelihood.settings import CODINGS, AnalysisSettings, GenotypeModel, PseudoControls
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
    covar_name: Names = None,
    categorical: Names = None,
    condition: Names = None,
    residual_axes: int | None = None,
    genotype_model: GenotypeModel | None = None,
    pseudo_controls: PseudoControls | None = None,
    batch_check: bool | None = None,
    reconstruct_parents: bool | None = None,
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
        From `match` or `Strata.from_table`. Trios alone need none, and `scan` brings its own.
    scan
        The screen of this cohort, whose analysis the fit inherits. Without it, and with `variants`, the
        prior is the stated one.
    variants, max_hits
        The IDs to fit. By default the screen's hits, up to `max_hits`, with each locus's lead first.
    model
        A name in `MODELS`, or an edited copy of its TOML file.
    priors
        Changes to the model's ``[prior]`` table.
    covar, covar_name, categorical, condition, residual_axes
        What to adjust for, as in `screen`. With `scan`, leave these and the next four out: they are
        inherited, and a conflict is refused.
    genotype_model, pseudo_controls, batch_check, reconstruct_parents
        As in `screen`. With ``batch_check=False``, every source is taken at its word.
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
    with on_cluster(scheduler):
        return fit(pose(**given))


def build_model(
    cohort: Cohort, strata: Strata | None = None, scan: Scan | None = None, **options: Any
) -> "pm.Model":
    """The unsampled PyMC model that `posterior` would fit with the same arguments."""
    problem = pose(cohort, strata, scan, **options)
    if not len(problem.variants) and not problem.model.polygenic:
        raise InputError("The screen has no hit to build a model for. Name the variants.")
    with on_cluster(options.get("scheduler")):
        return problem.model.load().build(problem)


def add_likelihood(
    beta: Any, cohort: Cohort, strata: Strata | None = None, *, variants: str | Sequence[str], **options: Any
) -> None:
    """Add the conditional likelihood of `variants` to your own PyMC model, at one effect `beta` a variant.

    `options` are those of `posterior` that shape the likelihood. Pass ``scan=`` to inherit a screen's.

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

    options["model"] = "fixed"
    add_curves(pose(cohort, strata, variants=variants, **options), beta)


def pose(*arguments: Any, inherited: AnalysisSettings | None = None, **options: Any) -> Problem:
    """What `posterior` would hand to a builder, given the same arguments.

    `inherited` are the settings of an earlier fit, where there is no screen to take them from.
    """
    bound = signature(posterior).bind(*arguments, **options)
    bound.apply_defaults()
    given = bound.arguments
    cohort, scan, variants = given["cohort"], given["scan"], given["variants"]
    settings = Settings.load(given["model"], given["priors"], **{name: given[name] for name in FEWEST})
    model = MODELS[settings.model]
    _check(settings.model, given)
    if scan is not None:
        scan.require_cohort(cohort)
    analysis = Analysis.of(
        cohort,
        given["strata"] if model.matched else None,
        inherited=inherited if scan is None else scan.settings,
        **{name: given[name] for name in OPTIONS},
    )
    if model.matched:
        analysis = analysis.learned(given["threads"])
    notes = analysis.notes if model.matched else [*analysis.remarks]
    if variants is None:
        scan = _screen(analysis, model, given) if scan is None else scan
        positions = _hits(cohort, scan, model, given["max_hits"], notes)
    elif model.polygenic and not len(variants):
        positions = np.empty(0, np.int64)
    else:
        positions = _named(cohort, variants)
    analysis = _suited(analysis, settings.model, notes)
    own = ("inflation", "effect_groups", "heterogeneity_by", "ancestry", "grm", "seed", "threads")
    return Problem(analysis, scan, positions, settings, notes=notes, **{name: given[name] for name in own})


def _check(name: str, given: Mapping[str, Any]) -> None:
    thread_count(given["threads"])
    for option in ("effect_groups", "grm"):
        if given[option] is not None and option not in MODELS[name].options:
            takers = ", ".join(other for other, model in MODELS.items() if option in model.options)
            raise InputError(f"Model {name!r} does not use {option}. Leave it out, or choose: {takers}.")
    if given["inflation"] is not None and not 1 <= given["inflation"] < np.inf:
        raise InputError(f"inflation must be 1 or more, not {given['inflation']}.")
    if not 1 <= given["max_hits"] <= MOST_VARIANTS:
        raise InputError(f"max_hits must be from 1 to {MOST_VARIANTS:,}, not {given['max_hits']}.")
    if not 0 <= given["seed"] < 2**63:
        raise InputError(f"seed must be from 0 to 2**63, not {given['seed']}.")


def _screen(analysis: Analysis, model: Model, given: Mapping[str, Any]) -> Scan:
    """The screen that chooses a model's variants, where the user gave neither."""
    if model.matched:
        return matched_screen(analysis, threads=given["threads"])
    options = {name: given[name] for name in (*OPTIONS, "grm", "threads") if given[name] is not None}
    return screen(analysis.cohort, method="lmm", **options)


def _suited(analysis: Analysis, name: str, notes: list[str]) -> Analysis:
    """The analysis as far as a model can follow it. What it cannot follow goes into `notes`."""
    model, settings = MODELS[name], analysis.settings
    if CODINGS[settings.genotype_model][0] != "multiplicative":
        if model.own_coding:
            notes.append(
                f"The {name} model's beta is for each copy, unlike the {settings.genotype_model} screen's."
            )
        else:
            notes.append(f"beta is the effect under the {settings.genotype_model} model, as in the screen.")
    if settings.genotype_model == "general" and not model.own_coding:
        notes.append("beta is for each copy, as in the screen. The genotype model fits dominance too.")
    if settings.reconstruct_parents and (model.together or model.own_coding):
        notes.append(f"The {name} model cannot use sibships that lack a parent.")
        return replace(analysis, reconstructs=False)
    return analysis


def _named(cohort: Cohort, variants: str | Sequence[str]) -> Ints:
    names = [variants] if isinstance(variants, str) else list(dict.fromkeys(variants))
    if not 1 <= len(names) <= MOST_VARIANTS:
        raise InputError(f"Name from 1 to {MOST_VARIANTS:,} variants, not {len(names):,}.")
    return cohort.variant_positions(names)


def _hits(cohort: Cohort, scan: Scan, model: Model, most: int, notes: list[str]) -> Ints:
    """The hits, best first. When there are too many, every locus's lead goes before any other hit."""
    hits, leads = scan.hits()["variant_id"], scan.loci["variant_id"]
    if model.polygenic:
        return cohort.variant_positions(leads.head(most).tolist())
    if hits.empty:
        notes.append("The screen has no hit, so nothing was fitted. Name variants to fit them.")
    if len(hits) > most:
        notes.append(
            f"Of {len(hits):,} hits, {most:,} were fitted: the loci's leads, then the best others. See "
            "max_hits."
        )
    kept = pd.concat([leads, hits]).drop_duplicates().head(most)
    return cohort.variant_positions(hits[hits.isin(kept)].tolist())


def fit(problem: Problem) -> Posterior:
    """Build, sample and summarise the model of `problem`."""
    from xarray import Dataset, DataTree

    name, settings = problem.settings.model, problem.analysis.settings
    dims, coords = ("chain", "draw", "variant"), {"variant": problem.variant_ids}
    if not len(problem.variants) and not problem.model.polygenic:
        nothing = Dataset({"beta": (dims, np.empty((0, 0, 0)))}, {"variant": np.empty(0, str)})
        table = typed(pd.DataFrame(columns=["sound", "false_sign_rate", *problem.model.columns]))
        return Posterior(
            table, DataTree.from_dict({"posterior": nothing}), name, tuple(problem.notes), settings
        )
    from bayesmclr.bayes.backend.sampling import sample

    with _PYTENSOR:
        builder = problem.model.load()
        model = builder.build(problem)
        sampled = sample(model, problem.settings.sampler, problem.seed)
        idata, description = sampled.idata, builder.describe(problem, model, sampled.idata)
    prior = {"beta": description.prior, "beta_if_not_zero": description.prior_effects}
    idata["prior"] = Dataset(
        {key: (dims, draws[None]) for key, draws in prior.items() if draws is not None}, coords
    )

    beta = idata["posterior"]["beta"].to_numpy()
    table = (
        problem.cohort.variants[["variant_id", "effect_allele"]].iloc[problem.variants].reset_index(drop=True)
    )
    table = table.assign(**summarise("beta", beta)).join(sampled.checks)
    if not problem.model.quantitative:
        for suffix, part in {"": "mean", "_lower": "lower", "_upper": "upper"}.items():
            table[f"relative_risk{suffix}"] = np.exp(table[f"beta_{part}"])
    table["false_sign_rate"] = np.minimum((beta <= 0).mean(axis=(0, 1)), (beta >= 0).mean(axis=(0, 1)))
    table = table.assign(**description.columns)
    if problem.scan is not None:
        screened = problem.scan.table.iloc[problem.variants]
        table["screen_beta"] = screened["beta"].to_numpy()
        table["flag"] = screened["flag"].fillna("").to_numpy() if "flag" in screened else ""
        if untested := int(screened["z"].isna().sum()):
            problem.note(
                f"The screen could compare nobody at {counted(untested, 'variant')}, so only the prior "
                "speaks there."
            )
    table.loc[~table["sound"], [column for column in table if column.endswith(("_lower", "_upper"))]] = np.nan
    grouping = {"heterogeneity_by": problem.heterogeneity_by, "ancestry": problem.ancestry}
    return Posterior(typed(table), idata, name, (*problem.notes, *sampled.notes), settings, grouping)
