"""Locks on files, which keep runs of voxjax and the games from writing the same world."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeVar

Result = TypeVar("Result")

FOLDER_LOCK = ".lock.voxjax-part"

if sys.platform == "win32":
    import msvcrt

    def _lock(file: BinaryIO, as_java_does: bool) -> None:
        file.seek(0)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: BinaryIO, as_java_does: bool) -> None:
        if as_java_does:  # shared, which needs no right to write and still keeps the game out
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        else:  # this kind also keeps two threads of one process apart
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def take_own_lock(file: BinaryIO) -> bool:
    """Locks a file, or returns False if another run of voxjax holds it."""
    return _take(file, as_java_does=False)


def take_game_lock(file: BinaryIO) -> bool:
    """Locks a file, or returns False if a game holds it."""
    return _take(file, as_java_does=True)


def with_folder_locked(folder: Path, work: Callable[[], Result]) -> Result:
    """Runs `work` as a folder's only writer, or raises `BlockingIOError`.

    This is no context manager: an interrupt can skip the exit of one that is written in Python,
    and a notebook's traceback would then hold the lock.
    """
    path = folder / FOLDER_LOCK
    with path.open("ab") as file:
        # The writer before us may have removed the file between our opening and locking it.
        if not take_own_lock(file) or os.fstat(file.fileno()).st_nlink == 0:
            raise busy(folder)
        try:
            return work()
        finally:
            if os.name == "posix":  # elsewhere an open file cannot be removed
                path.unlink(missing_ok=True)


def busy(path: Path) -> BlockingIOError:
    return BlockingIOError(f"{path}: another run of voxjax is writing it")


def _take(file: BinaryIO, as_java_does: bool) -> bool:
    try:
        _lock(file, as_java_does)
    except (BlockingIOError, PermissionError):
        return False
    return True
