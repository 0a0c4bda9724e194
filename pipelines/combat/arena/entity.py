"""One entity of an arena."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxcore import Box
from pipelines.combat.arena.roster import BodyRow
from pipelines.combat.arena.vitals import Vitals
from pipelines.combat.interactions.assets import InteractionAssets
from pipelines.combat.interactions.chain import Activity, Press
from pipelines.combat.interactions.charging import ChargeInput
from pipelines.combat.interactions.damage import take_damage
from pipelines.combat.interactions.roots import SWAP_FROM, Item, check_button
from pipelines.combat.interactions.stats import HEALTH, UNSET, Stat
from pipelines.combat.interactions.steps.handling import SLOTS
from pipelines.device.inputs import require

if TYPE_CHECKING:
    from pipelines.combat.arena.simulation import Simulation

_NO_ITEMS: tuple[Item | None, ...] = (None,) * SLOTS


class _BodyField:
    """An entity's row in one array of its arena's `bodies`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, entity: Entity, owner: type | None = None) -> np.ndarray:
        if entity is None:
            return self
        return entity.place.read(self._name)

    def __set__(self, entity: Entity, value: ArrayLike) -> None:
        field = getattr(entity.place.roster.arrays, self._name)
        if np.shape(value) != field.shape[1:]:
            raise ValueError(f"{self._name} must have the shape {field.shape[1:]}, not {value!r}")
        field[entity.row] = require(value, self._name)


class Entity:
    """A body with stats and buttons. `Arena.spawn` makes one. Its attributes may be set.

    Attributes:
        id: Names it in events. No other entity of its arena ever has it.
        kind: `Player`, `Npc`, `ItemDrop` or `Projectile`.
        position: Of its feet, as a copy. `yaw`, `pitch` and `eye_height` are as in `Bodies` too.
        body_yaw: Which way it guards, if that is not where it looks.
        effects: The names of its active effects.
        inventory: Items by id, or None for an endless supply of everything.
        game_mode: For conditions.
        movement: Which of `Jumping`, `Swimming`, `Crouching`, `Running`, `Flying`, `Gliding` and
            `Climbing` it is.
        heading: Which way it walks, such as `Forward` or `BackLeft`, or None if it stands.
        on_ground: Whether it has landed from a push. With None that is worked out from the push.
        has_collided: Whether a push has run it into something. With None, it has if any entity is
            within 1.5 blocks.
        parts: The boxes by name, such as `Head`, that projectiles meet in place of its hitbox.
        latency: The ticks that the reports of its charges take to reach the server side.
        last_charge: For how many seconds it had charged at its last release.
        activity: Its presses, chains and cooldowns. Like `place`, `vitals` and `simulation`, it is
            for the arena, and not for callers.
    """

    position, yaw, pitch, eye_height = _BodyField(), _BodyField(), _BodyField(), _BodyField()

    def __init__(
        self, simulation: Simulation, number: int, kind: str, stats: Mapping[str, Stat]
    ) -> None:
        self.arena, self.simulation, self.id = simulation.arena, simulation, number
        self.activity = Activity(simulation.scheduler, simulation)
        self.place = BodyRow(simulation.roster)
        self.vitals = Vitals(self, stats, simulation.stat_types)
        self.kind: str = kind
        self.body_yaw: float | None = None
        self.effects: set[str] = set()
        self.inventory: collections.Counter[str] | None = None
        self.game_mode, self.movement = "Adventure", set[str]()
        self.latency, self.last_charge = 0, 0.0
        self.heading: str | None = None
        self.on_ground: bool | None = None
        self.has_collided: bool | None = None
        self.parts: Mapping[str, Box] = MappingProxyType({})

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id}, health {self.health:g}>"

    @property
    def row(self) -> int:
        """Its index in the arena's `entities` and `bodies`, which a removal may change."""
        if self.place.row is None:
            raise ValueError(f"the entity {self.id} has been removed")
        return self.place.row

    @property
    def facing(self) -> float:
        """The yaw of its body: `body_yaw`, or else that of its look."""
        return float(self.yaw) if self.body_yaw is None else self.body_yaw

    @property
    def stats(self) -> Mapping[str, Stat]:
        """Its stats by id, to read. `set_stat` changes one."""
        return MappingProxyType(self.vitals.stats)

    @property
    def health(self) -> float:
        """The value of its `Health` stat."""
        return self.vitals.stats[HEALTH].value

    @property
    def is_alive(self) -> bool:
        """Whether it is in the arena, with more than the least health."""
        health = self.vitals.stats[HEALTH]
        return self.place.row is not None and health.value > health.minimum

    @property
    def invulnerable(self) -> bool:
        """Whether it is kept from harm. It can be set."""
        return self.vitals.is_invulnerable

    @invulnerable.setter
    def invulnerable(self, is_so: bool) -> None:
        self.vitals.is_invulnerable = bool(is_so)
        self.vitals.update_vulnerable()

    @property
    def is_vulnerable(self) -> bool:
        """Whether it is alive, and neither `invulnerable` nor protected by an effect."""
        return self.is_alive and not self.vitals.is_protected

    @property
    def item(self) -> str | None:
        """The id of what it holds. Setting it is at once, and aborts the chains that say so."""
        return self.activity.item.name if self.activity.item else None

    @item.setter
    def item(self, name: str | None) -> None:
        self.hotbar = (
            *self.hotbar[: self.activity.slot],
            name,
            *self.hotbar[self.activity.slot + 1 :],
        )

    @property
    def hotbar(self) -> tuple[str | None, ...]:
        """The ids of the items in its nine slots. It can be set, to nine or fewer."""
        return tuple(item.name if item else None for item in self.activity.hotbar)

    @hotbar.setter
    def hotbar(self, names: Sequence[str | None]) -> None:
        self.activity.hotbar = find_hotbar(self.arena.assets, names)
        self.simulation.take_slot(self, self.slot)

    @property
    def slot(self) -> int:
        """The place in its `hotbar` of what it holds. `swap` changes it."""
        return self.activity.slot

    def swap(self, slot: int) -> None:
        """Asks for another slot of the hotbar, from the next tick.

        That starts the held item's `SwapFrom` root, unless a running chain blocks it, and the slot
        changes when the root says so.

        Args:
            slot: From 0 to 8.
        """
        if slot not in range(SLOTS):
            raise ValueError(f"a slot is from 0 to {SLOTS - 1}, not {slot!r}")
        if slot != self.activity.slot:
            press = Press(SWAP_FROM, self.arena.time, self.arena.time, slot=int(slot))
            self.activity.presses[SWAP_FROM] = press
            self.simulation.buttons.note(self, press)

    def apply_effect(self, name: str) -> None:
        """Gives it an effect, which acts and ends as its asset says.

        Args:
            name: The effect's id.
        """
        self.activity.runner.emit("effect", None, name, self)
        self.simulation.apply_effect(self, name, source=None)

    @property
    def is_busy(self) -> bool:
        """Whether any chain of its own is running."""
        return bool(self.activity.chains)

    @property
    def is_guarding(self) -> bool:
        """Whether it holds a guard up."""
        return bool(self.activity.guards)

    @property
    def charge(self) -> ChargeInput | None:
        """The charge that it holds, with its `progress` and `mouse_sensitivity`."""
        return self.activity.charges[-1] if self.activity.charges else None

    @property
    def speed_multiplier(self) -> float:
        """How much its running steps would slow it down."""
        return min(
            (chain.step.speed_multiplier for chain in self.activity.chains if chain.step), default=1
        )

    def press(
        self, button: str = "Primary", hold: float = math.inf, root: str | None = None
    ) -> None:
        """Presses a button from the next tick.

        Args:
            button: `Primary`, `Secondary`, `Ability1` to `Ability3`, `Use` or `Pick`.
            hold: The seconds after which it is released, exactly. By default `release` does that.
            root: The root interaction to start, in place of the item's.
        """
        if not hold >= 0:
            raise ValueError(f"hold must be 0 seconds or more, not {hold!r}")
        chosen, now = None if root is None else self.arena.assets.root(root), self.arena.time
        self.release(button)
        self.activity.presses[button] = Press(button, now, now + hold, chosen)
        self.simulation.buttons.note(self, self.activity.presses[button])

    def release(self, button: str = "Primary") -> None:
        """Releases a button from the next tick.

        Args:
            button: As for `press`.
        """
        check_button(button)
        if press := self.activity.presses.get(button):
            press.release_time = min(press.release_time, self.arena.time)

    def stat(self, name: str) -> Stat:
        """Reads a stat.

        Args:
            name: The stat's id.

        Returns:
            Its value and bounds. One that the entity does not have is 0, and without bounds.
        """
        return self.vitals.stats.get(name, UNSET)

    def set_stat(self, name: str, value: float) -> None:
        """Sets a stat within its bounds. At the least health it dies, and above that it lives.

        Args:
            name: The stat's id.
            value: It is clamped to the bounds.
        """
        if math.isnan(value):
            raise ValueError(f"the stat {name} must be a number, not {value}")
        self.vitals.change(name, value)

    def change_inventory(self, changes: Iterable[tuple[str, int]]) -> bool:
        """Adds and takes items in turn: all of them, or none.

        Args:
            changes: Pairs of an item's id and how many to add, which is negative to take.

        Returns:
            False if any item was lacking.
        """
        if self.inventory is None:
            return True
        changed = collections.Counter(self.inventory)
        for name, change in changes:
            changed[name] += change
            if changed[name] < 0:
                return False
        self.inventory = +changed
        return True

    def damage(
        self,
        amount: float,
        cause: str = "Physical",
        source: Entity | None = None,
        knockback: float = 0,
    ) -> None:
        """Hurts the entity, as a fall or an arrow would.

        Args:
            amount: The damage before its guard.
            cause: What its guard's modifiers go by.
            source: Who dealt it. Only a hit from someone meets the guard.
            knockback: The force to report.
        """
        if not 0 <= amount < math.inf:
            raise ValueError(f"damage must be finite and 0 or more, not {amount!r}")
        if self.is_vulnerable:
            take_damage(self, {cause: amount}, source, knockback)


def find_hotbar(assets: InteractionAssets, names: Sequence[str | None]) -> tuple[Item | None, ...]:
    if isinstance(names, str) or len(names) > SLOTS:
        raise ValueError(f"a hotbar is a list of up to {SLOTS} items, not {names!r}")
    items = (None if name is None else assets.item(name) for name in names)
    return (*items, *_NO_ITEMS)[:SLOTS]
