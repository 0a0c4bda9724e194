"""Root interactions, which are the entry points of chains, and the items that name them."""

import functools
from typing import NamedTuple

from pipelines.combat.interactions.cooldowns import Cooldown
from pipelines.combat.interactions.keys import ROOT, Keys
from pipelines.combat.interactions.program import Program, compile_program
from pipelines.combat.interactions.stats import Modifier, read_modifiers

BUTTONS = ("Primary", "Secondary", "Ability1", "Ability2", "Ability3", "Use", "Pick")

SWAP_FROM, SWAP_TO = "SwapFrom", "SwapTo"

_USUAL_COOLDOWN = 0.35  # of buttons; other inputs have none


def check_button(button: str) -> None:
    if button not in BUTTONS:
        raise ValueError(f"a button is one of {', '.join(BUTTONS)}, not {button!r}")


class Rules(NamedTuple):
    """The buttons whose chains a chain yields to, or prevails over."""

    blocked_by: tuple[str, ...] | None  # None leaves it to the input
    blocking: tuple[str, ...]
    interrupted_by: tuple[str, ...]
    interrupting: tuple[str, ...]

    @classmethod
    def read(cls, keys: Keys) -> "Rules":
        rules = keys.within("Rules")
        others = map(rules.strings, ("Blocking", "InterruptedBy", "Interrupting"))
        return cls(rules.strings("BlockedBy") if "BlockedBy" in rules else None, *others)

    def blockers_of(self, own_input: str) -> tuple[str, ...]:
        """Buttons wait for each other and for a swap, while a swap waits only for another."""
        if self.blocked_by is not None:
            return self.blocked_by
        return (*BUTTONS, SWAP_FROM) if own_input in BUTTONS else (SWAP_FROM,)


class Root:
    """A list of interactions that run in order.

    Attributes:
        name: Its id, or its parent's. An inline one without a parent has none.
    """

    def __init__(self, name: str, keys: Keys) -> None:
        self.name, self.rules = name, Rules.read(keys)
        self._cooldown = Cooldown.read(keys)
        self.cooldown = (
            _USUAL_COOLDOWN if self._cooldown.seconds is None else self._cooldown.seconds
        )
        self.cooldown_name = self._cooldown.id or name
        self.cooldown_id: str = self.cooldown_name or keys.place
        self.click_bypasses_cooldown = self._cooldown.click_bypasses
        self.requires_new_click: bool = keys.flag("RequireNewClick")
        self.click_timeout = keys.number("ClickQueuingTimeout", least=0)
        self._interactions = list(keys.listed("Interactions").references().values())

    def cooldown_for(self, own_input: str) -> Cooldown:
        seconds = self.cooldown if own_input in BUTTONS else self._cooldown.seconds or 0.0
        return self._cooldown._replace(seconds=seconds)

    @functools.cached_property
    def operations(self) -> Program:
        """What it compiles to. Each prints as one line."""
        return compile_program(self._interactions)


class Item:
    """What an item starts for each button, and puts in for each variable."""

    def __init__(self, name: str, keys: Keys) -> None:
        self.name = name
        self.roots = keys.within("Interactions").references(ROOT)
        self.variables = keys.within("InteractionVars").references(ROOT)
        self._tags = keys.within("Tags")
        self._keys = keys

    @property
    def is_weapon(self) -> bool:
        return "Weapon" in self._keys or "Weapon" in self.tags

    @functools.cached_property
    def modifiers(self) -> list[Modifier]:
        """How it moves the limits of its holder's stats."""
        return read_modifiers(self._keys.within("Weapon").within("StatModifiers"))

    @functools.cached_property
    def stats_to_clear(self) -> tuple[str, ...]:
        """The stats that go to their minimum when it is taken in hand."""
        return self._keys.within("Weapon").strings("EntityStatsToClear")

    @functools.cached_property
    def tags(self) -> frozenset[str]:
        """`{"Type": ["Wood"]}` gives `Type`, `Wood` and `Type=Wood`."""
        pairs = [(key, value) for key in self._tags.tree for value in self._tags.strings(key)]
        return frozenset([*self._tags.tree, *(tag for k, v in pairs for tag in (v, f"{k}={v}"))])
