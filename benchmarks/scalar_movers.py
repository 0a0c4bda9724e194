"""The peer for movers: a compiled loop over players or grenades on one thread, as games have it.

Every part counts as convex, and is kept as slabs: a direction, with the least and the most that the
part reaches along it. Coordinates in the tables are from the low corner of the block's cell.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from pipelines import Block, World
from pipelines.voxels.shape import Part, rotation_matrix

Array = NDArray[Any]
Cell = tuple[int, int, int]
Vector = tuple[float, float, float]

FREE, FULL, PARTS = range(3)  # what a state is to a mover
NO_FACING, PLUS_X, MINUS_X, PLUS_Z, MINUS_Z = range(5)
FACINGS = {(1, 0, 0): PLUS_X, (-1, 0, 0): MINUS_X, (0, 0, 1): PLUS_Z, (0, 0, -1): MINUS_Z}

HALF_WIDTH, HEIGHT, SOLE_LIFT = 0.25, 0.6, 2.0**-16
GRAVITY = 0.003
DEADLY_DEPTH = -3.0
TOWARDS, AWAY = math.cos(0.75), math.cos(2.391)  # the turns from a ladder that allow a climb

# Nothing compiled here allocates, so the calls need not count references to the arrays.
_compiled = numba.njit(error_model="numpy", _nrt=False, forceinline=True)


class _Table(NamedTuple):
    """The parts of every state. Ranges are pairs of neighbours in `first_part` and `first_slab`."""

    fill: Array  # [state]
    first_part: Array  # [state + 1]
    bounds: Array  # [part, 6]: the low corner, then the high one
    first_slab: Array  # [part + 1]
    slabs: Array  # [slab, 5]: the unit direction, the least and the most


class _Convex(NamedTuple):
    """A part: its corners, and the directions along which it is to be tested."""

    corners: Array
    directions: Array


class ScalarMovers:
    """Moves players and grenades through a world whose bounds start at 0."""

    def __init__(self, world: World) -> None:
        blocks = list(world.blocks)
        self._ids = np.ascontiguousarray(world.block_ids(*world.bounds))
        self._facings = np.array([_facing(block) for block in blocks], np.uint8)
        self._for_players = _table(blocks, for_players=True)
        self._for_grenades = _table(blocks, for_players=False)

    @staticmethod
    def no_ladders(count: int) -> NDArray[np.int32]:
        """Returns the `[player, (x, z, facing)]` of players who are not climbing."""
        return np.zeros((count, 3), np.int32)

    def step_players(
        self,
        position: Array,
        velocity: Array,
        ladder: Array,
        forward: Array,
        right: Array,
        jump: Array,
        yaw: Array,
    ) -> None:
        """Plays one tick in place. Players below y = -3 are dead, and stay as they are."""
        scene = self._ids, self._for_players, self._facings
        _step_players(*scene, position, velocity, ladder, forward, right, jump, yaw)

    def step_grenades(self, position: Array, velocity: Array) -> None:
        """Plays one tick in place."""
        _step_grenades(self._ids, self._for_grenades, position, velocity)


def _facing(block: Block) -> int:
    if block.empty or block.shape.kind != "ladder":
        return NO_FACING
    x, y, z = rotation_matrix(block.rotation)[:, 2].tolist()
    return FACINGS.get((x, y, z), NO_FACING)


def _table(blocks: Sequence[Block], for_players: bool) -> _Table:
    fills: list[int] = []
    parts: list[list[_Convex]] = []
    for block in blocks:
        stops = block.shape.kind != "none" if for_players else block.shape.stops_rays
        if block.empty or not block.collides or not stops:
            fills.append(FREE)
        else:
            fills.append(FULL if block.shape.kind == "full" else PARTS)
        parts.append(_convexes(block, for_players) if fills[-1] == PARTS else [])

    every_part = list(itertools.chain(*parts))
    bounds = [(*corners.min(axis=0), *corners.max(axis=0)) for corners, _ in every_part]
    # The bounds are all that a player needs along the axes; a grenade needs a normal as well.
    slabs = [_slabs(part, known=np.eye(3) if for_players else ()) for part in every_part]
    return _Table(
        np.array(fills, np.uint8),
        np.cumsum([0, *map(len, parts)], dtype=np.uint32),
        np.array(bounds, np.float64).reshape(-1, 6),
        np.cumsum([0, *map(len, slabs)], dtype=np.uint32),
        np.array(list(itertools.chain(*slabs)), np.float64).reshape(-1, 5),
    )


def _convexes(block: Block, for_players: bool) -> list[_Convex]:
    kind = block.shape.kind
    if kind in ("wedge", "iwedge"):
        rise = np.array([0.0, 1.0, -1.0] if kind == "wedge" else [0.0, -1.0, 1.0])
        cube = _corners((0, 0, 0), (1, 1, 1))
        unturned = [_Convex(cube[cube @ rise <= 0], rise[None])]
    elif for_players:
        unturned = [_as_box(part, upright=kind != "obb") for part in block.shape.parts]
    else:
        unturned = [_as_solid(part) for part in block.shape.parts]
    turn = rotation_matrix(block.rotation).T
    return [_Convex((corners - 0.5) @ turn + 0.5, ways @ turn) for corners, ways in unturned]


def _as_box(part: Part, upright: bool) -> _Convex:
    """A part's box, with the axes that can separate it from an upright one."""
    corners = _placed(_corners(part.low, part.high), part)
    if upright:
        return _Convex(corners, np.empty((0, 3)))
    edges = np.array(part.transform)[:, :3].T
    mixed = np.cross(np.eye(3)[:, None], edges).reshape(9, 3)
    return _Convex(corners, np.concatenate([_face_normals(part), mixed]))


def _as_solid(part: Part) -> _Convex:
    """A part with the normals of its faces. Those of its box give a flat mesh its rim."""
    if not part.triangles:
        return _Convex(_placed(_corners(part.low, part.high), part), _face_normals(part))
    corners = _placed(np.array(part.triangles), part)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return _Convex(corners.reshape(-1, 3), np.concatenate([normals, _face_normals(part)]))


def _face_normals(part: Part) -> Array:
    edges = np.array(part.transform)[:, :3].T
    return np.cross(edges, np.roll(edges, 1, axis=0))


def _corners(low: Sequence[float], high: Sequence[float]) -> Array:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), np.float64)


def _placed(points: Array, part: Part) -> Array:
    transform = np.array(part.transform)
    return points @ transform[:, :3].T + transform[:, 3]


def _slabs(part: _Convex, known: Any) -> list[tuple[float, ...]]:
    """One slab for each direction that is parallel to no earlier or known one."""
    seen, slabs = list(known), []
    for direction in part.directions[np.linalg.norm(part.directions, axis=1) > 1e-12]:
        unit = direction / np.linalg.norm(direction)
        if all(abs(unit @ other) < 1 - 1e-14 for other in seen):
            seen.append(unit)
            reach = part.corners @ unit
            slabs.append((*unit, reach.min(), reach.max()))
    return slabs


@_compiled
def _step_players(
    ids: Array,
    table: _Table,
    facings: Array,
    position: Array,
    velocity: Array,
    ladder: Array,
    forward: Array,
    right: Array,
    jump: Array,
    yaw: Array,
) -> None:
    for player in range(len(position)):
        x, y, z = position[player, 0], position[player, 1], position[player, 2]
        if y < DEADLY_DEPTH:
            continue
        speed_x, speed_y, speed_z = velocity[player, 0], velocity[player, 1], velocity[player, 2]
        ahead, aside = np.float64(forward[player]), np.float64(right[player])

        if jump[player]:
            if ladder[player, 2] != NO_FACING:
                ladder[player, 2], speed_y = NO_FACING, 0.03
            elif speed_y <= 0 and _obstacle(ids, table, x, y - 0.2, z)[0]:
                speed_y = 0.06

        if ladder[player, 2] != NO_FACING:
            climbed = ladder[player, 0], ladder[player, 1], ladder[player, 2]
            y, speed_y, holds = _climb(ids, table, facings, (x, y, z), speed_y, ahead, climbed)
            speed_x = speed_z = 0.0
            if not holds:
                ladder[player, 2] = NO_FACING
        else:
            sine, cosine = math.sin(np.float64(yaw[player])), math.cos(np.float64(yaw[player]))
            square = ahead * ahead + aside * aside
            push = 0.007 / math.sqrt(square) if square > 1 else 0.007
            old_x, old_y, old_z = speed_x, speed_y, speed_z
            speed_x += push * (aside * cosine - ahead * sine)
            speed_z -= push * (aside * sine + ahead * cosine)
            speed_y = min(max(speed_y - GRAVITY, -0.2), 0.2)

            for step_x, step_z in (((old_x + speed_x) / 2, 0.0), (0.0, (old_z + speed_z) / 2)):
                if step_x == 0 and step_z == 0:
                    continue
                blocked, cell = _obstacle(ids, table, x + step_x, y, z + step_z)
                if not blocked:
                    x, z = x + step_x, z + step_z
                    continue
                raised, kept = y + (abs(step_x + step_z) + 0.01), 0.5
                if not _obstacle(ids, table, x + step_x, raised, z + step_z)[0]:
                    x, y, z, kept = x + step_x, raised, z + step_z, 0.92
                if step_x != 0:
                    speed_x *= kept
                else:
                    speed_z *= kept
                facing = facings[ids[cell]] if ahead > 0 and cell[1] >= 0 else NO_FACING
                if facing != NO_FACING and _lined_up(cell, facing, x, z, sine, cosine):
                    ladder[player, 0], ladder[player, 1] = cell[0], cell[2]
                    ladder[player, 2] = facing

            step = (old_y + speed_y) / 2
            if step != 0 and _obstacle(ids, table, x, y + step, z)[0]:
                speed_y /= 2
            else:
                y += step
            speed_x, speed_z = speed_x * 0.8, speed_z * 0.8

        position[player, 0], position[player, 1], position[player, 2] = x, y, z
        velocity[player, 0], velocity[player, 1], velocity[player, 2] = speed_x, speed_y, speed_z


@_compiled
def _climb(
    ids: Array,
    table: _Table,
    facings: Array,
    feet: Vector,
    speed: float,
    ahead: float,
    ladder: Cell,
) -> tuple[float, float, bool]:
    """Returns the new height and upward speed, and whether the climb goes on."""
    x, y, z = feet
    faster = speed + 0.014 * ahead
    step, speed, holds = (speed + faster) / 2, faster / 2, True
    if step != 0 and _obstacle(ids, table, x, y + step, z)[0]:
        speed, holds = speed / 2, step > 0
    else:
        y += step

    level = math.floor(y + 0.0001)
    if 0 <= level < ids.shape[1] and facings[ids[ladder[0], level, ladder[1]]] == ladder[2]:
        return y, speed, holds
    rounded = np.rint(y)
    return (y if _obstacle(ids, table, x, rounded, z)[0] else rounded), speed, False


@_compiled
def _lined_up(cell: Cell, facing: int, x: float, z: float, sine: float, cosine: float) -> bool:
    """Whether a player is before the middle of a ladder, and looks at it or away from it."""
    if facing in (PLUS_X, MINUS_X):
        across, look = z - (cell[2] + 0.5), -sine if facing == PLUS_X else sine
    else:
        across, look = x - (cell[0] + 0.5), -cosine if facing == PLUS_Z else cosine
    return abs(across) <= 0.2 and (look >= TOWARDS or look <= AWAY)


@_compiled
def _obstacle(ids: Array, table: _Table, x: float, y: float, z: float) -> tuple[bool, Cell]:
    """Returns whether a player collides, and with which cell: (-1, -1, -1) for the map's sides."""
    width, height, depth = ids.shape
    low_x, low_y, low_z = x - HALF_WIDTH, y + SOLE_LIFT, z - HALF_WIDTH
    high_x, high_y, high_z = x + HALF_WIDTH, y + HEIGHT, z + HALF_WIDTH
    if not (low_x >= 0 and high_x < width and low_z >= 0 and high_z < depth and math.isfinite(y)):
        return True, (-1, -1, -1)
    if high_y < 0 or low_y >= height:
        return False, (-1, -1, -1)

    for cell_y in range(int(max(low_y, 0.0)), min(int(high_y) + 1, height)):
        for cell_x in range(int(low_x), int(high_x) + 1):
            for cell_z in range(int(low_z), int(high_z) + 1):
                state = ids[cell_x, cell_y, cell_z]
                fill = table.fill[state]
                if fill == FREE:
                    continue
                if fill == FULL:
                    return True, (cell_x, cell_y, cell_z)
                low = max(low_x - cell_x, 0.0), max(low_y - cell_y, 0.0), max(low_z - cell_z, 0.0)
                high = (
                    min(high_x - cell_x, 1.0),
                    min(high_y - cell_y, 1.0),
                    min(high_z - cell_z, 1.0),
                )
                for part in range(table.first_part[state], table.first_part[state + 1]):
                    if _in_bounds(table, part, low, high) and _in_slabs(table, part, low, high):
                        return True, (cell_x, cell_y, cell_z)
    return False, (-1, -1, -1)


@_compiled
def _in_bounds(table: _Table, part: int, low: Vector, high: Vector) -> bool:
    """Whether an upright box touches a part's bounds."""
    bounds = table.bounds
    return (
        low[0] <= bounds[part, 3]
        and high[0] >= bounds[part, 0]
        and low[2] <= bounds[part, 5]
        and high[2] >= bounds[part, 2]
        and low[1] <= bounds[part, 4]
        and high[1] >= bounds[part, 1]
    )


@_compiled
def _in_slabs(table: _Table, part: int, low: Vector, high: Vector) -> bool:
    """Whether an upright box touches each of a part's slabs."""
    slabs = table.slabs
    for slab in range(table.first_slab[part], table.first_slab[part + 1]):
        least = most = 0.0
        for axis in range(3):
            one, other = slabs[slab, axis] * low[axis], slabs[slab, axis] * high[axis]
            least, most = least + min(one, other), most + max(one, other)
        if least > slabs[slab, 4] or most < slabs[slab, 3]:
            return False
    return True


@_compiled
def _step_grenades(ids: Array, table: _Table, position: Array, velocity: Array) -> None:
    for grenade in range(len(position)):
        x, y, z = position[grenade, 0], position[grenade, 1], position[grenade, 2]
        speed_x, speed_y, speed_z = velocity[grenade, 0], velocity[grenade, 1], velocity[grenade, 2]
        hit, normal = _sweep(ids, table, (x, y - 0.07, z), (speed_x, speed_y, speed_z))
        if hit:
            rebound = 1.6 * (speed_x * normal[0] + speed_y * normal[1] + speed_z * normal[2])
            speed_x = (speed_x - rebound * normal[0]) * 0.98
            speed_y -= rebound * normal[1]
            speed_z = (speed_z - rebound * normal[2]) * 0.98
        else:
            position[grenade, 0], position[grenade, 1] = x + speed_x, y + speed_y
            position[grenade, 2] = z + speed_z
            speed_y -= GRAVITY
        velocity[grenade, 0], velocity[grenade, 2] = speed_x * 0.98, speed_z * 0.98
        velocity[grenade, 1] = speed_y


@_compiled
def _sweep(ids: Array, table: _Table, start: Vector, step: Vector) -> tuple[bool, Vector]:
    """Returns whether a segment enters a solid, and the normal there, of either sign."""
    face = (0.0, 0.0, 0.0)
    size = abs(step[0]) + abs(step[1]) + abs(step[2])
    if size == 0 or not math.isfinite(size + start[0] + start[1] + start[2]):
        return False, face
    width, height, depth = ids.shape
    x, y, z = math.floor(start[0]), math.floor(start[1]), math.floor(start[2])
    entered = 0.0
    while True:
        local = start[0] - x, start[1] - y, start[2] - z
        exit_x, exit_y = _exit(local[0], step[0]), _exit(local[1], step[1])
        left = min(exit_x, exit_y, _exit(local[2], step[2]))
        if left > entered and 0 <= x < width and 0 <= y < height and 0 <= z < depth:
            state = ids[x, y, z]
            fill = table.fill[state]
            if fill == FULL:
                return True, face
            if fill == PARTS:
                hit, normal = _enter_parts(table, state, local, step, entered, min(left, 1.0), face)
                if hit:
                    return True, normal
        if left > 1:
            return False, face
        entered = left
        if left == exit_x:
            x, face = x + (1 if step[0] > 0 else -1), (1.0, 0.0, 0.0)
        elif left == exit_y:
            y, face = y + (1 if step[1] > 0 else -1), (0.0, 1.0, 0.0)
        else:
            z, face = z + (1 if step[2] > 0 else -1), (0.0, 0.0, 1.0)


@_compiled
def _exit(start: float, step: float) -> float:
    """When a segment leaves a cell on one axis. Most never do, which saves the division."""
    if start + step >= 1 and step > 0:
        return (1 - start) / step
    if start + step <= 0 and step < 0:
        return -start / step
    return math.inf


@_compiled
def _enter_parts(
    table: _Table, state: int, start: Vector, step: Vector, first: float, last: float, face: Vector
) -> tuple[bool, Vector]:
    """Finds the first part that a segment is in between two times. `face` is the cell's normal."""
    end = start[0] + step[0], start[1] + step[1], start[2] + step[2]
    low = min(start[0], end[0]), min(start[1], end[1]), min(start[2], end[2])
    high = max(start[0], end[0]), max(start[1], end[1]), max(start[2], end[2])
    slabs, hit, normal = table.slabs, False, face
    for part in range(table.first_part[state], table.first_part[state + 1]):
        if not _in_bounds(table, part, low, high):
            continue
        near, far, surface = first, last, face
        for slab in range(table.first_slab[part], table.first_slab[part + 1]):
            x, y, z = slabs[slab, 0], slabs[slab, 1], slabs[slab, 2]
            place = x * start[0] + y * start[1] + z * start[2]
            rate = x * step[0] + y * step[1] + z * step[2]
            below, above = slabs[slab, 3] - place, slabs[slab, 4] - place
            if below > max(rate, 0.0) or above < min(rate, 0.0):
                break
            if rate != 0:
                one, other = below / rate, above / rate
                if min(one, other) > near:
                    near, surface = min(one, other), (x, y, z)
                far = min(far, max(one, other))
                if near > far:
                    break
        else:
            hit, normal, last = True, surface, near
    return hit, normal
