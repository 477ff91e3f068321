"""Genotypes that are drawn block by block, each block from its own seeded stream."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesmclr.arrays import Bytes, Ints
from bayesmclr.genotypes import Genotypes, Store
from bayesmclr.genotypes.packing import byte_width
from bayesmclr.genotypes.store import Matrix
from bayesmclr.runtime.parallel import map_blocks, thread_count

BLOCK_CELLS = 2**21
"""Genotypes in a block. Changing it changes what every seed gives."""
MOST_BYTES_HELD = 2**29


@dataclass(eq=False)
class DrawnMatrix:
    """Packed calls that are drawn again whenever they are read, so that their size costs no memory.

    Attributes
    ----------
    draw
        Gives the packed rows of a whole block, the same each time.
    height
        Variants in a block.
    """

    draw: Callable[[Ints], Bytes]
    shape: tuple[int, int]
    height: int
    threads: int | None
    label: str | None = None
    _latest: dict[int, Bytes] = field(default_factory=dict)
    """The last block drawn, in which a reader that goes in order will start next."""

    def __getitem__(self, rows: Ints) -> Bytes:
        packed = np.empty((len(rows), self.shape[1]), np.uint8)
        order = np.argsort(rows, kind="stable")
        numbers, starts = np.unique(rows[order] // self.height, return_index=True)
        latest = self._latest

        def block(number: int) -> Bytes:
            if number in latest:
                return latest[number]
            return self.draw(np.arange(number * self.height, min((number + 1) * self.height, self.shape[0])))

        drawn = map_blocks(block, numbers.tolist(), threads=self.threads, label=self.label)
        for calls, number, places in zip(drawn, numbers.tolist(), np.split(order, starts[1:]), strict=False):
            packed[places] = calls[rows[places] % self.height]
            self._latest = {number: calls}
        return packed


def block_height(columns: int, unit: int = 1) -> int:
    """How many variants of `columns` genotypes to draw at once: a multiple of `unit`."""
    return max(1, BLOCK_CELLS // columns // unit) * unit


def drawn_genotypes(
    draw: Callable[[Ints], Bytes],
    variants: int,
    people: int,
    *,
    columns: int,
    threads: int | None,
    unit: int = 1,
) -> Genotypes:
    """The genotypes that `draw` gives, held in memory unless they are large.

    `columns` is how many genotypes `draw` works on at each variant. A block is a multiple of `unit` variants.
    """
    shape, height = (variants, byte_width(people)), block_height(columns, unit)
    if shape[0] * shape[1] <= MOST_BYTES_HELD:
        calls: Matrix = DrawnMatrix(draw, shape, height, threads, "Simulating")[np.arange(variants)]
    else:
        calls = DrawnMatrix(draw, shape, height, thread_count(threads))
    return Genotypes.from_stores(Store(people, calls))


def scattered(stream: np.random.Generator, cells: int, rate: float) -> Ints:
    """Which of `cells` are hit, each independently at `rate`, in time that follows the number of hits."""
    return stream.choice(cells, stream.binomial(cells, rate), replace=False, shuffle=False)
