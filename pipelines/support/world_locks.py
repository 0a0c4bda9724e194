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
        managers: Those that have the light in their charge, with a thread or without.
    """

    def __init__(self) -> None:
        self._start_afresh()
        _all_locks.add(self)

    def __reduce__(self) -> tuple[object, ...]:
        return WorldLocks, ()

    def _start_afresh(self) -> None:
        self.lock, self.step_lock, self.changed = threading.RLock(), threading.Lock(), Signal()
        self.has_thread, self.managers = False, weakref.WeakSet[object]()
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

    @property
    def is_calling_back(self) -> bool:
        """Whether this thread is inside `calling_back`."""
        return threading.get_ident() in self._may_edit

    def refuse_reentry(self) -> None:
        if self.is_calling_back:
            raise RuntimeError(
                "a calculation or a progress function cannot light, save or wait for its own world"
            )

    def refuse_edit(self) -> None:
        if not self._may_edit.get(threading.get_ident(), True):
            raise RuntimeError(
                "a relight or a save is reading this world, so its callbacks cannot edit it; "
                "edit it once that call has returned"
            )


def _hold_for_fork() -> None:
    """Waits for the edits under way, so that a child gets no world in the middle of one."""
    held = _held_for_fork[threading.get_ident()] = []
    for locks in sorted(_all_locks.copy(), key=id):
        locks.lock.acquire()
        held.append(locks)


def _release_after_fork() -> None:
    for locks in _held_for_fork.pop(threading.get_ident(), ()):
        locks.lock.release()


def _renew_after_fork() -> None:
    """Gives a child new locks, since the threads that held the parent's do not exist in it."""
    _held_for_fork.clear()
    for locks in _all_locks:
        locks._start_afresh()


_all_locks = weakref.WeakSet[WorldLocks]()
_held_for_fork: dict[int, list[WorldLocks]] = {}  # by thread
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold_for_fork, after_in_parent=_release_after_fork, after_in_child=_renew_after_fork
    )
