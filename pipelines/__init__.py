"""The host side of voxjax: worlds, their files, and the calls that feed the kernels."""

from jaxcore import LightRules, Opacity, RayStatus, Sky
from pipelines.errors import DamageWarning, FormatError, UnknownBlocksWarning
from pipelines.jobs.relight.call import relight_world
from pipelines.lighting.calculations import Calculation, Flood, FullBright, LightBatch, Seamless
from pipelines.lighting.manager import LightingManager
from pipelines.lighting.rules import HYTALE_RULES, MINECRAFT_RULES
from pipelines.lighting.section import SectionLight, SectionLightBuilder
from pipelines.lighting.steps import SectionResult
from pipelines.rays.walk import walk_cells
from pipelines.world.block import Block
from pipelines.world.world import World

__all__ = [
    "HYTALE_RULES",
    "MINECRAFT_RULES",
    "Block",
    "Calculation",
    "DamageWarning",
    "Flood",
    "FormatError",
    "FullBright",
    "LightBatch",
    "LightRules",
    "LightingManager",
    "Opacity",
    "RayStatus",
    "Seamless",
    "SectionLight",
    "SectionLightBuilder",
    "SectionResult",
    "Sky",
    "UnknownBlocksWarning",
    "World",
    "relight_world",
    "walk_cells",
]
