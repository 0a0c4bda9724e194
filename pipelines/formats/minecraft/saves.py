"""The folders of a Minecraft save: where each dimension's regions lie, and its `level.dat`."""

import os
from pathlib import Path
from typing import NamedTuple

from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.compression import GZIP, decompress
from pipelines.formats.minecraft.nbt import read_tags
from pipelines.formats.trees import Tree, field
from pipelines.support.errors import FormatError

OVERWORLD, NETHER, END = "minecraft:overworld", "minecraft:the_nether", "minecraft:the_end"
LEVEL_FILES = ("level.dat", "level.dat_old")  # the game turns to the second if the first is bad

_OLD_FOLDERS = {OVERWORLD: "region", NETHER: "DIM-1/region", END: "DIM1/region"}
_IDS_BY_FOLDER = {"DIM-1": NETHER, "DIM1": END, "the_nether": NETHER, "the_end": END}
_SERVER_SUFFIXES = ("_nether", "_the_end")  # of the saves that Bukkit keeps beside the main one
_LARGEST_LEVEL = 1 << 28  # bytes; mods keep their registries there


class Home(NamedTuple):
    """The save that a folder of regions belongs to, and its dimension, as far as they are known."""

    save: Path | None = None
    dimension: str | None = None


def home_of(region_file: Path) -> Home:
    """Finds a region's save and dimension from the names of the folders above it."""
    # A dimension may be a link to a folder of another name, or be reached by a link.
    as_named = _home_by_names(Path(os.path.normpath(region_file.absolute())).parent)
    return as_named if as_named.dimension else _home_by_names(region_file.resolve().parent)


def _home_by_names(regions: Path) -> Home:
    folder = regions.parent
    for above in folder.parents[1:]:
        if above.name == "dimensions" and _is_dimension(folder, within=above):
            namespace, *name = folder.relative_to(above).parts
            return Home(above.parent, f"{namespace}:{'/'.join(name)}")
    if is_save(folder):
        return Home(folder, OVERWORLD if regions.name == "region" else None)
    if folder.name in _IDS_BY_FOLDER:
        return Home(folder.parent, _IDS_BY_FOLDER[folder.name])
    return Home()


def _is_dimension(folder: Path, within: Path) -> bool:
    """Returns whether a folder is one of a save's dimensions.

    A user's own folder may be called `dimensions` too, and hold whole saves.
    """
    return is_save(within.parent) or not (is_save(folder) or folder.name.startswith("DIM"))


def is_save(folder: Path) -> bool:
    return any((folder / name).is_file() for name in LEVEL_FILES)


def read_saved_tags(path: Path, names: tuple[str, ...]) -> Tree | None:
    """Returns the wanted tags of a `.dat` file, or None if it is absent or cannot be read."""
    try:
        data = decompress(path.read_bytes(), GZIP, _LARGEST_LEVEL)
        return read_tags(data, names).as_tree()
    except (FormatError, FileNotFoundError, NotADirectoryError):
        return None


def read_level(save: Path, names: tuple[str, ...] = ()) -> Tree | None:
    """Returns `DataVersion` and the wanted tags from the `Data` of a save's `level.dat`."""
    for file in LEVEL_FILES:
        tags = read_saved_tags(save / file, ("Data", "DataVersion", *names)) or {}
        if isinstance(data := tags.get("Data"), dict):
            return data
    return None


def game_version(level: Tree | None) -> int:
    """Returns the version of the game that last opened a save, or 0 if that is not known."""
    return field(level or {}, "DataVersion", int, 0)


def main_save(save: Path) -> Path:
    """Returns the overworld's save for a server's Nether or End, and else the save itself."""
    for suffix in _SERVER_SUFFIXES:
        if save.name.endswith(suffix) and save.name != suffix:
            main = save.with_name(save.name.removesuffix(suffix))
            if is_save(main):
                return main
    return save


def region_folders(path: Path) -> list[Path]:
    """Lists the folders in which the game looks for regions, with the overworld's first."""
    built_in = [live for live, _ in _live_and_stale_folders(path)]
    others = {*path.glob("DIM*/region"), *path.glob("dimensions/*/*/**/region")}
    known = {folder for dimension in _OLD_FOLDERS for folder in _both_folders(path, dimension)}
    return [*built_in, *sorted(others - known)]


def passed_over(path: Path) -> list[str]:
    """Lists what belongs to a save and is not among its `region_folders`, each with the reason."""
    notes = [
        f"{stale}: it is stale, since the game reads {live.relative_to(path).as_posix()}"
        for live, stale in _live_and_stale_folders(path)
        if stale
    ]
    save = Path(os.path.normpath(path.absolute()))
    main = main_save(save)
    for sibling in (main, *(Path(f"{main}{suffix}") for suffix in _SERVER_SUFFIXES)):
        if sibling != save and sibling.is_dir() and any(map(_has_regions, region_folders(sibling))):
            notes.append(f"{sibling}: the server keeps it as a save of its own; relight it too")
    if is_save(path) and read_level(path) is None:
        notes.append(f"{path / LEVEL_FILES[0]}: it cannot be read, so the chunks gave the heights")
    return notes


def _live_and_stale_folders(path: Path) -> list[tuple[Path, Path | None]]:
    """Returns each built-in dimension's folder, and the one in the other layout if it lingers."""
    pairs: list[tuple[Path, Path | None]] = []
    for dimension in _OLD_FOLDERS:
        old, new = _both_folders(path, dimension)
        if not (_has_regions(old) and _has_regions(new)):
            pairs.append((new if _has_regions(new) else old, None))
        elif 0 < game_version(read_level(path)) < versions.DIMENSIONS_FOLDER:
            pairs.append((old, new))
        else:
            pairs.append((new, old))
    return pairs


def _both_folders(path: Path, dimension: str) -> tuple[Path, Path]:
    new = path.joinpath("dimensions", *dimension.split(":"), "region")
    return path / _OLD_FOLDERS[dimension], new


def _has_regions(folder: Path) -> bool:
    return folder.is_dir() and any(folder.glob("r.*.mca"))
