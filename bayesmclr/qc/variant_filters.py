"""Filters on variants: call rate, frequency, Hardy-Weinberg, differential missingness and Mendel errors."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats
from bayesmclr.chromosomes import FEMALE
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship.king import ratio
from bayesmclr.qc.mendel import Trios
from bayesmclr.qc.significance import (
    CallRate,
    call_rate_floor,
    clearly_above,
    hardy_weinberg_p,
    structure_allowance,
    two_rates_p,
)
from bayesmclr.qc.tallies import Tally, inheritance, ploidy, tally_variants

_SMALL_SOURCE = 100
_MISSINGNESS_GAP = 0.02
FAILED_FILTER = "failed FILTER"
_OPTIONS = {
    "low call rate": "min_variant_call_rate",
    "rare": "min_maf",
    "Mendel errors": "max_variant_mendel_rate",
    "out of Hardy-Weinberg equilibrium": "min_hwe_p",
    "differential missingness": "min_missingness_p",
}


def exclude_failed_sites(cohort: Cohort) -> Cohort:
    """Exclude the variants that the FILTER column of a VCF or .pvar rejects."""
    if "filter" not in cohort.variants:
        return cohort
    verdicts = cohort.variants["filter"].fillna("")
    if (verdicts != "").all():
        raise InputError(
            f"QC excludes all {len(verdicts):,} variants: their FILTER is not PASS (the first has "
            f"{verdicts.iloc[0]!r}). Clear that column with bcftools annotate -x FILTER, or turn QC off."
        )
    return cohort.exclude_variants(verdicts != "", FAILED_FILTER)


def filter_variants(
    cohort: Cohort,
    *,
    min_call_rate: CallRate,
    min_maf: float | None,
    max_mendel_rate: float | None,
    min_hwe_p: float | None,
    min_missingness_p: float | None,
    genome_wide: bool,
    threads: int | None,
) -> Cohort:
    """Measure every variant in one pass, and exclude those that fail, each for the first filter it fails."""
    people = pd.DataFrame({"source": cohort.samples["source"].to_numpy(), "group": _groups(cohort)})
    allowances: dict[tuple[str, str], float] = {}
    measured, floor = [], None
    for kind, rows in inheritance(cohort).items():
        copies = ploidy(cohort, kind)
        diploid = cohort.samples["sex"].to_numpy() == FEMALE if kind == "X" else copies == 2
        trios = Trios.of(cohort, kind, copies)
        tally = tally_variants(
            cohort.genotypes, rows, people.assign(ploidy=copies, diploid=diploid), trios, threads
        )
        everyone = tally.groups["people"] > 0
        called, possible = tally.calls(everyone)
        call_rate = ratio(called, possible)
        if floor is None:
            floor = call_rate_floor(min_call_rate, call_rate, genome_wide)
        frequency, _ = tally.minor_alleles(everyone)
        errors, complete = tally.mendel.T
        hwe_p = _hardy_weinberg(tally, allowances, min_hwe_p or 1e-6)
        missingness_p, uneven = _differential_missingness(tally)
        fails = [
            (call_rate < floor) | _low_in_a_source(tally, floor),
            _rare(tally, frequency, min_maf or 0),
            clearly_above(errors, complete, 1 if max_mendel_rate is None else max_mendel_rate),
            hwe_p < (min_hwe_p or 0),
            uneven & (missingness_p < (min_missingness_p or 0)),
        ]
        columns = {
            "call_rate": call_rate,
            "minor_allele_frequency": frequency,
            "mendel_error_rate": ratio(errors, complete),
            "hwe_p": hwe_p,
            "missingness_p": missingness_p,
            "failed": np.select(fails, range(len(fails)), -1),
        }
        measured.append(pd.DataFrame(columns, index=cohort.variants.index[rows]))
    table = pd.concat(measured).loc[cohort.variants.index]
    failed = table.pop("failed").to_numpy()
    reasons = np.array(list(_OPTIONS), dtype=object)[failed[failed >= 0]]
    if len(reasons) == len(failed):
        counts = pd.Series(reasons).value_counts()
        causes = "; ".join(f"{count:,} {reason} ({_OPTIONS[reason]})" for reason, count in counts.items())
        raise InputError(f"QC excludes all {len(failed):,} variants: {causes}. Relax that, or turn QC off.")
    cohort = replace(cohort, variants=cohort.variants.assign(**table))
    if min_call_rate == "auto":
        cohort = cohort.with_note(f"Variants needed a call rate of {floor:.1%} in every source.")
    return cohort.exclude_variants(failed >= 0, reasons)


def _groups(cohort: Cohort) -> Array:
    """Who is ``affected``, a ``parent`` of someone affected, a ``control``, a ``founder`` with no status."""
    status = cohort.samples["status"].to_numpy()
    father, mother = cohort.parents
    tests = {
        "affected": status == 1,
        "parent": np.isin(np.arange(len(status)), [father[status == 1], mother[status == 1]]),
        "control": (cohort.roles["role"] == "control").to_numpy(),
        "founder": np.isnan(status) & (father < 0) & (mother < 0),
    }
    return np.select(list(tests.values()), list(tests), "other")


def _low_in_a_source(tally: Tally, floor: float) -> Bools:
    low = np.zeros(len(tally.called), dtype=bool)
    for source in tally.groups["source"].unique():
        called, possible = tally.calls(tally.groups["source"] == source)
        if possible >= _SMALL_SOURCE:
            low |= called / possible < floor
        elif possible:
            low |= clearly_above(possible - called, possible, 1 - floor)
    return low


def _rare(tally: Tally, frequency: Floats, min_maf: float) -> Bools:
    # Among many borrowed controls, a strong risk allele can be rare overall and common in the affected.
    in_affected, copies = tally.minor_alleles(tally.groups["group"] == "affected")
    return (frequency < min_maf) & ~((in_affected >= 5 * min_maf) & (copies >= 10))


def _hardy_weinberg(tally: Tally, allowances: dict[tuple[str, str], float], level: float) -> Floats:
    """The smallest p over the groups tested. Autosomes come first and set the `allowances` that X uses."""
    smallest = np.full(len(tally.called), np.nan)
    tested = tally.groups[
        tally.groups["diploid"] & tally.groups["group"].isin(["parent", "control", "founder"])
    ]
    for column, source, group in tested[["source", "group"]].itertuples():
        counts = tally.genotypes[:, column]
        # An uncertain dosage has no hard call, and is most often a heterozygote's.
        certain = tally.called[:, column] - counts.sum(axis=1) <= 0.05 * counts[:, 1]
        if (source, group) not in allowances:
            allowances[source, group] = structure_allowance(counts[certain], level)
        # Parents of the affected carry one risk allele more often than chance would have it.
        p = hardy_weinberg_p(counts, allowances[source, group], test_excess=group != "parent")
        smallest = np.fmin(smallest, np.where(certain, p, np.nan))
    return smallest


def _differential_missingness(tally: Tally) -> tuple[Floats, Bools]:
    """The p-value of affected against controls, and whether their gap is well beyond the usual one."""
    affected, affected_size = tally.calls(tally.groups["group"] == "affected")
    controls, control_size = tally.calls(tally.groups["group"] == "control")
    if not (affected_size and control_size):
        return np.full(len(affected), np.nan), np.zeros(len(affected), dtype=bool)
    gap = affected / affected_size - controls / control_size
    uneven = np.abs(gap - np.median(gap)) > _MISSINGNESS_GAP
    return two_rates_p(affected, affected_size, controls, control_size), uneven
