"""A dimension's sky and height, from its type in the save or in the save's data packs."""

import dataclasses
import enum
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from pipelines.formats.minecraft import saves, versions
from pipelines.formats.minecraft.saves import END, NETHER, OVERWORLD
from pipelines.formats.trees import Tree, field, parse_json, whole_number
from pipelines.support.errors import FormatError, reading

SIDE = 16
"""The side of one of the game's sections, in cells."""

CLASSIC_SECTIONS, DEEP_SECTIONS = range(16), range(-4, 20)

_FURTHEST_Y = 2032
_GENERATION_FILE = "data/minecraft/world_gen_settings.dat"
_GENERATION_TAGS = ("dimensions", "type", "generator", "has_skylight", "min_y", "height")
_PACK_TAGS = ("DataPacks", "Enabled", "Disabled")


class SkyIn(enum.IntEnum):
    """Which of a dimension's chunks have sky light. The value is the first such `DataVersion`."""

    ALL = 0
    RECENT = versions.SKY_IN_THE_END
    NONE = 1 << 31


_BUILT_IN_SKIES = {
    OVERWORLD: SkyIn.ALL,
    "minecraft:overworld_caves": SkyIn.ALL,
    NETHER: SkyIn.NONE,
    END: SkyIn.RECENT,
}


@dataclasses.dataclass(frozen=True)
class Dimension:
    """What a save says of one of its dimensions.

    Attributes:
        sky: None if the type was not found, so that the chunks must tell.
        sections: The y of the sections in its height. None if the chunks must tell.
        deep_from: The first version whose chunks have that height. Older ones have y 0 to 255.
        game_version: That of the game which last opened the save, or 0.
        is_generated_overworld: Whether it is the overworld, and not a flat one.
    """

    sky: SkyIn | None = None
    sections: range | None = None
    deep_from: int = versions.CUSTOM_HEIGHTS
    game_version: int = 0
    is_generated_overworld: bool = False

    def sections_at(self, version: int) -> range | None:
        """Returns the sections in the height of a chunk of this version, if they are known."""
        return self.sections if version >= self.deep_from else CLASSIC_SECTIONS

    def discards_light(self, version: int, is_lit: bool) -> bool:
        """Returns whether the save's game will discard the light of a chunk of this version."""
        return versions.upgrade_discards_light(
            version,
            self.game_version,
            is_lit=is_lit,
            in_generated_overworld=self.is_generated_overworld,
        )


def read_dimension(region_file: Path) -> Dimension:
    """Describes the dimension that a region belongs to, as far as the files around it tell."""
    save, name = saves.home_of(region_file)
    if save is None or name is None:
        return Dimension()
    level = saves.read_level(save, ("WorldGenSettings", name, *_GENERATION_TAGS, *_PACK_TAGS))
    with reading(save):
        packs = _DataPacks(save, level or {})
        entry = packs.find("dimension", name) or _saved_entry(save, name, level or {})
        generator = field(field(entry, "generator", dict, {}), "type", str, "noise")
        # Without an entry, a built-in dimension's name still tells its sky, but not its height.
        described = _describe_type(entry.get("type", name), packs, is_named="type" in entry)
        return dataclasses.replace(
            described,
            game_version=saves.game_version(level),
            is_generated_overworld=name == OVERWORLD and generator.endswith("noise"),
        )


class _DataPacks:
    """The folders and zips in a save's `datapacks` that the game loads."""

    def __init__(self, save: Path, level: Tree) -> None:
        choices = field(level, "DataPacks", dict, {})
        enabled, disabled = (field(choices, key, list, []) for key in ("Enabled", "Disabled"))
        folder = saves.main_save(save) / "datapacks"
        present = {f"file/{path.name}": path for path in sorted(folder.glob("*"))}
        # The game enables a pack that is new to it, on top of the others.
        new = [name for name in present if name not in enabled and name not in disabled]
        self._paths = [present[name] for name in (*map(str, enabled), *new) if name in present]

    def find(self, kind: str, name: str) -> Tree | None:
        """Returns a JSON file from the last pack that has it."""
        namespace, _, own_name = _with_namespace(name).partition(":")
        member = f"data/{namespace}/{kind}/{own_name}.json"
        for path in reversed(self._paths):
            with reading(f"datapacks/{path.name}: {member}"):
                if (data := _read_member(path, member)) is not None:
                    return parse_json(data)
        return None


def _read_member(pack: Path, member: str) -> bytes | None:
    if pack.is_dir():
        return (pack / member).read_bytes() if (pack / member).is_file() else None
    if not zipfile.is_zipfile(pack):  # the game ignores such files too
        return None
    try:
        with zipfile.ZipFile(pack) as archive:
            return archive.read(member) if member in archive.namelist() else None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
        raise FormatError(f"it cannot be unpacked: {error}") from error


def _saved_entry(save: Path, name: str, level: Tree) -> Tree:
    """Returns the type and the generator that the save itself records for a dimension."""
    for settings in _generation_settings(save, name, level):
        if entry := field(field(settings, "dimensions", dict, {}), name, dict, None):
            return entry
    return {}


def _generation_settings(save: Path, name: str, level: Tree) -> Iterator[Tree]:
    papers_own = save.joinpath("dimensions", *name.split(":"))
    for folder in (papers_own, save):
        tags = saves.read_saved_tags(folder / _GENERATION_FILE, ("data", name, *_GENERATION_TAGS))
        yield field(tags or {}, "data", dict, {})
    yield field(level, "WorldGenSettings", dict, {})


def _describe_type(given: object, packs: _DataPacks, is_named: bool) -> Dimension:
    """Takes a type's own tags, or its name."""
    if isinstance(given, dict):
        return _custom_type(given)
    name = _with_namespace(str(given))
    if tree := packs.find("dimension_type", name):
        with reading(f"the dimension type {name}"):
            return _custom_type(tree)
    sky = _BUILT_IN_SKIES.get(name)
    if sky is None or not is_named:
        return Dimension(sky)
    if sky is SkyIn.ALL:
        return Dimension(sky, DEEP_SECTIONS, deep_from=versions.DEEP_OVERWORLD)
    return Dimension(sky, CLASSIC_SECTIONS)


def _custom_type(tree: Tree) -> Dimension:
    bottom, height = whole_number(tree, "min_y", 0), whole_number(tree, "height", 256)
    top = bottom + height
    if bottom % SIDE or top % SIDE or not -_FURTHEST_Y <= bottom < top <= _FURTHEST_Y:
        raise FormatError(
            f"min_y {bottom} and height {height} must be multiples of {SIDE} that keep within "
            f"{_FURTHEST_Y:,} of 0"
        )
    sky = SkyIn.ALL if field(tree, "has_skylight", int, True) else SkyIn.NONE
    return Dimension(sky, range(bottom // SIDE, top // SIDE))


def _with_namespace(name: str) -> str:
    return name if ":" in name else f"minecraft:{name}"
