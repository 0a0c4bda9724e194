"""Keeps a job away from files that are not its to write."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipelines.formats.games import GameSource
from pipelines.formats.source import Source
from pipelines.saves.files import walk
from pipelines.support.files import check_parent, overlap
from pipelines.support.locks import take_game_lock

_SESSION_LOCK = "session.lock"
_DEEPEST_DIMENSION = 6  # folders between a world and its regions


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


@contextlib.contextmanager
def keeping_game_out(sources: Iterable[Source]) -> Iterator[None]:
    """Refuses a world that a game has locked, and holds Minecraft's own lock meanwhile."""
    games = [source for source in sources if isinstance(source, GameSource)]
    with contextlib.ExitStack() as held:
        for path in {lock for source in games if (lock := _session_lock(source.folder))}:
            if not take_game_lock(held.enter_context(path.open("rb"))):
                raise _in_use(path)
        for region in (region for source in games for region in source.files):
            with region.path.open("rb") as file:
                if not take_game_lock(file):
                    raise _in_use(region.path)
        yield


def _session_lock(regions: Path) -> Path | None:
    folders = [regions, *regions.parents][:_DEEPEST_DIMENSION]
    folders += [regions.resolve(), *regions.resolve().parents][:_DEEPEST_DIMENSION]
    return next((lock for folder in folders if (lock := folder / _SESSION_LOCK).is_file()), None)


def _in_use(path: Path) -> OSError:
    return BlockingIOError(f"{path}: a running game has locked this world; close the game first")
