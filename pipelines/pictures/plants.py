"""Gives grass and flowers thin blades for pictures, in place of the boxes that players aim at."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxcore.rays.types import Stop
from pipelines.rays.caster import Caster
from pipelines.voxels.block import Block
from pipelines.voxels.colours import words_of
from pipelines.voxels.shape import Shape
from pipelines.voxels.shape_table import ShapePacker

_PLANTS = words_of(
    "grass seagrass fern bush sapling kelp cane crop wheat carrots potatoes beetroots flower "
    "sunflower torchflower cornflower eyeblossom dandelion poppy tulip orchid allium bluet daisy "
    "valley rose lilac peony"
)
_WIDTH = 1 / 12
# The x and z of each blade, and its share of the plant's height.
_BLADES = (0.46, 0.46, 1), (0.2, 0.3, 0.7), (0.7, 0.2, 0.85), (0.3, 0.72, 0.9), (0.72, 0.66, 0.6)


def is_plant(block: Block) -> bool:
    """Tells a plant by its name. Hytale's names say so even without assets, where all collides."""
    words = words_of(block.name)
    return bool(words & _PLANTS) and not block.empty and (not block.collides or "plant" in words)


def with_thin_plants(caster: Caster, blocks: Sequence[Block]) -> Caster:
    plants = [number for number, block in enumerate(blocks) if is_plant(block)]
    if not plants:
        return caster
    drawn, stops = list(blocks), np.array(caster.stops)
    for number in plants:
        drawn[number], stops[number] = _as_blades(blocks[number]), Stop.SHAPE
    table = caster.grid.table._replace(shapes=caster.executor.put(ShapePacker().pack(drawn)))
    return dataclasses.replace(caster, grid=caster.grid._replace(table=table), stops=stops)


def _as_blades(plant: Block) -> Block:
    top = min(max((part.high[1] for part in plant.shape.parts), default=1), 1)
    goes_on = plant.properties.get("half") == "lower"
    blades = [
        (x, 0, z, x + _WIDTH, 1 if goes_on else max(top * share, _WIDTH), z + _WIDTH)
        for x, z, share in _BLADES
    ]
    return dataclasses.replace(plant, shape=Shape("aabb", blades), rotation=0, filler=(0, 0, 0))
