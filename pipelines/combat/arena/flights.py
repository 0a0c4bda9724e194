"""Feeds the flight kernel with an arena's moving projectiles and its entities' boxes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

import jaxcore
from jaxcore import Box, FlightStatus, Grid, ProjectilePhysics, Projectiles
from jaxcore.sections import COORDINATE_LIMIT
from pipelines.combat.arena.entity import Entity
from pipelines.combat.arena.projectile import Projectile
from pipelines.combat.melee.bodies import Bodies
from pipelines.device.arrays import padded
from pipelines.device.batches import row_capacity


class Impact(NamedTuple):
    """A projectile's bounce, hit or miss in this tick."""

    projectile: Projectile
    status: FlightStatus
    target: Entity | None
    detail: str | None
    cell: tuple[int, ...] | None
    normal: tuple[float, ...]


class Hitboxes:
    """The boxes that projectiles can hit: an entity's parts if it has any, or else its hitbox."""

    def __init__(self, entities: Sequence[Entity]) -> None:
        self.boxes: list[tuple[Entity, str | None]] = [
            (entity, name)
            for entity in entities
            if entity.kind != Projectile.kind
            for name in entity.parts or [None]
        ]
        parts = [entity.parts[name] for entity, name in self.boxes if name is not None]
        self._corners = np.reshape(parts, (-1, 2, 3))
        self._is_part = np.array([name is not None for _, name in self.boxes], bool)
        self._rows = np.array([entity.row for entity, _ in self.boxes], np.intp)
        self._ids = np.array([entity.id for entity, _ in self.boxes], np.int32)

    def of(self, bodies: Bodies) -> tuple[Box, np.ndarray, np.ndarray]:
        """Returns the boxes as they stand now, the cells that they are relative to, and the ids."""
        cells, offsets = _split(bodies.position[self._rows])
        corners = np.stack([bodies.low[self._rows], bodies.high[self._rows]], axis=1)
        corners[self._is_part] = self._corners
        for place in np.flatnonzero(~bodies.vulnerable[self._rows]).tolist():
            if not self.boxes[place][0].is_alive:
                corners[place] = np.nan
        size = row_capacity(len(cells))
        absent = np.full((size - len(cells), 2, 3), np.nan)
        low, high = np.concatenate([corners + offsets[:, None], absent], dtype="f4").swapaxes(0, 1)
        return Box(low, high), padded(cells, size), padded(self._ids, size)


class Flights:
    """The projectiles that are moving, as the kernel's rows."""

    def __init__(self) -> None:
        self._moving: list[Projectile] = []
        self._new: list[tuple[Projectile, ProjectilePhysics]] = []
        self._rows: tuple[Projectiles, ProjectilePhysics] | None = None

    @property
    def is_empty(self) -> bool:
        return not (self._moving or self._new)

    def add(self, projectile: Projectile, physics: ProjectilePhysics) -> None:
        self._new.append((projectile, physics))

    def tick(
        self, grid: Grid | None, hitboxes: Hitboxes, bodies: Bodies, rate: float
    ) -> list[Impact]:
        state, physics = self._gathered()
        (cells, offsets), count = _split(np.asarray(state.position)), len(self._moving)
        rows = state._replace(position=offsets), physics, cells
        given, constants, origins = jax.tree.map(lambda f: padded(f, row_capacity(count)), rows)
        boxes, box_cells, ids = hitboxes.of(bodies)
        after = jaxcore.step_projectiles(
            grid,
            given,
            constants,
            boxes,
            entities=ids,
            tick_rate=rate,
            origin_cell=origins,
            hitbox_cell=box_cells,
        )
        state = jax.tree.map(lambda field: np.asarray(field)[:count], after)
        state = state._replace(position=state.position.astype(float) + cells)
        self._rows = state, physics
        moves = zip(
            self._moving, state.position, state.velocity, state.is_moving.tolist(), strict=True
        )
        for projectile, position, velocity, is_moving in moves:
            projectile.position, projectile.velocity = position, velocity
            projectile.is_moving &= is_moving
        return list(self._impacts(state, hitboxes))

    def drop_stopped(self) -> None:
        """Forgets those that have hit or missed, or have been removed."""
        self._new = [(each, physics) for each, physics in self._new if each.is_moving]
        is_kept = np.array([each.is_moving for each in self._moving], bool)
        if not is_kept.all():
            self._moving = [each for each in self._moving if each.is_moving]
            self._rows = jax.tree.map(lambda field: field[is_kept], self._rows)

    def _gathered(self) -> tuple[Projectiles, ProjectilePhysics]:
        """Returns the rows, with those of all that were launched since the last tick."""
        if self._new:
            new, constants = zip(*self._new, strict=True)
            state = Projectiles.launched(
                positions=np.array([each.position for each in new]),
                velocities=np.array([each.velocity for each in new]),
                shooters=np.array([each.owner.id for each in new]),
            )
            rows = state, _stacked(constants)
            self._rows = jax.tree.map(_joined, self._rows, rows) if self._moving else rows
            self._moving, self._new = [*self._moving, *new], []
        assert self._rows is not None
        return self._rows

    def _impacts(self, state: Projectiles, hitboxes: Hitboxes) -> Iterator[Impact]:
        has_met = (state.status > FlightStatus.FLYING) & (state.status < FlightStatus.STOPPED)
        for row in np.flatnonzero(has_met).tolist():
            status, normal = FlightStatus(int(state.status[row])), tuple(state.normal[row].tolist())
            is_hit = status is FlightStatus.HIT
            target, detail = hitboxes.boxes[state.target[row]] if is_hit else (None, None)
            cell = None if is_hit else tuple(state.cell[row].tolist())
            yield Impact(self._moving[row], status, target, detail, cell, normal)


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.concatenate([first, second])


def _split(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns cells and offsets, so that float32 is as exact far from 0 as near it."""
    cells = np.floor(np.nan_to_num(positions).clip(-COORDINATE_LIMIT, COORDINATE_LIMIT))
    return cells.astype(np.int32), positions - cells


def _stacked(constants: Sequence[ProjectilePhysics]) -> ProjectilePhysics:
    """Returns constants that have a row for each of some projectiles."""
    columns = {
        name: np.array([getattr(each, name) for each in constants], np.float32)
        for name in ProjectilePhysics._fields
    }
    box = Box(*columns.pop("box").swapaxes(0, 1))
    return ProjectilePhysics(box=box, **columns)
