"""Runs independent tasks in this process, in local processes or on a Dask cluster."""

import concurrent.futures
import contextlib
import functools
import multiprocessing
import os
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from pipelines.support.work import THREADS_VARIABLE, thread_count

Task = Callable[[], Any]
"""Can be pickled, and may run twice, so it writes only to files of its own."""


class Workers(NamedTuple):
    """`run` yields the tasks' results as they come."""

    size: int
    run: Callable[[Sequence[Task]], Iterator[Any]]


def check_workers(count: int, scheduler: str | None) -> None:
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
    """Work that is under way when the block ends is abandoned."""
    if scheduler is not None:
        return _cluster(scheduler)
    if count > 1:
        return _processes(count)
    return contextlib.nullcontext(Workers(1, lambda tasks: (task() for task in tasks)))


@contextlib.contextmanager
def _processes(count: int) -> Iterator[Workers]:
    context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
    lifeline, held_end = context.Pipe(duplex=False)
    threads = thread_count() if os.environ.get(THREADS_VARIABLE) else -(-thread_count() // count)
    pool = concurrent.futures.ProcessPoolExecutor(
        count, context, _start_worker, (lifeline, threads)
    )

    def run(tasks: Sequence[Task]) -> Iterator[Any]:
        with _interrupts_held_back():
            futures = concurrent.futures.as_completed([pool.submit(task) for task in tasks])
        return (future.result() for future in futures)

    try:
        yield Workers(count, run)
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
        try:
            yield Workers(max(len(client.nthreads()), 1), functools.partial(_run_on, client))
        except distributed.KilledWorker as error:
            raise ChildProcessError("one region killed several workers in turn") from error
        except concurrent.futures.CancelledError as error:
            raise ConnectionError(f"{address}: the scheduler dropped the job") from error


def _run_sharing(task: Task) -> object:
    share_gpu()
    return task()


def _run_on(client: Any, tasks: Sequence[Task]) -> Iterator[Any]:
    """Dask hands the tasks of a worker that dies to the others."""
    import distributed

    submitted = (
        client.submit(_run_sharing, task, key=f"voxjax-{uuid.uuid4().hex}") for task in tasks
    )
    for future in distributed.as_completed(submitted, loop=client.loop):
        yield future.result()
        future.release()
