"""Checks on single people: call rate, heterozygosity and sex."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.planes import count_genotypes
from bayesmclr.kinship.king import ratio
from bayesmclr.kinship.panel import Panel, common_variants
from bayesmclr.qc.gaps import BATCH
from bayesmclr.qc.significance import LOWEST_CALL_RATE, CallRate, call_rate_floor, inbreeding
from bayesmclr.qc.tallies import calls_by_person, inheritance
from bayesmclr.results import counted

_FEWEST_X_VARIANTS = 50
_MALE_BELOW, _FEMALE_ABOVE = 0.15, 0.35


def with_columns(cohort: Cohort, **columns: Array | pd.Series) -> Cohort:
    """The cohort with these columns of its people added or replaced."""
    return replace(cohort, samples=cohort.samples.assign(**columns))


def with_correction(cohort: Cohort, where: Bools, correction: str, **columns: Array | pd.Series) -> Cohort:
    """The cohort with these columns replaced, and `correction` recorded for the people changed."""
    before = cohort.samples.get("correction", pd.Series("", cohort.samples.index, dtype=str))
    after = (before + "; " + correction).str.removeprefix("; ")
    return with_columns(cohort, correction=before.mask(where, after), **columns)


def exclude_people(cohort: Cohort, where: Bools, reason: str, option: str) -> Cohort:
    """The cohort without these people, unless that would be everyone."""
    if where.all():
        raise InputError(
            f"QC excludes all {len(where):,} remaining people: {reason} ({option}). "
            "Relax that, or turn QC off."
        )
    return cohort.exclude_samples(where, reason)


def id_order(cohort: Cohort) -> Ints:
    """The people's positions by source, IID and FID. FID is last because merging may have changed it."""
    names = cohort.samples[["source", "IID", "FID"]].reset_index(drop=True)
    return names.sort_values(list(names)).index.to_numpy()


def reference_people(cohort: Cohort) -> Ints:
    """Up to 64 people from across the cohort, chosen by ID so that the order of rows does not matter."""
    order = id_order(cohort)
    return order[np.unique(np.linspace(0, len(order) - 1, 64).astype(int))]


def filter_call_rate(
    cohort: Cohort,
    variants: Ints,
    typed: dict[str, Bools],
    option: CallRate,
    genome_wide: bool,
    threads: int | None,
) -> Cohort:
    """Exclude people with too few calls, at those of `variants` that their batch `typed`."""
    genotypes, batch = cohort.genotypes.take_variants(variants), cohort.samples[BATCH]
    anywhere = np.logical_or.reduce([*typed.values()])
    for name, own in typed.items():
        genotypes = genotypes.hide(anywhere & ~own, (batch == name).to_numpy())
    possible = batch.map({name: own.sum() for name, own in typed.items()}).to_numpy(int)
    rates = calls_by_person(genotypes, np.flatnonzero(anywhere), threads) / np.maximum(possible, 1)
    # Among so few variants, a handful of missing calls says nothing about the sample.
    few = option == "auto" and possible[possible > 0].min(initial=100) < 100
    floor = LOWEST_CALL_RATE if few else call_rate_floor(option, rates, genome_wide)
    cohort = with_columns(cohort, call_rate=rates)
    if option == "auto":
        cohort = cohort.with_note(f"People needed a call rate of {floor:.1%}.")
    return exclude_people(cohort, rates < floor, "low call rate", "min_person_call_rate")


def filter_heterozygosity(cohort: Cohort, panel: Panel, error: float, max_z: float) -> Cohort:
    """Exclude outliers of heterozygosity within each source, unless ancestry can explain them.

    Whatever their ancestries, two unrelated people are both heterozygous no more than twice as often as
    they are opposite homozygotes. A contaminated sample breaks that bound with nearly everyone.
    """
    rates = pd.Series(panel.heterozygosity(), cohort.samples.index)
    sources = cohort.samples["source"]
    usual = rates.groupby(sources).transform("median")
    limit = max_z * 1.4826 * (rates - usual).abs().groupby(sources).transform("median")
    references = reference_people(cohort)
    outliers = np.flatnonzero(rates > usual + limit)
    pairs = panel.compare(np.repeat(outliers, len(references)), np.tile(references, len(outliers)))
    surplus = (pairs.both_heterozygous - 2 * pairs.opposite) / np.maximum(pairs.all_heterozygous, 1)
    # In a small study the upper quartile could be the person's own family.
    typical = np.quantile(surplus.reshape(-1, len(references)), 0.75 if len(references) > 40 else 0.5, axis=1)
    high = np.isin(np.arange(len(rates)), outliers[typical > 0.01 + 3 * error])
    low = (rates < np.minimum(usual / 2, usual - limit)).to_numpy()
    cohort = with_columns(cohort, heterozygosity=rates).exclude_samples(high, "excess heterozygosity")
    return cohort.exclude_samples(low[~high], "very low heterozygosity")


def check_sex(cohort: Cohort, well_typed: Bools, wrong_sex: str, threads: int | None) -> Cohort:
    """Infer sex from heterozygosity on X. Fill it in where unknown; correct or exclude where it disagrees."""
    if (rows := inheritance(cohort).get("X")) is None:
        return cohort
    # A source with few variants on X, or none, must not keep the others from being checked.
    if well_typed[rows].sum() >= 4 * _FEWEST_X_VARIANTS:
        rows = rows[well_typed[rows]]
    counts = count_genotypes(cohort.genotypes, rows, threads)
    common = common_variants(counts)
    if common.sum() < _FEWEST_X_VARIANTS:
        return cohort.with_note(
            f"Sex was not checked: that needs {_FEWEST_X_VARIANTS} common variants on X, not {common.sum()}."
        )
    _, minor = inbreeding(counts[common])
    observed = Panel.read(cohort, rows[common], threads=threads).heterozygosity()
    relative = ratio(observed, np.mean(2 * minor * (1 - minor)))
    inferred = np.select([relative < _MALE_BELOW, relative > _FEMALE_ABOVE], [MALE, FEMALE], 0)
    if ((relative >= _MALE_BELOW) & (relative <= _FEMALE_ABOVE)).sum() > max(1, 0.03 * len(relative)):
        return cohort.with_note("Sex was not checked: the variants on X do not split people into two groups.")
    recorded = cohort.samples["sex"].to_numpy()
    filled, wrong = (inferred > 0) & (recorded == 0), (inferred > 0) & (recorded > 0) & (inferred != recorded)
    cohort = with_columns(cohort, x_heterozygosity=relative)
    if filled.any():
        cohort = with_correction(
            cohort, filled, "sex inferred", sex=np.where(filled, inferred, recorded).astype("i1")
        )
        cohort = cohort.with_note(f"Sex was inferred from X for {counted(filled.sum(), 'person', 'people')}.")
    if wrong_sex == "exclude":
        return exclude_people(cohort, wrong, "sex disagrees with X", "wrong_sex")
    if wrong.any():
        sex = np.where(wrong, inferred, cohort.samples["sex"]).astype("i1")
        cohort = with_correction(cohort, wrong, "sex corrected", sex=sex).with_note(
            f"The recorded sex of {counted(wrong.sum(), 'person', 'people')} disagreed with X and was "
            "corrected. Check those samples for a mix-up."
        )
    return cohort
