"""The rules of movement by worked examples, and the host's calls."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from pipelines import Block, Controls, GrenadePhysics, PlayerPhysics, Players, Shape, World
from pipelines.device import inputs

LADDER = Shape("ladder", [(0.1875, 0, 0.9375, 0.8125, 1, 1)])
BLOCKS = [
    "air",
    "stone",
    Block("ramp", shape=Shape("wedge")),
    Block("ladder", shape=LADDER),
    Block("ladder", shape=LADDER, rotation=1),
    Block("step", shape=Shape("aabb", [(0, 0, 0, 1, 0.3, 1)])),
]
TO_Z, TO_X = math.pi, -math.pi / 2


def yard(origin=(0, 0, 0)):
    """A floor up to y = 1, with a ramp, a step, a hole, and a tower that has two ladders."""
    ids = np.zeros((10, 6, 10), int)
    ids[:, 0], ids[8, 0, 8] = 1, 0
    ids[1, 1, 3], ids[1, 1, 4:], ids[8, 1, 1] = 2, 1, 5
    ids[5, 1:3, 5:8], ids[5, 1:3, 4], ids[4, 1:3, 5] = 1, 3, 4
    return World.from_array(ids, BLOCKS, origin)


@pytest.fixture(scope="module")
def world():
    return yard()


def walk(world, feet, **controls):
    return world.step_players(Players.at(feet), Controls(**controls), ticks=150)


@pytest.mark.parametrize("scale", [0.25, 0.5, 1, 1.5, 2, 3])
def test_feet_on_a_floor_do_not_collide(world, scale):
    feet = np.array([(8.1, 1, 4.5), (8.5, 1.3, 1.5)])
    assert not world.collide_players(feet, scale).hit.any()
    assert world.collide_players(feet - (0, 1e-4, 0), scale).hit.all()


def test_sides_and_unloaded_space_are_walls_to_players_alone():
    world = yard()
    world.unload((6, 0, 2), (8, 6, 4))
    places = [(0.2, 3, 5), (5, 99, 9.8), (7, 3, 3), (math.nan, 3, 5), (2e9, 3, 5), (5, math.inf, 5)]
    found = world.collide_players([*places, (3, 99, 3), (3, -9, 3), (7, 7, 3)])
    assert found.hit.tolist() == [True] * 6 + [False] * 3 and not found.block.any()
    assert not world.collide_points(places).hit.any()


def test_a_tall_body_cannot_straddle_a_block(world):
    found = world.collide_players((3, -1.5, 8), size=(0.6, 4, 0.6))
    assert found.hit and found.cell.tolist() == [2, 0, 7] and found.block == 1


def test_a_first_step_and_a_first_jump(world):
    after = world.step_players(Players.at((3, 1, 2)), Controls(forward=1, jump=[False, True]))
    assert_allclose(after.position, [(3, 1, 2 - 0.0035), (3, 1.0585, 2 - 0.0035)], atol=1e-7)
    assert_allclose(after.velocity, [(0, -0.0015, -0.0056), (0, 0.057, -0.0056)], atol=1e-7)
    diagonal = world.step_players(Players.at((3, 1, 2)), Controls(0, 1, 1))
    assert_allclose(diagonal.velocity[::2], np.array([1, -1]) * 0.0056 / math.sqrt(2), atol=1e-7)


def test_there_is_no_jump_in_the_air_and_a_fall_has_a_limit_and_an_end(world):
    assert walk(world, (3, 1, 2), jump=True).position[:, 1].max() < 1.8
    fall = walk(world, (8.5, 12, 8.5), jump=True)
    assert fall.velocity[:, 1].min() == pytest.approx(-0.2)
    assert_array_equal(fall.dead, fall.position[:, 1] < -3)
    assert np.ptp(fall.position[fall.dead], axis=0).tolist() == [0, 0, 0]


def test_a_ramp_is_climbed_and_a_step_is_not(world):
    assert_allclose(walk(world, (1.5, 1, 2), yaw=TO_Z, forward=1).position[-1, 1], 2, atol=0.01)
    assert_allclose(
        walk(world, (7, 1, 1.5), yaw=TO_X, forward=1).position[-1], (7.75, 1, 1.5), atol=0.01
    )


@pytest.mark.parametrize(
    ("feet", "controls", "climbs"),
    [
        ((5.5, 1, 4.68), {"yaw": TO_Z, "forward": 1}, True),
        ((5.5, 1, 4.68), {"yaw": TO_Z + 0.74, "forward": 1}, True),
        ((5.5, 1, 4.68), {"yaw": TO_Z + 0.76, "forward": 1}, False),
        ((5.5, 1, 4.68), {"yaw": 0.0, "forward": -1}, False),
        ((5.69, 1, 4.68), {"yaw": TO_Z, "forward": 1}, True),
        ((5.71, 1, 4.68), {"yaw": TO_Z, "forward": 1}, False),
        ((4.68, 1, 5.5), {"yaw": TO_X, "forward": 1}, True),
        ((4.68, 1, 5.71), {"yaw": TO_X, "forward": 1}, False),
    ],
)
def test_a_climb_is_gated_on_facing_place_and_rotation(world, feet, controls, climbs):
    assert walk(world, feet, **controls).climbing.any() == climbs


def test_a_climb_ends_on_top_or_with_a_jump(world):
    climb = walk(world, (5.5, 1, 4.68), yaw=TO_Z, forward=1)
    assert climb.position[-1, 1] == pytest.approx(3, abs=2e-5)
    assert climb.position[-1, 2] > 5 and not climb.climbing[-1]
    assert_allclose(np.diff(climb.position[30:33, 1]), 0.021, atol=1e-6)
    midway = Players(*(field[30] for field in climb))
    after = world.step_players(midway, Controls(jump=True))
    assert midway.ladder.tolist() == [5, 1, 4] and not after.climbing
    assert after.velocity[1] == pytest.approx(0.03 - 0.003)


def test_a_grenade_flies_and_bounces(world):
    after = world.step_grenades([(3, 2, 2), (3, 1.1, 2)], (0.1, -0.1, 0))
    assert after.hit.tolist() == [False, True]
    assert_allclose(after.position, [(3.1, 1.9, 2), (3, 1.1, 2)], atol=1e-6)
    assert_allclose(after.velocity, [(0.098, -0.103, 0), (0.1 * 0.98**2, 0.06, 0)], atol=1e-6)
    assert_allclose(after.point[1], (3.03, 1, 2), atol=1e-6)
    assert not world.step_grenades((3, 2, 2), (0, 0, 0)).hit


def test_physics_can_be_replaced(world):
    rubber = GrenadePhysics(restitution=1, drag=1, bounce_drag=1, radius=0)
    after = world.step_grenades((3, 1.05, 2), (0.1, -0.1, 0), physics=rubber)
    assert_allclose(after.velocity, (0.1, 0.1, 0), atol=1e-7)
    floating = world.step_players(Players.at((3, 3, 2)), physics=PlayerPhysics(gravity=0))
    assert floating.position.tolist() == [3, 3, 2]


def test_a_throw_and_a_blasts_range(world):
    assert_allclose(
        jaxcore.throw_velocity(TO_Z, 0, [0, 1]), [(0, 0.008, 0.08), (0, 0.021, 0.21)], atol=1e-12
    )
    feet = [(3, 1, 1 + distance) for distance in (2.9, 3.1, 3.1, 2.9)]
    blasts = world.blast_players((3, 1.5, 1), feet, [1, 1, 1.2, 0.5])
    assert blasts.damaged.tolist() == [True, False, True, True]


def test_far_from_0_all_is_as_exact(world):
    shift = np.array([30_000_000, -500, -30_000_000])
    far, feet = yard(shift), np.array([(5.5, 1, 4.625), (1.5, 1, 2), (8.5, 3, 8.5)])
    walks = [
        walk(w, feet + at, yaw=TO_Z, forward=[1, 1, 0]) for w, at in ((world, 0), (far, shift))
    ]
    assert_allclose(walks[1].position - shift, walks[0].position, atol=1e-5)
    assert walks[1].dead[-1].tolist() == [False, False, True]
    flights = [
        w.step_grenades(feet + at + 0.125, (0, 0, 0.1), ticks=150)
        for w, at in ((world, 0), (far, shift))
    ]
    assert_allclose(flights[1].position[:20] - shift, flights[0].position[:20], atol=1e-5)


def test_leading_axes_chunks_and_empty_batches(world, monkeypatch):
    feet = np.random.default_rng(0).uniform(0, 6, (5, 30, 3)).astype(np.float32)
    scales = np.linspace(0.2, 2, 30)
    whole = world.collide_players(feet, scales)
    monkeypatch.setattr(inputs, "_MOST_ROWS", 64)
    for ours, theirs in zip(world.collide_players(feet, scales), whole, strict=True):
        assert_array_equal(ours, theirs)
    assert whole.cell.shape == (5, 30, 3) and isinstance(whole.hit, np.ndarray)
    assert world.step_grenades(feet, (0, -1, 0)).position.dtype == np.float32
    assert world.step_grenades(np.zeros((0, 3)), (0, -1, 0), ticks=150).position.shape == (
        150,
        0,
        3,
    )
    assert world.collide_points(np.zeros((2, 0, 3))).hit.shape == (2, 0)


def test_a_users_own_scan_under_vmap_equals_the_hosts(world):
    def play(grid, feet):
        def tick(players, _):
            players = jaxcore.step_players(grid, players, Controls(TO_Z, 1.0))
            return players, jaxcore.collide_points(grid, players.position).hit

        return jax.lax.scan(tick, Players.at(feet), length=150)[0]

    feet = np.float32([(5.5, 1, 4.68), (1.5, 1, 2)])
    found = jax.jit(jax.vmap(play, (None, 0)))(world.grid, feet)
    assert_allclose(found.position, walk(world, feet, yaw=TO_Z, forward=1).position[-1], atol=1e-5)
    assert isinstance(world.collide_players(jnp.asarray(feet)).hit, jax.Array)


def test_each_world_of_a_batch_answers_for_itself(world):
    dug = yard()
    dug.set_blocks((3, 0, 3), 0)
    grids = jax.tree.map(lambda *leaves: jnp.stack(leaves), world.grid, dug.grid)
    hits = jax.vmap(lambda grid: jaxcore.collide_points(grid, (3.5, 0.5, 3.5)).hit)(grids)
    assert hits.tolist() == [True, False]


def fly(world, physics):
    return world.step_grenades((3, 2, 2), (0, 0, 0), physics=physics)


def test_physics_may_be_traced_beside_numpy_positions(world):
    fall = jax.jit(lambda gravity: fly(world, GrenadePhysics(gravity)).velocity[1])
    assert fall(0.25) == -0.25


def test_players_on_the_device_have_the_type_that_a_step_gives():
    with jax.enable_x64():
        assert Players.at(jnp.zeros(3, jnp.float64)).position.dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: w.collide_players((1, 2)), r"feet must have the shape \[..., 3\]"),
        (lambda w: w.collide_players((1, 2, 3), [1, -1]), r"scale\[1\] must be finite and 0 or"),
        (lambda w: w.collide_players(np.ones((4, 3)), [1, 1]), r"not broadcast: \(4,\), \(2,\)"),
        (lambda w: w.step_grenades((1, 2, 3), (0, math.nan, 0)), r"velocities\[1\] must be finite"),
        (lambda w: w.step_grenades((1, 2, 3), (0, 1, 0), ticks=1.5), "ticks must be a whole"),
        (lambda w: walk(w, (1, 2, 3), yaw=[0, 1]), r"do not broadcast to \(150,\)"),
        (lambda w: w.step_players((1, 2, 3)), r"Players.at\(feet\)"),
        (lambda w: w.step_grenades((3e9, 2, 3), (0, 1, 0)), r"positions\[0\] must be within"),
        (lambda w: w.step_grenades((1, 2, 3), (0, 1e39, 0)), r"velocities\[1\] must be within"),
        (lambda w: fly(w, PlayerPhysics()), "physics must be GrenadePhysics"),
        (lambda w: fly(w, GrenadePhysics(drag=math.nan)), "physics.drag must be one finite"),
        (lambda w: fly(w, GrenadePhysics(gravity=[1, 2, 3])), "physics.gravity must be one"),
    ],
)
def test_bad_arguments_are_explained(world, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(world)


def walk_into(height, backend, jump=False):
    """Returns the feet of a Minecraft player who walks for two seconds at a ledge from z = 4 on."""
    ids = np.zeros((3, 6, 16), int)
    ids[:, 0], ids[:, 1, 4:] = 1, 2
    ledge = Block("ledge", shape=Shape("aabb", [(0, 0, 0, 1, height, 1)]))
    return (
        World.from_array(ids, ["air", "stone", ledge])
        .step_players(
            Players.at((1.5, 1, 1.5)),
            Controls(yaw=TO_Z, forward=1, jump=jump),
            size=jaxcore.MINECRAFT_PLAYER_SIZE,
            physics=jaxcore.MINECRAFT_PHYSICS,
            ticks=40,
            backend=backend,
        )
        .position
    )


@pytest.mark.parametrize("backend", jaxcore.available_backends())
def test_a_step_height_takes_a_player_up_low_ledges_alone(backend):
    for height in (1 / 16, 0.5, 9 / 16):
        assert walk_into(height, backend)[-1, 1] == 1 + height
    stopped = walk_into(10 / 16, backend)[-1]
    assert stopped[1] == 1 and 3.5 < stopped[2] <= 3.7
    assert walk_into(1, backend, jump=True)[-1, 2] > 5


@pytest.mark.parametrize("backend", jaxcore.available_backends())
def test_minecraft_s_physics_walk_and_jump_as_the_game_does(backend):
    flat = walk_into(1 / 16, backend)
    assert (flat[-1, 2] - flat[-11, 2]) * 2 == pytest.approx(4.317, abs=0.01)
    assert walk_into(1 / 16, backend, jump=True)[:8, 1].max() - 1 == pytest.approx(1.252, abs=0.01)
