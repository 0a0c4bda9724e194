"""What long work needs around it: threads, progress, and values that workers make once."""

import contextlib
import functools
import gc
import os
import uuid
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

Argument = TypeVar("Argument", bound=Hashable)
Value = TypeVar("Value")

Progress = Callable[[int, int], None]
"""Is called with the amount of work done so far, and the total."""

THREADS_VARIABLE = "VOXJAX_THREADS"


def silent(done: int, total: int) -> None:
    """Reports no progress."""


def thread_count() -> int:
    """Returns the number of processors that this process may use, or the user's lower limit."""
    if hasattr(os, "sched_getaffinity"):
        processors = len(os.sched_getaffinity(0))
    else:
        processors = os.cpu_count() or 1
    setting = os.environ.get(THREADS_VARIABLE) or str(processors)
    if not setting.isdecimal() or int(setting) == 0:
        raise ValueError(f"{THREADS_VARIABLE} must be a whole number from 1 up, not {setting!r}")
    return min(int(setting), processors)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Keeps Python's garbage collector from running, for work that makes many objects."""
    if not gc.isenabled():  # by the user, or by another thread that will enable it again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class PerProcess(Generic[Value]):
    """A value that each process makes once. It is pickled as its recipe."""

    def __init__(
        self, make: Callable[[Argument], Value], argument: Argument, token: str = ""
    ) -> None:
        self._recipe = make, argument, token or uuid.uuid4().hex

    @functools.cached_property
    def value(self) -> Value:
        make, argument, _ = self._recipe
        return make(argument)

    def __reduce__(self) -> tuple[object, ...]:
        return _revive, self._recipe


@functools.lru_cache(maxsize=2)
def _revive(make: Callable[[Argument], Value], argument: Argument, token: str) -> PerProcess[Value]:
    return PerProcess(make, argument, token)
