"""The entities of an arena, and the arrays that hold their bodies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pipelines.combat.melee.bodies import Bodies
from pipelines.combat.melee.picks import rows_of
from pipelines.device.arrays import capacity, padded

if TYPE_CHECKING:
    from pipelines.combat.arena.entity import Entity


class Roster:
    """Keeps each entity at a row of `bodies`.

    Attributes:
        entities: In the order of their rows.
        arrays: The bodies, with spare rows after them.
    """

    def __init__(self) -> None:
        self.entities: list[Entity] = []
        self.arrays = Bodies.at(np.zeros((0, 3)))

    @property
    def bodies(self) -> Bodies:
        return rows_of(self.arrays, slice(len(self.entities)))

    def add(self, entities: Sequence[Entity], bodies: Bodies) -> None:
        first, end = len(self.entities), len(self.entities) + len(entities)
        if end > len(self.arrays.position):
            self.arrays = Bodies(*(padded(field, capacity(end)) for field in self.arrays))
        for field, rows in zip(self.arrays, bodies, strict=True):
            field[first:end] = rows
        for row, entity in enumerate(entities, first):
            entity.place.row = row
        self.entities += entities

    def remove(self, entity: Entity) -> None:
        """Moves the last entity into the row of one that goes."""
        row, last = entity.row, self.entities[-1]
        entity.place.last_body = rows_of(self.arrays, [row])
        for field in self.arrays:
            field[row] = field[last.row]
        self.entities[row], last.place.row = last, row
        self.entities.pop()
        entity.place.row = None


class BodyRow:
    """Where one entity's body is kept.

    Attributes:
        row: In the roster, or None once the entity is removed.
        last_body: Its body from then on, which the arrows that it left may still ask for.
    """

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.row: int | None = None
        self.last_body: Bodies | None = None

    def read(self, field: str) -> np.ndarray:
        """Returns a copy of the entity's part of a field of `Bodies`."""
        if self.row is None:
            return getattr(self.last_body, field)[0].copy()
        return getattr(self.roster.arrays, field)[self.row].copy()
