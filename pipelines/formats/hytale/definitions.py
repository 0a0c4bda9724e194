"""Resolves block and fluid names through tables and asset packs, with their inheritance."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipelines.errors import FormatError, reading
from pipelines.formats.block_table import parse_opacity, read_block_table
from pipelines.formats.hytale.packs import Asset, find_assets
from pipelines.formats.trees import field
from pipelines.world.block import Block, Triple

_STATE_MARK = "_State_Definitions_"
_LONGEST_LINEAGE = 64


@dataclasses.dataclass(frozen=True)
class _Definition:
    """A resolved block type, and what its states and children inherit."""

    block: Block
    states: dict[str, Any] = dataclasses.field(default_factory=dict)
    is_block: bool = True  # an item without a block type only passes on its parent's


class Definitions:
    """Blocks and fluids by name, without regard to case. Later sources override earlier ones."""

    def __init__(self, sources: Sequence[Path]) -> None:
        self._blocks: dict[str, Block | tuple[Asset, bool]] = {}  # with whether it is an item
        self._fluids: dict[str, Block | tuple[Asset, bool]] = {}
        self._migrations: dict[str, Asset] = {}
        for source in sources:
            if source.is_file() and source.suffix.lower() == ".json":
                table = read_block_table(source)
                self._blocks |= {name.lower(): block for name, block in table.blocks.items()}
                self._fluids |= {name.lower(): block for name, block in table.fluids.items()}
            else:
                self._add_pack(find_assets(source))

    def block(self, name: str) -> Block | None:
        found = self._resolve(self._blocks, name, ())
        return found.block if found and found.is_block else None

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

    def _add_pack(self, assets: dict[tuple[str, str], Asset]) -> None:
        for (kind, asset_id), asset in assets.items():
            if kind == "Block/Migrations":
                self._migrations[asset_id] = asset
            else:
                known = self._fluids if kind == "Block/Fluids" else self._blocks
                known[asset_id] = (asset, kind == "Items")

    def _resolve(
        self, known: dict[str, Any], name: str, heirs: tuple[str, ...]
    ) -> _Definition | None:
        if name.lower() in map(str.lower, heirs) or len(heirs) > _LONGEST_LINEAGE:
            raise FormatError(f"its parents never end: {' -> '.join((*heirs, name))}")
        entry, heirs = known.get(name.lower()), (*heirs, name)
        if isinstance(entry, Block):
            return _Definition(entry)
        if entry is not None:
            asset, is_item = entry
            return self._resolve_asset(known, asset, is_item, heirs)
        if name.startswith("*") and _STATE_MARK in name:
            return self._resolve_state(known, name, heirs)
        return None

    def _resolve_asset(
        self, known: dict[str, Any], asset: Asset, is_item: bool, heirs: tuple[str, ...]
    ) -> _Definition:
        tree = asset.tree
        with reading(asset.place):
            own = field(tree, "BlockType", dict, None) if is_item else tree
            parent_name = field(own or {}, "Parent", str, None) or field(tree, "Parent", str, None)
            # A mod's parent is often the game's, and absent. The defaults then stand in for it.
            parent = self._resolve(known, parent_name, heirs) if parent_name else None
            inherited = parent or _Definition(Block(heirs[-1]))
            return dataclasses.replace(_override(inherited, own or {}), is_block=own is not None)

    def _resolve_state(
        self, known: dict[str, Any], name: str, heirs: tuple[str, ...]
    ) -> _Definition | None:
        owner_name, _, state = name[1:].rpartition(_STATE_MARK)
        owner = self._resolve(known, owner_name, heirs)
        own = owner.states.get(state.lower()) if owner else None
        if owner is None or own is None:
            return None
        if isinstance(own, str):
            return self._resolve(known, own, heirs)
        with reading(name):
            return _override(owner, own)


def _override(inherited: _Definition, own: Any) -> _Definition:
    """Applies the keys of a block type to what it inherits."""
    changes: dict[str, Any] = {}
    if opacity := field(own, "Opacity", str, None):
        changes["opacity"] = parse_opacity(opacity)
    if "Light" in own and own["Light"] is None:
        changes["light"] = (0, 0, 0)
    elif light := field(field(own, "Light", dict, {}), "Color", str, None):
        changes["light"] = tuple(byte // 17 for byte in _parse_colour(light))
    with contextlib.suppress(FormatError):  # a picture's tint is not worth refusing a world for
        changes["colour"] = _parse_colour(field(own, "ParticleColor", str))
    states = inherited.states
    if "State" in own:
        listed = field(field(own, "State", dict, {}), "Definitions", dict, {})
        states = {state.lower(): definition for state, definition in listed.items()}
    return _Definition(dataclasses.replace(inherited.block, **changes), states)


def _parse_colour(text: str) -> Triple:
    if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", text.strip()):
        raise FormatError(f"the colour {text!r} is neither #rgb nor #rrggbb")
    digits = text.strip()[1:]
    red, green, blue = bytes.fromhex(
        digits if len(digits) == 6 else re.sub(r"(.)", r"\1\1", digits)
    )
    return red, green, blue
