"""The back ends on this device, beside the textbook algorithms. Exits with 1 below the goals."""

import functools
import sys

from benchmarks.queue_flood import queue_flood
from benchmarks.scenes import Scene, chosen_scenes
from benchmarks.timing import meets_goal
from jaxcore.backends import available_backends, is_on_cpu
from pipelines.bench.contests import Contest, light_contests, ray_contests, time_contests

RAYS_PER_COLUMN = 16
CPU_GOALS = {
    ("rays", "plain DDA in JAX"): 10,
    ("light cells", "queue flood"): 1,
}
GPU_GOALS = {"rays": 2e9, "light cells": 50e9}  # a second, on an H100

Rates = dict[tuple[str, str], float]


def measure(scene: Scene) -> Rates:
    world, backends = scene.world(), ["portable"] if is_on_cpu() else available_backends()
    flood = functools.partial(queue_flood, scene.ids, scene.blocks)
    contests = [
        *ray_contests(
            world, RAYS_PER_COLUMN * scene.ids[:, 0].size, backends, baselines=True, transfers=False
        ),
        *light_contests(world, backends, baselines=True),
        Contest("light cells", "queue flood", scene.ids.size, flood, lambda _: True),
    ]
    timings = time_contests(contests, rounds=4)
    if wrong := [f"{each.name} for {each.work}" for each in timings if not each.is_right]:
        sys.exit(f"{scene.name}: wrong answers from {', '.join(wrong)}")
    for work in GPU_GOALS:
        rates = (
            f"{each.name} {each.per_second / 1e6:,.2f}" for each in timings if each.work == work
        )
        print(f"{scene.name:10} million {work} a second: {'   '.join(rates)}", flush=True)
    return {(each.work, each.name): each.per_second for each in timings}


def main() -> int:
    scenes, met = list(map(measure, chosen_scenes(__doc__))), []
    for (work, peer), goal in CPU_GOALS.items() if is_on_cpu() else ():
        ratios = [rates[work, "portable"] / rates[work, peer] for rates in scenes]
        met.append(meets_goal(f"{work} beside the {peer}", ratios, goal))
    for work, rate in () if is_on_cpu() else GPU_GOALS.items():
        best = (max(rates[work, "portable"], rates.get((work, "cuda"), 0)) for rates in scenes)
        met.append(
            meets_goal(f"{work} beside {rate:g} a second", [each / rate for each in best], 1)
        )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
