"""What is known of each of Minecraft's blocks, whatever its state.

The facts in `blocks.json` come from the minecraft-data package, by way of
`scripts/minecraft_table.py`.
"""

import functools
import importlib.resources
import itertools
import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.boxes import COMPASS, Boxes, turned
from pipelines.formats.minecraft.spelling import Properties
from pipelines.formats.trees import Tree

DYES = (
    *("white", "light_gray", "gray", "black", "brown", "red", "orange", "yellow"),
    *("lime", "green", "cyan", "light_blue", "blue", "purple", "magenta", "pink"),
)

# The blocks of 26.3 that are like no other: the property that chooses their boxes, with its
# default first, and the boxes as they face north.
_STRAW = (0, 0, 0, 16, 4, 16)
_NEWEST_SHAPES: dict[str, tuple[str, dict[str, Boxes]]] = {
    "straw_bed": ("part", {"foot": (_STRAW,), "head": (_STRAW, (0, 0, 0, 16, 5, 8))}),
    "shelf_mushroom": (
        "age",
        {
            "0": ((3, 9, 9, 13, 11, 16), (5, 8, 12, 11, 9, 16)),
            "1": ((1, 8, 6, 15, 11, 16), (4, 6, 10, 12, 8, 16)),
        },
    ),
}


class Facts(NamedTuple):
    """One block's row of the table.

    Attributes:
        opacity: Of its default state, as is `emission`.
        defaults: Each of its properties, with the default value.
        values: The legal values of each property.
        collision_by: The properties that its collision boxes go by, with their values.
        collisions: The boxes for each mix of those values, with the last changing fastest.
        since: The `DataVersion` that brought it, under "", and those of any later property or
            `property=value`.
        model: The block of the table that it is like, which as a rule is itself.
    """

    opacity: int
    emission: int
    defaults: Properties
    values: Mapping[str, list[str]]
    collision_by: Mapping[str, list[str]]
    collisions: list[str]
    since: Mapping[str, int]
    model: str

    def collision(self, properties: Properties) -> Boxes:
        """Takes all of a state's properties. A value that the game lacks is a `ValueError`."""
        place = 0
        for key, values in self.collision_by.items():
            place = place * len(values) + values.index(properties[key])
        return _parse_boxes(self.collisions[place])


@functools.cache
def known_blocks() -> dict[str, Facts]:
    """Returns the facts by today's names."""
    table = _table()
    facts: dict[str, Facts] = {}
    for group in table["groups"]:
        shared = _facts_of(group, table["shapes"])
        facts |= {name: Facts(*shared[:-1], name) for name in group["names"].split()}
    newer = {versions.SULFUR: _blocks_of_26_2(), versions.POPLARS: _blocks_of_26_3(facts.keys())}
    for version, models in newer.items():
        facts |= {name: facts[like]._replace(since={"": version}) for name, like in models.items()}
    return facts | {name: _newest_facts(name) for name in _NEWEST_SHAPES}


@functools.cache
def first_versions_of_items() -> dict[str, int]:
    """Returns the first release from 1.14 on that has each item, under any name that it had."""
    listed = _table()["items"].items()
    return {name: int(version) for version, names in listed for name in names.split()}


def _table() -> Tree:
    file = importlib.resources.files("pipelines.formats.minecraft") / "blocks.json"
    return json.loads(file.read_bytes())


def _facts_of(group: Tree, shapes: list[str]) -> Facts:
    by, boxes = group["collision"]["by"], [shapes[n] for n in group["collision"]["shapes"]]
    light = group["opacity"], group["emission"]
    values = {key: listed.split() for key, listed in group["values"].items()}
    return Facts(*light, group["defaults"], values, by, boxes, group["since"], model="")


@functools.cache
def _parse_boxes(text: str) -> Boxes:
    return tuple(tuple(map(float, box.split(","))) for box in text.split())


def _newest_facts(name: str) -> Facts:
    key, by_value = _NEWEST_SHAPES[name]
    by = {key: list(by_value), "facing": list(COMPASS)}
    boxes = itertools.starmap(turned, itertools.product(by_value.values(), COMPASS))
    spelled = [" ".join(",".join(map(str, box)) for box in each) for each in boxes]
    defaults = {key: values[0] for key, values in by.items()}
    return Facts(0, 0, defaults, by, by, spelled, {"": versions.POPLARS}, name)


def _blocks_of_26_2() -> dict[str, str]:
    """Returns blocks that the table lacks, each with one that it is like."""
    models = {"potent_sulfur": "stone", "sulfur_spike": "pointed_dripstone"}
    for rock in ("sulfur", "cinnabar"):
        cubes = (rock, f"polished_{rock}", f"{rock}_bricks", f"chiseled_{rock}")
        models |= dict.fromkeys(cubes, "stone")
        for base in (rock, f"polished_{rock}", f"{rock}_brick"):
            models |= {f"{base}_{cut}": f"tuff_{cut}" for cut in ("slab", "stairs", "wall")}
    return models


def _blocks_of_26_3(known: Iterable[str]) -> dict[str, str]:
    models = {"red_shrub": "bush"}
    for dye, base, cut in itertools.product(DYES, ("wool", "concrete"), ("slab", "stairs")):
        models[f"{dye}_{base}_{cut}"] = f"tuff_{cut}"
    for name in known:
        if re.fullmatch(r"(stripped_|potted_)?oak_(?!leaves)\w+", name):
            models[name.replace("oak", "poplar")] = name
    return models | {f"{dye}_poplar_leaves": "oak_leaves" for dye in ("red", "orange", "yellow")}
