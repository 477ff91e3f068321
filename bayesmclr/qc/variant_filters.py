"""Filters on variants: call rate, frequency, Hardy-Weinberg, differential missingness and Mendel errors.

All but frequency judge each batch apart (see `Cohort.batches`). A batch that fails loses its calls at that
variant, and the variant goes only if nobody is left to compare.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import FEMALE
from bayesmclr.cohort import FAMILIES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.kinship.king import ratio
from bayesmclr.qc.gaps import BATCH, NOBODY_AFFECTED, names, with_entry, with_gaps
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
from bayesmclr.results import counted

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
_REASONS = np.array(
    [*_OPTIONS, FAILED_FILTER, NOBODY_AFFECTED, "only the affected have it", "absent"], object
)
_LOW, _RARE, _MENDEL, _HWE, _UNEVEN, _FILTER, _NO_AFFECTED, _ONLY_AFFECTED, _ABSENT, _PASSED = range(10)


def exclude_failed_sites(cohort: Cohort) -> Cohort:
    """Hide the calls that the FILTER of a VCF or .pvar rejects. A site that every file rejects goes."""
    if "filter" not in cohort.variants:
        return cohort
    verdicts = cohort.variants["filter"].fillna("")
    failed = (verdicts != "").to_numpy().copy()
    if "filter_failed_in" in cohort.variants:
        for file in cohort.files.unique():
            rejected = names(cohort.variants["filter_failed_in"], file)
            cohort = replace(
                cohort, genotypes=cohort.genotypes.hide(rejected, (cohort.files == file).to_numpy())
            )
            failed &= rejected | names(cohort.variants["missing_in"], file)
    if failed.all():
        raise InputError(
            f"QC excludes all {len(verdicts):,} variants: their FILTER is not PASS (the first has "
            f"{verdicts.iloc[0]!r}). Clear that column with bcftools annotate -x FILTER, or turn QC off."
        )
    return cohort.exclude_variants(failed, FAILED_FILTER)


class _Verdicts:
    """Why each batch cannot be used at each variant of a tally.

    Attributes
    ----------
    codes
        Shape (variants, batches): the first check that the batch failed, or `_ABSENT`, or `_PASSED`.
    rates
        The same shape: call rates, NaN in a batch with no such chromosome.
    batch
        The batch of each of the tally's groups.
    """

    def __init__(self, tally: Tally) -> None:
        self.batch, self.names = pd.factorize(tally.groups["batch"])
        self.sources = tally.groups["source"].groupby(self.batch).first().to_numpy()
        self.rates = np.column_stack(
            [ratio(*tally.calls(tally.groups["batch"] == name)) for name in self.names]
        )
        absent = (self.rates == 0) & (self.rates > 0).any(axis=1, keepdims=True)
        self.codes = np.where(absent, _ABSENT, _PASSED).astype(np.int8)

    @property
    def usable(self) -> Bools:
        """Shape (variants, groups of the tally)."""
        return (self.codes == _PASSED)[:, self.batch]

    def fail(self, failed: Bools, code: int) -> None:
        """Record failures, of shape (variants, batches).

        A source's batches may well share the faulty assay, so they fail together. Its families alone are
        spared by the others' failure, since Mendel errors and their parents' genotypes check them.
        """
        failed = failed & (self.codes == _PASSED)
        spared = np.asarray(self.names.str.endswith(FAMILIES))
        shares_fault = (self.sources[:, None] == self.sources) & ~spared | np.eye(len(spared), dtype=bool)
        rows = np.flatnonzero(failed.any(axis=1))
        codes = self.codes[rows]
        self.codes[rows] = np.where(failed[rows] @ shares_fault & (codes == _PASSED), code, codes)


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
    """Measure every variant in one pass, hide the batches that fail, and exclude what cannot be tested."""
    samples = cohort.samples
    people = pd.DataFrame({"batch": samples[BATCH], "source": samples["source"], "group": _groups(cohort)})
    allowances: dict[tuple[str, str], float] = {}
    batches = np.sort(samples[BATCH].unique())
    codes = np.empty((len(cohort.variants), len(batches)), np.int8)
    measured, floor = [], None
    for kind, rows in inheritance(cohort).items():
        copies = ploidy(cohort, kind)
        diploid = samples["sex"].to_numpy() == FEMALE if kind == "X" else copies == 2
        trios = _by_source(Trios.of(cohort, kind, copies), samples["source"].to_numpy())
        tally = tally_variants(
            cohort.genotypes, rows, people.assign(ploidy=copies, diploid=diploid), [*trios.values()], threads
        )
        verdicts = _Verdicts(tally)
        call_rate = ratio(*tally.calls(True, verdicts.usable))
        if floor is None:
            floor = call_rate_floor(min_call_rate, call_rate, genome_wide)
        _check_call_rates(tally, verdicts, floor)
        for number, source in enumerate(trios):
            errors, complete = tally.mendel[:, number].T
            many = clearly_above(errors, complete, 1 if max_mendel_rate is None else max_mendel_rate)
            verdicts.fail(np.outer(many, verdicts.sources == source), _MENDEL)
        hwe_p = _hardy_weinberg(tally, verdicts.batch, allowances, min_hwe_p or 1e-6)
        verdicts.fail(hwe_p < (min_hwe_p or 0), _HWE)
        missingness_p = _check_missingness(tally, verdicts, min_missingness_p or 0)
        excluded_for, frequency = _exclusions(tally, verdicts, min_maf or 0)
        columns = {
            "call_rate": call_rate,
            "minor_allele_frequency": frequency,
            "mendel_error_rate": ratio(*tally.mendel.sum(axis=1).T),
            "hwe_p": np.fmin.reduce(hwe_p, axis=1),
            "missingness_p": missingness_p,
            "failed": excluded_for,
        }
        measured.append(pd.DataFrame(columns, index=cohort.variants.index[rows]))
        codes[rows] = verdicts.codes[:, verdicts.names.get_indexer(batches)]
    table = pd.concat(measured).loc[cohort.variants.index]
    failed = table.pop("failed").to_numpy().copy()
    if "filter" in cohort.variants:
        rejected = (cohort.variants["filter"].fillna("") != "").to_numpy()
        failed[rejected & (failed != _PASSED)] = _FILTER
    reasons = _REASONS[failed[failed != _PASSED]]
    if len(reasons) == len(failed):
        causes = "; ".join(
            f"{count:,} {reason}" + (f" ({_OPTIONS[reason]})" if reason in _OPTIONS else "")
            for reason, count in pd.Series(reasons).value_counts().items()
        )
        raise InputError(f"QC excludes all {len(failed):,} variants: {causes}. Relax that, or turn QC off.")
    cohort = replace(cohort, variants=cohort.variants.assign(**table))
    if min_call_rate == "auto":
        cohort = cohort.with_note(f"Variants needed a call rate of {floor:.1%} in each source that has them.")
    return _hide_failures(
        cohort.exclude_variants(failed != _PASSED, reasons), batches, codes[failed == _PASSED]
    )


def _hide_failures(cohort: Cohort, batches: Array, codes: Ints) -> Cohort:
    """Make each batch's calls missing where it did not pass, and say so in the tables and the notes."""
    if (codes == _PASSED).all():
        return replace(cohort, samples=cohort.samples.drop(columns=BATCH))
    variants = cohort.variants.assign(missing_in="")
    for name, own in zip(batches, codes.T, strict=True):
        variants = with_entry(variants, "missing_in", own != _PASSED, name)
        for code in np.unique(own[own < _ABSENT]):
            variants = with_entry(variants, "reason", own == code, f"{_REASONS[code]} in {name}")
        if (own != _PASSED).any():
            cohort = cohort.with_note(
                f"{counted(int((own != _PASSED).sum()), 'variant')} will be tested without {name}: "
                f"{(own < _ABSENT).sum():,} failed QC there, and {(own == _ABSENT).sum():,} had no calls."
            )
    if "filter_failed_in" in variants:
        files = variants["filter_failed_in"]
        variants = with_entry(variants, "reason", (files != "").to_numpy(), f"{FAILED_FILTER} in " + files)
    return with_gaps(replace(cohort, variants=variants))


def _by_source(trios: Trios, source: Array) -> dict[str, Trios]:
    """The trios of each source that has any, going by the child."""
    of_child = source[trios.members[:, 0]]
    return {name: trios.take(of_child == name) for name in np.unique(of_child)}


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


def _check_call_rates(tally: Tally, verdicts: _Verdicts, floor: float) -> None:
    """Where a source falls short, or all that remain do together, fail the batches that are to blame."""
    to_blame = verdicts.rates < floor
    for source in np.unique(verdicts.sources):
        called, possible = tally.calls(tally.groups["source"] == source, verdicts.usable)
        low = ratio(called, possible) < floor
        small = np.flatnonzero(low & (possible < _SMALL_SOURCE))
        low[small] = clearly_above((possible - called)[small], possible[small], 1 - floor)
        verdicts.fail(to_blame & np.outer(low, verdicts.sources == source), _LOW)
    low = ratio(*tally.calls(True, verdicts.usable)) < floor
    verdicts.fail(to_blame & low[:, None], _LOW)


def _exclusions(tally: Tally, verdicts: _Verdicts, min_maf: float) -> tuple[Ints, Floats]:
    """Why each variant is excluded, or `_PASSED`; and its minor allele frequency."""
    usable, affected = verdicts.usable, tally.groups["group"] == "affected"
    nobody = tally.calls(True, usable)[0] == 0
    reason = np.full(len(usable), _PASSED)
    if affected.any() and not affected.all():
        reason[tally.calls(~affected, usable)[0] == 0] = _ONLY_AFFECTED
        reason[tally.calls(affected, usable)[0] == 0] = _NO_AFFECTED
    first_failure = verdicts.codes.min(axis=1)
    untestable = (nobody | (reason != _PASSED)) & (first_failure != _PASSED)
    reason = np.where(untestable, np.where(first_failure < _ABSENT, first_failure, reason), _PASSED)

    judged = usable | untestable[:, None]
    frequency, _ = tally.minor_alleles(True, judged)
    # Among many borrowed controls, a strong risk allele can be rare overall and common in the affected.
    in_affected, copies = tally.minor_alleles(affected, judged)
    rare = (frequency < min_maf) & ~((in_affected >= 5 * min_maf) & (copies >= 10))
    return np.where(rare, np.minimum(reason, _RARE), reason), frequency


def _hardy_weinberg(
    tally: Tally, batch: Ints, allowances: dict[tuple[str, str], float], level: float
) -> Floats:
    """The smallest p of each batch's groups. Autosomes come first and set the `allowances` that X uses."""
    smallest = np.full((len(tally.called), batch.max() + 1), np.nan)
    tested = tally.groups[
        tally.groups["diploid"] & tally.groups["group"].isin(["parent", "control", "founder"])
    ]
    for column, name, group in tested[["batch", "group"]].itertuples():
        counts = tally.genotypes[:, column]
        # An uncertain dosage has no hard call, and is most often a heterozygote's.
        certain = tally.called[:, column] - counts.sum(axis=1) <= 0.05 * counts[:, 1]
        if (name, group) not in allowances:
            allowances[name, group] = structure_allowance(counts[certain], level)
        # Parents of the affected carry one risk allele more often than chance would have it.
        p = hardy_weinberg_p(counts, allowances[name, group], test_excess=group != "parent")
        p = np.where(certain & (tally.called[:, column] > 0), p, np.nan)
        smallest[:, batch[column]] = np.fmin(smallest[:, batch[column]], p)
    return smallest


def _check_missingness(tally: Tally, verdicts: _Verdicts, level: float) -> Floats:
    """While the affected and controls differ in call rate, fail the batch furthest below its usual rate.

    Returns the p-value before any such batch was failed.
    """
    first_p, uneven = _differential_missingness(tally, verdicts.usable)
    failing = uneven & (first_p < level)
    usual = pd.DataFrame(verdicts.rates).where(verdicts.codes == _PASSED).median().to_numpy()
    while failing.any():
        shortfall = np.where(verdicts.codes == _PASSED, np.nan_to_num(usual - verdicts.rates, nan=-1), -2)
        worst = shortfall == shortfall.max(axis=1, keepdims=True)
        verdicts.fail(worst & failing[:, None], _UNEVEN)
        p, uneven = _differential_missingness(tally, verdicts.usable)
        failing &= uneven & (p < level)
    return first_p


def _differential_missingness(tally: Tally, usable: Bools) -> tuple[Floats, Bools]:
    """The p-value of affected against controls, and whether their gap is well beyond the usual one."""
    affected, affected_size = tally.calls(tally.groups["group"] == "affected", usable)
    controls, control_size = tally.calls(tally.groups["group"] == "control", usable)
    gap = ratio(affected, affected_size) - ratio(controls, control_size)
    if np.isnan(gap).all():
        return gap, np.zeros(len(gap), dtype=bool)
    p = np.where(np.isnan(gap), np.nan, two_rates_p(affected, affected_size, controls, control_size))
    return p, np.abs(gap - np.nanmedian(gap)) > _MISSINGNESS_GAP
