"""Loads packs of interactions, root interactions and items."""

from __future__ import annotations

import collections
import difflib
import warnings
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pipelines.combat.interactions.effects import Effect
from pipelines.combat.interactions.inheritance import inherit
from pipelines.combat.interactions.keys import (
    ALL_NOUNS,
    CONFIG,
    EFFECT,
    INTERACTION,
    ITEM,
    MODEL,
    NOUNS,
    PROJECTILE,
    ROOT,
    STAT,
    Keys,
    Reference,
)
from pipelines.combat.interactions.projectiles import (
    read_config,
    read_hitbox,
    read_older_projectile,
)
from pipelines.combat.interactions.roots import Item, Root
from pipelines.combat.interactions.spelling import SpellingCheck
from pipelines.combat.interactions.stats import StatType
from pipelines.combat.interactions.steps.registry import Action, make_step
from pipelines.formats.hytale.packs import Asset, find_assets
from pipelines.formats.opening import BlockSources, definition_paths
from pipelines.formats.trees import Tree
from pipelines.support.errors import AssetWarning, FormatError

EXAMPLE_PACK = Path(__file__).parent / "example"
"""Our own pack: `Ash_Staff`, `Buckler`, `Ember_Wand`, `Fan_Bow`, `Sling` and `Thorn_Dagger`."""

_LONGEST_LINEAGE = 64
_MOST_NAMED = 30  # in one warning

_READERS: dict[str, Callable[[str, Keys], object]] = {
    ROOT: Root,
    ITEM: Item,
    STAT: StatType,
    EFFECT: Effect,
    CONFIG: read_config,
    PROJECTILE: read_older_projectile,
    MODEL: read_hitbox,
}

_Id = tuple[str, str, int]  # a namespace, an id in lower case, and which pack's


class _AssetDefinition(NamedTuple):
    name: str = ""
    keys: Keys | None = None
    value: Any = None
    lack: str = ""


class InteractionAssets:
    """The interactions, roots, items, stats, effects and projectiles of some packs.

    Ids do not mind case. One that no pack has gets a warning here, and is an error only when a
    chain reaches it.

    Args:
        packs: Folders or zip files with `Server/Item` in them. Later ones override earlier ones.
        types: Your own values of `Type`. Each is a function that takes the running `Chain` and the
            step's keys, acts, and returns False to fail or a `Branch` to take. It may replace a
            type that is built in.

    Attributes:
        missing: For each id that is referred to and absent, one place that refers to it.

    Raises:
        FormatError: For an asset that is wrong in itself, with its file and key.
    """

    def __init__(self, packs: BlockSources, types: Mapping[str, Action] | None = None) -> None:
        self.missing: dict[str, str] = {}
        self._types, self._unknown_types = dict(types or {}), dict[str, None]()
        self._files: dict[tuple[str, str], list[Asset]] = collections.defaultdict(list)
        self._definitions: dict[_Id, _AssetDefinition] = {}
        self._inline: dict[tuple[str, int], Reference] = {}
        self._unresolved: collections.deque[Reference] = collections.deque()
        self._unreadable: list[str] = []
        self._spelling = SpellingCheck()
        self._empty_roots: list[str] = []
        on_demand = ALL_NOUNS.keys() - NOUNS.keys()
        for pack in definition_paths(packs):
            for key, asset in find_assets(pack, NOUNS, "interactions or items", on_demand).items():
                self._files[key].append(asset)
        for (namespace, name), versions in list(self._files.items()):
            if namespace in NOUNS:
                self._named((namespace, name, len(versions) - 1), ())
        self._resolve_all()
        self._warn()

    def __repr__(self) -> str:
        counts = collections.Counter(namespace for namespace, _ in self._files)
        listed = ", ".join(f"{noun}s: {counts[namespace]:,}" for namespace, noun in NOUNS.items())
        return f"<InteractionAssets {listed}, missing: {len(self.missing):,}>"

    def root(self, name: str) -> Root:
        """Finds a root interaction.

        Args:
            name: Its id, in any case.

        Returns:
            The root. Its `operations` list what it compiles to.
        """
        return self._get(ROOT, name)

    def item(self, name: str) -> Item:
        """Finds an item.

        Args:
            name: Its id, in any case.

        Returns:
            The item, with its `roots` by button.
        """
        return self._get(ITEM, name)

    def tags_of(self, name: str) -> frozenset[str]:
        """Finds the tags of an item or a block.

        Args:
            name: Its id, in any case.

        Returns:
            The tags; none if there is no such item.
        """
        found = self._definitions.get(self._latest(ITEM, name), _AssetDefinition()).value
        return found.tags if found else frozenset()

    def weapons(self) -> list[str]:
        """Lists the items that have a `Weapon` key or tag, without the templates.

        Returns:
            Their ids, in order. If no item is marked so, those of all that have a root.
        """
        latest = (self._latest(ITEM, name) for kind, name in self._files if kind == ITEM)
        items = [item for key in latest if (item := self._definitions[key].value)]
        items = [item for item in items if not item.name.lower().startswith("template_")]
        marked = [item for item in items if item.is_weapon]
        return sorted(item.name for item in marked or filter(lambda item: item.roots, items))

    def _find(self, namespace: str, given: str | Keys) -> Any:
        """Returns an asset of a kind that is read on demand, or None if no pack has it."""
        if isinstance(given, Keys):
            found = self._refer(namespace, given.tree, given.place)
            self._resolve_all()
            return found.target
        if (key := self._latest(namespace, given))[2] < 0:
            return None
        if key not in self._definitions:
            self._asset(key).tree  # noqa: B018  (as it is needed now, it must be JSON)
            self._named(key, ())
            self._resolve_all()
        return self._definitions[key].value

    def _resolve_all(self) -> None:
        while self._unresolved:
            self._resolve(self._unresolved.popleft())
        _warn_of("these keys are not known, and are ignored: {}", self._spelling.new_findings())

    def _get(self, namespace: str, name: str) -> Any:
        definition = self._definitions.get(self._latest(namespace, name))
        if definition is None:
            known = [d.name for (kind, *_), d in self._definitions.items() if kind == namespace]
            close = difflib.get_close_matches(name, known)
            hint = f"; did you mean {' or '.join(dict.fromkeys(close))}?" if close else ""
            raise ValueError(f"no pack has the {NOUNS[namespace]} {name!r}{hint}")
        if definition.value is None:
            raise FormatError(f"the {NOUNS[namespace]} {name} cannot run: {definition.lack}")
        return definition.value

    def _latest(self, namespace: str, name: str) -> _Id:
        return namespace, name.lower(), len(self._files.get((namespace, name.lower()), ())) - 1

    def _refer(self, namespace: str, given: Any, place: str) -> Reference:
        """Returns a reference to an asset that is named, or written inline.

        An inline asset is one asset, however many heirs it is handed on to.
        """
        key = namespace, id(given)
        if key in self._inline:
            return self._inline[key]
        self._unresolved.append(Reference(namespace, given, place, resolve=self._resolve_all))
        if isinstance(given, dict):
            self._inline[key] = self._unresolved[-1]
        return self._unresolved[-1]

    def _resolve(self, reference: Reference) -> None:
        namespace, given, place = reference.namespace, reference.given, reference.place
        if isinstance(given, str):
            found = self._lookup(self._latest(namespace, given), given, place, ())
        else:
            found = self._define((namespace, "", 0), "", self._keys(given, place), ())
        reference.target, reference.lack = found.value, found.lack

    def _keys(self, tree: Tree, place: str) -> Keys:
        return Keys(tree, place, self._refer, spelling=self._spelling)

    def _lookup(self, key: _Id, name: str, place: str, heirs: tuple[_Id, ...]) -> _AssetDefinition:
        if key[2] < 0:
            self.missing.setdefault(name, place)
            return _AssetDefinition(lack=f"no pack has the {ALL_NOUNS[key[0]]} {name}")
        if key in heirs or len(heirs) > _LONGEST_LINEAGE:
            lineage = " -> ".join(self._asset(each).name for each in (*heirs, key))
            raise FormatError(f"{place}: the parents never end: {lineage}")
        return self._named(key, heirs)

    def _asset(self, key: _Id) -> Asset:
        return self._files[key[:2]][key[2]]

    def _named(self, key: _Id, heirs: tuple[_Id, ...]) -> _AssetDefinition:
        if key not in self._definitions:
            asset = self._asset(key)
            try:
                keys = self._keys(asset.tree, asset.place)
            except FormatError as error:  # mods ship templates that are not JSON
                self._unreadable.append(str(error))
                self._definitions[key] = _AssetDefinition(asset.name, lack=str(error))
            else:
                self._definitions[key] = self._define(key, asset.name, keys, (*heirs, key))
        return self._definitions[key]

    def _define(self, key: _Id, name: str, own: Keys, heirs: tuple[_Id, ...]) -> _AssetDefinition:
        (namespace, own_id, version), parent = key, _AssetDefinition()
        if parent_name := own.text("Parent"):
            is_super = parent_name == "super"
            wanted = (
                (namespace, own_id, version - 1)
                if is_super
                else self._latest(namespace, parent_name)
            )
            shown = f"{name} of an earlier pack" if is_super and name else parent_name
            parent = self._lookup(wanted, shown, own.place_of("Parent"), heirs)
        name = name or parent.name
        if parent.lack and namespace != ITEM:  # an item can do without what it would inherit
            return _AssetDefinition(name, lack=parent.lack)
        keys = inherit(parent.keys, own, namespace == ITEM) if parent.keys else own
        if namespace == ROOT and not keys.listed("Interactions").tree:
            self._empty_roots.append(name or keys.place)
        if namespace != INTERACTION:
            return _AssetDefinition(name, keys, _READERS[namespace](name, keys))
        step = make_step(name, keys, self._types)
        self._unknown_types |= dict.fromkeys(step.unknown)
        return _AssetDefinition(name, keys, step)

    def _warn(self) -> None:
        complaints: dict[str, Collection[str]] = {
            "no pack has {}; a chain that reaches one of them stops with an error": self.missing,
            "not known, and so only events: {}": self._unknown_types,
            "these roots list no interactions, and do nothing: {}": self._empty_roots,
            "these files are passed over: {}": self._unreadable,
        }
        for message, names in complaints.items():
            _warn_of(message, names)


def _warn_of(message: str, names: Collection[str]) -> None:
    if names:
        others = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        listed = ", ".join(list(names)[:_MOST_NAMED]) + others
        warnings.warn(message.format(listed), AssetWarning, stacklevel=4)


def find_asset(assets: InteractionAssets, namespace: str, given: str | Keys) -> Any:
    """Returns a projectile, stat, effect or model for an arena, or None if no pack has it."""
    return assets._find(namespace, given)


def assets_of_kind(assets: InteractionAssets, namespace: str) -> list[Any]:
    """Returns all the assets of a kind that is read on demand."""
    found = (assets._find(kind, name) for kind, name in list(assets._files) if kind == namespace)
    return list(filter(None, found))
