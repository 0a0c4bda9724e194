"""Locks on open files. Each ends when its file is closed or its process dies."""

import sys
from typing import BinaryIO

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
    """Returns False if another run of voxjax holds the file."""
    return _take(file, as_java_does=False)


def take_game_lock(file: BinaryIO) -> bool:
    """Returns False if a game holds the file."""
    return _take(file, as_java_does=True)


def _take(file: BinaryIO, as_java_does: bool) -> bool:
    try:
        _lock(file, as_java_does)
    except (BlockingIOError, PermissionError):
        return False
    return True
