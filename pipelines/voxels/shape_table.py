"""Packs the shapes of a table of blocks. See `jaxcore.shapes` for the terms."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxcore.shapes import ROW, ShapeTable, Trait
from pipelines.device.arrays import capacity, padded
from pipelines.voxels import convex
from pipelines.voxels.block import Block, Triple
from pipelines.voxels.convex import Floats
from pipelines.voxels.meshes import mesh_pieces
from pipelines.voxels.shape import Part, Shape, rotation_matrix

_RAMPS = {"wedge": (0.0, 1.0, -1.0, 0.0), "iwedge": (0.0, -1.0, 1.0, 0.0)}
_EVERYWHERE = np.array([0, 0, 0, 1], np.float32)
_FEWEST_ROWS = 2048

# A face that a model's rounding leaves this close to the cell's own would open a crack there.
_FLUSH = 2.0**-13
_TOUCHING = 1e-9

Rows = tuple[NDArray[np.float32], NDArray[np.bool_]]
"""Planes, and which rows close a piece."""


def pack_shapes(blocks: Sequence[Block], states: int) -> ShapeTable:
    """Returns NumPy arrays, padded to a number of states."""
    spans, ladders = np.zeros((states, 2, 2), np.int32), np.zeros((states, 2), np.int32)
    rows: list[Rows] = [(np.zeros((0, 4, ROW), np.float32), np.zeros(0, bool))]
    known: dict[bytes, tuple[int, int]] = {}
    count = 0
    for state, block in enumerate(blocks):
        if not _is_shaped(block):
            continue
        filler = block.filler if block.shape.parts else (0, 0, 0)
        for outline, (planes, closes) in enumerate(_rows_of(block.shape, block.rotation, filler)):
            key = planes.tobytes() + closes.tobytes()
            if key not in known:
                known[key], count = (count, count + len(planes)), count + len(planes)
                rows.append((planes, closes))
            spans[state, outline] = known[key]
        if block.shape.kind == "ladder":
            ladders[state] = rotation_matrix(block.rotation)[::2, 2]
    room = capacity(count, _FEWEST_ROWS) if count else 0
    fields: list[Any] = [
        padded(np.array(list(map(_traits_of, blocks)), np.int32), states),
        spans,
        *(padded(np.concatenate(field), room) for field in zip(*rows, strict=True)),
        ladders,
    ]
    return ShapeTable(*fields)


def _is_shaped(block: Block) -> bool:
    return block.shape.kind not in ("full", "none") and not block.empty


def _traits_of(block: Block) -> int:
    if block.empty:
        return 0
    shape = block.shape
    stops_players = block.collides and shape.kind != "none"
    stops_points = stops_players and shape.kind != "ladder"
    traits = {
        Trait.BLOCK: True,
        Trait.SHAPED: _is_shaped(block),
        Trait.PLAYERS: stops_players,
        Trait.POINTS: stops_points,
        Trait.HARD_POINTS: stops_points and shape.softness is None,
        Trait.GRENADES: stops_players and shape.stops_rays,
    }
    return sum(trait for trait, holds in traits.items() if holds)


@functools.lru_cache(maxsize=1 << 14)
def _rows_of(shape: Shape, rotation: int, filler: Triple) -> tuple[Rows, Rows]:
    surface, hull = (_as_rows(list(placed(side, rotation, filler))) for side in pieces_of(shape))
    return surface, hull


@functools.lru_cache(maxsize=1 << 10)
def pieces_of(shape: Shape) -> tuple[list[Floats], list[Floats]]:
    """Returns the surface and the hull of a shape that is not a cube."""
    if shape.kind in _RAMPS:
        ramp = [np.array([_RAMPS[shape.kind]])]
        return ramp, ramp
    surface = [piece for part in shape.parts for piece in _surface_of(part)]
    if shape.kind == "obb":
        return surface, list(map(convex.separating_piece, shape.parts))
    return surface, [convex.slabs_around(convex.corners_of(p), convex.AXES) for p in shape.parts]


def _surface_of(part: Part) -> Iterator[Floats]:
    if part.triangles:
        yield from mesh_pieces(convex.transformed(part, np.array(part.triangles)))
    else:
        yield convex.box_piece(part)


def placed(pieces: list[Floats], rotation: int, filler: Triple) -> Iterator[Floats]:
    """Turns and moves pieces into a cell, and leaves out all that makes no difference there."""
    for piece in pieces:
        normals = piece[:, :3] @ rotation_matrix(rotation).T
        limits = piece[:, 3] + (normals - piece[:, :3]).sum(axis=1) / 2 - normals @ filler
        deepest, highest = np.minimum(normals, 0).sum(axis=1), np.maximum(normals, 0).sum(axis=1)
        if np.all(deepest < limits - _TOUCHING):
            planes = np.column_stack([normals, limits])[highest > limits + _FLUSH]
            # At an edge the first plane gives the normal, as the lowest axis does for a cube.
            yield planes[np.argsort(np.abs(planes[:, :3]).argmax(axis=1), kind="stable")] + 0.0


def _as_rows(pieces: list[Floats]) -> Rows:
    sizes = np.array([max(-(-len(piece) // ROW), 1) for piece in pieces], int)
    planes = np.tile(_EVERYWHERE, (sizes.sum() * ROW, 1))
    for piece, start in zip(pieces, (np.cumsum(sizes) - sizes) * ROW, strict=True):
        planes[start : start + len(piece)] = piece
    closes = np.zeros(sizes.sum(), bool)
    closes[np.cumsum(sizes) - 1] = True
    return planes.reshape(-1, ROW, 4).swapaxes(1, 2), closes
