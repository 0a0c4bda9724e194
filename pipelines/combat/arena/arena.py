"""Entities over a world: inputs in, events out."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcore import Box
from pipelines.combat.arena.buttons import Buttons
from pipelines.combat.arena.entity import Entity
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.chain import TIME_SLACK, Activity, Chain, Sweep
from pipelines.combat.interactions.scheduler import Event, Scheduler
from pipelines.combat.interactions.stats import USUAL_STATS, Stat, as_stat
from pipelines.combat.interactions.steps.selecting import Pick
from pipelines.combat.melee.bodies import EYE_HEIGHT, HITBOX, Bodies
from pipelines.combat.melee.picks import rows_of
from pipelines.combat.melee.selection import select_targets
from pipelines.combat.volumes.index import VolumeIndex
from pipelines.combat.volumes.triggers import Triggers
from pipelines.combat.volumes.volume import check_kinds
from pipelines.device.arrays import capacity, padded
from pipelines.support.errors import FormatError
from pipelines.support.work import collector_paused
from pipelines.world.world import World


class Arena:
    """Runs the interactions of many entities. It moves none of them, and edits no block.

    Args:
        world: Its blocks are targets, and hide others. With None there are only entities.
        assets: What the entities can hold and start.
        volumes: Trigger volumes, whose events then come with the others.
        seed: Makes hit points and the spread of damage random. By default nothing is.
        tick_rate: Ticks per second.

    Attributes:
        ticks: How many have run.
        time: The seconds at the next tick.
    """

    def __init__(
        self,
        world: World | None,
        assets: InteractionAssets,
        *,
        volumes: VolumeIndex | None = None,
        seed: int | None = None,
        tick_rate: float = 30,
    ) -> None:
        if not 0 < tick_rate < math.inf:
            raise ValueError(f"tick_rate must be above 0, not {tick_rate!r}")
        self.world, self.assets, self.tick_rate = world, assets, tick_rate
        self.ticks, self.time = 0, 0.0
        self._triggers = None if volumes is None else Triggers(volumes, world)
        self._entities: list[Entity] = []
        self._bodies = Bodies.at(np.zeros((0, 3)))  # with spare rows
        self._ids = itertools.count()
        self._buttons, self._scheduler = Buttons(), Scheduler(seed)

    def __repr__(self) -> str:
        return f"<Arena entities: {len(self._entities):,}, ticks: {self.ticks:,}>"

    @property
    def entities(self) -> Sequence[Entity]:
        """All entities, in the order of `bodies`."""
        return tuple(self._entities)

    @property
    def bodies(self) -> Bodies:
        """All poses and hitboxes. Until the next spawn, writing to its arrays moves them."""
        return rows_of(self._bodies, slice(len(self._entities)))

    def spawn(
        self,
        position: ArrayLike,
        yaw: float = 0.0,
        pitch: float = 0.0,
        *,
        eye_height: float = EYE_HEIGHT,
        hitbox: Box = HITBOX,
        **settings: Any,
    ) -> Entity:
        """Adds one entity.

        Args:
            position: Of its feet.
            yaw: Of its look, in radians. 0 faces -z.
            pitch: In radians above the horizon.
            eye_height: Above its feet.
            hitbox: Relative to its position.
            **settings: `item`, `kind`, `stats` and `inventory`, as for `spawn_many`.

        Returns:
            The entity.
        """
        if np.shape(position) != (3,):
            raise ValueError(f"position must have the shape (3,), not {np.shape(position)}")
        return self.spawn_many(Bodies.at(position, yaw, pitch, eye_height, hitbox), **settings)[0]

    def spawn_many(
        self,
        bodies: Bodies,
        *,
        item: str | None = None,
        kind: str = "Player",
        stats: Mapping[str, Stat | float] | None = None,
        inventory: Mapping[str, int] | None = None,
    ) -> list[Entity]:
        """Adds an entity for each body.

        Args:
            bodies: Their poses and hitboxes.
            item: The id of what they hold.
            kind: `Player`, `Npc`, `ItemDrop` or `Projectile`.
            stats: In addition to, or in place of, 100 `Health`, 10 `Stamina`, and no
                `SignatureEnergy` or `SignatureCharges`. A number is a stat that is full.
            inventory: Items by id. By default they have an endless supply of everything.

        Returns:
            The entities, in the order of the bodies.
        """
        check_kinds([kind])
        own_stats = USUAL_STATS | {
            name: as_stat(name, stat) for name, stat in (stats or {}).items()
        }
        held = None if item is None else self.assets.item(item)
        first, end = len(self._entities), len(self._entities) + len(bodies.position)
        if end > len(self._bodies.position):
            self._bodies = Bodies._make(padded(field, capacity(end)) for field in self._bodies)
        for field, rows in zip(self._bodies, bodies, strict=True):
            field[first:end] = rows
        for row in range(first, end):
            entity = Entity(self, next(self._ids), kind, dict(own_stats), Activity(self._scheduler))
            entity._row, entity.activity.item = row, held
            entity.inventory = None if inventory is None else collections.Counter(inventory)
            entity.invulnerable = not self._bodies.vulnerable[row]
            self._entities.append(entity)
        return self._entities[first:]

    def remove(self, entity: Entity) -> None:
        """Aborts an entity's chains and forgets it. The last entity takes its row.

        Args:
            entity: One of this arena's.
        """
        if entity.arena is not self:
            raise ValueError(f"the entity {entity.id} is of another arena")
        row, last = entity.row, self._entities[-1]
        self._scheduler.abort(entity.activity.chains)
        entity._last_body = rows_of(self._bodies, [row])
        for field in self._bodies:
            field[row] = field[last.row]
        self._entities[row], last._row = last, row
        self._entities.pop()
        entity._row = None

    def tick(self) -> list[Event]:
        """Runs one tick.

        Returns:
            All that has happened since the last.

        Raises:
            FormatError: If a chain reached a missing asset, or looped without time passing. That
                chain is aborted, the tick is finished, and its events come with the next.
        """
        # A large tick would set off full collections, each of which visits every running chain.
        with collector_paused():
            self._start_chains()
            self._scheduler.run_tick(self.time, self._select)
        self._buttons.end_tick()
        if self._triggers is not None:
            self._test_volumes(self._triggers)
        self.ticks = self._scheduler.ticks = self.ticks + 1
        self.time = self.ticks / self.tick_rate
        errors, self._scheduler.errors = self._scheduler.errors, []
        if errors:
            for other in dict.fromkeys(map(str, errors)).keys() - {str(errors[0])}:
                errors[0].add_note(f"In the same tick: {other}")
            raise errors[0]
        events, self._scheduler.events = self._scheduler.events, []
        return events

    def run(self, seconds: float) -> list[Event]:
        """Runs the ticks that begin within some time.

        Args:
            seconds: How long.

        Returns:
            The events of all those ticks.

        Examples:
            >>> arena = vx.Arena(None, vx.InteractionAssets(vx.EXAMPLE_PACK))
            >>> fighter, dummy = arena.spawn((0, 0, 0), item="Ash_Staff"), arena.spawn((0, 0, -2))
            >>> fighter.press("Primary", hold=0)
            >>> [event.target for event in arena.run(1) if event.kind == "damage"]
            [1]
        """
        events: list[Event] = []
        try:
            for _ in range(math.ceil((seconds - TIME_SLACK) * self.tick_rate)):
                events += self.tick()
        except Exception:
            self._scheduler.events[:0] = events
            raise
        return events

    def _start_chains(self) -> None:
        for press, entity in self._buttons.take():
            try:
                if chain := self._buttons.offer(press, entity):
                    self._scheduler.launch(chain)
            except FormatError as error:
                self._scheduler.errors.append(error)

    def _select(self, asking: Sequence[tuple[Chain, Sweep]]) -> list[tuple[list[Pick], list[Pick]]]:
        selectors, before, after, wants_blocks = zip(*(sweep for _, sweep in asking), strict=True)
        random = self._scheduler.random
        found = select_targets(
            self.world,
            self.bodies,
            selectors,
            [chain.user.row for chain, _ in asking],
            np.array(before),
            np.array(after),
            blocks=wants_blocks,
            key=jax.random.key(random.integers(2**31)) if random else None,
            tags_of=lambda block: self.assets.tags_of(block.name),
        )
        answers: list[tuple[list[Pick], list[Pick]]] = [([], []) for _ in asking]
        for swing, row, point, distance in zip(*(f.tolist() for f in found.entities), strict=True):
            answers[swing][0].append(Pick(self._entities[row], tuple(point), distance))
        for swing, cell, point, distance in zip(*(f.tolist() for f in found.blocks), strict=True):
            answers[swing][1].append(Pick(tuple(cell), tuple(point), distance))
        return answers

    def _test_volumes(self, triggers: Triggers) -> None:
        bodies = self.bodies
        ids, kinds = [e.id for e in self._entities], [e.kind for e in self._entities]
        heights = bodies.high[:, 1] - bodies.low[:, 1]
        for kind, volume, entity in triggers.tick(self.time, ids, bodies.position, heights, kinds):
            self._scheduler.events.append(
                Event(self.ticks, kind, cast(int, entity), volume, None, {})
            )
