"""Feeds the kernels for projectiles and explosions. `World` documents each of these."""

import jax
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import Box, Grid, ProjectilePhysics, Projectiles
from jaxcore.arrays import AnyArray
from jaxcore.batching import device_arrays_in, leading_axes
from pipelines.device.inputs import (
    Positions,
    as_scalars,
    as_vectors,
    call_on_rows,
    require,
    require_hitboxes,
    require_vectors,
)


def step_projectiles(
    grid: Grid,
    projectiles: Projectiles,
    physics: ProjectilePhysics | None,
    hitboxes: Box | None,
    *,
    entities: ArrayLike | None,
    tick_rate: float,
    ticks: int | None,
    backend: str | None,
) -> Projectiles:
    if not isinstance(projectiles, Projectiles):
        raise TypeError("projectiles must be Projectiles; make the first with Projectiles.launched")
    starts = Positions.of(require_vectors(projectiles.position, "position"), "position")
    boxes, box_cells = None, None
    if hitboxes is not None:
        low = Positions.of(hitboxes.low, "hitboxes")
        boxes, box_cells = (
            Box(low.offsets, low.relative(as_vectors(hitboxes.high, "hitboxes"))),
            low.cells,
        )
    after = jaxcore.step_projectiles(
        grid,
        projectiles._replace(position=starts.offsets),
        physics,
        boxes,
        entities=None if entities is None else as_scalars(entities, "entities"),
        tick_rate=tick_rate,
        ticks=ticks,
        origin_cell=starts.cells,
        hitbox_cell=box_cells,
        backend=backend,
    )
    if not device_arrays_in((projectiles, physics, hitboxes)):
        after = jax.device_get(after)
    return after._replace(position=starts.absolute(after.position))


def explosion_damage(
    grid: Grid | None,
    centres: ArrayLike,
    positions: ArrayLike,
    hitboxes: Box,
    damage: ArrayLike,
    radius: ArrayLike,
    falloff: ArrayLike,
    *,
    backend: str | None = None,
) -> AnyArray:
    blasts = Positions.of(require_vectors(centres, "centres"), "centres")
    targets = require_vectors(positions, "positions")
    leading_axes((blasts.offsets, targets))  # it says so if they do not broadcast

    def kernel(cells: AnyArray, *given: AnyArray) -> AnyArray:
        centres, positions, low, high, *numbers = given
        return jaxcore.explosion_damage(
            grid, centres, positions, Box(low, high), *numbers, origin_cell=cells, backend=backend
        )

    vectors = blasts.cells, blasts.offsets, blasts.relative(targets), *require_hitboxes(hitboxes)
    scalars = require(damage, "damage"), require(radius, "radius"), require(falloff, "falloff")
    return call_on_rows(kernel, vectors, scalars)
