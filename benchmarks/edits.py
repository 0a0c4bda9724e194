"""How long edits take to settle under a running manager. Exits with 1 below the goals."""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from benchmarks.queue_flood import queue_flood
from benchmarks.scenes import Scene, chosen_scenes
from benchmarks.timing import best_seconds
from pipelines import Block, LightingManager, Opacity, World

LAMP_GOAL = 100  # lamps in the time of the queue flood
LARGER_WORLD_SLACK = 1.1
LAMPS, SCATTERED = 40, 10_000
LAMP = Block("benchmark lamp", Opacity.TRANSPARENT, (15, 12, 6))


def lamp_places(scene: Scene) -> NDArray[Any]:
    """Cells of air on floors, in the open and in caves."""
    floors = np.argwhere((scene.ids[:, 1:] == 0) & (scene.ids[:, :-1] != 0)) + np.array([0, 1, 0])
    return np.random.default_rng(0).choice(floors, LAMPS)


def settle(world: World, manager: LightingManager, cells: Any, ids: Any) -> float:
    start = time.perf_counter()
    world.set_blocks(cells, ids)
    manager.wait()
    return time.perf_counter() - start


def lamp_seconds(
    worlds: list[World], places: NDArray[Any], peer: Callable[[], object]
) -> list[float]:
    """Returns each world's mean over placing and removing the lamps, and then the peer's time.

    All take turns, and each edit and the peer count with their best of five rounds.
    """
    times, peer_times = np.zeros((5, len(worlds), len(places), 2)), []
    for own_times in times:
        start = time.perf_counter()
        peer()
        peer_times.append(time.perf_counter() - start)
        for world, rows in zip(worlds, own_times, strict=True):
            with LightingManager(world) as manager:
                for place, row in zip(places, rows, strict=True):
                    row[:] = [settle(world, manager, place, n) for n in (world.id_of(LAMP), 0)]
    return [*times.min(axis=0).mean(axis=(1, 2)).tolist(), min(peer_times)]


def lit(world: World, calculation: str = "seamless") -> World:
    world.relight(calculation)
    return world


def compare_lamps(scene: Scene) -> bool:
    larger = World.from_array(np.tile(scene.ids, (5, 1, 2)), scene.blocks)
    worlds = [lit(scene.world()), lit(larger), lit(scene.world(), "flood")]
    peer = functools.partial(queue_flood, scene.ids, scene.blocks)
    own, in_larger, flood, whole = lamp_seconds(worlds, lamp_places(scene), peer)
    print(
        f"  a lamp: {own * 1e3:.2f} ms, 1/{whole / own:.0f} of the queue flood's {whole * 1e3:.0f} "
        f"ms (goal 1/{LAMP_GOAL}); {in_larger * 1e3:.2f} ms in a world ten times the size; "
        f"{flood * 1e3:.2f} ms under flood"
    )
    return whole / own >= LAMP_GOAL and in_larger <= own * LARGER_WORLD_SLACK


def compare_scattered(scene: Scene) -> bool:
    random = np.random.default_rng(0)
    cells = random.integers(scene.ids.shape, size=(SCATTERED, 3))
    ids, edited = random.integers(len(scene.blocks), size=SCATTERED), scene.ids.copy()
    edited[tuple(cells.T)] = ids

    def edits() -> Callable[[], object]:
        world = lit(scene.world())
        return functools.partial(settle, world, LightingManager(world), cells, ids)

    def rebuild() -> World:
        return lit(World.from_array(edited, scene.blocks))

    best = best_seconds({"edits": edits, "rebuild": lambda: rebuild})
    print(
        f"  {SCATTERED:,} scattered edits: {best['edits'] * 1e3:.1f} ms; from_array and relight "
        f"{best['rebuild'] * 1e3:.1f} ms; {best['edits'] / best['rebuild']:.2f}x (goal 1x at most)"
    )
    return best["edits"] <= best["rebuild"]


def follow_with_rays(scene: Scene) -> bool:
    """Edits of every size, each followed by a ray, once the first has compiled what it needs."""
    compiles: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiles.append(event) if "/compile/" in event else None
    )
    world, random, seconds = lit(scene.world()), np.random.default_rng(0), []
    with LightingManager(world) as manager:
        for number, count in enumerate([1] * 20 + [10, 100, 1000, 10_000]):
            settle(world, manager, random.integers(scene.ids.shape, size=(count, 3)), 1)
            start = time.perf_counter()
            world.raycast((1, 1, 1), (1, 1, 1))
            seconds.append(time.perf_counter() - start)
            if number == 0:
                compiles.clear()
    print(f"  the first ray after an edit: {statistics.median(seconds) * 1e3:.2f} ms")
    print(f"  compiles once warm: {len(compiles)} (goal 0)")
    return not compiles


if __name__ == "__main__":
    met = []
    for chosen in chosen_scenes(__doc__):
        print(chosen.name)
        met += [compare(chosen) for compare in (compare_lamps, compare_scattered, follow_with_rays)]
    sys.exit(not all(met))
