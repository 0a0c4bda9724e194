"""Finds out what kind of world a path holds, and opens it as a source."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.formats import refusals
from pipelines.formats.hytale.prefabs import open_binary_prefab, open_json_prefab
from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.minecraft import saves
from pipelines.formats.minecraft.schematics import open_schematic
from pipelines.formats.minecraft.source import MinecraftSource
from pipelines.formats.shell.reader import open_map
from pipelines.formats.source import Source
from pipelines.formats.vox.reader import open_vox
from pipelines.formats.zarr.layout import is_store
from pipelines.formats.zarr.reader import ZarrSource
from pipelines.formats.zarr.swap import finish_swap
from pipelines.support.errors import FormatError
from pipelines.support.work import Progress
from pipelines.voxels.boxes import EVERYWHERE, CellBox
from pipelines.voxels.contents import Contents

Location = str | os.PathLike[str]
BlockSources = Location | Sequence[Location] | None

UNFINISHED = ".voxjax-unfinished"
"""Lies in a copy of a world for as long as that is being written."""

WHOLE_FILES = {
    ".vox": open_vox,
    **dict.fromkeys((".schem", ".schematic", ".litematic", ".nbt"), open_schematic),
    ".lpf": open_binary_prefab,
    ".prefab.json": open_json_prefab,
    ".json": open_map,
}
_HYTALE_WORLDS = ("{}/chunks", "worlds/{}/chunks", "universe/worlds/{}/chunks")


class _Folders(NamedTuple):
    """Where a game's regions may lie within the folder that is given."""

    main: list[Path]  # likeliest first
    others: list[Path]


class _GameLayout(NamedTuple):
    source: type[HytaleSource | MinecraftSource]
    folders: Callable[[Path], _Folders]
    passed_over: Callable[[Path], list[str]]


class Dimensions(NamedTuple):
    """All of a save's dimensions, and what else it has that is not among them, with the reason."""

    sources: list[Source]
    passed_over: list[str]


def _hytale_folders(path: Path) -> _Folders:
    main = [path, path / "chunks", *(path / each.format("default") for each in _HYTALE_WORLDS)]
    every = {folder for each in _HYTALE_WORLDS for folder in path.glob(each.format("*"))}
    return _Folders(main, sorted(every.difference(main)))


def _hytale_passed_over(path: Path) -> list[str]:
    return [f"{world}: {refusals.ROCKSDB}" for world in refusals.rocksdb_worlds(path)]


def _minecraft_folders(path: Path) -> _Folders:
    overworld, *others = saves.region_folders(path)
    return _Folders([path, overworld], others)


_GAMES = (
    _GameLayout(HytaleSource, _hytale_folders, _hytale_passed_over),
    _GameLayout(MinecraftSource, _minecraft_folders, saves.passed_over),
)


def read_world(source: Source, path: Location, box: CellBox, progress: Progress) -> Contents:
    """Loads a box of a source with its light and payloads. It is an error if nothing is there."""
    loader = source.loader(with_light=True, with_payloads=True)
    loader.load(box, progress)
    if loader.contents.store.bounds is None:
        raise nothing_loaded(path, box, list(loader.contents.warnings))
    loader.contents.note_states_read()
    return loader.contents


def nothing_loaded(path: Location, box: CellBox, damage: Sequence[str]) -> FormatError:
    within = "" if box == EVERYWHERE else f" between {box.low} and {box.high}"
    cause = f"; {damage[0]}" if damage else ""
    return FormatError(f"{path}: there are no finished chunks or other cells{within}{cause}")


def open_source(location: Location, blocks: BlockSources, skip_damaged: bool = False) -> Source:
    """Returns a world's main dimension, or its only one."""
    source = _open_main(_finished(location), definition_paths(blocks))
    source.skips_damage = skip_damaged
    return source


def _open_main(path: Path, definitions: list[Path]) -> Source:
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
        if regions := _main_regions(path, game):
            return game.source(regions, definitions)
    suffixes = [game.source.region_type.suffix for game in _GAMES]
    expected = (
        f"not a world; expected Hytale regions (*{suffixes[0]}), Minecraft regions "
        f"(*{suffixes[1]}), a world folder with them, a store that voxjax saved, "
        f"or a file that ends in one of {', '.join(WHOLE_FILES)}"
    )
    raise FormatError(f"{path}: {refusals.why_not_a_world(path) or expected}")


def _main_regions(path: Path, game: _GameLayout) -> list[Path]:
    main, others = game.folders(path)
    for folder in main:
        if regions := _regions_in(folder, game):
            return regions
    found = [regions for folder in others if (regions := _regions_in(folder, game))]
    if len(found) > 1:
        names = ", ".join(
            regions[0].parent.parent.relative_to(path).as_posix() for regions in found
        )
        raise FormatError(f"{path}: it has no main dimension; give one of its folders {names}")
    return found[0] if found else []


def open_dimensions(location: Location, blocks: BlockSources) -> Dimensions:
    """Returns every dimension of a Minecraft world, or every world of a Hytale universe.

    They have only the files that the game would read, and no renamed copies.
    """
    path, definitions = _finished(location), definition_paths(blocks)
    if is_store(path) or not path.is_dir():
        return Dimensions([open_source(path, blocks)], [])
    for game in _GAMES:
        is_named = re.compile(game.source.region_type.name_pattern).fullmatch
        main, others = game.folders(path)
        found = [_regions_in(folder, game) for folder in sorted({*main, *others})]
        named = [[file for file in regions if is_named(file.name)] for regions in found]
        if any(named):
            copies = [
                f"{file}: the game does not look for a region of this name"
                for regions in found
                for file in regions
                if not is_named(file.name)
            ]
            sources: list[Source] = [game.source(files, definitions) for files in named if files]
            return Dimensions(sources, [*game.passed_over(path), *copies])
    open_source(path, blocks)  # it says what is wrong, unless that is only the names
    raise FormatError(f"{path}: no region in it has the name that the game would look for")


def is_named_as_a_file(path: Path) -> bool:
    """Returns whether a name is that of a file that voxjax reads, and so not for a new store."""
    regions = (game.source.region_type.suffix for game in _GAMES)
    return path.name.lower().endswith((*WHOLE_FILES, *regions)) and not is_store(path)


def definition_paths(blocks: BlockSources) -> list[Path]:
    listed = [blocks] if isinstance(blocks, str | os.PathLike) else blocks or []
    return [existing(source) for source in listed]


def existing(location: Location) -> Path:
    """Checks a path that is to be read. If it is a store in mid-swap, that is finished first."""
    path = Path(location).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    finish_swap(path)
    return path


def _finished(location: Location) -> Path:
    path = existing(location)
    if (path / UNFINISHED).exists():
        raise FormatError(f"{path}: it is half of a copy; repeat the `relight` that was writing it")
    return path


def _regions_in(path: Path, game: _GameLayout) -> list[Path]:
    suffix = game.source.region_type.suffix
    if not path.is_dir():
        return [path] if path.name.endswith(suffix) else []
    # Archives made on a Mac hold a hidden twin of every file.
    return sorted(path.glob(f"[!.]*{suffix}"))
