"""Resolves block and fluid names through tables and asset packs, with their inheritance."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pipelines.formats.block_table import Row, parse_opacity, read_block_table
from pipelines.formats.hytale.hitboxes import read_hitbox
from pipelines.formats.hytale.packs import Asset, find_assets
from pipelines.formats.trees import field, strings
from pipelines.support.errors import FormatError, reading
from pipelines.voxels.block import Block, Triple

_STATE_MARK = "_State_Definitions_"
_LONGEST_LINEAGE = 64
_KINDS = (
    "Items",
    *(f"Block/{kind}" for kind in ("Blocks", "Fluids", "Hitboxes", "Migrations", "Sets")),
)


class Labels(NamedTuple):
    """What a block set can pick a block by."""

    name: str = ""
    group: str | None = None
    hitbox: str = "Full"
    categories: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class _BlockDefinition:
    """A resolved block type, and what its states and children inherit."""

    block: Block
    states: dict[str, Any] = dataclasses.field(default_factory=dict)
    states_file: str = ""  # it may be a parent's
    is_block: bool = True  # an item without a block type only passes on its parent's
    labels: Labels = dataclasses.field(default_factory=Labels)


class Definitions:
    """Blocks and fluids by name, without regard to case. Later sources override earlier ones."""

    def __init__(self, sources: Sequence[Path]) -> None:
        self._blocks: dict[str, Block | tuple[Asset, bool]] = {}  # with whether it is an item
        self._fluids: dict[str, Block | tuple[Asset, bool]] = {}
        self._migrations: dict[str, Asset] = {}
        self._hitboxes: dict[str, Asset] = {}
        self._read_hitbox = functools.cache(read_hitbox)
        self.sets: dict[str, Asset] = {}
        for source in sources:
            if source.is_file() and source.suffix.lower() == ".json":
                table = read_block_table(source)
                with reading(source):
                    self._blocks |= _blocks_of(table.blocks, self.block)
                    self._fluids |= _blocks_of(table.fluids, self.fluid)
            else:
                self._add_pack(find_assets(source, _KINDS, "block assets"))

    def block(self, name: str) -> Block | None:
        found = self._resolve(self._blocks, name, ())
        if not found or not found.is_block:
            return None
        hitbox = self._hitboxes.get(found.labels.hitbox.lower())
        if hitbox is None:  # as in the game, it is a cube
            return found.block
        return dataclasses.replace(found.block, shape=self._read_hitbox(hitbox))

    def labels(self, name: str) -> Labels:
        found = self._resolve(self._blocks, name, ())
        return (found.labels if found else Labels())._replace(name=name)

    def fluid(self, name: str) -> Block | None:
        found = self._resolve(self._fluids, name, ())
        return found.block if found else None

    def migrate(self, name: str, version: int) -> str:
        """Returns what a block that was saved at a migration version is called now."""
        while migration := self._migrations.get(str(version)):
            tree = migration.tree
            with reading(migration.place):
                renamed = field(field(tree, "NameMigrations", dict, {}), name, str, name)
                name = field(field(tree, "DirectMigrations", dict, {}), name, str, renamed)
            version += 1
        return name

    def version_after(self, version: int) -> int:
        """Returns the migration version of the names that `migrate` gives for this one."""
        while str(version) in self._migrations:
            version += 1
        return version

    def _add_pack(self, assets: dict[tuple[str, str], Asset]) -> None:
        plain = {
            "Block/Migrations": self._migrations,
            "Block/Hitboxes": self._hitboxes,
            "Block/Sets": self.sets,
        }
        for (kind, asset_id), asset in assets.items():
            if kind in plain:
                plain[kind][asset_id] = asset
            else:
                known = self._fluids if kind == "Block/Fluids" else self._blocks
                known[asset_id] = (asset, kind == "Items")

    def _resolve(
        self, known: dict[str, Any], name: str, heirs: tuple[str, ...]
    ) -> _BlockDefinition | None:
        if name.lower() in map(str.lower, heirs) or len(heirs) > _LONGEST_LINEAGE:
            raise FormatError(f"its parents never end: {' -> '.join((*heirs, name))}")
        entry, heirs = known.get(name.lower()), (*heirs, name)
        if isinstance(entry, Block):
            return _BlockDefinition(entry)
        if entry is not None:
            asset, is_item = entry
            return self._resolve_asset(known, asset, is_item, heirs)
        if name.startswith("*") and _STATE_MARK in name:
            return self._resolve_state(known, name, heirs)
        return None

    def _resolve_asset(
        self, known: dict[str, Any], asset: Asset, is_item: bool, heirs: tuple[str, ...]
    ) -> _BlockDefinition:
        tree = asset.tree
        with reading(asset.place):
            own = field(tree, "BlockType", dict, None) if is_item else tree
            parent_name = field(own or {}, "Parent", str, None) or field(tree, "Parent", str, None)
            # A mod's parent is often the game's, and absent. A solid cube then stands in for it.
            parent = self._resolve(known, parent_name, heirs) if parent_name else None
            inherited = parent or _BlockDefinition(Block(heirs[-1], collides=bool(parent_name)))
            if is_item and (listed := field(tree, "Categories", list, None)) is not None:
                labels = inherited.labels._replace(categories=strings(listed, "Categories"))
                inherited = dataclasses.replace(inherited, labels=labels)
            defined = _override(inherited, own or {}, asset.place)
            return dataclasses.replace(defined, is_block=own is not None)

    def _resolve_state(
        self, known: dict[str, Any], name: str, heirs: tuple[str, ...]
    ) -> _BlockDefinition | None:
        owner_name, _, state = name[1:].rpartition(_STATE_MARK)
        owner = self._resolve(known, owner_name, heirs)
        own = owner.states.get(state.lower()) if owner else None
        if owner is None or own is None:
            return None
        if isinstance(own, str):
            return self._resolve(known, own, heirs)
        with reading(owner.states_file), reading(name):
            return _override(owner, own, owner.states_file)


def _override(inherited: _BlockDefinition, own: Any, file: str) -> _BlockDefinition:
    """Applies the keys of a block type to what it inherits."""
    changes: dict[str, Any] = {}
    if opacity := field(own, "Opacity", str, None):
        changes["opacity"] = parse_opacity(opacity)
    if material := field(own, "Material", str, None):
        changes["collides"] = material.lower() != "empty"
    if flip_type := field(own, "FlipType", str, None):
        changes["is_corner"] = flip_type.lower() == "orthogonal"
    if "Light" in own and own["Light"] is None:
        changes["light"] = (0, 0, 0)
    elif light := field(field(own, "Light", dict, {}), "Color", str, None):
        changes["light"] = tuple(byte // 17 for byte in _parse_colour(light))
    with contextlib.suppress(FormatError):  # a picture's tint is not worth refusing a world for
        changes["colour"] = _parse_colour(field(own, "ParticleColor", str))
    states, states_file = inherited.states, file if "State" in own else inherited.states_file
    if "State" in own:
        listed = field(field(own, "State", dict, {}), "Definitions", dict, {})
        states = {state.lower(): definition for state, definition in listed.items()}
    labels = inherited.labels._replace(
        group=field(own, "Group", str, inherited.labels.group),
        hitbox=field(own, "HitboxType", str, inherited.labels.hitbox),
    )
    block = dataclasses.replace(inherited.block, **changes)
    return _BlockDefinition(block, states, states_file, labels=labels)


def _parse_colour(text: str) -> Triple:
    if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", text.strip()):
        raise FormatError(f"the colour {text!r} is neither #rgb nor #rrggbb")
    digits = text.strip()[1:]
    red, green, blue = bytes.fromhex(
        digits if len(digits) == 6 else re.sub(r"(.)", r"\1\1", digits)
    )
    return red, green, blue


def _blocks_of(rows: dict[str, Row], known: Callable[[str], Block | None]) -> dict[str, Block]:
    """Returns a table's blocks by their lower-case names. `known` gives earlier sources'."""
    blocks: dict[str, Block] = {}
    for name, row in rows.items():
        model = row.block if row.like is None else blocks.get(row.like.lower()) or known(row.like)
        if model is None:
            raise FormatError(f"{name}: it is like {row.like}, which nothing before it defines")
        blocks[name.lower()] = dataclasses.replace(row.applied_to(model), name=name)
    return blocks
