"""Pure, batched functions of arrays for voxel worlds. They work under jit, vmap and scan."""

from jaxcore.aiming.blocks import SetTargets, target_block, target_in_set
from jaxcore.aiming.entities import EntityTargets, target_entity
from jaxcore.aiming.look import look_direction, look_ray
from jaxcore.aiming.reach import Reaches, reach_blocks
from jaxcore.backends import available_backends
from jaxcore.camera import Frames, render
from jaxcore.grid.editing import blocks_at, make_grid, set_blocks
from jaxcore.grid.light import LightGrid, light_at, relight
from jaxcore.grid.repair import update_light
from jaxcore.grid.types import BlockTable, Grid
from jaxcore.light.kernels import column_heights, global_light, local_light, seamless_light
from jaxcore.light.packing import pack_light, unpack_light
from jaxcore.light.types import Channel, LightRules, LightTable, Opacity, SectionBatch, Sky, Skyline
from jaxcore.melee.charge import (
    CHARGE_CANCELLED,
    CHARGE_HELD,
    ChargeDelay,
    ChargeState,
    ChargeTick,
    Guard,
    GuardedHits,
    charge_tick,
    guard_hits,
    select_tier,
)
from jaxcore.melee.detect import VolumeHits, hit_boxes, hit_points, solid_sight
from jaxcore.melee.projections import Horizontal, Stab, direction_view, orthographic, perspective
from jaxcore.movers.collide import (
    MINECRAFT_PLAYER_SIZE,
    Collisions,
    collide_players,
    collide_points,
)
from jaxcore.movers.explosions import explosion_damage
from jaxcore.movers.grenades import (
    Blasts,
    GrenadePhysics,
    Grenades,
    blast_players,
    step_grenades,
    throw_velocity,
)
from jaxcore.movers.player_types import MINECRAFT_PHYSICS, Controls, PlayerPhysics, Players
from jaxcore.movers.players import step_players
from jaxcore.movers.projectiles import (
    FlightStatus,
    ProjectilePhysics,
    Projectiles,
    step_projectiles,
)
from jaxcore.rays.along import count_cells, sum_along_rays
from jaxcore.rays.cast import cast_rays, cast_segments, line_of_sight
from jaxcore.rays.sensing import Readings, sense
from jaxcore.rays.types import CellCounts, Hits, RayStatus
from jaxcore.rays.walk import Walk, walk_cells
from jaxcore.scans import insert_scan
from jaxcore.sections import Sections
from jaxcore.sensors import DepthCamera, Lidar
from jaxcore.solids import (
    Box,
    Cylinder,
    Ellipsoid,
    FaceHits,
    Intervals,
    box_interval,
    first_face,
    segment_meets_box,
)
from jaxcore.volumes import Occupancy, VolumeGrid, volumes_at

__all__ = [
    "CHARGE_CANCELLED",
    "CHARGE_HELD",
    "MINECRAFT_PHYSICS",
    "MINECRAFT_PLAYER_SIZE",
    "Blasts",
    "BlockTable",
    "Box",
    "CellCounts",
    "Channel",
    "ChargeDelay",
    "ChargeState",
    "ChargeTick",
    "Collisions",
    "Controls",
    "Cylinder",
    "DepthCamera",
    "Ellipsoid",
    "EntityTargets",
    "FaceHits",
    "FlightStatus",
    "Frames",
    "GrenadePhysics",
    "Grenades",
    "Grid",
    "Guard",
    "GuardedHits",
    "Hits",
    "Horizontal",
    "Intervals",
    "Lidar",
    "LightGrid",
    "LightRules",
    "LightTable",
    "Occupancy",
    "Opacity",
    "PlayerPhysics",
    "Players",
    "ProjectilePhysics",
    "Projectiles",
    "RayStatus",
    "Reaches",
    "Readings",
    "SectionBatch",
    "Sections",
    "SetTargets",
    "Sky",
    "Skyline",
    "Stab",
    "VolumeGrid",
    "VolumeHits",
    "Walk",
    "available_backends",
    "blast_players",
    "blocks_at",
    "box_interval",
    "cast_rays",
    "cast_segments",
    "charge_tick",
    "collide_players",
    "collide_points",
    "column_heights",
    "count_cells",
    "direction_view",
    "explosion_damage",
    "first_face",
    "global_light",
    "guard_hits",
    "hit_boxes",
    "hit_points",
    "insert_scan",
    "light_at",
    "line_of_sight",
    "local_light",
    "look_direction",
    "look_ray",
    "make_grid",
    "orthographic",
    "pack_light",
    "perspective",
    "reach_blocks",
    "relight",
    "render",
    "seamless_light",
    "segment_meets_box",
    "select_tier",
    "sense",
    "set_blocks",
    "solid_sight",
    "step_grenades",
    "step_players",
    "step_projectiles",
    "sum_along_rays",
    "target_block",
    "target_entity",
    "target_in_set",
    "throw_velocity",
    "unpack_light",
    "update_light",
    "volumes_at",
    "walk_cells",
]
