"""Reads a Hytale hitbox asset as a shape."""

import warnings
from typing import Any

from pipelines.formats.hytale.packs import Asset
from pipelines.formats.trees import field, vector
from pipelines.support.errors import FormatError, UnknownBlocksWarning, reading
from pipelines.voxels.shape import FULL, Part, Shape

_CUBE = Part((0, 0, 0), (1, 1, 1))


def read_hitbox(asset: Asset) -> Shape:
    """Reads a block's hitbox from its asset.

    A bad hitbox is not worth refusing a world for, least of all to relight it.
    """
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
    """Reads one box of a hitbox, with the two ends of each axis sorted."""
    first, second = vector(box, "Min"), vector(box, "Max")
    try:
        return Part(list(map(min, first, second)), list(map(max, first, second)))
    except ValueError as error:
        raise FormatError(str(error)) from error
