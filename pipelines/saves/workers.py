"""Runs independent tasks in this process, in local processes or on a Dask cluster."""

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import multiprocessing
import os
import signal
import threading
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol, TypeVar

from pipelines.support.interrupts import run_whole
from pipelines.support.work import THREADS_VARIABLE, thread_count

Result = TypeVar("Result")

Task = Callable[[], Any]
"""Can be pickled, and may run twice, so it writes only to files of its own."""


_MOST_THREADS = 4  # each holds a tile, and its kernels and codecs use all the cores anyway
_USUAL_CLUSTER = 16  # threads
_AHEAD = 4  # tasks for each worker, so that one slow task does not stall the others


class _Future(Protocol):
    def result(self) -> object: ...


class Workers(NamedTuple):
    """`run` yields the tasks' results in order, and holds few of them at a time."""

    size: int
    run: Callable[[Sequence[Task]], Iterator[Any]]


def check_workers(count: int | None, scheduler: str | None) -> None:
    if count is None:
        return
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"workers must be a whole number from 1 up, not {count!r}")
    if count > 1 and scheduler is not None:
        raise ValueError("give workers or a scheduler, not both: a cluster has its own workers")


def share_gpu() -> None:
    """Makes JAX take a card's memory as it is needed, and not three quarters of it as it starts."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def starting_workers(
    count: int, scheduler: str | None
) -> contextlib.AbstractContextManager[Workers]:
    """Returns a context with local workers, or with those of a cluster.

    Work that is under way when the block ends is abandoned.
    """
    if scheduler is not None:
        return _cluster(scheduler)
    if count > 1:
        return _processes(count)
    return contextlib.nullcontext(Workers(1, lambda tasks: (task() for task in tasks)))


def run_on_workers(
    tasks: Sequence[Callable[[], Result]], count: int | None, scheduler: str | None
) -> Generator[Result, None, None]:
    """Yields the tasks' results in order. Without other workers, this process's threads run them.

    Close it if it is not run to its end, so that the workers stop.
    """
    processes, threads = min(count or 1, len(tasks)), min(thread_count(), _MOST_THREADS, len(tasks))
    is_in_threads = scheduler is None and processes <= 1 < threads
    with _threads(threads) if is_in_threads else starting_workers(processes, scheduler) as pool:
        yield from pool.run(tasks)


def _in_order(
    submit: Callable[[Task], _Future], window: int, tasks: Sequence[Task]
) -> Iterator[object]:
    waiting = iter(tasks)
    running = collections.deque(map(submit, itertools.islice(waiting, window)))
    while running:
        yield running.popleft().result()
        running.extend(map(submit, itertools.islice(waiting, 1)))


@contextlib.contextmanager
def _threads(count: int) -> Iterator[Workers]:
    pool = concurrent.futures.ThreadPoolExecutor(count, thread_name_prefix="voxjax-job")
    try:
        yield Workers(count, functools.partial(_in_order, pool.submit, 2 * count))
    finally:  # a thread cannot be stopped, and must not write after its job has cleared up
        run_whole(functools.partial(pool.shutdown, cancel_futures=True))


@contextlib.contextmanager
def _processes(count: int) -> Iterator[Workers]:
    context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
    lifeline, held_end = context.Pipe(duplex=False)
    threads = thread_count() if os.environ.get(THREADS_VARIABLE) else -(-thread_count() // count)
    pool = concurrent.futures.ProcessPoolExecutor(
        count, context, _start_worker, (lifeline, threads)
    )

    def submit(task: Task) -> _Future:
        with _interrupts_held_back():
            return pool.submit(task)

    try:
        yield Workers(count, functools.partial(_in_order, submit, _AHEAD * count))
    except BrokenProcessPool as error:
        raise ChildProcessError(
            "a worker process died: it was killed or ran out of memory, or a script started it "
            'outside of `if __name__ == "__main__":`'
        ) from error
    finally:
        held_end.close()
        pool.shutdown()
        lifeline.close()


@contextlib.contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Processes that start in the block never see Ctrl-C. They end when their lifeline is cut."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    former = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)


def _start_worker(lifeline: Connection, threads: int) -> None:
    def end_with_parent() -> None:
        with contextlib.suppress(OSError):
            lifeline.poll(None)  # nothing is ever sent, so this waits for the other end to close
        os._exit(0)

    os.environ[THREADS_VARIABLE] = str(threads)
    share_gpu()
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise ValueError("a scheduler needs Dask; install voxjax with its dask extra") from error

    with distributed.Client(address, set_as_default=False) as client:

        def submit(task: Task) -> _Future:
            """Hands a task to the cluster.

            Dask hands the tasks of a worker that dies to the others.
            """
            return client.submit(_run_sharing, task, key=f"voxjax-{uuid.uuid4().hex}")

        threads = client.nthreads()
        # A cluster may still be growing.
        window = _AHEAD * max(sum(threads.values()), _USUAL_CLUSTER)
        try:
            yield Workers(max(len(threads), 1), functools.partial(_in_order, submit, window))
        except distributed.KilledWorker as error:
            raise ChildProcessError("one region killed several workers in turn") from error
        except concurrent.futures.CancelledError as error:
            raise ConnectionError(f"{address}: the scheduler dropped the job") from error


def _run_sharing(task: Task) -> object:
    share_gpu()
    return task()
