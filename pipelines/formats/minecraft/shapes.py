"""The shapes of Minecraft's blocks, as boxes in sixteenths of a cell."""

import functools
from collections.abc import Mapping

from pipelines.voxels.block import ShapeBox
from pipelines.voxels.shape import FULL, Shape

Boxes = tuple[ShapeBox, ...]

# Each direction's axis, and whether it points up that axis.
_DIRECTIONS = {
    "west": (0, False),
    "east": (0, True),
    "down": (1, False),
    "up": (1, True),
    "north": (2, False),
    "south": (2, True),
}
_LEFT_OF = {"north": "west", "west": "south", "south": "east", "east": "north"}
_RIGHT_OF = {left: facing for facing, left in _LEFT_OF.items()}
_OPPOSITE = {"up": "down", "down": "up"} | {way: _LEFT_OF[_LEFT_OF[way]] for way in _LEFT_OF}

_FLAT_HEIGHTS = {
    "calibrated_sculk_sensor": 8,
    "daylight_detector": 6,
    "dirt_path": 15,
    "enchanting_table": 12,
    "end_portal_frame": 13,
    "farmland": 15,
    "sculk_sensor": 8,
    "sculk_shrieker": 8,
    "stonecutter": 9,
}
_SNOW_HEIGHTS = {str(layers): 2 * layers for layers in range(1, 9)}
_LADDER = Shape("ladder", [(0, 0, 13 / 16, 1, 1, 1)])
_YAWS = {"north": 0, "west": 1, "south": 2, "east": 3}

_SHELF = ((0, 0, 11, 16, 4, 13), (0, 0, 13, 16, 16, 16), (0, 12, 11, 16, 16, 13))
_STRAW = (0, 0, 0, 16, 4, 16)

# Blocks that seal no light: the property that chooses their boxes, and the boxes by its value.
_FACING_NORTH: dict[str, tuple[str, dict[str, Boxes]]] = {
    "straw_bed": ("part", {"foot": (_STRAW,), "head": (_STRAW, (0, 0, 0, 16, 5, 8))}),
    "shelf_mushroom": (
        "age",
        {
            "0": ((3, 9, 9, 13, 11, 16), (5, 8, 12, 11, 9, 16)),
            "1": ((1, 8, 6, 15, 11, 16), (4, 6, 10, 12, 8, 16)),
        },
    ),
}


def shape_of(name: str, properties: Mapping[str, str], occlusion: Boxes) -> tuple[Shape, int]:
    """Returns a shape and its rotation. The boxes that seal light are the block's own."""
    if name == "ladder":
        return _LADDER, _YAWS[properties["facing"]]
    if name in _FACING_NORTH:
        key, boxes = _FACING_NORTH[name]
        return _shape_of_boxes(_turned(boxes[properties[key]], properties["facing"])), 0
    return _shape_of_boxes((_slice("down", 1),) if name.endswith("_carpet") else occlusion), 0


def _turned(boxes: Boxes, facing: str) -> Boxes:
    """Turns boxes that face north."""
    for _ in range(_YAWS[facing]):
        boxes = tuple((z0, y0, 16 - x1, z1, y1, 16 - x0) for x0, y0, z0, x1, y1, z1 in boxes)
    return boxes


@functools.cache
def _shape_of_boxes(boxes: Boxes) -> Shape:
    if boxes in ((), (_slice("down", 16),)):
        return FULL
    return Shape("aabb", [[part / 16 for part in box] for box in boxes])


def occlusion_of(name: str, properties: Mapping[str, str]) -> Boxes:
    """Returns no boxes for most blocks: doors, fences and panes seal nothing."""
    if name.endswith("_slab"):
        return {"bottom": (_slice("down", 8),), "top": (_slice("up", 8),), "double": ()}[
            properties["type"]
        ]
    if name.endswith("_stairs"):
        return _stairs(properties["half"], properties["facing"], properties["shape"])
    if name.endswith("_shelf"):
        return _turned(_SHELF, properties["facing"])
    if name == "end_portal_frame" and properties["eye"] == "true":
        return _slice("down", _FLAT_HEIGHTS[name]), (4, 13, 4, 12, 16, 12)
    if name in _FLAT_HEIGHTS:
        return (_slice("down", _FLAT_HEIGHTS[name]),)
    if name == "snow":
        return (_slice("down", _SNOW_HEIGHTS[properties["layers"]]),)
    if name == "lectern":
        return _slice("down", 2), (4, 2, 4, 12, 14, 12)
    if name in ("piston", "sticky_piston") and properties["extended"] == "true":
        return (_slice(_OPPOSITE[properties["facing"]], 12),)
    if name == "piston_head":
        return _slice(properties["facing"], 4), _rod(properties["facing"])
    return ()


def _slice(direction: str, thickness: int) -> ShapeBox:
    """Returns the part of the cell that lies within `thickness` of its side in `direction`."""
    axis, upward = _DIRECTIONS[direction]
    box = [0, 0, 0, 16, 16, 16]
    box[axis if upward else axis + 3] = 16 - thickness if upward else thickness
    return _as_box(box)


def _rod(direction: str) -> ShapeBox:
    axis, _ = _DIRECTIONS[direction]
    box = [6, 6, 6, 10, 10, 10]
    box[axis], box[axis + 3] = 0, 16
    return _as_box(box)


def _stairs(half: str, facing: str, shape: str) -> Boxes:
    """A slab and a back. An outer corner has half the back, and an inner one a second back."""
    slab, back = _slice({"bottom": "down", "top": "up"}[half], 8), _slice(facing, 8)
    if shape == "straight":
        return slab, back
    corner, hand = shape.split("_")
    side = _slice({"left": _LEFT_OF, "right": _RIGHT_OF}[hand][facing], 8)
    common = _as_box([*map(max, back[:3], side[:3]), *map(min, back[3:], side[3:])])
    return {"inner": (slab, back, side), "outer": (slab, common)}[corner]


def _as_box(parts: list[int]) -> ShapeBox:
    x0, y0, z0, x1, y1, z1 = parts
    return x0, y0, z0, x1, y1, z1
