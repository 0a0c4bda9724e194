"""Regenerates the facts about Minecraft's blocks from the minecraft-data package.

npm pack minecraft-data && tar xzf minecraft-data-*.tgz
python scripts/minecraft_table.py package 26.1
"""

import argparse
import collections
import json
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parents[1] / "pipelines" / "formats" / "minecraft" / "blocks.json"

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


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("package", type=Path, help="the unpacked minecraft-data package")
    parser.add_argument("game", help="the version of the game")
    arguments = parser.parse_args()

    version = json.loads((arguments.package / "package.json").read_bytes())["version"]
    source = arguments.package / "minecraft-data" / "data" / "pc" / arguments.game / "blocks.json"
    credit = f"Minecraft {arguments.game}, from PrismarineJS/minecraft-data {version} (MIT licence)"
    rows = ",\n".join(map(json.dumps, group_blocks(json.loads(source.read_bytes()))))
    TABLE.write_text(f'{{"source": {json.dumps(credit)}, "groups": [\n{rows}\n]}}\n')


if __name__ == "__main__":
    main()
