"""Reads the keys of an asset, such that every error names its file and key."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipelines.combat.interactions.spelling import SpellingCheck
from pipelines.formats import trees
from pipelines.support.errors import FormatError, reading

INTERACTION, ROOT, ITEM = "Interactions", "RootInteractions", "Items"
"""The namespaces, by their folders."""

NOUNS = {INTERACTION: "interaction", ROOT: "root interaction", ITEM: "item"}

STAT, EFFECT = "Entity/Stats", "Entity/Effects"
CONFIG, PROJECTILE, MODEL = "ProjectileConfigs", "Projectiles", "Models"
"""The namespaces whose assets are read only once they are needed."""

ALL_NOUNS = NOUNS | {
    STAT: "stat",
    EFFECT: "effect",
    CONFIG: "projectile config",
    PROJECTILE: "projectile",
    MODEL: "model",
}


@dataclasses.dataclass(eq=False)
class Reference:
    """An id or an inline asset. Loading fills in its `target`, or else what it `lacks`."""

    namespace: str
    given: str | dict[str, Any]
    place: str
    target: Any = None
    lack: str = ""
    resolve: Callable[[], None] | None = None  # for one that is made after the loading

    def follow(self) -> Any:
        if self.target is None and self.resolve:
            self.resolve()
        if self.target is None:
            raise FormatError(f"{self.place}: {self.lack}")
        return self.target


@dataclasses.dataclass(frozen=True)
class Keys:
    """An object of an asset, with all that it inherits.

    Attributes:
        tree: As parsed.
        place: Its file, and the keys that lead to it there.
        refer: Makes a reference from a namespace, what is written and its place.
        inherited: The places of the keys that come from a parent.
        spelling: Is told of every key that is looked for.
    """

    tree: dict[str, Any]
    place: str
    refer: Callable[[str, Any, str], Reference]
    inherited: Mapping[str, str] = dataclasses.field(default_factory=dict)
    spelling: SpellingCheck = dataclasses.field(default_factory=SpellingCheck, compare=False)

    def __contains__(self, key: str) -> bool:
        self.spelling.note(key, self.tree, self.place_of)
        return self.tree.get(key) is not None

    def error(self, problem: str) -> FormatError:
        return FormatError(f"{self.place}: {problem}")

    def flag(self, key: str, default: bool | None = False) -> Any:
        return self._read(trees.field, key, bool, default)

    def text(self, key: str, default: str | None = None) -> Any:
        return self._read(trees.field, key, str, default)

    def number(self, key: str, default: float = 0, least: float = -math.inf) -> float:
        return self._read(trees.number, key, default, least)

    def angle(self, key: str) -> float:
        return math.radians(self.number(key))

    def vector(self, key: str) -> tuple[float, float, float]:
        parts = self.within(key)
        return parts.number("X"), parts.number("Y"), parts.number("Z")

    def choice(self, key: str, choices: Sequence[str]) -> str:
        return self._read(trees.choice, key, choices)

    def strings(self, key: str, default: Sequence[str] = ()) -> tuple[str, ...]:
        listed = self._read(trees.field, key, list, list(default))
        with reading(self.place):
            return trees.strings(listed, key)

    def within(self, key: str) -> "Keys":
        """Returns the object under a key, which is empty if it is absent."""
        return self._part(key, self._read(trees.field, key, dict, {}))

    def listed(self, key: str) -> "Keys":
        """Returns the list under a key, as an object whose keys are its places."""
        items = self._read(trees.field, key, list, [])
        return self._part(key, {f"[{n}]": item for n, item in enumerate(items)})

    def objects(self, key: str) -> list["Keys"]:
        items = self.listed(key)
        return list(map(items.within, items.tree))

    def amounts(self, key: str) -> dict[str, float]:
        amounts = self.within(key)
        return {name: amounts.number(name) for name in amounts.tree}

    def reference(self, key: str, namespace: str = INTERACTION) -> Reference | None:
        if key not in self:
            return None
        if not isinstance(self.tree[key], str | dict):
            raise self.error(f"{key} must be the id of, or an inline, {NOUNS[namespace]}")
        return self.refer(namespace, self.tree[key], self.place_of(key))

    def id_or_keys(self, key: str) -> "str | Keys":
        """Returns an id or an inline asset, of a kind that is looked up only once it is needed."""
        return self.within(key) if isinstance(self.tree.get(key), dict) else self.text(key, "")

    def references(self, namespace: str = INTERACTION) -> dict[str, Reference]:
        """Takes every value of this object for a reference."""
        found = zip(
            self.tree,
            map(functools.partial(self.reference, namespace=namespace), self.tree),
            strict=True,
        )
        return {key: reference for key, reference in found if reference}

    def sequence(self, key: str, namespace: str = INTERACTION) -> list[Reference]:
        """Returns a list of references, which must not be empty."""
        if not (references := self.listed(key).references(namespace)):
            raise self.error(f"{key} must list at least one {NOUNS[namespace]}")
        return list(references.values())

    def _part(self, key: str, tree: trees.Tree) -> "Keys":
        return Keys(tree, self.place_of(key), self.refer, spelling=self.spelling)

    def _read(self, read: Callable[..., Any], key: str, *arguments: Any) -> Any:
        self.spelling.note(key, self.tree, self.place_of)
        with reading(self.place):
            return read(self.tree, key, *arguments)

    def place_of(self, key: str) -> str:
        if key in self.inherited:
            return self.inherited[key]
        if key.startswith("["):
            return self.place + key
        return f"{self.place}: {key}" if self.place.endswith(".json") else f"{self.place}.{key}"


def name_of(given: str | Keys) -> str:
    """Returns the id of an asset that is named, or written inline.

    An inline asset goes by its parent's id.
    """
    return given if isinstance(given, str) else given.text("Parent", "")
