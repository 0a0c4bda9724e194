"""Rays, flights and swings, drawn in their world."""

from __future__ import annotations

import math
import operator
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.batching import as_count
from pipelines.combat.melee.bodies import Bodies
from pipelines.combat.melee.picks import lengths
from pipelines.combat.melee.selection import Selector, select_targets
from pipelines.device.inputs import require_vectors
from pipelines.pictures import solids
from pipelines.pictures.camera import Camera, Points, View, place_camera
from pipelines.pictures.canvas import Canvas
from pipelines.pictures.picture import Picture
from pipelines.pictures.render import Cut, empty_sky, render
from pipelines.pictures.subject import check_world
from pipelines.rays.stops import Stops
from pipelines.world.world import World

_MOST_LINES = 1000  # more would hide the world
_LEAST_SEEN = 0.25  # of the subject, or the world is cut open
_HEADROOM, _LEAST_FALL = 0.1, 1e-3
_WHITE, _YELLOW, _ORANGE, _RED = (255, 255, 255), (255, 222, 70), (255, 140, 30), (232, 48, 48)
_BLUE, _GREY, _INK = (60, 130, 240), (215, 215, 220), (30, 34, 44)


def rays(
    world: World,
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike = math.inf,
    stops: Stops = None,
    shapes: bool = True,
    *,
    through_unloaded: bool = False,
    **view: Unpack[View],
) -> Picture:
    """Casts rays as `World.raycast` does, and draws them yellow up to a red hit, or else white.

    Every hit is drawn, but only a thousand of the lines.

    Args:
        world: It is not changed.
        origins: `[..., 3]`. The leading axes of all per-ray arguments broadcast.
        directions: `[..., 3]`, of any length.
        max_distance: `[...]`, in blocks. A block entered at just this distance is hit.
        stops: What stops a ray, as for `World.raycast`.
        shapes: Whether blocks have their own shapes, or are all cubes.
        through_unloaded: Treats unloaded space as air, where it would otherwise end a ray.
        **view: `eye`, `target`, `turn`, `size` and `field_of_view`. See `View`.

    Returns:
        The picture.
    """
    check_world(world)
    starts, aims, ranges = (np.asarray(part) for part in (origins, directions, max_distance))
    hits = world.raycast(starts, aims, ranges, stops, shapes, through_unloaded=through_unloaded)
    is_hit, batch = np.ravel(hits.hit), np.shape(hits.status)
    starts, aims = (np.broadcast_to(part, (*batch, 3)).reshape(-1, 3) for part in (starts, aims))
    points, drawn = hits.point.reshape(-1, 3)[is_hit].astype(float), _some(len(starts))

    from_the_corner = np.subtract(starts[drawn], world.bounds.low, dtype=float)
    across = np.linalg.norm(world.bounds.shape) + lengths(from_the_corner)
    reach = np.where(hits.hit, hits.distance, ranges).ravel()[drawn].clip(0, across)
    ends = starts[drawn] + aims[drawn] * (reach / lengths(aims[drawn].astype(float)))[:, None]
    lines, opacity = np.stack([starts[drawn], ends], axis=1), _opacity(len(drawn))
    subject = np.concatenate([starts, points if len(points) else ends])
    canvas = _canvas(world, view, subject, sensors=starts.astype(float))
    canvas.lines(lines[~is_hit[drawn]], _WHITE, opacity / 2)
    canvas.lines(lines[is_hit[drawn]], _YELLOW, opacity)
    canvas.dots(np.asarray(points), _RED, 2.5 if len(points) <= _MOST_LINES else 1)
    canvas.dots(starts[drawn].astype(float), _BLUE)
    return canvas.picture()


def paths(world: World | None, positions: ArrayLike, **view: Unpack[View]) -> Picture:
    """Draws the ways that players or grenades took, from a blue dot to a red one.

    Every end is drawn, but only a thousand of the lines.

    Args:
        world: It is not changed.
        positions: `[tick, ..., 3]`.
        **view: `eye`, `target`, `turn`, `size` and `field_of_view`. See `View`.

    Returns:
        The picture.
    """
    if hasattr(positions, "position"):
        raise TypeError(f"paths takes the .position of {type(positions).__name__}")
    points = np.array(require_vectors(np.asarray(positions), "positions"), float)
    if points.ndim < 2 or not points.size:
        raise ValueError(f"positions must be [tick, ..., 3] and not empty, not {points.shape}")
    points = points.reshape(len(points), -1, 3)
    drawn = points[:, _some(points.shape[1])]
    canvas = _canvas(world, view, drawn.reshape(-1, 3))
    canvas.lines(solids.segments(drawn), _YELLOW, _opacity(drawn.shape[1]))
    canvas.dots(points[0], _BLUE)
    canvas.dots(points[-1], _RED)
    return canvas.picture()


def swing(
    world: World | None,
    bodies: Bodies,
    selector: Selector,
    attacker: int = 0,
    ticks: int = 6,
    **view: Unpack[View],
) -> Picture:
    """Draws what a selector covers in each of some ticks, around its attacker in blue.

    The bodies that `select_targets` picks are red, with their hit points white.

    Args:
        world: It is not changed. With None there are only the bodies.
        bodies: All entities.
        selector: Any that `select_targets` takes.
        attacker: Its index among the bodies.
        ticks: The selector's run time.
        **view: `eye`, `target`, `turn`, `size` and `field_of_view`. See `View`.

    Returns:
        The picture.
    """
    ticks = as_count(ticks, "ticks", most=_MOST_LINES)
    if not isinstance(selector, Selector):
        raise TypeError(f"swing takes one selector, not {type(selector).__name__}")
    attacker, shares = operator.index(attacker), np.linspace(0, 1, ticks + 1)
    picks = select_targets(
        world, bodies, selector, [attacker] * ticks, shares[:-1], shares[1:], blocks=False
    ).entities
    volumes = solids.volumes(selector, bodies, attacker, shares)
    involved = [solids.hitbox(bodies, number) for number in {attacker, *picks.target}]
    subject = np.concatenate([solid.edges.reshape(-1, 3) for solid in volumes + involved])
    canvas = _canvas(world, view, subject, floor=bodies.position[attacker, 1])

    colours = dict.fromkeys(picks.target, _RED) | {attacker: _BLUE}
    for number in np.flatnonzero(np.isfinite(bodies.position).all(axis=1)).tolist():
        canvas.solid(solids.hitbox(bodies, number), colours.get(number, _GREY))
    canvas.veil((volume for volume in volumes if len(volume.planes)), _YELLOW, opacity=0.3)
    for volume in volumes:
        canvas.lines(volume.edges, _ORANGE)
    canvas.dots(picks.point, _INK, 4)
    canvas.dots(picks.point, _WHITE, 3)
    return canvas.picture()


def _canvas(
    world: World | None,
    view: View,
    subject: Points,
    floor: float | None = None,
    sensors: Points | None = None,
) -> Canvas:
    """Returns the canvas that an overlay is drawn on.

    Without a world, a grid at the floor gives the scale. If the subject has sensors, a cut goes
    down to those, since their rays may end on the very roof that hides them.
    """
    if not len(subject):
        raise ValueError("there is nothing to draw: the batch is empty")
    camera = place_camera(view, lambda: subject)
    if world is not None:
        check_world(world)
        focus = subject if sensors is None else sensors
        is_cut_open = view.get("eye") is None and any(
            _is_hidden(world, camera, points) for points in (focus, subject)
        )
        cut = _cut_down_to(camera, subject, top=focus[:, 1].max()) if is_cut_open else None
        return Canvas(camera, render(world, camera, cut=cut))
    canvas = Canvas(camera, empty_sky(camera))
    canvas.lines(solids.ground(subject, subject[:, 1].min() if floor is None else floor), _INK, 0.4)
    return canvas


def _is_hidden(world: World, camera: Camera, subject: Points) -> bool:
    seen = world.line_of_sight(camera.eye, subject[_some(len(subject))], through_unloaded=True)
    return bool(seen.mean() < _LEAST_SEEN)


def _cut_down_to(camera: Camera, subject: Points, top: float) -> Cut:
    """Leaves out all that is above a height or in front of the subject, such as a roof."""
    ahead, nearest = -camera.axes[2], camera.project(subject)[:, 2].min()
    drop = camera.eye[1] - top - _HEADROOM

    def skipped(directions: Any) -> Any:
        to_the_top = drop / np.maximum(-directions[:, 1], _LEAST_FALL)
        return np.maximum(to_the_top, max(nearest - _HEADROOM, 0) / (directions @ ahead))

    return skipped


def _some(count: int) -> Any:
    """Picks a random sample of rays that is small enough to draw.

    Every nth would pick one column of a sensor's beams.
    """
    return np.random.default_rng(0).choice(count, min(count, _MOST_LINES), replace=False)


def _opacity(lines: int) -> float:
    return float(np.interp(lines, (50, _MOST_LINES), (1, 0.45)))
