"""Writes files so that a failure never leaves half of one."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pipelines.support.locks import busy, take_own_lock

TEMPORARY_SUFFIX = ".voxjax-part"


def check_destination(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuses, before any long work, a path that could not be written afterwards."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{path}: the name must end in {' or '.join(suffixes)}")
    check_parent(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path}: it is a folder")


def check_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {path.parent} does not exist")


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yields all below a folder, parents first. It follows links, but not in circles."""
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield path
            yield from walk(path, above)


def overlap(first: Path, second: Path) -> bool:
    """Returns whether two paths are the same, or one lies inside the other, links followed."""
    first, second = (Path(os.path.realpath(path)) for path in (first, second))
    return first.is_relative_to(second) or second.is_relative_to(first)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the place of `path` only if the block succeeds.

    A file that is there keeps its rights, and a link to it stays a link.
    """
    target = Path(os.path.realpath(path))
    temporary = temporary_name(target)
    try:
        with creating(temporary, path) as file:
            if target.exists():  # before any byte is there for others to read
                copy_rights(target.stat(), temporary)
            yield file
        move_into_place(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def copy_rights(status: os.stat_result, path: Path) -> None:
    """Gives a file another's mode, and its owner too where we may."""
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):
            os.chown(path, status.st_uid, status.st_gid)
    path.chmod(stat.S_IMODE(status.st_mode))


def temporary_name(path: Path, suffix: str = TEMPORARY_SUFFIX) -> Path:
    """Returns a hidden name beside `path` that no other writer has."""
    return path.with_name(f".{secrets.token_hex(8)}{suffix}")


@contextlib.contextmanager
def creating(temporary: Path, shown_as: Path) -> Iterator[BinaryIO]:
    """Yields a new file, which is on the disk when the block ends."""
    with naming(shown_as), temporary.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Gives errors of writing, such as a full disk, the name that they lack."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename).endswith(TEMPORARY_SUFFIX)):
            error.filename = str(path)
        raise


def move_into_place(temporary: Path, path: Path) -> None:
    """Renames a finished file, in one step that outlasts a power cut."""
    temporary.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_tree(folder: Path) -> None:
    """Removes as much of a folder as it can, and follows no link.

    An interrupt can make `shutil.rmtree` close a descriptor twice, which may be another thread's.
    """
    with contextlib.suppress(OSError):
        for entry in [] if folder.is_symlink() else list(folder.iterdir()):
            with contextlib.suppress(OSError):
                remove_tree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        folder.rmdir()


@contextlib.contextmanager
def workspace(path: Path) -> Iterator[Path]:
    """Yields an empty hidden folder beside `path` for writing it, and then removes that.

    Its name is always the same, so what a killed run left goes with the next one.
    """
    folder = path.with_name(f".{path.name}{TEMPORARY_SUFFIX}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("ab") as lock:
        if not take_own_lock(lock):
            raise busy(path)
        try:
            remove_tree(folder / "work")
            (folder / "work").mkdir()
            yield folder / "work"
        finally:
            remove_tree(folder / "work")
            lock.close()
            remove_tree(folder)
