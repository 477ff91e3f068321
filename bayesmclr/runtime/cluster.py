"""Sending blocks of work to a Dask cluster in place of this machine's threads."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from bayesmclr.errors import InputError
from bayesmclr.runtime.parallel import map_blocks, progress

if TYPE_CHECKING:
    from distributed import Client

type Scheduler = "str | Client | None"

WORKER_WAIT = 300
"""Seconds to wait for a cluster that has no workers."""

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def on_cluster(scheduler: Scheduler) -> Iterator[None]:
    """Within the block, `spread` uses this scheduler: an address or a ``distributed.Client``."""
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                from distributed import Client
            except ImportError:
                raise InputError("A cluster needs Dask. Install it with `pip install distributed`.") from None
            try:
                scheduler = stack.enter_context(Client(scheduler, set_as_default=False, timeout=10))
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler} ({error}). Check the address."
                ) from None
        if scheduler is not None:
            stack.callback(_client.reset, _client.set(scheduler))
        yield


def spread[Block, Outcome](
    work: Callable[[Block], Outcome],
    blocks: Sequence[Block],
    *,
    threads: int | None,
    label: str | None = None,
) -> Iterator[Outcome]:
    """`map_blocks`, on the cluster if there is one. `work` returns its outcome and changes nothing else."""
    if (client := _client.get()) is None:
        return map_blocks(work, blocks, threads=threads, label=label)
    return _on_workers(client, work, blocks, label)


def spread_jobs[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Sequence[Job], *, label: str
) -> Iterator[Outcome]:
    """`spread` for jobs that use threads themselves: without a cluster, they run one after another."""
    if (client := _client.get()) is not None:
        yield from _on_workers(client, work, jobs, label)
        return
    with progress(label, len(jobs), "job") as bar:
        for job in jobs:
            yield work(job)
            bar.update()


def _on_workers[Block, Outcome](
    client: "Client", work: Callable[[Block], Outcome], blocks: Sequence[Block], label: str | None
) -> Iterator[Outcome]:
    import cloudpickle
    from distributed import KilledWorker

    # As a task, `work` travels once, and the scheduler can make it again if the worker that held it is lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
    futures: list[Any] = client.map(_call, [shared] * len(blocks), blocks, pure=False)
    try:
        with progress(label, len(blocks)) as bar:
            for position, future in enumerate(futures):
                yield _outcome(client, future)
                futures[position] = None
                bar.update()
    except KilledWorker:
        raise InputError("Several workers died on the same block. Give each worker more memory.") from None
    except FileNotFoundError as error:
        raise InputError(f"A worker cannot see {error.filename}. Use a file system that all share.") from None
    finally:
        client.cancel([future for future in futures if future is not None])


def _call[Block, Outcome](work: Callable[[Block], Outcome], block: Block) -> Outcome:
    threadpool_limits(1)  # As in `map_blocks`. It is not undone, since other tasks may be running.
    return work(block)


def _outcome(client: "Client", future: Any) -> Any:
    while True:
        try:
            return future.result(WORKER_WAIT)
        except TimeoutError:
            if not client.nthreads():
                raise InputError(
                    "The cluster has no workers. Start some, and run the command again."
                ) from None
