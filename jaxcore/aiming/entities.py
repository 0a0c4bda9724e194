"""The entity that an entity looks at."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32

from jaxcore.aiming.look import look_direction
from jaxcore.aiming.neighbours import Neighbours
from jaxcore.arrays import AnyArray
from jaxcore.batching import (
    as_cells,
    as_vectors,
    leading_axes,
    map_in_groups,
    narrowed,
    select,
    spread,
)
from jaxcore.grid.types import Grid
from jaxcore.kernel import Kernel
from jaxcore.rays.cast import Stops, as_stops
from jaxcore.rays.march import march
from jaxcore.rays.types import MarchOptions, Rays
from jaxcore.reprs import readable
from jaxcore.results import by_rows
from jaxcore.sections import split_point
from jaxcore.solids import Box, Intervals, box_interval

_NOBODY = np.iinfo(np.int32).max


@readable()
@by_rows
class EntityTargets(NamedTuple):
    """What each looker aims at.

    Attributes:
        index: The entity's place in the list, or -1.
        distance: From the eye to its hitbox along the look. `inf` without a target.
    """

    index: Int32[AnyArray, "*batch"]  # type: ignore[assignment]
    distance: Float[AnyArray, "*batch"]

    @property
    def hit(self) -> Any:
        """Whether each looker has a target."""
        return self.index >= 0


class _Place(NamedTuple):
    cell: Int32[Array, "*batch 3"]
    within: Float[Array, "*batch 3"]
    is_valid: Bool[Array, "*batch"]


class _Looker(NamedTuple):
    feet: _Place  # not valid if it looks for nothing
    eye_cell: Int32[Array, "3"]
    eye: Float[Array, "3"]  # from the feet
    direction: Float[Array, "3"]
    radius: Float[Array, ""]
    own: Int32[Array, ""]
    clear: Float[Array, ""]  # how far it sees


class _Choice(NamedTuple):
    squared_gap: Float[Array, ""]
    entity: Int32[Array, ""]


def target_entity(
    feet: ArrayLike,
    eye_height: ArrayLike,
    yaw: ArrayLike,
    pitch: ArrayLike,
    positions: ArrayLike,
    hitboxes: Box,
    radius: ArrayLike = 8.0,
    *,
    own: ArrayLike = -1,
    grid: Grid | None = None,
    stops: Stops = None,
    shapes: ArrayLike = True,
    origin_cell: ArrayLike | None = None,
    entity_cell: ArrayLike | None = None,
    backend: str | None = None,
) -> EntityTargets:
    """Finds the entity that each looker aims at. The work follows the entities near it alone.

    A candidate's position is within `radius` of the eye, and its hitbox is on the look ray. The one
    whose position is nearest to the looker's feet wins, and of equally near ones the first.

    Args:
        feet: `[..., 3]`. The leading axes of all per-looker arguments broadcast.
        eye_height: `[...]`, above the feet.
        yaw: `[...]`, as for `look_ray`.
        pitch: `[...]`, in radians above the horizon.
        positions: `[entity, 3]`. An entity whose position is not finite is absent.
        hitboxes: Relative to the positions: one for all, or `[entity, 3]` corners.
        radius: `[...]`, how far from the eye an entity's position may be.
        own: `[...]`, each looker's own place among the entities, or -1.
        grid: A world whose blocks hide entities, as they stop rays. By default nothing does.
        stops: Which of its blocks do, as for `cast_rays`. Sight in the games is `"colliders"`.
        shapes: Whether blocks have their own shapes, or a flag for that per block id.
        origin_cell: `[..., 3]` integers to which the feet are relative.
        entity_cell: The same for the entities' positions. By default it is `origin_cell`.
        backend: For the rays through `grid`.

    Returns:
        Each looker's target and the distance to it.
    """
    vectors = as_vectors(feet, "feet"), as_cells(origin_cell)
    numbers = [narrowed(part) for part in (eye_height, yaw, pitch, radius)]
    places = as_vectors(positions, "positions")
    cells = as_cells(origin_cell if entity_cell is None else entity_cell, "entity_cell")
    entities = places, cells, *(as_vectors(corners, "hitboxes") for corners in hitboxes)
    check_entities(places, entities)
    if grid is None and stops is not None:
        raise ValueError("stops says which blocks hide entities, so it needs grid= too")
    world = None if grid is None else as_stops(grid, stops, shapes)
    return _target_entity(vectors, (*numbers, narrowed(own, np.int32)), entities, world, backend)


def check_entities(positions: Any, vectors: Any) -> None:
    if positions.ndim != 2 or leading_axes(vectors) != positions.shape[:1]:
        raise ValueError(
            "positions must have the shape [entity, 3], and hitboxes that or [3], "
            f"not {', '.join(str(part.shape) for part in vectors)}"
        )


@functools.partial(jax.jit, static_argnames="backend")
def _target_entity(
    vectors: tuple[Array, ...],
    scalars: tuple[Array, ...],
    entities: tuple[Array, ...],
    world: tuple[Grid, Array] | None,
    backend: str | None,
) -> EntityTargets:
    batch = leading_axes(vectors, scalars)
    if 0 in (*batch, len(entities[0])):
        return EntityTargets(jnp.full(batch, -1, jnp.int32), jnp.full(batch, jnp.inf, jnp.float32))
    feet, cells = (part.reshape(-1, 3) for part in spread(vectors, (*batch, 3)))
    height, yaw, pitch, radius, own = (part.ravel() for part in spread(scalars, batch))
    places, eyes = _Place(*split_point(feet, cells)), jnp.zeros_like(feet).at[:, 1].set(height)
    directions, clear = jnp.asarray(look_direction(yaw, pitch)), jnp.full_like(height, math.inf)
    if world is not None:
        looks = Rays(
            origins=places.within + eyes,
            origin_cells=places.cell,
            directions=directions,
            ranges=clear,
        )
        options = MarchOptions(through_unloaded=True, backend=backend)
        clear = march(*world, looks, options).distance[: len(feet)]

    positions, entity_cells, low, high = spread(entities, entities[0].shape)
    others = _Place(*split_point(positions, entity_cells))
    neighbours = Neighbours.of(others.cell, jnp.nanmax(jax.lax.stop_gradient(radius)))
    eye_cells, _, has_eye = split_point(places.within + eyes, places.cell)
    looking = places._replace(is_valid=places.is_valid & has_eye & (radius >= 0))
    lookers = _Looker(looking, eye_cells, eyes, directions, radius, own, clear)
    hitboxes = Box(low, high)
    given = {"neighbours": neighbours, "others": others, "hitboxes": hitboxes, "lookers": lookers}
    chosen = _CHOOSE_ENTITIES(backend, **jax.lax.stop_gradient(given))
    index = jnp.where(chosen == _NOBODY, -1, chosen)
    entry = _look_at(others, hitboxes, index, places, eyes, directions)[1].entry
    distance = jnp.where(index < 0, jnp.inf, entry)
    return EntityTargets(index.reshape(batch), distance.reshape(batch))


def _look_at(
    others: _Place, hitboxes: Box, some: Array, feet: _Place, eye: Array, direction: Array
) -> tuple[Array, Intervals]:
    """Returns the gaps from the feet to some entities, and where the look is in their hitboxes."""
    gaps = (others.cell[some] - jnp.atleast_2d(feet.cell)).astype(jnp.float32)
    gaps += others.within[some] - jnp.atleast_2d(feet.within)
    boxes = Box(gaps + hitboxes.low[some], gaps + hitboxes.high[some])
    return gaps, box_interval(eye, direction, boxes)


def _choose_all(neighbours: Neighbours, others: _Place, hitboxes: Box, lookers: _Looker) -> Array:
    return map_in_groups(functools.partial(_choose, neighbours, others, hitboxes), lookers).entity


def _declared_choice(neighbours: Neighbours, **rest: object) -> dict[str, object]:
    return {"neighbours": neighbours._replace(keys=neighbours.keys.view(jnp.int32)), **rest}


_CHOOSE_ENTITIES = Kernel("choose_entities", _choose_all, prepare=_declared_choice)


def _choose(neighbours: Neighbours, others: _Place, hitboxes: Box, looker: _Looker) -> _Choice:
    feet = looker.feet

    def improve(best: _Choice, some: Int32[Array, " some"]) -> _Choice:
        gaps, look = _look_at(others, hitboxes, some, feet, looker.eye, looker.direction)
        is_near = jnp.sum((gaps - looker.eye[None]) ** 2, axis=1) <= looker.radius**2
        counts = look.hit & (look.entry <= looker.clear) & is_near
        counts &= others.is_valid[some] & (some != looker.own)
        squared_gaps = jnp.where(counts, jnp.sum(gaps**2, axis=1), jnp.inf)
        nearest = jnp.min(squared_gaps)
        entity = jnp.min(jnp.where(counts & (squared_gaps == nearest), some, _NOBODY))
        wins_tie = (nearest == best.squared_gap) & (entity < best.entity)
        return select((nearest < best.squared_gap) | wins_tie, _Choice(nearest, entity), best)

    nobody = _Choice(jnp.float32(jnp.inf), jnp.int32(_NOBODY))
    return neighbours.fold(looker.eye_cell, feet.is_valid, improve, nobody)
