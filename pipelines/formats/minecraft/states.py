"""Each Minecraft block state's light and shape: facts per block, and rules over its properties.

The facts in `blocks.json` are those of each block's default state. They come from the
minecraft-data package, by way of `scripts/minecraft_table.py`.
"""

import dataclasses
import functools
import importlib.resources
import itertools
import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from jaxcore import Opacity
from pipelines.formats.minecraft.shapes import occlusion_of, shape_of
from pipelines.voxels.block import AIR_NAMES, Block

Properties = Mapping[str, str]

_RENAMED = {
    "chain": "iron_chain",
    "grass": "short_grass",
    "grass_path": "dirt_path",
    "sign": "oak_sign",
    "wall_sign": "oak_wall_sign",
}
_DYES = (
    *("white", "light_gray", "gray", "black", "brown", "red", "orange", "yellow"),
    *("lime", "green", "cyan", "light_blue", "blue", "purple", "magenta", "pink"),
)
_OPACITIES = {0: Opacity.TRANSPARENT, 1: Opacity.SEMITRANSPARENT, 15: Opacity.SOLID}
_FLUIDS_ALONE = {"water": "water", "bubble_column": "water", "lava": "lava"}
_ALWAYS_IN_WATER = {"kelp", "kelp_plant", "seagrass", "tall_seagrass"}

# The first ending that fits a name decides.
_EMISSION_WHEN_LIT = {
    "furnace": 13,
    "smoker": 13,
    "redstone_ore": 9,
    "redstone_torch": 7,
    "redstone_wall_torch": 7,
    "redstone_lamp": 15,
    "soul_campfire": 10,
    "campfire": 15,
    "candle_cake": 3,
    "exposed_copper_bulb": 12,
    "weathered_copper_bulb": 8,
    "oxidized_copper_bulb": 4,
    "copper_bulb": 15,
}
_FLAGS = ("true", "false")
_SIDES = ("up", "down", "north", "south", "west", "east")


class State(NamedTuple):
    name: str
    properties: tuple[tuple[str, str], ...]


class _Facts(NamedTuple):
    opacity: int
    emission: int
    collides: bool
    defaults: Properties


_NEWER_OWN_FACTS = {
    "straw_bed": _Facts(0, 0, True, {"facing": "north", "part": "foot"}),
    "shelf_mushroom": _Facts(0, 0, True, {"facing": "north", "age": "0"}),
}


def make_state(name: str, properties: Properties) -> State:
    return State(name.removeprefix("minecraft:"), tuple(sorted(properties.items())))


def parse_state(text: str) -> State:
    """Reads a state as commands spell it, such as `minecraft:oak_slab[type=top]`."""
    match = re.fullmatch(r"([^\[\]]+)(?:\[((?:\w+=\w+,?)*)\])?", text.replace(" ", ""))
    if not match:
        raise ValueError(f"{text!r} is not a block state like oak_slab[type=top]")
    return make_state(match[1], dict(re.findall(r"(\w+)=(\w+)", match[2] or "")))


def define(state: State) -> tuple[Block, str | None]:
    """Returns a state's block, and its name too if that is not known.

    An unknown block is a solid cube, unless its name says that it is a slab or stairs.

    Raises:
        ValueError: If a known block has a property value that the game does not know.
    """
    name = _RENAMED.get(state.name, state.name)
    if name in _facts():
        return _define_as(state, name), None
    for ending in ("_slab", "_stairs"):
        if name.endswith(ending):
            return define_like(state, State(f"stone{ending}", ())), state.name
    return Block(state.name, properties=dict(state.properties)), state.name


def define_like(state: State, model: State) -> Block:
    """Returns a block with a state's name and properties that behaves like one of the game's."""
    merged = make_state(model.name, dict(state.properties + model.properties))
    block, _ = define(without_invalid_values(merged))
    return dataclasses.replace(block, name=state.name, properties=dict(state.properties))


def without_invalid_values(state: State) -> State:
    """Returns the state without the properties whose values the game does not know."""
    if _is_valid(state):
        return state
    valid = State(state.name, ())
    for pair in state.properties:
        if _is_valid(extended := State(state.name, (*valid.properties, pair))):
            valid = extended
    return valid


def _is_valid(state: State) -> bool:
    try:
        define(state)
    except ValueError:
        return False
    return True


def _define_as(state: State, name: str) -> Block:
    facts = _facts()[name]
    properties = {**facts.defaults, **dict(state.properties)}
    try:
        _check_flags(facts, properties)
        emission = _emission(name, facts, properties)
        occlusion = occlusion_of(name, properties)
        shape, rotation = shape_of(name, properties, occlusion)
        if not 0 <= emission <= 15:
            raise ValueError(emission)
    except (KeyError, ValueError) as error:
        shown = Block(state.name, properties=dict(state.properties))
        raise ValueError(f"{shown} has a property value that the game does not know") from error
    in_water = properties.get("waterlogged") == "true" or name in _ALWAYS_IN_WATER
    is_empty = name in _FLUIDS_ALONE or name in AIR_NAMES
    return Block(
        state.name,
        _OPACITIES[_opacity(name, facts, properties)],
        (emission, emission, emission),
        fluid=_FLUIDS_ALONE.get(name, "water" if in_water else None),
        empty=is_empty,
        shape=shape,
        collides=is_empty or facts.collides or properties.get("layers", "1") != "1",
        rotation=rotation,
        properties=dict(state.properties),
        occlusion=occlusion,
    )


@functools.cache
def _facts() -> dict[str, _Facts]:
    table = importlib.resources.files("pipelines.formats.minecraft") / "blocks.json"
    facts = {
        name: _Facts(group["opacity"], group["emission"], group["collides"], group["defaults"])
        for group in json.loads(table.read_bytes())["groups"]
        for name in group["names"].split()
    }
    models = _newer_blocks(facts.keys())
    return facts | {name: facts[model] for name, model in models.items()} | _NEWER_OWN_FACTS


def _newer_blocks(known: Iterable[str]) -> dict[str, str]:
    """Returns the blocks of 26.2 and 26.3, which the table lacks, each with one that it is like."""
    models = {"potent_sulfur": "stone", "sulfur_spike": "pointed_dripstone", "red_shrub": "bush"}
    for rock in ("sulfur", "cinnabar"):
        cubes = (rock, f"polished_{rock}", f"{rock}_bricks", f"chiseled_{rock}")
        models |= dict.fromkeys(cubes, "stone")
        for base in (rock, f"polished_{rock}", f"{rock}_brick"):
            models |= {f"{base}_{cut}": f"tuff_{cut}" for cut in ("slab", "stairs", "wall")}
    for dye, base, cut in itertools.product(_DYES, ("wool", "concrete"), ("slab", "stairs")):
        models[f"{dye}_{base}_{cut}"] = f"tuff_{cut}"
    for name in known:
        if re.fullmatch(r"(stripped_|potted_)?oak_(?!leaves)\w+", name):
            models[name.replace("oak", "poplar")] = name
    return models | {f"{dye}_poplar_leaves": "oak_leaves" for dye in ("red", "orange", "yellow")}


def _check_flags(facts: _Facts, properties: Properties) -> None:
    for key, default in facts.defaults.items():
        if default in _FLAGS and properties[key] not in _FLAGS:
            raise ValueError(key)


def _opacity(name: str, facts: _Facts, properties: Properties) -> int:
    if properties.get("type") == "double" or properties.get("layers") == "8":
        return 15
    if properties.get("extended") == "true" or name.endswith("copper_grate"):
        return 0
    if name in ("sculk_vein", "resin_clump") and not _has_any_side(properties):
        return 1  # the game gives this odd default state the shape of a full block
    always_dims = name.endswith("_leaves") or name in ("mangrove_roots", "sculk_shrieker")
    if "waterlogged" in facts.defaults and facts.opacity < 15 and not always_dims:
        return int(properties["waterlogged"] == "true")
    return facts.opacity


def _has_any_side(properties: Properties) -> bool:
    return any(properties.get(side) == "true" for side in _SIDES)


def _emission(name: str, facts: _Facts, properties: Properties) -> int:
    if "lit" in facts.defaults:
        return _emission_when_lit(name, facts, properties) if properties["lit"] == "true" else 0
    match name:
        case "glow_lichen":
            return 7 * _has_any_side(properties)
        case "cave_vines" | "cave_vines_plant":
            return 14 * (properties["berries"] == "true")
        case "light":
            return int(properties["level"])
        case "sea_pickle":
            return (3 + 3 * int(properties["pickles"])) * (properties["waterlogged"] == "true")
        case "respawn_anchor":
            return 15 * int(properties["charges"]) // 4
        case "vault":
            return 6 if properties["vault_state"] == "inactive" else 12
        case "trial_spawner":
            dimmer = {"inactive": 0, "cooldown": 0, "waiting_for_players": 4}
            return dimmer.get(properties["trial_spawner_state"], 8)
    return facts.emission


def _emission_when_lit(name: str, facts: _Facts, properties: Properties) -> int:
    if "candles" in facts.defaults:
        return 3 * int(properties["candles"])
    fitting = (level for ending, level in _EMISSION_WHEN_LIT.items() if name.endswith(ending))
    return next(fitting, facts.emission)
