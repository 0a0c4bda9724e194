"""What the other steps and back ends cost. These figures have no goal."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.scenes import Scene, chosen_scenes
from jaxcore import available_backends

RAYS = 1 << 20


def best_of_three(work: Callable[[], object]) -> float:
    """The first call compiles, and so is never the best."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def measure(scene: Scene) -> None:
    world = scene.world()
    building = best_of_three(scene.world)
    grid = best_of_three(lambda: scene.world().grid) - building
    print(f"{scene.name}: from_array {building * 1e3:.0f} ms, ray grid {grid * 1e3:.0f} ms")

    random = np.random.default_rng(0)
    precise = random.uniform(0, scene.ids.shape, (RAYS, 3)), random.standard_normal((RAYS, 3))
    plain = [field.astype(np.float32) for field in precise]
    for backend in available_backends():
        cast: Any = functools.partial(world.raycast, backend=backend)
        rates = [RAYS / best_of_three(functools.partial(cast, *rays)) for rays in (plain, precise)]
        light = best_of_three(functools.partial(world.relight, "seamless", backend=backend))
        print(
            f"  {backend:9} float32 {rates[0] / 1e6:5.1f} Mray/s   "
            f"float64 {rates[1] / 1e6:5.1f} Mray/s   light {light * 1e3:7.1f} ms"
        )


if __name__ == "__main__":
    for chosen in chosen_scenes(__doc__):
        measure(chosen)
