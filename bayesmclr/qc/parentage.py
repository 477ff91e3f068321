"""Checking the pedigree against the genotypes."""

import numpy as np

from bayesmclr.arrays import Bools, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.cohort import Cohort
from bayesmclr.kinship.king import ratio
from bayesmclr.kinship.panel import Panel
from bayesmclr.kinship.relatives import DUPLICATE
from bayesmclr.qc.mendel import Trios
from bayesmclr.qc.sample_filters import with_columns, with_correction
from bayesmclr.qc.significance import clearly_above
from bayesmclr.qc.tallies import ploidy
from bayesmclr.results import counted


def order_parents(cohort: Cohort) -> Cohort:
    """Exchange a father and a mother whose sexes show that they are in each other's column."""
    sex = np.append(cohort.samples["sex"], 0)
    father, mother = (sex[parent] for parent in cohort.parents)
    swapped = ((father == FEMALE) | (mother == MALE)) & (father != mother)
    if not swapped.any():
        return cohort
    fathers, mothers = cohort.samples["father"], cohort.samples["mother"]
    columns = {"father": fathers.mask(swapped, mothers), "mother": mothers.mask(swapped, fathers)}
    return with_correction(cohort, swapped, "father and mother exchanged", **columns).with_note(
        f"Father and mother were exchanged to fit their sexes for "
        f"{counted(swapped.sum(), 'child', 'children')}."
    )


def _verdicts(panel: Panel, parent: Ints) -> tuple[Bools, Bools]:
    """For each person: whether the listed `parent` cannot be one, and whether the two are the same sample."""
    children = np.flatnonzero(parent >= 0)
    pairs = panel.compare(children, parent[children])
    wrong, same = np.zeros((2, len(parent)), dtype=bool)
    # Twice the opposite homozygotes over the double heterozygotes: 0 for a parent, 1 or more for a stranger,
    # and about 0.4 for an uncle.
    wrong[children] = 2 * pairs.opposite > 0.2 * pairs.both_heterozygous + 6
    same[children] = pairs.kinship > DUPLICATE
    return wrong, same


def check_parents(cohort: Cohort, panel: Panel) -> Cohort:
    """Unlink a parent whom the genotypes rule out, and exclude samples whose identity is in doubt."""
    father, mother = cohort.parents
    (bad_father, is_father), (bad_mother, is_mother) = _verdicts(panel, father), _verdicts(panel, mother)
    everyone = np.arange(len(father))
    # A child who is a copy of one parent is genuine only if the other parent vouches for them.
    vouched = (father >= 0) & (mother >= 0) & ~bad_father & ~bad_mother & (is_father != is_mother)
    copied = (is_father | is_mother) & ~vouched
    copied |= np.isin(everyone, np.where(is_father, father, mother)[vouched])
    stranger = bad_father & bad_mother
    unlinked: list[Ints] = []
    for column, parent, bad in [("father", father, bad_father), ("mother", mother, bad_mother)]:
        if (cut := bad & ~stranger & ~copied).any():
            unlinked.append(parent[cut])
            blanked = {column: cohort.samples[column].mask(cut, "")}
            cohort = with_correction(cohort, cut, f"{column} unlinked", **blanked).with_note(
                f"The genotypes rule out the listed {column} of {counted(cut.sum(), 'child', 'children')}, "
                "so the link was removed."
            )
    # With no tie left to the family, an unlinked parent would pass for a control.
    tied = (
        np.isin(everyone, cohort.parents)
        | (cohort.samples[["father", "mother"]] != "").any(axis=1).to_numpy()
    )
    loose = np.isin(everyone, np.concatenate([np.zeros(0, int), *unlinked])) & ~tied
    reasons = np.select(
        [copied, stranger, loose],
        [
            "same sample as a parent or child",
            "matches neither listed parent",
            "not the listed child's parent",
        ],
        "",
    )
    return cohort.exclude_samples(reasons != "", reasons[reasons != ""])


def filter_trios(cohort: Cohort, panel: Panel, max_rate: float) -> Cohort:
    """Exclude the child of each trio whose Mendel errors are clearly above `max_rate`."""
    trios = Trios.of(cohort, "autosome", ploidy(cohort, "autosome"))
    if not trios:
        return cohort
    errors, complete = counts = np.zeros((2, len(cohort.samples)), int)
    counts[:, trios.members[:, 0]] = trios.by_trio(panel.planes)
    cohort = with_columns(cohort, mendel_error_rate=ratio(errors, complete))
    return cohort.exclude_samples(clearly_above(errors, complete, max_rate), "Mendel errors")
