"""The host side of voxjax: worlds, their files, and the calls that feed the kernels."""

from jaxcore import (
    Controls,
    GrenadePhysics,
    LightRules,
    Opacity,
    PlayerPhysics,
    Players,
    RayStatus,
    Sky,
)
from pipelines.errors import DamageWarning, FormatError, UnknownBlocksWarning
from pipelines.formats.hytale.sets import read_block_set
from pipelines.jobs.relight.call import relight_world
from pipelines.lighting.calculations import Calculation, Flood, FullBright, LightBatch, Seamless
from pipelines.lighting.manager import LightingManager
from pipelines.lighting.rules import HYTALE_RULES, MINECRAFT_RULES
from pipelines.lighting.section import SectionLight, SectionLightBuilder
from pipelines.lighting.steps import SectionResult
from pipelines.rays.walk import walk_cells
from pipelines.world.block import Block
from pipelines.world.shape import Part, Shape
from pipelines.world.world import World

__all__ = [
    "HYTALE_RULES",
    "MINECRAFT_RULES",
    "Block",
    "Calculation",
    "Controls",
    "DamageWarning",
    "Flood",
    "FormatError",
    "FullBright",
    "GrenadePhysics",
    "LightBatch",
    "LightRules",
    "LightingManager",
    "Opacity",
    "Part",
    "PlayerPhysics",
    "Players",
    "RayStatus",
    "Seamless",
    "SectionLight",
    "SectionLightBuilder",
    "SectionResult",
    "Shape",
    "Sky",
    "UnknownBlocksWarning",
    "World",
    "read_block_set",
    "relight_world",
    "walk_cells",
]
