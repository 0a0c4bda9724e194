"""Writes files so that a failure never leaves half of one."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pipelines.locks import take_own_lock

DRAFT_SUFFIX = ".voxjax-part"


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


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the place of `path` only if the block succeeds."""
    draft = draft_of(path)
    try:
        with creating(draft, path) as file:
            yield file
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(path: Path, suffix: str = DRAFT_SUFFIX) -> Path:
    """Returns a hidden name beside `path` that no other writer has."""
    return path.with_name(f".{secrets.token_hex(8)}{suffix}")


@contextlib.contextmanager
def creating(draft: Path, meant: Path) -> Iterator[BinaryIO]:
    """Yields a new file, which is on the disk when the block ends."""
    with naming(meant), draft.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Gives errors of writing, such as a full disk, the name that they lack."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or str(error.filename).endswith(DRAFT_SUFFIX)):
            error.filename = str(path)
        raise


def publish(draft: Path, path: Path) -> None:
    """Puts a draft in its place, in one step that outlasts a power cut."""
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def workspace(path: Path, beside: Path | None = None) -> Iterator[Path]:
    """Yields an empty hidden folder for writing `path`, by default beside it, and then removes it.

    Its name is always the same, so what a killed run left goes with the next one.
    """
    beside = beside or path
    folder = beside.with_name(f".{beside.name}{DRAFT_SUFFIX}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("ab") as lock:
        if not take_own_lock(lock):
            raise BlockingIOError(f"{path}: another run of voxjax is writing it")
        try:
            shutil.rmtree(folder / "work", ignore_errors=True)
            (folder / "work").mkdir()
            yield folder / "work"
        finally:
            shutil.rmtree(folder / "work", ignore_errors=True)
            lock.close()
            shutil.rmtree(folder, ignore_errors=True)
