"""The volumes that melee attacks sweep, and where they meet boxes, one at a time, in float64.

A volume is its eight corners in the world, `[8, 3]`: corner 4 * right + 2 * top + far. Nothing here
projects or clips, so that it cannot share a mistake with code that does. A volume without thickness
has no projection, and so meets nothing.
"""

import itertools
import math

import numpy as np

# Each goes around one side of a volume.
SIDES = ((0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5))
BOX_FACES = (
    "011 010 110 111",
    "011 001 000 010",
    "001 000 100 101",
    "111 110 100 101",
    "010 110 100 000",
    "011 111 101 001",
)
TURN_SIGNS = {"ToLeft": 1, "ToRight": -1}
ROUNDING = 1e-10


def volume(eye, yaw, pitch, extents, near, far, offsets=(0, 0, 0), perspective=False):
    """Return the corners for extents (left, right, bottom, top) and offsets (yaw, pitch, roll).

    The extents are positive away from the axis. In perspective they are those of the near plane.
    """
    left, right, bottom, top = map(float, extents)
    near, far = float(near), float(far)
    if perspective and min(near, far) <= 0:
        return _nothing(eye)
    corners = []
    for x, y, depth in itertools.product((-left, right), (-bottom, top), (near, far)):
        growth = depth / near if perspective else 1
        corners.append((x * growth, y * growth, -depth))
    turn = _view_axes(float(yaw), float(pitch)) @ _offset_turn(*map(float, offsets), perspective)
    return _floats(eye) + np.array(corners) @ turn.T


def stab(eye, yaw, pitch, keys, f0, f1):
    """Return the slice that a stab covers between the fractions f0 and f1 of its run."""
    start, end = keys.get("StartDistance", 0.01), keys.get("EndDistance", 0)
    extents = [keys.get(f"Extend{side}", 1) for side in ("Left", "Right", "Bottom", "Top")]
    offsets = [_radians(keys, f"{name}Offset") for name in ("Yaw", "Pitch", "Roll")]
    near, far = (start + float(fraction) * (end - start) for fraction in (f0, f1))
    return volume(eye, yaw, pitch, extents, near, far, offsets)


def horizontal(eye, yaw, pitch, keys, f0, f1):
    """Return the wedge that a swing covers between the fractions f0 and f1 of its run."""
    start, end = keys.get("StartDistance", 0.01), keys.get("EndDistance", 0)
    if end == 0:
        return _nothing(eye)
    length = _radians(keys, "Length")
    half_width = 2 * end * length * (float(f1) - float(f0)) / math.pi
    far_extents = (half_width, half_width, keys.get("ExtendBottom", 1), keys.get("ExtendTop", 1))
    extents = [extent * start / end for extent in far_extents]
    # The wedge is centred on the leading edge of the arc, not on its middle.
    turned = TURN_SIGNS[keys["Direction"]] * (_radians(keys, "YawStartOffset") + length * float(f1))
    offsets = (turned, _radians(keys, "PitchOffset"), _radians(keys, "RollOffset"))
    return volume(eye, yaw, pitch, extents, start, end, offsets, perspective=True)


def gap(corners, low, high):
    """Return the widest separation of the two solids along any axis that could separate them.

    It is positive if they are apart, and then at most their distance. If they overlap, it is minus
    the shortest move that parts them, even for a volume inside the box, which meets no face.
    """
    corners, low, high = map(_floats, (corners, low, high))
    if _is_flat(corners):
        return math.inf
    upright = np.eye(3)
    edges = [_unit(edge) for side in SIDES for edge in _edges(corners[list(side)])]
    crossed = [np.cross(edge, axis) for edge in edges for axis in upright]
    axes = [*upright, *(normal for normal, _ in _walls(corners))]
    axes += [_unit(axis) for axis in crossed if np.linalg.norm(axis) > ROUNDING]
    box = np.array(list(itertools.product(*zip(low, high, strict=True))))
    return max(_separation(corners @ axis, box @ axis) for axis in axes)


def box_quads(low, high):
    """Return the faces +y, -x, -y, +x, -z and +z, `[6, 4, 3]`."""
    is_high = [[[bit == "1" for bit in corner] for corner in face.split()] for face in BOX_FACES]
    return np.where(is_high, _floats(high), _floats(low))


def face_centroids(corners, quads):
    """Return for each planar convex quad the (centroid, area) of its part in the volume, or None.

    A touch along an edge or at a point has no area, and gives None.
    """
    corners = _floats(corners)
    if _is_flat(corners):
        return [None] * len(quads)
    walls = _walls(corners)
    return [_part_inside(walls, _floats(quad)) for quad in quads]


def _part_inside(walls, quad):
    if np.linalg.norm(_area_vector(quad)) == 0:
        return None
    origin, normal = quad.mean(axis=0), _unit(_area_vector(quad))
    across = _unit(quad[2] - quad[0])
    basis = np.array([across, np.cross(normal, across)])
    rim = [
        (_unit(np.cross(edge, normal)), corner)
        for edge, corner in zip(_edges(quad), quad, strict=True)
        if edge.any()
    ]
    lines = [(basis @ outward, outward @ (point - origin)) for outward, point in walls + rim]
    vertices = _vertices(lines)
    if len(vertices) < 3:
        return None
    centroid, area = _centroid_and_area(_sorted_by_angle(vertices))
    return origin + centroid @ basis, area


def _vertices(lines):
    """The distinct crossings of two lines at which outward @ point <= limit for all the lines."""
    vertices = []
    for (first, first_limit), (second, second_limit) in itertools.combinations(lines, 2):
        if abs(_cross(first, second)) < ROUNDING:
            continue
        point = np.linalg.solve([first, second], [first_limit, second_limit])
        is_inside = all(outward @ point <= limit + ROUNDING for outward, limit in lines)
        if is_inside and all(math.dist(point, other) > ROUNDING for other in vertices):
            vertices.append(point)
    return vertices


def _sorted_by_angle(vertices):
    x, y = np.mean(vertices, axis=0)
    return sorted(vertices, key=lambda vertex: math.atan2(vertex[1] - y, vertex[0] - x))


def _centroid_and_area(polygon):
    apex, *others = polygon
    triangles = list(itertools.pairwise(others))
    areas = [_cross(first - apex, second - apex) / 2 for first, second in triangles]
    centres = [(apex + first + second) / 3 for first, second in triangles]
    return np.average(centres, axis=0, weights=areas), float(sum(areas))


def _walls(corners):
    """The (outward unit normal, point) of each side."""
    walls = []
    for side in SIDES:
        quad = corners[list(side)]
        normal, middle = _unit(_area_vector(quad)), quad.mean(axis=0)
        # The winding cannot be trusted: a far plane before the near one mirrors the volume.
        walls.append((normal * np.sign(normal @ (middle - corners.mean(axis=0))), middle))
    return walls


def _is_flat(corners):
    return np.linalg.matrix_rank(corners - corners[0], tol=ROUNDING) < 3


def _nothing(eye):
    return np.tile(_floats(eye), (8, 1))


def _view_axes(yaw, pitch):
    """The columns are right, up and backward. Right ignores the pitch, so the poles are regular."""
    forward = np.array(
        [-math.cos(pitch) * math.sin(yaw), math.sin(pitch), -math.cos(pitch) * math.cos(yaw)]
    )
    right = np.array([math.cos(yaw), 0, -math.sin(yaw)])
    return np.column_stack([right, np.cross(right, forward), -forward])


def _offset_turn(yaw, pitch, roll, perspective):
    """Roll spins an orthographic volume on its own axis, but tilts the whole plane of a swing."""
    aim, tilt = _rotation(1, yaw) @ _rotation(0, pitch), _rotation(2, roll)
    return tilt @ aim if perspective else aim @ tilt


def _rotation(axis, angle):
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


def _separation(first, second):
    return float(max(first.min() - second.max(), second.min() - first.max()))


def _edges(quad):
    return np.roll(quad, -1, axis=0) - quad


def _area_vector(quad):
    return np.cross(quad[2] - quad[0], quad[3] - quad[1]) / 2


def _cross(first, second):
    return first[0] * second[1] - first[1] * second[0]


def _unit(vector):
    return vector / np.linalg.norm(vector)


def _radians(keys, name):
    return math.radians(keys.get(name, 0))


def _floats(numbers):
    return np.asarray(numbers, np.float64)
