"""The boxes by which some of Minecraft's blocks seal light out of a cell's faces."""

from pipelines.formats.minecraft.boxes import CUBE, Boxes
from pipelines.voxels.block import ShapeBox

# Doors, fences, panes and most other blocks seal nothing.
_SEALING_ENDINGS = ("_slab", "_stairs", "_shelf", "sculk_sensor")
_SEALING = {
    *("daylight_detector", "dirt_path", "enchanting_table", "end_portal_frame", "farmland"),
    *("lectern", "piston", "piston_head", "sculk_shrieker", "sticky_piston", "stonecutter"),
}


def occlusion_of(name: str, outline: Boxes, collision: Boxes) -> tuple[ShapeBox, ...]:
    """Returns no boxes for a cube, whose opacity says all."""
    if name == "snow":
        return tuple(map(_within_cell, outline))
    if (name in _SEALING or name.endswith(_SEALING_ENDINGS)) and collision != CUBE:
        return tuple(map(_within_cell, collision))
    return ()


def _within_cell(box: tuple[float, ...]) -> ShapeBox:
    x0, y0, z0, x1, y1, z1 = (min(max(round(part), 0), 16) for part in box)
    return x0, y0, z0, x1, y1, z1
