"""Runs all chains through a tick, with their geometry gathered into rounds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipelines.combat.interactions.chain import Actor, Chain, Sweep
from pipelines.support.errors import FormatError

Answer = Callable[[Sequence[tuple[Chain, Sweep]]], Iterable[Any]]


class Event(NamedTuple):
    """Something that happened.

    Attributes:
        tick: When, counted from 0.
        kind: Such as `"step"`, `"hit"` or `"damage"`.
        entity: The id of the one that acted, if any.
        name: Of the interaction, cause, stat, effect or volume.
        target: The id of the one that it was done to, if any.
        details: What else its kind has.
    """

    tick: int
    kind: str
    entity: int | None
    name: str
    target: int | None
    details: dict[str, Any]


class Scheduler:
    """Runs chains, and gathers their events. One that raises is aborted, and the others go on.

    Attributes:
        ticks: How many have run.
        events: What has happened, for the caller to take.
        errors: What was raised, likewise.
        random: For the spread of damage. None keeps all deterministic.
    """

    def __init__(self, seed: int | None) -> None:
        self.ticks = 0
        self.events: list[Event] = []
        self.errors: list[Exception] = []
        self.random = None if seed is None else np.random.default_rng(seed)
        self._running: dict[Chain, None] = {}
        self._launched: list[Chain] = []
        self._advancing: Chain | None = None

    def emit(
        self, kind: str, entity: Actor | None, name: str, target: Actor | None, /, **details: object
    ) -> None:
        entity_id, target_id = entity.id if entity else None, target.id if target else None
        self.events.append(Event(self.ticks, kind, entity_id, name, target_id, details))

    def launch(self, chain: Chain) -> None:
        self._launched.append(chain)
        chain.user.activity.chains[chain] = None
        if chain.origin is chain:
            chain.emit("start", chain.root.name, button=chain.context.press.button)

    def launch_event(self, chain: Chain) -> None:
        """Launches a chain that another may have set off, such that a loop of those is caught."""
        chain.follow_from(self._advancing)
        self.launch(chain)

    def abort(self, chains: Iterable[Chain]) -> None:
        for chain in list(chains):
            if chain is self._advancing:  # it has ended its own user, and cannot be closed yet
                chain.stop_soon()
            elif chain.is_running:
                chain.abort()
                self._retire(chain, "aborted")

    def run_tick(self, now: float, answer: Answer) -> None:
        chains = *self._running, *self._take_launched()
        ready = [(chain, None) for chain in chains if chain.wakes_at <= now]
        while ready:
            asking = self._advance_all(ready)
            ready = self._answered(asking, answer) if asking else []

    def _advance_all(self, ready: list[tuple[Chain, Any]]) -> list[tuple[Chain, Sweep]]:
        """Forks run before the chains that wait their turn, so that a loop of them shows soon."""
        asking, pending = [], ready[::-1]
        while pending:
            chain, given = pending.pop()
            if chain.is_running and (request := self._advance(chain, given)):
                asking.append((chain, request))
            if self._launched:
                pending += [(fork, None) for fork in reversed(self._take_launched())]
        return [(chain, request) for chain, request in asking if chain.is_running]

    def _advance(self, chain: Chain, given: Any) -> Sweep | None:
        self._advancing = chain
        try:
            request = chain.advance(given)
        except Exception as error:
            self._advancing = None
            self._fail(chain, error)
            return None
        self._advancing = None
        if chain.is_running:
            self._running[chain] = None
        else:
            self._retire(chain, "finished" if chain.result else "failed")
        return request

    def _answered(
        self, asking: list[tuple[Chain, Sweep]], answer: Answer
    ) -> list[tuple[Chain, Any]]:
        chains = [chain for chain, _ in asking]
        try:
            return list(zip(chains, answer(asking), strict=True))
        except ValueError as error:
            if len(asking) > 1:  # the others must not suffer for it
                return [pair for each in asking for pair in self._answered([each], answer)]
            assert chains[0].step is not None
            self._fail(chains[0], FormatError(f"{chains[0].step.place}: {error}"))
            return []

    def _fail(self, chain: Chain, error: Exception) -> None:
        self.errors.append(error)
        self.abort(other for other in chain.user.activity.chains if other.origin is chain.origin)

    def _take_launched(self) -> list[Chain]:
        launched, self._launched = self._launched, []
        return launched

    def _retire(self, chain: Chain, how: str) -> None:
        self._running.pop(chain, None)
        del chain.user.activity.chains[chain]
        if chain.origin is chain:
            chain.emit("end", chain.root.name, result=how)
