"""Every query on a map of every sort of shape, beside the plain float64 reference."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pipelines import Controls, Players, RayStatus, World
from tests.builders import shell
from tests.reference.colliders import Level, Player

LEVEL = Level(shell.jumble(), shell.models())
SIZE = np.array([12, 6, 12])


@pytest.fixture(scope="module")
def world(jumble):
    return World.open(*jumble)


def places(seed, count, margin=0.0):
    random = np.random.default_rng(seed)
    return random, random.uniform(-margin, SIZE + margin, (count, 3))


@functools.cache
def rays():
    random, origins = places(0, 2500, margin=1)
    directions, ranges = random.standard_normal(origins.shape), random.uniform(1, 20, len(origins))
    directions[:300] *= random.random((300, 3)) < 0.6
    directions[~directions.any(axis=1), 1] = -1
    return origins, directions, ranges, list(map(LEVEL.cast, origins, directions, ranges))


def test_rays(world, backend):
    *given, expected = rays()
    hits = world.raycast(*given, backend=backend)
    assert hits.hit.tolist() == [hit is not None for hit in expected]
    distance, point, cell, normal = map(np.array, zip(*filter(None, expected), strict=True))
    assert_array_equal(hits.cell[hits.hit], cell)
    # A sheet has a thickness of 2^-14, which a slanting ray meets that much sooner.
    slack = 5e-5 / np.maximum(abs(np.sum(normal * given[1][hits.hit], axis=1)) / 4, 0.01)
    assert np.all(abs(hits.distance[hits.hit] - distance) < slack)
    assert np.all(abs(hits.point[hits.hit] - point) < slack[:, None])
    assert_allclose(hits.normal[hits.hit], normal, atol=1e-4)
    kinds = {world.blocks[block].name for block in hits.block[hits.distance > 0]}
    assert len(kinds - {"air"}) == 9


def test_a_point_that_was_hit_starts_a_shadow_ray_and_can_be_seen(world, backend):
    origins, directions, *_ = rays()
    for precision in (np.float64, np.float32):
        hits = world.raycast(origins.astype(precision), directions, backend=backend)
        met = hits.hit & (hits.distance > 0)
        points, normals = hits.point[met], hits.normal[met]
        inward = world.raycast(points, -normals, backend=backend)
        assert inward.distance.max() < 1e-5
        back = world.raycast(points, -directions[met], backend=backend)
        assert np.all(back.distance > 0.999 * hits.distance[met])
    assert world.line_of_sight(origins[met].astype(precision), points, backend=backend).all()
    behind = points - 1e-3 * normals
    assert world.line_of_sight(origins[met], behind, backend=backend).mean() < 0.02


def test_without_shapes_every_block_is_a_cube(world):
    origins, directions, ranges, _ = rays()
    cubes = World.from_array(world.block_ids(*world.bounds), [b.name for b in world.blocks])
    found = world.raycast(origins, directions, ranges, shapes=False)
    for ours, theirs in zip(found, cubes.raycast(origins, directions, ranges), strict=True):
        assert_array_equal(ours, theirs)
    assert set(found.status) == {RayStatus.HIT, RayStatus.OUT_OF_RANGE, RayStatus.LEFT_WORLD}


@functools.cache
def bodies():
    random, feet = places(1, 3000, margin=0.5)
    sizes = random.uniform(0.05, 1, feet.shape) ** 2 * random.choice([0.5, 1, 3], (len(feet), 1))
    return feet, sizes, list(map(LEVEL.collide_player, feet, sizes))


def test_players(world, backend):
    feet, sizes, expected = bodies()
    found = world.collide_players(feet, size=sizes, backend=backend)
    cells = (
        None if not hit else tuple(cell) if block else "side"
        for hit, cell, block in zip(*found, strict=True)
    )
    assert list(cells) == expected


def test_points(world, backend):
    random, points = places(2, 1500, margin=0.2)
    flags = random.random(len(points)) < 0.5
    found = world.collide_points(points, flags, backend=backend)
    cells = [tuple(cell) if hit else None for hit, cell, _ in zip(*found, strict=True)]
    assert cells == list(map(LEVEL.collide_point, points, flags))


def test_grenades(world, backend):
    random, positions = places(3, 1000)
    velocities = random.normal(0, 0.4, positions.shape)
    after = world.step_grenades(positions, velocities, backend=backend)
    expected = zip(*map(LEVEL.step_grenade, positions, velocities), strict=True)
    for ours, theirs in zip(after, expected, strict=False):
        assert_allclose(ours, np.array(theirs), atol=2e-4)


def test_blasts(world):
    random, origins = places(4, 600)
    feet, scales = origins + random.normal(0, 1.7, origins.shape), random.uniform(0.5, 3, 600)
    expected = list(map(LEVEL.blast, origins, feet, scales))
    assert world.blast_players(origins, feet, scales).damaged.tolist() == expected
    assert 0.2 < np.mean(expected) < 0.8


@functools.cache
def walks(count=24, ticks=130):
    """Half of the players set out towards a ladder, and the others anywhere."""
    random = np.random.default_rng(5)
    yaw = random.integers(0, 4, count) * np.pi / 2
    towers = np.c_[
        random.choice([3.5, 8.5], count), np.ones(count), random.choice([3.5, 8.5], count)
    ]
    feet = towers + 1.1 * np.c_[np.sin(yaw), np.zeros(count), np.cos(yaw)]
    feet[:, ::2] += random.uniform(-0.1, 0.1, (count, 2))
    feet[count // 2 :] = random.uniform((0.3, 1, 0.3), (5, 3, 11.7), (count // 2, 3))
    shape = ticks, count
    controls = Controls(
        yaw + random.normal(0, 0.03, shape).cumsum(axis=0),
        np.where(np.arange(ticks)[:, None] < random.integers(60, 300, count), 1.0, -1.0),
        np.broadcast_to(np.arange(count) % 4 == 3, shape) * 1.0,
        random.random(shape) < 0.01,
    )
    history = [[Player(position) for position in feet]]
    *inputs, _ = controls  # LegacyShell's player does not sprint
    for yaws, forward, right, jump in zip(*inputs, strict=True):
        history.append(list(map(LEVEL.step_player, history[-1], forward, right, jump, yaws)))
    return feet, controls, history[1:]


def test_walks_jumps_and_climbs(world, backend):
    feet, controls, history = walks()
    found = world.step_players(Players.at(feet), controls, ticks=len(history), backend=backend)
    position, velocity = (np.array([[p[n] for p in tick] for tick in history]) for n in (0, 1))
    climbing = np.array([[player.ladder is not None for player in tick] for tick in history])
    assert_allclose(found.position, position, atol=1e-4)
    assert_allclose(found.velocity, velocity, atol=1e-5)
    assert_array_equal(found.climbing, climbing)
    assert climbing.any(axis=0).sum() >= 8 and np.any(climbing[:-1] & ~climbing[1:])
