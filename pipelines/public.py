"""Every public name of the host. `pipelines` and `voxjax` hand these on."""

import pipelines.draw as draw
import pipelines.envs as envs
from jaxcore import (
    CHARGE_CANCELLED,
    CHARGE_HELD,
    Blasts,
    BlockTable,
    Box,
    CellCounts,
    Channel,
    Collisions,
    Controls,
    DepthCamera,
    EntityTargets,
    FlightStatus,
    Frames,
    GrenadePhysics,
    Grenades,
    Grid,
    Hits,
    Horizontal,
    Lidar,
    LightGrid,
    LightRules,
    Opacity,
    PlayerPhysics,
    Players,
    ProjectilePhysics,
    Projectiles,
    RayStatus,
    Reaches,
    Readings,
    SetTargets,
    Sky,
    Stab,
    Walk,
)
from jaxcore.movers.collide import MINECRAFT_PLAYER_SIZE
from jaxcore.movers.player_types import MINECRAFT_PHYSICS
from pipelines.combat.arena.arena import Arena
from pipelines.combat.arena.balance import WeaponUse, try_weapons
from pipelines.combat.arena.entity import Entity
from pipelines.combat.arena.projectile import Projectile
from pipelines.combat.interactions.assets import EXAMPLE_PACK, InteractionAssets
from pipelines.combat.interactions.charging import ChargeInput, ChargeRules, ChargeServer, SyncData
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.interactions.stats import Stat
from pipelines.combat.interactions.steps.registry import Branch
from pipelines.combat.melee.areas import AOECircle, AOECylinder, Raycast
from pipelines.combat.melee.bodies import Bodies
from pipelines.combat.melee.picks import Picks, Selection
from pipelines.combat.melee.selection import select_targets
from pipelines.combat.volumes.index import Matches, VolumeIndex
from pipelines.combat.volumes.triggers import Triggers, VolumeEvent
from pipelines.combat.volumes.volume import Volume, VolumeShape
from pipelines.formats.hytale.sets import read_block_set
from pipelines.formats.report import RelightReport
from pipelines.lighting.calculations import Calculation, Flood, FullBright, LightBatch, Seamless
from pipelines.lighting.check import LightDifference, LightReport
from pipelines.lighting.section import SectionLight, SectionLightBuilder
from pipelines.lighting.steps import SectionResult
from pipelines.pictures.atlas import map_world
from pipelines.pictures.picture import Picture
from pipelines.rays.surface import Survey
from pipelines.rays.walk import walk_cells
from pipelines.saves.check import check_world
from pipelines.saves.describe import WorldSummary, describe_world
from pipelines.saves.find import find_blocks
from pipelines.saves.learn import learn_blocks
from pipelines.saves.relight import relight_world
from pipelines.saves.write_back import WriteReport
from pipelines.scenes.occupancy import MapCells, OccupancyMap
from pipelines.scenes.scene import Scene
from pipelines.support.errors import (
    AssetWarning,
    DamageWarning,
    DarkLampWarning,
    FormatError,
    LossWarning,
    UnknownBlocksWarning,
)
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.payloads import BlockEntity
from pipelines.voxels.rules import HYTALE_RULES, MINECRAFT_RULES
from pipelines.voxels.shape import Part, Shape
from pipelines.voxels.stored_light import StoredLight
from pipelines.world.manager import LightingInfo, LightingManager
from pipelines.world.tables import block_table
from pipelines.world.terrain import generate_world
from pipelines.world.world import World

__all__ = [
    "CHARGE_CANCELLED",
    "CHARGE_HELD",
    "EXAMPLE_PACK",
    "HYTALE_RULES",
    "MINECRAFT_PHYSICS",
    "MINECRAFT_PLAYER_SIZE",
    "MINECRAFT_RULES",
    "AOECircle",
    "AOECylinder",
    "Arena",
    "AssetWarning",
    "Blasts",
    "Block",
    "BlockEntity",
    "BlockTable",
    "Bodies",
    "Box",
    "Branch",
    "Calculation",
    "CellBox",
    "CellCounts",
    "Channel",
    "ChargeInput",
    "ChargeRules",
    "ChargeServer",
    "Collisions",
    "Controls",
    "DamageWarning",
    "DarkLampWarning",
    "DepthCamera",
    "Entity",
    "EntityTargets",
    "Event",
    "FlightStatus",
    "Flood",
    "FormatError",
    "Frames",
    "FullBright",
    "GrenadePhysics",
    "Grenades",
    "Grid",
    "Hits",
    "Horizontal",
    "InteractionAssets",
    "Lidar",
    "LightBatch",
    "LightDifference",
    "LightGrid",
    "LightReport",
    "LightRules",
    "LightingInfo",
    "LightingManager",
    "LossWarning",
    "MapCells",
    "Matches",
    "OccupancyMap",
    "Opacity",
    "Part",
    "Picks",
    "Picture",
    "PlayerPhysics",
    "Players",
    "Projectile",
    "ProjectilePhysics",
    "Projectiles",
    "RayStatus",
    "Raycast",
    "Reaches",
    "Readings",
    "RelightReport",
    "Scene",
    "Seamless",
    "SectionLight",
    "SectionLightBuilder",
    "SectionResult",
    "Selection",
    "SetTargets",
    "Shape",
    "Sky",
    "Stab",
    "Stat",
    "StoredLight",
    "Survey",
    "SyncData",
    "Triggers",
    "UnknownBlocksWarning",
    "Volume",
    "VolumeEvent",
    "VolumeIndex",
    "VolumeShape",
    "Walk",
    "WeaponUse",
    "World",
    "WorldSummary",
    "WriteReport",
    "block_table",
    "check_world",
    "describe_world",
    "draw",
    "envs",
    "find_blocks",
    "generate_world",
    "learn_blocks",
    "map_world",
    "read_block_set",
    "relight_world",
    "select_targets",
    "try_weapons",
    "walk_cells",
]
