"""Stabs and horizontal swings: a broad phase on the host, then one call of the clipping kernel."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcore import Box, Horizontal, Stab, direction_view, solid_sight
from jaxcore.grid.types import id_at
from jaxcore.melee.detect import MAX_TESTS, Pairs, VolumeHits, hit_pairs
from jaxcore.melee.projections import bounding_planes
from jaxcore.sections import UNLOADED
from pipelines.combat.melee.bodies import Floats, Places, lattice
from pipelines.combat.melee.boxes import detail_boxes
from pipelines.combat.melee.picks import (
    NO_BLOCKS,
    Picks,
    Selection,
    Surroundings,
    Swings,
    check_cells,
    joined,
    lengths,
    rows_of,
)
from pipelines.device.batches import Batcher
from pipelines.device.inputs import split_origins

_BEYOND_THE_END = 3  # how much further from the eye than a volume's end a target may stand
_CLIP_CORNERS = np.array([(*corner, 1) for corner in itertools.product((-1, 1), repeat=3)]).T
_PAIRS = Batcher(256)  # one size, so that a fight of any size compiles once
_CELLS = Batcher(4096)

_ids_at = jax.jit(id_at)


class _Volumes(NamedTuple):
    swing: Places
    attacker: Places
    eye: Floats
    turned: Floats  # its projection, along the world's axes
    planes: Floats
    start: Floats
    end: Floats
    needs_sight: NDArray[np.bool_]
    wants_blocks: NDArray[np.bool_]


class _Candidates(NamedTuple):
    volume: Places
    target: Places  # an entity, or a place in a list of cells
    low: Floats  # from the eye
    high: Floats


def sweep(stage: Surroundings, groups: Sequence[tuple[Stab | Horizontal, Swings]]) -> Selection:
    volumes: _Volumes = joined([_volumes_of(stage, *group) for group in groups])
    volumes = rows_of(volumes, is_solid(volumes.planes))
    bounds = _bounds_of(volumes)
    entities = _entities_near(stage, volumes, bounds)
    cells, blocks = _blocks_near(stage, volumes, bounds)
    candidates = joined([entities, blocks])
    hit, points = _clip(stage, volumes, candidates)

    volume = candidates.volume
    picks = Picks(
        volumes.swing[volume], candidates.target, volumes.eye[volume] + points, lengths(points)
    )
    is_entity = np.arange(len(hit)) < len(entities.volume)
    boxes = rows_of(picks, hit & ~is_entity)
    boxes = rows_of(boxes, np.argsort(boxes.distance, kind="stable"))
    nearest = rows_of(boxes, np.unique(boxes.target, return_index=True)[1])  # of each cell's boxes
    return Selection(
        rows_of(picks, hit & is_entity), nearest._replace(target=cells[nearest.target])
    )


def _volumes_of(stage: Surroundings, selector: Stab | Horizontal, swings: Swings) -> _Volumes:
    bodies = rows_of(stage.crowd.bodies, swings.attacker)
    eyes = bodies.position + bodies.eye_height[:, None] * (0, 1, 0)
    projections = selector.projection(swings.before, swings.after)
    planes = np.asarray(bounding_planes(projections, bodies.yaw, bodies.pitch))
    turned = np.asarray(projections @ direction_view(bodies.yaw, bodies.pitch))
    settings = selector.start, selector.end, selector.line_of_sight
    start, end, needs_sight = (np.full(len(eyes), setting) for setting in settings)
    return _Volumes(
        swings.number,
        swings.attacker,
        eyes,
        turned,
        planes,
        start,
        end,
        needs_sight,
        swings.wants_blocks,
    )


def is_solid(planes: Floats) -> np.ndarray:
    return np.any(planes[:, 0, :3], axis=1)


def corners_of(planes: Floats) -> Floats:
    """Returns `[8, volume, 3]`, measured from the eye."""
    opposite, facing = planes[:, 0::2], planes[:, 1::2]
    matrices = np.concatenate([facing - opposite, facing[:, :1] + opposite[:, :1]], axis=1)
    corners = np.moveaxis(np.linalg.inv(matrices) @ _CLIP_CORNERS, 2, 0)
    return corners[..., :3] / corners[..., 3:]


def _bounds_of(volumes: _Volumes) -> Box:
    corners = corners_of(volumes.planes)
    margin = 1e-6  # so that the kernel decides what only touches
    return Box(
        volumes.eye + corners.min(axis=0) - margin, volumes.eye + corners.max(axis=0) + margin
    )


def _entities_near(stage: Surroundings, volumes: _Volumes, bounds: Box) -> _Candidates:
    bodies, overhang = stage.crowd.bodies, stage.crowd.overhang
    reach = volumes.end + _BEYOND_THE_END
    low = np.maximum(bounds.low - overhang.high, volumes.eye - reach[:, None])
    high = np.minimum(bounds.high - overhang.low, volumes.eye + reach[:, None])
    owners, entities = stage.crowd.standing_in(Box(low, high), volumes.attacker)
    gaps = bodies.position[entities] - volumes.eye[owners]
    near = _Candidates(owners, entities, gaps + bodies.low[entities], gaps + bodies.high[entities])
    return rows_of(near, (lengths(gaps) <= reach[owners]) & _may_meet(volumes, near))


def _blocks_near(stage: Surroundings, volumes: _Volumes, bounds: Box) -> tuple[Places, _Candidates]:
    """Returns some cells, each for one volume, and the boxes in them."""
    if stage.world is None or not volumes.wants_blocks.any():
        return NO_BLOCKS.target, _Candidates(
            NO_BLOCKS.swing, NO_BLOCKS.swing, NO_BLOCKS.point, NO_BLOCKS.point
        )
    reach, (world_low, world_high) = (volumes.start + volumes.end)[:, None], stage.world.bounds
    first = np.maximum(np.floor(bounds.low), np.floor(volumes.eye - reach)).clip(
        world_low, world_high
    )
    end = np.minimum(np.floor(bounds.high) + 1, np.floor(volumes.eye + reach)).clip(
        first, world_high
    )
    sizes = (end - first).astype(np.intp) * volumes.wants_blocks[:, None]
    check_cells(sizes)
    owners, cells = lattice(sizes)
    cells += first.astype(np.intp)[owners]
    ids = _CELLS.map_arrays(lambda some: _ids_at(stage.grid, some), cells.astype(np.int32))
    filled = np.flatnonzero((ids != 0) & (ids != UNLOADED))
    places, boxes = detail_boxes(stage.blocks, ids[filled])
    places = filled[places]
    corners = cells[places] - volumes.eye[owners[places]]
    near = _Candidates(owners[places], places, corners + boxes.low, corners + boxes.high)
    return cells, rows_of(near, _may_meet(volumes, near))


def _may_meet(volumes: _Volumes, candidates: _Candidates) -> NDArray[np.bool_]:
    """Returns which boxes do not lie wholly beyond one of their volume's planes."""
    planes = volumes.planes[candidates.volume]
    middles, halves = (candidates.high + candidates.low) / 2, (candidates.high - candidates.low) / 2
    heights = np.einsum("npk,nk->np", planes[..., :3], middles) + planes[..., 3]
    heights += np.einsum("npk,nk->np", np.abs(planes[..., :3]), halves + 1e-6)
    return (heights >= 0).all(axis=1)


def _clip(
    stage: Surroundings, volumes: _Volumes, candidates: _Candidates
) -> tuple[np.ndarray, Floats]:
    eyes, cells = (part[candidates.volume] for part in split_origins(volumes.eye))
    turned, needs_sight = volumes.turned[candidates.volume], volumes.needs_sight[candidates.volume]
    ahead = np.zeros(len(turned))
    pairs = Pairs(
        projections=turned,
        yaw=ahead,
        pitch=ahead,
        low=candidates.low,
        high=candidates.high,
        eyes=eyes,
        eye_cells=cells,
        needs_sight=needs_sight,
    )
    sight = None if stage.grid is None else solid_sight(stage.grid)
    numbers = itertools.count()

    def kernel(pairs: Pairs) -> VolumeHits:
        key = None if stage.key is None else jax.random.fold_in(stage.key, next(numbers))
        return hit_pairs(pairs, None, sight, key, MAX_TESTS)

    found = _PAIRS.map_arrays(kernel, pairs)
    return np.asarray(found.hit), np.asarray(found.point, float)
