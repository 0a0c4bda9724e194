"""Small calls, sparse worlds and work inside `jit`, beside peers. Exits with 1 below a goal."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
import open3d

import jaxcore
from benchmarks.queue_flood import queue_flood
from benchmarks.rays import exposed_faces, mesh_of
from benchmarks.scenes import Scene, chosen_scenes
from benchmarks.timing import Contestant, best_seconds
from pipelines import Block, Controls, Players, World, block_table
from pipelines.bench import worlds
from pipelines.bench.contests import scattered_rays

REPEATS, SECTIONS, REACH = 50, 1600, 32
FLOOR = np.pad(np.ones((32, 3, 32), np.uint8), [(0, 0), (0, 29), (0, 0)])

Work = Callable[[], object]


class Race(NamedTuple):
    """`most` is the goal: the share of the peer's time that the work may take."""

    name: str
    ours: Contestant
    peer: Contestant
    most: float
    repeats: tuple[int, int] = (1, 1)


def ready(work: Work, repeats: int = 1) -> Contestant:
    return lambda: lambda: [jax.block_until_ready(work()) for _ in range(repeats)]


def bare(work: Work) -> Contestant:
    """Repeats work that is too short to time, or to wait for through JAX."""
    return lambda: lambda: [work() for _ in range(REPEATS)]


def small_calls(scene: Scene) -> Iterator[Race]:
    world = scene.world()
    solid = world.stop_mask("blocks")[scene.ids]
    mesh, rays = (
        mesh_of(exposed_faces(solid)),
        np.hstack(scattered_rays(solid, 1000), dtype=np.float32),
    )
    for count, most in ((1, 3), (1000, 1 / 4)):
        ours = functools.partial(world.raycast, rays[:count, :3].copy(), rays[:count, 3:].copy())
        peer = functools.partial(mesh.cast_rays, open3d.core.Tensor(rays[:count]))
        yield Race(f"{count} rays; Open3D", bare(ours), bare(peer), most, (REPEATS, REPEATS))

    changes = itertools.cycle(itertools.product(rays[:, :3].astype(int), (1, 0)))

    def edit_and_cast() -> None:
        cell, block = next(changes)
        world.set_blocks(cell, block)
        world.raycast(cell + 0.5, (0, -1, 0))

    flood = ready(functools.partial(queue_flood, scene.ids, scene.blocks))
    yield Race(
        "an edit and a ray; a queue flood", bare(edit_and_cast), flood, 1 / 300, (REPEATS, 1)
    )


def sums_and_counts(scene: Scene) -> Iterator[Race]:
    """The rays go as far as their first hits, or `REACH`. Counts are kept where there is ground."""
    world = scene.world()
    grid, solid = world.grid, world.stop_mask("blocks")[scene.ids]
    origins, directions = (field.astype(np.float32) for field in scattered_rays(solid, 1 << 20))
    rays = jax.device_put(origins), jax.device_put(directions)
    reach = jaxcore.cast_rays(grid, *rays).distance.clip(max=REACH)
    weights = jax.device_put(np.ones(len(scene.blocks), np.float32))
    first_hits = ready(lambda: jaxcore.cast_rays(grid, *rays, reach))
    sums = ready(lambda: jaxcore.sum_along_rays(grid, *rays, weights, reach))
    width, height, length = np.argwhere(solid).max(axis=0) + 1
    counts = ready(lambda: jaxcore.count_cells(grid, *rays, reach, shape=(width, height, length)))
    yield Race("sums; first hits", sums, first_hits, 3)
    yield Race("counts; first hits", counts, first_hits, 3)


def players_in_many_worlds() -> Iterator[Race]:
    table, (ids, _) = block_table(worlds.BLOCKS), worlds.episodes(256, steps=1)
    grids, shared = (
        jax.vmap(jaxcore.make_grid, (0, None))(ids, table),
        jaxcore.make_grid(ids[0], table),
    )
    players = Players.at(jax.device_put(np.full((256, 3), (16, 11, 16), np.float32)))

    def tick(grid: jaxcore.Grid, players: Players) -> Players:
        return jaxcore.step_players(grid, players, Controls(forward=1))

    each = ready(functools.partial(jax.jit(jax.vmap(tick)), grids, players), REPEATS)
    one = ready(functools.partial(jax.jit(tick), shared, players), REPEATS)
    yield Race("256 players with a world each; in one", each, one, 3, (REPEATS, REPEATS))


def world_of(keys: np.ndarray) -> World:
    world = World.from_array(FLOOR, ["air", "stone"], keys[0] * 32)
    for key in keys[1:]:
        world.load(FLOOR, key * 32)
    return world


def costs_of_layout(keys: np.ndarray) -> dict[str, Contestant]:
    random, world = np.random.default_rng(0), world_of(keys)
    eyes = (random.choice(keys, 1 << 18) * 32 + random.uniform(3, 32, (1 << 18, 3))).astype("f4")
    rays, middle = (eyes, random.standard_normal(eyes.shape, np.float32)), keys[len(keys) // 2] * 32

    def load_again() -> None:
        world.unload(middle, middle + 32)
        world.load(FLOOR, middle)
        world.raycast(eyes[0], (0, -1, 0))

    return {
        "the first ray": lambda: functools.partial(world_of(keys).raycast, eyes[0], (0, -1, 0)),
        "later rays": ready(lambda: world.raycast(*rays)),
        "a load and a ray": ready(load_again),
    }


def layouts() -> Iterator[Race]:
    steps = np.arange(SECTIONS)
    slab = costs_of_layout(np.stack([steps // 40, 0 * steps, steps % 40], axis=1))
    scattered = np.random.default_rng(0).integers(-3000, 3000, (SECTIONS, 3))
    for name, keys in (("a trail", np.stack([steps] * 3, axis=1)), ("scattered", scattered)):
        for work, ours in costs_of_layout(keys).items():
            yield Race(f"{work}, {name}; a slab", ours, slab[work], 3)


def new_blocks() -> Iterator[Race]:
    def adding(states: int) -> Contestant:
        world, names = World.from_array(FLOOR, ["air", *map(str, range(states))]), itertools.count()
        return bare(
            lambda: (world.id_of(Block(f"new {next(names)}")), world.raycast((1, 9, 1), (0, -1, 0)))
        )

    yield Race(
        "id_of and a ray, 30,000 states; 10", adding(30_000), adding(10), 3, (REPEATS, REPEATS)
    )


def run(race: Race) -> bool:
    best = best_seconds({"ours": race.ours, "peer": race.peer}, rounds=5)
    ours, peer = np.divide([*best.values()], race.repeats)
    times = f"{ours * 1e3:9.3f} ms {peer * 1e3:9.3f} ms"
    print(f"{race.name:42} {times} {ours / peer:8.4f} (goal {race.most:.4f} at most)", flush=True)
    return bool(ours <= race.most * peer)


if __name__ == "__main__":
    races = [players_in_many_worlds(), layouts(), new_blocks()]
    races += [
        each(scene) for scene in chosen_scenes(__doc__) for each in (small_calls, sums_and_counts)
    ]
    sys.exit(not all(list(map(run, itertools.chain(*races)))))
