"""One entity of an arena."""

import collections
import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from pipelines.interactions.chain import Chain, Press
from pipelines.interactions.charging import ChargeInput
from pipelines.interactions.damage import take_damage
from pipelines.interactions.roots import BUTTONS, Item
from pipelines.interactions.stats import HEALTH, STAMINA, UNSET, Stat
from pipelines.interactions.steps.holding import STAMINA_BROKEN, Wielding
from pipelines.queries.rows import require

if TYPE_CHECKING:
    from pipelines.arena.arena import Arena


class _BodyField:
    """An entity's row in one array of its arena's `bodies`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, entity: "Entity", owner: type | None = None) -> Any:
        if entity is None:
            return self
        if entity._row is None:
            return getattr(entity._last_body, self._name)[0].copy()
        return getattr(entity.arena._bodies, self._name)[entity._row].copy()

    def __set__(self, entity: "Entity", value: Any) -> None:
        field = getattr(entity.arena._bodies, self._name)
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
        effects: The names of its active effects. None runs out by itself.
        inventory: Items by id, or None for an endless supply of everything.
        game_mode: For conditions.
        movement: Which of `Jumping`, `Swimming`, `Crouching`, `Running` and `Flying` it is.
        latency: The ticks that the reports of its charges take to reach the server side.
        last_charge: The seconds of its last release.
    """

    position, yaw, pitch, eye_height = _BodyField(), _BodyField(), _BodyField(), _BodyField()

    def __init__(self, arena: "Arena", number: int, kind: str, stats: dict[str, Stat]) -> None:
        self.arena, self.id = arena, number
        self.kind: str = kind
        self.body_yaw: float | None = None
        self.effects: set[str] = set()
        self.inventory: collections.Counter[str] | None = None
        self.game_mode, self.movement = "Adventure", set[str]()
        self.latency, self.last_charge = 0, 0.0
        self._row: int | None = None
        self._last_body: Any = None  # once it is removed, for the arrows that it left in the air
        self._stats, self._is_invulnerable = stats, False
        self._item: Item | None = None
        self._presses: dict[str, Press] = {}  # the latest of each button
        self._new_presses: list[Press] = []
        self._chains: dict[Chain, None] = {}
        self._charges: list[ChargeInput] = []
        self._guards: dict[Chain, Wielding] = {}
        self._cooldowns: dict[str, float] = {}  # when each ends
        self._combos: dict[str, int] = {}  # the entry that each last ran
        self._combo_time = -math.inf

    def __repr__(self) -> str:
        return f"<{self.kind} {self.id}, health {self.health:g}>"

    @property
    def row(self) -> int:
        """Its place in the arena's `entities` and `bodies`, which a removal may change."""
        if self._row is None:
            raise ValueError(f"the entity {self.id} has been removed")
        return self._row

    @property
    def facing(self) -> float:
        return self.yaw if self.body_yaw is None else self.body_yaw

    @property
    def stats(self) -> Mapping[str, Stat]:
        return MappingProxyType(self._stats)

    @property
    def health(self) -> float:
        return self._stats[HEALTH].value

    @property
    def is_alive(self) -> bool:
        return self._row is not None and self._stats[HEALTH].value > self._stats[HEALTH].minimum

    @property
    def invulnerable(self) -> bool:
        return self._is_invulnerable

    @invulnerable.setter
    def invulnerable(self, is_so: bool) -> None:
        self._is_invulnerable = bool(is_so)
        self.arena._bodies.vulnerable[self.row] = self.is_vulnerable

    @property
    def is_vulnerable(self) -> bool:
        return self.is_alive and not self._is_invulnerable

    @property
    def item(self) -> str | None:
        """The id of what it holds. A change aborts the chains whose steps say so."""
        return self._item.name if self._item else None

    @item.setter
    def item(self, name: str | None) -> None:
        item = None if name is None else self.arena.assets.item(name)
        if item is not self._item:
            self._item = item
            self.arena._abort(c for c in self._chains if c.step and c.step.cancels_on_item_change)

    @property
    def is_busy(self) -> bool:
        """Whether any chain of its own is running."""
        return bool(self._chains)

    @property
    def is_guarding(self) -> bool:
        return bool(self._guards)

    @property
    def charge(self) -> ChargeInput | None:
        """The charge that it holds, with its `progress` and `mouse_sensitivity`."""
        return self._charges[-1] if self._charges else None

    @property
    def speed_multiplier(self) -> float:
        """How much its running steps would slow it down."""
        return min((chain.step.speed_multiplier for chain in self._chains if chain.step), default=1)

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
        self._presses[button] = Press(button, now, now + hold, chosen)
        self.arena._buttons.note(self, self._presses[button])

    def release(self, button: str = "Primary") -> None:
        if button not in BUTTONS:
            raise ValueError(f"a button is one of {', '.join(BUTTONS)}, not {button!r}")
        if press := self._presses.get(button):
            press.release_time = min(press.release_time, self.arena.time)

    def stat(self, name: str) -> Stat:
        """One that it does not have is 0, and without bounds."""
        return self._stats.get(name, UNSET)

    def set_stat(self, name: str, value: float) -> None:
        """Sets a stat within its bounds. At the least health it dies, and above that it lives."""
        former, maximum, minimum = self.stat(name)
        if math.isnan(value):
            raise ValueError(f"the stat {name} must be a number, not {value}")
        value = min(max(value, minimum), maximum)
        self._stats[name] = Stat(value, maximum, minimum)
        if value != former:
            self.arena._emit("stat", self, name, None, {"value": value, "change": value - former})
        if name == STAMINA and value > 0:
            self.effects.discard(STAMINA_BROKEN)
        if name == HEALTH and (former > minimum) != (value > minimum):
            self.arena._bodies.vulnerable[self.row] = self.is_vulnerable
            if not self.is_alive:
                self.arena._emit("death", self, "", None, {})
                self.arena._abort(self._chains)

    def change_inventory(self, changes: Iterable[tuple[str, int]]) -> bool:
        """Adds and takes items in turn. If any is lacking, it changes nothing and is False."""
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
        source: "Entity | None" = None,
        knockback: float = 0,
    ) -> None:
        """Hurts it, as a fall or an arrow would. Only a hit from a `source` meets its guard."""
        if not 0 <= amount < math.inf:
            raise ValueError(f"damage must be finite and 0 or more, not {amount!r}")
        if self.is_vulnerable:
            take_damage(self, {cause: amount}, source, knockback)
