"""Calls whose meaning depends on sex, which a VCF does not give and a later table may.

On X outside the pseudo-autosomal regions a male may be written ``1``, ``1/1`` or ``1/.``, with dosages from
0 to 1 or from 0 to 2. The stored rows stay as written, and are put on the scale 0 to 2 as they are read.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Bools, Ints
from bayesmclr.chromosomes import FEMALE, MALE
from bayesmclr.genotypes import DOSAGE_MISSING, DOSAGE_UNIT, MISSING, Genotypes, Store
from bayesmclr.genotypes.packing import byte_width, pack, unpack
from bayesmclr.io.formats.conversion import Contents

HAPLOID_CHROMOSOMES = ("X", "Y", "MT")
_DIPLOID, _MT = -1, 2


@runtime_checkable
class FollowsSex(Protocol):
    """A store's calls that can be read again for other sexes."""

    def store_for(self, sex: Ints) -> Store:
        """The whole store, given the sex of each person in it."""


@dataclass(frozen=True, eq=False)
class _Haploids:
    """A file's rows; each one's position in `HAPLOID_CHROMOSOMES`, or -1; and each person's sex."""

    contents: Contents
    kinds: Ints
    sex: Ints

    def store(self) -> Store:
        stored = self.contents.store
        calls = _Layer(self, "calls", stored.calls.shape)
        dosages = None if stored.dosages is None else _Layer(self, "dosages", stored.dosages.shape)
        return replace(stored, calls=calls, dosages=dosages)

    def lone_calls(self, rows: Ints) -> tuple[Ints, Bools]:
        """The lone alleles that stand as calls (0, 2 or missing), and who is haploid: (rows, people)."""
        lone = np.full((len(rows), len(self.sex)), MISSING, np.int8)
        places = np.searchsorted(self.contents.lone_rows, rows)
        marked = np.searchsorted(self.contents.lone_rows, rows, side="right") > places
        if self.contents.lone is not None and marked.any():
            lone[marked] = unpack(self.contents.lone[places[marked]])[:, : len(self.sex)]
        everybody = (self.kinds[rows] == _MT)[:, None]
        lone[(self.sex == FEMALE) & ~everybody] = MISSING
        return lone, everybody | (self.sex == MALE) | (lone != MISSING)

    @cached_property
    def halved(self) -> Bools:
        """For each haploid chromosome, whether carriers' dosages lie near 1 more often than above it."""
        halved = np.zeros(len(HAPLOID_CHROMOSOMES), dtype=bool)
        if (dosages := self.contents.store.dosages) is not None:
            for kind in range(len(halved)):
                rows = np.flatnonzero(self.kinds == kind)
                rows = rows[:: 1 + len(rows) // max(100, 2**22 // len(self.sex))]
                steps = dosages[rows][self.lone_calls(rows)[1]]
                copies = steps[steps != DOSAGE_MISSING] / DOSAGE_UNIT
                halved[kind] = ((copies > 0.75) & (copies <= 1)).sum() > (copies > 1).sum()
        return halved

    def read(self, rows: Ints) -> Store:
        """These rows of haploid chromosomes, on the scale 0 to 2."""
        stored = self.contents.store
        lone, haploid = self.lone_calls(rows)
        calls, steps = unpack(stored.calls[rows])[:, : stored.people], None
        if stored.dosages is not None:
            steps = stored.dosages[rows]
            doubled = haploid & self.halved[self.kinds[rows], None] & (steps <= DOSAGE_UNIT)
            steps[doubled] *= 2
            nearest = Store.from_values(np.where(doubled, steps / np.float32(DOSAGE_UNIT), np.float32(0)))
            calls = np.where(doubled, unpack(np.asarray(nearest.calls))[:, : stored.people], calls)
            gaps = (steps == DOSAGE_MISSING) & (lone != MISSING)
            steps[gaps] = lone[gaps].astype(np.uint16) * DOSAGE_UNIT
        return Store(stored.people, pack(np.where(lone == MISSING, calls, lone)), steps)


@dataclass(frozen=True, eq=False)
class _Layer:
    """Stands for a `FileMatrix` of calls or dosages."""

    haploids: _Haploids
    name: Literal["calls", "dosages"]
    shape: tuple[int, ...]

    def __getitem__(self, rows: Ints) -> Array:
        block = getattr(self.haploids.contents.store, self.name)[rows]
        if (special := self.haploids.kinds[rows] != _DIPLOID).any():
            block[special] = getattr(self.haploids.read(rows[special]), self.name)
        return block

    def store_for(self, sex: Ints) -> Store:
        return replace(self.haploids, sex=sex).store()


def with_ploidy(contents: Contents, chromosome: pd.Series) -> Store:
    """A file's store, ready to follow sex. `chromosome` has the normalised name for each row."""
    dosages = contents.unscaled and contents.store.dosages is not None
    if not (dosages or len(contents.lone_rows)):
        return contents.store
    kinds = pd.Index(HAPLOID_CHROMOSOMES).get_indexer(chromosome)
    if (kinds[slice(None) if dosages else contents.lone_rows] == _DIPLOID).all():
        return contents.store
    return _Haploids(contents, kinds, np.zeros(contents.store.people, np.int8)).store()


def follow_sex(genotypes: Genotypes, sex: Ints) -> Genotypes:
    """The same genotypes, with half calls and haploid dosages read for people of these sexes."""
    widths = [4 * byte_width(panel.stores[0].people) for panel in genotypes.panels]
    by_slot = np.zeros(sum(widths), np.int8)
    by_slot[genotypes.slots] = sex
    panels = []
    for panel, sexes in zip(genotypes.panels, np.split(by_slot, np.cumsum(widths)[:-1]), strict=True):
        stores = tuple(
            store.calls.store_for(sexes[: store.people]) if isinstance(store.calls, FollowsSex) else store
            for store in panel.stores
        )
        panels.append(replace(panel, stores=stores))
    return replace(genotypes, panels=tuple(panels))
