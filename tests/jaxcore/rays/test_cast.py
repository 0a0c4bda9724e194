"""The ray kernels under JAX's transformations."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcore
from jaxcore import RayStatus
from jaxcore.native import library
from tests.builders.worlds import random_cells, world_with_holes


@pytest.fixture(scope="module")
def world():
    return world_with_holes(random_cells(4, (40, 40, 40)))


@pytest.fixture(scope="module")
def rays():
    random = np.random.default_rng(0)
    return jnp.float32(random.uniform(0, 40, (6, 5, 3))), jnp.float32(
        random.standard_normal((6, 5, 3))
    )


@pytest.fixture
def cast(backend):
    return functools.partial(jaxcore.cast_rays, backend=backend)


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-5)


def on_host(world, *rays):
    return world.raycast(*map(np.asarray, rays))


def test_jit_and_scan(world, rays, cast):
    @jax.jit
    def scanned(grid, rays):
        return jax.lax.scan(lambda _, row: (None, cast(grid, *row)), None, rays)[1]

    assert_same(scanned(world.grid, rays), on_host(world, *rays))


def test_nested_vmap_with_shared_arguments(world, rays, cast):
    origins, directions = rays[0][:, 0], rays[1][0]
    per_direction = jax.vmap(cast, (None, None, 0))
    hits = jax.vmap(per_direction, (None, 0, None))(world.grid, origins, directions)
    assert_same(hits, on_host(world, origins[:, None], directions))


def test_vmap_over_stops(world, rays, cast):
    masks = np.stack([world.stop_mask(stops) for stops in ("blocks", "fluids")])
    hits = jax.vmap(lambda stops: cast(world.grid, *rays, stops=stops))(masks)
    for number, mask in enumerate(masks):
        expected = world.raycast(*map(np.asarray, rays), stops=mask)
        assert_same([field[number] for field in hits], expected)


def test_segments_and_sight_under_vmap(world, rays, backend):
    starts, ends = rays[0], rays[0].at[:, 1:].add(9 * rays[1][:, 1:])
    sight = jax.vmap(functools.partial(jaxcore.line_of_sight, world.grid, backend=backend))
    np.testing.assert_array_equal(
        sight(starts, ends), world.line_of_sight(np.array(starts), np.array(ends))
    )
    hits = jaxcore.cast_segments(world.grid, starts[:, 1:], ends[:, 1:], backend=backend)
    assert_same(hits, world.cast_segments(np.array(starts[:, 1:]), np.array(ends[:, 1:])))


def test_origin_cell_keeps_far_rays_exact(world, rays, cast):
    far = (30_000_000, 0, -30_000_001)
    moved = world_with_holes(random_cells(4, (40, 40, 40)), far)
    hits, near = cast(moved.grid, *rays, origin_cell=far), cast(world.grid, *rays)
    np.testing.assert_array_equal(hits.distance, near.distance)
    np.testing.assert_array_equal(hits.point, near.point)


def test_gradients_match_the_plane_formula(world, rays, cast):
    def total(origins, directions):
        hits = cast(world.grid, origins, directions)
        return jnp.sum(jnp.where(hits.hit, hits.distance, 0))

    origins, directions = rays[0], rays[1].at[0, 0].set(0).at[0, 1].set(jnp.nan)
    by_origin, by_direction = jax.grad(total, (0, 1))(origins, directions)

    hits = jax.tree.map(np.float64, cast(world.grid, origins, directions))
    faced = hits.normal.any(axis=-1)
    normal, distance, direction = (
        hits.normal[faced],
        hits.distance[faced, None],
        np.float64(directions)[faced],
    )
    along = np.sum(normal * direction, axis=-1, keepdims=True)
    squared = np.sum(direction**2, axis=-1, keepdims=True)
    assert 5 < faced.sum() < 28
    np.testing.assert_allclose(by_origin[faced], -normal * np.sqrt(squared) / along, rtol=1e-4)
    expected = distance * (direction / squared - normal / along)
    np.testing.assert_allclose(by_direction[faced], expected, rtol=1e-3, atol=1e-4)
    assert not by_origin[~faced].any()
    assert not by_direction[~faced].any()


def test_a_point_slides_along_its_face_and_has_second_derivatives(cast):
    grid = world_with_holes(np.ones((40, 1, 40), int)).grid
    origin, direction = jnp.array([5.25, 3, 5.5]), jnp.array([1.0, -1, 0])
    jacobian = jax.jacfwd(lambda origin: cast(grid, origin, direction).point)(origin)
    np.testing.assert_allclose(jacobian, [[1, 1, 0], [0, 0, 0], [0, 0, 1]], atol=1e-6)

    def distance(lean):  # 2 * sqrt(1 + lean ** 2)
        return cast(grid, origin, direction.at[0].set(lean)).distance

    assert jax.grad(jax.grad(distance))(1.0) == pytest.approx(2**-0.5, rel=1e-5)


def test_constant_directions_keep_exact_ties(cast):
    cells = np.zeros((60, 3, 1), int)
    cells[41, 0] = cells[40, 1] = 1
    grid = world_with_holes(cells).grid
    hits = jax.jit(lambda origin: cast(grid, origin, np.float32([41, 1, 0])))(jnp.zeros((9, 3)))
    assert (hits.status == RayStatus.LEFT_WORLD).all()


def test_no_rays(world, cast):
    assert cast(world.grid, jnp.zeros((2, 0, 3)), jnp.ones(3)).point.shape == (2, 0, 3)
    mapped = jax.vmap(lambda origin: cast(world.grid, origin, jnp.ones((4, 3))))
    assert mapped(jnp.zeros((0, 3))).point.shape == (0, 4, 3)


def test_an_origin_cell_beyond_int32_does_not_wrap(world, cast):
    hits = cast(world.grid, np.ones(3), np.ones(3), origin_cell=np.array([2**32, 0, 0]))
    assert hits.status == RayStatus.INVALID


def test_the_default_back_end_on_the_cpu_is_the_native_one(world, rays):
    traced = jax.jit(jaxcore.cast_rays).trace(world.grid, *rays)
    on_cpu = traced.lower(lowering_platforms=("cpu",)).as_text()
    assert ("voxjax_cast_rays" in on_cpu) == bool(library.instruction_set())


def test_a_walk_says_when_it_runs_out_of_room():
    walk = jax.vmap(functools.partial(jaxcore.walk_cells, max_cells=3), (None, 0, 0))(
        jnp.full(3, 0.5), jnp.array([[1.0, 0, 0], [1, 0, 0], [0, 0, 0]]), jnp.array([2.4, 2.5, 1])
    )
    assert walk.count.tolist() == [3, 3, 0]
    assert walk.truncated.tolist() == [False, True, False]
