"""Draws lines, dots and convex solids into a picture, in front of and behind its blocks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.shading import TO_SUN
from pipelines.combat.melee.bodies import counted
from pipelines.pictures.camera import Camera, Points
from pipelines.pictures.picture import Picture
from pipelines.pictures.render import Rendering
from pipelines.voxels.block import Triple

_HIDDEN_OPACITY = 0.22  # of what lies behind a block, so that nothing is lost in a cave
_NEAREST = 0.01  # blocks from the eye
_ON_THE_SURFACE = 4.0  # pixels, by whose width at its distance a mark may lie behind a face
_SEGMENTS_AT_ONCE = 2048


class Solid(NamedTuple):
    """A convex body.

    Attributes:
        planes: `[plane, 4]`, whose products with `(x, y, z, 1)` are 0 or more inside.
        edges: `[edge, 2, 3]` lines that outline it, and reach as far as it does.
    """

    planes: Points
    edges: Points


class Canvas:
    def __init__(self, camera: Camera, behind: Rendering) -> None:
        self._camera, self._directions = camera, camera.directions()
        self._colours = behind.pixels.astype(np.float32)
        self._blocks, self._distance = behind.distance, behind.distance.copy()
        self._pixel = 2 * np.tan(camera.lens.field_of_view / 2) / camera.lens.rows

    def picture(self) -> Picture:
        return Picture((self._colours + 0.5).astype(np.uint8))

    def lines(self, segments: Points, colour: Triple, opacity: float = 1.0) -> None:
        """Takes `[segment, 2, 3]` ends."""
        cover = np.zeros(self._camera.shape, np.float32)
        for start in range(0, len(segments), _SEGMENTS_AT_ONCE):
            ends = self._camera.project(segments[start : start + _SEGMENTS_AT_ONCE])
            self._stamp(cover, _along(_clipped(ends, self._camera.shape)), radius=0.6)
        self._blend(..., cover * opacity, colour)

    def dots(self, points: Points, colour: Triple, radius: float = 2.5) -> None:
        seen, cover = self._camera.project(points), np.zeros(self._camera.shape, np.float32)
        self._stamp(cover, _divided(seen[seen[:, 2] > _NEAREST]), radius)
        self._blend(..., cover, colour)

    def solid(self, solid: Solid, colour: Triple) -> None:
        """Draws a convex solid in one colour.

        It hides what is drawn behind it later.
        """
        window, entry, facing = self._meet(solid)
        is_seen = entry < self._distance[window]
        is_behind_a_block = np.isfinite(entry) & (self._distance[window] == self._blocks[window])
        cover = np.where(is_seen, 1, _HIDDEN_OPACITY * is_behind_a_block)
        self._distance[window][is_seen] = entry[is_seen]
        self._blend(window, cover, np.multiply.outer(0.72 + 0.28 * facing, colour))

    def veil(self, solids: Iterable[Solid], colour: Triple, opacity: float) -> None:
        """Tints what lies behind any of some solids, and no deeper where they overlap."""
        nearest = np.full(self._camera.shape, np.inf, np.float32)
        for window, entry, _ in map(self._meet, solids):
            np.minimum(nearest[window], entry, out=nearest[window])
        shown = np.where(nearest < self._distance, 1, _HIDDEN_OPACITY) * np.isfinite(nearest)
        self._blend(..., opacity * shown, colour)

    def _meet(self, solid: Solid) -> tuple[Any, ...]:
        window = self._window(solid.edges.reshape(-1, 3))
        return window, *_entries(solid.planes, self._camera.eye, self._directions[window])

    def _blend(self, window: Any, cover: np.ndarray, colour: Any) -> None:
        self._colours[window] += cover[..., None] * (np.float32(colour) - self._colours[window])

    def _window(self, corners: Points) -> tuple[slice, ...]:
        """Returns the rows and the columns that the hull of some points may cover."""
        seen = self._camera.project(corners)
        if seen[:, 2].min() <= _NEAREST:
            return (slice(None if seen[:, 2].max() > 0 else 0),) * 2
        places = _divided(seen)[:, :2]
        margin = 2 + 0.3 * np.ptp(places, axis=0).max()  # a round body bulges beyond its outline
        ends = np.clip([places.min(axis=0) - margin, places.max(axis=0) + margin], 0, 1 << 20)
        return tuple(map(slice, *ends.astype(int)))

    def _stamp(self, cover: NDArray[np.float32], marks: Points, radius: float) -> None:
        """Takes rows of row, column and depth, and marks a disc with a soft edge for each."""
        marks = marks[np.all((marks[:, :2] > -radius - 1) & (marks[:, :2] < 1 << 20), axis=1)]
        nearest, reach = np.rint(marks[:, :2]).astype(int), int(radius + 0.99)
        for step in np.ndindex(2 * reach + 1, 2 * reach + 1):
            places = nearest + step - reach
            inside = np.all((places >= 0) & (places < cover.shape), axis=1)
            pixels, own = tuple(places[inside].T), marks[inside]
            share = np.clip(radius + 0.5 - np.hypot(*(places[inside] - own[:, :2]).T), 0, 1)
            ahead = self._directions[pixels] @ -self._camera.axes[2]
            is_hidden = (
                own[:, 2] * (1 - _ON_THE_SURFACE * self._pixel) > self._distance[pixels] * ahead
            )
            np.maximum.at(
                cover, pixels, np.float32(share * np.where(is_hidden, _HIDDEN_OPACITY, 1))
            )


def _divided(seen: Points) -> Points:
    return np.concatenate([seen[..., :2] / seen[..., 2:], seen[..., 2:]], axis=-1)


def _clipped(ends: Points, shape: tuple[int, int]) -> Points:
    """Cuts projected segments down to what is in the picture."""
    row, column, depth = np.moveaxis(ends, -1, 0)
    room = [row + depth, column + depth, depth * shape[0] - row, depth * shape[1] - column]
    at_start, at_end = np.moveaxis(np.stack([*room, depth - _NEAREST]), -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = at_start / (at_start - at_end)
    first = np.where(at_start < 0, crossing, 0).max(axis=0)
    last = np.where(at_end < 0, crossing, 1).min(axis=0)
    kept = (first <= last) & np.all((at_start >= 0) | (at_end >= 0), axis=0)
    shares = np.stack([first[kept], last[kept]], axis=1)[..., None]
    return ends[kept, :1] + shares * (ends[kept, 1:] - ends[kept, :1])


def _along(ends: Points) -> Points:
    """Returns marks a pixel apart. In the picture, it is the depth's inverse that runs evenly."""
    flat = np.concatenate([ends[..., :2], np.ones_like(ends[..., 2:])], axis=-1) / ends[..., 2:]
    spans = flat[:, 1] - flat[:, 0]
    counts = np.ceil(abs(spans[:, :2]).max(axis=1, initial=0)).astype(int) + 2
    owners, steps = counted(counts)
    marks = flat[owners, 0] + spans[owners] * (steps / (counts[owners] - 1))[:, None]
    marks[:, 2] = 1 / marks[:, 2]
    return marks


def _entries(planes: Points, eye: Points, directions: NDArray[np.float32]) -> tuple[Any, ...]:
    """Returns how far each ray goes to a solid, or `inf`, and how that face meets the sun."""
    entry, leaving, facing = np.zeros((3, *directions.shape[:-1]), np.float32)
    leaving += np.inf
    for plane in planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True):
        inwards = plane[:3].astype(np.float32)
        speed = directions @ inwards + 0.0  # never -0, whose sign would carry over
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = np.float32(plane[:3] @ eye + plane[3]) / -speed
        enters = (speed >= 0) & (crossing > entry)
        entry[enters], facing[enters] = crossing[enters], -inwards @ TO_SUN
        np.minimum(leaving, crossing, out=leaving, where=speed < 0)
    return np.where(entry < leaving, entry, np.inf), facing
