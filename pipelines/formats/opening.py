"""Finds out what kind of world a path holds, and reads it."""

import os
from collections.abc import Sequence
from pathlib import Path

from pipelines.errors import FormatError
from pipelines.formats.hytale import reader as hytale
from pipelines.formats.minecraft import reader as minecraft
from pipelines.progress import Progress
from pipelines.world.boxes import EVERYWHERE, Box
from pipelines.world.contents import Contents

Location = str | os.PathLike[str]
BlockSources = Location | Sequence[Location] | None

# Each reader, and where its regions may lie within the folder that it is given, likeliest first.
_READERS = (
    (
        hytale,
        (
            ".",
            "chunks",
            "default/chunks",
            "worlds/default/chunks",
            "universe/worlds/default/chunks",
        ),
    ),
    (minecraft, (".", "region", "dimensions/minecraft/overworld/region")),
)


def read_world(path: Location, blocks: BlockSources, box: Box, progress: Progress) -> Contents:
    path = _existing(path)
    listed = [blocks] if isinstance(blocks, str | os.PathLike) else blocks or []
    sources = [_existing(source) for source in listed]
    for reader, folders in _READERS:
        if regions := _find_regions(path, reader.SUFFIX, folders):
            contents = reader.read(regions, sources, box, progress)
            if contents.store.bounds is None:
                within = "" if box == EVERYWHERE else f" between {box.low} and {box.high}"
                raise FormatError(f"{path}: there are no finished chunks{within}")
            return contents
    expected = f"Hytale regions (*{hytale.SUFFIX}) or Minecraft regions (*{minecraft.SUFFIX})"
    raise FormatError(f"{path}: not a world; expected {expected}, or a world folder with them")


def _existing(location: Location) -> Path:
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    return path


def _find_regions(path: Path, suffix: str, folders: tuple[str, ...]) -> list[Path]:
    if not path.is_dir():
        return [path] if path.name.endswith(suffix) else []
    for folder in folders:
        # Archives made on a Mac hold a hidden twin of every file.
        if regions := sorted((path / folder).glob(f"[!.]*{suffix}")):
            return regions
    return []
