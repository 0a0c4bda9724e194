"""A pinhole camera that is placed by what it looks at."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import DepthCamera, look_direction
from jaxcore.sensors import beams_of
from pipelines.device.inputs import require, require_vectors

Points = NDArray[np.float64]

SIZE, FIELD_OF_VIEW = (800, 500), math.radians(35)
LONGEST_SIDE = 16384  # pixels

_YAW, _PITCH = -2.33, -0.546  # down from above the corner with the lowest x and z
_FILLED_SHARE = 0.92  # of the picture
_NEAREST = 3  # blocks to what is framed
_PIXELS_AT_ONCE = 1 << 19


class View(TypedDict, total=False):
    """The options of every picture in perspective.

    Attributes:
        eye: Where the camera is. By default it is above a corner, and sees the whole subject.
        target: The point in the middle of the picture. By default it is the subject's middle.
        turn: Moves the default eye round the subject, in radians, anticlockwise from above.
        size: The width and the height in pixels.
        field_of_view: From the top edge to the bottom edge, in radians.
    """

    eye: ArrayLike | None
    target: ArrayLike | None
    turn: float
    size: tuple[int, int]
    field_of_view: float


@dataclasses.dataclass(frozen=True)
class Camera:
    eye: Points
    target: Points
    lens: DepthCamera

    @functools.cached_property
    def axes(self) -> Points:
        """Its rows are the camera's right, up and back."""
        return _axes(self.target - self.eye)

    @property
    def shape(self) -> tuple[int, int]:
        return self.lens.rows, self.lens.columns

    def directions(self, rows: slice = slice(None)) -> NDArray[np.float32]:
        """Returns `[row, column, 3]` unit directions, top row first."""
        return np.asarray(beams_of(self.lens))[rows] @ self.axes.astype(np.float32)

    def bands(self) -> Iterator[slice]:
        """Yields the rows in groups, between which progress is told and Ctrl-C is heard."""
        step = max(_PIXELS_AT_ONCE // self.lens.columns, 1)
        for top in range(0, self.lens.rows, step):
            yield slice(top, min(top + step, self.lens.rows))

    def project(self, points: Points) -> Points:
        """Returns the row and the column of each point, both times its depth, and that depth.

        These are linear along a line, so they can be clipped before the division.
        """
        right, up, back = np.moveaxis((points - self.eye) @ self.axes.T, -1, 0)
        (rows, columns), depth = self.shape, -back
        scale = rows / (2 * math.tan(self.lens.field_of_view / 2))
        row, column = depth * (rows - 1) / 2 - up * scale, depth * (columns - 1) / 2 + right * scale
        return np.stack([row, column, depth], axis=-1)


def place_camera(view: View, subject: Callable[[], Points]) -> Camera:
    """Fills in what a view leaves open. `subject` gives the points to frame, if that is needed."""
    if unknown := view.keys() - View.__annotations__.keys():
        known = ", ".join(View.__annotations__)
        raise TypeError(f"a picture has no option {min(unknown)!r}; its camera takes {known}")
    lens = _lens(view.get("size", SIZE), view.get("field_of_view", FIELD_OF_VIEW))
    eye, target = _point(view.get("eye"), "eye"), _point(view.get("target"), "target")
    if eye is None or target is None:
        turn = require(view.get("turn", 0), "turn") if eye is None else 0
        middle, offset = _framing(subject(), lens, float(turn))
        target = middle if target is None else target
        eye = target + offset if eye is None else eye
    if np.array_equal(eye, target):
        raise ValueError("the camera's eye and target must be two different, finite points")
    return Camera(eye, target, lens)


def looking(eye: ArrayLike, target: ArrayLike, size: tuple[int, int], degrees: float) -> Camera:
    lens = _lens(size, math.radians(degrees))
    return Camera(np.array(eye, float), np.array(target, float), lens)


def _lens(size: tuple[int, int], field_of_view: float) -> DepthCamera:
    sides = np.asarray(size)
    is_whole = sides.shape == (2,) and sides.dtype.kind in "iu"
    if not is_whole or sides.min() < 1 or sides.max() > LONGEST_SIDE:
        raise ValueError(f"size must be a width and a height of 1 to {LONGEST_SIDE}, not {size!r}")
    return DepthCamera(int(sides[0]), int(sides[1]), field_of_view=field_of_view)


def _point(given: ArrayLike | None, name: str) -> Points | None:
    if given is None:
        return None
    if np.shape(given) != (3,):
        raise ValueError(f"{name} must be one point, not {given!r}")
    return np.array(require_vectors(given, name), float)


def _framing(points: Points, lens: DepthCamera, turn: float) -> tuple[Points, Points]:
    """Returns a target, and the way from it to an eye that sees a block around each point."""
    axes = _axes(np.asarray(look_direction(_YAW + np.float64(turn), _PITCH)))
    aspect = np.array([lens.columns / lens.rows, 1])
    slopes = _FILLED_SHARE * math.tan(lens.field_of_view / 2) * aspect

    def farthest(outwards: Points) -> Any:
        return (points @ outwards.T).max(axis=0) + abs(outwards).sum(axis=1) / 2

    # Each side of the frustum is pushed in until it touches a block.
    leaning, back = np.outer(slopes, axes[2]), points @ axes[2]
    high, low = farthest(leaning + axes[:2]), -farthest(leaning - axes[:2])
    eye, middle = max(*(high - low) / (2 * slopes), back.max() + _NEAREST), back.mean()
    return np.append((high + low) / 2, middle) @ axes, (eye - middle) * axes[2]


def _axes(forward: Points) -> Points:
    right = np.cross(forward, (0, 1, 0)) if forward[::2].any() else np.array([1, 0, 0])
    axes = np.array([right, np.cross(right, forward), -forward], np.float64)
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)
