"""Rays, players, points and grenades in a map of shaped blocks, one at a time, in float64.

The geometry is exact: every shape is a solid that ends at the faces of its cell.
"""

import itertools
import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from tests.reference.rays import SMALLEST_DIRECTION, walk

X, Y, Z = AXES = (0, 1, 2)
ZERO = (0.0, 0.0, 0.0)
SIDE = "side"

MARKERS = ("SPECIAL.spawn", "SPECIAL.spatula.none", "DYNAMIC.capture-zone.none")
BARRIERS = ("SPECIAL.barrier.full", "SPECIAL.barrier.full.verysoft")

PLAYER_SIZE = (0.5, 0.6, 0.5)
SOLE_LIFT = 2.0**-16
POINT_REACH = 0.005
GRAVITY = 0.003

# Less than this is rounding: a face that lies in a cell's own face leaves no solid beyond it.
SLIVER = 1e-9
# Lies in no plane that a modeller would choose, so it meets no edges.
ODD_DIRECTION = np.array([0.5410397, 0.3271853, 0.7747301])


class Hit(NamedTuple):
    distance: float
    point: tuple
    cell: tuple
    normal: tuple


class Player(NamedTuple):
    """`ladder` is None, or the (x, z, facing) being climbed, with a facing such as (0, 0, 1)."""

    position: tuple
    velocity: tuple = ZERO
    ladder: tuple | None = None
    dead: bool = False


class Level:
    """A map's cells, from the parsed JSON of the map and of the file with its blocks' models."""

    def __init__(self, map_tree, model_tree):
        self.size = (map_tree["width"], map_tree["height"] + 1, map_tree["depth"])
        self.blocks = _placed_blocks(map_tree["data"], _Models(model_tree))

    def cast(self, origin, direction, length):
        """Return the Hit where the ray first enters a solid within `length` cells, or None."""
        origin, direction = np.array(origin, float), np.array(direction, float)
        if not np.isfinite([origin, direction]).all() or abs(direction).max() < SMALLEST_DIRECTION:
            return None
        unit = direction / math.hypot(*direction)

        for visit in walk(origin, direction, length):
            if self._out_of_reach(visit.cell, direction):
                return None
            block = self.blocks.get(visit.cell)
            if block is None or not block.stops_rays:
                continue
            entry = block.first_entry(visit, unit)
            if entry is not None and visit.distance + entry[0] <= length:
                distance = visit.distance + entry[0]
                return Hit(distance, _floats(origin + distance * unit), visit.cell, entry[1])
        return None

    def collide_player(self, feet, size=PLAYER_SIZE):
        """Return None, "side" or the first cell that a body of (width, height, depth) touches."""
        x, y, z = _floats(feet)
        width, height, depth = _floats(size)
        low = (x - width / 2, y + SOLE_LIFT, z - depth / 2)
        high = (x + width / 2, y + height, z + depth / 2)
        between_sides = all(low[axis] >= 0 and high[axis] < self.size[axis] for axis in (X, Z))
        if not between_sides or not math.isfinite(y):
            return SIDE

        spans = [range(math.floor(low[axis]), math.floor(high[axis]) + 1) for axis in AXES]
        for cell_y, cell_x, cell_z in itertools.product(spans[Y], spans[X], spans[Z]):
            cell = (cell_x, cell_y, cell_z)
            if cell in self.blocks and self.blocks[cell].touches(cell, low, high):
                return cell
        return None

    def collide_point(self, point, ignore_soft=False):
        """Return the point's cell if a small cube around the point touches its block, or None."""
        point = np.array(point, float)
        if not np.isfinite(point).all():
            return None
        cell = tuple(math.floor(coordinate) for coordinate in point)
        block = self.blocks.get(cell)
        if block is None or block.kind == "ladder" or (ignore_soft and block.softness):
            return None
        return cell if block.touches(cell, point - POINT_REACH, point + POINT_REACH) else None

    def step_grenade(self, position, velocity):
        """Return (hit, normal, position, velocity) after one tick; a miss has a zero normal."""
        position, velocity = np.array(position, float), np.array(velocity, float)
        drag = np.array([0.98, 1.0, 0.98])
        hit = self.cast(position - (0, 0.07, 0), velocity, math.hypot(*velocity))
        if hit is None:
            fallen = velocity - (0, GRAVITY, 0)
            return False, ZERO, _floats(position + velocity), _floats(fallen * drag)
        normal = np.array(hit.normal)
        bounced = velocity - 1.6 * (velocity @ normal) * normal
        return True, hit.normal, _floats(position), _floats(bounced * drag * drag)

    def blast(self, origin, feet, scale=1.0):
        """Whether a blast damages the player: it is in range, and a ray gets there."""
        offset = np.add(_floats(feet), (0, 0.5, 0)) - _floats(origin)
        distance = math.hypot(*offset)
        return distance < 2 + max(1, float(scale)) and self.cast(origin, offset, distance) is None

    def step_player(self, player, forward, right, jump, yaw, size=PLAYER_SIZE):
        """Return the Player after one tick. Yaw 0 faces -z."""
        if player.dead:
            return player
        forward, right, yaw = _floats((forward, right, yaw))
        body = _Body(self, player, size)
        if jump:
            body.jump()
        if body.ladder is None:
            body.walk(forward, right, yaw)
        else:
            body.climb(forward)
        dead = body.position[Y] < -3
        return Player(tuple(body.position), tuple(body.velocity), body.ladder, dead)

    def ladder_facing(self, cell):
        """The facing of the ladder in the cell, or None if there is no ladder."""
        block = self.blocks.get(cell)
        return block.facing if block is not None and block.kind == "ladder" else None

    def _out_of_reach(self, cell, direction):
        return any(
            (cell[axis] < 0 and direction[axis] <= 0)
            or (cell[axis] >= self.size[axis] and direction[axis] >= 0)
            for axis in AXES
        )


class _Body:
    """A player in the course of one tick."""

    def __init__(self, level, player, size):
        self.level = level
        self.size = size
        self.position = list(_floats(player.position))
        self.velocity = list(_floats(player.velocity))
        self.ladder = player.ladder

    def jump(self):
        if self.ladder is not None:
            self.ladder = None
            self.velocity[Y] = 0.03
        elif self.velocity[Y] <= 0 and self._obstacle(_moved(self.position, Y, -0.2)):
            self.velocity[Y] = 0.06

    def walk(self, forward, right, yaw):
        old = tuple(self.velocity)
        push = 0.007 / max(1.0, math.hypot(forward, right))
        self.velocity[X] += push * (right * math.cos(yaw) - forward * math.sin(yaw))
        self.velocity[Z] -= push * (right * math.sin(yaw) + forward * math.cos(yaw))
        self.velocity[Y] = min(max(old[Y] - GRAVITY, -0.2), 0.2)
        steps = [(old[axis] + self.velocity[axis]) / 2 for axis in AXES]

        for axis in (X, Z):
            obstacle = self._step_sideways(axis, steps[axis])
            if forward > 0 and self._can_climb(obstacle, yaw):
                self.ladder = (obstacle[X], obstacle[Z], self.level.ladder_facing(obstacle))
        self._step_vertically(steps[Y])
        self.velocity[X] *= 0.8
        self.velocity[Z] *= 0.8

    def climb(self, forward):
        x, z, facing = self.ladder
        old = self.velocity[Y]
        new = old + 0.014 * forward
        step = (old + new) / 2
        self.velocity = [0.0, new / 2, 0.0]
        if self._step_vertically(step) and step < 0:
            self.ladder = None

        if self.level.ladder_facing((x, math.floor(self.position[Y] + 0.0001), z)) != facing:
            self.ladder = None
            rounded = [self.position[X], float(round(self.position[Y])), self.position[Z]]
            if not self._obstacle(rounded):
                self.position = rounded

    def _obstacle(self, position):
        return self.level.collide_player(position, self.size)

    def _step_sideways(self, axis, step):
        """Take the step, a little higher if need be, and return what it first ran into."""
        if step == 0:
            return None
        moved = _moved(self.position, axis, step)
        raised = _moved(moved, Y, abs(step) + 0.01)
        obstacle = self._obstacle(moved)
        if not obstacle:
            self.position = moved
        elif not self._obstacle(raised):
            self.position = raised
            self.velocity[axis] *= 0.92
        else:
            self.velocity[axis] /= 2
        return obstacle

    def _step_vertically(self, step):
        """Take the step if it is free, and return whether it was blocked."""
        moved = _moved(self.position, Y, step)
        if step != 0 and self._obstacle(moved):
            self.velocity[Y] /= 2
            return True
        self.position = moved
        return False

    def _can_climb(self, obstacle, yaw):
        facing = self.level.ladder_facing(obstacle)
        if facing is None or facing[Y] != 0:
            return False
        turn = math.acos(-math.sin(yaw) * facing[X] - math.cos(yaw) * facing[Z])
        across = X if facing[Z] else Z
        centred = abs(self.position[across] - (obstacle[across] + 0.5)) <= 0.2
        return centred and (turn <= 0.75 or turn >= 2.391)


class _Block:
    """A block in one rotation. Its meshes and boxes are measured from its cell's low corner."""

    def __init__(self, kind, softness, parts, rotation):
        self.kind = kind
        self.softness = softness
        self.stops_rays = kind != "ladder" and softness != "verysoft"
        self.facing = tuple(int(component) for component in rotation[:, Z])

        into_cell = _matrix(rotation, (0.5, 0.5, 0.5))
        placed = [(triangles, into_cell @ transform) for triangles, transform in parts]
        self.meshes = [_Mesh(*part) for part in placed]
        self.boxes = [_Box.around(*part) for part in placed]
        if kind in ("aabb", "ladder"):
            self.boxes = [_Box.around(box.corners, np.eye(4)) for box in self.boxes]

    def first_entry(self, visit, unit):
        """The (distance from where the ray came into the cell, normal) of a hit, or None."""
        span = math.dist(visit.entry, visit.exit)
        if span == 0:
            return None
        # The first cell is entered by no face, which gives a ray from inside its zero normal.
        face = _floats(-np.sign(unit[axis]) if axis in visit.axes[:1] else 0 for axis in AXES)
        if self.kind == "full":
            return 0.0, face
        start = np.array(visit.entry)
        entries = [mesh.first_entry(start, unit, span, face) for mesh in self.meshes]
        return min((entry for entry in entries if entry is not None), default=None)

    def touches(self, cell, low, high):
        """Whether an upright box that reaches into the cell touches the block there."""
        if self.kind == "full":
            return True
        # Cutting the visitor down to the cell is the same as cutting the parts down.
        low, high = (np.clip(np.subtract(corner, cell), 0, 1) for corner in (low, high))
        return any(box.touches(low, high) for box in self.boxes)


class _Mesh:
    """A part as rays meet it: a solid if it is closed, and otherwise a surface with two sides."""

    def __init__(self, triangles, transform):
        self.closed = _is_closed(triangles)
        corners = _transformed(triangles, transform)
        self.anchors = corners[:, 0]
        first, second = corners[:, 1] - self.anchors, corners[:, 2] - self.anchors
        self.normals = np.cross(first, second)

        # Dotted with a point of the plane, these give its weights along the two edges.
        squares = np.maximum((self.normals**2).sum(axis=1, keepdims=True), 1e-300)
        self.along_first = np.cross(second, self.normals) / squares
        self.along_second = np.cross(self.normals, first) / squares

    def first_entry(self, start, unit, span, face):
        """The (distance, normal) at which the ray is first in the part, up to `span`, or None."""
        crossings = [
            (distance, _facing(normal, unit))
            for distance, normal in self._crossings(start, unit)
            if 0 <= distance <= span
        ]
        if not self.closed:
            return min(crossings, default=None)

        # Between two crossings the ray is wholly in or wholly out, however the part is wound.
        cuts = [(0.0, face), *sorted(crossings, key=lambda crossing: crossing[0]), (span, None)]
        for (near, normal), (far, _) in itertools.pairwise(cuts):
            if far - near > SLIVER and self._contains(start + (near + far) / 2 * unit):
                return near, normal
        return None

    def _contains(self, point):
        return sum(distance > 0 for distance, _ in self._crossings(point, ODD_DIRECTION)) % 2 == 1

    def _crossings(self, start, direction):
        """The (distance, normal) of every triangle on the whole line."""
        offsets, rates = start - self.anchors, self.normals @ direction
        slanted = abs(rates) > 1e-30
        distances = -(offsets * self.normals).sum(axis=1) / np.where(slanted, rates, 1.0)
        points = offsets + distances[:, None] * direction
        first = (points * self.along_first).sum(axis=1)
        second = (points * self.along_second).sum(axis=1)
        # The slack keeps rounding from opening a crack between two triangles.
        met = slanted & (first >= -1e-12) & (second >= -1e-12) & (first + second <= 1 + 1e-12)
        return zip(distances[met].tolist(), self.normals[met], strict=True)


class _Box:
    """A part as players and points meet it: a box, which its transform may have sheared."""

    def __init__(self, corners, edges):
        self.corners = corners
        self.edges = edges
        upright = np.eye(3)
        faces = np.cross(edges, np.roll(edges, 1, axis=0))
        mixed = np.cross(upright[:, None], edges).reshape(9, 3)
        self.axes = np.concatenate([upright, faces, mixed])

    @classmethod
    def around(cls, points, transform):
        """The points' bounds, carried through the transform."""
        points = points.reshape(-1, 3)
        corners = _corners(points.min(axis=0), points.max(axis=0))
        return cls(_transformed(corners, transform), transform[:3, :3].T)

    def touches(self, low, high):
        """Whether no axis separates it from an upright box. A zero axis separates nothing."""
        own, other = self.corners @ self.axes.T, _corners(low, high) @ self.axes.T
        apart = (own.max(axis=0) < other.min(axis=0)) | (other.max(axis=0) < own.min(axis=0))
        return not apart.any()


class _Models:
    """The blocks of a model file."""

    def __init__(self, tree):
        self.roots = {}
        self.children = defaultdict(list)
        for mesh in tree["meshes"]:
            if mesh.get("parentId"):
                self.children[mesh["parentId"]].append(mesh)
            else:
                self.roots[mesh["name"]] = mesh

    def parts(self, name, kind):
        """The (triangles, transform into the block's frame) of each part; none if it has none."""
        if name not in self.roots and name not in BARRIERS:
            return []
        if kind == "full":
            return [(_box_triangles((-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)), np.eye(4))]
        if kind in ("wedge", "iwedge"):
            bottom = -1.5 if kind == "wedge" else 0.0
            box = _box_triangles((-0.75, bottom, -0.75), (0.75, bottom + 1.5, 0.75))
            return [(box, _matrix(_turn(X, -math.pi / 4)))]

        root = self.roots[name]
        children = self.children[root["id"]]
        if kind not in ("aabb", "obb", "ladder") or not children:
            return []
        return list(self._family(children[0], _own_matrix(root), descend=kind != "ladder"))

    def _family(self, mesh, above, descend):
        transform = above @ _own_matrix(mesh)
        if mesh.get("indices"):
            vertices = np.array(mesh["positions"], float).reshape(-1, 3)
            yield vertices[np.reshape(mesh["indices"], (-1, 3))], transform
        if descend:
            for child in self.children[mesh["id"]]:
                yield from self._family(child, transform, descend)


def _placed_blocks(placements, models):
    """Map each cell to its _Block, leaving out the cells that stop nothing."""
    blocks = {}
    for name, places in placements.items():
        if name.startswith(MARKERS):
            continue
        kind, softness = [*name.split("."), None, None, None][2:4]
        parts = models.parts(name, kind)
        turned = {
            turns: _Block(kind, softness, parts, _block_to_world(*turns))
            for turns in set(map(_turns, places))
            if parts
        }
        for place in places:
            blocks[place["x"], place["y"], place["z"]] = turned.get(_turns(place))
    return {cell: block for cell, block in blocks.items() if block is not None}


def _turns(place):
    return tuple(place.get(key, 0) for key in ("rx", "ry", "rz"))


def _block_to_world(*turns):
    about_x, about_y, about_z = (np.rint(_turn(axis, turns[axis] * math.pi / 2)) for axis in AXES)
    return about_z @ about_x @ about_y


def _turn(axis, angle):
    cosine, sine = math.cos(angle), math.sin(angle)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = cosine
    matrix[second, first], matrix[first, second] = sine, -sine
    return matrix


def _own_matrix(mesh):
    if mesh.get("rotationQuaternion"):
        rotation = _quaternion_matrix(*mesh["rotationQuaternion"])
    else:
        angles = mesh.get("rotation", ZERO)
        rotation = _turn(Y, angles[Y]) @ _turn(X, angles[X]) @ _turn(Z, angles[Z])
    return _matrix(rotation @ np.diag(mesh.get("scaling", (1, 1, 1))), mesh.get("position", ZERO))


def _quaternion_matrix(x, y, z, w):
    """The game does not normalise the quaternion, so neither do we."""
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
        ]
    )


def _matrix(linear, translation=ZERO):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, translation
    return matrix


def _transformed(points, transform):
    return points @ transform[:3, :3].T + transform[:3, 3]


def _corners(low, high):
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def _box_triangles(low, high):
    faces = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    halves = [half for face in faces for half in (face[:3], (*face[2:], face[0]))]
    return _corners(low, high)[np.array(halves)]


def _is_closed(triangles):
    """Whether the edges pair up, going by position, since faces do not share their vertices."""
    edges = Counter(
        frozenset((tuple(start), tuple(end)))
        for triangle in triangles.tolist()
        for start, end in itertools.combinations(triangle, 2)
        if start != end
    )
    # A flat mesh encloses nothing, even if it has a front and a back.
    points = triangles.reshape(-1, 3)
    flat = np.linalg.matrix_rank(points - points[0], tol=SLIVER) < 3
    return not flat and all(count % 2 == 0 for count in edges.values())


def _facing(normal, direction):
    """The normal at unit length, turned against the direction."""
    return _floats(normal / math.copysign(math.hypot(*normal), -(normal @ direction)))


def _moved(position, axis, step):
    return [coordinate + (step if each == axis else 0) for each, coordinate in enumerate(position)]


def _floats(numbers):
    return tuple(float(number) for number in numbers)
