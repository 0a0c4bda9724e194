"""Tries a weapon on dummies that stand still."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.arena.arena import Arena, Event
from pipelines.interactions.assets import InteractionAssets
from pipelines.interactions.stats import HEALTH
from pipelines.melee.bodies import Bodies

FIGHTER = 0
"""The fighter's id. The dummies' follow."""

_LONGEST_AFTER_RELEASE = 60  # seconds
_DUMMY_HEALTH = 1e6


class Trial(NamedTuple):
    """A fighter at the origin, facing -z, presses a button as soon as it can start something."""

    assets: InteractionAssets
    item: str | None
    root: str | None
    button: str
    hold: float
    presses: int

    def run(self, dummies: NDArray[np.float64]) -> tuple[Arena, list[Event]]:
        arena = Arena(None, self.assets)
        fighter = arena.spawn((0, 0, 0), item=self.item)
        if self.root is None and self.button not in self.assets.item(self.item or "").roots:
            own = ", ".join(self.assets.item(self.item or "").roots) or "no button"
            raise ValueError(f"the item {self.item} has nothing for {self.button}, only for {own}")
        arena.spawn_many(Bodies.at(dummies, yaw=math.pi), kind="Npc", stats={HEALTH: _DUMMY_HEALTH})
        events = []
        for _ in range(self.presses):
            while arena.time < max(fighter._cooldowns.values(), default=0):
                events += arena.tick()
            fighter.press(self.button, self.hold, self.root)
            deadline = arena.time + self.hold + _LONGEST_AFTER_RELEASE
            events += arena.tick()
            while fighter.is_busy:
                if arena.time > deadline:
                    raise ValueError(
                        f"the chain still runs {_LONGEST_AFTER_RELEASE} s after the release"
                    )
                events += arena.tick()
            fighter.release(self.button)
        return arena, events

    def first_hits(self, dummies: NDArray[np.float64]) -> NDArray[np.float64]:
        """Returns the seconds at which each dummy is first hit, or NaN."""
        arena, events = self.run(dummies)
        times = np.full(len(dummies), np.nan)
        for event in reversed(events):
            if event.kind == "hit" and event.target is not None:
                times[event.target - FIGHTER - 1] = event.tick / arena.tick_rate
        return times
