"""The locks of one world."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from pipelines.support.interrupts import Signal

Result = TypeVar("Result")


class WorldLocks:
    """Keeps threads apart, and refuses the calls with which users' callbacks would do harm.

    A copy, and a forked process, get locks of their own.

    Attributes:
        lock: Guards the blocks and the light.
        step_lock: Is held through a whole step of a manager, and is taken before `lock`.
        changed: Is sent when the light's queue grows, and when a step ends.
        has_thread: Whether a manager's thread is running.
    """

    def __init__(self) -> None:
        self._start_afresh()
        _all_locks.add(self)

    def __reduce__(self) -> tuple[object, ...]:
        return WorldLocks, ()

    def _start_afresh(self) -> None:
        self.lock, self.step_lock, self.changed = threading.RLock(), threading.Lock(), Signal()
        self.has_thread = False
        self._may_edit: dict[int, bool] = {}  # for each thread that is inside `calling_back`

    def calling_back(self, work: Callable[[], Result], allow_edits: bool = False) -> Result:
        """Runs work that holds a lock while it calls a user's calculation or progress function."""
        self.refuse_reentry()
        thread = threading.get_ident()
        try:
            self._may_edit[thread] = allow_edits
            return work()
        finally:
            self._may_edit.pop(thread, None)

    def refuse_reentry(self) -> None:
        if threading.get_ident() in self._may_edit:
            raise RuntimeError(
                "a calculation or a progress function cannot light, save or wait for its own world"
            )

    def refuse_edit(self) -> None:
        if not self._may_edit.get(threading.get_ident(), True):
            raise RuntimeError(
                "a relight or a save is reading this world, so its callbacks cannot edit it; "
                "edit it once that call has returned"
            )


def _renew_after_fork() -> None:
    """The threads that held locks in the parent do not exist in the child."""
    for locks in _all_locks:
        locks._start_afresh()


_all_locks = weakref.WeakSet[WorldLocks]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_after_fork)
