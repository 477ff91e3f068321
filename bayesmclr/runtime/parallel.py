"""Spreading blocks of work over threads, with a progress bar."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bayesmclr.arrays import Ints
from bayesmclr.errors import InputError


def thread_count(threads: int | None) -> int:
    """The threads to use: as asked, or else one for each core that this process may run on."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}.")
    return threads


def limit_blas(threads: int | None) -> None:
    """Keep this whole process's linear algebra to `threads`, in libraries loaded now or later."""
    if threads is not None:
        threadpool_limits(thread_count(threads))
        os.environ |= dict.fromkeys(
            ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"], str(threads)
        )


def split(rows: Ints, size: int) -> list[Ints]:
    """Consecutive pieces of `rows`, each of at most `size`."""
    return [np.asarray(rows[start : start + size]) for start in range(0, len(rows), size)]


def progress(label: str | None, total: int | None, unit: str = "block") -> Any:
    """A tqdm bar that shows after a second, in terminals and notebooks but never in pipes."""
    from tqdm import tqdm

    watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    return tqdm(desc=label, total=total, unit=unit, delay=1, leave=False, disable=not (label and watched))


def map_blocks[Block, Outcome](
    work: Callable[[Block], Outcome],
    blocks: Sequence[Block],
    *,
    threads: int | None = None,
    label: str | None = None,
) -> Iterator[Outcome]:
    """Yield `work(block)` for every block, in order, with only a few blocks in flight.

    `work` should release the GIL: a serial ``nogil`` numba kernel, NumPy or BLAS. (numba's own
    ``parallel=True`` is not safe across forks or calling threads.) BLAS runs on one thread inside, so
    that results do not depend on `threads`.
    """
    workers = thread_count(threads)
    pending: deque[Future[Outcome]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(workers) as pool, progress(label, len(blocks)) as bar:
        try:
            for position in range(len(blocks)):
                for block in blocks[position + len(pending) : position + 2 * workers]:
                    pending.append(pool.submit(work, block))
                yield pending.popleft().result()
                bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
