"""Feeds the kernels for what entities look at. `World` documents each of these."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import jaxcore
from jaxcore import Box, Grid, Hits, RayStatus, Reaches
from jaxcore.aiming.blocks import SetTargets
from jaxcore.aiming.entities import EntityTargets, check_entities
from jaxcore.arrays import AnyArray
from jaxcore.batching import as_cells, device_arrays_in, namespace_of
from pipelines.device.batches import pad_rows, row_capacity
from pipelines.device.inputs import (
    Positions,
    as_scalars,
    as_vectors,
    call_on_rows,
    require,
    require_hitboxes,
    require_vectors,
)
from pipelines.rays.caster import Caster
from pipelines.rays.inputs import host_rays
from pipelines.rays.stops import Stops, stop_mask
from pipelines.voxels.block import Block


def target_block(
    grid: Grid,
    blocks: tuple[Block, ...],
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike,
    stops: Stops,
    *,
    skip: ArrayLike | None,
    backend: str | None,
) -> Hits:
    flags = None if stops is None else stop_mask(blocks, stops, shapes=False)
    return _target_block(grid, (origins, directions, max_distance), flags, skip, backend)


def target_in_set(
    grid: Grid,
    blocks: tuple[Block, ...],
    origins: ArrayLike,
    directions: ArrayLike,
    max_distance: ArrayLike,
    members: Stops,
    *,
    stops: Stops,
    backend: str | None,
) -> SetTargets:
    rays = origins, directions, max_distance
    hits = target_block(grid, blocks, *rays, stops, skip=None, backend=backend)
    flags = namespace_of(hits).asarray(_member_flags(blocks, members))
    return SetTargets(hits.hit & flags[hits.block], hits.cell, hits.block)


def reach_blocks(
    caster: Caster,
    eyes: ArrayLike,
    cells: ArrayLike,
    reach: ArrayLike,
    *,
    samples: int,
    backend: str | None,
) -> Reaches:
    starts = Positions.of(require_vectors(eyes, "eyes"), "eyes")
    reach_from = caster.calling(jaxcore.reach_blocks, samples=samples, backend=backend)

    def kernel(eyes: AnyArray, origins: AnyArray, cells: AnyArray, reach: AnyArray) -> Reaches:
        return reach_from(eyes=eyes, cells=cells, reach=reach, origin_cell=origins)

    vectors = starts.offsets, starts.cells, as_cells(cells, "cells")
    found = call_on_rows(kernel, vectors, [require(reach, "reach", 0, finite=False)])
    return found._replace(point=starts.absolute(found.point))


def target_entity(
    caster: Caster | None,
    feet: ArrayLike,
    eye_height: ArrayLike,
    yaw: ArrayLike,
    pitch: ArrayLike,
    positions: ArrayLike,
    hitboxes: Box,
    radius: ArrayLike,
    *,
    own: ArrayLike,
    backend: str | None,
) -> EntityTargets:
    lookers = Positions.of(require_vectors(feet, "feet"), "feet")
    others = Positions.of(positions, "positions")
    entities = [others.offsets, others.cells, *require_hitboxes(hitboxes)]
    check_entities(others.offsets, entities)
    if not device_arrays_in(entities):
        shape, size = others.offsets.shape, row_capacity(len(others.offsets))
        entities = [pad_rows(np.broadcast_to(field, shape), size) for field in entities]

    target = jaxcore.target_entity if caster is None else caster.calling(jaxcore.target_entity)

    def kernel(feet: Any, cells: Any, *scalars: Any) -> EntityTargets:
        (height, yaw, pitch, radius, own), (places, entity_cells, *corners) = scalars, entities
        options: Any = {"origin_cell": cells, "entity_cell": entity_cells, "backend": backend}
        return target(
            feet,
            height,
            yaw,
            pitch,
            places,
            Box(*corners),
            radius,
            own=own,
            **options,
        )

    scalars = [*map(require, (eye_height, yaw, pitch), ("eye_height", "yaw", "pitch"))]
    scalars += [require(radius, "radius", 0, finite=False), as_scalars(own, "own")]
    return call_on_rows(kernel, (lookers.offsets, lookers.cells), scalars, shared=entities)


def _target_block(
    grid: Grid, rays: tuple[Any, ...], flags: Any, skip: Any, backend: str | None
) -> Hits:
    origins, directions, ranges = rays
    starts = Positions.of(origins, "origins")
    skipped = _cells_to_skip(skip)

    def kernel(origins: Any, cells: Any, directions: Any, *rest: Any) -> Hits:
        *skipped, ranges = rest
        xp = namespace_of(skipped)
        listed = xp.stack(skipped, axis=-2) if skipped else None
        options: Any = {"stops": flags, "skip": listed, "origin_cell": cells, "backend": backend}
        return jaxcore.target_block(grid, origins, directions, ranges, **options)

    vectors = starts.offsets, starts.cells, as_vectors(directions, "directions"), *skipped
    hits = call_on_rows(kernel, vectors, [as_scalars(ranges, "max_distance")])
    if not device_arrays_in(hits) and hits.status.max(initial=0) == RayStatus.INVALID:
        given = host_rays(*rays)._replace(batch=hits.status.shape)
        raise given.explain(int(hits.status.argmax()))
    return hits._replace(point=starts.absolute(hits.point))


def _cells_to_skip(skip: Any) -> list[Any]:
    """Returns one `[..., 3]` array for each cell of the list."""
    if skip is None or len(skip) == 0 or np.size(skip) == 0:
        return []
    cells = as_cells(list(skip) if isinstance(skip, Set) else skip, "skip")
    xp = namespace_of(skip)
    return list(xp.moveaxis(xp.atleast_2d(xp.asarray(cells)), -2, 0))


def _member_flags(blocks: tuple[Block, ...], members: Stops) -> NDArray[np.bool_]:
    flags = np.asarray(members)
    if not callable(members) and (flags.dtype, flags.shape) != (bool, (len(blocks),)):
        kinds = f"names, a function of a Block, or {len(blocks)} flags"
        raise ValueError(f"members must be {kinds}, not {members!r}")
    return stop_mask(blocks, members)
