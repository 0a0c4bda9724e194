"""Calls the C++ ray march."""

import ctypes
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32, UInt8

from jaxcore.native import library
from jaxcore.rays.grid import Grid, layer_for
from jaxcore.rays.types import Hits, MarchOptions, Rays

_GRID_TYPES = (np.int32, np.uint16, np.int32, np.int32, np.int32, np.int32, np.float32, np.bool_)
_WORLD_TYPES = (*_GRID_TYPES, np.int32, np.uint8, np.int32, np.uint8)
_RAY_TYPES = (np.float32, np.int32, np.float32, np.float32)
_HIT_TYPES = (np.int32, np.float32, np.float32, np.int32, np.float32, np.int32)


def march(
    grid: Grid,
    layer: Int32[Array, ""],
    stops: UInt8[Array, " state"],
    rays: Rays,
    *,
    options: MarchOptions,
    backend: str,
) -> Hits:
    """Casts a flat batch of rays."""
    details = 0 if options.status_only else rays.size
    results = (
        jax.ShapeDtypeStruct((rays.size,), jnp.int32),
        jax.ShapeDtypeStruct((details,), jnp.float32),
        jax.ShapeDtypeStruct((details, 3), jnp.float32),
        jax.ShapeDtypeStruct((details, 3), jnp.int32),
        jax.ShapeDtypeStruct((details, 3), jnp.float32),
        jax.ShapeDtypeStruct((details,), jnp.int32),
    )
    call = jax.ffi.ffi_call(
        library.target_name("cast_rays", backend), results, vmap_method="sequential"
    )
    fields = call(
        *_world_buffers(grid, layer, stops),
        *rays,
        through_unloaded=options.through_unloaded,
        seal_diagonals=options.seal_diagonals,
        range_is_fraction=options.range_is_fraction,
    )
    return Hits(*fields)


class HostMarch:
    """The same kernel for NumPy arrays, which it reads and writes where they are.

    Each call runs on its own thread and releases the interpreter, so several can run at once.
    """

    def __init__(self, grid: Grid, stops: Any, options: MarchOptions, backend: str) -> None:
        grid, stops = jax.tree.map(np.asarray, (grid, stops))
        self._world = _world_buffers(grid, np.asarray(layer_for(grid, stops)), stops)
        self._options = [ctypes.c_bool(flag) for flag in options[:3]]
        self._kernel = library.function("cast_rays_in_place", backend)
        self._kernel.restype = ctypes.c_char_p
        self._world_spans = _spans(self._world, _WORLD_TYPES)

    def __call__(self, rays: Rays, into: Hits) -> None:
        arrays = [*(np.require(field, requirements=["C", "A"]) for field in rays), *into]
        spans = self._world_spans + _spans(arrays, _RAY_TYPES + _HIT_TYPES)
        if error := self._kernel((ctypes.c_int64 * len(spans))(*spans), *self._options):
            raise ValueError(error.decode())


def block_buffers(grid: Grid) -> tuple[Any, ...]:
    """Returns what `BlockBuffers` in `native/src/blocks.h` takes."""
    traits, spans, planes, closes, _ = grid.shapes
    return (*grid.blocks, grid.islands, grid.bounds, traits, spans, planes, closes)


def _world_buffers(grid: Grid, layer: Any, stops: Any) -> tuple[Any, ...]:
    return (*block_buffers(grid), grid.directory, grid.bricks, layer, stops)


def _spans(arrays: Sequence[Any], types: tuple[type, ...]) -> list[int]:
    """Returns each array's address and size. The kernel checks sizes, but cannot see types."""
    spans = []
    for array, number_type in zip(arrays, types, strict=True):
        if array.dtype != number_type or not array.flags.c_contiguous:
            raise TypeError(f"the ray kernel needs contiguous {number_type}, not {array.dtype}")
        spans += [array.ctypes.data, array.size]
    return spans
