"""A tick of arrows among entities, and at ten times the size. Exits with 1 below the goals."""

import sys
from collections.abc import Callable

import jax
import numpy as np

import jaxcore
from benchmarks.timing import best_seconds, grows_linearly
from jaxcore import Box, FlightStatus, ProjectilePhysics, Projectiles
from pipelines import World

PROJECTILES, ENTITIES = 100_000, 10_000
GOAL = 1 / 30  # seconds
ARROW = ProjectilePhysics(gravity=25, turning_drag=3, sticks=True)

_ROOM, _SPEED = 4, 85  # blocks along the ground to an entity; blocks a second at a full draw


def tick_of(scale: int) -> jax.tree_util.Partial:
    """Arrows in all level directions through a crowd among pillars. All are in flight."""
    random, side = np.random.default_rng(0), round(_ROOM * (ENTITIES * scale) ** 0.5)
    ids = np.zeros((side, 8, side), np.uint8)
    ids[:, 0], ids[::8, :, ::8] = 1, 1
    feet = random.uniform((0, 1, 0), (side, 1, side), (ENTITIES * scale, 3))
    count = PROJECTILES * scale
    looks = jaxcore.look_direction(
        random.uniform(-np.pi, np.pi, count), random.normal(0, 0.1, count)
    )
    arrows = Projectiles.launched(
        random.uniform((0, 1.2, 0), (side, 4, side), (count, 3)), _SPEED * looks
    )
    arrows = arrows._replace(status=np.full(count, FlightStatus.FLYING, np.int32))
    hitboxes = Box(feet - (0.325, 0, 0.325), feet + np.array([0.325, 1.8, 0.325]))
    grid = World.from_array(ids, ["air", "stone"]).grid
    arrows, hitboxes = jax.device_put((arrows, hitboxes))
    return jax.tree_util.Partial(jaxcore.step_projectiles, grid, arrows, ARROW, hitboxes)


def _timed(tick: Callable[[], Projectiles]) -> Callable[[], Callable[[], object]]:
    """Returns a preparation that has nothing to do, as a tick changes nothing."""
    return lambda: lambda: jax.block_until_ready(tick())


def main() -> int:
    ticks = {"small": tick_of(1), "large": tick_of(10)}
    seconds = best_seconds({size: _timed(tick) for size, tick in ticks.items()})
    for size, tick in ticks.items():
        status = np.asarray(tick().status)
        hit, missed = (np.mean(status == each) for each in (FlightStatus.HIT, FlightStatus.MISSED))
        print(
            f"{len(status):,} projectiles, of which {hit:.0%} hit and {missed:.0%} miss: "
            f"{1000 * seconds[size]:.1f} ms a tick"
        )
    print(f"the goal is {1000 * GOAL:.1f} ms")
    return int(not grows_linearly(*seconds.values()) or seconds["small"] > GOAL)


if __name__ == "__main__":
    sys.exit(main())
