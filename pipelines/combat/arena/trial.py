"""Tries a weapon on dummies that stand still."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.combat.arena.arena import Arena
from pipelines.combat.arena.entity import Entity
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.interactions.stats import HEALTH
from pipelines.combat.melee.bodies import Bodies
from pipelines.support.errors import FormatError

Places = NDArray[np.float64]

TICK_RATE = 30

_LONGEST_WAIT = 60  # seconds
_DUMMY_HEALTH = 1e6
_OUT_OF_REACH = 1000  # blocks


class Trial(NamedTuple):
    """A fighter at the origin, facing -z, presses a button as soon as it can start something."""

    assets: InteractionAssets
    item: str | None
    root: str | None
    button: str
    hold: float
    presses: int

    def run(self, dummies: Places, fighters: Places | None = None) -> Iterator[Event]:
        """Yields the events, also those before an error. The dummies have the first ids."""
        if self.root is None and self.button not in self.assets.item(self.item or "").roots:
            own = ", ".join(self.assets.item(self.item or "").roots) or "no button"
            raise ValueError(f"the item {self.item} has nothing for {self.button}, only for {own}")
        arena = Arena(None, self.assets, tick_rate=TICK_RATE)
        arena.spawn_many(Bodies.at(dummies, yaw=math.pi), kind="Npc", stats={HEALTH: _DUMMY_HEALTH})
        users = arena.spawn_many(
            Bodies.at((0, 0, 0) if fighters is None else fighters), item=self.item
        )
        try:
            for _ in range(self.presses):
                yield from self._press(arena, users)
        except FormatError:
            yield from arena._scheduler.events
            raise

    def first_hits(self, dummies: Places) -> Places:
        """Returns the seconds at which each dummy would first be hit if it stood alone, or NaN."""
        hits = [event for event in self.run(dummies) if event.kind == "hit"]
        if any(hit.details["selector"] == "Raycast" for hit in hits):  # one dummy hides the others
            fighters = np.arange(len(dummies))[:, None] * np.array([_OUT_OF_REACH, 0.0, 0])
            hits = [
                event for event in self.run(dummies + fighters, fighters) if event.kind == "hit"
            ]
        times = np.full(len(dummies), np.nan)
        for hit in reversed(hits):
            times[hit.target] = hit.tick / TICK_RATE
        return times

    def _press(self, arena: Arena, users: list[Entity]) -> Iterator[Event]:
        cool_at = max(users[0].activity.cooldowns.values(), default=0)
        if cool_at > arena.time + _LONGEST_WAIT:
            raise ValueError(f"another press must wait {cool_at - arena.time:g} s for the cooldown")
        while arena.time < cool_at:
            yield from arena.tick()
        for user in users:
            user.press(self.button, self.hold, self.root)
        deadline = arena.time + self.hold + _LONGEST_WAIT
        yield from arena.tick()
        while any(user.is_busy for user in users):
            if arena.time > deadline:
                raise ValueError(f"the chain still runs {_LONGEST_WAIT} s after the release")
            yield from arena.tick()
        for user in users:
            user.release(self.button)
