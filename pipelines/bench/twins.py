"""Times the kernels that have no plain reference, and checks each against its `scalar` twin."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np

import jaxcore
from jaxcore import Box, DepthCamera, LightGrid, Players, ProjectilePhysics, Projectiles
from jaxcore.sections import expand
from pipelines.bench.contests import Contest, scattered_rays
from pipelines.device.arrays import upload
from pipelines.device.devices import on_host_device
from pipelines.world.world import World

_PICTURE, _EDITS, _HITBOXES = 128, 64, 4096
_GRAZING = 1e-3  # the share of numbers that a GPU's sines and quotients may take past an edge


class _Call(NamedTuple):
    """`kernel(*arguments, backend=...)` does an `amount` of `work`."""

    work: str
    amount: int
    kernel: Callable[..., object]
    arguments: tuple[object, ...]


def twin_contests(world: World, rows: int, backend: str) -> Iterator[Contest]:
    """Yields a contest for each kernel, on a back end. The world's low corner must be at 0."""
    for work, amount, kernel, arguments in _calls(world, rows):
        run = functools.partial(
            jax.jit(functools.partial(kernel, backend=backend)), *upload(arguments)
        )
        check = functools.partial(_equals_twin, kernel, arguments)
        yield Contest(work, backend, amount, run, check)


def _calls(world: World, rows: int) -> list[_Call]:
    ids = world.block_ids(*world.bounds)
    grid = jaxcore.make_grid(ids, world.table)
    light = jaxcore.relight(grid)
    solid = world.stop_mask("blocks")[ids]
    points, directions = (field.astype(np.float32) for field in scattered_rays(solid, rows))
    rays, cells = (grid, points, directions), points[:_EDITS].astype(np.int32)
    eyes = points[: max(rows // _PICTURE**2, 1)]
    weights = np.linspace(0, 1, len(world.blocks), dtype=np.float32)
    arrows, hitboxes = (
        Projectiles.launched(points, 30 * directions),
        Box(points[-_HITBOXES:] + 1, points[-_HITBOXES:] + 2),
    )
    stone = int(ids[solid][0])
    edited = jaxcore.set_blocks(grid, cells, stone)
    return [
        _Call("sums along rays", rows, jaxcore.sum_along_rays, (*rays, weights)),
        _Call("counted rays", rows, jaxcore.count_cells, rays),
        _Call("sensed beams", len(eyes) * _PICTURE**2, _sense, (grid, eyes)),
        _Call("lit pixels", len(eyes) * _PICTURE**2, _render, (grid, eyes, light)),
        _Call("collision tests", rows, jaxcore.collide_players, (grid, points)),
        _Call("player ticks", rows, jaxcore.step_players, (grid, Players.at(points, directions))),
        _Call("grenade ticks", rows, jaxcore.step_grenades, rays),
        _Call(
            "projectile ticks",
            rows,
            jaxcore.step_projectiles,
            (grid, arrows, ProjectilePhysics(), hitboxes),
        ),
        _Call("cells made a grid", ids.size, jaxcore.make_grid, (ids, world.table)),
        _Call("blocks set", _EDITS, jaxcore.set_blocks, (grid, cells, stone)),
        _Call("light cells in a grid", ids.size, jaxcore.relight, (grid,)),
        _Call("edits lit", _EDITS, jaxcore.update_light, (light, edited, cells)),
    ]


def _sense(grid: jaxcore.Grid, eyes: jax.Array, backend: str) -> object:
    return jaxcore.sense(grid, DepthCamera(_PICTURE, _PICTURE), eyes, backend=backend)


def _render(grid: jaxcore.Grid, eyes: jax.Array, light: LightGrid, backend: str) -> object:
    return jaxcore.render(grid, DepthCamera(_PICTURE, _PICTURE), eyes, light=light, backend=backend)


def _equals_twin(
    kernel: Callable[..., object], arguments: tuple[object, ...], found: object
) -> bool:
    on_host, ours = jax.device_get(arguments), _fields_of(found)
    with on_host_device():
        theirs = _fields_of(jax.jit(functools.partial(kernel, backend="scalar"))(*on_host))
    return all(map(_are_close, ours, theirs))


def _are_close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if ours.ndim > 3 and ours.dtype.kind == "u":  # cells, pages and light are exact
        return np.array_equal(ours, theirs)
    differing = np.count_nonzero(~np.isclose(ours, theirs, 1e-4, 1e-3))
    return bool(differing <= _GRAZING * np.count_nonzero(theirs))


def _fields_of(result: object) -> list[np.ndarray]:
    fields = expand(result.light) if isinstance(result, LightGrid) else result
    return [np.asarray(field) for field in jax.tree.leaves(fields)]
