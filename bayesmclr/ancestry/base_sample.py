"""Choosing the people on whom the map is fitted. Everyone else is projected."""

import numpy as np
import pandas as pd

from bayesmclr.ancestry.options import FEWEST_PEOPLE, LARGEST_BASE, Options
from bayesmclr.ancestry.tag_snps import PILOT_SNPS, Tags
from bayesmclr.arrays import Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.standardised import evenly
from bayesmclr.kinship.relatives import DUPLICATE, SECOND_DEGREE, find_relatives

LARGEST_JOINT_FIT = 3500


def choose_base(tags: Tags, eligible: Ints, status: Floats, options: Options) -> Ints:
    """The base among `eligible`, which are positions in the cohort, in order of ID."""
    if options.base == "all":
        if len(eligible) > LARGEST_BASE:
            raise InputError(
                f"base='all' compares every two of {len(eligible):,} people, and the limit is "
                f"{LARGEST_BASE:,}. Use base='auto', which fits a balanced sample and projects the rest."
            )
        return eligible
    if options.base == "controls":
        eligible = eligible[status[eligible] == 0]
        if len(eligible) < FEWEST_PEOPLE:
            raise InputError(
                f"base='controls' needs {FEWEST_PEOPLE} or more controls, and there are {len(eligible)}. "
                "Use base='auto'."
            )
    size = options.base_size or _automatic_size(len(eligible), options.base == "balanced")
    return eligible if len(eligible) <= size else eligible[_balanced(tags, eligible, size, options.seed)]


def without_relatives(cohort: Cohort, base: Ints, tags: Tags, options: Options) -> Ints:
    """The base less one of each pair of undeclared relatives, whose likeness would make a false axis."""
    members = Cohort(
        cohort.samples.iloc[base], cohort.variants.iloc[tags.rows], tags.snps.genotypes.take_people(base)
    )
    # On a thin panel the bar is raised, to stay clear of chance.
    bar = min(max(SECOND_DEGREE, 5 / len(tags.rows) ** 0.5), DUPLICATE)
    pairs = find_relatives(members, min_kinship=bar, seed=options.seed, threads=options.threads).table
    ends = [
        members.positions(pairs[[f"FID{end}", f"IID{end}"]].set_axis(["FID", "IID"], axis=1))
        for end in (1, 2)
    ]
    kept = np.ones(len(base), dtype=bool)
    for first, second in sorted(np.sort(ends, axis=0).T.tolist()):
        kept[second] &= not kept[first]
    return base[kept]


def _automatic_size(people: int, always_a_sample: bool) -> int:
    if people > LARGEST_JOINT_FIT:
        return min(max(people // 10, 2500), 6000)
    return max(people // 2, FEWEST_PEOPLE) if always_a_sample else people


def _balanced(tags: Tags, eligible: Ints, size: int, seed: int) -> Ints:
    """Draw from each broad ancestry in turn, so that small ones are whole and large ones do not dominate."""
    order = np.random.default_rng([seed, 1]).permutation(len(eligible))
    turn = pd.Series(order).groupby(_broad_ancestries(tags, eligible)[order]).cumcount()
    return np.sort(order[np.argsort(turn.to_numpy(), kind="stable")[:size]])


def _broad_ancestries(tags: Tags, people: Ints) -> Ints:
    """Ward clusters on the pilot sample's principal components, extended to `people` by nearest centre."""
    from scipy.cluster.hierarchy import fcluster, ward

    axes = tags.structure.shape[1]
    if not axes:
        return np.zeros(len(people), dtype=int)
    snps = tags.snps.take_variants(evenly(np.arange(len(tags.rows)), PILOT_SNPS))
    pilot = snps.take_people(tags.pilot)
    scores = snps.take_people(people).products(lambda rows: pilot.block(rows) @ tags.structure)
    sample = scores[evenly(np.arange(len(scores)), 2000)]
    centres = pd.DataFrame(sample).groupby(fcluster(ward(sample), axes + 1, "maxclust")).mean()
    return np.argmin([((scores - centre) ** 2).sum(axis=1) for centre in centres.to_numpy()], axis=0)
