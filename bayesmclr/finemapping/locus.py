"""Fine-mapping one region: from its genotypes to its rows of the result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmclr.annotation.regions import Region
from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.matched.mclr import Mclr
from bayesmclr.bayes.inference import fit as fit_model
from bayesmclr.bayes.problem import Problem
from bayesmclr.bayes.settings import Settings
from bayesmclr.cohort import VARIANT_TYPES
from bayesmclr.errors import InputError
from bayesmclr.finemapping.configurations import AGREEMENT, Configurations, Prior, explore
from bayesmclr.finemapping.sets import CredibleSet, credible_sets, standardised
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.complete import ComparedRows, Markers
from bayesmclr.likelihood.contrasts import Scored
from bayesmclr.results import counted

IMPURE_BELOW = 0.5
POORLY_CALLED = 0.8
LINKAGE_SHOWN = 30
SET_TYPES = {
    "credible_set": "int64",
    "lead": "str",
    "lead_pip": "float64",
    "size": "int64",
    "coverage": "float64",
    "purity": "float64",
    "mean_r": "float64",
    "variants": "str",
}
EFFECT_TYPES = {"credible_set": "int64", "variant_id": "str", "effect_allele": "str"} | dict.fromkeys(
    ["beta_mean", "beta_sd", "beta_lower", "beta_upper", "r_hat", "ess_bulk"], "float64"
)


@dataclass(frozen=True, eq=False)
class Job:
    """What all loci share; see `finemap` for the options."""

    weights: pd.Series | None
    prior: Prior
    coverage: float
    min_purity: float
    joint_effects: bool
    seed: int
    threads: int | None


def map_locus(analysis: Analysis, region: Region, job: Job) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables of `FineMap` for the analysis's variants, and notes. Sets count from 1."""
    cohort, comparison = analysis.cohort, ComparedRows.of(analysis)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        screen = Mclr(analysis.screened(comparison.design.inheritance))
        (alone, *_), log_p = screen.evidence(np.arange(len(cohort.variants)))
        z, strength = alone.z, np.abs(log_p) / np.log(10)
    markers = Markers.of(comparison, np.isfinite(z), alone.trust.distrusted, job.seed)
    ids, marker = cohort.variants["variant_id"].reset_index(drop=True), markers.marker
    weights = np.ones(len(ids)) if job.weights is None else job.weights.reindex(ids, fill_value=1).to_numpy()
    weights = np.where(marker >= 0, weights, 0.0)
    if not weights.any():
        raise InputError(
            f"None of the {counted(len(ids), 'variant')} in {region} both varies within a stratum and has a "
            "prior weight above zero. Choose a wider region."
        )
    pooled = np.bincount(marker + 1, weights / weights.max())[1:]
    searched = np.flatnonzero(pooled)
    values = markers.values if len(searched) == len(pooled) else markers.values.take(searched, axis=1)
    gaps = None if markers.gaps is None else markers.gaps.among(searched)
    bias, extra_variance = _known_errors(alone, markers)
    found = explore(
        markers.comparison,
        values,
        pooled[searched],
        job.prior,
        job.seed,
        job.threads,
        bias=bias[searched],
        extra_variance=extra_variance[searched],
        gaps=gaps,
        seek_errors=analysis.settings.batch_check,
    )
    sets = credible_sets(found, values, job.coverage, job.min_purity)

    column = np.where(weights > 0, np.searchsorted(searched, marker), -1)
    share = weights / weights.max() / np.r_[pooled, 1][marker].clip(1e-300)
    pip, unit = found.inclusion[column.clip(0, len(searched) - 1)] * share, standardised(markers.values)
    ranking = np.nan_to_num(strength)  # A variant that only one side has, has no p-value.
    sets.sort(key=lambda credible: -ranking[marker == searched[credible.members[0]]].max())
    label = np.zeros(len(searched) + 1, int)
    for number, credible in enumerate(sets, 1):
        label[credible.members] = number
    lead = int(np.argmax(np.where(marker >= 0, ranking, -1)))
    flags = {
        "batch": alone.trust.distrusted,
        "poorly_called": markers.call_rate < POORLY_CALLED,
        "uninformative": marker < 0,
    }
    table = pd.DataFrame({"variant_id": ids, "pip": pip, "credible_set": pd.array(label[column], "Int64")})
    table = table.assign(
        credible_set=table["credible_set"].mask(label[column] == 0),
        **cohort.variants[[*VARIANT_TYPES][1:]].reset_index(drop=True),
        effect_allele_frequency=alone.frequency,
        z=z,
        neg_log_10_p_value=strength,
        r2_lead=np.r_[np.minimum((unit[:, marker[lead]] @ unit) ** 2, 1), np.nan][marker],
        flag=np.select([*flags.values()], [*flags], ""),
    )
    described = _describe_sets(table, sets)
    effects, notes = _joint_effects(analysis, described, float(found.weights @ found.scales), job)
    # The heat map takes the sets' likeliest members, then the variants most in LD with a lead.
    leads = [marker[lead], *(searched[credible.members[0]] for credible in sets)]
    merit = np.where(label[column] > 0, 2 + pip, np.abs(unit[:, leads].T @ unit).max(axis=0)[marker])
    shown = np.flatnonzero(marker >= 0)
    shown = np.sort(shown[np.argsort(-merit[shown], kind="stable")[:LINKAGE_SHOWN]])
    tables = {
        "table": table,
        "sets": described,
        "effects": effects,
        "signals": pd.DataFrame({"signals": np.arange(len(found.sizes)), "probability": found.sizes}),
        "loci": _describe_locus(region, table, lead, found, len(sets)),
        "linkage": _linkage(ids, shown, unit[:, marker[shown]] * markers.sign[shown]),
    }
    return tables, [*_notes(table, found, described, job), *notes]


def _known_errors(alone: Scored, markers: Markers) -> tuple[Floats, Floats]:
    """The bias and the extra variance that the screen allowed for in each marker's score."""
    columns, first = np.unique(markers.marker, return_index=True)
    first = first[columns >= 0]
    trust, variance = alone.trust.take(first), alone.pooled.variance[first]
    # A distrusted variant's doubtful calls are gone already, and their error with them.
    usable = ~trust.distrusted & np.isfinite(variance)
    return np.where(usable, trust.bias, 0), np.where(usable, variance * (trust.temper - 1), 0).clip(min=0)


def _describe_sets(table: pd.DataFrame, sets: list[CredibleSet]) -> pd.DataFrame:
    rows = []
    for number, credible in enumerate(sets, 1):
        members = table[table["credible_set"].eq(number).fillna(False)]
        members = members.sort_values("pip", ascending=False, kind="stable")
        names, facts = members["variant_id"], (credible.coverage, credible.purity, credible.mean_r)
        rows.append((number, names.iloc[0], members["pip"].iloc[0], len(names), *facts, ",".join(names)))
    return pd.DataFrame(rows, columns=[*SET_TYPES]).astype(SET_TYPES)


def _describe_locus(
    region: Region, table: pd.DataFrame, lead: int, found: Configurations, sets: int
) -> pd.DataFrame:
    facts = {
        "region": str(region),
        "variants": len(table),
        "lead": table["variant_id"].iloc[lead],
        "credible_sets": sets,
        "signal_probability": 1 - found.sizes[0],
        "expected_signals": found.sizes @ np.arange(len(found.sizes)),
        "effect_scale": found.weights @ found.scales,
        "disagreement": found.disagreement,
        "efficiency": found.efficiency,
        "converged": found.converged,
    }
    return pd.DataFrame([facts])


def _linkage(ids: pd.Series, shown: Ints, unit: Floats) -> pd.DataFrame:
    names = ids.iloc[shown].to_numpy()
    pairs = {"first": np.repeat(names, len(names)), "second": np.tile(names, len(names))}
    return pd.DataFrame(pairs | {"r": (unit.T @ unit).clip(-1, 1).ravel()})


def _joint_effects(
    analysis: Analysis, sets: pd.DataFrame, scale: float, job: Job
) -> tuple[pd.DataFrame, list[str]]:
    """Sample the effects of the sets' leads together, in PyMC."""
    nothing = pd.DataFrame(columns=[*EFFECT_TYPES]).astype(EFFECT_TYPES)
    if sets.empty or not job.joint_effects:
        return nothing, []
    leads = analysis.cohort.variant_positions(sets["lead"].tolist())
    try:
        model = Settings.load("joint", {"effect_scale": scale})
        fit = fit_model(Problem(analysis, None, leads, model, seed=job.seed, threads=job.threads))
    except InputError as refusal:  # The sets stand, even where the joint model is past its size limit.
        return nothing, [f"The joint effects were not sampled. {refusal}"]
    table = fit.table.assign(credible_set=sets["credible_set"].to_numpy())
    return table[[*EFFECT_TYPES]].astype(EFFECT_TYPES), list(fit.notes)


def _notes(table: pd.DataFrame, found: Configurations, sets: pd.DataFrame, job: Job) -> list[str]:
    notes, sizes = [], found.sizes
    if sets.empty:
        spread = (
            ", but it cannot be placed within the purity asked for" if 1 - sizes[0] >= job.coverage else ""
        )
        notes.append(
            f"There is no credible set: the probability of any signal is {1 - sizes[0]:.2f}{spread}."
        )
    if len(impure := sets.loc[sets["purity"] < IMPURE_BELOW, "lead"]):
        notes.append(
            f"Purity is below {IMPURE_BELOW} in the set of {', '.join(impure)}: weakly linked variants "
            "explain the signal about equally well."
        )
    if failed := int((table["flag"] == "batch").sum()):
        notes.append(
            f"{counted(failed, 'variant')} had a source with a gross error, so cases' and controls' calls "
            "were not used there."
        )
    if found.doubted:
        notes.append(
            f"At {counted(found.doubted, 'variant')}, the LD or the missing calls differ between sources, or "
            "between cases and controls, as errors of typing or imputation make them. Those count for less."
        )
    if poor := int((table["flag"] == "poorly_called").sum()):
        notes.append(
            f"{counted(poor, 'variant')} lacked over {1 - POORLY_CALLED:.0%} of calls, which LD filled in."
        )
    if len(sizes) > job.prior.max_signals and sizes[-1] > 0.5:
        notes.append(f"There may be more than {counted(len(sizes) - 1, 'signal')}. Raise max_signals.")
    if not found.converged:
        notes.append(
            f"The searches did not converge: they differ by {found.disagreement:.2f} in an inclusion "
            f"probability (the limit is {AGREEMENT}), and {found.efficiency:.0%} of draws are effective. "
            "Compare another seed, or narrow the region."
        )
    return notes
