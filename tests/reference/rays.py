"""Rays through a grid of full cubes, one cell at a time, in float64."""

import itertools
import math
from collections import namedtuple

AXES = (0, 1, 2)
UNLOADED = -1
SMALLEST_DIRECTION = 1e-15

Visit = namedtuple("Visit", "cell entry exit distance axes")
Result = namedtuple("Result", "status distance cell normal block point")


def walk(origin, direction, max_distance):
    """Yield a Visit for each cell that the ray enters within `max_distance` blocks.

    `entry` and `exit` are relative to the cell. `axes` are those that stepped to enter it; at an
    exact edge or corner they step together, so cells that the ray only touches are left out.
    """
    origin, direction = _checked(origin, direction)
    length = math.hypot(*direction)
    cell = tuple(math.floor(coordinate) for coordinate in origin)
    entry = _within(cell, origin, direction, 0.0, {})
    distance, axes = 0.0, ()

    while distance <= max_distance:
        crossings = [_crossing(cell[axis], origin[axis], direction[axis]) for axis in AXES]
        time = min(crossings)
        leaving = tuple(axis for axis in AXES if crossings[axis] == time)
        far_sides = {axis: 1.0 if direction[axis] > 0 else 0.0 for axis in leaving}
        yield Visit(cell, entry, _within(cell, origin, direction, time, far_sides), distance, axes)

        cell = _stepped(cell, direction, leaving)
        near_sides = {axis: 1.0 - side for axis, side in far_sides.items()}
        entry = _within(cell, origin, direction, time, near_sides)
        distance, axes = time * length, leaving


def cast(
    cells,
    low,
    stops,
    origin,
    direction,
    max_distance=math.inf,
    through_unloaded=False,
    seal_diagonals=False,
):
    """Return the Result of one ray: "hit", "out_of_range", "left_world" or "unloaded".

    `cells` holds block ids as [x, y, z], or UNLOADED, with its corner at `low`. Its extent is the
    world's bounds. `stops[id]` says whether a block stops the ray.
    """
    origin, direction = _checked(origin, direction)
    grid = _Grid(cells, low, stops)
    if not _ever_inside(grid, origin, direction):
        return _miss("left_world")

    was_inside = was_loaded = False
    for visit in _visits_that_count(origin, direction, max_distance):
        if seal_diagonals and len(visit.axes) > 1 and visit.distance > 0:
            seal = _seal(grid, visit, direction)
            if seal is not None:
                cell, axis = seal
                return _hit(grid, visit, cell, _normal(direction, [axis]))

        if not grid.contains(visit.cell):
            if was_inside:
                return _miss("left_world")
            continue
        was_inside = True

        if grid.block(visit.cell) == UNLOADED:
            if was_loaded and not through_unloaded:
                return _miss("unloaded")
            continue
        was_loaded = True

        if grid.stops(visit.cell):
            return _hit(grid, visit, visit.cell, _normal(direction, visit.axes))
    return _miss("out_of_range")


class _Grid:
    """A dense array of block ids, addressed by world cell."""

    def __init__(self, cells, low, stops):
        self.cells = cells
        self.low = [int(coordinate) for coordinate in low]
        self.high = [self.low[axis] + cells.shape[axis] for axis in AXES]
        self.stopping = stops

    def contains(self, cell):
        return all(self.low[axis] <= cell[axis] < self.high[axis] for axis in AXES)

    def block(self, cell):
        if not self.contains(cell):
            return UNLOADED
        return int(self.cells[tuple(cell[axis] - self.low[axis] for axis in AXES)])

    def stops(self, cell):
        block = self.block(cell)
        return block != UNLOADED and bool(self.stopping[block])

    def out_of_reach(self, cell, direction):
        """Whether, on some axis, the cell is outside and the ray comes no nearer."""
        return any(
            (cell[axis] < self.low[axis] and direction[axis] <= 0)
            or (cell[axis] >= self.high[axis] and direction[axis] >= 0)
            for axis in AXES
        )


def _checked(origin, direction):
    origin = tuple(float(coordinate) for coordinate in origin)
    direction = tuple(float(component) for component in direction)
    if not all(math.isfinite(number) for number in origin + direction):
        raise ValueError(f"the ray from {origin} along {direction} is not finite")
    if all(abs(component) < SMALLEST_DIRECTION for component in direction):
        raise ValueError(f"the direction {direction} is zero")
    return origin, direction


def _crossing(cell, origin, direction):
    """When the ray leaves `cell` on one axis, in multiples of the direction.

    Normalising the direction, or summing steps, would round exact ties apart.
    """
    if direction == 0:
        return math.inf
    plane = cell + 1 if direction > 0 else cell
    return abs((plane - origin) / direction)  # abs only turns -0.0 into 0.0


def _within(cell, origin, direction, time, sides):
    """The ray's point at `time` relative to `cell`; `sides` gives the coordinates known exactly."""
    rounded = [origin[axis] - cell[axis] + time * direction[axis] for axis in AXES]
    return tuple(sides.get(axis, min(max(rounded[axis], 0.0), 1.0)) for axis in AXES)


def _sign(number):
    return (number > 0) - (number < 0)


def _stepped(cell, direction, axes):
    return tuple(cell[axis] + (_sign(direction[axis]) if axis in axes else 0) for axis in AXES)


def _reversed(direction):
    return tuple(-component for component in direction)


def _visits_that_count(origin, direction, max_distance):
    """The walk, less a first cell that the ray leaves at once: a face does not shadow itself."""
    leaves_at_once = any(origin[axis].is_integer() and direction[axis] < 0 for axis in AXES)
    return itertools.islice(walk(origin, direction, max_distance), int(leaves_at_once), None)


def _ever_inside(grid, origin, direction):
    """Whether the ray, given unlimited range, is ever in a cell of the bounds."""
    deciding_cell = next(
        visit.cell
        for visit in _visits_that_count(origin, direction, math.inf)
        if grid.contains(visit.cell) or grid.out_of_reach(visit.cell, direction)
    )
    return grid.contains(deciding_cell)


def _seal(grid, visit, direction):
    """The (cell, axis) that closes the diagonal step into `visit`, or None if a way is open."""
    previous = _stepped(visit.cell, _reversed(direction), visit.axes)
    obstacles = {
        order: _first_obstacle(grid, previous, direction, order)
        for order in itertools.permutations(visit.axes)
    }
    if None in obstacles.values():
        return None
    return obstacles[tuple(sorted(visit.axes))]


def _first_obstacle(grid, cell, direction, order):
    """The first (cell, axis) that stops a way of single steps, not counting where it ends."""
    for axis in order[:-1]:
        cell = _stepped(cell, direction, [axis])
        if grid.stops(cell):
            return cell, axis
    return None


def _normal(direction, axes):
    """Against the ray on the lowest of `axes`; zero if there are none."""
    return _stepped((0, 0, 0), _reversed(direction), sorted(axes)[:1])


def _hit(grid, visit, cell, normal):
    point = tuple(visit.cell[axis] + visit.entry[axis] for axis in AXES)
    return Result("hit", visit.distance, cell, normal, grid.block(cell), point)


def _miss(status):
    return Result(status, math.inf, (0, 0, 0), (0, 0, 0), 0, None)
