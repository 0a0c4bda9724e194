"""A running copy of a root interaction."""

import collections
import dataclasses
import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pipelines.combat.interactions.charging import ChargeInput
from pipelines.combat.interactions.cooldowns import TIME_SLACK, Timer
from pipelines.combat.interactions.keys import Keys
from pipelines.combat.interactions.program import Call, Jump, Program
from pipelines.combat.interactions.projectiles import Explosion
from pipelines.combat.interactions.roots import Item, Root, Rules
from pipelines.combat.interactions.stats import Stat
from pipelines.support.errors import FormatError

if TYPE_CHECKING:
    from pipelines.combat.interactions.steps.base import Step
    from pipelines.combat.interactions.steps.holding import Wielding

_MOST_INSTANT_STEPS = 10_000
# Forks for hits multiply, so a loop through them must be caught after a few turns.
_STEPS_PER_TURN = _MOST_INSTANT_STEPS // 4

Steps = Generator[Any, Any, Any]
"""Yields None to wait a tick, a root or a step to call it, or a `Sweep` to get its targets."""


class Sweep(NamedTuple):
    """Asks what a selector picks in this tick."""

    selector: Any
    before: float
    after: float
    wants_blocks: bool


@dataclasses.dataclass(eq=False)
class Press:
    """One press of a button, from and until a time.

    Attributes:
        root: What it starts, in place of what the item has for it.
        is_fresh: Whether it has yet to start anything.
        slot: For a swap, the one that is asked for.
    """

    button: str
    time: float
    release_time: float = math.inf
    root: Root | None = None
    is_fresh: bool = True
    slot: int | None = None

    def is_held(self, now: float) -> bool:
        return now < self.release_time - TIME_SLACK


class Activity:
    """What an entity is in the middle of.

    Attributes:
        runner: Runs its chains.
        simulation: Does for them what takes more than one entity, or goes on after them.
        item: What it holds.
        hotbar: The item in each slot.
        slot: The one that it holds.
        presses: The latest of each button.
        new_presses: Those since the last tick.
        chains: Its running chains, in the order of their starts.
        charges: The input side of each charge that it holds.
        guards: The chains that are at a `Wielding` step, with that step.
        cooldowns: The state of each, by its id.
        combos: The entry that each last ran.
        combo_time: When any last did.
    """

    def __init__(self, runner: "Runner", simulation: "Simulator") -> None:
        self.runner, self.simulation = runner, simulation
        self.item: Item | None = None
        self.hotbar: Sequence[Item | None] = ()
        self.slot = 0
        self.presses: dict[str, Press] = {}
        self.new_presses: list[Press] = []
        self.chains: dict[Chain, None] = {}
        self.charges: list[ChargeInput] = []
        self.guards: dict[Chain, Wielding] = {}
        self.cooldowns = collections.defaultdict[str, Timer](Timer)
        self.combos: dict[str, int] = {}
        self.combo_time = -math.inf


class Clock(Protocol):
    """What steps know of the arena."""

    time: float
    tick_rate: float


class Actor(Protocol):
    """What steps know of an entity. `Entity` documents it."""

    id: int
    kind: str
    activity: Activity
    effects: set[str]
    game_mode: str
    movement: set[str]
    latency: int
    last_charge: float
    heading: str | None
    on_ground: bool | None
    has_collided: bool | None

    @property
    def arena(self) -> Clock: ...
    @property
    def position(self) -> np.ndarray: ...
    @property
    def yaw(self) -> np.ndarray: ...
    @property
    def pitch(self) -> np.ndarray: ...
    @property
    def eye_height(self) -> np.ndarray: ...
    @property
    def facing(self) -> float: ...
    @property
    def stats(self) -> Mapping[str, Stat]: ...
    @property
    def health(self) -> float: ...
    @property
    def is_alive(self) -> bool: ...
    @property
    def invulnerable(self) -> bool: ...
    @property
    def is_vulnerable(self) -> bool: ...
    def stat(self, name: str) -> Stat: ...
    def set_stat(self, name: str, value: float) -> None: ...
    def change_inventory(self, changes: Iterable[tuple[str, int]]) -> bool: ...


class Runner(Protocol):
    """What chains know of the scheduler."""

    random: np.random.Generator | None

    def launch(self, chain: "Chain") -> None: ...
    def launch_event(self, chain: "Chain") -> None: ...
    def abort(self, chains: Iterable["Chain"]) -> None: ...
    def emit(
        self, kind: str, entity: Actor | None, name: str, target: Actor | None, /, **details: object
    ) -> None: ...


class Simulator(Protocol):
    """What steps can ask the arena to do for them."""

    def launch(self, chain: "Chain", namespace: str, given: str | Keys) -> None: ...
    def explode(self, explosion: Explosion, centre: np.ndarray, source: Actor) -> None: ...
    def remove(self, entity: Actor) -> None: ...
    def apply_effect(self, entity: Actor, given: str | Keys, source: Actor | None) -> None: ...
    def clear_effect(self, entity: Actor, name: str) -> bool: ...
    def take_slot(self, entity: Actor, slot: int) -> None: ...
    def note_hit(self, entity: Actor) -> float: ...
    def breaks_stamina_itself(self) -> bool: ...


class Context(NamedTuple):
    """What a chain is about. Its forks inherit that.

    Attributes:
        user: The entity that acts.
        target: The entity that was hit, if any.
        block: The cell that was hit, if any.
        point: Where.
        earlier_hits: How many entities the same run of the selector hit before.
        owner: If the user is a projectile, who launched it.
        detail: The part of the target that a projectile hit, such as `Head`.
    """

    user: "Actor"
    item: Item | None
    press: Press
    is_click: bool = False
    target: "Actor | None" = None
    block: tuple[int, ...] | None = None
    point: tuple[float, ...] | None = None
    earlier_hits: int = 0
    owner: "Actor | None" = None
    detail: str | None = None


class Chain:
    """Runs the operations of a root, and those of the roots that it calls.

    Attributes:
        arena: In which it runs.
        context: Its user and its target.
        step: The step that it is at.
        result: Whether its last operation succeeded, once it has ended. Otherwise None.
        wakes_at: The time until which it only waits.
        standing_rules: Those of the steps that are waiting for the one that it is at.
    """

    def __init__(self, root: Root, context: Context, parent: "Chain | None" = None) -> None:
        self.root, self.context = root, context
        self.user, self.arena = context.user, context.user.arena
        self.runner, self.simulation = self.user.activity.runner, self.user.activity.simulation
        self.standing_rules: tuple[Rules, ...] = ()
        self._origin = parent.origin if parent else None  # not itself, which would be a cycle
        self.step: Step | None = None
        self.result: bool | None = None
        self._instant_steps: int = parent._instant_steps if parent else 0
        self._hitting_steps: tuple[Any, ...] = parent._hitting_steps if parent else ()
        self._since, self._carry = self.arena.time, 0.0
        self.wakes_at, self._must_stop = 0.0, False
        self._frames = [self._run(root.operations)]

    @property
    def origin(self) -> "Chain":
        """The chain that a button started, of which this is a fork; or itself."""
        return self._origin or self

    @property
    def owner(self) -> "Actor":
        """The user or, if that is a projectile, who launched it."""
        return self.context.owner or self.user

    @property
    def is_running(self) -> bool:
        return self.result is None

    @property
    def elapsed(self) -> float:
        """The seconds that the step has run, with what the one before it overshot."""
        return self.arena.time - self._since + self._carry

    def emit(
        self, kind: str, name: str = "", target: "Actor | None" = None, **details: object
    ) -> None:
        """Adds an event of this chain's user to the tick's."""
        self.runner.emit(kind, self.user, name, target, **details)

    def has_lasted(self, seconds: float) -> bool:
        return self.elapsed >= seconds - TIME_SLACK

    def spend(self, seconds: float) -> None:
        """Takes a step's run time from `elapsed`. The rest is the next step's."""
        self._since, self._carry = self.arena.time, max(self.elapsed - seconds, 0)

    def wait(self, seconds: float) -> Steps:
        self.wakes_at = self._since + seconds - self._carry - 2 * TIME_SLACK
        while not self.has_lasted(seconds):
            yield
        self.spend(seconds)

    def fork(self, root: Root, keeps_time: bool = False, **changes: Any) -> "Chain":
        """Starts a chain that runs beside this one, with some changes to the context."""
        fork = Chain(root, self.context._replace(**changes), self)
        fork._carry = self.elapsed if keeps_time else 0.0
        if "point" in changes:
            fork.follow_from(self)
        self.runner.launch(fork)
        return fork

    def follow_from(self, hitter: "Chain | None") -> None:
        """Counts this chain, which a hit started, towards a loop of the chain that made the hit."""
        if hitter:
            is_loop = hitter.step in hitter._hitting_steps
            self._instant_steps = hitter._instant_steps + _STEPS_PER_TURN * is_loop
            self._hitting_steps = (*hitter._hitting_steps, hitter.step)

    def advance(self, answer: Any = None) -> Sweep | None:
        """Runs until a step waits for the next tick or for targets, or until the end."""
        while self._frames:
            try:
                request = self._frames[-1].send(answer)
            except StopIteration as ending:
                self._frames.pop()
                answer = ending.value
                continue
            if self._must_stop:
                self.abort()
                return None
            if request is None:
                self._instant_steps, self._hitting_steps = 0, ()
            if request is None or isinstance(request, Sweep):
                return request
            self._frames.append(self._run(request.operations))
            answer = None
        self.result, self.step = answer, None
        return None

    def abort(self) -> None:
        while self._frames:
            self._frames.pop().close()
        self.result, self.step = False, None

    def stop_soon(self) -> None:
        """Aborts it from within one of its own steps, once that has acted."""
        self._must_stop = True

    def _run(self, operations: Program) -> Steps:
        place, succeeded = 0, True
        while place < len(operations) and not self._must_stop:
            operation, place = operations[place], place + 1
            if isinstance(operation, Jump):
                place = operation.target
            elif isinstance(operation, Call):
                succeeded = yield operation.reference.follow()
            else:
                self._begin(operation.step)
                label, succeeded = yield from operation.step.run(self)
                if label is not None and operation.labels:
                    place = operation.labels[label]
        return succeeded and not self._must_stop

    def _begin(self, step: "Step") -> None:
        self.step = step
        self._instant_steps += 1
        if self._instant_steps > _MOST_INSTANT_STEPS:
            raise FormatError(f"{step.place}: the chain loops through here without time passing")
        self.runner.emit("step", self.user, step.name, self.context.target, type=step.type)
        for what in step.unknown:
            self.emit("unknown", what, place=step.place)
