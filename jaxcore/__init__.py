"""Pure, batched functions of arrays for voxel worlds. They work under jit, vmap and scan."""

from jaxcore.backends import available_backends
from jaxcore.light.kernels import column_heights, global_light, local_light, seamless_light
from jaxcore.light.lookup import LightGrid, light_at, pack_light, unpack_light
from jaxcore.light.types import LightRules, LightTable, Opacity, SectionBatch, Sky, Skyline
from jaxcore.rays.cast import cast_rays, cast_segments, line_of_sight
from jaxcore.rays.grid import Grid
from jaxcore.rays.types import Hits, RayStatus
from jaxcore.rays.walk import Walk, walk_cells
from jaxcore.sections import Sections

__all__ = [
    "Grid",
    "Hits",
    "LightGrid",
    "LightRules",
    "LightTable",
    "Opacity",
    "RayStatus",
    "SectionBatch",
    "Sections",
    "Sky",
    "Skyline",
    "Walk",
    "available_backends",
    "cast_rays",
    "cast_segments",
    "column_heights",
    "global_light",
    "light_at",
    "line_of_sight",
    "local_light",
    "pack_light",
    "seamless_light",
    "unpack_light",
    "walk_cells",
]
