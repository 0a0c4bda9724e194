"""The shapes of blocks. Coordinates are in cells, from the low corner of the block's own cell."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

KINDS = ("full", "wedge", "iwedge", "aabb", "obb", "ladder", "none")
KINDS_WITH_PARTS = ("aabb", "obb", "ladder")
SOFTNESSES = (None, "soft", "verysoft")
ROTATIONS = 64

_IDENTITY = ((1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 0.0))
_FURTHEST = 1e6  # cells; products of such numbers still fit the kernels' float32
_QUARTER_TURNS = (  # about x, y and z
    ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
    ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
)


@dataclasses.dataclass(frozen=True)
class Part:
    """A box, or a mesh together with the box around it.

    Rays and grenades meet the mesh if there is one. Players and points meet the box.

    Attributes:
        low: The box's low corner, before the transform.
        high: Its high corner.
        transform: A matrix of 3 x 4 or 4 x 4 numbers that takes the part into the cell.
        triangles: `[triangle, corner, 3]`, before the transform. A closed mesh is a solid, however
            it is wound. Any other is a surface with two sides.
    """

    low: Sequence[float]
    high: Sequence[float]
    transform: Sequence[Sequence[float]] = _IDENTITY
    triangles: Sequence[Sequence[Sequence[float]]] = dataclasses.field(default=(), repr=False)

    def __post_init__(self) -> None:
        matrix = self.transform
        if np.shape(matrix) == (4, 4) and np.array_equal(matrix[3], (0, 0, 0, 1)):
            matrix = matrix[:3]
        fields = {
            "low": _numbers(self.low, "low corner", (3,)),
            "high": _numbers(self.high, "high corner", (3,)),
            "transform": _numbers(matrix, "transform", (3, 4)),
            "triangles": _numbers(self.triangles, "triangles", (len(self.triangles), 3, 3)),
        }
        if np.any(fields["low"] > fields["high"]):
            raise ValueError(f"a part's high corner {self.high} lies below its low {self.low}")
        for name, numbers in fields.items():
            object.__setattr__(self, name, _as_tuples(numbers.tolist()))

    @classmethod
    def of_mesh(
        cls, triangles: ArrayLike, transform: Sequence[Sequence[float]] = _IDENTITY
    ) -> Part:
        """Makes a part from a mesh, with the box around it.

        Args:
            triangles: `[triangle, corner, 3]` coordinates.
            transform: A matrix of 3 x 4 or 4 x 4 numbers that takes the mesh into the cell.

        Returns:
            The part.
        """
        corners = _numbers(triangles, "triangles", (len(np.atleast_1d(triangles)) or 1, 3, 3))
        return cls(corners.min(axis=(0, 1)), corners.max(axis=(0, 1)), transform, corners.tolist())


@dataclasses.dataclass(frozen=True, init=False)
class Shape:
    """What a block fills of its cell, before the block's rotation.

    All beyond the cell is cut off, except that movers meet that much more of a `Block.collider`.

    Attributes:
        kind: `"full"`; `"wedge"`, a ramp that rises towards +z; `"iwedge"`, the cell's other half;
            `"none"`; or one with parts. Those are `"aabb"`, whose parts players and points meet
            as upright boxes, `"obb"`, whose parts they meet as turned boxes, and `"ladder"`, which
            is like `"aabb"` but stops players alone and lies against the cell's +z face.
        parts: Each is a `Part`, or a box `(x0, y0, z0, x1, y1, z1)`.
        softness: `"soft"` lets points with `ignore_soft` pass, and `"verysoft"` also rays and
            grenades.
    """

    kind: str
    parts: tuple[Part, ...]
    softness: str | None

    def __init__(
        self,
        kind: str = "full",
        parts: Iterable[Part | Sequence[float]] = (),
        softness: str | None = None,
    ) -> None:
        vars(self).update(kind=kind, parts=tuple(map(_as_part, parts)), softness=softness)
        if self.kind not in KINDS:
            raise ValueError(f"a shape's kind is one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.softness not in SOFTNESSES:
            raise ValueError(f"softness is None, 'soft' or 'verysoft', not {self.softness!r}")
        if bool(self.parts) != (self.kind in KINDS_WITH_PARTS):
            needs = "takes no parts" if self.parts else "needs at least one part"
            raise ValueError(f"a shape of the kind {self.kind} {needs}")

    @property
    def stops_rays(self) -> bool:
        """Whether rays meet it by default. They pass ladders, verysoft shapes and `none`."""
        return self.kind not in ("ladder", "none") and self.softness != "verysoft"


def quarter_turns(axis: int, count: int) -> NDArray[np.int64]:
    """Returns the matrix of right-handed quarter turns about an axis."""
    return np.linalg.matrix_power(np.array(_QUARTER_TURNS[axis]), count % 4)


@functools.cache
def rotation_matrix(rotation: int) -> NDArray[np.int64]:
    """Returns how `Block.rotation` turns a shape about its cell's centre: roll, pitch, then yaw."""
    roll, pitch, yaw = rotation >> 4, rotation >> 2, rotation
    return quarter_turns(1, yaw) @ quarter_turns(0, pitch) @ quarter_turns(2, -roll)


def _as_part(given: Part | Sequence[float]) -> Part:
    if isinstance(given, Part):
        return given
    numbers = _numbers(given, "box", (6,)).tolist()
    return Part(numbers[:3], numbers[3:])


def _numbers(given: ArrayLike, what: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    try:
        numbers = np.asarray(given, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"a part's {what} must be numbers of the shape {shape}") from error
    if numbers.shape != shape and 0 not in shape:
        raise ValueError(f"a part's {what} must have the shape {shape}, not {numbers.shape}")
    if not np.all(np.abs(numbers) <= _FURTHEST):
        raise ValueError(f"a part's {what} must be finite, and within {_FURTHEST:,.0f} of 0")
    return numbers


def _as_tuples(nested: Any) -> Any:
    return tuple(map(_as_tuples, nested)) if isinstance(nested, list) else nested


FULL = Shape()
