"""The textbook algorithms on dense arrays. In NumPy they are references, and in JAX baselines."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcore import Box, Opacity
from jaxcore.batching import namespace_of
from jaxcore.native.library import call_traced
from jaxcore.native.loading import load_library, register_handler
from jaxcore.native.signatures import Signature
from pipelines.voxels.block import Block
from pipelines.voxels.rules import HYTALE_RULES

_FURTHEST_LIGHT = 14  # cells


class _PlainRay(NamedTuple):
    cell: Any
    arrival: Any  # at the next plane of each axis
    time: Any


def walk(solid: Any, origins: Any, directions: Any) -> Any:
    """Returns the distances of rays that start within `solid`, with directions of length 1.

    All take a step of one cell together, as a `vmap` of the plain DDA would have them do.
    """
    xp = namespace_of(solid, origins, directions)
    size, cells = np.array([solid.shape], np.int32), xp.floor(origins).astype(np.int32)
    spacing, steps = 1 / abs(directions), xp.where(directions < 0, -1, 1).astype(np.int32)
    gaps = xp.where(
        directions < 0,
        origins - cells.astype(origins.dtype),
        (cells + 1).astype(origins.dtype) - origins,
    )

    def is_inside(walker: _PlainRay) -> Any:
        return xp.all((walker.cell >= 0) & (walker.cell < size), axis=1)

    def goes_on(walker: _PlainRay) -> Any:
        return is_inside(walker) & ~solid[tuple(walker.cell.clip(0, size - 1).T)]

    def step(walker: _PlainRay) -> _PlainRay:
        time = xp.where(moves := goes_on(walker), walker.arrival.min(axis=1), walker.time)
        crosses = moves[:, None] & (walker.arrival == time[:, None])
        arrival = xp.where(crosses, walker.arrival + spacing, walker.arrival)
        return _PlainRay(xp.where(crosses, walker.cell + steps, walker.cell), arrival, time)

    walker = _PlainRay(cells, gaps * spacing, xp.zeros_like(spacing[:, 0]))
    if xp is jnp:
        walker = jax.lax.while_loop(lambda walker: goes_on(walker).any(), step, walker)
    while xp is np and goes_on(walker).any():
        walker = step(walker)
    return xp.where(is_inside(walker), walker.time, np.inf)


def walk_in_integers(solid: np.ndarray, cells: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Returns the cells that rays hit, or zeros. They go from centres, in directions of integers.

    Times are counted in a unit in which every crossing is a whole number, so ties are exact.
    """
    speeds = np.abs(directions)
    spacing = np.maximum(speeds, 1).prod(axis=1, keepdims=True) // np.maximum(speeds, 1)
    arrival, found = np.where(speeds > 0, spacing, np.iinfo(np.int64).max), np.zeros_like(cells)
    cells, going = cells.copy(), np.arange(len(cells))
    while len(going := going[np.all((cells[going] >= 0) & (cells[going] < solid.shape), axis=1)]):
        is_hit = solid[tuple(cells[going].T)]
        found[going[is_hit]], going = cells[going[is_hit]], going[~is_hit]
        crosses = arrival[going] == arrival[going].min(axis=1, keepdims=True)
        cells[going] += crosses * np.sign(directions[going])
        arrival[going] += crosses * 2 * spacing[going]
    return found


@functools.partial(jax.jit, static_argnames="backend")
def compiled_walk(solid: Any, origins: Any, directions: Any, backend: str) -> Any:
    """Does `walk` natively, with a loop of its own for each ray: on a GPU, a thread."""
    target = _load_walk("cuda" if backend == "cuda" else "cpu")
    arguments = {"solid": solid, "origins": origins, "directions": directions, "shape": solid.shape}
    return call_traced(Signature("walk_plainly"), target, arguments)[0]


@functools.cache
def _load_walk(platform: str) -> str:
    """Returns the name under which XLA knows the compiled walk."""
    library = load_library(Path(__file__).with_name(f"voxjax_baselines_{platform}.so"))
    assert library is not None, "it is built whenever the kernels are"
    return register_handler(library, "walk_plainly", platform)


def light_columns(blocks: Sequence[Block]) -> Any:
    """Returns each block's red, green, blue, costs of leaving and entering, and shade."""
    leave, enter = HYTALE_RULES.leave, HYTALE_RULES.enter
    rows = [
        (*b.light, leave[b.opacity], enter[b.opacity], b.opacity != Opacity.TRANSPARENT)
        for b in blocks
    ]
    return np.array(rows, np.uint8).T


def stencil(ids: Any, columns: Any) -> Any:
    """Returns packed light by Hytale's rules, from sweeps over a byte for each cell and channel."""
    xp = namespace_of(ids, columns)
    *lamps, leave, enter, shades = (column[ids] for column in columns)
    shades = shades != 0
    y = np.arange(ids.shape[1], dtype=np.int32)[None, :, None]
    sky = (y >= xp.max(xp.where(shades, y, -1), axis=1, keepdims=True)).astype(np.uint8) * 15

    def sweep(_: Any, light: Any) -> Any:
        leaving = xp.pad(xp.maximum(light, leave[None]) - leave[None], [(0, 0)] + [(1, 1)] * 3)
        offered = xp.zeros_like(light)
        for axis, side in itertools.product((1, 2, 3), (slice(None, -2), slice(2, None))):
            beside = (side if other == axis else slice(1, -1) for other in (1, 2, 3))
            offered = xp.maximum(offered, leaving[:, *beside])
        return xp.maximum(light, xp.maximum(offered, enter[None]) - enter[None])

    light = xp.stack([*lamps, sky])
    if xp is jnp:
        light = jax.lax.fori_loop(0, _FURTHEST_LIGHT, sweep, light)
    for number in range(_FURTHEST_LIGHT if xp is np else 0):
        light = sweep(number, light)
    return sum(levels.astype(np.uint16) << 4 * channel for channel, levels in enumerate(light))


def gaps(corners: Any, boxes: Box) -> Any:
    """Returns how far each box is from a convex solid along the best separating axis.

    `corners` is `[pair, 8, 3]`, in the order of binary counting. An overlap is below 0.
    """
    ends = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]
    edges = [corners[:, b] - corners[:, a] for a, b in ends]
    edges += [np.broadcast_to(axis, edges[0].shape) for axis in np.eye(3)]
    widest = np.full(len(corners), -np.inf)
    for axis in itertools.starmap(np.cross, itertools.combinations(edges, 2)):
        length = np.linalg.norm(axis, axis=1)
        solid = np.einsum("nck,nk->cn", corners, axis)
        box = np.sort([boxes.low * axis, boxes.high * axis], axis=0).sum(axis=2)
        apart = np.maximum(solid.min(axis=0) - box[1], box[0] - solid.max(axis=0))
        widest = np.maximum(widest, np.where(length > 1e-6, apart / length.clip(1e-6), -np.inf))
    return widest
