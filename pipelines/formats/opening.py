"""Finds out what kind of world a path holds."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.errors import FormatError
from pipelines.formats.hytale.prefabs import open_binary_prefab, open_json_prefab
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.minecraft.schematics import open_litematic, open_sponge
from pipelines.formats.shell.reader import open_map
from pipelines.formats.source import Source
from pipelines.formats.vox.reader import open_vox
from pipelines.formats.zarr.layout import is_store
from pipelines.formats.zarr.reader import ZarrSource
from pipelines.progress import Progress
from pipelines.world.boxes import EVERYWHERE, Box
from pipelines.world.contents import Contents

Location = str | os.PathLike[str]
BlockSources = Location | Sequence[Location] | None

UNFINISHED = ".voxjax-unfinished"
"""Lies in a copy of a world for as long as that is being written."""


class _Game(NamedTuple):
    """A game, and where its regions may lie within the folder that is given."""

    source: type[HytaleSource | MinecraftSource]
    main_folders: tuple[str, ...]  # likeliest first
    other_folders: tuple[str, ...]  # patterns


WHOLE_FILES = {
    ".vox": open_vox,
    ".schem": open_sponge,
    ".litematic": open_litematic,
    ".lpf": open_binary_prefab,
    ".prefab.json": open_json_prefab,
    ".json": open_map,
}
_HYTALE_WORLDS = ("{}/chunks", "worlds/{}/chunks", "universe/worlds/{}/chunks")
_GAMES = (
    _Game(
        HytaleSource,
        (".", "chunks", *(folder.format("default") for folder in _HYTALE_WORLDS)),
        tuple(folder.format("*") for folder in _HYTALE_WORLDS),
    ),
    _Game(
        MinecraftSource,
        (".", "region", "dimensions/minecraft/overworld/region"),
        ("DIM*/region", "dimensions/*/*/**/region"),
    ),
)


def read_world(path: Location, blocks: BlockSources, box: Box, progress: Progress) -> Contents:
    loader = open_source(path, blocks).loader(with_light=True)
    loader.load(box, progress)
    if loader.contents.store.bounds is None:
        raise nothing_loaded(path, box)
    return loader.contents


def nothing_loaded(path: Location, box: Box) -> FormatError:
    within = "" if box == EVERYWHERE else f" between {box.low} and {box.high}"
    return FormatError(f"{path}: there are no finished chunks or other cells{within}")


def open_source(location: Location, blocks: BlockSources) -> Source:
    """Returns a world's main dimension."""
    path, definitions = _finished(location), definition_paths(blocks)
    if is_store(path):
        if definitions:
            raise ValueError(
                f"{path}: a store holds its own block definitions, and takes no others"
            )
        return ZarrSource(path)
    for ending, open_file in WHOLE_FILES.items():
        if path.is_file() and path.name.lower().endswith(ending):
            return open_file(path, definitions)
    for game in _GAMES:
        for folder in game.main_folders:
            if regions := _regions_in(path / folder, game):
                return game.source(regions, definitions)
    suffixes = [game.source.region_type.suffix for game in _GAMES]
    raise FormatError(
        f"{path}: not a world; expected Hytale regions (*{suffixes[0]}), Minecraft regions "
        f"(*{suffixes[1]}), a world folder with them, a store that voxjax saved, "
        f"or a file that ends in one of {', '.join(WHOLE_FILES)}"
    )


def open_dimensions(location: Location, blocks: BlockSources) -> list[Source]:
    """Returns every dimension of a Minecraft world, or every world of a Hytale universe.

    They have only the files that the game would read, and no renamed copies.
    """
    path, definitions = _finished(location), definition_paths(blocks)
    if is_store(path) or not path.is_dir():
        return [open_source(path, blocks)]
    for game in _GAMES:
        folders = {path / folder for folder in game.main_folders}
        folders.update(folder for pattern in game.other_folders for folder in path.glob(pattern))
        is_named = re.compile(game.source.region_type.name_pattern).fullmatch
        found = [
            [p for p in _regions_in(folder, game) if is_named(p.name)] for folder in sorted(folders)
        ]
        if any(found):
            return [game.source(regions, definitions) for regions in found if regions]
    open_source(path, blocks)  # it says what is wrong, unless that is only the names
    raise FormatError(f"{path}: no region in it has the name that the game would look for")


def definition_paths(blocks: BlockSources) -> list[Path]:
    listed = [blocks] if isinstance(blocks, str | os.PathLike) else blocks or []
    return [existing(source) for source in listed]


def existing(location: Location) -> Path:
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    return path


def _finished(location: Location) -> Path:
    path = existing(location)
    if (path / UNFINISHED).exists():
        raise FormatError(f"{path}: it is half of a copy; repeat the `relight` that was writing it")
    return path


def _regions_in(path: Path, game: _Game) -> list[Path]:
    suffix = game.source.region_type.suffix
    if not path.is_dir():
        return [path] if path.name.endswith(suffix) else []
    # Archives made on a Mac hold a hidden twin of every file.
    return sorted(path.glob(f"[!.]*{suffix}"))
