import collections
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxcore import (
    Box,
    FlightStatus,
    ProjectilePhysics,
    Projectiles,
    explosion_damage,
    make_grid,
    step_projectiles,
)
from pipelines import World
from tests.reference import flight

ARROW = ProjectilePhysics(gravity=25.0, turning_drag=3.0, sticks=True)
BALL = ProjectilePhysics(
    Box((-0.2, -0.1, -0.3), (0.2, 0.1, 0.3)), gravity=15.0, bounciness=0.7, bounce_limit=0.2
)
_STATES = ["air", "stone", "oak_slab[type=bottom]", "oak_fence", "poppy", "water"]
_COLLIDERS = {
    1: [(0, 0, 0), (1, 1, 1)],
    2: [(0, 0, 0), (1, 0.5, 1)],
    3: [(0.375, 0, 0.375), (0.625, 1.5, 0.625)],
}


def world_of(ids, origin=(0, 0, 0)):
    return World.from_array(ids, _STATES, rules="minecraft", origin=origin)


@functools.cache
def field():
    """Returns a grid, its colliders and some hitboxes. It spans the borders of sections."""
    random = np.random.default_rng(0)
    ids = random.choice(5, (24, 8, 24), p=[0.95, 0.015, 0.015, 0.01, 0.01])
    ids[:, 0] = 1
    colliders = [
        np.add(box, cell + np.array((-12, 0, -12)))
        for block, box in _COLLIDERS.items()
        for cell in np.argwhere(ids == block)
    ]
    feet = random.uniform((-12, 1, -12), (12, 3, 12), (60, 3)).astype(np.float32)
    hitboxes = Box(feet - np.float32([0.3, 0, 0.3]), feet + np.float32([0.3, 1.8, 0.3]))
    return world_of(ids, origin=(-12, 0, -12)).grid, np.array(colliders), hitboxes


def volley(count, half):
    """Returns projectiles that start clear of everything."""
    random, (_, colliders, hitboxes) = np.random.default_rng(1), field()
    starts = random.uniform((-10, 1.5, -10), (10, 7, 10), (count, 3)).astype(np.float32)
    boxes = np.concatenate([colliders, np.stack(hitboxes, axis=1)])
    grown = Box(boxes[:, 0] - half, boxes[:, 1] + half)
    starts = starts[~grown.contains(starts, all_pairs=True).any(axis=0)]
    velocities = random.normal(size=starts.shape) * random.choice([5, 20, 90], (len(starts), 1))
    return Projectiles.launched(starts, velocities.astype(np.float32))


def near(boxes, start, end):
    low, high = np.minimum(start, end) - 1, np.maximum(start, end) + 1
    return boxes[np.all((boxes[:, 0] <= high) & (low <= boxes[:, 1]), axis=1)]


@pytest.mark.parametrize("physics", [ARROW, BALL], ids=["arrow", "ball"])
def test_every_tick_equals_the_float64_reference(physics, backend):
    grid, colliders, hitboxes = field()
    first, bodies = volley(150, physics.box.high), np.stack(hitboxes, axis=1).astype(float)
    flown = step_projectiles(grid, first, physics, hitboxes, ticks=12, backend=backend)
    states, seen = jax.tree.map(np.asarray, flown), collections.Counter()
    for row in range(len(first.position)):
        position, velocity = (
            np.array(field[row], float) for field in (first.position, first.velocity)
        )
        turn = 0.0
        for tick in range(12):
            blocks = near(colliders, position, position + velocity / 30)
            position, velocity, turn, status, target = flight.tick(
                position, velocity, turn, tick == 0, physics, blocks, bodies
            )
            seen[status] += 1
            assert FlightStatus(states.status[tick, row]).name == status, (row, tick)
            assert states.target[tick, row] == target
            assert_allclose(states.position[tick, row], position, atol=1e-3)
            assert_allclose(states.velocity[tick, row], velocity, atol=1e-2)
            if status in ("HIT", "MISSED"):
                assert (states.position[tick:, row] == states.position[tick, row]).all()
                break
            if not velocity.any():  # it drops along a wall, where touching decides
                break
            position = position + 1e-9 * velocity  # off the face that it bounced from
    assert min(seen["HIT"], seen["FLYING"], seen["MISSED" if physics.sticks else "BOUNCED"]) > 15


@pytest.mark.parametrize("speed", [40.0, 3e3, 1e6, 1e8])
def test_nothing_tunnels_through_a_wall_or_a_body(speed, backend):
    ids = np.zeros((40, 40, 40), int)
    ids[[0, -1]] = ids[:, [0, -1]] = ids[:, :, [0, -1]] = 1
    random = np.random.default_rng(2)
    looks = random.normal(size=(400, 3))
    looks[:100] = np.sign(looks[:100])  # straight at seams and corners
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    shots = Projectiles.launched((20.0, 20.0, 20.0), speed * looks)
    point = ProjectilePhysics(Box((0, 0, 0), (0, 0, 0)), sticks=True)
    run = functools.partial(step_projectiles, ticks=30, backend=backend)

    walled = run(world_of(ids).grid, shots, point)
    assert not np.any(walled.is_moving[-1])
    assert_allclose(np.abs(np.asarray(walled.position[-1]) - 20).max(axis=1), 19, atol=1e-2)

    sides = np.concatenate([np.eye(3), -np.eye(3)])
    sheets = Box(20 + 9 * sides - 9 * (sides == 0), 20 + 9 * sides + 9 * (sides == 0))
    caged = run(None, shots, point, sheets)
    assert np.all(np.asarray(caged.target[-1]) >= 0)
    assert_allclose(np.abs(np.asarray(caged.position[-1]) - 20).max(axis=1), 9, atol=1e-2)


def test_jit_vmap_and_scan_give_what_plain_calls_do():
    grid, _, hitboxes = field()
    first, gravities = volley(40, 0.075), np.float32([5, 25])

    def step(state, gravity):
        return step_projectiles(grid, state, ARROW._replace(gravity=gravity), hitboxes)

    @jax.jit
    @jax.vmap
    def rollout(gravity):
        start = jax.tree.map(jnp.asarray, first)
        return jax.lax.scan(lambda state, _: (step(state, gravity), None), start, length=5)[0]

    together = rollout(gravities)
    for place, gravity in enumerate(gravities):
        state = first
        for _ in range(5):
            state = step(state, gravity)
        assert_array_equal(together.status[place], state.status)
        assert_allclose(together.position[place], state.position, atol=1e-4)


def test_vmap_over_worlds_and_a_gradient_by_the_aim():
    walls = np.zeros((2, 1, 1, 12), np.int32)
    walls[0, ..., 4] = walls[1, ..., 9] = 1
    table, shot = world_of(walls[0]).table, Projectiles.launched((0.5, 0.5, 0.5), (0, 0, 600))
    grids = jax.vmap(lambda ids: make_grid(ids, table))(walls)
    after = jax.vmap(lambda grid: step_projectiles(grid, shot, ARROW))(grids)
    assert_allclose(after.position[:, 2], [3.925, 8.925], atol=1e-4)

    def height(rise):
        thrown = Projectiles.launched((0.0, 20.0, 0.0), rise * jnp.array([0.0, 1.0, 0.0]) + 1)
        return step_projectiles(field()[0], thrown, ticks=3).position[-1, 1]

    assert jax.grad(height)(2.0) == pytest.approx(3 / 30)


def test_it_passes_its_shooter_and_absent_boxes_and_a_nearer_block_wins(backend):
    ids = np.zeros((1, 1, 12), int)
    ids[0, 0, 8] = 1
    low = np.float32([(0, 0, 0), (0, 0, 2), (np.nan,) * 3, (0, 0, 5), (0, 0, 10)])
    shots = Projectiles.launched([(0.5, 0.5, 0.5), (0.5, 0.5, 7)], (0, 0, 900), shooters=7)
    after = step_projectiles(
        world_of(ids).grid,
        shots,
        ARROW,
        Box(low, low + 1),
        entities=[7, 7, 1, 2, 3],
        backend=backend,
    )
    assert after.target.tolist() == [3, -1] and after.cell[1].tolist() == [0, 0, 8]
    assert_allclose(after.position[:, 2], [4.925, 7.925], atol=1e-4)
    assert after.normal.tolist() == [[0, 0, -1]] * 2


def test_a_bounce_count_rolling_and_dropping_from_a_wall():
    ids = np.zeros((40, 8, 3), int)
    ids[:, 0] = ids[-1] = 1
    grid, thrown = world_of(ids).grid, Projectiles.launched((1, 4, 1.5), (6, -20, 0))
    bouncy = BALL._replace(bounciness=0.5, bounce_limit=0.01, bounce_count=2)
    met = [s for s in step_projectiles(grid, thrown, bouncy, ticks=90).status.tolist() if 1 < s < 5]
    assert met == [FlightStatus.BOUNCED, FlightStatus.BOUNCED, FlightStatus.MISSED]

    rolling = step_projectiles(grid, thrown, bouncy._replace(rolls=True), ticks=150)
    assert np.all(rolling.is_moving) and np.all(np.diff(rolling.position[-20:, 0]) > 0)
    assert_allclose(rolling.position[-20:, 1], 1.1, atol=1e-3)

    at_wall = Projectiles.launched((38, 6, 1.5), (60, 0, 0))
    dropped = step_projectiles(grid, at_wall, ARROW._replace(sticks=False), ticks=40)
    assert_allclose(dropped.position[-1], (38.925, 1.075, 1.5), atol=1e-3)


def test_water_slows_it_and_lifts_what_is_lighter():
    grid = world_of(np.full((8, 8, 8), 5)).grid
    flying = Projectiles.launched((4, 4, 1), (0, 0, 10))
    flying = flying._replace(status=np.int32(FlightStatus.FLYING))
    after = step_projectiles(grid, flying, ProjectilePhysics(gravity=15.0, density=500.0))
    drag = 15 / 15**2 * 8 / 30
    assert_allclose(after.velocity, (0, 15 / 30, 8 * (1 - drag)), rtol=1e-5)


def test_far_from_the_origin_it_is_as_exact(backend):
    far = np.array([30_000_000, 0, -30_000_000])
    grid = world_of(np.ones((4, 1, 4), int), origin=tuple(far)).grid
    shot = Projectiles.launched((1.25, 3, 1.25), (0, -90, 0))
    after = step_projectiles(grid, shot, ARROW, origin_cell=far, backend=backend)
    assert_allclose(after.position, (1.25, 1.075, 1.25), atol=1e-5)
    assert after.cell.tolist() == (far + np.array((1, 0, 1))).tolist()


def test_what_is_not_finite_stops_and_no_projectiles_are_no_error():
    grid, _, hitboxes = field()
    shots = Projectiles.launched([(np.nan, 5, 0), (0, 9, 0)], [(1, 0, 0), (np.inf, 0, 0)])
    assert step_projectiles(grid, shots, ARROW, hitboxes).status.tolist() == [5, 5]
    none = Projectiles.launched(np.zeros((0, 3)), (1, 0, 0))
    assert step_projectiles(grid, none, ARROW, hitboxes).position.shape == (0, 3)
    with pytest.raises(TypeError, match="physics must be"):
        step_projectiles(grid, shots, hitboxes)


def test_an_explosion_falls_off_and_a_wall_shields():
    ids = np.zeros((12, 12, 12), int)
    ids[8] = 1
    feet = np.float32([(6.5, 5, 4.5), (3.5, 5, 6.5), (9.5, 5, 6.5), (6.5, 5, 1.5)])
    body = Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3))
    amounts = explosion_damage(world_of(ids).grid, (6.5, 5, 6.5), feet, body, 40, 4, 2)
    assert_allclose(amounts, [40 * 0.5**2, 40 * 0.25**2, 0, 0], rtol=1e-5)
