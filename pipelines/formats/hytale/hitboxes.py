"""Reads a Hytale hitbox asset as a shape."""

import warnings
from typing import Any

from pipelines.errors import FormatError, UnknownBlocksWarning, reading
from pipelines.formats.hytale.packs import Asset
from pipelines.formats.trees import field
from pipelines.world.shape import FULL, Part, Shape

_CUBE = Part((0, 0, 0), (1, 1, 1))


def read_hitbox(asset: Asset) -> Shape:
    """A bad hitbox is not worth refusing a world for, least of all to relight it."""
    try:
        return _shape_of(asset)
    except FormatError as error:
        warnings.warn(f"{error}; its blocks are cubes", UnknownBlocksWarning, stacklevel=2)
        return FULL


def _shape_of(asset: Asset) -> Shape:
    tree = asset.tree
    with reading(asset.place):
        parts = tuple(map(_part_of, field(tree, "Boxes", list)))
        if not parts:
            raise FormatError("Boxes must list at least one box")
    return FULL if parts == (_CUBE,) else Shape("aabb", parts)


def _part_of(box: Any) -> Part:
    """As a rotation sorts each axis's two ends, so does this."""
    corners = (field(box, key, dict) for key in ("Min", "Max"))
    first, second = ([_number(corner, axis) for axis in "XYZ"] for corner in corners)
    try:
        return Part(list(map(min, first, second)), list(map(max, first, second)))
    except ValueError as error:
        raise FormatError(str(error)) from error


def _number(corner: dict[str, Any], axis: str) -> float:
    value = field(corner, axis, object, 0)  # published packs leave out zeros
    if not isinstance(value, int | float) or value != value:
        raise FormatError(f"{axis} must be a number, not {value!r}")
    return value
