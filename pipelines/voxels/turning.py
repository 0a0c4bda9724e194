"""Turns and mirrors cells, and the blocks whose `rotation` says how they stand."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.voxels import convex
from pipelines.voxels.block import Block, ShapeBox, Triple, collider_of
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.shape import FULL, ROTATIONS, Shape, quarter_turns, rotation_matrix

Integers = NDArray[np.int64]

_MIRROR_X = np.diag([-1, 1, 1])
_DIGITS = 3  # to which a shape must be symmetric
_MOST_FILLER = 15
_MOST_TURNS = 12  # more are surely degrees
_CORNER_SYMMETRY = 3, (0, 0, 0)  # as `_symmetry_of` gives it


class Turn(NamedTuple):
    """A mirror in x or none, and then some quarter turns of yaw, about the point 0."""

    quarters: int = 0
    is_mirrored: bool = False

    @classmethod
    def of(cls, turns: int, mirror: str | None) -> Turn:
        """Takes `paste`'s arguments. To mirror z is to mirror x and turn twice."""
        if isinstance(turns, bool) or not isinstance(turns, int | np.integer):
            raise TypeError(f"turns must be a whole number of quarter turns, not {turns!r}")
        if abs(turns) > _MOST_TURNS:
            raise ValueError(
                f"turns counts quarter turns, from -{_MOST_TURNS} to {_MOST_TURNS}, and not "
                f"degrees: 90 degrees is turns=1, and {turns} is too many"
            )
        if mirror is not None and (not isinstance(mirror, str) or mirror not in ("x", "z")):
            raise ValueError(f"mirror must be 'x', 'z' or None, not {mirror!r}")
        return cls((operator.index(turns) + 2 * (mirror == "z")) % 4, mirror is not None)

    @property
    def matrix(self) -> Integers:
        turn = quarter_turns(1, self.quarters)
        return turn @ _MIRROR_X if self.is_mirrored else turn

    @property
    def inverse(self) -> Turn:
        return self if self.is_mirrored else Turn(-self.quarters % 4)

    def then(self, other: Turn) -> Turn:
        """Returns this turn followed by another."""
        quarters = other.quarters + (-self.quarters if other.is_mirrored else self.quarters)
        return Turn(quarters % 4, self.is_mirrored != other.is_mirrored)

    def box(self, box: CellBox) -> CellBox:
        low, high = np.sort(np.array(box) @ self.matrix.T, axis=0).tolist()
        return CellBox(tuple(low), tuple(high))

    def cells(self, cells: ArrayLike) -> Integers:
        """Returns where some cells are after the turn.

        Along an axis that is reversed, a cell's low corner becomes its high one.
        """
        return np.asarray(cells, np.int64) @ self.matrix.T + np.minimum(self.matrix.sum(axis=1), 0)

    def array(self, cells: np.ndarray) -> np.ndarray:
        """Returns a view of an `[x, y, z]` array, turned."""
        return np.rot90(cells[::-1] if self.is_mirrored else cells, self.quarters, axes=(2, 0))

    def boxes_in_cell(self, boxes: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        """Turns boxes in sixteenths about the middle of their cell."""
        corners = np.sort((np.reshape(boxes, (-1, 2, 3)) - 8) @ self.matrix.T + 8, axis=1)
        return tuple(map(tuple, corners.reshape(-1, 6).tolist()))


class Turned(NamedTuple):
    """A block as it stands in a turned build, and whether its shape is truly the turned one."""

    block: Block
    is_exact: bool = True


def turn_by_rotation(block: Block, turn: Turn) -> Turned:
    """Changes a block's rotation, filler and occlusion. Its shape stays the same object."""
    occlusion: tuple[ShapeBox, ...] = turn.boxes_in_cell(block.occlusion)  # type: ignore[assignment]
    block = dataclasses.replace(block, occlusion=occlusion)
    if block.empty or not _has_a_front(block):
        return Turned(block)
    rotation, filler, is_exact = block.rotation, np.array(block.filler), True
    if turn.is_mirrored:
        rotation, filler, is_exact = _mirrored(block)
    x, y, z = (quarter_turns(1, turn.quarters) @ filler).tolist()
    rotation = rotation & ~3 | (rotation + turn.quarters) % 4
    if max(x, y, z) > _MOST_FILLER:  # five bits hold -16, but not 16
        return Turned(block, is_exact=False)
    return Turned(dataclasses.replace(block, rotation=rotation, filler=(x, y, z)), is_exact)


def _has_a_front(block: Block) -> bool:
    """Returns whether a block looks any different when it is turned.

    A cube shows its rotation only in Hytale, whose names begin with a capital or a star.
    """
    is_cube = {block.shape.kind, collider_of(block).kind} <= {"full", "none"}
    return not is_cube or block.is_corner or any(block.filler) or not block.name[:1].islower()


def _mirrored(block: Block) -> tuple[int, Integers, bool]:
    """Returns the rotation and filler of a block's image in x, and whether they give just that.

    No rotation mirrors. But a shape that is its own image in some upright plane needs none.
    """
    symmetry = (
        _CORNER_SYMMETRY if block.is_corner else _symmetry_of(block.shape, collider_of(block))
    )
    quarters, base_shift = symmetry or (0, (0, 0, 0))
    turned = rotation_matrix(block.rotation)
    wanted = _MIRROR_X @ turned @ Turn(quarters, is_mirrored=True).matrix
    roll, pitch = -(block.rotation >> 4) % 4, block.rotation >> 2 & 3
    # Several codes give each rotation. Keeping the tilt lets a second mirror undo the first.
    codes = itertools.chain((roll * 16 + pitch * 4 + yaw for yaw in range(4)), range(ROTATIONS))
    rotation = next(code for code in codes if np.array_equal(rotation_matrix(code), wanted))
    return rotation, _MIRROR_X @ (block.filler - turned @ base_shift), symmetry is not None


@functools.lru_cache(maxsize=1 << 10)
def _symmetry_of(*shapes: Shape) -> tuple[int, Triple] | None:
    """Returns the mirror that maps some shapes onto themselves, if one does.

    That is the quarter turns after a mirror in x, and the whole cells by which the image must then
    be moved, as that of a bed which is two cells wide. The one that keeps the front comes first.
    """
    outlines = [_landmarks(shape) for shape in shapes if shape != FULL and shape.kind != "none"]
    for quarters in (0, 2, 1, 3):
        matrix = Turn(quarters, is_mirrored=True).matrix
        images = [(points - 0.5) @ matrix.T + 0.5 for points in outlines]
        shift = (
            np.rint(outlines[0].min(axis=0) - images[0].min(axis=0)) if outlines else np.zeros(3)
        )
        if all(_fill_alike(shape, matrix, shift) for shape in shapes):
            x, y, z = shift.astype(int).tolist()
            return quarters, (x, y, z)
    return None


def _landmarks(shape: Shape) -> convex.Floats:
    """Returns the corners of a shape's parts, or of a ramp the middle of its high edge."""
    if not shape.parts:
        return np.array([(0.5, 1, 1)])
    meshes = (np.reshape(part.triangles, (-1, 3)) for part in shape.parts)
    return np.concatenate(
        [
            convex.transformed(part, mesh) if len(mesh) else convex.corners_of(part)
            for part, mesh in zip(shape.parts, meshes, strict=True)
        ]
    )


def _fill_alike(shape: Shape, matrix: Integers, shift: convex.Floats) -> bool:
    """Returns whether a shape is its own image. Boxes may be cut up differently in the two."""
    if shape.kind in ("full", "none"):
        return not shift.any()
    points = _landmarks(shape)
    own, image = (each.round(_DIGITS) for each in (points, (points - 0.5) @ matrix.T + 0.5 + shift))
    if shape.parts and all(map(convex.is_plain_box, shape.parts)):
        return cover_alike(*(each.reshape(-1, 8, 3) for each in (own, image)))
    return set(map(tuple, own.tolist())) == set(map(tuple, image.tolist()))


def cover_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Returns whether two lists of boxes, as `[box, corner, 3]`, fill the same space."""
    cuts = [np.union1d(first[..., axis], second[..., axis]) for axis in range(3)]

    def filled(boxes: np.ndarray) -> NDArray[np.bool_]:
        cells = np.zeros(list(map(len, cuts)), bool)
        for corners in boxes:
            ends = zip(cuts, corners.min(axis=0), corners.max(axis=0), strict=True)
            cells[tuple(slice(*np.searchsorted(cut, span)) for cut, *span in ends)] = True
        return cells

    return np.array_equal(filled(first), filled(second))
