"""Clip tests beside a compiled scalar loop, and an arena's tick. Exits with 1 below the goals."""

import sys
import time
from typing import Any

import jax
import numpy as np

import jaxcore
from benchmarks.scalar_clipping import clip_boxes
from benchmarks.timing import best_seconds, grows_linearly, meets_goal
from pipelines import EXAMPLE_PACK, Arena, Bodies, InteractionAssets, World
from pipelines.bench.contests import swings

PAIRS = 1 << 16
ENTITIES, SWINGING = 10_000, 1_000
GOAL = 1 / 30  # seconds
CLIP_GOAL = 3

_ROOM = 4  # blocks along the ground to an entity
_SWING_TICKS, _TIMED_TICKS = 15, 60


def measure_clipping() -> bool:
    projections, yaw, pitch, boxes = swings(PAIRS)
    matrices = projections @ jaxcore.direction_view(yaw, pitch)
    given = jax.device_put((projections, np.zeros(3), yaw, pitch, boxes))
    kernel = jax.jit(jaxcore.hit_boxes)

    def ours() -> Any:
        return jax.block_until_ready(kernel(*given))

    found, (hit, points) = ours(), clip_boxes(matrices, *boxes)
    is_alike = ((found.face >= 0) == hit) & (~hit | (abs(found.point - points).max(axis=1) < 1e-3))
    if is_alike.mean() < 0.999:
        sys.exit(f"only {is_alike.mean():.2%} of the clip tests agree with the scalar loop")
    seconds = best_seconds(
        {"voxjax": lambda: ours, "scalar loop": lambda: lambda: clip_boxes(matrices, *boxes)}
    )
    rates = "   ".join(f"{who} {PAIRS / time / 1e6:.2f}" for who, time in seconds.items())
    print(f"million clip tests a second, {hit.mean():.0%} of them hits: {rates}", flush=True)
    return meets_goal("clip tests", [seconds["scalar loop"] / seconds["voxjax"]], CLIP_GOAL)


def make_arena(count: int) -> Arena:
    """A crowd with staffs, on a floor among pillars."""
    random, side = np.random.default_rng(0), round(_ROOM * count**0.5)
    ids = np.zeros((side, 4, side), np.uint8)
    ids[:, 0], ids[::8, :, ::8] = 1, 1
    arena = Arena(World.from_array(ids, ["air", "stone"]), InteractionAssets(EXAMPLE_PACK))
    feet = random.uniform((0, 1, 0), (side, 1, side), (count, 3))
    bodies = Bodies.at(feet, random.uniform(-np.pi, np.pi, count))
    arena.spawn_many(bodies, item="Ash_Staff", stats={"Health": 1e6})
    return arena


def measure_arena(scale: int) -> float:
    """Returns the median seconds of a tick, in which so many selectors run."""
    arena = make_arena(ENTITIES * scale)
    fighters, seconds, hits = arena.entities, [], 0
    starting = -(-SWINGING * scale // 6)  # a swing's selector asks for targets in six ticks
    for tick in range(_SWING_TICKS + _TIMED_TICKS):
        start = time.perf_counter()
        for number in range(tick * starting, (tick + 1) * starting):
            fighters[number % len(fighters)].press(hold=0)
        arena.bodies.position[:, 0] += 0.01
        events = arena.tick()
        seconds.append(time.perf_counter() - start)
        hits = sum(event.kind == "damage" for event in events)
    median, slowest = np.quantile(seconds[_SWING_TICKS:], [0.5, 0.95])
    busy = sum(fighter.is_busy for fighter in fighters)
    print(
        f"{len(fighters):,} entities, {6 * starting:,} selectors in {busy:,} chains, {hits} hits: "
        f"{1000 * median:.1f} ms a tick, 95% within {1000 * slowest:.1f}",
        flush=True,
    )
    return float(median)


def main() -> int:
    clips_fast = measure_clipping()
    small, large = measure_arena(1), measure_arena(10)
    print(f"a tick: {1000 * small:.1f} ms (goal {1000 * GOAL:.1f})")
    return int(not (grows_linearly(small, large) and clips_fast and small <= GOAL))


if __name__ == "__main__":
    sys.exit(main())
