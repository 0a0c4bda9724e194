"""Regenerates the facts about Minecraft's blocks from the minecraft-data package.

npm pack minecraft-data && tar xzf minecraft-data-*.tgz
python scripts/minecraft_table.py package 26.1
"""

import argparse
import collections
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.formats.minecraft.spelling import State, make_state, parse_state
from pipelines.formats.minecraft.upgrades import modernised, upgraded
from pipelines.formats.trees import Tree

FOLDER = Path(__file__).parents[1] / "pipelines" / "formats" / "minecraft"

# The package's table of numbered blocks, as patterns and their replacements.
CORRECTIONS = {
    r"shape=outer_right": "shape=straight",  # corners were never stored; the package errs here
    r"_wall\[.*": "_wall",  # nor were a wall's sides, and the package leaves out its post
}
LEVER, BUTTONS, COMPARATORS, TRAPDOORS = 69, (77, 143), (149, 150), (96, 167)
POWERED = 8  # in a block's data
FLATTENED = 1519  # the version whose states the package gives for numbered blocks
WIRE = 55  # its sides were never stored, so no upgrade is to connect them

WANDERING = ("bamboo", "pointed_dripstone")
FIRST_GAME = "1.14"  # the oldest that voxjax writes for


class Package:
    """The Java edition's files in the unpacked package."""

    def __init__(self, folder: Path) -> None:
        self.version = json.loads((folder / "package.json").read_bytes())["version"]
        self._data = folder / "minecraft-data" / "data"
        self._folders = json.loads((self._data / "dataPaths.json").read_bytes())["pc"]

    def read(self, game: str, name: str) -> Any:
        folder = self._folders[game][name] if game in self._folders else f"pc/{game}"
        return json.loads((self._data / folder / f"{name}.json").read_bytes())

    def releases(self) -> dict[str, int]:
        """Returns the `DataVersion` of each release that has a list of blocks, oldest first."""
        listed = self.read("common", "protocolVersions")
        known = {row["minecraftVersion"]: row.get("dataVersion", 0) for row in listed}
        games = [game for game in self._folders if re.fullmatch(r"[0-9.]+", game)]
        games = [game for game in games if known.get(game, 0) >= known[FIRST_GAME]]
        return {game: known[game] for game in sorted(games, key=known.__getitem__)}


def values_of(block: Tree) -> dict[str, list[str]]:
    return {state["name"]: property_values(state) for state in block.get("states", [])}


def property_values(state: Tree) -> list[str]:
    """Lists a property's values. The package lists none for a flag, nor for some numbers."""
    if state["type"] == "bool":
        return ["true", "false"]
    return [str(value).lower() for value in state.get("values", range(state["num_values"]))]


def default_properties(block: Tree) -> dict[str, str]:
    """States are numbered through the properties' values, with the last changing fastest."""
    values = values_of(block)
    states = list(itertools.product(*values.values()))
    return dict(zip(values, states[block["defaultState"] - block["minStateId"]], strict=True))


def states_covering(block: Tree) -> Iterator[State]:
    """Yields a block's bare name, and then a state for each value of each property."""
    yield State(block["name"], ())
    for key, values in values_of(block).items():
        yield from (make_state(block["name"], {key: value}) for value in values)


def first_versions(package: Package) -> dict[str, dict[str, int]]:
    """Returns the release that brought each block, under "", and those of its later parts.

    A part is a property, or a value as `property=value`. All are spelled as they are today.
    """
    firsts = collections.defaultdict[str, dict[str, int]](dict)
    for game, version in package.releases().items():
        for block in package.read(game, "blocks"):
            for name, properties in map(modernised, states_covering(block)):
                for part in ("", *(key for key, _ in properties), *map("=".join, properties)):
                    firsts[name].setdefault(part, version)
    return {name: later_parts(each) for name, each in firsts.items()}


def later_parts(firsts: dict[str, int]) -> dict[str, int]:
    """Leaves out the properties that came with their block, and the values with their property."""
    return {
        part: version
        for part, version in firsts.items()
        if not part or version > firsts[part.rpartition("=")[0]]
    }


def items_by_first_version(package: Package) -> dict[int, str]:
    seen, names = set[str](), {}
    for game, version in package.releases().items():
        if new := {item["name"] for item in package.read(game, "items")} - seen:
            names[version], seen = " ".join(sorted(new)), seen | new
    return names


def collision_of(block: Tree, collisions: Tree, shapes: dict[str, int]) -> Tree:
    """Returns the properties that a block's boxes go by, and a shape for each of their values.

    Args:
        block: Its entry in the package.
        collisions: The package's boxes.
        shapes: The number of each shape so far. This block's new ones are added.
    """
    values, listed = values_of(block), collisions["blocks"][block["name"]]
    spelled = [spell_boxes(collisions["shapes"][str(n)], block["name"]) for n in np.ravel(listed)]
    numbers = [shapes.setdefault(boxes, len(shapes)) for boxes in spelled]
    table = np.resize(numbers, [len(each) for each in values.values()])
    matters = [bool(np.diff(table, axis=axis).any()) for axis in range(table.ndim)]
    return {
        "by": {key: values[key] for key in itertools.compress(values, matters)},
        "shapes": table[tuple(slice(None) if kept else 0 for kept in matters)].ravel().tolist(),
    }


def spell_boxes(boxes: list[list[float]], name: str) -> str:
    """Spells boxes in sixteenths. The package has those that wander as they lie at the origin."""
    corners = np.reshape(boxes, (-1, 2, 3)) * 16
    if name in WANDERING:
        corners -= (corners.mean(axis=(0, 1)) - 8) * (1, 0, 1)
    return " ".join(",".join(f"{part:g}" for part in box.ravel().round(4) + 0) for box in corners)


def block_table(package: Package, game: str) -> tuple[list[Tree], list[str]]:
    """Many blocks are alike, so the table lists each set of facts once, with all its names."""
    collisions, firsts = package.read(game, "blockCollisionShapes"), first_versions(package)
    names, shapes = collections.defaultdict(list), {"": 0}
    for block in package.read(game, "blocks"):
        facts = {
            "opacity": block["filterLight"],
            "emission": block["emitLight"],
            "defaults": default_properties(block),
            "values": {key: " ".join(values) for key, values in values_of(block).items()},
            "collision": collision_of(block, collisions, shapes),
            "since": firsts[block["name"]],
        }
        names[json.dumps(facts)].append(block["name"])
    groups = [{"names": " ".join(sorted(each)), **json.loads(key)} for key, each in names.items()]
    return sorted(groups, key=lambda group: group["names"]), list(shapes)


def games_own_properties(number: int, data: int, listed: str) -> dict[str, str]:
    """Returns the properties that the game gives a numbered block, where the package has others."""
    if number == LEVER and "face=wall" not in listed:
        return {"facing": "west" if data % POWERED in (0, 6) else "north"}
    if number in BUTTONS and "face=wall" not in listed:
        return {"facing": "north"}
    if number in COMPARATORS:
        return {"powered": str(bool(data & POWERED)).lower()}
    return {"powered": "false"} if number in TRAPDOORS else {}


def numbered_blocks(legacy: dict[str, str]) -> dict[int, dict[int, str]]:
    """Returns the state of each block number and data value from before 1.13, in order."""
    blocks: dict[int, dict[int, str]] = {}
    for number, data in sorted(tuple(map(int, pair.split(":"))) for pair in legacy):
        text = legacy[f"{number}:{data}"]
        for pattern, replacement in CORRECTIONS.items():
            text = re.sub(pattern, replacement, text)
        name, properties = parse_state(text)
        state = make_state(name, dict(properties) | games_own_properties(number, data, text))
        today = state if number == WIRE else upgraded(state, FLATTENED)
        blocks.setdefault(number, {})[data] = today.short
    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("package", type=Path, help="the unpacked minecraft-data package")
    parser.add_argument("game", help="the version of the game")
    arguments = parser.parse_args()

    package = Package(arguments.package)
    credit = f"from PrismarineJS/minecraft-data {package.version} (MIT licence)"

    groups, shapes = (
        ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
        for rows in block_table(package, arguments.game)
    )
    source = f"Minecraft {arguments.game}, {credit}"
    items = json.dumps(items_by_first_version(package), indent=0)
    lists = f'"groups": [\n{groups}\n], "shapes": [\n{shapes}\n], "items": {items}'
    (FOLDER / "blocks.json").write_text(f'{{"source": "{source}", {lists}}}\n')

    numbered = numbered_blocks(package.read("common", "legacy")["blocks"])
    source = f"Minecraft 1.12, {credit}"
    rows = ",\n".join(f'"{number}": {json.dumps(states)}' for number, states in numbered.items())
    numbers = json.dumps({block["name"]: block["id"] for block in package.read("1.12", "blocks")})
    lists = f'"blocks": {{\n{rows}\n}}, "numbers":\n{numbers}'
    (FOLDER / "numbered.json").write_text(f'{{"source": "{source}", {lists}}}\n')


if __name__ == "__main__":
    main()
