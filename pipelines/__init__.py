"""The host side of voxjax: worlds, their files, and the calls that feed the kernels."""

from jaxcore import (
    Controls,
    DepthCamera,
    GrenadePhysics,
    Horizontal,
    Lidar,
    LightRules,
    Opacity,
    PlayerPhysics,
    Players,
    RayStatus,
    Sky,
    Stab,
)
from pipelines import draw
from pipelines.arena.arena import Arena, Event
from pipelines.arena.entity import Entity
from pipelines.errors import AssetWarning, DamageWarning, FormatError, UnknownBlocksWarning
from pipelines.formats.hytale.sets import read_block_set
from pipelines.interactions.assets import EXAMPLE_PACK, InteractionAssets
from pipelines.interactions.charging import ChargeInput, ChargeRules, ChargeServer, SyncData
from pipelines.interactions.stats import Stat
from pipelines.jobs.relight.call import relight_world
from pipelines.lighting.calculations import Calculation, Flood, FullBright, LightBatch, Seamless
from pipelines.lighting.check import LightDifference, LightReport
from pipelines.lighting.manager import LightingManager
from pipelines.lighting.rules import HYTALE_RULES, MINECRAFT_RULES
from pipelines.lighting.section import SectionLight, SectionLightBuilder
from pipelines.lighting.steps import SectionResult
from pipelines.melee.areas import AOECircle, AOECylinder, Raycast
from pipelines.melee.bodies import Bodies
from pipelines.melee.selection import select_targets
from pipelines.rays.walk import walk_cells
from pipelines.surveys.surface import Survey
from pipelines.terrain import generate_world
from pipelines.volumes.index import VolumeIndex
from pipelines.volumes.triggers import Triggers
from pipelines.volumes.volume import Volume, VolumeShape
from pipelines.world.block import Block
from pipelines.world.shape import Part, Shape
from pipelines.world.world import World

__all__ = [
    "EXAMPLE_PACK",
    "HYTALE_RULES",
    "MINECRAFT_RULES",
    "AOECircle",
    "AOECylinder",
    "Arena",
    "AssetWarning",
    "Block",
    "Bodies",
    "Calculation",
    "ChargeInput",
    "ChargeRules",
    "ChargeServer",
    "Controls",
    "DamageWarning",
    "DepthCamera",
    "Entity",
    "Event",
    "Flood",
    "FormatError",
    "FullBright",
    "GrenadePhysics",
    "Horizontal",
    "InteractionAssets",
    "Lidar",
    "LightBatch",
    "LightDifference",
    "LightReport",
    "LightRules",
    "LightingManager",
    "Opacity",
    "Part",
    "PlayerPhysics",
    "Players",
    "RayStatus",
    "Raycast",
    "Seamless",
    "SectionLight",
    "SectionLightBuilder",
    "SectionResult",
    "Shape",
    "Sky",
    "Stab",
    "Stat",
    "Survey",
    "SyncData",
    "Triggers",
    "UnknownBlocksWarning",
    "Volume",
    "VolumeIndex",
    "VolumeShape",
    "World",
    "draw",
    "generate_world",
    "read_block_set",
    "relight_world",
    "select_targets",
    "walk_cells",
]
