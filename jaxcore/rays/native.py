"""Calls the C++ ray march."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from jaxcore.native.library import target_name
from jaxcore.rays.grid import Grid
from jaxcore.rays.types import Hits, MarchOptions, Rays


def march(
    grid: Grid,
    layer: Int32[Array, ""],
    stops: Bool[Array, " state"],
    rays: Rays,
    *,
    options: MarchOptions,
    backend: str,
) -> Hits:
    """Casts a flat batch of rays."""
    details = 0 if options.status_only else rays.size
    results = Hits(
        status=jax.ShapeDtypeStruct((rays.size,), jnp.int32),
        distance=jax.ShapeDtypeStruct((details,), jnp.float32),
        point=jax.ShapeDtypeStruct((details, 3), jnp.float32),
        cell=jax.ShapeDtypeStruct((details, 3), jnp.int32),
        normal=jax.ShapeDtypeStruct((details, 3), jnp.float32),
        block=jax.ShapeDtypeStruct((details,), jnp.int32),
    )
    call = jax.ffi.ffi_call(target_name("cast_rays", backend), results, vmap_method="sequential")
    world = (*grid.blocks, grid.directory, grid.bricks, grid.islands, grid.bounds, layer, stops)
    fields = call(
        *world,
        *rays,
        through_unloaded=options.through_unloaded,
        seal_diagonals=options.seal_diagonals,
        range_is_fraction=options.range_is_fraction,
    )
    return Hits(*fields)
