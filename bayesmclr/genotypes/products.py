"""The products of all pairs of people from look-up tables, for hard calls.

A person's calls at four variants fit in a byte. For a strip of other people, a table holds the sum of those
four products for every value of the byte, so one addition does the work of four multiplications.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic

from bayesmclr.arrays import Bytes, Floats, Ints
from bayesmclr.runtime.parallel import map_blocks

WIDTH = 64
"""The people in a strip."""
TABLES = 8
"""The tables in use at a time. Their commonly used rows fit in the cache."""


@intrinsic
def _add_entries(typing_context: Any, sums: Any, tables: Any, codes: Any, person: Any) -> Any:
    """``sums[person] += tables[k, codes[person, k]]`` for every k, in vector registers."""
    from llvmlite import ir
    from numba import void

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, tables, codes = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:3], arguments, strict=False)
        )
        row, index = ir.VectorType(ir.FloatType(), WIDTH).as_pointer(), ir.IntType(64)
        target = builder.gep(builder.bitcast(sums, row), [arguments[3]])
        own = builder.gep(codes, [builder.mul(arguments[3], index(TABLES))])
        total = builder.load(target, align=4)
        for table in range(TABLES):
            code = builder.zext(builder.load(builder.gep(own, [index(table)])), index)
            entry = builder.gep(builder.bitcast(tables, row), [builder.add(code, index(256 * table))])
            total = builder.fadd(total, builder.load(entry, align=4))
        builder.store(total, target, align=4)

    return void(sums, tables, codes, person), generate


@njit(nogil=True, cache=True)
def _encode(counts: Ints, deviations: Floats) -> tuple[Bytes, Floats]:
    """Bytes of shape (batches, people, `TABLES`), and each variant's deviation for each 2-bit code."""
    batches, people = -(-len(counts) // (4 * TABLES)), counts.shape[1]
    codes, values = np.zeros((batches, people, TABLES), np.uint8), np.zeros((len(counts), 4), np.float32)
    for variant in range(len(counts)):
        target = codes[variant // (4 * TABLES), :, variant // 4 % TABLES]
        for person in range(people):
            code = np.uint8(counts[variant, person] if counts[variant, person] >= 0 else 3)
            target[person] |= code << 2 * (variant % 4)
            values[variant, code] = deviations[variant, person]
    return codes, values


@njit(nogil=True, cache=True)
def _aligned_rows(count: int) -> Floats:
    """Zeros of shape (count, `WIDTH`) whose rows start on cache lines."""
    memory = np.zeros(count * WIDTH + 16, np.float32)
    skip = (16 - np.int64(memory.ctypes.data) // 4 % 16) % 16
    return memory[skip : skip + count * WIDTH].reshape(count, WIDTH)


@njit(nogil=True, cache=True)
def _add_strip(total: Floats, deviations: Floats, codes: Bytes, values: Floats, first: int) -> None:
    """Add the products of the strip that starts at `first` with everyone from there on."""
    width = min(WIDTH, len(total) - first)
    sums, tables, halves = _aligned_rows(len(total) - first), _aligned_rows(256 * TABLES), _aligned_rows(32)
    four, scales = np.zeros((4, WIDTH), np.float32), np.zeros((4, 4), np.float32)
    for batch in range(len(codes)):
        for table in range(TABLES):
            start = 4 * (batch * TABLES + table)
            scales[:] = 0
            for place in range(min(4, len(values) - start)):
                for code in range(4):
                    scales[place, code] = values[start + place, code]
                for column in range(width):
                    four[place, column] = deviations[start + place, first + column]
            for entry in range(32):
                pair = 2 * (entry >> 4)
                low, high = scales[pair, entry & 3], scales[pair + 1, entry >> 2 & 3]
                for column in range(WIDTH):
                    halves[entry, column] = low * four[pair, column] + high * four[pair + 1, column]
            for code in range(256):
                for column in range(WIDTH):
                    tables[256 * table + code, column] = (
                        halves[code & 15, column] + halves[16 + (code >> 4), column]
                    )
        later = codes[batch, first:]
        for person in range(len(sums)):
            _add_entries(sums, tables, later, person)
    for person in range(len(sums)):
        target = total[first + person, first : first + width]
        for column in range(width):
            target[column] += sums[person, column]


def add_lower_products(total: Floats, counts: Ints, deviations: Floats, threads: int | None) -> None:
    """Add ``deviations.T @ deviations`` to the lower triangle of `total`.

    Both arrays have shape (variants, people), and equal `counts` at a variant have equal `deviations`.
    """
    add = partial(_add_strip, total, deviations, *_encode(counts, deviations))
    list(map_blocks(add, range(0, len(total), WIDTH), threads=threads))


def mirror_lower(matrix: Floats) -> None:
    """Copy the lower triangle onto the upper, in strips that fit the cache."""
    for start in range(0, len(matrix), 128):
        strip = slice(start, start + 128)
        matrix[:start, strip] = matrix[strip, :start].T
        matrix[strip, strip] = np.tril(matrix[strip, strip]) + np.tril(matrix[strip, strip], -1).T
