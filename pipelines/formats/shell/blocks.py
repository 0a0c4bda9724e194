"""Turns LegacyShell's names, `theme.name.colliderType[.softness]`, into blocks."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxcore import Opacity
from pipelines.formats.shell.models import Models
from pipelines.voxels.block import Block
from pipelines.voxels.materials import BARRIER
from pipelines.voxels.shape import (
    KINDS,
    KINDS_WITH_PARTS,
    ROTATIONS,
    SOFTNESSES,
    Shape,
    quarter_turns,
    rotation_matrix,
)

_MARKERS = ("SPECIAL.spawn", "SPECIAL.spatula.none", "DYNAMIC.capture-zone.none")


class MeshDefinition(NamedTuple):
    block: Block
    lack: str | None = None  # why the block is only a stand-in


def is_marker(name: str) -> bool:
    """Returns whether an entry of a map is a marker.

    Such entries mark places for the game, and fill no cell.
    """
    return name.startswith(_MARKERS)


def define(name: str, models: Sequence[Models]) -> MeshDefinition:
    """Defines a map's mesh by its name and its model.

    Later model files override earlier ones.
    """
    kind, softness = [*name.split(".")[2:], None, None][:2]
    if kind not in KINDS:
        return MeshDefinition(Block(name), f"its collider type {kind or ''!r} is not known")
    if softness not in SOFTNESSES:
        return MeshDefinition(Block(name), f"its softness {softness!r} is not known")
    parts = []
    if kind in KINDS_WITH_PARTS:
        source = next((source for source in reversed(models) if name in source), None)
        if source is None:
            return MeshDefinition(
                Block(name), "no model file has it" if models else "give a model file"
            )
        if not (parts := source.collider(name, first_part_only=kind == "ladder")):
            return MeshDefinition(Block(name), "its model has no collider")
    shades = kind == "full" and softness is None and not name.startswith(BARRIER)
    opacity = Opacity.SOLID if shades else Opacity.TRANSPARENT
    return MeshDefinition(Block(name, opacity, shape=Shape(kind, parts, softness)))


@functools.cache
def rotation_of(rx: int, ry: int, rz: int) -> int:
    """Returns the `Block.rotation` that turns a collider about y, then x, then z."""
    turn = quarter_turns(2, rz) @ quarter_turns(0, rx) @ quarter_turns(1, ry)
    return next(n for n in range(ROTATIONS) if np.array_equal(rotation_matrix(n), turn))
