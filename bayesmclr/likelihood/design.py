"""From strata to arrays: the one place that deals with pseudo-controls, missing calls and sex chromosomes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Floats, Ints
from bayesmclr.chromosomes import MALE, Inheritance, by_inheritance, ploidy
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.rows import (
    COMPUTED,
    DIPLOID,
    FATHERS_X,
    HAPLOID,
    LANES,
    NO_COPY,
    allele_frequency,
    read_rows,
)
from bayesmclr.likelihood import tiles
from bayesmclr.likelihood.doubtful_calls import SAMPLE, Mender
from bayesmclr.likelihood.sibships import Sibship, fill_sibship, incomplete_sibships
from bayesmclr.likelihood.terms import Terms
from bayesmclr.runtime.parallel import split
from bayesmclr.strata.strata import Strata

type Coding = Literal["multiplicative", "dominant", "recessive", "heterozygous"]
type _Part = tuple[Ints, Ints, Bools]

# What a row of a tile holds.
CASE, CONTROL, PROBAND, COMPLEMENT, OTHER_PSEUDO_CONTROL, SIBSHIP = range(6)

LARGEST_CLUSTER = 32
"""The most affected people in a cluster. One that held much of a study could never show its own effect."""


@dataclass(frozen=True, eq=False)
class Tile:
    """The values of a design's rows at some variants.

    Attributes
    ----------
    values
        Shape (rows, variants): copies of the effect allele. An absent row is `MISSING` (int8) or NaN.
    offsets
        Log weights of the same shape. None unless parents are reconstructed.
    mendel_excess
        Shape (2, variants): see `tiles.add_pseudo_controls`.
    """

    values: Array
    offsets: Floats | None
    mendel_excess: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """The rows that strata need at variants of one inheritance, and the likelihoods over them.

    Attributes
    ----------
    person, kind, ploidy
        For each row: whose it is (a pseudo-control is its proband's), what it holds, and its alleles.
    terms
        The likelihood of all the data.
    family_terms
        Transmissions alone.
    mender
        What deals with trios' doubtful calls. The classical TDT has none.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=3, cases=0, controls=0, variants=5).cohort
    >>> design = Design.of(cohort, bm.Strata.from_trios(cohort))
    >>> design.tile(np.arange(5)).values.shape, len(design.terms)
    ((12, 5), 3)
    """

    cohort: Cohort
    inheritance: Inheritance
    person: Ints
    kind: Ints
    ploidy: Ints
    terms: Terms
    family_terms: Terms
    _source: Ints
    _reading: Ints
    _sibships: list[Sibship]
    mender: Mender | None

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        strata: Strata,
        inheritance: Inheritance = "autosomal",
        *,
        pseudo_controls: Literal["complement", "all"] = "complement",
        several_variants: bool = False,
        reconstruct_parents: bool = False,
    ) -> "Design":
        """Lay out the rows and terms.

        Parameters
        ----------
        pseudo_controls
            Which of a trio's pseudo-controls join a stratum that holds other people. A trio alone has all.
        several_variants
            Use the complement only, even in a trio alone: the other two would need phase.
        reconstruct_parents
            Add the sibships that lack a parent, if no relative of theirs is compared with anyone.
        """
        members = _members(cohort, strata, inheritance)
        in_trio = members["in_trio"].to_numpy()
        member = np.repeat(np.arange(len(members)), np.where(in_trio, 4, 1))
        place = np.arange(len(member)) - np.searchsorted(member, member)
        person, label, affected, haploid, alone, trio = (
            members[column].to_numpy()[member]
            for column in ("person", "stratum", "affected", "haploid", "alone", "in_trio")
        )
        father, mother = cohort.parents
        source = np.choose(place, [person, father[person], mother[person], person])
        fathers = np.where(haploid, NO_COPY, FATHERS_X) if inheritance == "X" else DIPLOID
        own = np.where(haploid, HAPLOID, DIPLOID)
        reading = np.choose(place, [own, fathers, DIPLOID, COMPUTED])
        unrelated = np.where(affected, CASE, CONTROL)
        kind = np.choose(place, [np.where(trio, PROBAND, unrelated), COMPLEMENT, *[OTHER_PSEUDO_CONTROL] * 2])

        rows = _Rows(person, kind, np.where(haploid, 1, 2), source, reading)

        of_four = (place < 2) | (not several_variants)
        # A daughter's pseudo-controls share her father's X, so she meets controls as an ordinary case.
        daughter = trio & ~haploid & (inheritance == "X")
        joins = np.where(daughter, place == 0, (place < 2) | (of_four & (pseudo_controls == "all")))
        main = [_select(np.where(alone, of_four, joins), label, affected & (place == 0))]
        family = [_select(trio & of_four, member, place == 0)]
        sibships = []
        if reconstruct_parents and inheritance == "autosomal":
            sibships = incomplete_sibships(cohort, busy=person[Terms.gather(*main[0]).rows])
        for number, sibship in enumerate(sibships, start=len(members)):
            added = rows.extend(np.full(sibship.rows, sibship.affected[0]), SIBSHIP)
            for part in (main, family):
                part.append((added, np.full(sibship.rows, number), added == added[0]))

        families = blood_families(cohort, rows.person)
        terms, transmissions = (_gather(part, rows, families) for part in (main, family))
        return cls(
            cohort,
            inheritance,
            rows.person,
            rows.kind,
            rows.ploidy,
            terms,
            transmissions,
            rows.source,
            rows.reading,
            sibships,
            _mender(cohort, inheritance, rows),
        )

    @cached_property
    def is_unrelated(self) -> Bools:
        """Which rows are cases and controls, as against what comes from a family."""
        return np.isin(self.kind, (CASE, CONTROL))

    @cached_property
    def is_person(self) -> Bools:
        """Which rows hold someone's own genotype."""
        return np.isin(self.kind, (CASE, CONTROL, PROBAND))

    @cached_property
    def is_distinct(self) -> Bools:
        """Which rows share no allele with another of their trio: people, and complements."""
        return self.is_person | (self.kind == COMPLEMENT)

    def compares(self, kind: int) -> bool:
        """Whether a row of this kind is in the likelihood."""
        return bool((self.kind[self.terms.rows] == kind).any())

    def require_comparison(self) -> None:
        """Refuse a design that compares nobody."""
        if len(self.terms):
            return
        place = (
            ""
            if self.inheritance == "autosomal"
            else f" on {self.inheritance}, which needs people of like sex"
        )
        raise InputError(
            f"There is nobody to compare{place}: no affected person has both parents genotyped, or a "
            "control in the same stratum. Check the pedigree columns and the affection status."
        )

    @cached_property
    def _children(self) -> Ints:
        return np.flatnonzero(self.kind == PROBAND)

    def tile(self, variants: Ints) -> Tile:
        """Read `variants`, best no more than `LANES` at a time."""
        genotypes = self.cohort.genotypes
        values = read_rows(genotypes, variants, self._source, self._reading)
        doubtful = np.zeros(len(variants), bool)
        if self.mender:
            values, doubtful = self.mender(values)
        excess = tiles.add_pseudo_controls(values, self._children, doubtful)
        if not self._sibships:
            return Tile(values, None, excess)
        offsets, calls = np.zeros(values.shape, np.float32), genotypes.calls(variants)
        start = int(np.argmax(self.kind == SIBSHIP))
        for sibship in self._sibships:
            rows = slice(start, start := start + sibship.rows)
            fill_sibship(sibship, calls, values[rows], offsets[rows])
        return Tile(values, offsets, excess)

    def coded(self, values: Array, coding: Coding) -> Array:
        """Recode allele counts. One copy on a haploid chromosome counts as homozygous."""
        if coding == "multiplicative":
            return values
        worth = {"dominant": (1, 0), "recessive": (0, 1), "heterozygous": (1, -1)}[coding]
        return tiles.recoded(values, self.ploidy, *worth)

    def frequency(self, values: Array) -> Floats:
        """The effect allele's frequency among cases, controls, probands and their complements."""
        return allele_frequency(values, np.flatnonzero(self.is_distinct), self.ploidy)


@dataclass
class _Rows:
    """The columns that describe a tile's rows, while they are being laid out."""

    person: Ints
    kind: Ints
    ploidy: Ints
    source: Ints
    reading: Ints

    def extend(self, person: Ints, kind: int) -> Ints:
        """Add computed rows, and return their positions."""
        new: dict[str, Ints | int] = {
            "person": person,
            "kind": kind,
            "ploidy": 2,
            "source": person,
            "reading": COMPUTED,
        }
        for name, values in new.items():
            setattr(self, name, np.r_[getattr(self, name), np.broadcast_to(values, len(person))])
        return np.arange(len(self.person) - len(person), len(self.person))


def _mender(cohort: Cohort, inheritance: Inheritance, rows: _Rows) -> Mender | None:
    if not len(children := np.flatnonzero(rows.kind == PROBAND)):
        return None
    variants = dict(by_inheritance(cohort, np.arange(len(cohort.variants)))).get(inheritance, children[:0])
    sample = split(variants[:: len(variants) // SAMPLE + 1], LANES)
    tiles = (read_rows(cohort.genotypes, lanes, rows.source, rows.reading) for lanes in sample)
    return Mender.of(children, rows.ploidy[children], cohort.parents[1][rows.person[children]], tiles)


def _members(cohort: Cohort, strata: Strata, inheritance: Inheritance) -> pd.DataFrame:
    """The people who carry this chromosome, in an order that does not depend on any file's."""
    table = strata.table.sort_values(["FID", "IID"])
    if inheritance in ("X", "Y") and "x_stratum" in table:
        table = table.assign(stratum=table["x_stratum"])
    # With no stratum, a proband stands alone and anyone else is compared with nobody.
    stratum = pd.factorize(table["stratum"])[0]
    stratum = np.where(stratum < 0, len(table) + np.arange(len(table)), stratum)
    person = cohort.positions(table)
    if (person < 0).any():
        raise InputError(
            f"{(person < 0).sum():,} of the {len(person):,} people in the strata are not in the cohort. "
            "Use the cohort that the strata were made from."
        )
    sex = cohort.samples["sex"].to_numpy()[person]
    copies = ploidy(inheritance, sex)
    father, mother = cohort.parents
    has_parents = (father[person] >= 0) & (mother[person] >= 0)
    members = pd.DataFrame(
        {
            "person": person,
            "stratum": 2 * stratum + (sex == MALE) if inheritance == "X" else stratum,
            "affected": (table["role"] != "control").to_numpy(),
            "in_trio": (table["role"] == "proband").to_numpy()
            & has_parents
            & (inheritance in ("autosomal", "X")),
            "haploid": copies == 1,
        }
    )[copies > 0]
    has_control = members["stratum"].isin(members.loc[~members["affected"], "stratum"])
    members["alone"] = members["in_trio"] & ~has_control
    family = cohort.roles["family"].to_numpy()[members["person"]]
    if (siblings := members["in_trio"] & (np.bincount(family)[family] > 1)).any():
        label = pd.factorize(members["stratum"].mask(members["alone"], -1 - members.index.to_series()))[0]
        linked = _linked(label, family)[label]
        members["alone"] |= siblings & (np.bincount(linked, members["affected"])[linked] > LARGEST_CLUSTER)
    members.loc[members["alone"], "stratum"] = -1 - np.arange(members["alone"].sum())
    members["stratum"] = pd.factorize(members["stratum"])[0]
    return members.sort_values("stratum", kind="stable")


def blood_families(cohort: Cohort, people: Ints) -> Ints:
    """A family number for each of `people`. Spouses share one only if a descendant is among them too."""
    family = cohort.roles["family"].to_numpy()[people]
    descends = (cohort.samples[["father", "mother"]] != "").any(axis=1).to_numpy()[people]
    return np.where(np.isin(family, family[descends]), family, family.max(initial=0) + 1 + people)


def _select(where: Bools, label: Ints, is_case: Bools) -> _Part:
    return np.flatnonzero(where), label[where], is_case[where]


def _gather(parts: list[_Part], rows: _Rows, families: Ints) -> Terms:
    """Terms from (rows, label, is_case) parts, clustered by family if any family counts twice."""
    at, label, is_case = (np.concatenate(column) for column in zip(*parts, strict=True))
    plain = Terms.gather(at, label, is_case)
    if not len(plain):
        return plain
    kind, family = rows.kind[plain.rows], families[plain.rows]
    links = np.column_stack(np.divmod(np.unique(family * len(plain) + plain.member_of), len(plain)))
    shared = np.bincount(links[:, 0])[links[:, 0]] > 1
    repeated = np.bincount(family[kind == PROBAND], minlength=families.max(initial=0) + 1) > 1
    related = np.zeros(len(plain), bool)
    related[links[shared, 1]] = True
    related[plain.member_of[repeated[family] | (kind == SIBSHIP)]] = True
    if not related.any():
        return plain
    # Lone trios join the empirical variance too, so that a family study gets the usual sandwich.
    related |= np.bincount(plain.member_of, np.isin(kind, (CASE, CONTROL))) == 0
    component = _linked(plain.member_of, family)
    related &= np.bincount(component[plain.member_of], plain.is_case)[component] <= LARGEST_CLUSTER
    cluster = np.zeros(len(plain), np.int64)
    cluster[related] = np.unique(component[related], return_inverse=True)[1] + 1
    return Terms(plain.rows, plain.starts, plain.chosen, plain.sign, cluster)


def _linked(label: Ints, family: Ints) -> Ints:
    """For each label from 0 up, a number that it shares with the labels that families connect it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    labels = label.max() + 1
    graph = coo_array((np.ones(len(label)), (label, labels + family)), shape=(labels + family.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][:labels]
