"""Tools for code that must leave things sound when Ctrl-C comes at any line.

Python raises `KeyboardInterrupt` between any two calls, also on the way into a `finally` block's
function or a context manager's `__exit__`. So guarded code uses only the locks that are written in
C, and its clean-ups can run twice.
"""

import contextlib
import queue
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def run_whole(step: Callable[[], object]) -> None:
    """Runs a short step that may be repeated. If it is cut short, it is finished before raising."""
    run_or_clean_up(step, step)


def run_or_clean_up(work: Callable[[], Result], clean_up: Callable[[], object]) -> Result:
    """Runs `work`. If that raises, `clean_up` runs to its end, through any further Ctrl-C.

    An interrupt can also come within a handler, before any `try` of its own. So the handlers that
    take over are in place before the work begins.
    """
    is_clean = False
    try:
        try:
            try:
                return work()
            except BaseException:
                clean_up()
                is_clean = True
                raise
        except KeyboardInterrupt:
            if not is_clean:
                clean_up()
                is_clean = True
            raise
    except KeyboardInterrupt:
        while not is_clean:
            try:
                clean_up()
                is_clean = True
            except KeyboardInterrupt:  # an impatient user; one of them is raised below
                continue
        raise


class Signal:
    """Wakes threads, as a `threading.Condition` does. That one can lose its lock to an interrupt.

    Call `listen` and `send` with the lock that guards the awaited state, and sleep without it.
    """

    def __init__(self) -> None:
        self._listeners: list[queue.SimpleQueue[None]] = []

    def listen(self) -> Callable[[float | None], None]:
        """Returns a function that sleeps until the next `send`, or for so many seconds."""
        mailbox = queue.SimpleQueue[None]()
        self._listeners.append(mailbox)

        def sleep(seconds: float | None) -> None:
            with contextlib.suppress(queue.Empty):
                mailbox.get(timeout=seconds)

        return sleep

    def send(self) -> None:
        for mailbox in self._listeners:
            mailbox.put(None)
        self._listeners.clear()
