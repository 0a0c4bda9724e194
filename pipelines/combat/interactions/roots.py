"""Root interactions, which are the entry points of chains, and the items that name them."""

import functools
from typing import NamedTuple

from pipelines.combat.interactions.keys import ROOT, Keys
from pipelines.combat.interactions.program import Program, compile_program

BUTTONS = ("Primary", "Secondary", "Ability1", "Ability2", "Ability3", "Use", "Pick")

_USUAL_COOLDOWN = 0.35


class Rules(NamedTuple):
    """The buttons whose chains a chain yields to, or prevails over."""

    blocked_by: tuple[str, ...]
    blocking: tuple[str, ...]
    interrupted_by: tuple[str, ...]
    interrupting: tuple[str, ...]

    @classmethod
    def read(cls, keys: Keys) -> "Rules":
        rules = keys.within("Rules")
        others = map(rules.strings, ("Blocking", "InterruptedBy", "Interrupting"))
        return cls(rules.strings("BlockedBy", BUTTONS), *others)


class Root:
    """A list of interactions that run in order.

    Attributes:
        name: Its id, or its parent's. An inline one without a parent has none.
    """

    def __init__(self, name: str, keys: Keys) -> None:
        self.name, self.rules = name, Rules.read(keys)
        cooldown = keys.within("Cooldown")
        self.cooldown = cooldown.number("Cooldown", _USUAL_COOLDOWN, least=0)
        self.cooldown_id: str = cooldown.text("Id", name or keys.place)
        self.click_bypasses_cooldown: bool = cooldown.flag("ClickBypass")
        self.requires_new_click: bool = keys.flag("RequireNewClick")
        self.click_timeout = keys.number("ClickQueuingTimeout", least=0)
        self._interactions = keys.sequence("Interactions")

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

    @functools.cached_property
    def tags(self) -> frozenset[str]:
        """`{"Type": ["Wood"]}` gives `Type`, `Wood` and `Type=Wood`."""
        pairs = [(key, value) for key in self._tags.tree for value in self._tags.strings(key)]
        return frozenset([*self._tags.tree, *(tag for k, v in pairs for tag in (v, f"{k}={v}"))])
