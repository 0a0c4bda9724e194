"""The pieces of work to time, each with a check of its answers."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

import jaxcore
from jaxcore import Box
from jaxcore.arrays import AnyArray
from pipelines.bench import plain, worlds
from pipelines.combat.melee.bodies import HITBOX
from pipelines.device.arrays import upload
from pipelines.device.executor import executor_for
from pipelines.support.work import Progress, silent
from pipelines.world.tables import block_table
from pipelines.world.world import World

_CHECKED_ROWS = 4096
_CHECKED_SIDE = 40  # cells; light from beyond a corner reaches 14 into it
_GRAZING = 1e-3  # the share of rays that float32 may take past the other side of an edge


class Contest(NamedTuple):
    """`run` does an `amount` of `work`, and `check` says whether what it returned is right."""

    work: str
    name: str
    amount: int
    run: Callable[[], Any]
    check: Callable[[Any], Any]


def scattered_rays(solid: NDArray[np.bool_], count: int) -> tuple[Any, Any]:
    """Returns the origins and directions of random rays.

    In all directions from the cells in which one could stand, above ground and below.
    """
    random = np.random.default_rng(0)
    standing = np.argwhere(np.roll(solid, 1, axis=1) & ~solid)
    cells = standing[random.integers(len(standing), size=count)]
    origins = cells + random.uniform(0.1, 0.9, (count, 3))
    directions = random.standard_normal((count, 3))
    return origins, directions / np.linalg.norm(directions, axis=1, keepdims=True)


def ray_contests(
    world: World, count: int, backends: Sequence[str], baselines: bool, transfers: bool
) -> Iterator[Contest]:
    """Yields a contest of scattered rays for each back end and baseline.

    The world's low corner must be at 0. Rays and hits stay on the device.
    """
    solid = world.stop_mask("blocks")[world.block_ids(*world.bounds)]
    rays = [field.astype(np.float32) for field in scattered_rays(solid, count)]
    expected = plain.walk(solid, *(field[:_CHECKED_ROWS].astype(float) for field in rays))

    def check(distances: Any) -> Any:
        return np.isclose(distances[:_CHECKED_ROWS], expected, 1e-4, 1e-3).mean() >= 1 - _GRAZING

    def cast(rays: Any, backend: str) -> Any:
        return jax.block_until_ready(world.raycast(*rays, backend=backend)).distance

    on_device = upload(rays)
    for backend in backends:
        yield Contest("rays", backend, count, functools.partial(cast, on_device, backend), check)
    if transfers:
        run = functools.partial(cast, rays, backends[0])
        yield Contest("rays", f"{backends[0]}, NumPy in and out", count, run, check)
    if not baselines:
        return
    dense = upload(solid)
    few = upload([field[: max(count // 16, _CHECKED_ROWS)] for field in rays])  # it is that slow
    run = functools.partial(jax.jit(plain.walk), dense, *few)
    yield Contest("rays", "plain DDA in JAX", len(few[0]), run, check)
    for backend in {"scalar", "cuda"}.intersection(backends):
        run = functools.partial(plain.compiled_walk, dense, *on_device, backend)
        yield Contest("rays", "plain DDA, compiled", count, run, check)


def tie_contests(world: World, count: int, backends: Sequence[str]) -> Iterator[Contest]:
    """Yields a contest of rays with exact ties for each back end.

    Rays from centre to centre pass exactly through edges and corners, which takes exact ties.
    """
    solid = world.stop_mask("blocks")[world.block_ids(*world.bounds)]
    cells = np.floor(scattered_rays(solid, count)[0]).astype(np.int32)
    steps = np.random.default_rng(0).integers(-7, 8, (count, 3))
    steps[~steps.any(axis=1)] = 1
    expected = plain.walk_in_integers(solid, cells[:_CHECKED_ROWS], steps[:_CHECKED_ROWS])
    origins, directions = upload([(cells + 0.5).astype(np.float32), steps.astype(np.float32)])

    def check(hit_cells: AnyArray) -> bool:
        return np.array_equal(hit_cells[:_CHECKED_ROWS], expected)

    def cast(backend: str) -> AnyArray:
        return jax.block_until_ready(world.raycast(origins, directions, backend=backend)).cell

    for backend in backends:
        yield Contest("rays through edges", backend, count, functools.partial(cast, backend), check)


def rollout_contest(count: int, steps: int = 4) -> Contest:
    """Returns the contest of many small worlds under `vmap`.

    Each step of each world is an edit, a relight and 1,024 rays.
    """
    ids, actions = worlds.episodes(count, steps)
    expected = worlds.rollout_on_host(ids[-1], worlds.Actions(*(field[-1] for field in actions)))
    run = functools.partial(worlds.rollouts, block_table(worlds.BLOCKS), *upload((ids, actions)))
    name = f"{executor_for(None).backend}, {count} worlds"
    return Contest(
        "rollout steps", name, count * steps, run, lambda seen: np.array_equal(seen[-1], expected)
    )


def light_contests(world: World, backends: Sequence[str], baselines: bool) -> Iterator[Contest]:
    """Yields a contest of whole relights for each back end and baseline.

    A relight ends with its light on the host.
    """
    ids, columns = world.block_ids(*world.bounds), plain.light_columns(world.blocks)
    side = _CHECKED_SIDE
    expected = plain.stencil(ids[: side + 14, :, : side + 14], columns)[:side, :, :side]

    def relight(backend: str) -> Any:
        world.relight("seamless", backend=backend)
        return world

    def check(world: World) -> Any:
        return np.array_equal(world.light((0, 0, 0), expected.shape), expected)

    for backend in backends:
        yield Contest("light cells", backend, ids.size, functools.partial(relight, backend), check)
    if baselines:
        dense = upload((ids, columns))
        for name, run, answer in (
            ("dense stencil", functools.partial(jax.jit(plain.stencil), *dense), expected),
            (
                "one copy",
                functools.partial(jax.jit(lambda ids: ~ids), dense[0]),
                ~ids[:side, :, :side],
            ),
        ):
            yield Contest(
                "light cells", name, ids.size, run, functools.partial(_begins_with, answer)
            )


def _begins_with(corner: Any, cells: Any) -> bool:
    return np.array_equal(cells[: len(corner), :, : corner.shape[2]], corner)


def swings(count: int) -> tuple[Any, Any, Any, Box]:
    """Returns a sword's wedges, yaws and pitches, and hitboxes that stand in and around those."""
    random = np.random.default_rng(0)
    before, (yaw, pitch) = random.uniform(0, 0.7, count), random.uniform(-0.5, 0.5, (2, count))
    swing = jaxcore.Horizontal(np.pi / 2, 0.1, 2.75, 0.5, 0.5, (-1, 0, 0))
    feet = random.uniform((-2, -2.5, -3.5), (2, -0.5, 0), (count, 3))
    return (
        swing.projection(before, before + 0.3),
        yaw,
        pitch,
        Box(feet + HITBOX.low, feet + HITBOX.high),
    )


def clip_contests(count: int, backends: Sequence[str]) -> Iterator[Contest]:
    projections, *pose = given = swings(count)
    few = jax.tree.map(lambda field: field[:_CHECKED_ROWS], given)
    cube = np.array([(*corner, 1) for corner in itertools.product((-1, 1), repeat=3)])
    corners = cube @ np.linalg.inv(few[0] @ jaxcore.direction_view(*few[1:3])).mT
    gaps = plain.gaps(corners[..., :3] / corners[..., 3:], few[3])

    def check(hits: Any) -> Any:
        return np.all((np.asarray(hits.hit[:_CHECKED_ROWS]) == (gaps < 0)) | (abs(gaps) < 1e-4))

    on_device = upload((projections, np.zeros(3), *pose))
    for backend in backends:
        kernel = jax.jit(functools.partial(jaxcore.hit_boxes, backend=backend))
        yield Contest("clip tests", backend, count, functools.partial(kernel, *on_device), check)


class Timing(NamedTuple):
    """`first_call_seconds` is what the first call took beyond the best: mostly compiling."""

    work: str
    name: str
    is_right: bool
    amount: int
    per_second: float
    first_call_seconds: float


def time_contests(
    contests: Sequence[Contest], rounds: int, progress: Progress = silent
) -> list[Timing]:
    verdicts: list[bool] = []
    seconds: list[list[float]] = [[] for _ in contests]
    for turn in range(total := (rounds + 1) * len(contests)):
        progress(turn, total)
        place = turn % len(contests)
        took, result = _timed(contests[place])
        seconds[place].append(took)
        if turn == place:
            verdicts.append(bool(contests[place].check(result)))
    return [
        Timing(work, name, is_right, count, count / min(warm), max(first - min(warm), 0))
        for (work, name, count, *_), is_right, (first, *warm) in zip(
            contests, verdicts, seconds, strict=True
        )
    ]


def _timed(contest: Contest) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(contest.run())
    return time.perf_counter() - start, result
