"""Pooling cohorts on the union of their variants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_amount
from bayesmclr.genotypes import Genotypes
from bayesmclr.genotypes.planes import count_genotypes
from bayesmclr.io.concatenation import concatenate, label_count, same_people, share_variants
from bayesmclr.io.text import occurs_in
from bayesmclr.io.variants import has_made_id, unique_ids
from bayesmclr.kinship.king import ratio
from bayesmclr.pedigree import person_index
from bayesmclr.qc.alleles import (
    AMBIGUOUS,
    COMPLEMENTS,
    FLIPPED,
    FLIPPED_AND_SWAPPED,
    MISMATCHED,
    REPEATED,
    Alignment,
    align_variants,
)
from bayesmclr.qc.gaps import NOBODY_AFFECTED, with_entry
from bayesmclr.qc.merge_account import DUPLICATE_SITE, alignment_notes, cohort_name, with_fates
from bayesmclr.results import counted


def merge(*cohorts: Cohort, min_overlap: float = 0.05, threads: int | None = None) -> Cohort:
    """Pool the people of any number of cohorts, on the variants that any of them has.

    A variant is missing in the people of a cohort that lacks it, or whose alleles cannot be lined up with
    it. In a study of a disease, one that no cohort with affected people has is excluded.

    Cohorts of the same people with different variants are first joined end to end. The cohort with the most
    affected people (then the most people) leads: it gives its variants' positions and alleles, and
    the others are aligned to it by `align_variants`. Where two cohorts use one FID and IID, the FID of the
    one further from the lead becomes ``source:FID``. No genotypes are copied.

    Parameters
    ----------
    min_overlap
        Two cohorts that share less than this part of the smaller one's variants are refused, since they
        are probably on different builds.

    Returns
    -------
    Cohort
        People in the order given, each with their ``source``. Its `variant_table` has every variant's fate,
        and its `notes` the counts.

    Examples
    --------
    >>> site = pd.DataFrame({"variant_id": ["rs1"], "effect_allele": "A", "other_allele": "G"})
    >>> cases = Cohort.from_arrays(np.array([[2]]), pd.DataFrame({"IID": ["a"], "status": 1}), site)
    >>> swapped = site.assign(effect_allele="G", other_allele="A")
    >>> controls = Cohort.from_arrays(np.array([[2]]), pd.DataFrame({"IID": ["b"], "status": 0}), swapped)
    >>> merge(cases, controls).genotypes.calls([0]).tolist()
    [[2, 0]]
    """
    if not cohorts or not all(isinstance(cohort, Cohort) for cohort in cohorts):
        raise InputError("merge takes one or more cohorts, as in merge(read('a.bed'), read('b.vcf.gz')).")
    require_amount("min_overlap", min_overlap, most=1)
    given = _concatenated(cohorts)
    if len(given) == 1:
        return given[0]
    ranking = sorted(range(len(given)), key=lambda number: _precedence(given[number]))
    ranked, notes = _told_apart([given[number] for number in ranking])
    parts, left_out, remarks = _union(ranked, min_overlap, threads)
    variants = pd.concat([part.variants for part in parts])
    variants = variants.fillna(dict.fromkeys(["filter", "filter_failed_in"], ""))
    by_place = _by_place(variants) if len(parts) > 1 else np.arange(len(variants))

    views = []
    for rank, cohort in enumerate(ranked):
        rows = np.concatenate([part.rows[rank] for part in parts])[by_place]
        swap = np.concatenate([part.swap[rank] for part in parts])[by_place]
        views.append(cohort.genotypes.take_variants(np.maximum(rows, 0), swap=swap).hide(rows < 0))
    order = np.argsort(ranking)
    samples, excluded_samples = _pooled_people([ranked[rank] for rank in order])
    shared = int((parts[0].rows >= 0).all(axis=0).sum())
    size = (
        f"{len(samples):,} people and {counted(len(variants), 'variant')}, {shared:,} of them in every cohort"
    )
    return Cohort(
        samples,
        variants.iloc[by_place],
        Genotypes.side_by_side([views[rank] for rank in order]),
        excluded_samples,
        left_out,
        (
            *(note for cohort in given for note in cohort.notes),
            *notes,
            *remarks,
            f"The merged cohort has {size}.",
        ),
    )


@dataclass(frozen=True, eq=False)
class _Part:
    """The variants that one cohort brings to the union.

    `rows` and `swap` have shape (cohorts, variants): where each cohort holds the variant, or -1, and whether
    it counts the other allele.
    """

    variants: pd.DataFrame
    rows: Ints
    swap: Bools


def _union(
    ranked: list[Cohort], min_overlap: float, threads: int | None
) -> tuple[list[_Part], pd.DataFrame, list[str]]:
    """Each cohort in turn adds the variants that no earlier one has. Also the excluded ones, and notes."""
    lead = ranked[0]
    has_affected = [bool((cohort.samples["status"] == 1).any()) for cohort in ranked]
    of_a_disease = has_affected[0] and not any(cohort.samples["trait"].count() for cohort in ranked)
    placed = [np.zeros(len(cohort.variants), dtype=bool) for cohort in ranked]
    repeated = [np.zeros(len(cohort.variants), dtype=bool) for cohort in ranked]
    other_build = [False] * len(ranked)
    parts: list[_Part] = []
    left_out, notes = [lead.excluded_variants], []
    start = 0  # The lead's variants keep their labels, which stored studies rely on.
    for rank, home in enumerate(ranked):
        useful = has_affected[rank] or not of_a_disease
        new = ~placed[rank] & ~repeated[rank] & useful
        if rank:
            unused = ~placed[rank] & ~new
            reasons = np.where(repeated[rank][unused], DUPLICATE_SITE, NOBODY_AFFECTED)
            table = pd.concat([home.variants[unused].assign(reason=reasons), home.excluded_variants])
            left_out.append(table.set_axis(table.index + start))
        if new.any():
            alignments: dict[int, Alignment] = {}
            variants = _with_failures(home.variants, home, np.arange(len(new)))
            for later, other in list(enumerate(ranked))[rank + 1 :]:
                alignments[later] = alignment = align_variants(
                    variants,
                    other.variants,
                    reference_frequency=partial(_frequencies, home.genotypes, threads),
                    other_frequency=partial(_frequencies, other.genotypes, threads),
                )
                if home is lead:
                    _check_overlap(lead, other, alignment, min_overlap)
                    _check_coding(lead, other, threads)
                    notes += alignment_notes(lead, other, alignment)
                    other_build[later] = alignment.two_builds
                variants = _with_failures(
                    _completed(variants, other.variants, alignment), other, alignment.rows
                )
                placed[later][alignment.rows[new & (alignment.rows >= 0)]] = True
                repeated[later] |= alignment.other_fate == REPEATED
                if not has_affected[later]:  # It would lose no test of its own, so gets no second row.
                    placed[later] |= alignment.other_fate == AMBIGUOUS
            variants = with_fates(variants, ranked, rank, alignments)[new]
            if other_build[rank]:
                variants = variants.assign(base_pair_location=0)
                notes.append(
                    f"{counted(len(variants), 'variant')} of {cohort_name(home)} that {cohort_name(lead)} "
                    "lacks are on the other build, so their positions were set to 0."
                )
            variants = _with_new_ids(variants.set_axis(variants.index + start), parts)
            parts.append(_part(variants, np.flatnonzero(new), rank, alignments, len(ranked)))
        start += label_count(home.variants, home.excluded_variants)
    excluded = pd.concat(left_out)
    kept_ids = pd.concat([part.variants["variant_id"] for part in parts])
    listed = occurs_in(excluded["variant_id"], kept_ids) | excluded["variant_id"].duplicated().to_numpy()
    return parts, excluded[~listed], notes


def _part(
    variants: pd.DataFrame, own: Ints, rank: int, alignments: dict[int, Alignment], cohorts: int
) -> _Part:
    rows, swap = np.full((cohorts, len(own)), -1), np.zeros((cohorts, len(own)), dtype=bool)
    rows[rank] = own
    for later, alignment in alignments.items():
        rows[later], swap[later] = alignment.rows[own], alignment.swap[own]
    return _Part(variants, rows, swap)


def _with_new_ids(variants: pd.DataFrame, earlier: list[_Part]) -> pd.DataFrame:
    """An ID that an earlier cohort gave to another variant is followed by the place and alleles."""
    if not earlier:
        return variants
    everything = pd.concat([*(part.variants for part in earlier), variants])
    return variants.assign(variant_id=unique_ids(everything).iloc[-len(variants) :])


def _by_place(variants: pd.DataFrame) -> Ints:
    """The order by chromosome and position."""
    codes, names = pd.factorize(variants["chromosome"])
    rank = np.argsort(np.argsort([name.zfill(9) if name.isdecimal() else name for name in names]))
    return np.lexsort([variants["base_pair_location"], rank[codes]])


def _precedence(cohort: Cohort) -> tuple[int, int, str, str]:
    samples = cohort.samples
    return -(samples["status"] == 1).sum(), -len(samples), cohort_name(cohort), samples["IID"].min()


def _concatenated(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """Each set of people once, in the order of first mention. Names pair the files of look-alike studies."""
    groups: list[list[int]] = []
    for number in sorted(range(len(cohorts)), key=lambda number: cohort_name(cohorts[number])):
        cohort = cohorts[number]
        for group in reversed(groups):
            parts = [cohorts[member] for member in group]
            if same_people(parts[0], cohort) and not any(share_variants(part, cohort) for part in parts):
                group.append(number)
                break
        else:
            groups.append([number])
    return [concatenate([cohorts[number] for number in group]) for group in sorted(groups, key=min)]


def _told_apart(ranked: list[Cohort]) -> tuple[list[Cohort], list[str]]:
    """The cohorts with no undeclared source and no (FID, IID) in common. Earlier ones keep theirs."""
    distinct: list[Cohort] = []
    notes = []
    for cohort in ranked:
        everyone = pd.concat([cohort.samples, cohort.excluded_samples])
        people = everyone[["FID", "IID", "source"]]
        declared = everyone.get("source_declared", pd.Series(False, everyone.index)).eq(True)
        earlier = [table for done in distinct for table in (done.samples, done.excluded_samples)]
        taken = pd.concat([people[:0], *earlier])
        used = {*taken["source"].unique()}
        for source in used & {*people["source"].unique()}:
            names = {*used, *people["source"].unique()}
            free = next(name for number in count(2) if (name := f"{source}_{number}") not in names)
            people["source"] = people["source"].mask((people["source"] == source) & ~declared, free)
        clashes = occurs_in(person_index(people), person_index(taken))
        if clashes.any():
            whole_families = occurs_in(people["FID"], people.loc[clashes, "FID"])
            people["FID"] = people["FID"].mask(whole_families, people["source"] + ":" + people["FID"])
            notes.append(
                f"{people['source'].iloc[0]}: {counted(int(clashes.sum()), 'person', 'people')} had the FID "
                "and IID of somebody in another cohort, so their families' FIDs now start with the source."
            )
        samples, excluded = (
            table.assign(FID=people["FID"].loc[table.index], source=people["source"].loc[table.index])
            for table in (cohort.samples, cohort.excluded_samples)
        )
        distinct.append(replace(cohort, samples=samples, excluded_samples=excluded))
    return distinct, notes


def _pooled_people(cohorts: list[Cohort]) -> tuple[pd.DataFrame, pd.DataFrame]:
    kept, excluded, start = [], [], 0
    for cohort in cohorts:
        kept.append(cohort.samples.set_axis(cohort.samples.index + start))
        excluded.append(cohort.excluded_samples.set_axis(cohort.excluded_samples.index + start))
        start += label_count(cohort.samples, cohort.excluded_samples)
    return _with_declarations(pd.concat(kept)), _with_declarations(pd.concat(excluded))


def _with_declarations(people: pd.DataFrame) -> pd.DataFrame:
    """Fill in, for cohorts with no table of sources, the columns that such a table gave to another."""
    if "source_declared" not in people:
        return people
    files = people.get("file", people["source"]).fillna(people["source"])
    return people.assign(source_declared=people["source_declared"].eq(True), file=files)


def _frequencies(genotypes: Genotypes, threads: int | None, rows: Ints) -> Floats:
    counts = count_genotypes(genotypes, rows, threads)
    return ratio(counts @ [0, 1, 2], 2 * counts.sum(axis=1))


def _check_overlap(lead: Cohort, other: Cohort, alignment: Alignment, min_overlap: float) -> None:
    counts = alignment.fate.value_counts()
    shared, mismatched = int((alignment.rows >= 0).sum() + counts[AMBIGUOUS]), counts[MISMATCHED]
    smaller = min(len(lead.variants), len(other.variants))
    # Chance meetings of two builds mostly have different alleles.
    by_chance = min_overlap > 0 and mismatched > max(shared, 10)
    if shared and shared >= min_overlap * smaller and not by_chance:
        return
    examples = [
        "{variant_id} at {chromosome}:{base_pair_location} {effect_allele}/{other_allele}".format(
            **cohort.variants.iloc[0]
        )
        for cohort in (lead, other)
    ]
    raise InputError(
        f"{cohort_name(lead)} ({len(lead.variants):,} variants) and {cohort_name(other)} "
        f"({len(other.variants):,}) share only {shared:,}, and {mismatched:,} more have different alleles "
        f"(first: {'; '.join(examples)}). "
        "They may be on different genome builds with no IDs in common, or code their alleles differently: "
        "lift one over, or give both rsIDs and A, C, G, T alleles. If they are arrays with little in common, "
        "impute them, or set min_overlap (--min-overlap) to 0."
    )


def _check_coding(lead: Cohort, other: Cohort, threads: int | None) -> None:
    """``plink --recode 12`` calls each file's own rarer allele 1, so that equal codes say nothing."""
    for cohort in (lead, other):
        effect, rest = cohort.variants["effect_allele"], cohort.variants["other_allele"]
        if len(effect) < 20 or not (effect.isin(["0", "1", "2"]) & rest.isin(["0", "1", "2"])).all():
            return
        frequency = _frequencies(cohort.genotypes, threads, np.arange(len(effect)))
        if (np.where((effect == "1") | (rest == "2"), frequency, 1 - frequency) > 0.55).mean() > 0.02:
            return
    raise InputError(
        f"{cohort_name(lead)} and {cohort_name(other)} code their alleles 1 and 2, and in each 1 is the "
        "rarer, as after plink --recode 12. It may stand for different bases in the two. Export them with "
        "A, C, G and T."
    )


def _completed(variants: pd.DataFrame, other: pd.DataFrame, alignment: Alignment) -> pd.DataFrame:
    """The lead's variants, with the IDs and the unseen alleles that it lacks taken from their matches."""
    found = alignment.rows >= 0
    unnamed = has_made_id(variants).to_numpy() & found
    unseen = (variants[["effect_allele", "other_allele"]] == "0").to_numpy() & found[:, None]
    if not (unnamed.any() or unseen.any()):
        return variants
    match = other.iloc[alignment.rows].set_axis(variants.index)
    flipped = alignment.fate.isin([FLIPPED, FLIPPED_AND_SWAPPED])
    columns = {"variant_id": variants["variant_id"].mask(unnamed & ~has_made_id(match), match["variant_id"])}
    alleles = ["effect_allele", "other_allele"]
    for ours, opposite, lacking in zip(alleles, alleles[::-1], unseen.T, strict=True):
        theirs = match[ours].mask(alignment.swap, match[opposite])
        columns[ours] = variants[ours].mask(lacking, theirs.mask(flipped, theirs.replace(COMPLEMENTS)))
    completed = variants.assign(**columns)
    return completed.assign(variant_id=unique_ids(completed))


def _with_failures(variants: pd.DataFrame, cohort: Cohort, rows: Ints) -> pd.DataFrame:
    """Record the sites that failed the FILTER of `cohort`, which holds them at `rows`, for QC to act on."""
    if "filter" not in cohort.variants:
        return variants

    def theirs(column: str) -> pd.Series:
        return cohort.variants[column].iloc[rows].set_axis(variants.index).where(rows >= 0, "").fillna("")

    verdicts = theirs("filter")
    files = (
        theirs("filter_failed_in")
        if "filter_failed_in" in cohort.variants
        else "; ".join(cohort.files.unique())
    )
    ours = variants.get("filter", verdicts)
    variants = variants.assign(filter=ours.mask(ours == "", verdicts))
    return with_entry(variants, "filter_failed_in", (verdicts != "").to_numpy(), files)
