"""Calls the C++ ray march. NumPy in gives NumPy out."""

import numpy as np
from jaxtyping import Array, Float, Int32, UInt8

from jaxcore.arrays import AnyArray
from jaxcore.grid.types import Grid, block_buffers
from jaxcore.native import library
from jaxcore.rays.types import Hits, MarchOptions, Rays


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
    scalars, vectors = (details,), (details, 3)
    shapes = (rays.size,), scalars, vectors, vectors, vectors, scalars
    forms = list(zip(shapes, ("i4", "f4", "f4", "i4", "f4", "i4"), strict=True))
    operands = *_world_buffers(grid, layer, stops), *rays
    return Hits(*library.call("cast_rays", backend, operands, forms, _settings(grid, options)))


class HostMarch:
    """The same kernel for a grid in NumPy, and for results that the caller has made room for."""

    def __init__(
        self, grid: Grid, layer: np.ndarray, stops: np.ndarray, options: MarchOptions, backend: str
    ) -> None:
        self._world, self._settings = _world_buffers(grid, layer, stops), _settings(grid, options)
        self._kernel = library.host_kernel("cast_rays", backend)

    def __call__(self, rays: Rays, into: Hits) -> None:
        self.run(tuple(as_buffer(np.asarray(field)) for field in rays), into)

    def run(self, rays: tuple[AnyArray, ...], into: tuple[AnyArray, ...]) -> None:
        """Takes the fields of `Rays` and of `Hits`, as arrays that `as_buffer` would let pass."""
        self._kernel((self._world + rays, into, self._settings))


def sum_weights(
    grid: Grid, rays: Rays, weights: Float[AnyArray, " state"], *, backend: str
) -> Float[Array, " ray"]:
    return _through_all("sum_along_rays", grid, rays, weights, rays.size, backend)


def sum_lengths(
    grid: Grid, rays: Rays, factors: Float[Array, " ray"], *, states: int, backend: str
) -> Float[Array, " state"]:
    return _through_all("lengths_by_block", grid, rays, factors, states, backend)


def count_cells(
    grid: Grid,
    layer: Int32[AnyArray, ""],
    stops: UInt8[AnyArray, " state"],
    rays: Rays,
    low: Int32[AnyArray, "3"],
    *,
    shape: tuple[int, ...],
    options: MarchOptions,
    backend: str,
) -> list[Array]:
    operands = *_world_buffers(grid, layer, stops), *rays, low
    counts, settings = (shape, "i4"), (*_settings(grid, options), *shape)
    return library.call("count_cells", backend, operands, [counts, counts], settings)


def as_buffer(array: np.ndarray) -> np.ndarray:
    """Returns an array that a kernel can read: this one, or else a copy."""
    return array if (flags := array.flags).c_contiguous and flags.aligned else array.copy()


def _through_all(
    kernel: str, grid: Grid, rays: Rays, numbers: AnyArray, results: int, backend: str
) -> Array:
    """Runs a march that looks at every block and stops at none."""
    world = _world_buffers(grid, layer=np.ones((), np.int32), stops=np.zeros(1, np.uint8))
    settings = _settings(grid, MarchOptions(through_unloaded=True))
    operands = *world, *rays, numbers
    return library.call(kernel, backend, operands, [((results,), "f4")], settings)[0]


def _world_buffers(grid: Grid, layer: AnyArray, stops: AnyArray) -> tuple[AnyArray, ...]:
    return *block_buffers(grid), grid.directory, grid.bricks, layer, stops


def _settings(grid: Grid, options: MarchOptions) -> tuple[int, ...]:
    return grid.map.form.depth, *options[:3]
