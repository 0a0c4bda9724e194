"""Sums, counts and walks, against the plain float64 walk."""

import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from pipelines import World, walk_cells
from tests.builders.worlds import BLOCKS, UNLOADED, random_cells, world_with_holes
from tests.reference import rays as reference

SHAPE, LOW = (70, 45, 40), (-37, 5, 11)
CELLS = random_cells(2, SHAPE, holes=True)
CELLS[0, 0, 0] = CELLS[-1, -1, -1] = 0
WEIGHTS = np.random.default_rng(0).uniform(0, 2, len(BLOCKS)).astype(np.float32)


@functools.cache
def world(is_tree=False):
    made = world_with_holes(CELLS, LOW)
    if is_tree:
        made.load([[[1]]], (9000, 9000, -9000))
    return made


def rays(count=300):
    """Half of them start on a lattice and go in whole directions, so that they meet ties."""
    random = np.random.default_rng(1)
    origins = np.round(random.uniform(-6, np.add(SHAPE, 6), (count, 3)) * 64) / 64 + LOW
    directions = np.round(random.normal(size=(count, 3)) * 256) / 256
    origins[::2], directions[::2] = (
        np.round(origins[::2] * 2) / 2,
        random.integers(-3, 4, (count // 2, 3)),
    )
    directions[~directions.any(axis=1)] = 1
    return (
        origins.astype(np.float32),
        directions.astype(np.float32),
        random.choice([7.3, 30.1, 200], count),
    )


def visits_within(origin, direction, reach):
    """Yields each cell within the bounds, as an index, with the length that the ray goes in it."""
    visits = list(reference.walk(origin.tolist(), direction.tolist(), reach))
    ends = [*(visit.distance for visit in visits[1:]), reach]
    for visit, end in zip(visits, ends, strict=True):
        place = np.subtract(visit.cell, LOW)
        if (place >= 0).all() and (place < SHAPE).all():
            yield tuple(place), end - visit.distance


@functools.cache
def lengths_by_block():
    lengths = np.zeros((len(rays()[0]), len(BLOCKS) + 1))  # the last is for unloaded cells
    for row, ray in zip(lengths, zip(*rays(), strict=True), strict=True):
        for place, length in visits_within(*ray):
            row[CELLS[place]] += length
    return lengths[:, :UNLOADED]


@pytest.mark.parametrize("is_tree", [False, True])
def test_sums_and_their_gradients_are_the_references(backend, is_tree):
    origins, directions, reach = rays()
    sums = world(is_tree).sum_along_rays(origins, directions, WEIGHTS, reach, backend=backend)
    assert_allclose(sums, lengths_by_block() @ WEIGHTS, atol=2e-4)

    def loss(weights, grid):
        found = jaxcore.sum_along_rays(grid, origins, directions, weights, reach, backend=backend)
        return (found**2).sum() / 2

    gradient = jax.grad(loss)(WEIGHTS, world(is_tree).grid)
    assert_allclose(gradient, sums @ lengths_by_block(), rtol=1e-4)


def test_sums_map_over_weights_and_over_rays():
    origins, directions, reach = rays()
    colours = np.stack([WEIGHTS, WEIGHTS[::-1]])
    total = functools.partial(jaxcore.sum_along_rays, world().grid)
    each_ray = jax.vmap(total, (0, 0, None, 0))
    sums = jax.vmap(each_ray, (None, None, 0, None))(origins, directions, colours, reach)
    assert_allclose(sums, colours @ lengths_by_block().T, atol=2e-4)
    by_ray = jax.vmap(jax.grad(total, 2), (0, 0, None, 0))(origins, directions, WEIGHTS, reach)
    assert_allclose(by_ray, lengths_by_block(), atol=2e-4)


@pytest.mark.parametrize("is_tree", [False, True])
def test_counts_are_the_references(backend, is_tree):
    given, stops = rays(), np.append(world().stop_mask("blocks"), False)
    passed, ended = np.zeros((2, *SHAPE), int)
    for ray in zip(*given, strict=True):
        for number, (place, length) in enumerate(visits_within(*ray)):
            if number == 0 and length == 0:  # it starts on a face, and points away
                continue
            (ended if stops[CELLS[place]] else passed)[place] += 1
            if stops[CELLS[place]]:
                break
    box = np.add(LOW, (3, 0, 2)), np.add(LOW, SHAPE) - (0, 4, 0)
    counts = world(is_tree).count_cells(*given, box, through_unloaded=True, backend=backend)
    assert ended.sum() > 50
    assert_array_equal(counts.ended, ended[3:, :-4, 2:])
    assert_array_equal(counts.passed, passed[3:, :-4, 2:])


@pytest.mark.parametrize("shape", [(10, 10, 10), SHAPE])
def test_threads_count_as_one_does(shape):
    given = [np.repeat(field, 40, axis=0) for field in rays()]
    box = LOW, np.add(LOW, shape)
    for many, few in zip(
        world().count_cells(*given, box), world().count_cells(*rays(), box), strict=True
    ):
        assert_array_equal(many, 40 * few)


def test_unloaded_space_ends_a_counted_ray_without_a_hit(backend):
    row = world_with_holes([[[0, 0, UNLOADED, 0, 1]]])
    counts = row.count_cells((0.5, 0.5, 0.5), jax.numpy.array([0.0, 0, 1]), backend=backend)
    assert counts.passed.ravel().tolist() == [1, 1, 0, 0, 0] and not counts.ended.any()


def test_a_ray_that_is_not_valid_raises_on_the_host_and_adds_nothing_in_a_kernel():
    origins, directions = np.add(LOW, [(5, 5, 5)] * 2), [(1, 0, 0), (0, 0, 0)]
    with pytest.raises(ValueError, match="ray 1 has a zero direction"):
        world().sum_along_rays(origins, directions, WEIGHTS)
    with pytest.raises(ValueError, match="ray 1 has an origin that is not finite"):
        world().count_cells([LOW, (0, np.nan, 0)], (1, 0, 0))
    with pytest.raises(ValueError, match="weights must be 9 numbers"):
        world().sum_along_rays(origins, directions, [1, 2])
    with pytest.raises(ValueError, match="give low= and shape="):
        jaxcore.count_cells(world().grid, origins, directions)
    sums = jaxcore.sum_along_rays(world().grid, origins, directions, WEIGHTS)
    assert sums[0] > 0 == sums[1]


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_walk_as_far_as_a_hit_ends_in_its_cell_at_its_distance(backend, precision):
    room = World.from_array(
        np.pad(np.zeros((30, 20, 25), int), 1, constant_values=1), ["air", "stone"]
    )
    random = np.random.default_rng(0)
    origins = random.uniform(1, 21, (5000, 3)).astype(precision)
    directions = random.normal(size=(5000, 3))
    hits = room.raycast(origins, directions, backend=backend)
    walk = walk_cells(origins, directions, hits.distance)
    last = np.arange(5000), walk.count - 1
    assert_array_equal(walk.cell[last], hits.cell)
    assert_array_equal(walk.distance[last], hits.distance)


def test_a_walk_from_point_to_point_has_both_ends():
    random = np.random.default_rng(0)
    starts, ends = np.round(random.uniform(-20, 20, (2, 200, 3)) * 8) / 8 + 1 / 16
    ends[0] = starts[0]
    traced = jaxcore.walk_cells(starts, ends=ends, max_cells=128)
    for walk in (traced, walk_cells(starts + 3e7, ends=ends + 3e7)):
        shift = 0 if walk is traced else 3e7
        assert_array_equal(walk.cell[:, 0], np.floor(starts) + shift)
        assert_array_equal(walk.cell[np.arange(200), walk.count - 1], np.floor(ends) + shift)
        assert walk.count[0] == 1 and not walk.truncated.any()
    with pytest.raises(ValueError, match="either directions and a max_distance, or ends"):
        walk_cells(starts, ends, ends=ends)


def test_the_gradients_in_the_rays_are_the_finite_differences(backend):
    random = np.random.default_rng(1)
    ids = random.integers(0, 3, (5, 4, 6))
    grid = World.from_array(ids, ["air", "mist", "smoke"], origin=(-2, 0, 1)).grid
    weights = np.float32([0.25, 3, -1])
    origins = random.uniform((-4, -2, -1), (5, 6, 9), (60, 3))
    directions = (random.uniform((-2, 0, 1), (3, 4, 7), (60, 3)) - origins) * random.uniform(
        0.2, 3, (60, 1)
    )
    rays = [origins, directions, random.choice([2.3, 4.1, 6.7, 99], 60)]

    def exact(origins, directions, ranges):
        """Clips each ray to every cell, in float64."""
        units, cells = (
            directions / np.linalg.norm(directions, axis=1)[:, None],
            np.argwhere(ids >= 0),
        )
        times = [
            (np.add(cells, (-2, 0, 1)) + side - origins[:, None]) / units[:, None]
            for side in (0, 1)
        ]
        entries, exits = np.minimum(*times).max(axis=2), np.maximum(*times).min(axis=2)
        lengths = np.minimum(exits, ranges[:, None]) - np.maximum(entries, 0)
        return lengths.clip(0) @ weights[ids.ravel()]

    def total(origins, directions, ranges):
        return jaxcore.sum_along_rays(
            grid, origins, directions, weights, ranges, backend=backend
        ).sum()

    gradients = jax.grad(total, (0, 1, 2))(*map(np.float32, rays))
    for field, gradient in enumerate(gradients):
        for nudge in 1e-7 * np.eye(3) if field < 2 else [1e-7]:
            moved = [
                part + nudge * (place == field) if place == field else part
                for place, part in enumerate(rays)
            ]
            expected = (exact(*moved) - exact(*rays)) / 1e-7
            assert np.count_nonzero(expected) > 5
            assert_allclose(np.dot(gradient, nudge * 1e7), expected, rtol=2e-3, atol=2e-3)
    shared = jax.grad(total)(np.float32(origins[0]), *map(np.float32, rays[1:]))
    each = jax.grad(total)(np.float32([origins[0]] * 60), *map(np.float32, rays[1:]))
    assert_allclose(shared, each.sum(axis=0), rtol=1e-4)
