"""Tries a weapon on dummies, and finds where it reaches."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxcore import Box, segment_meets_box
from pipelines.combat.arena.entity import Entity
from pipelines.combat.arena.yard import TICK_RATE, FlightStep, Places, Yard
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.roots import Root
from pipelines.combat.interactions.scheduler import Event
from pipelines.combat.melee.bodies import HITBOX
from pipelines.support.errors import AssetWarning, FormatError

_OUT_OF_REACH = 1000  # blocks
_ORIGIN, _NOBODY = np.zeros((1, 3)), np.zeros((0, 3))


class Trial(NamedTuple):
    """A fighter at the origin, facing -z, presses a button as soon as it can start something.

    Attributes:
        stats: Values that it starts with. A maximum that is lower is raised.
        heading: Which way it says that it walks. It stays where it is.
        loads_first: Whether a tap comes before the presses.
    """

    assets: InteractionAssets
    item: str | None
    root: str | None
    button: str
    hold: float
    presses: int = 1
    stats: Mapping[str, float] = {}
    heading: str | None = None
    loads_first: bool = False

    def started_root(self) -> Root:
        if self.root is not None:
            return self.assets.root(self.root)
        roots = self.assets.item(self.item or "").roots
        if self.button not in roots:
            own = ", ".join(roots) or "no button"
            raise ValueError(f"the item {self.item} has nothing for {self.button}, only for {own}")
        return roots[self.button].follow()

    def prepared(self, dummies: Places, fighters: Places = _ORIGIN) -> Yard:
        """Returns a yard that is ready for the first press."""
        self.started_root()
        yard = Yard(self.assets, self.item, dummies, fighters)
        for fighter in yard.fighters:
            fighter.heading = self.heading
            for name, value in self.stats.items():
                _grant(fighter, name, value)
        if self.loads_first:
            list(yard.press(self.button, 0, self.root))
            list(yard.cool_down())
        yard.simulation.scheduler.events.clear()
        return yard

    def check_stats(self) -> None:
        """Raises for a value that a stat cannot have, and warns of a name that no pack has."""
        (fighter,) = Yard(self.assets, self.item, _NOBODY, _ORIGIN).fighters
        known = sorted(fighter.stats)
        for given, value in self.stats.items():
            if _grant(fighter, given, value) not in known and fighter.simulation.stat_types:
                message = f"no pack has the stat {given}, only {', '.join(known)}"
                warnings.warn(message, AssetWarning, stacklevel=2)

    def events_in(self, yard: Yard) -> Iterator[Event]:
        """Yields the events of the presses and of their aftermath, also those before an error."""
        try:
            for _ in range(self.presses):
                yield from yard.cool_down()
                yield from yard.press(self.button, self.hold, self.root)
            yield from yard.settle()
        except FormatError:
            yield from yard.simulation.scheduler.events
            raise

    def first_hits(self, dummies: Places) -> Places:
        """Returns the seconds at which each dummy would first be hit if it stood alone, or NaN."""
        events = self._among(dummies, _ORIGIN)
        if any(hit.details["selector"] == "Raycast" for hit in _melee_hits(events)):
            # One dummy hides the others, so each gets a fighter of its own.
            fighters = np.arange(len(dummies))[:, None] * np.array([_OUT_OF_REACH, 0.0, 0])
            events = self._among(dummies + fighters, fighters)
        ticks = np.full(len(dummies), np.nan)
        for hit in reversed(_melee_hits(events)):
            ticks[hit.target] = hit.tick
        if any(event.kind == "projectile" for event in events):
            ticks = np.fmin(ticks, _ticks_of_shots(dummies, *self.free_flight()))
        return ticks / TICK_RATE

    def free_flight(self) -> tuple[list[FlightStep], list[Event]]:
        """Returns where the projectiles go with nobody in their way, and the events."""
        yard = self.prepared(_NOBODY)
        return yard.stretches, list(self.events_in(yard))

    def landings(self) -> list[Places]:
        """Returns where each projectile first meets the ground or goes off, or else ends."""
        stretches, events = self.free_flight()
        ends = {stretch.projectile: stretch.end for stretch in stretches}
        for event in reversed(events):
            if event.kind in ("bounce", "miss"):
                ends[event.details["projectile"]] = np.array(event.details["point"])
            elif (event.kind, event.name) == ("action", "Explode") and event.entity in ends:
                ends[event.entity] = np.array(event.details["centre"])
        return list(ends.values())

    def _among(self, dummies: Places, fighters: Places) -> list[Event]:
        yard = self.prepared(dummies, fighters)
        for fighter in yard.fighters:
            fighter.has_collided = False  # or the nearest dummy would cut a leap short
        return list(self.events_in(yard))


def _grant(fighter: Entity, given: str, value: float) -> str:
    """Gives a fighter a stat that may be named in any case, and returns the stat's own id."""
    name = next((own for own in fighter.stats if own.lower() == given.lower()), given)
    fighter.vitals.grant(name, value)
    return name


def _melee_hits(events: Sequence[Event]) -> list[Event]:
    shots = {event.details.get("projectile") for event in events if event.kind == "projectile"}
    hits = (event for event in events if event.kind == "hit" and event.entity not in shots)
    return [hit for hit in hits if hit.details["selector"] != "Projectile"]


def _ticks_of_shots(
    dummies: Places, stretches: Sequence[FlightStep], events: Sequence[Event]
) -> Places:
    ticks = np.full(len(dummies), np.nan)
    for _, tick, start, end, box in reversed(stretches):
        widened = Box(dummies + HITBOX.low - box.high, dummies + HITBOX.high - box.low)
        ticks[segment_meets_box(start, end, widened)] = tick
    for blast in (event for event in events if event.kind == "explosion"):
        distances = np.linalg.norm(dummies - blast.details["centre"], axis=1)
        ticks = np.fmin(ticks, np.where(distances < blast.details["radius"], blast.tick, np.nan))
    return ticks
