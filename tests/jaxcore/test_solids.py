import math

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxcore import Box, Cylinder, Ellipsoid, box_interval, first_face, segment_meets_box
from tests.reference import aiming

UNIT = Box((0, 0, 0), (1, 1, 1))
MISS, NOWHERE = math.inf, (0, 0, 0)

EXAMPLES = [  # origin, direction; the six-face test's time and normal; the slab test's interval
    ((-1, 0.5, 0.5), (2, 0, 0), 0.5, (-1, 0, 0), (0.5, 1)),
    ((0.5, 0.5, 0.5), (1, 0, 0), 0.5, (1, 0, 0), (0, 0.5)),
    ((-1, 1, 0.5), (1, 0, 0), 1, (-1, 0, 0), (1, 2)),
    ((-1, 1, 0.5), (1, -0.0, 0), 1, (-1, 0, 0), (1, 2)),
    ((2, 0.5, 0.5), (1, 0, 0), MISS, NOWHERE, (MISS, MISS)),
    ((0.25, 2, 0.5), (0.5, -1, 0), 1, (0, 1, 0), (1, 1.5)),
    ((-1, 0.5, 0.5), (5e-6, 0, 0), 200_000, (-1, 0, 0), (MISS, MISS)),
    ((-1, -1, -1), (1, 1, 1), 1, (-1, 0, 0), (1, 2)),
    ((0.5, 0.5, 0.5), NOWHERE, MISS, NOWHERE, (0, math.inf)),
    ((math.nan, 0.5, 0.5), (1, 0, 0), MISS, NOWHERE, (MISS, MISS)),
]


@pytest.fixture(params=["numpy", "traced"])
def call(request):
    if request.param == "numpy":
        return lambda function, *arguments: function(*arguments)
    return lambda function, *arguments: jax.jit(function)(*arguments)


def test_the_worked_examples(call):
    origins, directions, times, normals, intervals = map(np.array, zip(*EXAMPLES, strict=True))
    faces = call(first_face, origins, directions, UNIT)
    assert_allclose(faces.time, times, 1e-6)
    assert_array_equal(faces.normal, normals)
    found = call(box_interval, origins, directions, UNIT)
    assert_allclose(np.c_[found.entry, found.exit], intervals, 1e-6)
    assert_array_equal(found.hit, intervals[:, 0] < MISS)


def test_the_vector_form_and_segments(call):
    assert box_interval((-1, 0.5, 0.5), [(1, 0, 0), (0.9, 0, 0)], UNIT, 1).hit.tolist() == [1, 0]
    starts = np.array([(-1, 0.5, 0.5), (-1, 0.5, 0.5), (1, 1, 1), (1, 1, 2), (-2e-6, 0.5, 0.5)])
    ends = np.array([(0, 0.5, 0.5), (-0.1, 0.5, 0.5), (1, 1, 1), (1, 1, 2), (2e-6, 0.5, 0.5)])
    assert call(segment_meets_box, starts, ends, UNIT).tolist() == [1, 0, 1, 0, 1]


def test_all_pairs_on_a_lattice_match_the_reference(call):
    random = np.random.default_rng(0)
    origins, directions = (
        random.integers(-3, 4, (60, 3)) / 2,
        random.choice([-2, -1, 0, 1], (60, 3)),
    )
    low = random.integers(-3, 2, (25, 3)) / 2
    boxes = Box(low, low + random.integers(0, 5, (25, 3)) / 2)

    def tests(origins, directions, boxes):
        return (
            first_face(origins, directions, boxes, all_pairs=True),
            box_interval(origins, directions, boxes, all_pairs=True),
            segment_meets_box(
                origins, origins + directions.astype(origins.dtype), boxes, all_pairs=True
            ),
        )

    faces, intervals, segments = jax.tree.map(np.asarray, call(tests, origins, directions, boxes))
    for ray, box in np.ndindex(60, 25):
        origin, direction, corners = origins[ray], directions[ray], (low[box], boxes.high[box])
        time, normal = aiming.six_face(origin, direction, *corners)
        assert (faces.time[ray, box], *faces.normal[ray, box]) == (time, *normal)
        interval = aiming.slab(origin, direction, *corners)
        assert intervals.entry[ray, box] == (interval[0] if interval else MISS)
        assert segments[ray, box] == aiming.segment_meets(origin, origin + direction, *corners)
    assert 0.05 < faces.hit.mean() < 0.5


def test_boundaries_count_as_inside(call):
    points = np.array([(3, 2, 3), (3.01, 2, 3), (1, 2, 3.5), (2.5, 2, 3.4), (1, 5, 3), (1, 1.9, 3)])
    ellipsoid, cylinder = Ellipsoid((1, 2, 3), (2, 1, 0.5)), Cylinder((1, 2, 3), 3, 2, 0.5)
    assert call(Ellipsoid.contains, ellipsoid, points).tolist() == [1, 0, 1, 0, 0, 1]
    assert call(Cylinder.contains, cylinder, points).tolist() == [1, 0, 1, 0, 1, 0]
    assert call(Box.contains, Box((1, 2, 3), (3, 5, 3.4)), points).tolist() == [1, 0, 0, 1, 1, 0]
    assert call(Ellipsoid.contains, Ellipsoid((1, 2, 3), (2, 0, 1)), points[[0, 5]]).tolist() == [
        1,
        0,
    ]
    others = Box(np.array([(1, 1, 1), (1.01, 0, 0), (-1, -1, -1)]), (2, 2, 2))
    assert call(Box.overlaps, UNIT, others).tolist() == [1, 0, 1]
    assert others.overlaps(others, all_pairs=True).shape == (3, 3)


def test_bounds():
    assert_array_equal(Ellipsoid((1, 2, 3), (2, 1, 0.5)).bounds, [(-1, 1, 2.5), (3, 3, 3.5)])
    assert_array_equal(Cylinder((1, 2, 3), 3, 2, 0.5).bounds, [(-1, 2, 1), (3, 5, 5)])
    assert_array_equal(UNIT.bounds, UNIT)


def test_a_boxs_width_height_and_depth():
    boxes = Box((0, 1, 2), [(1, 3, 5), (4, 1, 2.5)])
    sizes = [size.tolist() for size in (boxes.width, boxes.height, boxes.depth)]
    assert sizes == [[1, 4], [2, 0], [3, 0.5]]
