"""Lists, stamps and copies the files of a world."""

import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pipelines.formats.opening import UNFINISHED
from pipelines.support.files import (
    TEMPORARY_SUFFIX,
    copy_rights,
    creating,
    move_into_place,
    temporary_name,
)

IN_PLACE_JOURNAL = ".voxjax-job"

_JOB_TEMPORARY = f".job{TEMPORARY_SUFFIX}"  # as against the temporaries of other commands

Stamp = list[int]
"""A file's size, and when its bytes and its entry last changed. A rename keeps the first two."""


class Destination(NamedTuple):
    """Where a job's files go: from below `root`, to the same names below `out`."""

    root: Path
    out: Path

    def covers(self, path: Path) -> bool:
        return path.is_relative_to(self.root)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def write_temporaries(self, files: Iterable[tuple[Path, bytes]]) -> dict[str, Path]:
        """Writes new bytes for files of the source, and returns the temporaries by their names."""
        return {
            self.name_of(path): _write_temporary(self.out / self.name_of(path), data, like=path)
            for path, data in files
        }


def stamp_of(path: Path) -> Stamp:
    status = path.stat() if path.exists() else path.lstat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def has_bytes_of(path: Path, stamp: Stamp) -> bool:
    return path.exists() and stamp_of(path)[:2] == stamp[:2]


def digest_of(path: Path) -> str:
    import xxhash

    return xxhash.xxh3_128_hexdigest(path.read_bytes())


def is_content(path: Path) -> bool:
    """Tells files, and links that lead nowhere, from folders, sockets and our own scaffolding."""
    is_ours = path.name in (IN_PLACE_JOURNAL, UNFINISHED) or path.name.endswith(TEMPORARY_SUFFIX)
    return not is_ours and (path.is_file() or not path.exists())


def remove_temporaries(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.name.endswith(_JOB_TEMPORARY):
            path.unlink(missing_ok=True)


def _write_temporary(path: Path, data: bytes, like: Path) -> Path:
    """Writes what is to become `path`. A link is followed, and so stays a link."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_name(path, _JOB_TEMPORARY)
    with creating(temporary, path) as file:
        file.write(data)
    if like.exists():
        _copy_rights(like.stat(), temporary, in_place=like.resolve() == path)
    return temporary


def copy_file(source: Path, path: Path) -> None:
    """Copies a file with its time, by which a later run knows that it is done."""
    temporary = temporary_name(path, _JOB_TEMPORARY)
    if source.exists():
        with source.open("rb") as original, creating(temporary, path) as file:
            shutil.copyfileobj(original, file)
        status = source.stat()
        os.utime(temporary, ns=(status.st_atime_ns, status.st_mtime_ns))
        _copy_rights(status, temporary, in_place=False)
    else:
        temporary.symlink_to(source.readlink())
    move_into_place(temporary, path)


def _copy_rights(status: os.stat_result, temporary: Path, in_place: bool) -> None:
    """Gives a temporary file the rights of the file that it stands for.

    A server's files stay the server's, whoever relights them. A game can save to a copy.
    """
    if in_place:
        copy_rights(status, temporary)
    else:
        temporary.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
