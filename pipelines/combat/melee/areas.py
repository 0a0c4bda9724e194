"""The selectors without a volume that moves: spheres, cylinders and rays from the feet."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import jaxcore
from jaxcore import Box
from pipelines.combat.melee.bodies import Bodies, Floats, Places
from pipelines.combat.melee.picks import (
    NO_BLOCKS,
    Picks,
    Selection,
    Surroundings,
    Swings,
    check_cells,
    lengths,
    rows_of,
)
from pipelines.voxels.block import Block

_NO_OFFSET = (0.0, 0.0, 0.0)
_BESIDE_THE_RAY = 0.6  # of its length: how far from its middle a target may stand


class AOECircle(NamedTuple):
    """A sphere about the attacker's feet, moved by an offset in which -z is forward.

    It picks the entities whose position is within it, and cells whatever they hold.
    """

    radius: float = 0.0
    offset: Sequence[float] = _NO_OFFSET

    def _pick(self, stage: Surroundings, swings: Swings) -> Selection:
        centres = centres_of(stage.crowd.bodies, swings.attacker, self.offset)
        whole = math.trunc(self.radius)
        around = jaxcore.Ellipsoid(_NO_OFFSET, (self.radius,) * 3)
        steps = _steps((-whole,) * 3, (whole + 1,) * 3, swings)
        return _area(stage, swings, centres, around, steps[np.sum(steps**2, axis=1) <= whole**2])


class AOECylinder(NamedTuple):
    """An upright cylinder, placed by its base as `AOECircle` is. It spares the invulnerable."""

    radius: float = 0.0
    height: float = 0.0
    offset: Sequence[float] = _NO_OFFSET

    def _pick(self, stage: Surroundings, swings: Swings) -> Selection:
        centres, radius = centres_of(stage.crowd.bodies, swings.attacker, self.offset), self.radius
        around = jaxcore.Cylinder(_NO_OFFSET, self.height, radius, radius)
        steps = _steps((-radius, 0, -radius), (radius, self.height, radius), swings)
        steps = steps[np.sum(steps[:, ::2] ** 2, axis=1) <= radius**2]
        entities, blocks = _area(stage, swings, centres, around, steps)
        return Selection(rows_of(entities, stage.crowd.bodies.vulnerable[entities.target]), blocks)


class Raycast(NamedTuple):
    """A ray along the look, from where `AOECircle` has its centre. It picks one target at most.

    Attributes:
        distance: Its length.
        offset: As for `AOECircle`.
        ignore_fluids: Passes the blocks that do not collide and stand in a fluid.
        ignore_passable: Passes all that do not collide.
        block_tag: Passes the blocks without this tag.
    """

    distance: float = 30.0
    offset: Sequence[float] = _NO_OFFSET
    ignore_fluids: bool = False
    ignore_passable: bool = False
    block_tag: str | None = None

    def _pick(self, stage: Surroundings, swings: Swings) -> Selection:
        bodies = stage.crowd.bodies
        starts = centres_of(bodies, swings.attacker, self.offset)
        looks = np.asarray(
            jaxcore.look_direction(bodies.yaw[swings.attacker], bodies.pitch[swings.attacker])
        )
        entities = self._first_entities(stage, swings, starts, looks)
        blocks = self._first_blocks(stage, starts, looks) if stage.world else NO_BLOCKS
        to_entity, to_block = np.full((2, len(starts)), math.inf)
        to_entity[entities.swing], to_block[blocks.swing] = entities.distance, blocks.distance
        block_wins = to_block < to_entity
        entities = rows_of(entities, ~block_wins[entities.swing])
        blocks = rows_of(blocks, (block_wins & swings.wants_blocks)[blocks.swing])
        return Selection(*(p._replace(swing=swings.number[p.swing]) for p in (entities, blocks)))

    def _first_entities(
        self, stage: Surroundings, swings: Swings, starts: Floats, looks: Floats
    ) -> Picks:
        bodies, reach = stage.crowd.bodies, _BESIDE_THE_RAY * self.distance
        middles = starts + looks * self.distance / 2
        owners, found = stage.crowd.standing_in(
            Box(middles - reach, middles + reach), swings.attacker
        )
        feet = bodies.position[found]
        boxes = Box(feet + bodies.low[found], feet + bodies.high[found])
        entry = np.asarray(jaxcore.box_interval(starts[owners], looks[owners], boxes).entry)
        met = np.flatnonzero((entry < math.inf) & (lengths(feet - middles[owners]) <= reach))
        met = met[np.lexsort((found[met], entry[met]))]
        met = met[np.unique(owners[met], return_index=True)[1]]
        points = starts[owners[met]] + looks[owners[met]] * entry[met, None]
        return Picks(owners[met], found[met], points, entry[met])

    def _first_blocks(self, stage: Surroundings, starts: Floats, looks: Floats) -> Picks:
        def stops(block: Block) -> bool:
            is_ignored = self.ignore_passable or (self.ignore_fluids and block.fluid is not None)
            is_tagged = self.block_tag is None or self.block_tag in stage.tags_of(block)
            return not block.empty and is_tagged and (block.collides or not is_ignored)

        assert stage.world is not None
        hits = stage.world.target_block(starts, looks, self.distance, stops)
        cells, points = np.asarray(hits.cell), np.asarray(hits.point)
        picks = Picks(np.arange(len(starts)), cells, points, lengths(cells + 0.5 - starts))
        return rows_of(picks, hits.hit)


def centres_of(bodies: Bodies, attackers: Places, offset: Sequence[float]) -> Floats:
    (x, y, z), cos, sin = offset, np.cos(bodies.yaw[attackers]), np.sin(bodies.yaw[attackers])
    turned = np.stack([x * cos + z * sin, np.full_like(cos, y), z * cos - x * sin], axis=1)
    return bodies.position[attackers] + turned


def _steps(low: Any, high: Any, swings: Swings) -> Places:
    """Returns whole offsets from the floor of `low` to below that of `high`, if wanted at all."""
    first, sizes = np.floor(low), np.maximum(np.floor(high) - np.floor(low), 0)
    sizes *= swings.wants_blocks.any()
    check_cells(sizes)
    return np.indices(sizes.astype(int)).reshape(3, -1).T + first.astype(np.intp)


def _area(
    stage: Surroundings, swings: Swings, centres: Floats, around: Any, steps: Places
) -> Selection:
    bounds = Box(*(centres + corner for corner in around.bounds))
    owners, found = stage.crowd.standing_in(bounds, swings.attacker)
    gaps = stage.crowd.bodies.position[found] - centres[owners]
    entities = Picks(swings.number[owners], found, centres[owners], lengths(gaps))

    owners = np.repeat(np.flatnonzero(swings.wants_blocks), len(steps))
    cells = np.floor(centres[owners]).astype(np.intp) + np.resize(steps, (len(owners), 3))
    blocks = Picks(
        swings.number[owners], cells, centres[owners], lengths(cells + 0.5 - centres[owners])
    )
    return Selection(rows_of(entities, around.contains(gaps)), blocks)


def pick_in_area(
    selector: AOECircle | AOECylinder | Raycast, stage: Surroundings, swings: Swings
) -> Selection:
    """Returns what some swings of a selector without a volume of attack pick."""
    return selector._pick(stage, swings)
