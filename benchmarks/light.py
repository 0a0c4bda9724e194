"""World.relight beside a compiled queue flood. Exits with 1 below the goals."""

import functools
import sys

import numpy as np
from numpy.typing import NDArray

from benchmarks.queue_flood import queue_flood
from benchmarks.scenes import Scene, chosen_scenes
from benchmarks.timing import best_seconds, meets_goal

GOAL, WORST_ALLOWED, ROUND_TRIP_GOAL = 8.0, 3.0, 2.0


def round_trip(scene: Scene) -> NDArray[np.uint16]:
    world = scene.world()
    world.relight("seamless")
    return world.light(*world.bounds)


def compare(scene: Scene) -> tuple[float, float]:
    if wrong := np.count_nonzero(round_trip(scene) != queue_flood(scene.ids, scene.blocks)):
        sys.exit(f"{scene.name}: {wrong:,} cells differ from the queue flood")
    seconds = best_seconds(
        {
            "seamless": lambda: functools.partial(scene.world().relight, "seamless"),
            "flood": lambda: functools.partial(scene.world().relight, "flood"),
            "round trip": lambda: functools.partial(round_trip, scene),
            "queue flood": lambda: functools.partial(queue_flood, scene.ids, scene.blocks),
        }
    )
    peer = seconds["queue flood"]
    times = "   ".join(f"{what} {time * 1e3:6.1f} ms" for what, time in seconds.items())
    print(f"{scene.name:10} {times}   {peer / seconds['seamless']:5.2f}x", flush=True)
    return peer / seconds["seamless"], peer / seconds["round trip"]


def main() -> int:
    loaded, trips = zip(*map(compare, chosen_scenes(__doc__)), strict=True)
    met = [
        meets_goal("light", loaded, GOAL, WORST_ALLOWED),
        meets_goal("round trip", trips, ROUND_TRIP_GOAL),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
