"""What a lidar scan and a viewshed cost beside the same rays, ready-made, in `world.raycast`."""

import sys
from collections.abc import Callable

import numpy as np

from benchmarks.scenes import Scene, chosen_scenes
from benchmarks.timing import best_seconds
from pipelines import Lidar, World

GOAL = 1.3
POSES, EYES, EYE_HEIGHT = 256, 16, 2.6

Work = Callable[[], object]


def eyes_on(world: World, count: int) -> np.ndarray:
    cells = np.random.default_rng(0).choice(world.surface(), count)
    return np.add(cells, (0.5, EYE_HEIGHT, 0.5), dtype=np.float32)


def lidar_scan(world: World) -> tuple[int, Work, Work]:
    lidar, eyes, yaw = Lidar(), eyes_on(world, POSES), np.linspace(0, 6, POSES)
    directions = np.ascontiguousarray(lidar.directions(yaw), np.float32)
    origins = np.broadcast_to(eyes[:, None, None], directions.shape).copy()
    found, bare = world.sense(lidar, eyes, yaw), world.raycast(origins, directions)
    assert np.mean(found.block == bare.block) > 0.999
    return (
        bare.block.size,
        lambda: world.sense(lidar, eyes, yaw),
        lambda: world.raycast(origins, directions),
    )


def viewshed(world: World, count: int) -> tuple[int, Work, Work]:
    eyes = eyes_on(world, count)
    directions = np.add(world.surface(), (0.5, 1.5, 0.5), dtype=np.float32) - eyes[:, None]
    origins = np.broadcast_to(eyes[:, None], directions.shape).copy()
    ranges = np.linalg.norm(directions, axis=-1)
    bare = world.raycast(origins, directions, ranges)
    assert np.mean(world.viewshed(eyes).value != bare.hit) > 0.99
    return (
        ranges.size,
        lambda: world.viewshed(eyes),
        lambda: world.raycast(origins, directions, ranges),
    )


def compare(name: str, rays: int, ours: Work, bare: Work) -> float:
    seconds = best_seconds({"ours": lambda: ours, "bare": lambda: bare}, rounds=15)
    ratio = seconds["ours"] / seconds["bare"]
    print(
        f"  {name:20} {rays:9,} rays  {seconds['ours'] * 1e3:6.1f} ms  "
        f"bare {seconds['bare'] * 1e3:6.1f} ms  {ratio:.2f}x"
    )
    return ratio


def measure(scene: Scene) -> list[float]:
    world = scene.world()
    finding = best_seconds({"surface": lambda: scene.world().surface}, rounds=2)["surface"]
    print(f"{scene.name}: the surface is found once, in {finding * 1e3:.0f} ms")
    return [
        compare("lidar", *lidar_scan(world)),
        compare("viewshed, one eye", *viewshed(world, 1)),
        compare(f"viewshed, {EYES} eyes", *viewshed(world, EYES)),
    ]


if __name__ == "__main__":
    worst = max(ratio for scene in chosen_scenes(__doc__) for ratio in measure(scene))
    print(f"{worst:.2f}x the bare rays at worst (goal {GOAL}x at most)")
    sys.exit(worst > GOAL)
