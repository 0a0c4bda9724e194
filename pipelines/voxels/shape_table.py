"""Packs the shapes of a table of blocks. See `jaxcore.shapes` for the terms."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore.shapes import HULL, ROW, SURFACE, ShapeTable, Trait
from pipelines.device.leases import SharedArray
from pipelines.voxels import convex
from pipelines.voxels.block import Block, Triple, collider_of, stops_players, stops_projectiles
from pipelines.voxels.convex import Floats
from pipelines.voxels.light_table import FEWEST_STATES
from pipelines.voxels.meshes import mesh_pieces
from pipelines.voxels.shape import Part, Shape, rotation_matrix

_RAMPS = {"wedge": (0.0, 1.0, -1.0, 0.0), "iwedge": (0.0, -1.0, 1.0, 0.0)}
_EVERYWHERE = np.array([0, 0, 0, 1], np.float32)
_FEWEST_ROWS = 2048
_CLIMBED = {"vine", "scaffolding", "weeping_vines", "twisting_vines", "cave_vines"}
_FACINGS = {side: n << 13 for n, side in enumerate(["north", "east", "south", "west"], start=1)}
_CELL = np.array([(0.0, 0, 0), (1, 1, 1)])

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
        self._collider_traits = SharedArray((), np.int32, least=FEWEST_STATES)
        self._collider_spans = SharedArray((2, 2), np.int32, least=FEWEST_STATES)
        self._extents = SharedArray((2, 3), np.float32, least=FEWEST_STATES)
        self._ladders = SharedArray((2,), np.int32, least=FEWEST_STATES)
        self._planes = SharedArray((4, ROW), np.float32, least=_FEWEST_ROWS)
        self._closes = SharedArray((), np.bool_, least=_FEWEST_ROWS)
        self._known: dict[bytes, tuple[int, int]] = {}
        self._overhang = np.zeros((2, 3), np.int32)
        self._states = self._rows = 0

    def pack(self, blocks: Sequence[Block]) -> ShapeTable:
        """Returns a padded table of NumPy arrays."""
        start, new = self._states, blocks[self._states :]
        traits = np.array(list(map(_traits_of, new)), np.int32)
        is_shaped = traits & Trait.SHAPED_HULL != 0
        self._traits.write(start, traits)
        self._collider_traits.write(start, traits & ~Trait.SHAPED | is_shaped * Trait.SHAPED)
        spans = np.array(list(map(self._spans_of, new)), np.int32).reshape(-1, 3, 2)
        self._spans.write(start, spans[:, ::2])
        self._collider_spans.write(start, spans[:, 1:])
        self._extents.write(start, np.array(list(map(_extent_of, new))))
        self._ladders.write(start, np.array(list(map(_ladder_of, new))))
        overhangs = [self._overhang, *(_overhang_of(block) for block in new if block.collider)]
        self._overhang, self._states = np.max(overhangs, axis=0).astype(np.int32), len(blocks)
        return ShapeTable(
            traits=self._traits.lend(),
            spans=self._spans.lend(),
            planes=self._planes.lend(),
            closes=self._closes.lend(),
            ladders=self._ladders.lend(),
            overhang=self._overhang,
            collider_traits=self._collider_traits.lend(),
            collider_spans=self._collider_spans.lend(),
            extents=self._extents.lend(),
        )

    def _spans_of(self, block: Block) -> list[tuple[int, int]]:
        """Returns the spans of its outline's surface, and of its collider's surface and hull."""
        collider, spans = collider_of(block), [(0, 0)] * 3
        if _is_shaped(block, block.shape):
            spans[0] = self._span_of(_surface_rows(*_placing(block, block.shape)))
        if _is_shaped(block, collider):
            spans[1] = self._span_of(_surface_rows(*_placing(block, collider)))
        if _is_shaped(block, collider) and block.collides:
            spans[2] = self._span_of(_hull_rows(*_placing(block, collider), _overhangs(block)))
        return spans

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
    is_ladder = collider_of(block).kind == "ladder" and not block.empty
    return rotation_matrix(block.rotation)[::2, 2].tolist() if is_ladder else [0, 0]


def _is_shaped(block: Block, shape: Shape) -> bool:
    return shape.kind not in ("full", "none") and not block.empty


def _placing(block: Block, shape: Shape) -> tuple[Shape, int, Triple]:
    return shape, block.rotation, block.filler if shape.parts else (0, 0, 0)


def _traits_of(block: Block) -> int:
    if block.empty:
        return _traits_of_fluid(block)
    collider = collider_of(block)
    stops_points = stops_players(block) and {block.shape.kind, collider.kind} != {"ladder"}
    traits = {
        Trait.BLOCK: True,
        Trait.SHAPED: _is_shaped(block, block.shape),
        Trait.SHAPED_HULL: _is_shaped(block, collider),
        Trait.OVERHANGS: _overhangs(block),
        Trait.PLAYERS: stops_players(block),
        Trait.POINTS: stops_points,
        Trait.HARD_POINTS: stops_points and collider.softness is None,
        Trait.PROJECTILES: stops_projectiles(block),
    }
    own = sum(trait for trait, holds in traits.items() if holds)
    return own | _traits_of_fluid(block) | _traits_of_climbing(block)


def _traits_of_fluid(block: Block) -> int:
    if block.fluid is None:
        return 0
    return Trait.FLUID | Trait.LAVA * ("lava" in block.fluid.lower())


def _traits_of_climbing(block: Block) -> int:
    facing = _FACINGS.get(block.properties.get("facing", ""), 0)
    if block.name.endswith("_trapdoor") and block.properties.get("open") == "true":
        return Trait.OPEN_TRAPDOOR | facing
    if block.name == "ladder" or collider_of(block).kind == "ladder":
        return Trait.CLIMBED | facing
    return Trait.CLIMBED * (block.name.removesuffix("_plant") in _CLIMBED)


def _extent_of(block: Block) -> Floats:
    if block.empty or not block.shape.parts:
        return _CELL
    return _box_around(*_placing(block, block.shape)).clip(0, 1)


def _overhang_of(block: Block) -> NDArray[np.bool_]:
    """Returns on which axes its collider reaches below its cell, and on which above."""
    if not (block.collider and block.collider.parts and stops_players(block)):
        return np.zeros((2, 3), bool)
    low, high = _box_around(*_placing(block, block.collider))
    return np.array([low < -_FLUSH, high > 1 + _FLUSH])


def _overhangs(block: Block) -> bool:
    return block.collider is not None and bool(_overhang_of(block).any())


@functools.lru_cache(maxsize=1 << 14)
def _box_around(shape: Shape, rotation: int, filler: Triple) -> Floats:
    corners = np.concatenate(list(map(convex.corners_of, shape.parts)))
    corners = (corners - 0.5) @ rotation_matrix(rotation).T + 0.5 - filler
    return np.array([corners.min(axis=0), corners.max(axis=0)])


@functools.lru_cache(maxsize=1 << 14)
def _surface_rows(shape: Shape, rotation: int, filler: Triple) -> Rows:
    return _as_rows(list(placed(pieces_of(shape)[SURFACE], rotation, filler)))


@functools.lru_cache(maxsize=1 << 14)
def _hull_rows(shape: Shape, rotation: int, filler: Triple, overhangs: bool) -> Rows:
    return _as_rows(list(placed(pieces_of(shape)[HULL], rotation, filler, margin=int(overhangs))))


@functools.lru_cache(maxsize=1 << 10)
def pieces_of(shape: Shape) -> tuple[list[Floats], list[Floats]]:
    """Returns the surface and the hull of a shape that is not a cube."""
    if shape.kind in _RAMPS:
        ramp = [np.array([_RAMPS[shape.kind]])]
        return ramp, ramp
    if shape.kind != "obb" and all(map(convex.is_plain_box, shape.parts)):
        boxes = list(map(convex.plain_box_piece, shape.parts))
        return boxes, boxes
    surface = [piece for part in shape.parts for piece in _surface_of(part)]
    if shape.kind == "obb":
        return surface, list(map(convex.separating_piece, shape.parts))
    return surface, [convex.slabs_around(convex.corners_of(p), convex.AXES) for p in shape.parts]


def _surface_of(part: Part) -> Iterator[Floats]:
    if part.triangles:
        yield from mesh_pieces(convex.transformed(part, np.array(part.triangles)))
    else:
        yield convex.box_piece(part)


def placed(
    pieces: list[Floats], rotation: int, filler: Triple, margin: int = 0
) -> Iterator[Floats]:
    """Turns and moves pieces into a cell, and leaves out what is over `margin` cells beyond it."""
    for piece in pieces:
        normals = piece[:, :3] @ rotation_matrix(rotation).T
        limits = piece[:, 3] + (normals - piece[:, :3]).sum(axis=1) / 2 - normals @ filler
        beyond = margin * np.abs(normals).sum(axis=1)
        deepest = np.minimum(normals, 0).sum(axis=1) - beyond
        highest = np.maximum(normals, 0).sum(axis=1) + beyond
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
