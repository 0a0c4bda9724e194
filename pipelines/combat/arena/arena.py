"""Entities over a world: inputs in, events out."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, cast

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcore import Box
from jaxcore.movers.ticks import MOST_TICKS
from pipelines.combat.arena.entity import Entity, find_hotbar
from pipelines.combat.arena.projectile import Projectile
from pipelines.combat.arena.simulation import Simulation
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.chain import Actor, Chain, Sweep
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.interactions.stats import USUAL_STATS, Stat, as_stat
from pipelines.combat.interactions.steps.selecting import Pick
from pipelines.combat.melee.bodies import EYE_HEIGHT, HITBOX, PLAYER_PARTS, Bodies
from pipelines.combat.melee.picks import joined
from pipelines.combat.melee.selection import select_targets
from pipelines.combat.volumes.index import VolumeIndex
from pipelines.combat.volumes.triggers import Triggers
from pipelines.combat.volumes.volume import check_kinds
from pipelines.device.inputs import require_hitboxes
from pipelines.support.errors import FormatError
from pipelines.support.work import collector_paused
from pipelines.world.world import World


class Arena:
    """Runs the interactions of many entities, with their projectiles, stats and effects.

    It moves no entity, and edits no block.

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
        self._simulation = simulation = Simulation(self, seed)
        self._roster, self._buttons = simulation.roster, simulation.buttons
        self._scheduler, self._entities = simulation.scheduler, simulation.roster.entities

    def __repr__(self) -> str:
        return f"<Arena entities: {len(self._entities):,}, ticks: {self.ticks:,}>"

    @property
    def entities(self) -> Sequence[Entity]:
        """All entities, in the order of `bodies`."""
        return tuple(self._entities)

    @property
    def projectiles(self) -> Sequence[Projectile]:
        """Those in flight or at rest, oldest first."""
        return tuple(self._simulation.projectiles.values())

    def entities_in_sphere(self, centre: ArrayLike, radius: float) -> list[Entity]:
        """Finds the entities whose positions are within some distance of a point.

        Args:
            centre: The point.
            radius: The distance, which itself counts as within.

        Returns:
            The entities, nearest first.
        """
        return [self._entities[row] for row in self.bodies.in_sphere(centre, radius).tolist()]

    @property
    def bodies(self) -> Bodies:
        """All poses and hitboxes. Until the next spawn, writing to its arrays moves them."""
        return self._roster.bodies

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
            **settings: `item`, `kind`, `stats` and the others, as for `spawn_many`.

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
        hotbar: Sequence[str | None] | None = None,
        parts: Mapping[str, Box] | None = None,
    ) -> list[Entity]:
        """Adds an entity for each body.

        Args:
            bodies: Their poses and hitboxes.
            item: The id of what they hold.
            kind: `Player`, `Npc`, `ItemDrop` or `Projectile`.
            stats: In addition to, or in place of, 100 `Health`, 10 `Stamina`, and no
                `SignatureEnergy` or `SignatureCharges`, and the stats of the assets. A number
                is a stat that is full.
            inventory: Items by id. By default they have an endless supply of everything.
            hotbar: The ids of up to nine items, in place of `item`. They hold the first.
            parts: Boxes by name, relative to the position, that projectiles meet in place of the
                hitbox. A `Player` with the usual hitbox has a `Head` and a `Body` by default.

        Returns:
            The entities, in the order of the bodies.
        """
        check_kinds([kind])
        if item is not None and hotbar is not None:
            raise ValueError("give an item or a hotbar, not both")
        types = self._simulation.stat_types
        given = {name: as_stat(name, stat) for name, stat in (stats or {}).items()}
        own_stats = USUAL_STATS | {name: each.first for name, each in types.items()} | given
        items = find_hotbar(self.assets, [item] if hotbar is None else hotbar)
        own_parts = _parts_of(bodies, kind, parts)
        simulation = self._simulation
        new = [Entity(simulation, next(simulation.ids), kind, own_stats) for _ in own_parts]
        self._roster.add(new, bodies)
        simulation.note_comings_and_goings()
        for entity, boxes in zip(new, own_parts, strict=True):
            entity.activity.hotbar, entity.activity.item, entity.parts = items, items[0], boxes
            entity.inventory = None if inventory is None else collections.Counter(inventory)
            entity.invulnerable = not self._roster.arrays.vulnerable[entity.row]
            entity.vitals.move_limits()
        return new

    def remove(self, entity: Entity) -> None:
        """Aborts an entity's chains and forgets it. The last entity takes its row.

        Args:
            entity: One of this arena's.
        """
        if entity.arena is not self:
            raise ValueError(f"the entity {entity.id} is of another arena")
        self._scheduler.abort(entity.activity.chains)
        self._roster.remove(entity)
        self._simulation.note_comings_and_goings()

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
            self._simulation.begin_tick()
            self._start_chains()
            self._scheduler.run_tick(self.time, self._select)
            self._simulation.end_tick()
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
        if not (ticks := (seconds - TIME_SLACK) * self.tick_rate) <= MOST_TICKS:
            raise ValueError(f"a run's limit is {MOST_TICKS:,} ticks, and {seconds} s are more")
        events: list[Event] = []
        try:
            for _ in range(math.ceil(max(ticks, 0))):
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
        random, (bodies, rows) = (
            self._scheduler.random,
            self._with_users([c.user for c, _ in asking]),
        )
        found = select_targets(
            self.world,
            bodies,
            selectors,
            rows,
            np.array(before),
            np.array(after),
            blocks=wants_blocks,
            key=jax.random.key(random.integers(2**31)) if random else None,
            tags_of=lambda block: self.assets.tags_of(block.name),
        )
        answers: list[tuple[list[Pick], list[Pick]]] = [([], []) for _ in asking]
        for swing, row, point, distance in zip(*(f.tolist() for f in found.entities), strict=True):
            if row < len(self._entities):
                answers[swing][0].append(Pick(self._entities[row], tuple(point), distance))
        for swing, cell, point, distance in zip(*(f.tolist() for f in found.blocks), strict=True):
            answers[swing][1].append(Pick(tuple(cell), tuple(point), distance))
        return answers

    def _with_users(self, users: Sequence[Actor]) -> tuple[Bodies, list[int]]:
        """Returns the bodies and each user's row. A projectile gets one after the entities'."""
        extra_rows = itertools.count(len(self._entities))
        rows = [user.row if isinstance(user, Entity) else next(extra_rows) for user in users]
        poses = [(u.position, u.yaw, u.pitch) for u in users if not isinstance(u, Entity)]
        if not poses:
            return self.bodies, rows
        positions, yaw, pitch = map(np.array, zip(*poses, strict=True))
        points = Bodies.at(positions, yaw, pitch, 0, Box((0, 0, 0), (0, 0, 0)), vulnerable=False)
        return joined([self.bodies, points]), rows

    def _test_volumes(self, triggers: Triggers) -> None:
        bodies = self.bodies
        ids, kinds = [e.id for e in self._entities], [e.kind for e in self._entities]
        heights = bodies.high[:, 1] - bodies.low[:, 1]
        for kind, volume, entity in triggers.tick(self.time, ids, bodies.position, heights, kinds):
            self._scheduler.events.append(
                Event(self.ticks, kind, cast(int, entity), volume, None, {})
            )


def _parts_of(
    bodies: Bodies, kind: str, given: Mapping[str, Box] | None
) -> list[Mapping[str, Box]]:
    if given is not None:
        checked = {
            name: Box(*np.reshape(require_hitboxes(box), (2, 3))) for name, box in given.items()
        }
        return [MappingProxyType(checked)] * len(bodies.position)
    is_usual = np.all((bodies.low == HITBOX.low) & (bodies.high == HITBOX.high), axis=1)
    return [PLAYER_PARTS if flag and kind == "Player" else {} for flag in is_usual.tolist()]
