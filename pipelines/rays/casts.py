"""Ray queries on a world, answered with the kind of array that they were asked with."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import Grid, Hits
from jaxcore.backends import CPU_BACKENDS, choose_backend
from jaxcore.batching import device_arrays_in
from jaxcore.rays.cast import JUST_SHORT, is_clear
from jaxcore.rays.types import MarchOptions, Stop
from pipelines.device.arrays import upload
from pipelines.device.devices import mesh_of
from pipelines.device.mirror import resident, shares_memory
from pipelines.rays import on_device
from pipelines.rays.caster import cast_in_chunks
from pipelines.rays.inputs import host_rays

Result = TypeVar("Result")


class Scene(NamedTuple):
    """All of a query but its rays. The grid is in NumPy if the query does without JAX."""

    grid: Grid
    stops: np.ndarray  # each state's `Stop`
    options: MarchOptions

    def calling(self, kernel: Callable[..., Result], **settings: object) -> Callable[..., Result]:
        """Returns a public kernel that has been given this grid, and these stops."""
        flags = self.stops != Stop.NOTHING.value, self.stops == Stop.SHAPE.value
        stops, shapes = resident(flags)
        return functools.partial(kernel, grid=self.grid, stops=stops, shapes=shapes, **settings)


def cast_rays(scene: Scene, origins: ArrayLike, directions: ArrayLike, ranges: ArrayLike) -> Hits:
    def on_host(origins: ArrayLike, directions: ArrayLike, ranges: ArrayLike, strict: bool) -> Hits:
        return cast_in_chunks(*scene, host_rays(origins, directions, ranges), strict)

    return _route(scene, jaxcore.cast_rays, on_host, origins, directions, ranges)


def cast_segments(scene: Scene, starts: ArrayLike, ends: ArrayLike) -> Hits:
    def on_host(starts: ArrayLike, ends: ArrayLike, strict: bool) -> Hits:
        return cast_in_chunks(*scene, host_rays(starts, ends, 1, are_segments=True), strict)

    return _route(scene, jaxcore.cast_segments, on_host, starts, ends)


def line_of_sight(scene: Scene, starts: ArrayLike, ends: ArrayLike) -> Any:
    def on_host(starts: ArrayLike, ends: ArrayLike, strict: bool) -> Any:
        lines = host_rays(starts, ends, JUST_SHORT, are_segments=True)
        sight = scene._replace(options=scene.options._replace(status_only=True))
        return is_clear(cast_in_chunks(*sight, lines, strict).status)

    return _route(scene, jaxcore.line_of_sight, on_host, starts, ends)


def _route(
    scene: Scene, kernel: Callable[..., Any], on_host: Callable[..., Any], *arguments: Any
) -> Any:
    arrays = device_arrays_in(arguments)
    if not arrays:
        return on_host(*arguments, strict=True)
    if _are_at_hand(arrays):  # the host's chunks spare a compile for each size
        return upload(jax.tree.map(_narrow, on_host(*arguments, strict=False)))
    return on_device.query(kernel, *scene, *arguments)


def is_on_host(backend: str | None) -> bool:
    """Returns whether a back end's kernels take NumPy's arrays, without JAX."""
    return choose_backend(backend) in CPU_BACKENDS


def needs_device(*arguments: object) -> bool:
    """Returns whether rays, segments or lines of sight have to be cast through JAX."""
    arrays = device_arrays_in(arguments)
    return bool(arrays) and not _are_at_hand(arrays)


def _are_at_hand(arrays: list[jax.Array]) -> bool:
    """Returns whether device arrays lie in the host's own memory."""
    is_traced = any(isinstance(array, jax.core.Tracer) for array in arrays)
    return shares_memory() and not is_traced and not mesh_of(arrays)


def _narrow(field: np.ndarray) -> np.ndarray:
    return field.astype(np.float32) if field.dtype == np.float64 else field
