"""Keeps a job away from files that are not its to write, and others away from the job's."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from pipelines.formats.source import Source
from pipelines.support.files import check_parent, overlap, walk
from pipelines.support.locks import take_game_lock, with_folder_locked
from pipelines.voxels.boxes import EVERYWHERE

Result = TypeVar("Result")

_SESSION_LOCK = "session.lock"
_DEEPEST_DIMENSION = 6  # folders between a world and its regions


class GameIsRunningError(BlockingIOError):
    """A game has locked the world."""


def check_out(path: Path, out: Path) -> None:
    world, destination = path.resolve(), Path(os.path.realpath(out))
    if destination == world or (path.is_file() and destination == world.parent):
        raise ValueError(f"{out}: it is the world itself; --in-place (in_place=True) rewrites that")
    linked = [
        p.resolve() for p in (walk(path) if path.is_dir() else ()) if p.is_symlink() and p.exists()
    ]
    if any(overlap(destination, source) for source in (world, *linked)):
        raise ValueError(f"{out}: the world and its copy must not lie inside one another")
    if out.is_file() or (path.is_file() and out.suffix == path.suffix):
        raise NotADirectoryError(
            f"{out}: the destination is a folder, in which files keep their names; name one"
        )
    check_parent(out)


def with_save_held(sources: Sequence[Source], work: Callable[[], Result]) -> Result:
    """Runs `work` as the only writer of some dimensions, by whichever path others name them."""
    regions = [path for source in sources for path in source.files_in(EVERYWHERE)]
    return with_folders_held([source.folder for source in sources], regions, work)


def with_folders_held(
    folders: Sequence[Path], regions: Iterable[Path], work: Callable[[], Result]
) -> Result:
    """Refuses a world that a game or another run has locked, and keeps both out meanwhile."""
    for folder in sorted({folder.resolve() for folder in folders}):
        work = functools.partial(with_folder_locked, folder, work)
    with contextlib.ExitStack() as held:
        for path in {lock.resolve() for folder in folders if (lock := _session_lock(folder))}:
            if not take_game_lock(held.enter_context(path.open("rb"))):
                raise _in_use(path)
        for path in regions:
            with path.open("rb") as file:
                if not take_game_lock(file):
                    raise _in_use(path)
        return work()


def folders_above(regions: Path) -> list[Path]:
    """Lists a folder of regions and those that may be its world's, as named and as linked."""
    named, linked = Path(os.path.normpath(regions.absolute())), regions.resolve()
    return [each for at in (named, linked) for each in [at, *at.parents][:_DEEPEST_DIMENSION]]


def _session_lock(regions: Path) -> Path | None:
    locks = (folder / _SESSION_LOCK for folder in folders_above(regions))
    return next(filter(Path.is_file, locks), None)


def _in_use(path: Path) -> OSError:
    return GameIsRunningError(f"{path}: a running game has locked this world; close the game first")
