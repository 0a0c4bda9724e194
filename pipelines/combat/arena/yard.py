"""An arena in which fighters use a weapon on dummies that stand still."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Box
from pipelines.combat.arena.arena import Arena
from pipelines.combat.arena.entity import Entity
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.cooldowns import TIME_SLACK
from pipelines.combat.interactions.roots import Root
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.interactions.stats import HEALTH
from pipelines.combat.melee.bodies import Bodies
from pipelines.world.world import World

Places = NDArray[np.float64]

TICK_RATE = 30
FULL = math.inf
"""A hold that ends when the charge is full, or when the chain does."""

_LONGEST_FULL_HOLD, _LONGEST_AFTERMATH, _LONGEST_WAIT = 10, 15, 60  # seconds
_DUMMY_HEALTH = 1e6
_GROUND = Box((-64, -1, -256), (64, 0, 64))


class FlightStep(NamedTuple):
    """Where a projectile's box went in one tick."""

    projectile: int
    tick: int
    start: Places
    end: Places
    box: Box


class Yard:
    """An arena with fighters that face -z, and dummies that face +z.

    Only projectiles meet its ground, which is at height 0.

    Attributes:
        arena: The dummies have its first ids, and the fighters the next.
        fighters: They all do the same.
        stretches: The flights of their projectiles so far.
    """

    def __init__(
        self, assets: InteractionAssets, item: str | None, dummies: Places, fighters: Places
    ) -> None:
        self.arena = Arena(None, assets, tick_rate=TICK_RATE)
        bodies = Bodies.at(dummies, yaw=math.pi)
        self.arena.spawn_many(bodies, kind="Npc", stats={HEALTH: _DUMMY_HEALTH})
        self.fighters = self.arena.spawn_many(Bodies.at(fighters), item=item)
        self.simulation = self.fighters[0].simulation
        self.simulation.ground = _ground()
        self.stretches: list[FlightStep] = []

    def press(self, button: str, hold: float, root: str | None) -> Iterator[Event]:
        """Runs from a press until the fighters' chains have ended."""
        arena, first = self.arena, self.fighters[0]
        for fighter in self.fighters:
            fighter.press(button, _LONGEST_FULL_HOLD if hold == FULL else hold, root)
        deadline = first.activity.presses[button].release_time + _LONGEST_WAIT
        yield from self._tick()
        while any(fighter.is_busy for fighter in self.fighters):
            if arena.time > deadline:
                raise ValueError(f"the chain still runs {_LONGEST_WAIT} s after the release")
            if hold == FULL and _waits_for_release(first):
                self._release(button)
            yield from self._tick()
        self._release(button)

    def ready_at(self, root: Root) -> float:
        """Returns the time of the first tick in which a click would start the root again."""
        timer = self.fighters[0].activity.cooldowns[root.cooldown_id]
        ready_at = timer.charged_at if root.click_bypasses_cooldown else timer.ready_at
        return math.ceil((max(ready_at, self.arena.time) - TIME_SLACK) * TICK_RATE) / TICK_RATE

    def wait_for(self, root: Root) -> Iterator[Event]:
        """Runs until a click would start a root again."""
        yield from self._run_until(self.ready_at(root))

    def cool_down(self) -> Iterator[Event]:
        """Runs until all the fighters' cooldowns are over."""
        timers = self.fighters[0].activity.cooldowns.values()
        yield from self._run_until(max((timer.ready_at for timer in timers), default=0))

    def settle(self) -> Iterator[Event]:
        """Runs for as long as a projectile or an effect may still do harm."""
        deadline = self.arena.time + _LONGEST_AFTERMATH
        while self.arena.time < deadline and self.simulation.has_aftermath():
            yield from self._tick()

    def _run_until(self, time: float) -> Iterator[Event]:
        if (wait := time - self.arena.time) > _LONGEST_WAIT:
            raise ValueError(f"another press must wait {wait:g} s for the cooldown")
        while self.arena.time < time - TIME_SLACK:
            yield from self._tick()

    def _tick(self) -> list[Event]:
        moving = [(each, each.position) for each in self.arena.projectiles if each.is_moving]
        tick, events = self.arena.ticks, self.arena.tick()
        for each, start in moving:
            self.stretches.append(FlightStep(each.id, tick, start, each.position, each.box))
        return events

    def _release(self, button: str) -> None:
        for fighter in self.fighters:
            fighter.release(button)


def _waits_for_release(fighter: Entity) -> bool:
    charge = fighter.charge
    return charge is not None and charge.rules.allow_indefinite_hold and charge.progress == 1


@functools.cache
def _ground() -> World:
    ids = np.ones(np.subtract(_GROUND.high, _GROUND.low), np.uint8)
    return World.from_array(ids, ["air", "stone"], origin=_GROUND.low)
