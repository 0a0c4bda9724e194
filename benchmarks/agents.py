"""What agents cost: a fine camera in one large world, and steps in many small ones."""

import sys
import time

import jax
import numpy as np

import voxjax as vx
from benchmarks.scenes import Scene, chosen_scenes
from benchmarks.timing import best_seconds

CAMERA = vx.DepthCamera(1024, 1024, field_of_view=1.08)
WORLDS, STEPS = 128, 200
LONGEST_COMPILE = 15.0  # seconds


def time_cameras(scene: Scene) -> None:
    """Looks from above a corner of a scene to the middle of its ground."""
    world = scene.world()
    world.relight()
    ground = world.surface()
    eye = np.array([0.1, 1, 0.1]) * ground.max(axis=0) + np.array([0.3, 9.3, 0.6])
    x, y, z = np.median(ground, axis=0) - eye
    pose = eye, np.arctan2(-x, -z), np.arctan2(y, np.hypot(x, z))
    seconds = best_seconds(
        {
            "sense": lambda: lambda: world.sense(CAMERA, *pose),
            "render": lambda: lambda: world.render(CAMERA, *pose),
        }
    )
    pixels = CAMERA.rows * CAMERA.columns / 1e6
    rates = "   ".join(f"{name} {pixels / each:5.1f}" for name, each in seconds.items())
    print(f"{scene.name:10} {rates}   million pixels a second", flush=True)


def time_survival() -> float:
    """Plays at random, with resets. Returns the seconds that compiling took."""
    env, keys = vx.envs.Survival(), jax.random.split(jax.random.key(0), WORLDS)

    def play(key: jax.Array) -> jax.Array:
        def step(
            state: vx.envs.SurvivalState, key: jax.Array
        ) -> tuple[vx.envs.SurvivalState, jax.Array]:
            action = jax.random.randint(key, (), 0, env.num_actions)
            picture, state, *_ = env.step(key, state, action)
            return state, picture.mean()  # so that the picture is not left out

        return jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, STEPS))[1]

    start = time.perf_counter()
    compiled = jax.jit(jax.vmap(play)).lower(keys).compile()
    compiling = time.perf_counter() - start
    seconds = best_seconds({"play": lambda: lambda: compiled(keys).block_until_ready()}, rounds=2)
    print(
        f"Survival: {WORLDS * STEPS / seconds['play']:,.0f} steps a second, after "
        f"{compiling:.1f} s of compiling (goal {LONGEST_COMPILE:.0f} at most)"
    )
    return compiling


if __name__ == "__main__":
    for each in chosen_scenes(__doc__):
        time_cameras(each)
    sys.exit(time_survival() > LONGEST_COMPILE)
