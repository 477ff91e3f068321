"""Quality control: which people and variants enter the analysis."""

from types import MappingProxyType
from typing import Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_amount, require_choice
from bayesmclr.kinship.panel import Panel, common_variants, well_called
from bayesmclr.kinship.relatives import DUPLICATE, SECOND_DEGREE
from bayesmclr.qc.gaps import BATCH
from bayesmclr.qc.parentage import check_parents, filter_trios, order_parents
from bayesmclr.qc.relatedness import resolve_relatives
from bayesmclr.qc.sample_filters import (
    check_sex,
    filter_call_rate,
    filter_heterozygosity,
    reference_people,
    with_columns,
)
from bayesmclr.qc.tallies import inheritance, tally_variants
from bayesmclr.qc.variant_filters import exclude_failed_sites, filter_variants

MCLR_PAPER_FILTERS = MappingProxyType(
    {"min_person_call_rate": 0.95, "min_variant_call_rate": 0.99, "min_maf": 0.01, "min_hwe_p": 1e-4}
)
"""The thresholds of Crossett et al. (2010): ``quality_control(cohort, **MCLR_PAPER_FILTERS)``."""

_LARGEST_KINSHIP_ERROR = 0.05


def quality_control(
    cohort: Cohort,
    *,
    min_person_call_rate: float | Literal["auto"] | None = "auto",
    min_variant_call_rate: float | Literal["auto"] | None = "auto",
    min_maf: float | None = 0.01,
    min_hwe_p: float | None = 1e-6,
    min_missingness_p: float | None = 1e-6,
    max_trio_mendel_rate: float | None = 0.02,
    max_variant_mendel_rate: float | None = 0.02,
    max_heterozygosity_z: float | None = 4.0,
    wrong_sex: Literal["correct", "exclude"] | None = "correct",
    wrong_parents: Literal["unlink"] | None = "unlink",
    max_kinship: float | None = SECOND_DEGREE,
    relatives: Literal["remove", "keep"] = "remove",
    threads: int | None = None,
) -> Cohort:
    """Exclude unreliable people, then unreliable variants, and correct sex and parents from the genotypes.

    A variant that fails in one source becomes missing there, and is excluded only if nobody is left to
    compare. Calls that failed a file's own FILTER go first.

    ``None`` switches a check off. Heterozygosity, parents
    and relatives are checked only where the variants cover enough of the genome; a note says when they do
    not. No verdict depends on the order of people, variants or sources, or on which allele is counted.

    Parameters
    ----------
    min_person_call_rate, min_variant_call_rate
        ``auto`` is 0.95. On a targeted panel it falls, as far as 0.5, so that only outliers go.
        A person is judged on the variants that their source has.
    min_maf
        The smallest minor allele frequency, over everyone. A variant five times as common as this among
        the affected stays.
    min_hwe_p
        For Hardy-Weinberg equilibrium within each source, allowing for subpopulations. Affected people
        are never tested.
    min_missingness_p
        For a difference in call rate between the affected and controls, if it is over two points as well.
    max_trio_mendel_rate, max_variant_mendel_rate
        A trio's child, or a variant, goes if its rate of Mendel errors is significantly above this.
    max_heterozygosity_z
        In robust standard deviations within a source. Outliers whom ancestry can explain stay.
    wrong_sex
        What to do where the recorded sex disagrees with X.
    wrong_parents
        ``unlink`` removes from the pedigree a parent whom the genotypes rule out.
    max_kinship
        Above this KING-robust kinship, two people whom the pedigree does not connect are relatives.
    relatives
        ``remove`` leaves one of each set of duplicates or such relatives: trios before cases before
        controls. ``keep`` removes nobody, as mixed models and your own strata need.

    Returns
    -------
    Cohort
        With a reason for each exclusion, what was measured in further columns of both tables, and notes.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate
    >>> study = simulate(trios=20, cases=10, controls=70, variants=3000, frequencies=(0.001, 0.5))
    >>> quality_control(study.cohort).excluded_variants["reason"].unique().tolist()
    ['rare']
    """
    require_amount("min_person_call_rate", min_person_call_rate, "auto", None, most=1)
    require_amount("min_variant_call_rate", min_variant_call_rate, "auto", None, most=1)
    require_amount("min_maf", min_maf, None, most=0.5)
    require_amount("min_hwe_p", min_hwe_p, None, most=1)
    require_amount("min_missingness_p", min_missingness_p, None, most=1)
    require_amount("max_trio_mendel_rate", max_trio_mendel_rate, None, most=1)
    require_amount("max_variant_mendel_rate", max_variant_mendel_rate, None, most=1)
    require_amount("max_heterozygosity_z", max_heterozygosity_z, None, most=100)
    require_amount("max_kinship", max_kinship, None, most=DUPLICATE)
    if wrong_sex is not None:
        require_choice("wrong_sex", wrong_sex, ("correct", "exclude"))
    if wrong_parents is not None:
        require_choice("wrong_parents", wrong_parents, ("unlink",))
    require_choice("relatives", relatives, ("remove", "keep"))
    if 0 in cohort.genotypes.shape:
        raise InputError(
            f"QC needs genotypes, but has {len(cohort.samples):,} people and {len(cohort.variants):,} "
            "variants. Check the files."
        )

    cohort = exclude_failed_sites(cohort)
    cohort = with_columns(cohort, **{BATCH: cohort.batches})
    well_typed = cohort.well_typed
    rows, typed, common = _survey(cohort, threads)
    panel = Panel.read(cohort, common, threads=threads)
    error = panel.standard_error(reference_people(cohort))
    genome_wide = error <= _LARGEST_KINSHIP_ERROR
    if len(rows):
        cohort = filter_call_rate(cohort, rows, typed, min_person_call_rate, genome_wide, threads)
    if not genome_wide:
        cohort = cohort.with_note(
            "Heterozygosity, parents, duplicates and relatives were not checked: "
            f"the {len(common):,} common autosomal variants are too few or too closely linked."
        )
    if genome_wide and max_heterozygosity_z is not None:
        cohort = filter_heterozygosity(cohort, panel := panel.of(cohort), error, max_heterozygosity_z)
    if wrong_sex is not None:
        cohort = order_parents(check_sex(cohort, well_typed, wrong_sex, threads))
    if genome_wide and wrong_parents is not None:
        cohort = check_parents(cohort, panel := panel.of(cohort))
    if max_trio_mendel_rate is not None:
        cohort = filter_trios(cohort, panel := panel.of(cohort), max_trio_mendel_rate)
    if genome_wide and max_kinship is not None:
        panel = panel.of(cohort)
        cohort = resolve_relatives(cohort, panel, error, max_kinship, relatives == "remove", threads)
    return filter_variants(
        cohort,
        min_call_rate=min_variant_call_rate,
        min_maf=min_maf,
        max_mendel_rate=max_variant_mendel_rate,
        min_hwe_p=min_hwe_p,
        min_missingness_p=min_missingness_p,
        genome_wide=genome_wide,
        threads=threads,
    )


def _survey(cohort: Cohort, threads: int | None) -> tuple[Ints, dict[str, Bools], Ints]:
    """Where people are judged: the variants for call rates; which of them each batch has; and common ones."""
    kinds = inheritance(cohort)
    rows = kinds.get("autosome", kinds.get("X", np.zeros(0, dtype=int)))
    if not len(rows):
        return rows, {}, rows
    people = pd.DataFrame({"batch": cohort.samples[BATCH], "source": cohort.samples["source"], "ploidy": 2})
    tally = tally_variants(cohort.genotypes, rows, people, [], threads)
    has, typed = tally.called > 0, {}
    for column, batch, source in tally.groups[["batch", "source"]].itertuples():
        called, possible = tally.calls(tally.groups["source"] == source, has)
        own = has[:, column]
        typed[batch] = own.copy()
        typed[batch][own] = well_called(called[own] / possible[own])
    shared = cohort.comparable[rows] & cohort.autosomal[rows]
    return rows, typed, rows[shared][common_variants(tally.genotypes[shared].sum(axis=1))]
