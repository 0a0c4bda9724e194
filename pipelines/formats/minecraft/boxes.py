"""Boxes in sixteenths of a cell, as Minecraft's shapes are given, and the ways they can face."""

import functools

from pipelines.voxels.shape import FULL, Shape

Cuboid = tuple[float, ...]
"""`(x0, y0, z0, x1, y1, z1)`."""

Boxes = tuple[Cuboid, ...]

CUBE: Boxes = ((0, 0, 0, 16, 16, 16),)
COMPASS = ("north", "west", "south", "east")  # by quarter turns of yaw
SIDES = (*COMPASS, "up", "down")
YAWS = {direction: yaw for yaw, direction in enumerate(COMPASS)}

# Each direction's axis, and whether it points up that axis.
_DIRECTIONS = {
    "west": (0, False),
    "east": (0, True),
    "down": (1, False),
    "up": (1, True),
    "north": (2, False),
    "south": (2, True),
}


def side_slice(direction: str, thickness: float) -> Cuboid:
    """Returns the part of the cell that lies within `thickness` of its side in `direction`."""
    axis, upward = _DIRECTIONS[direction]
    box: list[float] = [0, 0, 0, 16, 16, 16]
    box[axis if upward else axis + 3] = 16 - thickness if upward else thickness
    return tuple(box)


def column(width: float, top: float, bottom: float = 0) -> Boxes:
    """Returns a square column in the middle of the cell."""
    near, far = 8 - width / 2, 8 + width / 2
    return ((near, bottom, near, far, top, far),)


def turned(boxes: Boxes, facing: str) -> Boxes:
    """Turns boxes that face north."""
    for _ in range(YAWS[facing]):
        boxes = tuple((z0, y0, 16 - x1, z1, y1, 16 - x0) for x0, y0, z0, x1, y1, z1 in boxes)
    return boxes


def leaves_cell(boxes: Boxes) -> bool:
    return any(not 0 <= part <= 16 for box in boxes for part in box)


@functools.cache
def as_shape(boxes: Boxes) -> Shape:
    if boxes == CUBE:
        return FULL
    return Shape("aabb" if boxes else "none", [[part / 16 for part in box] for box in boxes])
