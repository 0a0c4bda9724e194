import math

import numpy as np
import pytest

from pipelines import walk_cells

MIDDLE = (0.5, 0.5, 0.5)


def along_x(*xs):
    return [(x, 0, 0) for x in xs]


@pytest.mark.parametrize(
    ("origin", "direction", "reach", "cells"),
    [
        ((-0.5, 0.5, -0.5), (-1, -0.0, 0), 1, [(-1, 0, -1), (-2, 0, -1)]),
        (MIDDLE, (-1, -2, 0), 1.5, [(0, 0, 0), (0, -1, 0), (-1, -1, 0)]),
        ((0, 0, 0), (90, -16, 45), 3, [(0, 0, 0), (0, -1, 0), (1, -1, 0), (2, -1, 1)]),
        ((0, 5, 0), (0, -1, 0), 2, [(0, y, 0) for y in (5, 4, 3, 2)]),
        (MIDDLE, (1, 1e-12, 0), 2, along_x(0, 1, 2)),
        (MIDDLE, (1, 0, 0), 2.5, along_x(0, 1, 2, 3)),
        (MIDDLE, (2, 0, 0), 2.49, along_x(0, 1, 2)),
        (MIDDLE, (1, 1, 0), 2.2, [(0, 0, 0), (1, 1, 0), (2, 2, 0)]),
        (MIDDLE, (1, 1, 1), 1, [(0, 0, 0), (1, 1, 1)]),
        ((0.25, 0.5, 0.5), (2, 1, 0), 2, [(0, 0, 0), (1, 0, 0), (1, 1, 0), (2, 1, 0)]),
        ((2, 0.5, 0.5), (-1, 0, 0), 1, along_x(2, 1, 0)),
        ((2, 0.5, 0.5), (-1, 0, 0), 0, along_x(2, 1)),
        ((2, 0.5, 0.5), (1, 0, 0), 1, along_x(2, 3)),
    ],
)
def test_worked_examples(origin, direction, reach, cells):
    assert list(map(tuple, walk_cells(origin, direction, reach).cell.tolist())) == cells


def test_a_batch_is_padded_to_its_longest_walk():
    walk = walk_cells(MIDDLE, (1, 0, 0), [[0, 1], [2, 3]])
    assert walk.count.tolist() == [[1, 2], [3, 4]]
    assert walk.cell.shape == (2, 2, 4, 3)
    assert walk.distance[0, 1].tolist() == [0, 0.5, math.inf, math.inf]
    assert not walk.truncated.any()


def test_no_rays_give_no_walks():
    assert walk_cells(np.empty((0, 3)), (1, 0, 0), 5).cell.shape == (0, 0, 3)


def test_bad_walks_are_refused():
    with pytest.raises(ValueError, match="ray 1 has a zero direction"):
        walk_cells(MIDDLE, [(1, 0, 0), (0, 0, 0)], 2)
    with pytest.raises(ValueError, match="max_distance of at most"):
        walk_cells(MIDDLE, (1, 0, 0), math.inf)
