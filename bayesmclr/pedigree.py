"""Families, and the role that each person has in a matched analysis."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from bayesmclr.arrays import Bools, Ints
from bayesmclr.errors import InputError

type Person = tuple[str, str]

ROLES = ("proband", "parent", "case", "control", "excluded")
KIN_OF_THE_UNUSED = ("relative of an excluded case", "relative of a possible proband")
"""Why a family gives nobody: its affected members were left out, or a child's status is unknown."""
_FURTHER_PROBAND = "further proband of a family: counts through transmissions"


def person_index(table: pd.DataFrame, column: str = "IID") -> pd.Index:
    """One key a row, from ``FID`` and `column`, for joins between tables of people."""
    return pd.Index(table["FID"].astype(str) + "\t" + table[column].astype(str))


def parent_positions(samples: pd.DataFrame, column: str) -> Ints:
    """The row of each person's ``father`` or ``mother`` in `samples`, or -1."""
    listed = (samples[column] != "").to_numpy()
    positions = np.full(len(samples), -1)
    if listed.any():
        positions[listed] = person_index(samples).get_indexer(person_index(samples[listed], column))
    return positions


def lineages(samples: pd.DataFrame) -> dict[Person, frozenset[Person]]:
    """For everyone with a listed parent or child: the founders they descend from, genotyped or not."""
    children = samples.loc[(samples["father"] != "") | (samples["mother"] != "")]
    if len(selfed := children[children["father"] == children["mother"]]):
        fid, iid, parent = selfed[["FID", "IID", "father"]].iloc[0]
        raise InputError(
            f"In family {fid!r}, {parent!r} is listed as both the father and the mother of {iid!r}. "
            "Correct the father and mother columns; write 0 for an unknown parent."
        )
    parents = {
        (fid, iid): [(fid, parent) for parent in couple if parent]
        for fid, iid, *couple in children[["FID", "IID", "father", "mother"]].to_numpy().tolist()
    }
    founders: dict[Person, frozenset[Person]] = {}
    try:
        for person in TopologicalSorter(parents).static_order():
            lines = [founders[parent] for parent in parents.get(person, [])]
            founders[person] = frozenset().union(*lines) or frozenset([person])
    except CycleError as error:
        loop = error.args[1]
        raise InputError(
            f"The pedigree of family {loop[0][0]!r} has a loop: {' -> '.join(iid for _, iid in loop)} "
            "(each is listed as a parent of the next). Correct the father and mother columns."
        ) from None
    return founders


def _families(founders: dict[Person, frozenset[Person]]) -> list[list[Person]]:
    """People connected by descent or by a shared child."""
    root = {person: person for person in founders}

    def find(person: Person) -> Person:
        while root[person] != person:
            root[person] = root[root[person]]
            person = root[person]
        return person

    for person, line in founders.items():
        for founder in line:
            root[find(founder)] = find(person)
    members = defaultdict(list)
    for person in sorted(founders):
        members[find(person)].append(person)
    return list(members.values())


def assign_roles(samples: pd.DataFrame, removed: pd.DataFrame) -> pd.DataFrame:
    """Split any pedigree into trios, unrelated cases and unrelated controls.

    An affected person with both parents genotyped is a proband. A family with none gives its mutually
    unrelated affected members as cases, youngest generation first. Only a family with no affected member,
    and no child of unknown status, gives controls, founders first: the parents of an affected child carry
    more risk alleles than the population does. Ties go by ID, so the order of rows does not matter.

    Parameters
    ----------
    samples
        The people who have usable genotypes. Families that share a label in the optional ``kindred``
        column, which QC writes, count as one family.
    removed
        People dropped earlier. They still count as relatives: a family whose proband failed QC gives no
        controls.

    Returns
    -------
    pandas.DataFrame
        A row for each of `samples`: ``role``; ``reason``; ``family``, a number shared by relatives; and
        ``matchable``, true for cases, controls and one proband a family.
    """
    everyone = pd.concat([samples, removed[person_index(samples).get_indexer(person_index(removed)) < 0]])
    founders = lineages(everyone)
    status = everyone["status"].to_numpy()
    usable = len(samples)
    father, mother = parent_positions(samples, "father"), parent_positions(samples, "mother")
    role = np.select([status == 1, status == 0], ["case", "control"], "excluded").astype(object)
    reason = np.where(np.isnan(status), "no affection status", "").astype(object)
    family = np.arange(len(everyone))
    matchable: Bools = ~np.isnan(status)
    possible_proband = _possible_probands(everyone, usable)

    families = _families(founders)
    keys = pd.Index(["\t".join(person) for members in families for person in members], dtype=str)
    known = person_index(everyone)
    first = np.flatnonzero(~known.duplicated())
    found = iter(np.append(first, -1)[known[first].get_indexer(keys)].tolist())
    for members in families:
        rows = {row: person for person, row in zip(members, found, strict=False) if row >= 0}
        present = [row for row in rows if row < usable]
        family[present] = min(rows)
        affected = [row for row in present if status[row] == 1]
        probands = [row for row in affected if father[row] >= 0 and mother[row] >= 0]
        if probands:
            chosen, label, others = probands, "proband", "relative of a proband"
        elif any(status[row] == 1 for row in rows):
            youngest = sorted(
                affected, key=lambda row: (-len(founders[rows[row]]), max(father[row], mother[row]) < 0)
            )
            chosen, label, others = _unrelated(youngest, rows, founders), "case", "relative of a case"
        elif any(possible_proband[row] for row in rows):
            chosen, label, others = [], "control", KIN_OF_THE_UNUSED[1]
        else:
            oldest = sorted(present, key=lambda row: rows[row] not in founders[rows[row]])
            chosen = _unrelated([row for row in oldest if status[row] == 0], rows, founders)
            label, others = "control", "relative of a control"
        for row in present:
            role[row], matchable[row] = "excluded", False
            if chosen:
                reason[row] = others
            elif not reason[row]:
                reason[row] = KIN_OF_THE_UNUSED[0] if label == "case" else others
        for row in chosen if label != "control" else []:
            for parent in (father[row], mother[row]):
                if parent >= 0:
                    role[parent], reason[parent] = (
                        "parent",
                        "" if probands else "parent of a case, not of a trio",
                    )
        for row in chosen:
            role[row], reason[row] = label, ""
            if label == "case" and rows[row] not in founders[rows[row]]:
                reason[row] = "a parent has no usable genotypes, so not a trio"
        for row in probands[1:]:
            reason[row] = _FURTHER_PROBAND
        matchable[probands[:1] or chosen] = True

    columns = {"role": role, "reason": reason, "family": family, "matchable": matchable}
    table = pd.DataFrame({name: values[:usable] for name, values in columns.items()}, index=samples.index)
    return _join_kindreds(table.astype({"role": str, "reason": str}), samples)


def _possible_probands(everyone: pd.DataFrame, usable: int) -> Bools:
    """The genotyped children whose status is unknown. The first `usable` rows were not removed."""
    if everyone["trait"].count() and not (everyone["status"] == 1).any():
        return np.zeros(len(everyone), bool)  # A study of a trait has no probands.
    is_child = (everyone["father"] != "") | (everyone["mother"] != "")
    genotyped = np.ones(len(everyone), bool)
    genotyped[usable:] = ~everyone["reason"].iloc[usable:].astype(str).str.endswith("not genotyped")
    return (is_child & everyone["status"].isna()).to_numpy() & genotyped


def _join_kindreds(roles: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Give the families of each kindred one number, and one matchable proband."""
    if "kindred" not in samples:
        return roles
    probands = roles.assign(kindred=samples["kindred"].astype(str), key=person_index(samples))
    probands = probands[(probands["role"] == "proband") & (probands["kindred"].fillna("") != "")]
    numbers = probands.groupby("kindred")["family"].transform("min").groupby(probands["family"]).min()
    leading = probands[probands["matchable"]].sort_values("key")
    roles.loc[leading.index[leading["kindred"].duplicated()], ["matchable", "reason"]] = (
        False,
        _FURTHER_PROBAND,
    )
    return roles.assign(family=roles["family"].map(numbers).fillna(roles["family"]).astype(int))


def _unrelated(
    candidates: list[int], people: dict[int, Person], founders: dict[Person, frozenset[Person]]
) -> list[int]:
    """Take `candidates` in turn, passing over any who share a founder with one already taken."""
    chosen = []
    taken: set[Person] = set()
    for row in candidates:
        if taken.isdisjoint(founders[people[row]]):
            chosen.append(row)
            taken |= founders[people[row]]
    return chosen
