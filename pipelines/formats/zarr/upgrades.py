"""Brings the blocks of a store of an earlier format version up to date."""

import dataclasses

from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.boxes import CUBE, as_shape, column
from pipelines.formats.minecraft.spelling import make_state
from pipelines.voxels.block import Block
from pipelines.voxels.light_table import covered_parts

TRUE_SHAPES = 3
"""The first version in which each of Minecraft's blocks has its outline and its collider."""


def with_minecraft_shapes(block: Block, version: int) -> Block:
    """Gives one of the game's blocks the shapes that its name and properties tell."""
    state = make_state(block.name, block.properties)
    if block.empty or block.filler != (0, 0, 0) or not states.is_known(state):
        return block
    games, _ = states.define(states.without_invalid_values(state))
    is_alike = games.empty == block.empty and _seals_alike(block, games)
    if not is_alike or (block.rotation if version == 1 else _is_users_own(block, games)):
        return block
    return dataclasses.replace(block, **states.geometry_of(games))


def _seals_alike(block: Block, games: Block) -> bool:
    """Returns whether a stored block seals light as the game's block does.

    Shelves sealed nothing before version 3.
    """
    is_old_shelf = block.name.endswith("_shelf") and not block.occlusion
    return is_old_shelf or covered_parts([block]) == covered_parts([games])


def _is_users_own(block: Block, games: Block) -> bool:
    """Tells a block that was made under one of the game's names from what version 2 read."""
    if block.name == "ladder":
        return block.shape != games.collider or block.rotation != games.rotation
    boxes = column(16, 1) if block.name.endswith("_carpet") else block.occlusion or CUBE
    shines_alike = (block.opacity, block.light) == (games.opacity, games.light)
    is_from_a_file = bool(block.properties) or not block.collides  # whose light a table may set
    return (
        block.shape != as_shape(boxes)
        or block.rotation != 0
        or not (shines_alike or is_from_a_file)
    )
