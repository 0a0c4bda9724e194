"""The survival environment: its rules one at a time, its resets, and gymnax's wrappers."""

import ast
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import voxjax as vx
from pipelines.envs import Action, Survival, survival
from pipelines.envs.survival import AIR, GOLD, LAVA, STONE, TORCH

ENV, KEY = Survival(), jax.random.key(0)
PEACE = ENV.default_params.replace(spawn_chance=0.0)
FEET = np.float32([12.5, 2, 12.5])


@functools.cache
def first_state():
    return ENV.reset(KEY, PEACE)[1]


def on_a_plain(blocks=(), mob_at=None, feet=FEET, time=0):
    """The player looks level along -z."""
    ids = np.zeros(ENV.shape, int)
    ids[:, :2] = STONE
    for cell, block in blocks:
        ids[cell] = block
    state = first_state()
    grid = vx.kernels.make_grid(ids, vx.block_table(survival.BLOCKS, "minecraft"))
    bodies = vx.Players.at(jnp.float32([feet, *[FEET + np.float32(mob_at or 0)] * 3]))
    health = state.health.at[1].set(10 if mob_at else 0)
    state = state._replace(grid=grid, light=vx.kernels.relight(grid), bodies=bodies, health=health)
    return state._replace(yaw=jnp.float32(0), pitch=jnp.float32(0), time=jnp.int32(time))


def play(state, *actions, params=PEACE):
    """Returns the last state, the total reward and the last observation."""
    total = 0
    for number, action in enumerate(actions):
        key = jax.random.key(number)
        seen, state, reward, *_ = ENV.step(key, state, np.int32(action), params)
        total += float(reward)
    return state, total, np.asarray(seen)


def test_it_is_short_and_uses_only_public_names():
    source = Path(survival.__file__).read_text()
    modules = {"kernels": vx.kernels, "pipelines": vx}
    uses = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Attribute)]
    ours = [
        (modules[ast.unparse(n.value)], n.attr) for n in uses if ast.unparse(n.value) in modules
    ]
    assert len(ours) > 20 and all(name in module.__all__ for module, name in ours)
    assert source.count("\n") < 300 and "from jaxcore" not in source


def test_walking_and_jumping_onto_a_block():
    step = [(np.s_[:, 2, :11], STONE)]
    walked, jumped = (
        play(on_a_plain(step), *[how] * 7)[0] for how in (Action.FORWARD, Action.JUMP)
    )
    assert walked.bodies.position[0, 2] > 11.3 > 11 > jumped.bodies.position[0, 2]


def test_gold_is_mined_for_a_reward_and_a_torch_lights_the_wall_behind():
    wall = [((12, 3, 10), GOLD), ((12, 3, 9), STONE)]
    state, reward, _ = play(on_a_plain(wall, time=190), Action.MINE)
    assert reward == 1 and vx.kernels.blocks_at(state.grid, (12, 3, 10)) == AIR
    dark, (state, _, lit) = ENV.look(state, PEACE), play(state, Action.TORCH)
    assert vx.kernels.blocks_at(state.grid, (12, 3, 10)) == TORCH
    assert vx.kernels.light_at(state.light, (12, 3, 12)) & 15 == 12
    assert lit[-1].mean() > 1.5 * dark[-1].mean()


def test_lava_and_a_long_fall_hurt_and_death_starts_anew():
    assert play(on_a_plain(feet=np.float32([12.5, 4.5, 12.5])), *[Action.UP] * 4)[1] == 0
    assert -0.4 < play(on_a_plain(feet=np.float32([12.5, 12, 12.5])), *[Action.UP] * 6)[1] < -0.2
    state, reward, _ = play(on_a_plain([((12, 2, 12), LAVA)]), *[Action.UP] * 5)
    assert reward == pytest.approx(-1) and (state.time, state.health[0]) == (0, 20)


def test_a_charged_blow_kills_a_mob_ahead_that_is_seen():
    ahead, behind = (on_a_plain(mob_at=(0, 0, z)) for z in (-2.5, 2.5))
    red, green, blue = np.asarray(ENV.look(ahead, PEACE))[12, 16]
    assert min(red, blue) > 2 * green
    tap, full = [Action.CHARGE, Action.SHIELD], [Action.CHARGE] * 5 + [Action.SHIELD]
    harmless = PEACE.replace(mob_damage=0.0)
    assert play(ahead, *tap, params=harmless)[0].health[1] == 6
    assert play(ahead, *full, params=harmless)[1] == 1
    assert play(behind, *full, params=harmless)[0].health[1] == 10


def test_the_shield_stops_only_bites_from_ahead():
    ahead, behind = (on_a_plain(mob_at=(0, 0, z)) for z in (-0.9, 0.9))
    tries = (ahead, Action.UP), (ahead, Action.SHIELD), (behind, Action.SHIELD)
    assert [float(play(*each)[0].health[0]) for each in tries] == [18, 20, 18]


def test_mobs_spawn_only_in_the_dark():
    def mobs_after(state):
        return int((play(state, *[Action.UP] * 8, params=eager)[0].health[1:] > 0).sum())

    eager, torches = PEACE.replace(spawn_chance=1.0), [(np.s_[::8, 2, ::8], TORCH)]
    torches += [(np.s_[-1, 2, -1], TORCH)]
    states = on_a_plain(time=0), on_a_plain(time=150), on_a_plain(torches, time=150)
    assert list(map(mobs_after, states)) == [0, 3, 0]


def test_under_vmap_only_the_finished_worlds_start_anew_each_as_it_would_alone():
    keys = jax.random.split(KEY, 40)
    states = jax.tree.map(lambda leaf: jnp.stack([leaf] * 40), first_state())
    states = states._replace(time=jnp.where(jnp.arange(40) % 8 == 3, 199, states.time))
    step = jax.vmap(ENV.step, (0, 0, None, None))
    seen, after, _, _, truncated, info = step(keys, states, np.int32(Action.LEFT), PEACE)
    assert np.flatnonzero(truncated).tolist() == [3, 11, 19, 27, 35]
    assert_array_equal(after.time, np.where(truncated, 0, 1))
    assert_array_equal(np.any(seen != info["final_observation"], axis=(1, 2, 3)), truncated)
    for world in (0, 3, 35):
        own = jax.tree.map(lambda leaf, world=world: leaf[world], states)
        alone = ENV.step(keys[world], own, np.int32(Action.LEFT), PEACE)
        assert_allclose(seen[world], alone[0], atol=1e-4)
    assert np.any(seen[3] != seen[35])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of gymnax's own dependencies
def test_gymnaxs_wrappers_run_it():
    wrappers = pytest.importorskip("gymnax.wrappers.purerl")
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        env = wrappers.LogWrapper(wrappers.FlattenObservationWrapper(ENV))
        params = env.default_params.replace(max_steps_in_episode=3)
        seen, state = env.reset(KEY, params)
        for key in jax.random.split(KEY, 3):
            action = env.action_space(params).sample(key)
            seen, state, _, _, truncated, info = env.step(key, state, action, params)
        assert env.observation_space(params).contains(seen) and seen.shape == (24 * 32 * 3,)
    assert truncated and info["returned_episode_lengths"] == 3
