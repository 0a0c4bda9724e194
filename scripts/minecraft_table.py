"""Regenerates the facts about Minecraft's blocks from the minecraft-data package.

npm pack minecraft-data && tar xzf minecraft-data-*.tgz
python scripts/minecraft_table.py package 26.1
"""

import argparse
import collections
import itertools
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.formats.trees import Tree

FOLDER = Path(__file__).parents[1] / "pipelines" / "formats" / "minecraft"

# What the states of 1.13 are called now, as patterns and their replacements.
RESPELLINGS = {
    r"^minecraft:": "",
    r"^sign\b": "oak_sign",
    r"^wall_sign\b": "oak_wall_sign",
    r"^grass$": "short_grass",
    r"^grass_path$": "dirt_path",
    r"^stone_slab\b": "smooth_stone_slab",
    r"^cauldron\[level=0]": "cauldron",
    r"^cauldron\[": "water_cauldron[",
    r"shape=outer_right": "shape=straight",  # corners were never stored; the package errs here
    r"_wall\[.*": "_wall",  # nor were a wall's sides, and the package leaves out its post
}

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
    return {
        state["name"]: list(map(str, state.get("values", ["true", "false"])))
        for state in block.get("states", [])
    }


def default_properties(block: Tree) -> dict[str, str]:
    """States are numbered through the properties' values, with the last changing fastest."""
    values = values_of(block)
    states = list(itertools.product(*values.values()))
    return dict(zip(values, states[block["defaultState"] - block["minStateId"]], strict=True))


def first_versions(package: Package) -> dict[str, dict[str, int]]:
    """Returns the release that brought each block, under "", and those of its later properties."""
    firsts: dict[str, dict[str, int]] = {}
    for game, version in package.releases().items():
        for block in package.read(game, "blocks"):
            if block["name"] not in firsts:
                firsts[block["name"]] = dict.fromkeys(["", *values_of(block)], version)
            for key in values_of(block):
                firsts[block["name"]].setdefault(key, version)
    return {
        name: {key: version for key, version in each.items() if not key or version > each[""]}
        for name, each in firsts.items()
    }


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
            "collision": collision_of(block, collisions, shapes),
            "since": firsts[block["name"]],
        }
        names[json.dumps(facts)].append(block["name"])
    groups = [{"names": " ".join(sorted(each)), **json.loads(key)} for key, each in names.items()]
    return sorted(groups, key=lambda group: group["names"]), list(shapes)


def numbered_blocks(legacy: dict[str, str]) -> dict[int, dict[int, str]]:
    """Returns the state of each block number and data value from before 1.13, in order."""
    blocks: dict[int, dict[int, str]] = {}
    for number, data in sorted(tuple(map(int, pair.split(":"))) for pair in legacy):
        state = legacy[f"{number}:{data}"]
        for pattern, replacement in RESPELLINGS.items():
            state = re.sub(pattern, replacement, state)
        blocks.setdefault(number, {})[data] = state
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
    table = f'{{"source": "{source}", "groups": [\n{groups}\n], "shapes": [\n{shapes}\n]}}\n'
    (FOLDER / "blocks.json").write_text(table)

    numbered = numbered_blocks(package.read("common", "legacy")["blocks"])
    source = f"Minecraft 1.12, {credit}"
    rows = ",\n".join(f'"{number}": {json.dumps(states)}' for number, states in numbered.items())
    (FOLDER / "numbered.json").write_text(f'{{"source": "{source}", "blocks": {{\n{rows}\n}}}}\n')


if __name__ == "__main__":
    main()
