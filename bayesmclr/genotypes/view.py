"""A choice of people and variants over one or more stores. Choosing and joining copy no genotypes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesmclr.arrays import Array, Bools, Bytes, Floats, Ints
from bayesmclr.genotypes.packing import ALL_MISSING, MISSING, byte_width, pack, repack, swap_alleles, unpack
from bayesmclr.genotypes.store import DOSAGE_MISSING, DOSAGE_UNIT, LostMatrix, Store
from bayesmclr.runtime.parallel import split


@dataclass(frozen=True, eq=False)
class _Panel:
    """One set of people: their stores end to end, and where each variant of the view is in them."""

    stores: tuple[Store, ...]
    rows: Ints
    swapped: Bools

    def read(
        self, variants: Ints, layer: Callable[[Store, Ints], Array], swap: Callable[[Array], Array]
    ) -> Array:
        rows = self.rows[variants]
        if len(self.stores) == 1 or not len(rows):
            block = layer(self.stores[0], rows)
        else:
            starts = np.cumsum([0, *(store.variants for store in self.stores)])
            home = np.searchsorted(starts, rows, side="right") - 1
            pieces = [layer(self.stores[k], rows[home == k] - starts[k]) for k in np.unique(home)]
            block = np.concatenate(pieces)[np.argsort(np.argsort(home, kind="stable"))]
        if (swapped := self.swapped[variants]).any():
            block[swapped] = swap(block[swapped])
        return block


@dataclass(frozen=True, eq=False)
class _Gap:
    """Calls that read as missing: those in these stored `slots`, at the marked `variants` of the view."""

    slots: Ints
    variants: Bools

    def blank(self, block: Array, variants: Ints) -> None:
        if not (rows := self.variants[variants]).any():
            return
        is_packed = block.dtype == np.uint8
        hidden = np.zeros(4 * block.shape[1] if is_packed else block.shape[1], dtype=bool)
        hidden[self.slots] = True
        if is_packed:
            kept_bits = pack(np.where(hidden, 2, 0)[None])  # Two copies are coded 00, and none 11.
            block[rows] = block[rows] & kept_bits | np.uint8(ALL_MISSING) & ~kept_bits
        else:
            block[rows] = np.where(hidden, np.nan if block.dtype.kind == "f" else MISSING, block[rows])


def _read_dosages(store: Store, rows: Ints) -> Floats:
    if store.dosages is None:
        calls = unpack(store.calls[rows])
        return np.where(calls == MISSING, np.float32(np.nan), calls)
    steps = store.dosages[rows]
    dosages = np.empty((len(rows), 4 * byte_width(store.people)), np.float32)
    dosages[:, store.people :] = np.nan
    known = dosages[:, : store.people]
    np.multiply(steps, np.float32(1 / DOSAGE_UNIT), out=known)
    np.copyto(known, np.nan, where=steps == DOSAGE_MISSING)
    return dosages


def _read_phase(store: Store, rows: Ints) -> Ints:
    if store.phase is None:
        return np.full((len(rows), 4 * byte_width(store.people)), MISSING, np.int8)
    return unpack(store.phase[rows])


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Counts of the effect allele, with variants in rows and people in columns.

    Every reader takes an integer array of variant positions. A haploid call counts 0 or 2, as in a .bed.

    Attributes
    ----------
    slots
        For each person, the column that they have in `raw_packed` and `raw_dosages`.
    gaps
        What `hide` has made missing. Every reader applies them.
    """

    panels: tuple[_Panel, ...]
    slots: Ints
    gaps: tuple[_Gap, ...] = ()

    @classmethod
    def from_stores(cls, *stores: Store) -> "Genotypes":
        """The variants of `stores` end to end. All hold the same people in the same order."""
        variants = sum(store.variants for store in stores)
        panel = _Panel(stores, np.arange(variants), np.zeros(variants, dtype=bool))
        return cls((panel,), np.arange(stores[0].people))

    @classmethod
    def side_by_side(cls, views: Sequence["Genotypes"]) -> "Genotypes":
        """The people of all `views`, which hold the same variants in the same order."""
        widths = [sum(4 * byte_width(panel.stores[0].people) for panel in view.panels) for view in views]
        starts = np.cumsum([0, *widths[:-1]])
        slots = np.concatenate([view.slots + start for view, start in zip(views, starts, strict=True)])
        gaps = tuple(
            _Gap(gap.slots + start, gap.variants)
            for view, start in zip(views, starts, strict=True)
            for gap in view.gaps
        )
        return cls(tuple(panel for view in views for panel in view.panels), slots, gaps)

    @property
    def shape(self) -> tuple[int, int]:
        """(variants, people)."""
        return len(self.panels[0].rows), len(self.slots)

    @property
    def available(self) -> bool:
        """False for a stored study whose genotype files have gone: its tables work, but reading fails."""
        return not any(isinstance(store.calls, LostMatrix) for panel in self.panels for store in panel.stores)

    @property
    def has_dosages(self) -> bool:
        """Whether any source holds fractional dosages."""
        return any(store.dosages is not None for panel in self.panels for store in panel.stores)

    @property
    def dosage_people(self) -> Bools:
        """Whose genotypes are stored as dosages."""
        widths = [4 * byte_width(panel.stores[0].people) for panel in self.panels]
        held = [any(store.dosages is not None for store in panel.stores) for panel in self.panels]
        return np.repeat(held, widths)[self.slots]

    @property
    def has_phase(self) -> bool:
        """Whether any source holds phase."""
        return any(store.phase is not None for panel in self.panels for store in panel.stores)

    def take_people(self, people: Ints | Bools) -> "Genotypes":
        """A view of these people, in this order."""
        return replace(self, slots=self.slots[people])

    def take_variants(self, variants: Ints | Bools, *, swap: Bools | bool = False) -> "Genotypes":
        """A view of these variants, in this order. Where `swap` holds, it counts the other allele."""
        panels = (_Panel(old.stores, old.rows[variants], old.swapped[variants] ^ swap) for old in self.panels)
        gaps = (_Gap(old.slots, old.variants[variants]) for old in self.gaps)
        return replace(self, panels=tuple(panels), gaps=tuple(gaps))

    def hide(self, variants: Bools, people: Bools | slice = slice(None)) -> "Genotypes":
        """A view in which these people (default: all) have no call at these variants."""
        if not variants.any():
            return self
        return replace(self, gaps=(*self.gaps, _Gap(self.slots[people], variants)))

    def blocks(self, variants: Ints | None = None, *, cells: int = 2**25) -> list[Ints]:
        """Split `variants` (default: all) into blocks of about `cells` stored genotypes."""
        stored = sum(panel.stores[0].people for panel in self.panels)
        size = max(128, cells // max(stored, 1) // 128 * 128)
        return split(np.arange(self.shape[0]) if variants is None else variants, size)

    def raw_packed(self, variants: Ints) -> Bytes:
        """2-bit codes of everyone stored, the cheapest read. Person ``i`` is at ``slots[i]``."""
        return self._read(variants, lambda store, rows: store.calls[rows], swap_alleles)

    def raw_dosages(self, variants: Ints) -> Floats:
        """float32 dosages of everyone stored. Person ``i`` is in column ``slots[i]``."""
        return self._read(variants, _read_dosages, lambda dosages: 2 - dosages)

    def packed(self, variants: Ints) -> Bytes:
        """2-bit codes of this view's people, in order. The padding reads as missing."""
        raw, people = self.raw_packed(variants), len(self.slots)
        if byte_width(people) != raw.shape[1] or not np.array_equal(self.slots, np.arange(people)):
            return repack(raw, self.slots)
        used = np.uint8(255 >> 2 * (-people % 4))
        raw[:, -1] = raw[:, -1] & used | np.uint8(ALL_MISSING) & ~used
        return raw

    def calls(self, variants: Ints) -> Ints:
        """int8 hard calls of shape (variants, people), with `MISSING` for no call."""
        return unpack(self.packed(variants))[:, : len(self.slots)]

    def dosages(self, variants: Ints) -> Floats:
        """float32 dosages (or else hard calls) of shape (variants, people), with NaN for no call."""
        return self.raw_dosages(variants).take(self.slots, axis=1)

    def first_haplotype(self, variants: Ints) -> Ints:
        """int8 count (0 or 1) on each person's first haplotype, `MISSING` where phase is unknown."""
        counts = self._read(variants, _read_phase, lambda first: np.where(first < 0, first, 1 - first))
        return counts.take(self.slots, axis=1)

    def _read(
        self, variants: Ints, layer: Callable[[Store, Ints], Array], swap: Callable[[Array], Array]
    ) -> Array:
        pieces = [panel.read(np.asarray(variants), layer, swap) for panel in self.panels]
        block = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
        for gap in self.gaps:
            gap.blank(block, variants)
        return block
