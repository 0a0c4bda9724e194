"""Packs the shapes of a table of blocks. See `jaxcore.shapes` for the terms."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore.shapes import ROW, ShapeTable, Trait
from pipelines.device.leases import SharedArray
from pipelines.voxels import convex
from pipelines.voxels.block import Block, Triple
from pipelines.voxels.convex import Floats
from pipelines.voxels.light_table import FEWEST_STATES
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


class ShapePacker:
    """Packs a table that only ever grows. Each block is looked at once."""

    def __init__(self) -> None:
        self._traits = SharedArray((), np.int32, least=FEWEST_STATES)
        self._spans = SharedArray((2, 2), np.int32, least=FEWEST_STATES)
        self._ladders = SharedArray((2,), np.int32, least=FEWEST_STATES)
        self._planes = SharedArray((4, ROW), np.float32, least=_FEWEST_ROWS)
        self._closes = SharedArray((), np.bool_, least=_FEWEST_ROWS)
        self._known: dict[bytes, tuple[int, int]] = {}
        self._overhang = np.zeros((2, 3), np.int32)
        self._states = self._rows = 0

    def pack(self, blocks: Sequence[Block]) -> ShapeTable:
        """Returns a padded table of NumPy arrays."""
        start, new = self._states, blocks[self._states :]
        self._traits.write(start, np.array(list(map(_traits_of, new))))
        self._spans.write(start, np.array(list(map(self._spans_of, new))))
        self._ladders.write(start, np.array(list(map(_ladder_of, new))))
        self._states = len(blocks)
        columns = self._traits, self._spans, self._planes, self._closes, self._ladders
        return ShapeTable._make([*(column.lend() for column in columns), self._overhang])

    def _spans_of(self, block: Block) -> list[tuple[int, int]]:
        if not _is_shaped(block):
            return [(0, 0)] * 2
        filler = block.filler if block.shape.parts else (0, 0, 0)
        return list(map(self._span_of, _rows_of(block.shape, block.rotation, filler)))

    def _span_of(self, rows: Rows) -> tuple[int, int]:
        planes, closes = rows
        key = planes.tobytes() + closes.tobytes()
        if key not in self._known:
            self._planes.write(self._rows, planes)
            self._closes.write(self._rows, closes)
            self._known[key] = self._rows, self._rows + len(planes)
            self._rows += len(planes)
        return self._known[key]


def _ladder_of(block: Block) -> list[int]:
    is_ladder = block.shape.kind == "ladder" and not block.empty
    return rotation_matrix(block.rotation)[::2, 2].tolist() if is_ladder else [0, 0]


def _is_shaped(block: Block) -> bool:
    return block.shape.kind not in ("full", "none") and not block.empty


def _traits_of(block: Block) -> int:
    if block.empty:
        return Trait.FLUID * (block.fluid is not None)
    shape = block.shape
    stops_players = block.collides and shape.kind != "none"
    stops_points = stops_players and shape.kind != "ladder"
    traits = {
        Trait.BLOCK: True,
        Trait.FLUID: block.fluid is not None,
        Trait.SHAPED: _is_shaped(block),
        Trait.SHAPED_HULL: _is_shaped(block),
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
