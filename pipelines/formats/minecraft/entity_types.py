"""Which type of block entity each of Minecraft's blocks has."""

import functools
import re

from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.facts import known_blocks
from pipelines.formats.minecraft.spelling import State
from pipelines.formats.minecraft.upgrades import modernised
from pipelines.voxels.block import Block

# The first pattern that matches a whole name decides.
_SHARED_TYPES = {
    r"\w+_hanging_sign": "hanging_sign",
    r"(\w+_)?sign": "sign",
    r"(\w*copper_)?chest": "chest",
    r"(\w+_)?shulker_box": "shulker_box",
    r"\w+_banner": "banner",
    r"(?!straw_)\w+_bed": "bed",
    r"\w+_skull|(?!piston_)\w+_head": "skull",
    r"\w+_shelf": "shelf",
    r"\w*copper_golem_statue": "copper_golem_statue",
    r"(\w+_)?command_block": "command_block",
    r"(soul_)?campfire": "campfire",
    r"beehive|bee_nest": "beehive",
    r"suspicious_(sand|gravel)": "brushable_block",
    r"spawner": "mob_spawner",
    r"moving_piston": "piston",
}
_OWN_TYPES = re.compile(
    r"(trapped|ender)_chest|barrel|(blast_)?furnace|smoker|hopper|dispenser|dropper|crafter"
    r"|chiseled_bookshelf|trial_spawner|vault|(calibrated_)?sculk_sensor|sculk_(shrieker|catalyst)"
    r"|structure_block|jigsaw|test_(instance_)?block|jukebox|lectern|bell|beacon|conduit|comparator"
    r"|daylight_detector|brewing_stand|enchanting_table|decorated_pot|creaking_heart"
    r"|potent_sulfur|end_portal|end_gateway"
)


@functools.lru_cache(maxsize=1 << 12)
def entity_type(name: str) -> str | None:
    """Returns the type of a block's entity. A mod's block goes by the rest of its name."""
    bare = name.rpartition(":")[2]
    shared = (kind for pattern, kind in _SHARED_TYPES.items() if re.fullmatch(pattern, bare))
    return next(shared, bare if _OWN_TYPES.fullmatch(bare) else None)


def is_games_own(name: str) -> bool:
    return modernised(State(name, ())).name in known_blocks()


def may_have_entity(block: Block) -> bool:
    """Returns whether a block has an entity, or is a mod's and so may have one."""
    return entity_type(block.name) is not None or not is_games_own(block.name)


def needs_entity(name: str, version: int) -> bool:
    """Returns whether the game keeps an entity for a block in a chunk of some version."""
    kind = entity_type(name) if is_games_own(name) else None
    return kind is not None and not (kind == "bed" and version >= versions.BEDS_WITHOUT_ENTITY)
