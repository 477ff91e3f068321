"""Subsets of a cohort's people and variants, by PLINK's options."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools
from bayesmclr.chromosomes import HUMAN_NUMBERS, chromosome_name
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.io.tables.lists import IdList, listed_people, listed_variants
from bayesmclr.results import counted

type Chromosomes = str | int | Iterable[str | int]

_ENOUGH_FOR_ANCESTRY = 10_000
_WINDOW = 10_000_000
_SHARE_OF_WINDOWS = 0.8


def subset(
    cohort: Cohort,
    *,
    keep: IdList | None = None,
    remove: IdList | None = None,
    extract: IdList | None = None,
    exclude: IdList | None = None,
    chr: Chromosomes | None = None,
) -> Cohort:
    """A cohort with only some of its people or variants. The rest stay in its tables, with the reason.

    People who are left out still count as relatives, so a proband's parents never become controls. Listed
    IDs that are not in the cohort are counted in a note. Take a narrow set of variants only after
    `quality_control`, `eigenmap` and `match`, which need the whole genome.

    Parameters
    ----------
    keep, remove
        People: a file or a data frame of ``FID IID`` or of IIDs, or a list of IIDs or of (FID, IID) pairs.
    extract, exclude
        Variant IDs: a file, a data frame or a list.
    chr
        Chromosomes, such as ``6``, ``"1-3,7,X"`` or ``[21, 22]``.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=0, cases=5, controls=5, variants=30).cohort
    >>> subset(cohort, remove=["case1"], extract=["snp1", "snp2"]).genotypes.shape
    (2, 9)
    """
    whole = cohort
    if keep is not None:
        listed, absent = listed_people(keep, whole.samples)
        cohort = _without_people(cohort, whole.samples.index[~listed], "--keep", "not in --keep", absent)
    if remove is not None:
        listed, absent = listed_people(remove, whole.samples)
        cohort = _without_people(cohort, whole.samples.index[listed], "--remove", "in --remove", absent)
    if len(cohort.samples) < len(whole.samples):
        cohort = _with_broken_trios(cohort, whole)
    if chr is not None:
        cohort = _without_variants(cohort, ~_on_chromosomes(cohort, chr), "--chr", "not on --chr", 0)
    if extract is not None:
        listed, absent = _listed_in(cohort, extract)
        cohort = _without_variants(cohort, ~listed, "--extract", "not in --extract", absent)
    if exclude is not None:
        listed, absent = _listed_in(cohort, exclude)
        cohort = _without_variants(cohort, listed, "--exclude", "in --exclude", absent)
    return cohort


def is_genome_wide(cohort: Cohort, extract: IdList) -> bool:
    """Whether the listed variants can stand for the genome, in measuring ancestry and kinship.

    They must number 10,000 on the autosomes, or half of those typed, and reach 80% of the 10 Mb windows.
    """
    autosomal = cohort.variants[cohort.autosomal]
    listed = listed_variants(extract, autosomal["variant_id"])[0]
    windows = pd.Series(listed, autosomal.index).groupby(
        [autosomal["chromosome"], autosomal["base_pair_location"] // _WINDOW]
    )
    enough = listed.sum() >= min(_ENOUGH_FOR_ANCESTRY, len(autosomal) // 2)
    return bool(enough and windows.any().mean() >= _SHARE_OF_WINDOWS)


def _listed_in(cohort: Cohort, source: IdList) -> tuple[Bools, int]:
    """A variant that was excluded earlier is in the data all the same, so it is not counted as absent."""
    known = pd.concat([cohort.variants["variant_id"], cohort.excluded_variants["variant_id"]])
    listed, absent = listed_variants(source, known)
    return listed[: len(cohort.variants)], absent


def _on_chromosomes(cohort: Cohort, chromosomes: Chromosomes) -> Bools:
    present = cohort.variants["chromosome"].unique().tolist()
    given = [chromosomes] if isinstance(chromosomes, str) or np.isscalar(chromosomes) else chromosomes
    text = re.sub(r"\s*-\s*", "-", ",".join(map(str, given)))
    numbers = {name: number for number, name in HUMAN_NUMBERS.items()}
    wanted = []
    for part in text.replace(",", " ").split():
        name = chromosome_name(part)
        ends = [numbers.get(end, end) for end in map(chromosome_name, part.split("-"))]
        if name in present:
            wanted.append(name)
        elif len(ends) <= 2 and all(end.isdecimal() for end in ends) and int(ends[0]) <= int(ends[-1]) < 1000:
            wanted += map(str, range(int(ends[0]), int(ends[-1]) + 1))
        else:
            raise InputError(
                f"--chr cannot be {part!r}. Write it as 1-3,7,X, choosing from {', '.join(present[:30])}."
            )
    wanted = [name if name in present else HUMAN_NUMBERS.get(name, name) for name in wanted]
    return cohort.variants["chromosome"].isin(wanted).to_numpy()


def _without_people(cohort: Cohort, labels: pd.Index, flag: str, reason: str, absent: int) -> Cohort:
    where = cohort.samples.index.isin(labels)
    if where.all():
        first = " ".join(cohort.samples[["FID", "IID"]].iloc[0])
        raise InputError(
            f"{flag} leaves none of the {len(where):,} people.{_ignored(absent)} List people by FID and IID, "
            f"such as {first!r}."
        )
    note = f"{flag} left out {where.sum():,} of {counted(len(where), 'person', 'people')}.{_ignored(absent)}"
    return cohort.exclude_samples(where, reason).with_note(note)


def _without_variants(cohort: Cohort, where: Bools, flag: str, reason: str, absent: int) -> Cohort:
    if where.all():
        first = cohort.variants.iloc[0]
        raise InputError(
            f"{flag} leaves none of the {len(where):,} variants.{_ignored(absent)} Check it against the "
            f"genotypes, whose first variant is {first['variant_id']!r} on chromosome {first['chromosome']}."
        )
    note = f"{flag} left out {where.sum():,} of {counted(len(where), 'variant')}.{_ignored(absent)}"
    return cohort.exclude_variants(where, reason).with_note(note)


def _ignored(absent: int) -> str:
    return f" Listed, but not in the genotypes: {absent:,}." if absent else ""


def _with_broken_trios(cohort: Cohort, whole: Cohort) -> Cohort:
    """Note the trios of `whole` that have lost some of their members in `cohort`, but not all."""
    stays = whole.samples.index.isin(cohort.samples.index)
    probands = np.flatnonzero(whole.roles["role"] == "proband")
    child = stays[probands]
    father, mother = (stays[parent[probands]] for parent in whole.parents)
    if count := int((child & ~(father & mother)).sum()):
        cohort = cohort.with_note(
            f"The subset breaks {counted(count, 'trio')} by leaving out a parent. The child can then be used "
            "only as a case."
        )
    if count := int((~child & (father | mother)).sum()):
        cohort = cohort.with_note(
            f"The subset breaks {counted(count, 'trio')} by leaving out the proband. The parents and "
            "siblings do not become controls."
        )
    return cohort
