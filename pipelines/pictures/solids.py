"""Hitboxes and the volumes of selectors, as solids for a canvas."""

import itertools
import math

import numpy as np

from jaxcore import Horizontal, Stab, look_direction
from jaxcore.melee.projections import bounding_planes
from pipelines.combat.melee.areas import AOECircle, AOECylinder, Raycast, centres_of
from pipelines.combat.melee.bodies import Bodies
from pipelines.combat.melee.selection import Selector
from pipelines.combat.melee.sweeps import corners_of, is_solid
from pipelines.pictures.camera import Points
from pipelines.pictures.canvas import Solid
from pipelines.rays.sky import sky_directions

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
_RING = np.asarray(look_direction(np.linspace(0, 2 * math.pi, 49), 0.0))
_NO_PLANES = np.zeros((0, 4))
_GROUND_MARGIN, _MOST_GROUND_LINES = 1, 64  # blocks; lines each way


def hitbox(bodies: Bodies, number: int) -> Solid:
    low, high = bodies.position[number] + (bodies.low[number], bodies.high[number])
    planes = np.block([[np.eye(3), -low[:, None]], [-np.eye(3), high[:, None]]])
    return Solid(planes, np.where(_CORNERS, high, low)[np.array(_EDGES)])


def volumes(selector: Selector, bodies: Bodies, attacker: int, shares: Points) -> list[Solid]:
    """Returns what a selector covers from each share of its run time to the next."""
    yaw, pitch = bodies.yaw[attacker], bodies.pitch[attacker]
    if isinstance(selector, Stab | Horizontal):
        eye = bodies.position[attacker] + (0, bodies.eye_height[attacker], 0)
        planes = np.asarray(
            bounding_planes(selector.projection(shares[:-1], shares[1:]), yaw, pitch)
        )
        planes = planes[is_solid(planes)]
        edges = np.moveaxis(corners_of(planes), 0, 1)[:, np.array(_EDGES)]
        return [_moved(Solid(*parts), eye) for parts in zip(planes, edges, strict=True)]
    (centre,) = centres_of(bodies, np.array([attacker]), selector.offset)
    match selector:
        case AOECircle(radius):
            return [_moved(_sphere(radius), centre)]
        case AOECylinder(radius, height):
            return [_moved(_cylinder(radius, height), centre)]
        case Raycast(distance):
            ray = centre + np.outer((0, distance), look_direction(yaw, pitch))
            return [Solid(_NO_PLANES, ray[None])]


def ground(points: Points, height: float) -> Points:
    """Returns the lines of a grid of whole blocks beneath some points."""
    low = np.floor(points.min(axis=0)) - _GROUND_MARGIN
    high = np.ceil(points.max(axis=0)) + _GROUND_MARGIN
    step = math.ceil(max(high - low) / _MOST_GROUND_LINES)
    xs, zs = (np.arange(low[axis], high[axis] + step, step) for axis in (0, 2))
    along_z = [[(x, height, zs[0]), (x, height, zs[-1])] for x in xs]
    return np.array(along_z + [[(xs[0], height, z), (xs[-1], height, z)] for z in zs])


def segments(points: Points) -> Points:
    """Joins `[step, ..., 3]` points along their first axis."""
    return np.stack([points[:-1], points[1:]], axis=-2).reshape(-1, 2, 3)


def _sphere(radius: float) -> Solid:
    dome = sky_directions(64)
    rings = np.stack([np.roll(_RING, turn, axis=1) for turn in range(3)], axis=1)
    return Solid(_touching(np.concatenate([dome, -dome]), radius), segments(radius * rings))


def _cylinder(radius: float, height: float) -> Solid:
    rims = radius * _RING[:, None] + [(0, 0, 0), (0, height, 0)]
    planes = np.concatenate([_touching(_RING, radius), [(0, 1, 0, 0), (0, -1, 0, height)]])
    return Solid(planes, np.concatenate([segments(rims), rims[::12]]))


def _touching(normals: Points, radius: float) -> Points:
    return np.column_stack([normals, np.full(len(normals), radius)])


def _moved(solid: Solid, shift: Points) -> Solid:
    normals, offsets = solid.planes[:, :3], solid.planes[:, 3]
    return Solid(np.column_stack([normals, offsets - normals @ shift]), solid.edges + shift)
