"""Each Minecraft block state's light and shapes: facts per block, and rules over its properties."""

import dataclasses
import functools
from typing import Any

from jaxcore import Opacity
from pipelines.formats.minecraft.boxes import SIDES, YAWS, Boxes, as_shape, leaves_cell
from pipelines.formats.minecraft.facts import Facts, known_blocks
from pipelines.formats.minecraft.legal import in_full
from pipelines.formats.minecraft.occlusion import occlusion_of
from pipelines.formats.minecraft.outlines import outline_of
from pipelines.formats.minecraft.spelling import Properties, State, make_state
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.voxels.block import AIR_NAMES, Block
from pipelines.voxels.shape import Shape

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
_LADDER = Shape("ladder", [(0, 0, 13 / 16, 1, 1, 1)])  # as it faces north


@functools.lru_cache(maxsize=1 << 15)
def define(state: State) -> tuple[Block, str | None]:
    """Returns a state's block, and its name too if that is not known.

    An unknown block is a solid cube, unless its name says that it is a slab or stairs.

    Raises:
        ValueError: If a known block has a property value that the game does not know.
    """
    if is_known(state):
        return _define_known(state), None
    for ending in ("_slab", "_stairs"):
        if state.name.endswith(ending):
            return define_like(state, State(f"stone{ending}", ())), state.name
    return Block(state.name, properties=dict(state.properties)), state.name


def is_known(state: State) -> bool:
    return modernised(state).name in known_blocks()


def geometry_of(block: Block) -> dict[str, Any]:
    """Returns the fields of a block that follow from the boxes of its state."""
    names = ("shape", "collider", "collides", "rotation", "occlusion")
    return {name: getattr(block, name) for name in names}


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


def _define_known(state: State) -> Block:
    today = in_full(state)
    facts, properties = known_blocks()[today.name], dict(today.properties)
    name = facts.model
    try:
        _check_flags(facts, properties)
        emission = _emission(name, facts, properties)
        collision = facts.collision(properties)
        outline = outline_of(name, properties, collision)
        if not 0 <= emission <= 15:
            raise ValueError(emission)
    except (LookupError, ValueError) as error:
        message = f"{state.short} has a property value that the game does not know"
        raise ValueError(message) from error
    in_water = properties.get("waterlogged") == "true" or name in _ALWAYS_IN_WATER
    block = functools.partial(
        Block,
        state.name,
        _OPACITIES[_opacity(name, facts, properties)],
        (emission, emission, emission),
        fluid=_FLUIDS_ALONE.get(name, "water" if in_water else None),
        properties=dict(state.properties),
        occlusion=occlusion_of(name, outline, collision),
    )
    if name in _FLUIDS_ALONE or name in AIR_NAMES:
        return block(empty=True)
    if name == "ladder":
        yaw = YAWS[properties["facing"]]
        return block(shape=Shape("aabb", _LADDER.parts), collider=_LADDER, rotation=yaw)
    collider = _own_collider(outline, collision)
    return block(shape=as_shape(outline), collider=collider, collides=bool(collision))


def _own_collider(outline: Boxes, collision: Boxes) -> Shape | None:
    """Returns a block's collider, or None if its outline serves.

    An outline serves as the collider too, unless movers must meet it beyond its cell.
    """
    is_needed = collision and (collision != outline or leaves_cell(collision))
    return as_shape(collision) if is_needed else None


def _check_flags(facts: Facts, properties: Properties) -> None:
    for key, default in facts.defaults.items():
        if default in _FLAGS and properties[key] not in _FLAGS:
            raise ValueError(key)


def _opacity(name: str, facts: Facts, properties: Properties) -> int:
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
    return any(properties.get(side) == "true" for side in SIDES)


def _emission(name: str, facts: Facts, properties: Properties) -> int:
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


def _emission_when_lit(name: str, facts: Facts, properties: Properties) -> int:
    if "candles" in facts.defaults:
        return 3 * int(properties["candles"])
    fitting = (level for ending, level in _EMISSION_WHEN_LIT.items() if name.endswith(ending))
    return next(fitting, facts.emission)
