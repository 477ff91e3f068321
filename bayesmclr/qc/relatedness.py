"""Deciding who stays when the genotypes show duplicates, or relatives that the pedigree does not."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.kinship.king import related_pairs
from bayesmclr.kinship.panel import Panel
from bayesmclr.kinship.relatives import DUPLICATE, count_degrees
from bayesmclr.pedigree import lineages, person_index
from bayesmclr.qc.sample_filters import id_order, with_columns
from bayesmclr.results import counted

# Who gives way to whom, from the most valuable down.
_PROBAND, _TRIO_PARENT, _CASE, _CASE_PARENT, _CONTROL, _UNLABELLED_FAMILY, _UNLABELLED, _UNUSED = range(8)
_FALSE_PAIRS = 0.05


def resolve_relatives(
    cohort: Cohort, panel: Panel, error: float, max_kinship: float, remove: bool, threads: int | None
) -> Cohort:
    """Find duplicates and undeclared relatives and, if `remove`, exclude enough of them to leave none.

    `error` is the standard error of a kinship. The threshold rises if chance alone would pass it.
    """
    from scipy.special import ndtri

    people = len(cohort.samples)
    resolvable = -ndtri(_FALSE_PAIRS / max(people * (people - 1) / 2, 1)) * error
    # Related trios are no independent evidence, even where everybody is kept.
    thorough = remove or (cohort.roles["role"] == "proband").sum() > 1
    cutoff = min(max(max_kinship, resolvable), DUPLICATE) if thorough else DUPLICATE
    if thorough and cutoff > max_kinship:
        cohort = cohort.with_note(
            f"These variants measure kinship to about {error:.3f}, so only relatives above {cutoff:.3f} "
            f"(not {max_kinship:g}) could be told from chance."
        )
    pairs = related_pairs(panel.planes, cutoff, threads)
    compared = panel.compare(pairs[:, 0], pairs[:, 1])
    kinship = compared.kinship
    # A pair with few calls in common has a larger error.
    beyond_chance = kinship > resolvable * np.sqrt(len(panel.ranks) / compared.shared)
    hidden = beyond_chance & ((kinship > DUPLICATE) | ~_declared(cohort, pairs))
    pairs, kinship = pairs[hidden], kinship[hidden]
    if not len(pairs):
        return cohort
    degrees = count_degrees(kinship)
    found = ", ".join(counted(count, f"{degree} pair") for degree, count in degrees.items() if count)
    cohort = _name_closest(cohort, pairs, kinship).with_note(
        f"The genotypes show {found} that the pedigree does not." + ("" if remove else " All were kept.")
    )
    labels, same = cohort.samples.index.to_numpy()[pairs], kinship > DUPLICATE
    if not remove:
        return _link_trios(cohort, labels, same & (_ranks(cohort)[pairs] <= _TRIO_PARENT).all(axis=1))
    cohort = _drop_duplicates(cohort, labels[same])
    # Removing a case or a control can bring a relative of theirs into the analysis, so look again.
    while (surplus := _surplus_relatives(cohort, labels)).any():
        cohort = cohort.exclude_samples(surplus, "relative of someone kept")
    return _link_trios(cohort, labels, same)


def _declared(cohort: Cohort, pairs: Ints) -> Bools:
    """Which pairs descend from a common founder in the pedigree."""
    founders = lineages(pd.concat([cohort.samples, cohort.excluded_samples]))
    people = cohort.samples[["FID", "IID"]].to_numpy().tolist()
    lines = [founders.get((fid, iid), frozenset()) for fid, iid in people]
    return np.array([not lines[one].isdisjoint(lines[two]) for one, two in pairs.tolist()], dtype=bool)


def _name_closest(cohort: Cohort, pairs: Ints, kinship: Floats) -> Cohort:
    names = person_index(cohort.samples).str.replace("\t", " ")
    person, partner = cohort.samples.index[pairs.ravel()], names[pairs[:, ::-1].ravel()]
    ties = pd.DataFrame({"relative": partner, "kinship": np.repeat(kinship, 2)}, index=person)
    ties = ties.sort_values(["kinship", "relative"], ascending=[False, True])
    closest = ties[~ties.index.duplicated()].reindex(cohort.samples.index)
    return with_columns(cohort, relative=closest["relative"].fillna(""), kinship=closest["kinship"])


def _remaining(cohort: Cohort, labels: Array) -> Ints:
    """The positions of the labelled pairs of whom both are still in the cohort."""
    pairs = cohort.samples.index.get_indexer(labels.ravel()).reshape(-1, 2)
    return pairs[(pairs >= 0).all(axis=1)]


def _ranks(cohort: Cohort) -> Ints:
    role, everyone = cohort.roles["role"].to_numpy(), np.arange(len(cohort.samples))
    father, mother = cohort.parents
    proband = role == "proband"
    unlabelled = (cohort.roles["reason"] == "no affection status").to_numpy()
    tests = {
        _PROBAND: proband,
        _TRIO_PARENT: np.isin(everyone, [father[proband], mother[proband]]),
        _CASE: role == "case",
        _CASE_PARENT: role == "parent",
        _CONTROL: role == "control",
        _UNLABELLED_FAMILY: unlabelled
        & ((father >= 0) | (mother >= 0) | np.isin(everyone, [father, mother])),
        _UNLABELLED: unlabelled,
    }
    return np.select(list(tests.values()), list(tests), _UNUSED)


def _give_way(cohort: Cohort, pairs: Ints, ranks: Array, protected: Bools) -> Bools:
    """Take people in turn, and mark those who are paired with someone already taken.

    The turn goes by rank, then fewest partners, highest call rate, source and ID.
    """
    partners = defaultdict(list)
    for one, two in pairs.tolist():
        partners[one].append(two)
        partners[two].append(one)
    turn = pd.DataFrame(
        {
            "rank": ranks,
            "partners": np.bincount(pairs.ravel(), minlength=len(ranks)),
            "missing": -cohort.samples["call_rate"].to_numpy(),
            "name": np.argsort(id_order(cohort)),
        }
    ).iloc[list(partners)]
    taken, surplus = np.zeros((2, len(ranks)), dtype=bool)
    for person in turn.sort_values(list(turn)).index:
        surplus[person] = not protected[person] and taken[partners[person]].any()
        taken[person] = not surplus[person]
    return surplus


def _drop_duplicates(cohort: Cohort, labels: Array) -> Cohort:
    """Keep one copy of each person, and any further copy that another trio needs as a parent."""
    pairs, ranks = _remaining(cohort, labels), _ranks(cohort)
    # Repeated probands go first, which leaves their parents' copies with no trio to serve.
    twice = pairs[(ranks[pairs] == _PROBAND).all(axis=1)]
    cohort = cohort.exclude_samples(_give_way(cohort, twice, ranks, ranks < 0), "duplicate")
    pairs, ranks = _remaining(cohort, labels), _ranks(cohort)
    # Whoever is affected or has affected relatives in one source must not stay as a control from another.
    ill_family = cohort.roles["reason"].str.fullmatch("relative of .*(proband|case)").to_numpy()
    ranks = np.where(ill_family, _CASE_PARENT, ranks)
    return cohort.exclude_samples(_give_way(cohort, pairs, ranks, ranks <= _TRIO_PARENT), "duplicate")


def _surplus_relatives(cohort: Cohort, labels: Array) -> Bools:
    pairs, ranks = _remaining(cohort, labels), _ranks(cohort)
    protected = ~np.isin(ranks, [_CASE, _CONTROL, _UNLABELLED])
    return _give_way(cohort, pairs[(ranks[pairs] < _UNUSED).all(axis=1)], ranks, protected)


def _link_trios(cohort: Cohort, labels: Array, same: Bools) -> Cohort:
    """Label as one kindred the families whose probands are related, or that share a person."""
    ranks, family = _ranks(cohort), cohort.roles["family"].to_numpy()
    related, shared = _remaining(cohort, labels), _remaining(cohort, labels[same])
    links = family[np.vstack([related[(ranks[related] == _PROBAND).all(axis=1)], shared])]
    if not len(links := links[links[:, 0] != links[:, 1]]):
        return cohort
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), links.T), shape=(family.max() + 1,) * 2)
    component = connected_components(graph, directed=False)[1][family]
    names = pd.Series(person_index(cohort.samples).str.replace("\t", " "), cohort.samples.index)
    kindred = names.groupby(component).transform("min").where(np.isin(family, links), "")
    return with_columns(cohort, kindred=kindred).with_note(
        f"{len(np.unique(links)):,} families of trios are related to one another. All were kept, and related "
        "ones count as one family."
    )
