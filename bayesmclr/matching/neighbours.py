"""Exact search for the points whose distance, less their price, is lowest."""

from itertools import chain

import numpy as np
from numba import njit

from bayesmclr.arrays import Floats, Ints
from bayesmclr.runtime.parallel import map_blocks, split

TILE = 128
PAIRS_A_BLOCK = 2**24


class Tiles:
    """Points cut into compact tiles, so that a search passes over most of them by their bounding boxes."""

    def __init__(self, points: Floats, calipers: Floats) -> None:
        order = np.concatenate(_bisected(points, np.arange(len(points))))
        self.members = np.pad(order, (0, -len(order) % TILE), mode="edge").reshape(-1, TILE)
        self.padding = np.arange(self.members.size).reshape(-1, TILE) >= len(order)
        self.points, self.calipers = points, calipers
        tiled = points[self.members].astype(np.float32)
        self.coarse = np.ascontiguousarray(tiled.transpose(0, 2, 1))
        self.corners = np.ascontiguousarray([self.coarse.min(axis=2).T, self.coarse.max(axis=2).T])

    def search(
        self,
        queries: Floats,
        prices: Floats,
        limits: Floats,
        count: int,
        reaches: Floats,
        threads: int | None,
    ) -> Ints:
        """For each query, the `count` best points that score below its limit, or -1.

        A point must be within both the query's reach and its own caliper.
        """
        tiled_prices = np.where(self.padding, -np.inf, prices[self.members])
        # Single precision only rules points out, with room for its rounding.
        room = 1e-5 * float(max(np.abs(self.points).max(), np.abs(queries).max())) * queries.shape[1] ** 0.5
        tiles = (self.points, self.members, self.coarse, self.corners, tiled_prices, tiled_prices.max(axis=1))

        def work(rows: Ints) -> Ints:
            return _search(queries[rows], limits[rows], count, reaches[rows], self.calipers, room, *tiles)

        blocks = split(np.arange(len(queries)), max(1, PAIRS_A_BLOCK // len(self.points)))
        if len(blocks) == 1:
            return work(blocks[0])
        return np.concatenate(list(map_blocks(work, blocks, threads=threads)))


def _bisected(points: Floats, rows: Ints) -> list[Ints]:
    """Halve `rows` along their widest axis down to tiles, of which only the last is short."""
    if len(rows) <= TILE:
        return [rows]
    widest = points[rows[:: max(1, len(rows) // 64)]].var(axis=0).argmax()
    middle = -(-len(rows) // (2 * TILE)) * TILE
    halves = np.split(rows[np.argpartition(points[rows, widest], middle)], [middle])
    return list(chain.from_iterable(_bisected(points, half) for half in halves))


@njit(nogil=True, cache=True, fastmath={"contract"})
def _search(
    queries: Floats,
    limits: Floats,
    count: int,
    reaches: Floats,
    calipers: Floats,
    room: float,
    points: Floats,
    members: Ints,
    coarse: Floats,
    corners: Floats,
    prices: Floats,
    top_prices: Floats,
) -> Ints:
    tiles, axes, width = coarse.shape
    found = np.full((len(queries), count), -1, np.int64)
    scores = np.empty(count)
    gaps, squares = np.empty(tiles, np.float32), np.empty(width, np.float32)
    for query in range(len(queries)):
        scores[:], reach = limits[query], reaches[query]
        gaps[:] = 0
        for axis in range(axes):
            here = np.float32(queries[query, axis])
            for tile in range(tiles):
                gap = max(max(corners[0, axis, tile] - here, here - corners[1, axis, tile]), np.float32(0))
                gaps[tile] += gap * gap
        first, lowest = 0, np.inf
        for tile in range(tiles):
            gaps[tile] = np.sqrt(gaps[tile])
            if gaps[tile] - top_prices[tile] < lowest and gaps[tile] <= reach + room:
                first, lowest = tile, gaps[tile] - top_prices[tile]

        # Tiles close in number are close in space, so an outward walk tightens the bound early.
        for step in range(2 * max(first, tiles - first) + 1):
            tile = first + step // 2 if step % 2 == 0 else first - 1 - step // 2
            worst = scores[count - 1]
            if tile < 0 or tile >= tiles or gaps[tile] > min(worst + top_prices[tile], reach) + room:
                continue
            squares[:] = 0
            for axis in range(axes):
                here = np.float32(queries[query, axis])
                for slot in range(width):
                    apart = coarse[tile, axis, slot] - here
                    squares[slot] += apart * apart
            hopeful = 0
            for slot in range(width):
                radius = worst + room + prices[tile, slot]
                hopeful += squares[slot] <= radius * abs(radius)
            for slot in range(width if hopeful else 0):
                radius = min(scores[count - 1] + prices[tile, slot], reach) + room
                if not squares[slot] <= radius * abs(radius):
                    continue
                point, square = members[tile, slot], 0.0
                for axis in range(axes):
                    square += (points[point, axis] - queries[query, axis]) ** 2
                distance = np.sqrt(square)
                score, rank = distance - prices[tile, slot], count - 1
                if distance <= min(reach, calipers[point]) and score < scores[rank]:
                    while rank and scores[rank - 1] > score:
                        scores[rank], found[query, rank] = scores[rank - 1], found[query, rank - 1]
                        rank -= 1
                    scores[rank], found[query, rank] = score, point
    return found
