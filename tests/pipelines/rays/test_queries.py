import math
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcore.rays.march import march
from pipelines import RayStatus, World
from pipelines.device import executor
from tests.builders.worlds import (
    BLOCKS,
    STONE,
    UNLOADED,
    random_cells,
    world_of_parts,
    world_with_holes,
)

DOWN = (0, -1, 0)


def floor_at(origin=(0, 0, 0)):
    """Stone up to y = 2, under air."""
    ids = np.zeros((8, 8, 8), int)
    ids[:, :2] = STONE
    return World.from_array(ids, BLOCKS, origin)


@pytest.fixture(scope="module")
def floor():
    return floor_at()


def test_a_hit_has_every_field(floor, backend):
    hits = floor.raycast((1.5, 6, 2.25), (0, -8, 6), backend=backend)
    assert [field.tolist() for field in hits] == [0, 5, [1.5, 2, 5.25], [1, 1, 5], [0, 1, 0], STONE]
    assert hits.hit


def test_each_way_to_end_has_its_status(backend):
    cells = np.array([0, 0, UNLOADED, 0, STONE]).reshape(5, 1, 1)
    origins = [(x, 0.5, 0.5) for x in (3.5, 3.5, 0.5, 0.5, 2.5, -1e6)]
    directions = [(x, 0, 0) for x in (1, 1, -1, 1, 1, 1)]
    reach = [0.5, 0.4, 9, 9, 9, math.inf]
    hits = world_with_holes(cells).raycast(origins, directions, reach, backend=backend)
    names = [RayStatus(status).name for status in hits.status]
    assert names == ["HIT", "OUT_OF_RANGE", "LEFT_WORLD", "UNLOADED", "HIT", "UNLOADED"]


def test_starts_inside_and_on_faces(floor, backend):
    origins = [(1.5, 1.5, 1.5), (1.5, 2, 1.5), (1.5, 2, 1.5), (1.5, 0, 1.5)]
    hits = floor.raycast(origins, [DOWN, DOWN, (0, 1, 0), DOWN], backend=backend)
    assert hits.distance.tolist() == [0, 0, math.inf, math.inf]
    assert hits.normal[:2].tolist() == [[0, 0, 0], [0, 1, 0]]


def test_a_corner_gives_the_normal_of_the_lowest_axis(backend):
    world = World.from_array([[[STONE]]], BLOCKS)
    hits = world.raycast((-1, -1, -1), (1, 1, 1), backend=backend)
    assert hits.normal.tolist() == [-1, 0, 0]
    assert hits.distance == pytest.approx(math.sqrt(3))


def test_sight_between_diagonal_blocks(backend):
    world = World.from_array([[[0], [STONE]], [[STONE], [0]]], BLOCKS)
    line = (0.5, 0.5, 0.5), (1.5, 1.5, 0.5)
    assert world.line_of_sight(*line, backend=backend)
    assert not world.line_of_sight(*line, seal_diagonals=True, backend=backend)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_hit_points_start_shadow_rays_and_can_be_seen(precision, backend):
    world = world_with_holes(random_cells(2, (50, 40, 50)), (-25, -20, -25))
    random = np.random.default_rng(0)
    origins = random.uniform(-20, 20, (4000, 3)).astype(precision)
    directions = random.standard_normal((4000, 3))
    hits = world.raycast(origins, directions, backend=backend)
    faced = hits.normal.any(axis=1)
    points, normals = hits.point[faced], hits.normal[faced]
    assert points.dtype == precision
    assert faced.sum() > 500
    assert (world.raycast(points, normals, backend=backend).distance >= 1).all()
    assert world.line_of_sight(origins[faced], points, backend=backend).all()
    assert world.cast_segments(origins[faced], points, backend=backend).hit.all()
    again = world.raycast(origins, directions, hits.distance, backend=backend)
    np.testing.assert_array_equal(again.distance, hits.distance)


def test_segments_include_their_end(floor, backend):
    hits = floor.cast_segments((1.5, 5, 1.5), [(1.5, 2, 1.5), (1.5, 2.001, 1.5)], backend=backend)
    assert hits.distance.tolist() == [3, math.inf]
    assert hits.status[1] == RayStatus.OUT_OF_RANGE


def test_all_pairs_of_points(floor, backend):
    points = np.array([(1.1, 3.3, 1.7), (6.1, 2.2, 5.3), (20.1, 9.7, 3.3), (3.3, 0.7, 3.1)])
    seen = floor.line_of_sight(points[:, None], points, backend=backend)
    expected = np.ones((4, 4), bool)
    expected[3] = expected[:, 3] = False
    np.testing.assert_array_equal(seen, expected)


def test_far_worlds_are_as_exact_as_near_ones(floor, backend):
    far = np.array([30_000_000, -64, -30_000_000])
    origins = np.random.default_rng(1).integers(2 << 20, 8 << 20, (500, 3)) / 2**20
    near = floor.raycast(origins, (0.3, -1, 0.2), backend=backend)
    moved = floor_at(far).raycast(origins + far, (0.3, -1, 0.2), backend=backend)
    np.testing.assert_array_equal(moved.distance, near.distance)
    np.testing.assert_array_equal(moved.cell[near.hit], near.cell[near.hit] + far)


def test_parts_a_million_blocks_apart_cost_little(backend):
    cube = np.full((4, 4, 4), STONE)
    world = world_of_parts({(0, 0, 0): cube * 0, (10**6, 0, 10**6): cube})
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(world.grid)) < 1 << 20
    ray = (1.5, 1.5, 1.5), (1, 0, 1)
    assert world.raycast(*ray, backend=backend).status == RayStatus.UNLOADED
    across = world.raycast(*ray, through_unloaded=True, backend=backend)
    assert across.cell.tolist() == [10**6, 1, 10**6]


@pytest.mark.parametrize("batch", [(), (0,), (1,), (3, 0, 2), (2, 3, 4), (70_001,)])
def test_leading_axes_are_kept(floor, batch, backend):
    heights = np.random.default_rng(0).uniform(3, 7, batch)
    origins = np.stack([heights, heights, heights], axis=-1)
    hits = floor.raycast(origins, DOWN, backend=backend)
    assert hits.normal.shape == (*batch, 3)
    np.testing.assert_allclose(hits.distance, heights - 2, rtol=1e-6)


def test_strided_and_partly_broadcast_rays(floor):
    table = np.random.default_rng(0).uniform(3, 7, (5000, 7)).astype(np.float32)
    hits = floor.raycast(table[::2, None, :3], [DOWN, (0, 1, 0)], table[::2, 6:])
    expected = np.where(table[::2, 1] - 2 <= table[::2, 6], table[::2, 1] - 2, math.inf)
    np.testing.assert_array_equal(hits.distance, np.stack([expected, expected + math.inf], axis=1))


@pytest.mark.parametrize(
    ("origin", "direction", "reach", "problem"),
    [
        ((1, math.nan, 1), DOWN, 1, "has an origin that is not finite"),
        ((1, 1, -math.inf), DOWN, 1, "has an origin that is not finite"),
        ((1e12, 1, 1), DOWN, 1, "starts more than 1,000,000,000 blocks from 0"),
        ((1, 1, 1), (0, -0.0, 0), 1, "has a zero direction"),
        ((1, 1, 1), (math.inf, 0, 0), 1, "has a direction that is not finite"),
        ((1, 1, 1), (1, math.nan, 0), 1, "has a direction that is not finite"),
        ((1, 1, 1), (1e-60, 0, 0), 1, "has a length that float32 cannot hold"),
        ((1, 1, 1), DOWN, -1, "has a max_distance that is not 0 or more"),
        ((1, 1, 1), DOWN, math.nan, "has a max_distance that is not 0 or more"),
    ],
)
def test_a_bad_ray_is_named(floor, backend, origin, direction, reach, problem):
    rays = [np.ones((9000, 3)), np.ones((9000, 3)), np.ones(9000)]
    for field, value in zip(rays, (origin, direction, reach), strict=True):
        field[[8123, 8500]] = value
    with pytest.raises(ValueError, match=f"ray 8123 {problem}"):
        floor.raycast(*rays, backend=backend)
    on_device = floor.raycast(*map(jnp.asarray, rays), backend=backend)
    assert np.flatnonzero(on_device.status == RayStatus.INVALID).tolist() == [8123, 8500]


def test_bad_arguments_are_explained(floor):
    with pytest.raises(ValueError, match=r"origins must have the shape \[..., 3\]"):
        floor.raycast((1, 2), DOWN)
    with pytest.raises(ValueError, match="do not broadcast"):
        floor.raycast(np.ones((4, 3)), np.ones((5, 3)))
    with pytest.raises(ValueError, match="stops must be"):
        floor.raycast((1, 1, 1), DOWN, stops="lava")
    with pytest.raises(ValueError, match="unknown backend"):
        floor.raycast((1, 1, 1), DOWN, backend="fast")


def test_device_arrays_give_device_arrays(floor):
    hits = floor.raycast(jnp.array([[1.5, 5, 1.5]]), DOWN)
    assert all(isinstance(field, jax.Array) for field in hits)
    assert {str(field.dtype) for field in hits} == {"float32", "int32"}
    assert hits.distance.tolist() == [3]


def test_a_fresh_world_can_be_queried_under_jit():
    world = floor_at()
    assert jax.jit(lambda origin: world.raycast(origin, DOWN).distance)(jnp.full(3, 5.0)) == 3
    assert world.raycast((5, 5, 5), DOWN).distance == 3
    assert jax.grad(lambda y: world.raycast((1.5, y, 1.5), DOWN).distance)(5.0) == 1


def test_far_origins_stay_exact_beside_traced_arguments():
    world, origin = floor_at((30_000_000, 0, 0)), np.array([30_000_007.5, 6, 2.5])
    hits = jax.jit(lambda direction: world.raycast(origin, direction))(jnp.float32(DOWN))
    assert (hits.cell.tolist(), hits.point[1]) == ([30_000_007, 1, 2], 2)
    sees = jax.jit(lambda ends: floor_at().line_of_sight((3.5, 5.5, 3.5), ends))
    assert sees(jnp.array([[1.0, 2, 1], [1, 1.9, 1]])).tolist() == [True, False]


def test_a_point_is_on_its_face_however_far_the_origin():
    hits = floor_at((30_000_003, 0, 0)).raycast((0.5, 1.5, 2.5), (1, 0, 0))
    assert hits.point.tolist() == [30_000_003, 1.5, 2.5]


def test_new_batch_sizes_do_not_compile(floor, backend):
    floor.raycast(np.full((1000, 3), 5.0), DOWN, backend=backend)
    compiled = march.__wrapped__._cache_size()
    for count in (1, 17, 999, 1001, 1500):
        floor.raycast(np.full((count, 3), 5.0), DOWN, backend=backend)
        floor.raycast(jnp.full((count, 3), 5.0), DOWN, backend=backend)
    assert march.__wrapped__._cache_size() == compiled


@pytest.mark.memory
def test_working_memory_does_not_grow_with_the_rays(floor, monkeypatch):
    monkeypatch.setattr(executor, "thread_count", lambda: 2)
    points = np.random.default_rng(0).uniform(2, 8, (2000, 3))
    floor.line_of_sight(points[0], points[1])
    tracemalloc.start()
    seen = floor.line_of_sight(points[:, None], points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seen.all()
    assert peak < 48 * seen.size  # less than the lines' two ends alone would take


def test_a_block_at_just_the_range_is_hit_whatever_the_directions_length(backend):
    wall = World.from_array(np.ones((1, 1, 1), int), ["air", "stone"])
    gaps, speeds = (part.ravel() for part in np.mgrid[1:21, 1:61])
    origins, directions = np.outer(gaps, (-1.0, 0, 0)), np.outer(speeds, (1.0, 0, 0))
    assert wall.raycast(origins, directions, gaps, backend=backend).hit.all()
    assert not wall.raycast(origins, directions, gaps - 1e-5, backend=backend).hit.any()
