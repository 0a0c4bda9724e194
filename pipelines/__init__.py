"""The host side of voxjax: worlds, their files, and the calls that feed the kernels."""

from jaxcore import LightRules, Opacity, RayStatus, Sky
from pipelines.errors import FormatError, UnknownBlocksWarning
from pipelines.lighting.rules import HYTALE_RULES, MINECRAFT_RULES
from pipelines.rays.walk import walk_cells
from pipelines.world.block import Block
from pipelines.world.world import World

__all__ = [
    "HYTALE_RULES",
    "MINECRAFT_RULES",
    "Block",
    "FormatError",
    "LightRules",
    "Opacity",
    "RayStatus",
    "Sky",
    "UnknownBlocksWarning",
    "World",
    "walk_cells",
]
