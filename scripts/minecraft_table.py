"""Regenerates the facts about Minecraft's blocks from the minecraft-data package.

npm pack minecraft-data && tar xzf minecraft-data-*.tgz
python scripts/minecraft_table.py package 26.1
"""

import argparse
import collections
import json
import re
from pathlib import Path
from typing import Any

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

# The properties that the rules in states.py and shapes.py read.
LIGHT_PROPERTIES = {
    "berries",
    "candles",
    "charges",
    "extended",
    "eye",
    "layers",
    "lit",
    "pickles",
    "trial_spawner_state",
    "vault_state",
    "waterlogged",
}
PROPERTIES_BY_ENDING = {
    "_shelf": {"facing"},
    "_slab": {"type"},
    "_stairs": {"facing", "half", "shape"},
    "ladder": {"facing"},
    "light": {"level"},
    "piston": {"facing"},
    "piston_head": {"facing"},
}


def default_properties(block: dict[str, Any]) -> dict[str, str]:
    """States are numbered through the properties' values, with the last changing fastest."""
    wanted = LIGHT_PROPERTIES.union(
        *(keys for ending, keys in PROPERTIES_BY_ENDING.items() if block["name"].endswith(ending))
    )
    number, defaults = block["defaultState"] - block["minStateId"], {}
    for state in reversed(block["states"]):
        number, place = divmod(number, state["num_values"])
        if state["name"] in wanted:
            defaults[state["name"]] = state.get("values", ["true", "false"])[place]
    return defaults


def group_blocks(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Most blocks are alike, so the table lists each set of facts once, with all its names."""
    names = collections.defaultdict(list)
    for block in blocks:
        defaults = tuple(sorted(default_properties(block).items()))
        collides = block["boundingBox"] != "empty"
        names[block["filterLight"], block["emitLight"], collides, defaults].append(block["name"])
    return [
        {
            "opacity": opacity,
            "emission": emission,
            "collides": collides,
            "defaults": dict(defaults),
            "names": " ".join(sorted(group)),
        }
        for (opacity, emission, collides, defaults), group in sorted(names.items())
    ]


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

    version = json.loads((arguments.package / "package.json").read_bytes())["version"]
    data = arguments.package / "minecraft-data" / "data" / "pc"
    credit = f"from PrismarineJS/minecraft-data {version} (MIT licence)"

    groups = group_blocks(json.loads((data / arguments.game / "blocks.json").read_bytes()))
    source, rows = f"Minecraft {arguments.game}, {credit}", ",\n".join(map(json.dumps, groups))
    (FOLDER / "blocks.json").write_text(f'{{"source": "{source}", "groups": [\n{rows}\n]}}\n')

    numbered = numbered_blocks(json.loads((data / "common" / "legacy.json").read_bytes())["blocks"])
    source = f"Minecraft 1.12, {credit}"
    rows = ",\n".join(f'"{number}": {json.dumps(states)}' for number, states in numbered.items())
    (FOLDER / "numbered.json").write_text(f'{{"source": "{source}", "blocks": {{\n{rows}\n}}}}\n')


if __name__ == "__main__":
    main()
